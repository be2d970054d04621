"""Sums over overlapping regions of a face, with each cell visited once."""

from collections.abc import Callable

import numpy as np

from depthgate.arrays import Array

MIN_CELLS = 80
MIN_SHARE = 0.2


class Regions:
    def __init__(self, masks: Array) -> None:
        """`masks` is regions x cells."""
        self.masks, self.sizes = masks, masks.sum(axis=1)
        members, patch_of = np.unique(masks, axis=1, return_inverse=True)
        self._members = members.astype(np.float32)
        self._patches = [np.flatnonzero(patch_of.ravel() == patch) for patch in range(members.shape[1])]

    def usable(self, visible: Array) -> Array:
        """The regions that show enough to be compared."""
        return (self.masks & visible).sum(axis=1) >= np.maximum(MIN_CELLS, MIN_SHARE * self.sizes)

    def sums(self, visible: Array, term: Callable[[Array], Array]) -> Array:
        """For each region, `term` of its visible cells. `term` takes cell numbers, and must add up over cells."""
        return np.tensordot(self._members, np.array([term(cells[visible[cells]]) for cells in self._patches]), 1)
