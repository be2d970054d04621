"""Which cells of a roughly aligned face are bare skin, and the pose that fits those alone.

A mask, a hat or hair lies within a few millimetres of the skin, and a deformable face bends to fit it. What gives it
away is its edge, its texture and the face's symmetry, so a classifier reads those at each cell. The face is fitted
again to what it finds bare, and a second classifier reads the new residual.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import GRID_X_MM, GRID_Y_MM, OUTLINE
from depthgate.geometry.rigid import invert
from depthgate.papers.geometry.curvature import smoothed
from depthgate.papers.geometry.range_image import FACE
from depthgate.papers.registration.face_model import FaceModel
from depthgate.papers.registration.fitting import fit_face
from depthgate.papers.registration.perceptron import Perceptron
from depthgate.papers.registration.scene import RangeView

SURELY_BARE = 0.7
"""The log odds from which a cell is fitted to."""
_MIDDLE = OUTLINE.shape[1] // 2
_CORE = cv2.erode(OUTLINE.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
_NOSE = (np.abs(GRID_X_MM) < 22) & (np.abs(GRID_Y_MM + 2) < 22)
_PLACE = [np.abs(GRID_X_MM) / 60, GRID_Y_MM / 80, (GRID_Y_MM / 80) ** 2, np.exp(-(GRID_X_MM**2 + GRID_Y_MM**2) / 900)]


def _blur(values: Array, sigma_cells: float) -> Array:
    return cv2.GaussianBlur(np.nan_to_num(values).astype(np.float32), (0, 0), sigma_cells)


def _outward(values: Array) -> Array:
    """With the left half mirrored, so that columns run outward from the middle in both halves. Its own inverse."""
    return np.hstack([values[:, :_MIDDLE][:, ::-1], values[:, _MIDDLE:]])


def _edges_passed(residual: Array) -> list[Array]:
    """The strongest step forward, and back, that lies above each cell, below it, and to either side."""
    found, mirrored = [], _outward(residual)
    for image, core, sideways in ((residual, _CORE, False), (mirrored.T, _outward(_CORE).T, True)):
        halves = np.split(image, 2) if sideways else [image]
        step = np.vstack([np.gradient(half, axis=0) for half in halves])
        step = cv2.blur(np.nan_to_num(np.tanh(step / 2)) * core, (9, 1))
        for signed in (step, -step):
            parts = np.split(signed, len(halves))
            before = np.vstack([np.maximum.accumulate(part) for part in parts])
            after = np.vstack([np.maximum.accumulate(part[::-1])[::-1] for part in parts])
            found += [_outward(passed.T) if sideways else passed for passed in (before, after)]
    return found


def cell_measures(surface: Array, fitted: Array, average: Array, earlier: Array | None) -> Array:
    """A row for each cell inside the outline. `earlier` is the last classifier's log odds."""
    residual, known = surface - fitted, np.isfinite(surface)
    near, unusual = np.tanh(residual / 3), np.tanh((surface - average) / 12)
    rough = np.minimum(np.abs(residual - smoothed(residual, 1.0)), 1.5)
    texture = [np.log(np.nan_to_num(smoothed(rough, sigma), nan=1) + 0.02) for sigma in (1.2, 3.5)]
    noise = float(np.quantile(texture[1][_CORE], 0.15))
    lopsided = np.tanh((surface - surface[:, ::-1]) / 6)
    smooth = smoothed(near, 1.0)
    slopes = [np.abs(np.gradient(smooth, axis=axis)) for axis in (0, 1)]
    layers = [near, np.tanh(residual / 12), np.abs(near), unusual, lopsided, *_PLACE, *_edges_passed(residual)]
    layers += [*(each - noise for each in texture), texture[1] - texture[1][:, ::-1], ~known[:, ::-1]]
    layers += [_blur(image, sigma) for image in (near, np.abs(near), ~known, *slopes) for sigma in (1.5, 4.5)]
    layers += [_blur(image, 4.5) for image in (unusual, lopsided, np.tanh((fitted - average) / 6))]
    misfit = np.nan_to_num(np.abs(near), nan=0.5)
    overall = [noise, misfit[_NOSE].mean(), misfit[_CORE].mean(), np.nan_to_num(unusual)[_NOSE].mean()]
    if earlier is not None:
        bare = np.where(known & OUTLINE, np.tanh(earlier / 3), 0)
        wide = _blur(bare, 6)
        layers += [bare, _blur(bare, 2), wide, wide[:, ::-1], cv2.blur(bare, (41, 3)), cv2.blur(bare, (3, 41))]
        overall += [bare[_NOSE].mean(), bare[_CORE].mean()]
    rows = np.nan_to_num(np.array([layer[OUTLINE] for layer in layers], np.float32).T)
    return np.hstack([rows, np.broadcast_to(np.array(overall, np.float32), (len(rows), len(overall)))])


@dataclass(frozen=True, eq=False)
class SkinMap:
    pose: Array
    """Of the face that fits the bare cells, in the surface's frame."""
    own_mm: Array
    """That face, in its own frame."""
    fitted_mm: Array
    """The same on the surface's grid."""
    log_odds: Array | None
    """That each cell's reading is of bare skin."""

    @property
    def bare(self) -> Array:
        return OUTLINE if self.log_odds is None else self.log_odds > SURELY_BARE


class SkinFinder:
    def __init__(self, model: FaceModel, classifiers: Sequence[Perceptron]) -> None:
        self.model, self.classifiers, self._samples = model, classifiers, model.sampled(2)

    def find(self, surface: Array) -> SkinMap:
        found = self.fit(surface, None)
        for classifier in self.classifiers:
            found = self.advance(surface, found, classifier)
        return found

    def measures(self, surface: Array, found: SkinMap) -> Array:
        return cell_measures(surface, found.fitted_mm, self.model.z_mm, found.log_odds)

    def advance(self, surface: Array, found: SkinMap, classifier: Perceptron) -> SkinMap:
        log_odds = np.zeros(OUTLINE.shape, np.float32)
        log_odds[OUTLINE] = classifier.log_odds(self.measures(surface, found))
        return self.fit(surface, log_odds)

    def fit(self, surface: Array, log_odds: Array | None) -> SkinMap:
        bare = surface if log_odds is None else np.where(log_odds > SURELY_BARE, surface, np.float32("nan"))
        fit = fit_face(self._samples, RangeView.on(FACE, bare, np.eye(4)), np.eye(4), masked=log_odds is not None)
        own = self.model.surface(fit.shape)
        placed = FACE.resample(FACE.points_mm(own), invert(fit.pose))
        return SkinMap(fit.pose, own, np.where(np.isnan(placed), own, placed), log_odds)
