"""Reading a scan along the camera's rays to the points of a posed face.

Each point is projected into the depth image, so finding its partner is a look-up and not a search, and whatever hides
a point from the camera is what that point reads. Loops are in single precision and, but for the look-up itself, have
no branches, so that they run eight points at a time.
"""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.default.registration.windows import add_reading
from depthgate.frame import Frame
from depthgate.geometry.grid import CELL_MM, COLUMNS, GRID_X_MM, GRID_Y_MM, LEFT_MM, ROWS, TOP_MM

LEAST_FACING = np.float32(0.2)

_POOLED_PIXEL_MM = 1.7
_PATCH_RADIUS_MM = 125.0
_ZERO, _HALF, _ONE, _EDGE_MM = map(np.float32, (0, 0.5, 1, 12))
_GRID_X_MM, _GRID_Y_MM = (grid.astype(np.float32).ravel() for grid in (GRID_X_MM, GRID_Y_MM))


@dataclass(frozen=True, eq=False)
class Patch:
    """The pixels around a face, in float32 millimetres, averaged down if they are much finer than the grid."""

    depth_mm: Array
    camera: Array
    pixel_mm: float
    """The size on the face of the sensor's own pixels."""


def patch_around(frame: Frame, centre_mm: Array) -> Patch:
    (x, y, z), camera, (rows, columns) = centre_mm.tolist(), frame.camera, frame.depth.shape
    pool = max(1, round(_POOLED_PIXEL_MM * camera.fx / z))
    reach_mm = _PATCH_RADIUS_MM * (x * x + y * y + z * z) ** 0.5 / z
    left, right = (int(min(max((x + mm) / z * camera.fx + camera.cx, 0), columns)) for mm in (-reach_mm, reach_mm))
    top, bottom = (int(min(max((y + mm) / z * camera.fy + camera.cy, 0), rows)) for mm in (-reach_mm, reach_mm))
    depth, unit_mm, intrinsics = frame.for_loops()
    corner = np.array([0, 0, left + (pool - 1) / 2, top + (pool - 1) / 2])
    return Patch(_pool(depth, unit_mm, top, bottom, left, right, pool), (intrinsics - corner) / pool, z / camera.fx)


def surface_of(patch: Patch, pose: Array, fitted: Array) -> tuple[Array, Array]:
    """The scan's z on the face grid, and how squarely each cell is seen."""
    x, y, z = _GRID_X_MM, _GRID_Y_MM, fitted.ravel()
    normal_z, along, facing = aspect(pose, x, y, z, *slopes(fitted))
    beyond, height = read_beyond(pose, patch.depth_mm, patch.camera, x, y, z), along / normal_z
    level = z + beyond * height  # the ray met the scan beside the cell, so look again from this height
    again = read_beyond(pose, patch.depth_mm, patch.camera, x, y, level) * (height + level - z)
    surface = _settle(pose, fitted, along, facing, beyond, level, again)
    return surface.reshape(fitted.shape), facing.reshape(fitted.shape)


@compiled
def _pool(depth: Array, unit_mm: float, top: int, bottom: int, left: int, right: int, pool: int) -> Array:
    shape = (bottom - top) // pool, (right - left) // pool
    pooled, counts, line = np.zeros(shape, np.float32), np.empty(shape[1], np.float32), np.empty(shape[1], np.float32)
    for i in range(shape[0]):
        totals, counts[:] = pooled[i], 0
        for row in range(top + i * pool, top + (i + 1) * pool):
            for first in range(left, left + pool):
                for j in range(shape[1]):
                    line[j] = depth[np.uint32(row), np.uint32(first + j * pool)]
                for j in range(shape[1]):
                    totals[j], counts[j] = add_reading(totals[j], counts[j], line[j] * np.float32(unit_mm))
        for j in range(shape[1]):
            totals[j] /= counts[j]  # NaN without a reading
    return pooled


@compiled
def slopes(height: Array) -> tuple[Array, Array]:
    """How fast a height map on the face grid falls to the right, and downward. Both are flattened."""
    across, down, run = np.empty_like(height), np.empty_like(height), np.float32(2 * CELL_MM)
    for row in range(ROWS):
        above, line, below = height[max(row - 1, 0)], height[row], height[min(row + 1, ROWS - 1)]
        across[row, 0], across[row, -1] = (line[0] - line[1]) / run, (line[-2] - line[-1]) / run
        for column in range(COLUMNS - 2):
            across[row, column + 1] = (line[column] - line[column + 2]) / run
        for column in range(COLUMNS):
            down[row, column] = (above[column] - below[column]) / run
    return across.ravel(), down.ravel()


@compiled
def _eye(pose: Array) -> tuple[np.float32, np.float32, np.float32]:
    """The camera's place in the face frame."""
    x = y = z = 0.0
    for k in range(3):
        x, y, z = x - pose[k, 0] * pose[k, 3], y - pose[k, 1] * pose[k, 3], z - pose[k, 2] * pose[k, 3]
    return np.float32(x), np.float32(y), np.float32(z)


