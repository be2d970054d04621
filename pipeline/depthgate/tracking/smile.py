"""How far a face has smiled since an earlier view of it, from the two aligned surfaces."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM, OUTLINE
from depthgate.stages import Face

LAYERS = ("surface", "visible")
LEAST_BARE = 0.6
"""Of each cheek, each corner of the mouth, and the part that a smile leaves still."""
MOST_CHANGE_MM = 8.0
"""A cell counts for no more, so that a few wild readings cannot make a smile."""
_INNER = cv2.erode(OUTLINE.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
"""Without the steep rim, where a small error of pose is a large one of depth."""


def _patch(x_mm: float, y_mm: float, width_mm: float, height_mm: float) -> Array:
    return _INNER * np.exp(-(((GRID_X_MM - x_mm) / width_mm) ** 2 + ((GRID_Y_MM - y_mm) / height_mm) ** 2) / 2)


_CORNERS = [_patch(side * 18, 39, 12, 8) for side in (-1, 1)]
_CHEEKS = [_patch(side * 40, 5, 11, 11) for side in (-1, 1)]
_STILL = _INNER & ((GRID_Y_MM < -45) | ((GRID_Y_MM < 0) & (np.abs(GRID_X_MM) < 10)))
"""The forehead and the ridge of the nose."""


@dataclass(frozen=True)
class Smile:
    size_mm: float
    """How far the mouth has drawn back and the cheek come forward, on the side where that is less."""
    noise_mm: float
    """How far the rest has seemed to move: the sensor's error, or the difference from another face."""


def bare_surface(face: Face) -> Array | None:
    """NaN where it is not bare. None if the face is not on the common grid, or too little of it shows."""
    if any(name not in face.layers or face.layers[name].shape != OUTLINE.shape for name in LAYERS):
        return None
    surface = np.where(_INNER & (face.layers["visible"] > 0.5), face.layers["surface"], np.nan)
    return surface if _shows_enough(np.isfinite(surface)) else None


class RestingFace:
    """The mean of some `bare_surface`s."""

    def __init__(self, surfaces: Sequence[Array]) -> None:
        counts = np.isfinite(surfaces).sum(axis=0)
        self._surface = np.where(counts, np.nansum(surfaces, axis=0) / np.maximum(counts, 1), np.nan)
        x, y, z = GRID_X_MM, GRID_Y_MM, _blurred(self._surface, 1.0)
        down, across = np.gradient(z, CELL_MM)
        rigid = [np.ones_like(z), across, down, y - z * down, z * across - x, x * down - y * across]
        smiles = [corner - cheek / 2 for corner, cheek in zip(_CORNERS, _CHEEKS, strict=True)]
        self._basis = np.stack([*smiles, *rigid], axis=-1)

    def smile_in(self, surface: Array) -> Smile | None:
        """One least-squares fit of each side's smile and of a small rigid motion, so that no error of pose counts."""
        change = (surface - self._surface).clip(-MOST_CHANGE_MM, MOST_CHANGE_MM)
        if not _shows_enough(seen := np.isfinite(change)):
            return None
        weights = np.linalg.lstsq(self._basis[seen], change[seen])[0]
        rest = _blurred(np.where(_STILL, change, np.nan), 2.0)[seen & _STILL]
        plane = np.column_stack([np.ones(len(rest)), GRID_X_MM[seen & _STILL], GRID_Y_MM[seen & _STILL]])
        return Smile(float(weights[:2].min()), float(np.std(rest - plane @ np.linalg.lstsq(plane, rest)[0])))


def _shows_enough(seen: Array) -> bool:
    return all(part[seen].sum() >= LEAST_BARE * part.sum() for part in (*_CORNERS, *_CHEEKS)) and bool(
        _STILL[seen].sum() >= LEAST_BARE / 2 * _STILL.sum()
    )


def _blurred(layer: Array, cells: float) -> Array:
    """Over the cells that are not NaN."""
    total, weight = (cv2.GaussianBlur(each, (0, 0), cells) for each in (np.nan_to_num(layer), 1.0 * np.isfinite(layer)))
    return total / np.maximum(weight, 1e-6)
