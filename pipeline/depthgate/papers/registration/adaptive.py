"""The thesis's registration (chapter 5): ICP to the patches of the average face that the scan leaves uncovered."""

from dataclasses import replace

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.geometry.patches import ADAPTIVE_CELLS, ADAPTIVE_MODELS, LANDMARK_PATCHES
from depthgate.papers.geometry.range_image import resample_face
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.registration.icp import align
from depthgate.papers.registration.scene import head_points
from depthgate.papers.registration.search import packaged_search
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
    """`model` is `adaptive`, `face` or `nose`, as in the thesis, or `adaptive-fitted`: that takes the adaptive model's
    patches from the average face as bent to fit the scan. A small rigid patch tilts an unfamiliar face, and each patch
    does so differently. The `model` layer is the place in MODEL_CELLS of the one used.
    """

    gives = frozenset({"surface", "visible", "model"})

    def __init__(self, average: AverageFace, model: str = "adaptive-fitted") -> None:
        self.average, self.search, self._fixed = average, packaged_search(), FIXED_MODELS.get(model)
        self._bends = model == "adaptive-fitted"

    def register(self, frame: Frame, zone: Zone, start: Face | None = None) -> Face | None:
        candidate = self.search.find(frame, zone)
        return None if candidate is None else self.refine(candidate.points_mm, candidate.pose)

    def refine(self, points_mm: Array, pose: Array, model: int | None = None) -> Face:
        model, target = self._fixed if model is None else model, self.average
        surface = resample_face(points_mm, pose, target.z_mm)
        if model is None:
            model = select_model(patch_scores(self.average, surface) - self.average.patch_thresholds)
        cells = MODEL_CELLS[model]
        if self._bends:
            skin = self.search.skin.find(surface)
            target, pose, cells = replace(target, z_mm=skin.own_mm), pose @ skin.pose, cells & skin.bare
        if model != NO_MODEL:
            pose = align(target, cells, points_mm, pose)
        return self._face(points_mm, pose, model)

    def at_pose(self, frame: Frame, pose: Array) -> Face:
        return self._face(head_points(frame, pose[:3, 3]), pose, NO_MODEL)

    def _face(self, points_mm: Array, pose: Array, model: int) -> Face:
        face = self.average.face(points_mm, pose)
        return replace(face, layers=face.layers | {"model": np.array([model])})
