"""Pose, shape and expression in one robust fit, and the scan resampled onto the face grid.

The face model is a height map. Each of its cells is projected into the depth image, so finding its partner is a
look-up and not a search, and whatever hides a cell from the camera is what that cell reads.
"""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.compiled import compiled
from depthgate.frame import Frame
from depthgate.geometry.grid import CELL_MM, COLUMNS, GRID_X_MM, GRID_Y_MM, LEFT_MM, OUTLINE, ROWS, TOP_MM
from depthgate.geometry.rigid import transform
from depthgate.registration.windows import add_reading

FIT_CELLS = np.argwhere(OUTLINE & (np.indices(OUTLINE.shape) % 2 == 0).all(axis=0))
"""The (row, column) of every fourth cell: enough for a fit."""

_POOLED_PIXEL_MM = 1.7
_PATCH_RADIUS_MM = 125.0
_EDGE_MM = 12.0
_LEAST_FACING = 0.2
_RESIDUAL_MM = 2.0
"""What a residual counts as against the shape prior. It is more than the noise, because neighbours err together."""


@dataclass(frozen=True, eq=False)
class Patch:
    """The pixels around a face, in float32 millimetres, averaged down if they are much finer than the grid."""

    depth_mm: Array
    camera: Array
    pixel_mm: float
    """The size on the face of the sensor's own pixels."""


@dataclass(frozen=True, eq=False)
class Fit:
    pose: Array
    weights: Array
    """Of the identity modes, then of the expression modes, in standard deviations."""


def patch_around(frame: Frame, centre_mm: Array) -> Patch:
    camera, pixel_mm = frame.camera, float(centre_mm[2] / frame.camera.fx)
    pool = max(1, round(_POOLED_PIXEL_MM / pixel_mm))
    slant = np.linalg.norm(centre_mm) / centre_mm[2]
    middle, reach = camera.project(centre_mm), _PATCH_RADIUS_MM * slant / centre_mm[2] * camera.as_array()[:2]
    (left, top), (right, bottom) = np.clip([middle - reach, middle + reach], 0, frame.depth.shape[::-1]).astype(int)
    corner = np.array([0, 0, left + (pool - 1) / 2, top + (pool - 1) / 2])
    pooled = _pool(*frame.for_loops()[:2], top, bottom, left, right, pool)
    return Patch(pooled, (camera.as_array() - corner) / pool, pixel_mm)


class ShapeModel:
    def __init__(self, arrays: Arrays) -> None:
        self._mean = arrays["mean"].astype(np.float32).ravel()
        self._modes = np.concatenate([arrays["identity"], arrays["expression"]]).astype(np.float32)
        self._modes = self._modes.reshape(len(self._modes), -1)
        self._identities, self._landmarks = len(arrays["identity"]), arrays["landmarks"]
        cells = FIT_CELLS @ (COLUMNS, 1)
        self._cell_modes = np.ascontiguousarray(self._modes[:, cells].T)
        self._slack_mm = arrays["slack"].ravel()[cells].astype(np.float64)
        self._points = np.column_stack([GRID_X_MM.flat[cells], GRID_Y_MM.flat[cells], self._mean[cells]])

    def start(self, pose: Array) -> Fit:
        return Fit(pose, np.zeros(len(self._modes), np.float32))

    def points_mm(self, pose: Array) -> Array:
        """The average face's FIT_CELLS in the camera frame."""
        return transform(pose, self._points)

    def landmarks_mm(self, fit: Fit) -> Array:
        return transform(fit.pose, self._landmarks @ np.append(fit.weights, 1))

    def refine(self, fit: Fit, patch: Patch, trust: Array, limits_mm: Array) -> Fit:
        """One Gauss-Newton step for each limit, past which a residual is ignored. `trust` weighs the FIT_CELLS."""
        pose, weights = fit.pose.copy(), fit.weights.copy()
        model = self._mean, self._modes, self._cell_modes, self._slack_mm
        _refine(pose, weights, *model, FIT_CELLS, patch.depth_mm, patch.camera, trust.astype(np.float64), limits_mm)
        return Fit(pose, weights)

    def resample(self, fit: Fit, patch: Patch) -> Arrays:
        """Layers on the face grid: the scan, the fitted face, its expression alone, how squarely each is seen."""
        expression = fit.weights[self._identities :] @ self._modes[self._identities :]
        fitted = self._mean + fit.weights[: self._identities] @ self._modes[: self._identities] + expression
        fitted = fitted.reshape(ROWS, COLUMNS)
        surface, facing = _resample(fit.pose, fitted, patch.depth_mm, patch.camera)
        return {
            "surface": surface,
            "fitted": fitted,
            "expression": expression.reshape(ROWS, COLUMNS),
            "facing": facing,
            "pixel_mm": np.array([patch.pixel_mm], np.float32),
        }


