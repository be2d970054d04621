"""The thesis's registration (chapter 5): ICP to the patches of the average face that the scan leaves uncovered."""

from dataclasses import replace

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.geometry.patches import ADAPTIVE_CELLS, ADAPTIVE_MODELS, LANDMARK_PATCHES
from depthgate.papers.geometry.range_image import FACE
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.registration.icp import align
from depthgate.papers.registration.search import FaceSearch
from depthgate.papers.registration.templates import patch_scores
from depthgate.stages import Face, Zone

MODEL_CELLS = np.array([*ADAPTIVE_CELLS, OUTLINE])
"""What a scan may be registered to: the 17 adaptive models, then the whole face."""
FIXED_MODELS = {"face": len(ADAPTIVE_MODELS), "nose": ADAPTIVE_MODELS.index(("nose",))}
NO_MODEL = -1
"""No patch is valid, so the search's pose stands: ICP would only align the occluder."""
_USES = np.array([[patch in model for patch in LANDMARK_PATCHES] for model in ADAPTIVE_MODELS])


def select_model(margins: Array) -> int:
    """The largest model whose patches all reach their thresholds."""
    valid = (~_USES | (margins >= 0)).all(axis=1)
    return int(np.argmax(valid * ADAPTIVE_CELLS.sum(axis=(1, 2)))) if valid.any() else NO_MODEL


class ModelRegistration:
    """`model` is `adaptive`, `face` or `nose`. The `model` layer is the place in MODEL_CELLS of the one used."""

    gives = frozenset({"surface", "visible", "model"})

    def __init__(self, average: AverageFace, model: str = "adaptive") -> None:
        self.average, self.search, self._fixed = average, FaceSearch(average), FIXED_MODELS.get(model)

    def register(self, frame: Frame, zone: Zone, start: Face | None = None) -> Face | None:
        sighting = self.search.find(frame, zone)
        return None if sighting is None else self.refine(sighting.points_mm, sighting.pose)

    def refine(self, points_mm: Array, pose: Array, model: int | None = None) -> Face:
        model = self._fixed if model is None else model
        if model is None:
            scores = patch_scores(self.average, FACE.resample(points_mm, pose))
            model = select_model(scores - self.average.patch_thresholds)
        if model != NO_MODEL:
            pose = align(self.average, MODEL_CELLS[model], points_mm, pose)
        face = self.average.face(points_mm, pose)
        return replace(face, layers=face.layers | {"model": np.array([model])})
