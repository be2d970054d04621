"""Krizaj's matcher: a linear SVM for each person against development scans, with ZT-normalised scores."""

from collections.abc import Sequence

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.matching import score_normalisation
from depthgate.papers.matching.covariances import local_features
from depthgate.papers.matching.supervectors import Background, Normaliser
from depthgate.stages import Face, Scores

CROP_MM = 12.0
MAX_FRAMES = 4.0
"""Evidence counts as at most this many frames, so that the background model keeps its say."""


def cropped(surface: Array, average_mm: Array, reach_mm: float) -> Array:
    """The facial region: inside the outline, and within reach of the average face."""
    return np.where(OUTLINE & (np.abs(surface - average_mm) < reach_mm), surface, np.float32("nan"))


class SvmMatcher:
    needs = frozenset({"surface"})
    site_width = 1.5
    """As `SurfaceMatcher.site_width`. From `benchmarks/papers.py widths`."""

    def __init__(
        self,
        composite: str,
        average_mm: Array,
        reach_mm: float,
        background: Background,
        normaliser: Normaliser,
        ranked: Array,
    ) -> None:
        """`ranked` has one development scan a person. Thirds of them serve the SVMs, Z-norm and T-norm."""
        self.composite, self.average_mm, self.reach_mm = composite, average_mm, reach_mm
        self.background, self.normaliser = background, normaliser
        vectors = normaliser.whitened(ranked)
        self._negatives, self._z_cohort, t_cohort = (np.ascontiguousarray(vectors[i::3]) for i in range(3))
        self._kernel = self._negatives @ self._negatives.T
        self._t_models = np.array([self._model(vector) for vector in t_cohort])

    def _model(self, vector: Array) -> Array:
        """The hyperplane's weights and then its offset, scaled so that its scores are already Z-normalised."""
        from sklearn.svm import SVC

        row = self._negatives @ vector
        kernel = np.block([[self._kernel, row[:, None]], [row, vector @ vector]])
        svm = SVC(C=100.0, kernel="precomputed").fit(kernel, np.arange(len(kernel)) == len(row))
        weights = svm.dual_coef_[0].astype(np.float32) @ np.vstack([self._negatives, vector])[svm.support_]
        impostors = self._z_cohort @ weights
        return np.append(weights, -impostors.mean()) / max(impostors.std(), np.float32(1e-9))

    def _vector(self, evidence: Arrays) -> Array:
        return self.normaliser.whitened(self.normaliser.ranked(self.background.supervector(evidence)))

    def describe(self, face: Face) -> Arrays:
        surface = cropped(face.layers["surface"], self.average_mm, self.reach_mm)
        if "visible" in face.layers:  # the method has no mask of its own, but heeds one that it is given
            surface = np.where(face.layers["visible"] > 0.5, surface, np.float32("nan"))
        seen = np.array([np.isfinite(surface).sum() / OUTLINE.sum()], np.float32)
        statistics = self.background.statistics(local_features(surface, self.composite))
        return statistics | {"visible": seen, "frames": np.ones(1, np.float32)}

    def fuse(self, earlier: Arrays, later: Arrays) -> Arrays | None:
        alike = self.score(later, self.index([self.enrol(earlier)])).values[0]
        if score_normalisation.SUPERVECTORS.two_people(alike, (earlier["visible"] + later["visible"] - 1).item()):
            return None
        old = min(earlier["frames"].item(), MAX_FRAMES - 1)
        share = old / (old + later["frames"].item())
        fused = {name: share * earlier[name] + (1 - share) * later[name] for name in earlier}
        return fused | {"frames": old + later["frames"]}

    def enrol(self, evidence: Arrays) -> Arrays:
        return {"hyperplane": self._model(self._vector(evidence)).astype(np.float16)}

    def index(self, templates: Sequence[Arrays]) -> Array:
        return np.array([template["hyperplane"] for template in templates], np.float32)

    def score(self, evidence: Arrays, index: Array) -> Scores:
        vector = np.append(self._vector(evidence), np.float32(1))
        standard = score_normalisation.standardised(index @ vector, self._t_models @ vector)
        return score_normalisation.SUPERVECTORS.judge(standard / self.site_width, evidence["visible"].item(), standard)