@compiled
def _pool(depth: Array, unit_mm: float, top: int, bottom: int, left: int, right: int, pool: int) -> Array:
    pooled = np.empty(((bottom - top) // pool, (right - left) // pool), np.float32)
    for i in range(pooled.shape[0]):
        for j in range(pooled.shape[1]):
            total, count = 0.0, 0
            for row in range(top + i * pool, top + (i + 1) * pool):
                for column in range(left + j * pool, left + (j + 1) * pool):
                    total, count = add_reading(total, count, depth[row, column] * unit_mm)
            pooled[i, j] = total / count if count else np.nan
    return pooled


@compiled
def _read(pose: Array, depth: Array, camera: Array, x: float, y: float, z: float) -> float:
    """How far along the camera's ray to a face-frame point the scan lies: 1 at the point, NaN without a reading."""
    far = pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3]
    u = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3]) / far * camera[0] + camera[2]
    v = (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3]) / far * camera[1] + camera[3]
    if not (far > 0 and 0 <= u < depth.shape[1] - 1 and 0 <= v < depth.shape[0] - 1):
        return np.nan
    column, row = int(u), int(v)
    u, v = u - column, v - row
    nearest = depth[row + int(v + 0.5), column + int(u + 0.5)]
    total = weight = 0.0
    for i in range(2):
        for j in range(2):
            if abs(depth[row + i, column + j] - nearest) < _EDGE_MM:
                share = (v if i else 1 - v) * (u if j else 1 - u)
                total, weight = total + share * depth[row + i, column + j], weight + share
    return total / weight / far


@compiled
def _eye(pose: Array) -> Array:
    """The camera's place in the face frame."""
    return -(pose[0, :3] * pose[0, 3] + pose[1, :3] * pose[1, 3] + pose[2, :3] * pose[2, 3])


@compiled
def _cell(fitted: Array, eye: Array, row: int, column: int) -> tuple[float, ...]:
    """A cell's place, its inward unit normal, its distance along that from the camera, and how squarely it is seen."""
    x, y, z = LEFT_MM + column * CELL_MM, TOP_MM + row * CELL_MM, float(fitted[row, column])
    nx = (fitted[row, max(column - 1, 0)] - fitted[row, min(column + 1, COLUMNS - 1)]) / (2 * CELL_MM)
    ny = (fitted[max(row - 1, 0), column] - fitted[min(row + 1, ROWS - 1), column]) / (2 * CELL_MM)
    nz = 1 / np.sqrt(nx * nx + ny * ny + 1)
    rx, ry, rz = x - eye[0], y - eye[1], z - eye[2]
    along = (nx * rx + ny * ry + rz) * nz
    return x, y, z, nx * nz, ny * nz, nz, along, along / np.sqrt(rx * rx + ry * ry + rz * rz)


