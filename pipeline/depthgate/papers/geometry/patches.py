"""How the thesis divides the face. These layouts are our own, designed from its descriptions.

Each is a mask on the face grid. Left is the smaller x.
"""

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import GRID_X_MM, GRID_Y_MM, OUTLINE

_BAND = np.digitize(GRID_Y_MM, (-48, -20, 0, 22, 55))
"""Forehead, eyes, upper nose, lower nose, mouth and chin."""
_STRIP = np.digitize(GRID_X_MM, (-23, 0, 23))
"""With the bands, these cut the face into 24 symmetrical patches."""


def _block(top: int, bottom: int, left: int = 0, right: int = 4) -> Array:
    return OUTLINE & (top <= _BAND) & (bottom > _BAND) & (left <= _STRIP) & (right > _STRIP)


def _box(left_mm: float, right_mm: float, top_mm: float, bottom_mm: float) -> Array:
    return (left_mm < GRID_X_MM) & (right_mm > GRID_X_MM) & (top_mm < GRID_Y_MM) & (bottom_mm > GRID_Y_MM)


def _regions() -> Array:
    """Each leaves out what one common occluder covers: a scarf or mask, a hat, glasses, a hand, hair to one side."""
    rows = ((0, 6), (0, 5), (0, 4), (0, 3), (0, 2), (1, 6), (2, 6), (3, 6), (1, 5), (1, 4), (1, 3), (2, 5))
    regions = [_block(*span) for span in rows]
    regions += [_block(*span, 1, 3) for span in ((0, 6), (0, 4), (1, 4), (1, 5), (2, 6))]
    left = [_block(*span, 0, 2) for span in ((0, 6), (0, 4), (0, 3), (1, 5), (2, 6))]
    left += [_block(*span, 0, 3) for span in ((0, 6), (0, 4), (1, 5), (2, 6))]
    left.append(OUTLINE & ~_block(0, 2, 2, 4))
    regions += [side for region in left for side in (region, region[:, ::-1])]
    regions += [_block(0, 2) | _block(2, 4, 1, 3), OUTLINE & ~_block(4, 6, 1, 3)]
    regions.append(cv2.erode(OUTLINE.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0)
    return np.array(regions)


REGIONS = _regions()
"""The 40 regions of chapter 7. The first is the whole face, and the last is that eroded."""

PARTS = {
    "nose": _block(1, 4, 1, 3),
    "left eye": _block(1, 2, 0, 2) | _block(2, 3, 0, 1),
    "right eye": _block(1, 2, 2, 4) | _block(2, 3, 3, 4),
    "forehead": _block(0, 1),
    "left cheek": _block(2, 5, 0, 1),
    "right cheek": _block(2, 5, 3, 4),
    "mouth and chin": _block(4, 5, 1, 3) | _block(5, 6),
    "upper face": _block(0, 2) | _block(2, 4, 1, 3),
}
"""The average region models of chapter 4."""

LANDMARK_PATCHES = {
    "nose": _box(-23, 23, -38, 22),
    "nose left": _box(-23, 5, -38, 22),
    "nose right": _box(-5, 23, -38, 22),
    "nose upper": _box(-23, 23, -45, -10),
    "nose lower": _box(-23, 23, -13, 22),
    "eye left": _box(-55, -5, -65, -15),
    "eye right": _box(5, 55, -65, -15),
    "mouth": _box(-33, 33, 22, 65),
}
"""The patches of chapter 5, which are looked for and validated by template matching."""

_EYES = ("eye left", "eye right")
ADAPTIVE_MODELS = (
    *(("nose", *eyes, *mouth) for eyes in (_EYES, _EYES[:1], _EYES[1:], ()) for mouth in (("mouth",), ())),
    ("nose left", "eye left", "mouth"),
    ("nose right", "eye right", "mouth"),
    ("nose left", "eye left"),
    ("nose right", "eye right"),
    ("nose upper", *_EYES),
    ("nose upper", "eye left"),
    ("nose upper", "eye right"),
    ("nose lower", "mouth"),
    _EYES,
)
"""The 17 combinations of patches that a scan may be registered to."""
ADAPTIVE_CELLS = np.array([OUTLINE & np.any([LANDMARK_PATCHES[p] for p in model], 0) for model in ADAPTIVE_MODELS])
