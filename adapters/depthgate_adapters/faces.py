"""The default method as a measuring tool: is there a face, which way up, and how closely do its readings follow one?"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from depthgate.arrays import Array
from depthgate.blas import one_thread
from depthgate.default.net import Net
from depthgate.default.registration.sieve import thumbnails
from depthgate.default.registration.windows import likely_places
from depthgate.frame import Camera, Frame
from depthgate.methods import load_method
from depthgate.models import read_model
from depthgate.stages import Face, Method, Zone

ANYWHERE = Zone(near_mm=100.0, far_mm=5000.0)
COARSE_FOCAL_PX = 365.0
"""Enough to place a head out to 1.6 m."""
MAD_TO_RMS = 1.4826
LEAST_SEEN_TO_TURN = 0.35


@cache
def _method() -> Method:
    return load_method()


@cache
def _sieve() -> Net:
    return Net(read_model("default").part("sieve")["onnx"])


@one_thread
def find_face(frame: Frame) -> Face | None:
    """The nearest face, with its mask."""
    method = _method()
    face = method.registration.register(frame, ANYWHERE)
    return face if face is None or method.occlusion is None else method.occlusion.mask(face)


def face_chances(pictures: Array) -> Array:
    """By the sieve, which takes a three-hundredth of the time of `find_face` for each of its thumbnails."""
    return _sieve().batch(pictures)[0]


def likeliest_face(frame: Frame) -> tuple[float, Array]:
    """By the sieve alone, the best chance of an upright face, and where. It is 0 if any other way up looks likelier."""
    step = max(1, int(min(frame.camera.fx, frame.camera.fy) / COARSE_FOCAL_PX))
    places = likely_places(
        Frame(frame.depth[::step, ::step], Camera(*frame.camera.as_array() / step), frame.unit_mm), ANYWHERE
    )
    if not len(places):
        return 0.0, np.zeros(3)
    pictures = thumbnails(frame, places)
    chances = face_chances(np.concatenate([np.rot90(pictures, turns, (1, 2)) for turns in range(4)]))
    best = chances[: len(places)].argmax()
    return float(chances[best]) if chances[best] == chances.max() else 0.0, places[best]


def misfit_mm(face: Face) -> float:
    """The robust RMS of the bare skin about the fitted face: the sensor's noise, and about 0.6 mm of the model's."""
    residuals = (face.layers["surface"] - face.layers["fitted"])[face.layers["visible"] > 0.5]
    return MAD_TO_RMS * float(np.median(np.abs(residuals))) if residuals.size else np.inf


def share_seen(face: Face | None) -> float:
    return 0.0 if face is None else float(np.nanmean(face.layers["visible"]))


def doubt(face: Face | None) -> float:
    """The finder can take an upside-down or covered head for a face, but then fits less of it, and more roughly."""
    return np.inf if face is None else misfit_mm(face) / np.sqrt(max(share_seen(face), 1e-6))


def upright_rotation(frames: Sequence[Frame]) -> int:
    """How many degrees clockwise to turn these frames so that they show faces best. 0 if they show none."""

    def merit(degrees: int) -> float:
        faces = (find_face(frame.rotated(degrees)) for frame in frames)
        total = sum(1 / doubt(face) for face in faces if not degrees or share_seen(face) >= LEAST_SEEN_TO_TURN)
        return total if degrees else 1.3 * total

    return max((0, 90, 180, 270), key=merit)
