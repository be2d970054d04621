"""Normals and curvatures of a height map (Alyuz, section 3.1). Curvature is per millimetre, negative on a bump."""

from dataclasses import dataclass

import cv2
import numpy as np

from depthgate.arrays import Array

STEP_EDGE_MM = 14.0
MAX_CURVEDNESS = 0.08
"""Sharper than any part of a smoothed face: without a cap, the rims of fingers and glasses outshine the nose."""


def smoothed(values: Array, sigma_cells: float) -> Array:
    """A Gaussian blur that passes over NaN, and so also reaches a little way into holes."""
    known = np.isfinite(values)
    total = cv2.GaussianBlur(np.where(known, values, 0), (0, 0), sigma_cells)
    weight = cv2.GaussianBlur(known.astype(total.dtype), (0, 0), sigma_cells)
    return total / np.where(weight > 0.02, weight, np.nan)


def spread(values: Array, size: int) -> Array:
    """The largest less the smallest reading in the square around each cell; negative where there is none."""
    square, missing = np.ones((size, size), np.uint8), np.isnan(values)
    return cv2.dilate(np.where(missing, -1e6, values), square) - cv2.erode(np.where(missing, 1e6, values), square)


def normals(z_mm: Array, cell_mm: float) -> Array:
    """Unit normals that point away from the camera."""
    z_y, z_x = np.gradient(z_mm, cell_mm)
    return np.stack([-z_x, -z_y, np.ones_like(z_x)], axis=-1) / np.sqrt(1 + z_x**2 + z_y**2)[..., None]


@dataclass(frozen=True, eq=False)
class Curvature:
    mean: Array
    gaussian: Array

    @classmethod
    def of(cls, z_mm: Array, cell_mm: float) -> "Curvature":
        z_y, z_x = np.gradient(z_mm, cell_mm)
        z_xy, z_xx = np.gradient(z_x, cell_mm)
        z_yy = np.gradient(z_y, cell_mm, axis=0)
        metric = 1 + z_x**2 + z_y**2
        bend = (1 + z_y**2) * z_xx - 2 * z_x * z_y * z_xy + (1 + z_x**2) * z_yy
        return cls(-bend / (2 * metric * np.sqrt(metric)), (z_xx * z_yy - z_xy**2) / metric**2)

    @property
    def _half_gap(self) -> Array:
        return np.sqrt(np.maximum(self.mean**2 - self.gaussian, 0))

    @property
    def minimum(self) -> Array:
        return self.mean - self._half_gap

    @property
    def maximum(self) -> Array:
        return self.mean + self._half_gap

    @property
    def shape_index(self) -> Array:
        """0 for a cup, 0.25 a rut, 0.5 a saddle, 0.75 a ridge and 1 a cap."""
        return 0.5 - np.arctan2(self.mean, self._half_gap) / np.pi

    @property
    def curvedness(self) -> Array:
        return np.sqrt(self.mean**2 + self._half_gap**2)


def weighted_shape_index(z_mm: Array, cell_mm: float, sigma_mm: float = 3.0) -> Array:
    """The convex shape index times curvedness (equations 5.1 and 5.2). Zero in holes and beside steps."""
    curvature = Curvature.of(smoothed(z_mm, sigma_mm / cell_mm), cell_mm)
    index = curvature.shape_index
    at_step = cv2.dilate((spread(z_mm, 2) > STEP_EDGE_MM).astype(np.uint8), np.ones((3, 3), np.uint8))
    usable = (index >= 0.5) & np.isfinite(z_mm) & (at_step == 0)
    return np.where(usable, index * np.minimum(curvature.curvedness, MAX_CURVEDNESS), 0).astype(np.float32)
