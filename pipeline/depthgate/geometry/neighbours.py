"""Approximate nearest neighbours by Z-order (Morton order), at a tenth of the cost of building a k-d tree."""

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled

AXIS_BITS, INDEX_BITS = 13, 24
WINDOW = 48
"""How many points on either side, in Z-order, are searched."""


def in_z_order(points: Array, indices: Array) -> Array:
    """Those points, sorted along a curve that keeps most neighbours together."""
    some = points.take(indices[:: -(-len(indices) // 2000)], axis=0)
    low, high = np.percentile(some, [1, 99], axis=0)
    margin = 0.5 * (high - low).max() or 1.0  # a few far strays must not coarsen the cells
    keys = _keys(points, indices, low - margin, 2**AXIS_BITS / (4 * margin))
    keys.sort()
    return points.take(keys & (2**INDEX_BITS - 1), axis=0)


@compiled
def _keys(points: Array, indices: Array, corner: Array, scale: float) -> Array:
    """The bits of each point's three cell numbers, interleaved, above those of its index."""
    spread = np.zeros(2**AXIS_BITS, np.int64)
    for cell in range(1, len(spread)):
        spread[cell] = spread[cell >> 1] << 3 | cell & 1
    keys = np.empty(len(indices), np.int64)
    for k in range(len(indices)):
        i, key = indices[k], 0
        for axis in range(3):
            key |= spread[int(min(max((points[i, axis] - corner[axis]) * scale, 0.0), len(spread) - 1.0))] << axis
        keys[k] = key << INDEX_BITS | i
    return keys


@compiled
def neighbour_distances(points: Array, step: int, rank: int) -> tuple[Array, Array]:
    """From every `step`th of the points, which are in Z-order, to its nearest and to its `rank`th nearest."""
    count = (len(points) + step - 1) // step
    nearest, furthest, least = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(rank)
    for k in range(count):
        i = k * step
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        least[:] = np.inf
        for offset in range(2, 2 * WINDOW + 2):  # outwards, so that few later ones displace any
            j = i + (offset >> 1 if offset & 1 else -(offset >> 1))
            if 0 <= j < len(points):
                squared = (points[j, 0] - x) ** 2 + (points[j, 1] - y) ** 2 + (points[j, 2] - z) ** 2
                if squared < least[rank - 1]:
                    for place in range(rank):
                        least[place], squared = min(least[place], squared), max(least[place], squared)
        nearest[k], furthest[k] = np.sqrt(least[0]), np.sqrt(least[max(min(rank, len(points) - 1) - 1, 0)])
    return nearest, furthest
