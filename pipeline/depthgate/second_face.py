"""Finds the face at the door and a second one close behind it, which is how tailgating is noticed."""

from dataclasses import replace

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.stages import Face, MultiFaceRegistration, Zone

CLOSE_BEHIND_MM = 1200.0
ABREAST_MM = 120.0
"""Of two faces this close in depth, the one being followed is kept, or they would take turns at being nearest."""


def two_faces(
    registration: MultiFaceRegistration, frame: Frame, zone: Zone, start: Face | None, thorough: bool
) -> tuple[Face | None, Array | None]:
    """The nearest face in the zone, and the place of a second one, which may be beyond the zone."""
    found = registration.faces(frame, replace(zone, far_mm=zone.far_mm + CLOSE_BEHIND_MM), start, thorough)
    face, other = next(found, None), next(found, None)
    if face is not None and other is not None and _comes_first(other, face, zone, start):
        face, other = other, face
    if face is None or not zone.holds(face.nose_mm):
        return None, None
    if other is None or other.nose_mm[2] - face.nose_mm[2] > CLOSE_BEHIND_MM:
        return face, None
    return face, other.pose[:3, 3].copy()


def _comes_first(face: Face, other: Face, zone: Zone, start: Face | None) -> bool:
    behind_mm = face.nose_mm[2] - other.nose_mm[2]
    if start is None or abs(behind_mm) > ABREAST_MM or not zone.holds(face.nose_mm):
        return bool(behind_mm < 0)
    moved_mm, other_moved_mm = (np.linalg.norm(each.pose[:3, 3] - start.pose[:3, 3]) for each in (face, other))
    return bool(moved_mm < other_moved_mm)
