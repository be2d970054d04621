"""The face frame, and the grid on which the default method holds an aligned face.

The face frame has the camera's axes for a frontal, upright face. Any head is put into it by fitting its neutral
landmarks rigidly to REFERENCE_LANDMARKS_MM, which leaves the nose tip about 26 mm in front of the origin.
"""

import numpy as np

from depthgate.arrays import Array

REFERENCE_LANDMARKS_MM = np.array([
    (-38, -58, 7), (38, -58, 7),
    (-45, -30, 19), (-18, -28, 13), (18, -28, 13), (45, -30, 19),
    (0, -33, -2), (0, 0, -26), (-13, 15, -4), (13, 15, -4), (0, 16, -11),
    (-25, 39, 3), (0, 29, -13), (25, 39, 3), (0, 48, -10), (0, 80, 1),
], dtype=np.float64)  # fmt: skip
"""In the order of `scan.LANDMARKS`."""

CELL_MM = 2.5
ROWS, COLUMNS = 72, 56
LEFT_MM, TOP_MM = -68.75, -91.25
"""The centre of the first cell."""
GRID_Y_MM, GRID_X_MM = np.mgrid[:ROWS, :COLUMNS] * CELL_MM + np.array([TOP_MM, LEFT_MM])[:, None, None]


def within_outline(x_mm: Array, y_mm: Array) -> Array:
    """Whether a point lies on the face proper: forehead to chin, short of the hairline and of the steep sides."""
    below = y_mm > -15
    height, power = np.where(below, 93, 70), np.where(below, 2.1, 3.0)
    return np.abs(x_mm / 63) ** power + np.abs((y_mm + 15) / height) ** power < 1


OUTLINE = within_outline(GRID_X_MM, GRID_Y_MM)


def to_cells(points_mm: Array) -> Array:
    """Points of the face frame as (column, row, z)."""
    return (points_mm - (LEFT_MM, TOP_MM, 0)) / (CELL_MM, CELL_MM, 1)
