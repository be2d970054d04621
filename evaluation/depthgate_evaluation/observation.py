"""One labelled scan through registration and occlusion, measured against whatever is known about it."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import OUTLINE, REFERENCE_LANDMARKS_MM
from depthgate.geometry.resolution import explained
from depthgate.geometry.rigid import fit_rigid
from depthgate.papers.occlusion.agreement import mask_agreement
from depthgate.papers.occlusion.removal import truly_covered, without
from depthgate.papers.registration.average_face import AverageFace, landmark_rows
from depthgate.papers.registration.scene import head_points
from depthgate.scan import Scan
from depthgate.stages import Face, Method, Registration, Zone

NOSE_TOLERANCE_MM = 11.5
"""The thesis's bound for a correct detection."""
MEASURES = ("nose_error_mm", "precision", "recall", "f1", "occluded")


@runtime_checkable
class Refiner(Protocol):
    """A registration that can begin from landmarks instead of searching."""

    average: AverageFace

    def refine(self, points_mm: Array, pose: Array) -> Face: ...


@dataclass(frozen=True)
class Help:
    """Which of a scan's labels the method is given."""

    landmarks: bool = False
    masks: bool = False


@dataclass(frozen=True, eq=False)
class Observation:
    face: Face | None
    measures: Array
    """MEASURES, NaN where unknown. A nose that was not found is infinitely wrong."""
    error: str = ""
    """Why the scan could not be read."""
    failure: str = ""
    """Why there is no face, be it that or another reason."""

    @classmethod
    def unreadable(cls, error: str) -> "Observation":
        return cls(None, np.full(len(MEASURES), np.nan), error, error)

    def to_arrays(self) -> Arrays:
        return {
            "measures": self.measures,
            "failure": np.array(self.failure),
            **(self.face.to_arrays() if self.face else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Observation":
        face = Face.from_arrays(arrays) if "pose" in arrays else None
        return cls(face, arrays["measures"], failure=str(arrays["failure"]))


def register_by_landmarks(registration: Registration, scan: Scan) -> Face | None:
    """With fewer than three landmarks, the method searches as usual."""
    rows = landmark_rows(scan.truth.landmarks_mm)
    known = np.isfinite(rows[:, 0])
    if known.sum() < 3:
        return registration.register(scan.frame, Zone())
    if not isinstance(registration, Refiner):
        pose = fit_rigid(REFERENCE_LANDMARKS_MM[known], rows[known])
        return registration.register(scan.frame, Zone(), Face(pose, pose[:3, 3], {}))
    pose = registration.average.pose_from(registration.average.completed(rows))
    return registration.refine(head_points(scan.frame, pose[:3, 3]), pose)


def _nose_error_mm(face: Face | None, scan: Scan, nose_px: tuple[float, float] | None) -> float:
    tip, camera = scan.truth.landmarks_mm.get("nose_tip"), scan.frame.camera
    if tip is None and nose_px is None:
        return np.nan
    if face is None:
        return np.inf
    if tip is not None:
        return float(np.linalg.norm(face.nose_mm - tip))
    return float(np.linalg.norm(camera.project(face.nose_mm) - np.array(nose_px)) * face.nose_mm[2] / camera.fx)


def observe(method: Method, scan: Scan, given: Help, nose_px: tuple[float, float] | None = None) -> Observation:
    """`nose_px` is a label in the image, for a scan without a nose tip in space; the error is then across the view."""
    registration, truth = method.registration, scan.truth
    face = register_by_landmarks(registration, scan) if given.landmarks else registration.register(scan.frame, Zone())
    agreement = (np.nan, np.nan, np.nan)
    if face is not None:
        if method.occlusion is not None:
            face = method.occlusion.mask(face)
        surface, visible = face.layers.get("surface"), face.layers.get("visible")
        if (
            truth.occluder is not None
            and surface is not None
            and visible is not None
            and visible.shape == OUTLINE.shape
        ):
            true = truly_covered(face, scan.frame.camera, truth.occluder)
            if method.occlusion is not None:
                agreement = mask_agreement((visible < 0.5) & np.isfinite(surface), true)
            if given.masks:
                face = without(face, true)
    share = truth.occluded if truth.occluded is not None else np.nan if face is None else face.occluded
    measures = np.array([_nose_error_mm(face, scan, nose_px), *agreement, share])
    return Observation(face, measures, failure="" if face else explained("no face found", scan.frame))
