"""What the tables share: the records of the scans, and rank-1 over them."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.models import read_model
from depthgate.papers import thesis
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.matching.fusion import product
from depthgate.papers.occlusion.removal import without
from depthgate.papers.registration.adaptive import MODEL_CELLS
from depthgate.papers.variants import choose
from depthgate.stages import Face
from depthgate_evaluation.rates import ranks
from depthgate_evaluation.tables.scans import FITTED

MASKS = {
    "true": "True",
    "difference": "Difference",
    "gmm": "Pixelwise GMM",
    "graph-cut": "Graph cut",
    "graph-cut-twice": "Graph cut twice",
    "graph-cut-learned": "Graph cut, learned term",
}
Distances = list[tuple[int, Array | None]]
"""For each probe: its person, and regions x people, or None if it could not be scored."""


def percent(share: float | np.floating) -> str:
    return f"{100 * share:.1f}"


def face_of(layers: Arrays) -> Face:
    return Face(np.eye(4), np.zeros(3), layers)


def rank1(found: Distances, fusion: Callable[[Array], Array] = product) -> str:
    hits = 0
    for person, distances in found:
        if distances is not None and len(distances):
            scores = fusion(distances)
            hits += ranks(scores[[person]], np.delete(scores, person)[None])[0] == 1
    return percent(hits / len(found)) if found else ""


class Experiment:
    def __init__(self, records: Sequence[Arrays], trainees: Callable[[], Sequence[Arrays]]) -> None:
        self.records, self.trainees = records, cache(trainees)
        self.model = read_model("thesis")
        self.detectors = thesis.detectors(self.model)
        self._scored: dict[str, Distances] = {}

    def subset(self, *names: str) -> list[Arrays]:
        """By subset, or by the kind of occluder."""
        if set(names) <= {"gallery", "neutral", "expression", "pose", "occluded"}:
            return [record for record in self.records if str(record["subset"]) in names]
        return [record for record in self.records if str(record["condition"]) in names]

    @cached_property
    def occluders(self) -> list[str]:
        return sorted({str(record["condition"]) for record in self.subset("occluded")})

    @cached_property
    def gallery_by_model(self) -> Array:
        """Models x cells x people: the whole gallery as registered to each ICP model, with its gaps restored."""
        pca = GappyPca.from_arrays(self.model.part("faces"))
        pca = GappyPca(pca.mean, pca.basis[:, :40], pca.ridge[:40])
        nobody = np.tile(pca.mean, (len(MODEL_CELLS) + 1, 1))
        faces = [[pca.complete(z) for z in record.get("by model", nobody)] for record in self.subset("gallery")]
        return np.ascontiguousarray(np.moveaxis(np.array(faces), 0, -1))

    def face(self, record: Arrays, mask: str, registration: str) -> Face | None:
        """`mask` is one of MASKS, or `none`."""
        if (surface := record.get(f"{registration} surface")) is None:
            return None
        if mask in self.detectors and (key := f"{registration} {mask}") not in record:
            record[key] = self.detectors[mask].covered(surface)
        covered = record[key] if mask in self.detectors else record[f"{registration} cover"] & (mask == "true")
        return without(face_of({"surface": surface}), covered)

    def scored(self, subset: str, mask: str, most: int | None = None, **options: str) -> Distances:
        """By the `thesis` matcher with those options, on the first `most` probes. Rows that agree share the work."""
        key = repr((subset, mask, most, choose("thesis", thesis.CHOICES, options)[0]))
        registration = f"{options.get('registration', FITTED)} automatic"
        if key not in self._scored:
            matcher, nobody = (
                thesis.build_matcher(self.model, **options),
                np.zeros(len(self.model.part("faces")["mean"])),
            )
            faces = (
                self.face(record, "true" if mask == "none" else mask, registration) for record in self.subset("gallery")
            )
            templates = [nobody if face is None else matcher.enrol(matcher.describe(face))["depths"] for face in faces]
            gallery, found = np.column_stack(templates).astype(np.float32), []
            for record in self.subset(subset)[:most]:
                face = self.face(record, mask, registration)
                distances = None if face is None else matcher.distances(matcher.describe(face)["depths"], gallery)
                found.append((int(record["person"]), distances))
            self._scored[key] = found
        return self._scored[key]
