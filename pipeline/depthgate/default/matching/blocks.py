"""A masked face as the matcher reads it: blocks of 2 x 2 grid cells, which is about as fine as real sensors resolve."""

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.compiled import compiled
from depthgate.geometry.grid import COLUMNS, OUTLINE, ROWS

CHANNELS = ("fitted", "residual", "roughness", "seen", "facing", "expression", "pixel_mm")
SHAPE = (len(CHANNELS), ROWS // 2, COLUMNS // 2)
INSIDE = OUTLINE.reshape(ROWS // 2, 2, COLUMNS // 2, 2).any(axis=(1, 3))
LAYERS = ("surface", "fitted", "visible", "facing", "expression", "pixel_mm")


def blocks_of(layers: Arrays) -> Array:
    return _pool(*(np.array(layers[name], np.float32, order="C") for name in LAYERS))


@compiled
def _pool(surface: Array, fitted: Array, visible: Array, facing: Array, expression: Array, pixel_mm: Array) -> Array:
    blocks = np.zeros(SHAPE, np.float32)
    blocks[6] = pixel_mm[0]
    for i in range(SHAPE[1]):
        for j in range(SHAPE[2]):
            seen = total = squares = 0.0
            for row in (2 * i, 2 * i + 1):
                for column in (2 * j, 2 * j + 1):
                    blocks[0, i, j] += fitted[row, column] / 4
                    blocks[4, i, j] += facing[row, column] / 4
                    blocks[5, i, j] += expression[row, column] / 4
                    residual, weight = surface[row, column] - fitted[row, column], visible[row, column] ** 2
                    if weight > 0.04 and abs(residual) < 25:
                        seen, total, squares = seen + weight, total + weight * residual, squares + weight * residual**2
            if seen:
                blocks[1, i, j], blocks[3, i, j] = total / seen, seen / 4
                blocks[2, i, j] = np.sqrt(max(squares / seen - (total / seen) ** 2, 0))
    return blocks
