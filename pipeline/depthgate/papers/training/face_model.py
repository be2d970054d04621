"""Learning the search's deformable face from head meshes."""

from collections.abc import Iterable

import numpy as np
from sklearn.utils.extmath import randomized_svd

from depthgate.arrays import Array
from depthgate.geometry.grid import OUTLINE, to_cells
from depthgate.geometry.raster import rasterise
from depthgate.papers.geometry.curvature import smoothed
from depthgate.papers.registration.face_model import FaceModel
from depthgate.simulation.meshes import Mesh

MODES = 48
DEEPEST_MM = 14.0
"""Behind the typical face. An open mouth or the edge of the jaw would otherwise take most of the modes."""


def fit_face_model(heads: Iterable[Mesh]) -> FaceModel:
    """From heads in the face frame, with and without expressions."""
    maps = np.array([np.fmin(rasterise(to_cells(h.vertices), h.triangles, OUTLINE.shape)[0], 90) for h in heads])
    maps = np.minimum(maps, np.median(maps, axis=0) + DEEPEST_MM).astype(np.float32)
    mean = maps.mean(axis=0)
    departures: Array = maps - mean
    inside = departures[:, OUTLINE]
    count = min(MODES, len(maps) // 2)
    weights = randomized_svd(inside / np.sqrt(1 + inside.std(axis=0)), count, random_state=0)[0] * len(maps) ** 0.5
    modes = np.tensordot(weights.T / len(maps), departures, 1)
    return FaceModel(mean, modes, smoothed((departures - np.tensordot(weights, modes, 1)).std(axis=0), 1.0))
