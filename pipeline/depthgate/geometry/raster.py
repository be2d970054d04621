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
    buffer, owner = rasterise(projected(vertices_mm, np.eye(4), camera), triangles, shape)
    return -1 / buffer, owner


def projected(points: Array, to_camera_mm: Array, camera: Camera) -> Array:
    """Each point as (column, row, -1 / depth), which is linear across a triangle. NaN if it is too near or behind."""
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]) @ to_camera_mm[:3]
    # Large arrays are made here: NumPy asks for huge pages and Numba does not, and page faults would double the time.
    return _project(np.require(points, np.float64, ("C", "W")), matrix, np.empty(points.shape))


@compiled
def _project(points: Array, m: Array, corners: Array) -> Array:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        depth = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3]
        inverse = 1 / depth if depth > NEAREST_MM else np.nan
        corners[i, 0] = (m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3]) * inverse
        corners[i, 1] = (m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3]) * inverse
        corners[i, 2] = -inverse
    return corners


def grid_triangles(rows: int, columns: int) -> Array:
    """Two triangles for each cell of a row-major grid of vertices."""
    corner = (np.arange(rows - 1, dtype=np.int32)[:, None] * columns + np.arange(columns - 1, dtype=np.int32)).ravel()
    offsets = np.array([[0, columns, 1], [1, columns, columns + 1]], np.int32)
    return (corner[:, None, None] + offsets).reshape(-1, 3)
