"""The default method as a measuring tool: is there a face, and how closely do its readings follow one?"""

from functools import cache

import numpy as np

from depthgate.frame import Frame
from depthgate.methods import load_method
from depthgate.stages import Face, Method, Zone

ANYWHERE = Zone(near_mm=100.0, far_mm=5000.0)
MAD_TO_RMS = 1.4826


@cache
def _method() -> Method:
    return load_method()


def find_face(frame: Frame) -> Face | None:
    """The nearest face, with its mask."""
    method = _method()
    face = method.registration.register(frame, ANYWHERE)
    return face if face is None or method.occlusion is None else method.occlusion.mask(face)


def misfit_mm(face: Face) -> float:
    """The robust RMS of the bare skin about the fitted face: the sensor's noise, and about 0.6 mm of the model's."""
    residuals = (face.layers["surface"] - face.layers["fitted"])[face.layers["visible"] > 0.5]
    return MAD_TO_RMS * float(np.median(np.abs(residuals))) if residuals.size else np.inf
