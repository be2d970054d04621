"""Krizaj's local features (sections 2.3 to 2.5): composite representations, region covariances, sigma points."""

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM
from depthgate.papers.geometry.curvature import Curvature, normals, smoothed

_NORMALS = ("nx", "ny", "nz")
COMPOSITES = {
    "normals": _NORMALS,
    "xy-normals": ("x", "y", *_NORMALS),
    "shape-normals": ("shape", *_NORMALS),
    "xy-shape-normals": ("x", "y", "shape", *_NORMALS),
    "lbp-shape-normals": ("lbp", "shape", *_NORMALS),
    "curvatures": ("shape", "gaussian", "mean", "minimum", "maximum"),
    "xy-shape-angle-lbp": ("x", "y", "shape", "angle", "lbp"),
}
"""The rows of the paper's table 1, in its order."""
BLOCK_CELLS = (3, 5, 9)
STRIDE = 2
MIN_FILLED = 0.6
SPREAD = 2.0
"""The paper's alpha for a Gaussian."""
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


def local_binary_patterns(z_mm: Array) -> Array:
    rows, columns = z_mm.shape
    padded = np.pad(z_mm, 1, mode="edge")
    return np.sum([(padded[r : r + rows, c : c + columns] >= z_mm) << bit for bit, (r, c) in enumerate(_RING)], axis=0)


def composite(surface: Array, name: str) -> Array:
    """Rows x columns x features, NaN without a reading. Each feature is scaled to vary about as a normal does."""
    z = smoothed(surface, 0.6)
    directions, curvature = normals(z, CELL_MM), Curvature.of(smoothed(surface, 1.2), CELL_MM)
    facing = np.nansum(directions, axis=(0, 1))
    layers = {
        "x": lambda: GRID_X_MM / 50,
        "y": lambda: GRID_Y_MM / 50,
        "nx": lambda: directions[..., 0],
        "ny": lambda: directions[..., 1],
        "nz": lambda: directions[..., 2],
        "shape": lambda: curvature.shape_index,
        "gaussian": lambda: np.tanh(200 * curvature.gaussian),
        "mean": lambda: np.tanh(10 * curvature.mean),
        "minimum": lambda: np.tanh(10 * curvature.minimum),
        "maximum": lambda: np.tanh(10 * curvature.maximum),
        "lbp": lambda: local_binary_patterns(z) / 255,
        "angle": lambda: np.arccos(np.clip(directions @ facing / (np.linalg.norm(facing) + 1e-9), -1, 1)),
    }
    stack = np.dstack([layers[feature]() for feature in COMPOSITES[name]])
    return np.where(np.isfinite(surface + stack.sum(axis=-1))[..., None], stack, np.nan)


def region_covariances(features: Array, size: int, stride: int = STRIDE) -> tuple[Array, Array]:
    """The mean and covariance of each square block that has enough readings; missing cells are left out."""
    known = np.isfinite(features[..., 0])
    values = np.dstack([np.nan_to_num(features).astype(np.float64), known])
    rows, columns = np.triu_indices(values.shape[-1])
    products = np.ascontiguousarray(values[..., rows] * values[..., columns])
    sums = cv2.boxFilter(products, -1, (size, size), normalize=False, borderType=cv2.BORDER_CONSTANT)
    sums = sums[::stride, ::stride].reshape(-1, len(rows))
    sums = sums[sums[:, -1] > MIN_FILLED * size**2]
    moments = np.empty((len(sums), values.shape[-1], values.shape[-1]))
    moments[:, rows, columns] = moments[:, columns, rows] = sums
    count, total = moments[:, -1:, -1:], moments[:, :-1, -1:]
    return total[..., 0] / count[..., 0], (moments[:, :-1, :-1] - total * total.mT / count) / (count - 1)


def sigma_points(means: Array, covariances: Array) -> Array:
    """The unscented transform: each block's 2d + 1 points, end to end. The root is Cholesky's."""
    blocks, size = means.shape
    columns = np.linalg.cholesky(SPREAD * covariances + 1e-8 * np.eye(size)).mT
    points = means[:, None] + np.concatenate([np.zeros((blocks, 1, size)), columns, -columns], axis=1)
    return points.reshape(blocks, size * (2 * size + 1))


def local_features(surface: Array, name: str) -> Array:
    """A row for each block of each size."""
    features = composite(surface, name)
    return np.concatenate([sigma_points(*region_covariances(features, size)) for size in BLOCK_CELLS], dtype=np.float32)
