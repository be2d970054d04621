"""A z-buffer rasteriser, for the simulator, for meshes read from files and for resampling aligned faces."""

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.frame import Camera

NEAREST_MM = 20.0


@compiled
def draw_triangle(buffer: Array, owner: Array, name: int, corners: Array, a: int, b: int, c: int) -> None:
    """Keep the smaller value at each pixel centre in the triangle. A corner is (column, row, value)."""
    x0, y0, x1, y1, x2, y2 = corners[a, 0], corners[a, 1], corners[b, 0], corners[b, 1], corners[c, 0], corners[c, 1]
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    if not abs(area) > 1e-12:  # also true of a corner that is NaN
        return
    left, right = max(np.ceil(min(x0, x1, x2)), 0.0), min(np.floor(max(x0, x1, x2)), buffer.shape[1] - 1.0)
    top, bottom = max(np.ceil(min(y0, y1, y2)), 0.0), min(np.floor(max(y0, y1, y2)), buffer.shape[0] - 1.0)
    if left > right or top > bottom:
        return
    scale = 1 / area
    for row in range(int(top), int(bottom) + 1):
        for column in range(int(left), int(right) + 1):
            u = ((column - x0) * (y2 - y0) - (x2 - x0) * (row - y0)) * scale
            v = ((x1 - x0) * (row - y0) - (column - x0) * (y1 - y0)) * scale
            if u >= -1e-5 and v >= -1e-5 and u + v <= 1 + 1e-5:
                value = corners[a, 2] + u * (corners[b, 2] - corners[a, 2]) + v * (corners[c, 2] - corners[a, 2])
                if value < buffer[row, column]:
                    buffer[row, column] = value
                    owner[row, column] = name


@compiled
def _draw_mesh(buffer: Array, owner: Array, corners: Array, triangles: Array) -> None:
    for i in range(len(triangles)):
        draw_triangle(buffer, owner, i, corners, triangles[i, 0], triangles[i, 1], triangles[i, 2])


def rasterise(corners: Array, triangles: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The smallest value at each pixel (NaN if none), and the triangle that has it (-1 if none).

    A corner is (column, row, value). Triangles must index `corners`: that is not checked.
    """
    buffer, owner = np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32)
    _draw_mesh(buffer, owner, np.ascontiguousarray(corners, np.float64), np.ascontiguousarray(triangles, np.int32))
    buffer[owner < 0] = np.nan
    return buffer, owner


def render(vertices_mm: Array, triangles: Array, camera: Camera, shape: tuple[int, int]) -> tuple[Array, Array]:
    """A mesh in the camera frame as a depth image (NaN where empty), with the triangle seen at each pixel."""
    inverse = 1 / np.where(vertices_mm[:, 2] > NEAREST_MM, vertices_mm[:, 2], np.nan)
    columns = vertices_mm[:, 0] * inverse * camera.fx + camera.cx
    rows = vertices_mm[:, 1] * inverse * camera.fy + camera.cy
    buffer, owner = rasterise(np.column_stack([columns, rows, -inverse]), triangles, shape)
    return -1 / buffer, owner


def grid_triangles(rows: int, columns: int) -> Array:
    """Two triangles for each cell of a row-major grid of vertices."""
    corner = (np.arange(rows - 1, dtype=np.int32)[:, None] * columns + np.arange(columns - 1, dtype=np.int32)).ravel()
    offsets = np.array([[0, columns, 1], [1, columns, columns + 1]], np.int32)
    return (corner[:, None, None] + offsets).reshape(-1, 3)
