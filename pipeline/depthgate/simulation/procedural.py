"""Heads sculpted from formulas. They share nothing with the heads that models are trained on."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from depthgate.arrays import Array
from depthgate.geometry.grid import REFERENCE_LANDMARKS_MM
from depthgate.geometry.raster import grid_triangles
from depthgate.simulation.meshes import Random

# From crown to throat: height, the midline's depth before any feature, and half the width; then how much the last
# two vary between people.
_PROFILE = np.array([
    (-138, 84, 3, 0, 0), (-130, 56, 32, 2, 1), (-108, 24, 60, 4, 2.5), (-82, 7, 72, 2.8, 3), (-55, 1, 75, 1.5, 3),
    (-30, 4, 75, 1.2, 3), (5, -1, 71, 1.5, 3.2), (35, -6, 64, 2.2, 3.8), (60, 1, 52, 2.6, 4), (78, 1, 38, 3.4, 3.4),
    (87, 12, 34, 3.4, 3), (94, 55, 42, 3, 3),
])  # fmt: skip
_AXIS_Z_MM = 84.0

# Features, mirrored about the midline: x, y, width, height, how far they stand out, and how much that varies.
_FEATURES = {
    "brow": (30, -53, 24, 9, 3.5, 1.7), "glabella": (0, -50, 11, 9, 1, 1.1), "socket": (29, -31, 20, 13, -8.5, 2),
    "eyeball": (32, -29, 12, 7, 5, 1.2), "eye bag": (33, -16, 14, 5, 0.5, 0.7), "temple": (62, -50, 13, 20, -1, 1.6),
    "cheekbone": (47, -4, 19, 15, 4, 2), "cheek": (43, 28, 18, 20, 1, 2.2), "fold": (27, 24, 5, 13, -1.2, 0.7),
    "bridge": (0, -24, 8, 16, 8, 2.1), "ridge": (0, -9, 10, 11, 10, 1.8), "tip": (0, 3, 10, 9.5, 19, 2.4),
    "wing": (14, 8, 6.5, 7.5, 8, 1.3), "philtrum": (0, 21, 14, 6, 3, 1), "upper lip": (0, 32, 19, 5, 6, 1.3),
    "lip line": (0, 39, 23, 2.2, -2.5, 0.5), "lower lip": (0, 46, 16, 5, 6.5, 1.4), "chin": (0, 73, 17, 10, 3, 1.8),
    "jowl": (38, 58, 14, 14, 0, 1.7), "forehead boss": (28, -85, 22, 16, 0.5, 1.3),
}  # fmt: skip
_LEVELS_MM, _LEVEL_SPREAD_MM = (-138, -55, -30, 10, 39, 94), (4, 2, 1.5, 1.8, 2, 4)

# Each expression's share of: jaw drop, mouth corners up and back, brows up, lips forward, lids shut, nose wrinkled.
_ACTIONS = {
    "neutral": (0, 0, 0, 0, 0, 0), "smile": (0, 1, 0, 0, 0.2, 0), "laugh": (0.35, 1, 0, 0, 0.3, 0.2),
    "talk": (0.3, 0, 0, 0.3, 0, 0), "gape": (1, 0, 0.2, 0, 0, 0), "frown": (0, -0.5, -1, 0.2, 0.3, 0),
    "surprise": (0.4, 0, 1, 0, -0.4, 0), "disgust": (0, -0.2, -0.6, 0, 0.3, 1), "pout": (0, -0.2, 0, 1, 0, 0),
    "eyes-closed": (0, 0, -0.1, 0, 1, 0),
}  # fmt: skip


class ProceduralHeads:
    code_size = 2 * len(_PROFILE) + 4 * len(_FEATURES) + len(_LEVELS_MM) + 5

    def __init__(self) -> None:
        heights = np.interp(np.arange(112), [0, 12, 111], [-138, -90, 94])
        turns = np.radians(np.interp(np.arange(111), [0, 10, 25, 85, 100, 110], [-179, -85, -45, 45, 85, 179]))
        self._y, self._turn = (a.ravel() for a in np.meshgrid(heights, turns, indexing="ij"))
        self._front = np.clip(3 * np.cos(self._turn), 0, 1)
        self._x = PchipInterpolator(_PROFILE[:, 0], _PROFILE[:, 2])(self._y) * np.sin(self._turn)
        self.triangles = grid_triangles(len(heights), len(turns))
        away = np.hypot(self._x - REFERENCE_LANDMARKS_MM[:, :1], self._y - REFERENCE_LANDMARKS_MM[:, 1:2])
        self.landmarks = (away + 1000 * (self._front < 1)).argmin(axis=1)

    def neutral(self, code: Array) -> Array:
        counts = np.cumsum([len(_PROFILE), len(_PROFILE), 4 * len(_FEATURES), len(_LEVELS_MM)])
        depths, widths, features, levels, (size, flatness, middle, skew, twist) = np.split(code, counts)
        depth, width = (
            PchipInterpolator(_PROFILE[:, 0], _PROFILE[:, column] + _PROFILE[:, column + 2] * _smoothed(part))(self._y)
            for column, part in ((1, depths), (2, widths))
        )
        forward = np.cos(self._turn)
        front = (_AXIS_Z_MM - depth) * np.abs(forward) ** np.exp(0.09 * flatness)
        z = _AXIS_Z_MM - np.where(forward > 0, front, 1.3 * width * forward)
        for (x, y, wide, high, out, spread), (a, b, c, d) in zip(
            _FEATURES.values(), features.reshape(-1, 4), strict=True
        ):
            z -= (out + spread * a) * self._bump(x * np.exp(0.04 * d), y + 0.8 * c, wide * np.exp(0.09 * b), high)
        x = width * np.sin(self._turn) + 0.045 * middle * self._x * self._bump(0, 0, 45, 90)
        x += skew * self._bump(0, 0, 20, 25) + twist * self._bump(0, 80, 60, 40)
        y = self._y + np.interp(self._y, _LEVELS_MM, levels * _LEVEL_SPREAD_MM)
        return np.column_stack([x, y, z]) * np.exp(0.035 * size)

    def expression(self, name: str, rng: Random) -> Array:
        amounts = np.multiply(_ACTIONS[name], rng.uniform(0.4, 1.1)) + rng.normal(0, 0.04, 6)
        jaw, smile, brows, pout, lids, sneer = amounts
        x, y, side = self._x, self._y, np.tanh(self._x / 10)
        below_lips = self._front / (1 + np.exp((39 - y) / (0.6 + np.maximum(np.abs(x) - 18, 0) * 0.45)))
        corners, cheeks, lips = self._bump(26, 38, 15, 14), self._bump(38, 10, 19, 19), self._bump(0, 39, 22, 14)
        brow, nose = self._bump(25, -55, 28, 15), self._bump(14, 5, 14, 20)
        jaw = max(jaw, 0)
        dx = side * (7 * smile - 6 * pout - 3 * jaw) * corners
        dy = 26 * jaw * below_lips - smile * (6 * corners + 3 * cheeks) - 6 * brows * brow - 4 * sneer * nose
        dz = 14 * jaw * below_lips + smile * (6 * corners - 4 * cheeks + 2 * lips) - 7 * pout * lips
        dz += 60 * jaw * self._bump(0, 39, 19, 1.5) - 1.5 * lids * self._bump(32, -29, 12, 6) - sneer * nose
        return np.column_stack([dx, dy, dz + np.minimum(brows, 0) * brow])

    def _bump(self, x: float, y: float, width: float, height: float) -> Array:
        return self._front * np.exp(-(((np.abs(self._x) - x) / width) ** 2) - ((self._y - y) / height) ** 2)


def _smoothed(code: Array) -> Array:
    """Still of unit variance, but with neighbours alike."""
    return np.convolve(code, np.array([1, 2, 1]) / 6**0.5, "same")
