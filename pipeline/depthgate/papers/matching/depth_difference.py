"""The depth-based classifier (Alyuz, equation 5.3): the mean absolute difference over the visible cells."""

import numpy as np

from depthgate.arrays import Array
from depthgate.papers.matching.regions import Regions


def realigned(faces: Array, motions: Array, visible: Array) -> Array:
    """Faces (less the mean, a column each) registered again by the visible cells alone: one Gauss-Newton step."""
    seen = motions[visible]
    return faces - motions @ np.linalg.solve(seen.T @ seen + np.eye(6, dtype=seen.dtype), seen.T @ faces[visible])


class DepthDifference:
    def __init__(self, regions: Regions, motions: Array | None = None) -> None:
        self.regions, self.motions = regions, motions

    def distances(self, probe: Array, gallery: Array) -> Array:
        visible = np.isfinite(probe)
        if self.motions is not None:
            probe, gallery = realigned(probe, self.motions, visible), realigned(gallery, self.motions, visible)
        totals = self.regions.sums(visible, lambda cells: np.abs(gallery[cells] - probe[cells, None]).sum(axis=0))
        usable = self.regions.usable(visible)
        return totals[usable] / (self.regions.masks[usable] & visible).sum(axis=1, keepdims=True)
