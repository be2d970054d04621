"""A second graph cut, around a face that is fitted to whatever the first cut left. The thesis stops at the first.

Hair and cloth lie within a few millimetres of the skin, which is less than people differ from the average face.
"""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.geometry.range_image import on_grid
from depthgate.papers.occlusion.graph_cut import GraphCutDetector, steps
from depthgate.papers.occlusion.removal import Detector
from depthgate.papers.registration.average_face import AverageFace

STIFFNESS = 25.0
LARGE_SHARE, CLEAR_SHARE = 0.3, 0.13
GROSS_MM = 20.0
EDGE_RATIO = 3.0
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
        covered = self._refined(surface, self.first.covered(surface))
        if covered[OUTLINE].mean() > LARGE_SHARE:
            # A face that a small ICP model has tilted looks half covered, and a fit to the other half agrees.
            gross = np.abs(surface - self.first.mean_mm) > GROSS_MM
            afresh = self._refined(surface, gross)
            if afresh[OUTLINE].mean() < CLEAR_SHARE and not self._has_edge(
                residual(self.face, surface, gross), covered
            ):
                return afresh
        return covered

    def _has_edge(self, left: Array, covered: Array) -> bool:
        """Whether the surface steps along the mask's border, as it does at any real occluder's."""
        jumps = np.abs(steps(left)) / self.second.step_deviation_mm
        crossing, known = steps(covered.astype(np.float32)) != 0, np.isfinite(jumps)
        border, within = jumps[known & crossing], jumps[known & ~crossing & ~covered]
        return not (len(border) and len(within)) or bool(np.median(border) > EDGE_RATIO * np.median(within))

    def _refined(self, surface: Array, covered: Array) -> Array:
        for _ in range(2):
            left = residual(self.face, surface, covered)
            departures = np.abs(left / self.second.deviation_mm)[np.isfinite(left) & ~covered]
            # A noisier sensor or a more unusual face than in training would otherwise look covered all over.
            looseness = max(1.0, float(np.median(departures)) / _NORMAL_MEDIAN) if len(departures) else 1.0
            covered = self.second.covered(left / looseness)
        return covered
