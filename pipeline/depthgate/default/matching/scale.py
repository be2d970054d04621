"""How far a probe's sensor is off in scale, read against the enrolled person whom the probe fits when scale is free."""

from collections.abc import Callable

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.gaussians import cholesky, whiten
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM

FREEDOM = 0.03
"""The deviation that either error is allowed while the person is looked for."""
_X_MM, _Y_MM = (grid[::2, ::2] + CELL_MM / 2 for grid in (GRID_X_MM, GRID_Y_MM))


def directions(blocks: Array, describe: Callable[[Array], Arrays]) -> Array:
    """How this face's identity moves with an error in the focal length, and with one in depth: 2 x identities."""
    down, across = np.gradient(blocks[0], 2 * CELL_MM)
    narrower = across * _X_MM + down * _Y_MM
    identity, moved = describe(blocks)["mean"], []
    for change in (narrower, blocks[0] - narrower):
        scaled = blocks.copy()
        scaled[0] += FREEDOM * change
        moved.append((describe(scaled)["mean"] - identity) / FREEDOM)
    return np.array(moved, np.float32)


def errors(difference: Array, covariance: Array, moves: Array) -> tuple[Array, Array]:
    """The two errors that best explain a probe's difference from a template, and their precision matrix."""
    whitened = whiten(cholesky(covariance), np.vstack([moves, difference])).astype(np.float64)
    precision = whitened[:2] @ whitened[:2].T
    return np.linalg.lstsq(precision, whitened[:2] @ whitened[2])[0], precision
