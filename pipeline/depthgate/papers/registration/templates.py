"""Nose detection and patch validation by template matching on the weighted shape index (Alyuz, section 5.2)."""

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import CELL_MM
from depthgate.papers.geometry.curvature import weighted_shape_index
from depthgate.papers.geometry.patches import LANDMARK_PATCHES
from depthgate.papers.geometry.range_image import FACE
from depthgate.papers.registration.average_face import AverageFace

SEARCH_CELLS = 2
"""How far from its expected place a patch is looked for."""
_FLAT = 0.15
"""A window with less than this share of the template's variance is flat, whatever its noise happens to resemble."""


def _extent(patch: Array) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(patch.astype(np.uint8))
    return top, top + height, left, left + width


_EXTENTS = [_extent(patch) for patch in LANDMARK_PATCHES.values()]


def correlation(image: Array, template: Array) -> Array:
    """Normalised cross-correlation with the template centred on each cell."""
    centred, size = template - template.mean(), template.shape[::-1]
    blank = cv2.BORDER_CONSTANT
    variance = cv2.blur(image**2, size, borderType=blank) - cv2.blur(image, size, borderType=blank) ** 2
    covariance = cv2.filter2D(image, -1, centred / centred.size, borderType=blank)
    return covariance / np.sqrt((variance + _FLAT * centred.var()) * centred.var())


def peaks(score: Array, least: float, size: int, most: int) -> Array:
    """The (row, column) of the highest cells that top the square around them, highest first."""
    found = np.argwhere((score > least) & (score == cv2.dilate(score, np.ones((size, size), np.uint8))))
    return found[np.argsort(-score[tuple(found.T)], kind="stable")[:most]]


def find_patches(average_mm: Array, z_mm: Array, each: int) -> tuple[Array, Array]:
    """The best matches of every patch: (row, column) in the image, and the average face's point that lies there.

    The first is the best match of the whole nose, which is the thesis's detection.
    """
    image, cells, points = weighted_shape_index(z_mm, CELL_MM), [], []
    shape_map, average_points = weighted_shape_index(average_mm, CELL_MM), FACE.points_mm(average_mm)
    for top, bottom, left, right in _EXTENTS:
        score = correlation(image, shape_map[top:bottom, left:right])
        best = peaks(np.where(z_mm > 0, score, 0), 0.1, 5, each)
        cells.append(best)
        points += [average_points[(top + bottom) // 2, (left + right) // 2]] * len(best)
    return np.concatenate(cells), np.reshape(points, (-1, 3))


def patch_scores(average: AverageFace, surface: Array) -> Array:
    """How well each patch matches near its expected place in a roughly aligned face."""
    image = np.pad(weighted_shape_index(surface, CELL_MM), SEARCH_CELLS)
    scores = []
    for top, bottom, left, right in _EXTENTS:
        window = image[top : bottom + 2 * SEARCH_CELLS, left : right + 2 * SEARCH_CELLS]
        scores.append(cv2.matchTemplate(window, average.shape_map[top:bottom, left:right], cv2.TM_CCOEFF_NORMED).max())
    return np.array(scores)