@compiled
def aspect(pose: Array, x: Array, y: Array, z: Array, across: Array, down: Array) -> tuple[Array, Array, Array]:
    """The z of each point's inward unit normal, its distance along that from the camera, how squarely it is seen."""
    normal_z, along, facing = np.empty_like(z), np.empty_like(z), np.empty_like(z)
    eye_x, eye_y, eye_z = _eye(pose)
    for i in range(len(z)):
        rx, ry, rz = x[i] - eye_x, y[i] - eye_y, z[i] - eye_z
        nz = _ONE / np.sqrt(across[i] * across[i] + down[i] * down[i] + _ONE)
        distance = (across[i] * rx + down[i] * ry + rz) * nz
        normal_z[i], along[i], facing[i] = nz, distance, distance / np.sqrt(rx * rx + ry * ry + rz * rz)
    return normal_z, along, facing


@compiled
def read_beyond(pose: Array, depth: Array, camera: Array, x: Array, y: Array, z: Array) -> Array:
    """How far past each face-frame point the scan lies, as a share of the point's distance. NaN without a reading."""
    projection = np.empty((3, 4), np.float32)
    for k in range(4):
        projection[0, k] = camera[0] * pose[0, k] + camera[2] * pose[2, k]
        projection[1, k] = camera[1] * pose[1, k] + camera[3] * pose[2, k]
        projection[2, k] = pose[2, k]
    (ux, uy, uz, u1), (vx, vy, vz, v1), (wx, wy, wz, w1) = projection[0], projection[1], projection[2]
    us, vs, far = np.empty_like(z), np.empty_like(z), np.empty_like(z)
    for i in range(len(z)):
        far[i] = wx * x[i] + wy * y[i] + wz * z[i] + w1
        us[i] = (ux * x[i] + uy * y[i] + uz * z[i] + u1) / far[i]
        vs[i] = (vx * x[i] + vy * y[i] + vz * z[i] + v1) / far[i]

    corners, pixels = np.full((4, len(z)), np.nan, np.float32), depth.ravel()
    width, last_u, last_v = depth.shape[1], np.float32(depth.shape[1] - 1), np.float32(depth.shape[0] - 1)
    for i in range(len(z)):
        if (far[i] > _ZERO) & (us[i] >= _ZERO) & (us[i] < last_u) & (vs[i] >= _ZERO) & (vs[i] < last_v):
            first = int(vs[i]) * width + int(us[i])
            corners[0, i], corners[1, i] = pixels[np.uint32(first)], pixels[np.uint32(first + 1)]
            corners[2, i], corners[3, i] = pixels[np.uint32(first + width)], pixels[np.uint32(first + width + 1)]

    beyond = np.empty_like(z)
    for i in range(len(z)):  # between the four pixels, but not across an edge
        a, b, c, d = corners[0, i], corners[1, i], corners[2, i], corners[3, i]
        u, v = us[i] - np.floor(us[i]), vs[i] - np.floor(vs[i])
        nearest = (a if u < _HALF else b) if v < _HALF else (c if u < _HALF else d)
        total = weight = _ZERO
        for pixel, share in ((a, (_ONE - u) * (_ONE - v)), (b, u * (_ONE - v)), (c, (_ONE - u) * v), (d, u * v)):
            same = abs(pixel - nearest) < _EDGE_MM
            total, weight = total + (share * (pixel - far[i]) if same else _ZERO), weight + (share if same else _ZERO)
        beyond[i] = total / (weight * far[i])
    return beyond


@compiled
def _settle(
    pose: Array, fitted: Array, along: Array, facing: Array, beyond: Array, level: Array, again: Array
) -> Array:
    """Each cell's z from its two looks. Where a cell is unseen, `facing` is zeroed."""
    x, y, z, eye = _GRID_X_MM, _GRID_Y_MM, fitted.ravel(), _eye(pose)
    surface = np.empty_like(z)
    for i in range(len(z)):
        off_mm = beyond[i] * along[i]
        near = level[i] + (again[i] if abs(again[i]) < np.float32(4) else _ZERO)
        surface[i] = near if abs(off_mm) < np.float32(6) else z[i] + off_mm / facing[i]
    for i in range(len(z)):
        # In the shadow of the nose, say, a cell is unseen but not covered.
        if facing[i] < LEAST_FACING or (
            beyond[i] * along[i] < -3 and _on_face(fitted, eye, x[i], y[i], z[i], beyond[i])
        ):
            surface[i], facing[i] = np.nan, 0
    return surface


@compiled
def _on_face(fitted: Array, eye: tuple[np.float32, ...], x: float, y: float, z: float, beyond: float) -> bool:
    """Whether the ray to a cell met the scan on some other part of the fitted face."""
    dx, dy = beyond * (x - eye[0]), beyond * (y - eye[1])
    column, row = (x + dx - LEFT_MM) / CELL_MM + 0.5, (y + dy - TOP_MM) / CELL_MM + 0.5
    if dx * dx + dy * dy < 16 or not (0 <= row < ROWS and 0 <= column < COLUMNS):
        return False
    return abs(z + beyond * (z - eye[2]) - fitted[int(row), int(column)]) < 4
