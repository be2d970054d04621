"""A second graph cut, around a face that is fitted to whatever the first cut left. The thesis stops at the first.

Hair and cloth lie within a few millimetres of the skin, which is less than people differ from the average face.
"""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.gappy import GappyPca
from depthgate.geometry.grid import OUTLINE
from depthgate.geometry.range_image import on_grid
from depthgate.occlusion.graph_cut import GraphCutDetector
from depthgate.occlusion.removal import Detector
from depthgate.registration.average_face import AverageFace

STIFFNESS = 25.0
_NORMAL_MEDIAN = 0.6745


def bendable_face(average: AverageFace) -> GappyPca:
    """The average face with its modes and its small motions."""
    modes = average.modes_mm[OUTLINE]
    ridge = np.r_[np.full(modes.shape[1], STIFFNESS), np.ones(6)].astype(np.float32)
    return GappyPca(average.z_mm[OUTLINE], np.c_[modes, average.motions], ridge)


def residual(face: GappyPca, surface: Array, covered: Array) -> Array:
    """The surface less the face that fits its uncovered cells."""
    return surface - on_grid(face.reconstruct(np.where(covered, np.float32("nan"), surface)[OUTLINE]))


@dataclass(frozen=True, eq=False)
class SecondCutDetector(Detector):
    first: GraphCutDetector
    face: GappyPca
    second: GraphCutDetector
    """With the statistics of residuals."""

    def covered(self, surface: Array) -> Array:
        covered = self.first.covered(surface)
        for _ in range(2):
            left = residual(self.face, surface, covered)
            departures = np.abs(left / self.second.deviation_mm)[np.isfinite(left) & ~covered]
            # A noisier sensor or a more unusual face than in training would otherwise look covered all over.
            looseness = max(1.0, float(np.median(departures)) / _NORMAL_MEDIAN) if len(departures) else 1.0
            covered = self.second.covered(left / looseness)
        return covered
