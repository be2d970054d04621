"""Fitting the deformable face to a scan that is partly covered, by expectation-maximisation.

Each round weighs how likely each cell is to be bare skin, together with its neighbours, and fits the pose and shape to
those that are. A reading behind the model cannot be an occluder, so it always pulls: that frees a fit which has settled
on a scarf. The constants were chosen for a steady pose on the development populations.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.papers.registration.face_model import Samples
from depthgate.papers.registration.scene import RangeView
from depthgate.papers.registration.settling import bent, improve, measure

ROUNDS = 10
_TOLERANCES_MM = np.geomspace(3.0, 0.7, ROUNDS).tolist()
_CONCENTRATIONS = np.geomspace(12.0, 30.0, ROUNDS).tolist()
"""Of a bare cell's normal about the model's."""
_COVERED_SPREAD = 14.0 / 3.0
"""A covered cell's spread in millimetres over the concentration of its normal."""
_NEIGHBOURHOOD_CELLS = 1.3
_STIFFNESS = 3.0


@dataclass(frozen=True, eq=False)
class FaceFit:
    pose: Array
    """In the view's frame."""
    shape: Array
    gap_mm: Array
    """How far the scan lies behind the model. This and the next three have an entry for each sample."""
    agreement: Array
    """The cosine between their normals. Both are NaN without a reading."""
    bare: Array
    evidence: Array
    """The log odds of bare skin against an occluder."""


def fit_face(model: Samples, view: RangeView, pose: Array, masked: bool = False) -> FaceFit:
    """In a `masked` view the covered cells are blank already, so a reading before the model pulls as well."""
    pose, shape, canvas = pose.copy(), np.zeros(len(model.modes)), np.zeros(model.inside.shape, np.float32)
    for tolerance, concentration in zip(_TOLERANCES_MM, _CONCENTRATIONS, strict=True):
        found, jacobian = measure(pose, model.xy_mm, bent(model.mean, model.modes, shape), view.image, view.corner)
        known = np.isfinite(found[0] + found[1])
        gap, agreement = np.where(known, found[:2], 0)
        variance = tolerance**2 + model.slack_mm**2
        misfit = gap * gap / variance
        odds = np.log(_COVERED_SPREAD * concentration / np.sqrt(variance)) - 2.5 * np.log1p(misfit / 4)
        canvas[model.inside] = known * np.maximum(odds - 3 * np.log1p(concentration * (1 - agreement) / 2), -4)
        evidence = cv2.GaussianBlur(canvas, (0, 0), _NEIGHBOURHOOD_CELLS)[model.inside] - 1
        bare, parallel = known / (1 + np.exp(-1.5 * evidence)), np.square(np.square(np.maximum(agreement, 0)))
        weights = parallel * np.where(
            masked | (gap > 0), np.maximum(bare, parallel) / (1 + misfit / 8), bare / (1 + misfit / 1.6)
        )
        improve(pose, shape, model.modes, gap, jacobian, weights * found[2] / variance, _STIFFNESS)
    return FaceFit(pose, shape, found[0], found[1], bare, evidence)
