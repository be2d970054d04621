"""The matcher of `thesis` and `parts`: regional distances between resampled surfaces, fused into one score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.matching import score_normalisation
from depthgate.papers.matching.depth_difference import realigned
from depthgate.papers.matching.fisherfaces import FaceSpace
from depthgate.papers.matching.fusion import product
from depthgate.stages import Face, Scores

MAX_WEIGHT = 8.0
"""A cell remembers about this many frames."""
GALLERY_BATCH = 2000


class Classifier(Protocol):
    def distances(self, probe: Array, gallery: Array) -> Array:
        """Regions that show enough x gallery faces, for a probe with NaN gaps and a gallery of cells x faces."""


def visible_depths(face: Face) -> Array:
    """The cells inside the outline, NaN where the face is not seen."""
    return np.where(face.layers["visible"] > 0.5, face.layers["surface"], np.float32("nan"))[OUTLINE]


@dataclass(eq=False)
class SurfaceMatcher:
    space: FaceSpace
    classifier: Classifier
    depths: Callable[[Face], Array] = visible_depths
    needs: frozenset[str] = frozenset({"surface", "visible"})
    fusion: Callable[[Array], Array] = product
    motions: Array | None = None
    restore: bool = False
    """Fill a probe's gaps by partial Gappy PCA. A template's always are."""
    site_width: float = 1.0
    """How much more widely strangers' scores spread at an unfamiliar site than the impostor prior allows for."""

    def __post_init__(self) -> None:
        self._cohort = self.space.cohort(score_normalisation.COHORT_SIZE)

    def describe(self, face: Face) -> Arrays:
        depths = self.depths(face) - self.space.pca.mean
        return {"depths": depths, "weights": np.isfinite(depths).astype(np.float32)}

    def fuse(self, earlier: Arrays, later: Arrays) -> Arrays | None:
        old, new = earlier["depths"], later["depths"]
        shared = np.isfinite(old + new)
        distances = self.distances(np.where(shared, new, np.nan), np.c_[np.nan_to_num(old), self._cohort])
        if len(distances) and score_normalisation.SURFACES.two_people(
            self._standard(distances, 1)[0], float(shared.mean())
        ):
            return None
        if self.motions is not None:
            new = np.where(np.isnan(old), 0, old) + realigned(new - np.nan_to_num(old), self.motions, shared)
        weights = earlier["weights"] + later["weights"]
        total = np.nan_to_num(old) * earlier["weights"] + np.nan_to_num(new) * later["weights"]
        return {"depths": total / np.where(weights > 0, weights, np.nan), "weights": np.minimum(weights, MAX_WEIGHT)}

    def enrol(self, evidence: Arrays) -> Arrays:
        return {"depths": self._completed(evidence["depths"]).astype(np.float16)}

    def _completed(self, depths: Array) -> Array:
        return self.space.pca.complete(depths + self.space.pca.mean) - self.space.pca.mean

    def index(self, templates: Sequence[Arrays]) -> Array:
        return np.column_stack([*(template["depths"] for template in templates), self._cohort]).astype(np.float32)

    def distances(self, probe: Array, gallery: Array) -> Array:
        probe, starts = self._completed(probe) if self.restore else probe, range(0, gallery.shape[1], GALLERY_BATCH)
        return np.hstack([self.classifier.distances(probe, gallery[:, at : at + GALLERY_BATCH]) for at in starts])

    @staticmethod
    def _standard(distances: Array, enrolled: int) -> Array:
        fused = product(distances)
        return score_normalisation.standardised(fused[:enrolled], fused[enrolled:])

    def score(self, evidence: Arrays, index: Array) -> Scores:
        """Whatever rule ranks the candidates, the product rule decides: votes have no tail to fit."""
        enrolled = index.shape[1] - self._cohort.shape[1]
        distances = self.distances(evidence["depths"], index)
        if not len(distances):
            return score_normalisation.SURFACES.judge(np.zeros(enrolled), 0.0)
        standard, visible = self._standard(distances, enrolled), float((evidence["weights"] > 0).mean())
        values = standard if self.fusion is product else self.fusion(distances[:, :enrolled])
        return score_normalisation.SURFACES.judge(standard / self.site_width, visible, values)