@compiled
def _refine(
    pose: Array,
    weights: Array,
    mean: Array,
    modes: Array,
    cell_modes: Array,
    slack_mm: Array,
    cells: Array,
    depth: Array,
    camera: Array,
    trust: Array,
    limits_mm: Array,
) -> None:
    size = 6 + len(weights)
    rows = np.empty((len(cells), size + 1), np.float32)  # the weighted Jacobian, with the residual as last column
    for limit in limits_mm:
        fitted, eye, count = (mean + weights @ modes).reshape(ROWS, COLUMNS), _eye(pose), 0
        for i in range(len(cells)):
            if trust[i] < 0.05:
                continue
            x, y, z, nx, ny, nz, along, facing = _cell(fitted, eye, cells[i, 0], cells[i, 1])
            residual = (_read(pose, depth, camera, x, y, z) - 1) * along
            tukey = 1 - (residual / (limit + slack_mm[i])) ** 2
            if facing > _LEAST_FACING and tukey > 0:
                root = tukey * np.sqrt(trust[i] * facing / (_RESIDUAL_MM**2 + 4 * slack_mm[i] ** 2))
                row = rows[count]
                row[0], row[1], row[2] = root * (y * nz - z * ny), root * (z * nx - x * nz), root * (x * ny - y * nx)
                row[3], row[4], row[5], row[size] = root * nx, root * ny, root * nz, root * residual
                scale = np.float32(root * nz)
                for k in range(len(weights)):
                    row[6 + k] = scale * cell_modes[i, k]
                count += 1
        if count < 12:
            return
        normal = (rows[:count].T @ rows[:count]).astype(np.float64)
        for k in range(6):  # damping, for when little is seen
            normal[k, k] += 400.0 if k < 3 else 0.1
        for k in range(len(weights)):
            normal[6 + k, 6 + k] += 1
            normal[6 + k, size] -= weights[k]
        step = np.linalg.solve(normal[:size, :size], normal[:size, size])
        weights += step[6:].astype(np.float32)
        pose[:] = pose @ _motion(step)


@compiled
def _motion(step: Array) -> Array:
    """A small turn (as a Cayley vector) and a shift, as a 4 x 4 matrix."""
    x, y, z = step[0] / 2, step[1] / 2, step[2] / 2
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    motion = np.eye(4)
    motion[:3, :3] += 2 * (cross + cross @ cross) / (1 + x * x + y * y + z * z)
    motion[:3, 3] = step[3:6]
    return motion


@compiled
def _resample(pose: Array, fitted: Array, depth: Array, camera: Array) -> tuple[Array, Array]:
    surface, facings = np.full((ROWS, COLUMNS), np.nan, np.float32), np.zeros((ROWS, COLUMNS), np.float32)
    eye = _eye(pose)
    for row in range(ROWS):
        for column in range(COLUMNS):
            x, y, z, nx, ny, nz, along, facing = _cell(fitted, eye, row, column)
            if facing < _LEAST_FACING:
                continue
            beyond = _read(pose, depth, camera, x, y, z) - 1
            if beyond * along < -3 and _on_face(fitted, eye, x, y, z, beyond):
                continue  # in the shadow of the nose, say: unseen, but not covered
            facings[row, column] = facing
            if not abs(beyond * along) < 6:
                surface[row, column] = z + beyond * along / facing
                continue
            z += beyond * along / nz  # the ray met the scan beside this cell, so look again from there
            along = nx * (x - eye[0]) + ny * (y - eye[1]) + nz * (z - eye[2])
            again = (_read(pose, depth, camera, x, y, z) - 1) * along / nz
            surface[row, column] = z + again if abs(again) < 4 else z
    return surface, facings


@compiled
def _on_face(fitted: Array, eye: Array, x: float, y: float, z: float, beyond: float) -> bool:
    """Whether the ray to a cell met the scan on some other part of the fitted face."""
    dx, dy = beyond * (x - eye[0]), beyond * (y - eye[1])
    column, row = round((x + dx - LEFT_MM) / CELL_MM), round((y + dy - TOP_MM) / CELL_MM)
    if dx * dx + dy * dy < 16 or not (0 <= row < ROWS and 0 <= column < COLUMNS):
        return False
    return abs(z + beyond * (z - eye[2]) - fitted[row, column]) < 4
