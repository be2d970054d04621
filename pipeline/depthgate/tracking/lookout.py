"""A registration that also notices a second face, for the methods that can find more than one."""

from dataclasses import replace

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.stages import Face, Registration, Zone

CLOSE_BEHIND_MM = 1200.0
ABREAST_MM = 120.0
"""Of two faces this close in depth, the one being followed is kept, or they would take turns at being nearest."""


class Lookout:
    """While `watchful` is set, each `register` leaves the place of the second face, if any, in `company_mm`.

    With `thorough` too, it searches every place that might hold a head.
    """

    def __init__(self, registration: Registration) -> None:
        self._registration = registration
        self.keep_up = getattr(registration, "keep_up", None)
        self.watchful = self.thorough = False
        self.company_mm: Array | None = None

    @property
    def gives(self) -> frozenset[str]:
        return self._registration.gives

    def register(self, frame: Frame, zone: Zone, start: Face | None = None) -> Face | None:
        self.company_mm = None
        if not self.watchful or (faces := getattr(self._registration, "faces", None)) is None:
            return self._registration.register(frame, zone, start)
        found = faces(frame, replace(zone, far_mm=zone.far_mm + CLOSE_BEHIND_MM), start, self.thorough)
        face, other = next(found, None), next(found, None)
        if face is not None and other is not None and _comes_first(other, face, zone, start):
            face, other = other, face
        if face is None or not zone.holds(face.nose_mm):
            return None
        if other is not None and other.nose_mm[2] - face.nose_mm[2] <= CLOSE_BEHIND_MM:
            self.company_mm = other.pose[:3, 3].copy()
        return face


def _comes_first(face: Face, other: Face, zone: Zone, start: Face | None) -> bool:
    behind_mm = face.nose_mm[2] - other.nose_mm[2]
    if start is None or abs(behind_mm) > ABREAST_MM or not zone.holds(face.nose_mm):
        return bool(behind_mm < 0)
    moved_mm, other_moved_mm = (np.linalg.norm(each.pose[:3, 3] - start.pose[:3, 3]) for each in (face, other))
    return bool(moved_mm < other_moved_mm)
