"""Training `thesis` and `parts`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.models import save_model
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.matching.fisherfaces import FaceSpace
from depthgate.papers.matching.surfaces import visible_depths
from depthgate.papers.occlusion.agreement import MIN_TRUE_CELLS
from depthgate.papers.occlusion.removal import without
from depthgate.papers.registration.region_models import RegionRegistration, by_part
from depthgate.papers.training.detectors import fit_detectors
from depthgate.papers.training.samples import MIN_PEOPLE, Sample, gather, require_people
from depthgate.progress import Progress
from depthgate.scan import Scan

COMPONENTS = 160
NOISE_MM = 1.5
MIN_VISIBLE = 0.75


def save_privately(out: Path, kind: str, parts: dict[str, Arrays]) -> None:
    """These models hold the training people's faces, so only their owner may read them."""
    save_model(out, kind, parts)
    out.chmod(0o600)


def face_space(samples: Sequence[Sample], depths: Array) -> FaceSpace:
    """From each sample's depths, NaN where not seen. A person's neutral scan comes first, for the cohort."""
    usable = [i for i, row in enumerate(depths) if np.isfinite(row).mean() > MIN_VISIBLE]
    usable.sort(key=lambda i: not samples[i].neutral)
    people = [samples[i].person for i in usable]
    require_people(people)
    pca = GappyPca.fit(depths[usable], COMPONENTS, NOISE_MM)
    faces = (np.array([pca.complete(row) for row in depths[usable]]) - pca.mean) @ pca.basis
    return FaceSpace(pca, faces, np.unique(people, return_inverse=True)[1].astype(np.int32))


def train_thesis(scans: Iterable[Scan], out: Path, progress: Progress) -> None:
    samples, average = gather(scans, progress)
    faces = [average.face(sample.head.points_mm(), sample.pose) for sample in samples]
    covers = [sample.cover(face, average) for sample, face in zip(samples, faces, strict=True)]
    depths = np.array([visible_depths(without(face, cover)) for face, cover in zip(faces, covers, strict=True)])
    clear = np.isfinite(depths).mean(axis=1) > MIN_VISIBLE
    neutral = clear & [sample.neutral for sample in samples]
    chosen = depths[neutral if neutral.sum() >= 3 * MIN_PEOPLE else clear][:1000]
    masked = [
        (face.layers["surface"], cover)
        for sample, face, cover in zip(samples, faces, covers, strict=True)
        if sample.occluder is not None and cover.sum() > 5 * MIN_TRUE_CELLS
    ]
    filling = GappyPca.fit(chosen, 60, NOISE_MM)
    occlusion = fit_detectors(average, np.array([filling.complete(row) for row in chosen]), masked, progress)
    space = face_space(samples, depths)
    save_privately(out, "thesis", {"average": average.to_arrays(), "faces": space.to_arrays(), **occlusion})


def train_parts(scans: Iterable[Scan], out: Path, progress: Progress) -> None:
    samples, average = gather(scans, progress)
    registration, rows = RegionRegistration(average), []
    for sample in samples:
        face = registration.by_region(sample.head.points_mm(), sample.pose)
        rows.append(np.where(by_part(sample.cover(face, average)), np.nan, face.layers["parts"]))
        progress("registering", len(rows), len(samples))
    save_privately(
        out, "parts", {"average": average.to_arrays(), "faces": face_space(samples, np.array(rows)).to_arrays()}
    )
