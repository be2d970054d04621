"""Building the average face by Procrustes analysis and thin-plate splines (Alyuz, section 3.2.3)."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import distance_transform_edt

from depthgate.arrays import Array
from depthgate.geometry.grid import OUTLINE, REFERENCE_LANDMARKS_MM
from depthgate.geometry.rigid import fit_rigid, transform
from depthgate.papers.geometry.curvature import smoothed
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.geometry.range_image import FACE, on_grid

MODES = 12


def procrustes(shapes: Array) -> Array:
    """Landmark sets moved rigidly onto their common mean, which is turned to be frontal."""
    mean = REFERENCE_LANDMARKS_MM
    for _ in range(4):
        shapes = np.array([transform(fit_rigid(shape, mean), shape) for shape in shapes])
        mean = shapes.mean(axis=0)
        mean = transform(fit_rigid(mean, REFERENCE_LANDMARKS_MM), mean)
    return shapes


def warp(points_mm: Array, source: Array, target: Array) -> Array:
    """The thin-plate spline that takes the source landmarks exactly to the target's."""
    known, moved = np.isfinite(points_mm[..., 2]), np.full_like(points_mm, np.nan)
    moved[known] = RBFInterpolator(source, target, kernel="thin_plate_spline")(points_mm[known])
    return moved


def landmark_shapes(landmarks: Array) -> GappyPca:
    return GappyPca.fit(procrustes(landmarks).reshape(len(landmarks), -1), 20, noise_mm=1.0)


def mean_surface(surfaces: Sequence[Array]) -> Array:
    """The mean of the readings near each cell's median, so that hair does not count. Empty cells take the nearest."""
    stack = np.ma.masked_invalid(np.array(surfaces))
    mean = np.ma.masked_where(np.abs(stack - np.ma.median(stack, axis=0)) > 8, stack).mean(axis=0)
    empty = np.ma.getmaskarray(mean) | (stack.count(axis=0) < len(stack) / 4)
    return np.asarray(mean, np.float32)[_nearest(empty)]


def _nearest(empty: Array) -> tuple[Array, ...]:
    return tuple(distance_transform_edt(empty, return_distances=False, return_indices=True))


def surface_modes(surfaces: Sequence[Array]) -> Array:
    """The first principal components of aligned faces, over the whole grid, each one standard deviation long."""
    pca = GappyPca.fit(np.array(surfaces)[:, OUTLINE], MODES, noise_mm=1.0)
    images = [on_grid(mode)[_nearest(~OUTLINE)] for mode in (pca.basis / np.sqrt(pca.ridge)).T]
    return np.dstack([smoothed(image, 0.7) for image in images])


def warped_surface(points_mm: Array, landmarks: Array, mean_landmarks: Array) -> Array:
    return FACE.resample(warp(points_mm, landmarks, mean_landmarks))
