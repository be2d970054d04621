"""Regular resampling: a scan's points as z over an even grid of x and y."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.geometry import grid
from depthgate.geometry.raster import draw_triangle
from depthgate.papers.geometry.cleaning import fill_holes

TEAR_MM = 16.0
"""Neighbouring pixels further apart than this in depth lie on different surfaces."""
HELD_OUT_MM = 22.0
"""No face stands this far before the average one."""


@compiled
def _draw_sheet(buffer: Array, corners: Array, depth: Array, tear_mm: float) -> None:
    owner = np.zeros(buffer.shape, np.int32)
    rows, columns = depth.shape
    for row in range(rows - 1):
        for column in range(columns - 1):
            i = row * columns + column
            below, beside = depth[row + 1, column], depth[row, column + 1]
            if abs(below - beside) < tear_mm:
                for corner, z in ((i, depth[row, column]), (i + columns + 1, depth[row + 1, column + 1])):
                    if abs(z - below) < tear_mm and abs(z - beside) < tear_mm:
                        draw_triangle(buffer, owner, 0, corners, corner, i + 1, i + columns)


@dataclass(frozen=True)
class Lattice:
    """`left_mm` and `top_mm` are the centre of the first cell."""

    left_mm: float
    top_mm: float
    cell_mm: float
    shape: tuple[int, int]

    def resample(self, points_mm: Array, pose: Array | None = None) -> Array:
        """The nearest z in each cell, or NaN. The points are rows x columns x 3; `pose` is lattice to points."""
        flat = points_mm.reshape(-1, 3)
        if pose is not None:
            flat = (flat - pose[:3, 3]) @ pose[:3, :3]
        corners = (flat - (self.left_mm, self.top_mm, 0)) / (self.cell_mm, self.cell_mm, 1)
        buffer = np.full(self.shape, np.inf, np.float32)
        _draw_sheet(buffer, corners, np.ascontiguousarray(points_mm[..., 2], np.float64), TEAR_MM)
        buffer[np.isinf(buffer)] = np.nan
        return fill_holes(buffer)

    def points_mm(self, z_mm: Array) -> Array:
        rows, columns = np.indices(self.shape)
        return np.stack([self.left_mm + columns * self.cell_mm, self.top_mm + rows * self.cell_mm, z_mm], axis=-1)

    def padded(self, cells: int) -> "Lattice":
        margin, (rows, columns) = cells * self.cell_mm, self.shape
        return Lattice(
            self.left_mm - margin, self.top_mm - margin, self.cell_mm, (rows + 2 * cells, columns + 2 * cells)
        )


FACE = Lattice(grid.LEFT_MM, grid.TOP_MM, grid.CELL_MM, (grid.ROWS, grid.COLUMNS))


def resample_face(points_mm: Array, pose: Array, average_mm: Array) -> Array:
    """On the face grid. Where turning the scan to the front moves a hand over skin that was seen, the skin wins."""
    surface = FACE.resample(points_mm, pose)
    if not (held_out := grid.OUTLINE & (surface < average_mm - HELD_OUT_MM)).any():
        return surface
    local = grid.to_cells((points_mm - pose[:3, 3]) @ pose[:3, :3])
    columns, rows = (np.nan_to_num(local[..., i]).round().clip(0, FACE.shape[1 - i] - 1).astype(int) for i in (0, 1))
    near = local[..., 2] >= average_mm[rows, columns] - HELD_OUT_MM
    beneath = FACE.resample(np.where(near[..., None], points_mm, np.nan), pose)
    return np.where(held_out & (np.abs(beneath - average_mm) < HELD_OUT_MM), beneath, surface)


def on_grid(values: Array) -> Array:
    """A vector over the cells inside the face's outline, as an image that is NaN outside it."""
    image = np.full(FACE.shape, np.nan, np.float32)
    image[grid.OUTLINE] = values
    return image
