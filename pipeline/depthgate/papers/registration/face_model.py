"""The deformable face that the search fits: a height map on the face grid, with modes of identity and expression."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM, OUTLINE
from depthgate.papers.geometry.curvature import normals, smoothed


@dataclass(frozen=True, eq=False)
class Samples:
    """A face model at some of the cells inside the outline."""

    inside: Array
    """Which cells of the thinned grid they are."""
    xy_mm: Array
    mean: Array
    """3 x cells: the height and its two slopes."""
    modes: Array
    """Modes x 3 x cells."""
    slack_mm: Array
    salience: Array
    """How curved the face is at each cell, adding up to 1. A flat cheek would fit anything."""

    def oriented_points(self) -> Array:
        """Of the mean: a row of point, normal and salience for each cell."""
        directions = np.c_[-self.mean[1:].T, np.ones(len(self.salience))]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return np.c_[self.xy_mm.T, self.mean[0], directions, self.salience]


@dataclass(frozen=True, eq=False)
class FaceModel:
    z_mm: Array
    modes_mm: Array
    """Modes x rows x columns, the strongest first, each one standard deviation long."""
    slack_mm: Array
    """How far faces lie from their best fit, at each cell."""

    @cached_property
    def _salience(self) -> Array:
        directions = normals(smoothed(self.z_mm, 0.7), CELL_MM)
        return 0.05 + smoothed(np.linalg.norm(directions - smoothed(directions, 3), axis=-1), 2)

    def sampled(self, step: int) -> Samples:
        """At every `step`th row and column."""
        inside = OUTLINE[::step, ::step]

        def at_cells(image: Array) -> Array:
            return np.ascontiguousarray(image[..., ::step, ::step][..., inside], np.float32)

        def relief(z_mm: Array) -> Array:
            return at_cells(np.array([z_mm, *np.gradient(smoothed(z_mm, 0.9), CELL_MM)[::-1]]))

        salience, modes = at_cells(self._salience), np.array([relief(mode) for mode in self.modes_mm])
        xy = at_cells(np.array([GRID_X_MM, GRID_Y_MM]))
        return Samples(inside, xy, relief(self.z_mm), modes, at_cells(self.slack_mm), salience / salience.sum())

    def surface(self, shape: Array) -> Array:
        return self.z_mm + np.tensordot(shape.astype(np.float32), self.modes_mm[: len(shape)], 1)

    def to_arrays(self) -> Arrays:
        return {"z_mm": self.z_mm, "modes_mm": self.modes_mm.astype(np.float16), "slack_mm": self.slack_mm}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "FaceModel":
        return cls(*(arrays[name].astype(np.float32) for name in ("z_mm", "modes_mm", "slack_mm")))
