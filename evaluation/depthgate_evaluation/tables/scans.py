"""The simulated sets behind the tables, each scan registered once in every way that some table needs."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import OUTLINE
from depthgate.geometry.rigid import compose, transform
from depthgate.models import read_model
from depthgate.papers.occlusion.removal import truly_covered
from depthgate.papers.registration.adaptive import MODEL_CELLS, NO_MODEL, ModelRegistration
from depthgate.papers.registration.average_face import NOSE_LANDMARKS, AverageFace, landmark_rows
from depthgate.papers.registration.clustering import ClusterRegistration
from depthgate.papers.registration.region_models import RegionRegistration
from depthgate.papers.registration.search import FaceCandidate
from depthgate.scan import LANDMARKS, Scan
from depthgate.simulation.dataset import Shot, take
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import EXPRESSIONS, draw_person
from depthgate.simulation.scene import OCCLUDERS
from depthgate.simulation.sensors import SENSORS
from depthgate.stages import Face, Zone
from depthgate_evaluation.observation import register_by_landmarks

SUBSETS = ("gallery", "neutral", "expression", "expression", "pose", *["occluded"] * 4)
"""Of each person's scans."""
TRAINING_SUBSETS = ("gallery", "expression", *["occluded"] * 3)
TRAINING_SEED = 3_000_000
ICP_MODELS = ("face", "nose", "adaptive")
"""The thesis's own."""
FITTED = "adaptive-fitted"


class Bench:
    def __init__(self) -> None:
        self.heads = load_heads()
        thesis, parts, rcm = (
            AverageFace.from_arrays(read_model(k).part("average")) for k in ("thesis", "parts", "rcm")
        )
        self.thesis = {model: ModelRegistration(thesis, model) for model in (*ICP_MODELS, FITTED)}
        self.parts = RegionRegistration(parts, by_landmarks=True)
        self.rcm = {"aligned": ClusterRegistration(rcm), "clustering": ClusterRegistration(rcm, aligned=False)}

    def scans(self, seed: int, number: int, subsets: tuple[str, ...]) -> Iterator[tuple[str, Scan]]:
        """Frontal within a few degrees, as in the papers' databases; `pose` turns by up to 30."""
        person, occluders = draw_person(self.heads, seed, number), list(OCCLUDERS)
        for i, subset in enumerate(subsets):
            rng = np.random.default_rng([seed, number, 1 + i])
            yaw, pitch, roll = rng.normal(0, (4, 4, 2))
            if subset == "pose":
                yaw, pitch = ((10, 0), (-20, 0), (30, 0), (-30, 0), (0, 10), (0, -20), (0, 20))[number % 7]
            expression = str(rng.choice(EXPRESSIONS[1:])) if subset == "expression" else "neutral"
            worn = (occluders[(4 * number + i) % len(occluders)],) if subset == "occluded" else ()
            yield subset, take(person, Shot(SENSORS["laser"], expression, worn, (yaw, pitch, roll)), rng)

    def rcm_surfaces(self, scan: Scan) -> Arrays:
        faces = {name: registration.register(scan.frame, Zone()) for name, registration in self.rcm.items()}
        return {f"rcm {name}": face.layers["surface"] for name, face in faces.items() if face is not None}

    def chapter_4(self, scan: Scan, candidate: FaceCandidate | None) -> Arrays:
        record, faces = {}, {"manual": register_by_landmarks(self.parts, scan)}
        if candidate is not None:
            faces["automatic"] = self.parts.refine(candidate.points_mm, self.parts.coarse_pose(candidate))
            errors = landmark_rows(self.parts.landmarks(candidate)) - landmark_rows(scan.truth.landmarks_mm)
            record["landmark errors"] = np.linalg.norm(errors, axis=1)[[LANDMARKS.index(n) for n in NOSE_LANDMARKS]]
        for start, face in faces.items():
            if face is not None:
                record |= {f"parts {start}": face.layers["parts"], f"whole {start}": face.layers["surface"][OUTLINE]}
        return record

    def chapters_5_to_7(self, subset: str, scan: Scan, candidate: FaceCandidate | None) -> Arrays:
        record, faces = {}, dict[str, Face | None]()
        if subset in ("neutral", "occluded"):
            faces = {f"{model} manual": register_by_landmarks(self.thesis[model], scan) for model in ICP_MODELS}
        if candidate is not None:
            adaptive, points, pose = self.thesis["adaptive"], candidate.points_mm, candidate.pose
            models = (*ICP_MODELS, FITTED) if faces else ("adaptive", FITTED) if subset == "gallery" else (FITTED,)
            faces |= {f"{model} automatic": self.thesis[model].refine(points, pose) for model in models}
            tip = adaptive.average.landmarks_mm[LANDMARKS.index("nose_tip")]
            noses = np.array(
                [transform(compose(pose[:3, :3], at), tip) for at in (candidate.first_nose_mm, pose[:3, 3])]
            )
            record["nose errors"] = np.linalg.norm(noses - scan.truth.landmarks_mm["nose_tip"], axis=1)
            if subset == "gallery":
                every = [adaptive.refine(points, pose, model) for model in (*range(len(MODEL_CELLS)), NO_MODEL)]
                record["by model"] = np.array([face.layers["surface"][OUTLINE] for face in every])
        for name, face in faces.items():
            if face is not None and scan.truth.occluder is not None:
                record[f"{name} surface"], record[f"{name} model"] = face.layers["surface"], face.layers["model"]
                record[f"{name} cover"] = truly_covered(face, scan.frame.camera, scan.truth.occluder)
        return record


@cache
def _bench() -> Bench:
    return Bench()


def _flattened(records: list[Arrays]) -> Arrays:
    return {f"{i}/{name}": array for i, record in enumerate(records) for name, array in record.items()}


def records_of(flat: Arrays, person: int) -> list[Arrays]:
    """One for each of a person's scans. What could not be found in a scan is missing from its record."""
    records: dict[str, Arrays] = {}
    for key, array in flat.items():
        number, _, name = key.partition("/")
        records.setdefault(number, {"person": np.array(person)})[name] = array
    return list(records.values())


def _labels(subset: str, scan: Scan) -> dict[str, Array]:
    landmarks = landmark_rows(scan.truth.landmarks_mm)
    return {"subset": np.array(subset), "condition": np.array(scan.condition), "landmarks": landmarks}


def observe_person(seed: int, number: int) -> Arrays:
    bench, records = _bench(), []
    for subset, scan in bench.scans(seed, number, SUBSETS):
        candidate = bench.thesis["adaptive"].search.find(scan.frame, Zone())
        record = _labels(subset, scan) | bench.chapters_5_to_7(subset, scan, candidate) | bench.rcm_surfaces(scan)
        records.append(record | (bench.chapter_4(scan, candidate) if subset in SUBSETS[:3] else {}))
    return _flattened(records)


def observe_trainee(seed: int, number: int) -> Arrays:
    """One of the other people, on whom each of Krizaj's representations is trained."""
    bench = _bench()
    scans = bench.scans(TRAINING_SEED + seed, number, TRAINING_SUBSETS)
    return _flattened([_labels(subset, scan) | bench.rcm_surfaces(scan) for subset, scan in scans])
