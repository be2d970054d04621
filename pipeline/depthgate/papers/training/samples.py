"""Training scans, cut down to the head and roughly posed, with the average face that they make."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import ModelError
from depthgate.frame import Frame
from depthgate.models import read_model
from depthgate.papers.geometry.cleaning import clean
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.geometry.patches import LANDMARK_PATCHES
from depthgate.papers.occlusion.difference import DifferenceDetector
from depthgate.papers.occlusion.removal import truly_covered
from depthgate.papers.registration.average_face import AverageFace, landmark_rows
from depthgate.papers.registration.scene import HEAD_RADIUS_MM
from depthgate.papers.registration.search import packaged_search
from depthgate.papers.registration.templates import patch_scores
from depthgate.papers.training.average import landmark_shapes, mean_surface, surface_modes, warped_surface
from depthgate.progress import Progress
from depthgate.scan import Scan
from depthgate.stages import Face, Zone

MIN_PEOPLE = 10
MAX_SCANS = 20_000
AVERAGE_SCANS = 400
CLEAR_SHARE = 0.12
"""A scan with less than this covered counts as clear: most people's hair covers a little."""
_NEUTRAL = ("neutral", "N_N")


@dataclass(frozen=True, eq=False)
class Sample:
    head: Frame
    """Cleaned."""
    pose: Array
    person: int
    neutral: bool
    landmarks: Array | None
    occluder: Array | None
    """On the pixels of `head`."""

    def true_cover(self, face: Face) -> Array | None:
        return None if self.occluder is None else truly_covered(face, self.head.camera, self.occluder)

    def cover(self, face: Face, average: AverageFace) -> Array:
        """By the true mask or, without one, by what lies far from the average face."""
        true = self.true_cover(face)
        return DifferenceDetector(average.z_mm, 12.0).covered(face.layers["surface"]) if true is None else true


def _head(frame: Frame, occluder: Array | None, centre_mm: Array) -> tuple[Frame, Array | None]:
    head = clean(frame.crop_around(centre_mm, HEAD_RADIUS_MM), centre_mm[2])
    if occluder is None:
        return head, None
    rows, columns = np.mgrid[: head.depth.shape[0], : head.depth.shape[1]]
    pixels = np.round(frame.camera.project(head.camera.unproject(columns, rows, np.ones(rows.shape)))).astype(int)
    return head, occluder[pixels[..., 1], pixels[..., 0]]


def _shapes(scans: Sequence[Array], fallback: GappyPca) -> GappyPca:
    complete = np.array([rows for rows in scans if np.isfinite(rows).all()])
    return landmark_shapes(complete) if len(complete) > 30 else fallback


def _average(samples: Sequence[Sample], seed: AverageFace) -> AverageFace:
    """From the clear scans, neutral ones first. A scan without landmarks is placed by its pose, and not warped."""
    clear = []
    for sample in sorted(samples, key=lambda s: not s.neutral):
        face = seed.face(sample.head.points_mm(), sample.pose)
        if face.occluded + sample.cover(face, seed).mean() < CLEAR_SHARE:
            clear.append(sample)
        if len(clear) == AVERAGE_SCANS:
            break
    if len(clear) < MIN_PEOPLE:
        raise ModelError(f"training needs at least {MIN_PEOPLE} scans of an uncovered face, not {len(clear)}")
    shapes = _shapes([s.landmarks for s in clear if s.landmarks is not None], seed.shapes)
    seed = replace(seed, shapes=shapes)
    poses = [s.pose if s.landmarks is None else seed.pose_from(s.landmarks) for s in clear]
    faces = [seed.face(s.head.points_mm(), pose) for s, pose in zip(clear, poses, strict=True)]
    rigid = [np.where(s.cover(f, seed), np.nan, f.layers["surface"]) for s, f in zip(clear, faces, strict=True)]
    warped = [
        surface
        if s.landmarks is None
        else warped_surface(s.head.points_mm(), seed.completed(s.landmarks), seed.landmarks_mm)
        for s, surface in zip(clear, rigid, strict=True)
    ]
    average = AverageFace(mean_surface(warped), surface_modes(rigid), shapes, np.zeros(len(LANDMARK_PATCHES)))
    thresholds = np.quantile([patch_scores(average, surface) for surface in rigid], 0.1, axis=0)  # section 5.3.2
    return replace(average, patch_thresholds=thresholds)


def packaged_average() -> AverageFace:
    return AverageFace.from_arrays(read_model("thesis").part("average"))


def gather(scans: Iterable[Scan], progress: Progress) -> tuple[list[Sample], AverageFace]:
    """Each face is fitted from its landmarks, or else searched for. One that is not found, or strays, is left out."""
    seed = packaged_average()
    search, samples = packaged_search(), []
    people: dict[str, int] = {}
    for number, scan in enumerate(scans, 1):
        if number > MAX_SCANS:
            raise ModelError(f"this method trains on at most {MAX_SCANS:,} scans")
        progress("finding faces", number, 0)
        rows = landmark_rows(scan.truth.landmarks_mm)
        labelled = np.isfinite(rows[:, 0]).sum() >= 5
        if labelled:
            start = seed.pose_from(rows)
            head, occluder = _head(scan.frame, scan.truth.occluder, start[:3, 3])
            pose = search.refined(head.points_mm(), start)
            if np.linalg.norm(pose[:3, 3] - start[:3, 3]) > 15:
                continue
        elif (candidate := search.find(scan.frame, Zone())) is not None:
            pose = candidate.pose
            head, occluder = _head(scan.frame, scan.truth.occluder, pose[:3, 3])
        else:
            continue
        person = people.setdefault(scan.person, len(people))
        neutral = scan.role == "gallery" or scan.condition in _NEUTRAL
        samples.append(Sample(head, pose, person, neutral, rows if labelled else None, occluder))
    require_people([sample.person for sample in samples])
    return samples, _average(samples, seed)


def require_people(people: Sequence[int]) -> None:
    repeated = sum(count > 1 for count in Counter(people).values())
    if repeated < MIN_PEOPLE:
        raise ModelError(f"training needs at least {MIN_PEOPLE} people with two usable scans each, not {repeated}")
