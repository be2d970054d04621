"""Pose, shape and expression in one robust fit. The face model is a height map on the face grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from depthgate.arrays import Array, Arrays
from depthgate.compiled import compiled
from depthgate.default.registration.rays import LEAST_FACING, Patch, aspect, read_beyond, slopes, surface_of
from depthgate.geometry.grid import COLUMNS, GRID_X_MM, GRID_Y_MM, OUTLINE, ROWS
from depthgate.geometry.rigid import transform

FIT_CELLS = np.flatnonzero(OUTLINE & (np.indices(OUTLINE.shape) % 2 == 0).all(axis=0))
"""Every fourth cell of the flattened grid: enough for a fit."""

_RESIDUAL_MM = 2.0
"""What a residual counts as against the shape prior. It is more than the noise, because neighbours err together."""
_DAMPING = (400.0, 400.0, 400.0, 0.1, 0.1, 0.1)
"""Of the turn and the shift, for when little is seen."""
_LEAST_CELLS = 12


@dataclass(frozen=True, eq=False)
class Fit:
    pose: Array
    weights: Array
    """Of the identity modes, then of the expression modes, in standard deviations."""
    unsettled_mm: float = np.inf
    """How far its last step moved the surface, as a root mean square."""


class ShapeModel:
    def __init__(self, arrays: Arrays) -> None:
        heights = np.concatenate([arrays["mean"][None], arrays["identity"], arrays["expression"]]).astype(np.float32)
        self._heights, self._mean, self._modes = heights, heights[0].ravel(), heights[1:].reshape(len(heights) - 1, -1)
        self._identities, self._landmarks = len(arrays["identity"]), arrays["landmarks"]
        self._cells = np.array([a.ravel()[FIT_CELLS] for a in (GRID_X_MM, GRID_Y_MM, arrays["slack"])], np.float32)
        self._points = np.column_stack([*self._cells[:2], self._mean[FIT_CELLS]]).astype(np.float64)

    def start(self, pose: Array) -> Fit:
        return Fit(pose, np.zeros(len(self._modes), np.float32))

    def points_mm(self, pose: Array) -> Array:
        """The average face's FIT_CELLS in the camera frame."""
        return transform(pose, self._points)

    def moved_mm(self, before: Fit, after: Fit) -> float:
        """The most that the change of pose moves any cell, along any axis."""
        return float(np.abs(self.points_mm(after.pose) - self.points_mm(before.pose)).max())

    def landmarks_mm(self, fit: Fit) -> Array:
        return transform(fit.pose, self._landmarks[..., :-1] @ fit.weights + self._landmarks[..., -1])

    def slide(self, fit: Fit, patch: Patch, trust: Array) -> Fit:
        """The same face, moved along the line of sight to where most of the trusted cells read the scan."""
        x, y, _ = self._cells
        beyond = read_beyond(fit.pose, patch.depth_mm, patch.camera, x, y, self._relief(fit.weights)[0])
        beyond = np.sort(beyond[(trust > 0.5) & np.isfinite(beyond)])
        pose = fit.pose.copy()
        pose[:3, 3] *= 1 + (beyond[len(beyond) // 2] if len(beyond) else 0)
        return Fit(pose, fit.weights)

    def refine(self, fit: Fit, patch: Patch, trust: Array, limits_mm: tuple[float, ...], settled_mm: float = 0) -> Fit:
        """One Gauss-Newton step for each limit, past which a residual is ignored. `trust` weighs the FIT_CELLS.

        It ends early once a step is no larger than `settled_mm`.
        """
        trust = trust.astype(np.float32)
        for limit_mm in limits_mm:
            model = self._cells, self._relief(fit.weights), self._reliefs[1:]
            rows, count = _linearise(fit.pose, *model, patch.depth_mm, patch.camera, trust, float(limit_mm))
            if count < _LEAST_CELLS:
                return Fit(fit.pose, fit.weights)
            fit = _stepped(fit, rows @ rows.T)
            if fit.unsettled_mm <= settled_mm:
                break
        return fit

    def resample(self, fit: Fit, patch: Patch) -> Arrays:
        """Layers on the face grid: the scan, the fitted face, its expression alone, how squarely each is seen."""
        expression = fit.weights[self._identities :] @ self._modes[self._identities :]
        fitted = self._mean + fit.weights[: self._identities] @ self._modes[: self._identities] + expression
        fitted = fitted.reshape(ROWS, COLUMNS)
        surface, facing = surface_of(patch, fit.pose, fitted)
        return {
            "surface": surface,
            "fitted": fitted,
            "expression": expression.reshape(ROWS, COLUMNS),
            "facing": facing,
            "pixel_mm": np.array([patch.pixel_mm], np.float32),
        }

    @cached_property
    def _reliefs(self) -> Array:
        """Height and slopes at the FIT_CELLS, of the mean and then each mode. Loading a model must not load Numba."""
        return np.array([np.take([height.ravel(), *slopes(height)], FIT_CELLS, axis=1) for height in self._heights])

    def _relief(self, weights: Array) -> Array:
        return self._reliefs[0] + (weights @ self._reliefs[1:].reshape(len(weights), -1)).reshape(3, -1)


@compiled
def _linearise(
    pose: Array, cells: Array, relief: Array, modes: Array, depth: Array, camera: Array, trust: Array, limit_mm: float
) -> tuple[Array, int]:
    """The weighted Jacobian, transposed, with the residual as its last row; and how many cells count."""
    x, y, slack_mm, z, across, down = cells[0], cells[1], cells[2], relief[0], relief[1], relief[2]
    normal_z, along, facing = aspect(pose, x, y, z, across, down)
    beyond = read_beyond(pose, depth, camera, x, y, z)
    rows, count = np.empty((6 + len(modes) + 1, len(z)), np.float32), 0
    for i in range(len(z)):
        residual = beyond[i] * along[i]
        tukey = 1 - (residual / (limit_mm + slack_mm[i])) ** 2
        counts = (trust[i] >= 0.05) & (facing[i] > LEAST_FACING) & (tukey > 0)
        root = tukey * np.sqrt(trust[i] * facing[i] / (_RESIDUAL_MM**2 + 4 * slack_mm[i] ** 2))
        rows[5, i], rows[-1, i] = root * normal_z[i] if counts else 0, root * residual if counts else 0
        count += counts
    scale = rows[5].copy()
    for i in range(len(z)):
        rows[0, i], rows[1, i] = scale[i] * (y[i] - z[i] * down[i]), scale[i] * (z[i] * across[i] - x[i])
        rows[2, i] = scale[i] * (x[i] * down[i] - y[i] * across[i])
        rows[3, i], rows[4, i] = scale[i] * across[i], scale[i] * down[i]
    for k in range(len(modes)):
        row, mode = rows[6 + k], modes[k, 0]
        for i in range(len(z)):
            row[i] = scale[i] * mode[i]
    return rows, count


def _stepped(fit: Fit, products: Array) -> Fit:
    """After one step, given the products of the rows of `_linearise`."""
    normal, pull = _normal_equations(products, fit.weights)
    step = lapack.dposv(normal.T, pull, overwrite_a=True)[1]
    moved_mm = math.sqrt(abs(step @ pull) / (products[3, 3] + products[4, 4] + products[5, 5]))
    return Fit(fit.pose @ _motion(step), fit.weights + step[6:].astype(np.float32), moved_mm)


@compiled
def _normal_equations(products: Array, weights: Array) -> tuple[Array, Array]:
    """With the shape prior and the damping."""
    size = len(products) - 1
    normal, pull = np.empty((size, size)), np.empty(size)
    for i in range(size):
        for k in range(size):
            normal[i, k] = products[i, k]
        normal[i, i] += _DAMPING[i] if i < 6 else 1
        pull[i] = products[size, i] - (0 if i < 6 else weights[i - 6])
    return normal, pull


@compiled
def _motion(step: Array) -> Array:
    """A small turn (as a Cayley vector) and a shift, as a 4 x 4 matrix."""
    x, y, z = step[0] / 2, step[1] / 2, step[2] / 2
    s = 2 / (1 + x * x + y * y + z * z)
    return np.array((
        (1 - s * (y * y + z * z), s * (x * y - z), s * (x * z + y), step[3]),
        (s * (x * y + z), 1 - s * (x * x + z * z), s * (y * z - x), step[4]),
        (s * (x * z - y), s * (y * z + x), 1 - s * (x * x + y * y), step[5]),
        (0.0, 0.0, 0.0, 1.0),
    ))  # fmt: skip
