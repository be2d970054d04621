"""The default registration: find, fit, check that it is a face, and fit again on the bare part alone."""

from collections.abc import Iterator

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.occlusion.learned import Inspector
from depthgate.registration.finder import Finder, Sighting
from depthgate.registration.shape_fit import FIT_CELLS, Fit, Patch, ShapeModel, patch_around
from depthgate.registration.windows import likely_windows, window_at
from depthgate.scan import LANDMARKS
from depthgate.stages import Face, Zone

_FIRST_LIMITS_MM = np.array([16.0, 11, 8, 6, 5, 4.5])
_FINAL_LIMITS_MM = np.array([8.0, 7, 6])
_LEAST_IS_FACE = 0.5
_OFF_CENTRE_MM = 60.0
_SAME_FACE_MM = 80.0
_NOSE = LANDMARKS.index("nose_tip")


def first_fit(shape: ShapeModel, frame: Frame, sighting: Sighting) -> tuple[Fit, Patch]:
    patch = patch_around(frame, sighting.pose[:3, 3])
    trust = sighting.skin_at(shape.points_mm(sighting.pose))
    return shape.refine(shape.start(sighting.pose), patch, trust, _FIRST_LIMITS_MM), patch


def final_fit(shape: ShapeModel, fit: Fit, patch: Patch, bare: Array) -> Fit:
    return shape.refine(fit, patch, bare[FIT_CELLS[:, 0], FIT_CELLS[:, 1]] ** 2, _FINAL_LIMITS_MM)


class LearnedRegistration:
    gives = frozenset({"surface", "fitted", "expression", "facing", "pixel_mm", "landmarks_mm"})

    def __init__(self, finder: Finder, shape: ShapeModel, inspector: Inspector) -> None:
        self._finder, self._shape, self._inspector = finder, shape, inspector

    def register(self, frame: Frame, zone: Zone, start: Array | None = None) -> Face | None:
        """Finding costs so little that `start` only adds a last place to look: a nearer newcomer is never missed."""
        return next(self.faces(frame, zone, start), None)

    def faces(self, frame: Frame, zone: Zone, start: Array | None = None) -> Iterator[Face]:
        """Every face in the zone, nearest first. Each costs about as much as the first."""
        seen: list[Array] = []
        for sighting in self._sightings(frame, zone, start):
            if any(np.linalg.norm(sighting.pose[:3, 3] - place) < _SAME_FACE_MM for place in seen):
                continue
            if (face := self._fit(frame, sighting)) is not None:
                seen.append(face.pose[:3, 3])
                if zone.holds(face.nose_mm):
                    yield face

    def _sightings(self, frame: Frame, zone: Zone, start: Array | None) -> Iterator[Sighting]:
        for window in likely_windows(frame, zone):
            sighting = self._finder.sight(window)
            if sighting is not None and np.abs(window.locate(sighting.pose[:3, 3])).max() > _OFF_CENTRE_MM:
                sighting = self._look_at(frame, sighting.pose)
            if sighting is not None:
                yield sighting
        if start is not None and (sighting := self._look_at(frame, start)) is not None:
            yield sighting

    def _look_at(self, frame: Frame, pose: Array) -> Sighting | None:
        return self._finder.sight(window_at(frame, pose[:3, 3])) if pose[2, 3] > 50 else None

    def _fit(self, frame: Frame, sighting: Sighting) -> Face | None:
        if not sighting.pose[2, 3] > 50:
            return None
        fit, patch = first_fit(self._shape, frame, sighting)
        inspection = self._inspector.inspect(self._shape.resample(fit, patch))
        if not inspection.is_face >= _LEAST_IS_FACE:
            return None
        fit = final_fit(self._shape, fit, patch, inspection.bare)
        landmarks = self._shape.landmarks_mm(fit)
        return Face(fit.pose, landmarks[_NOSE], self._shape.resample(fit, patch) | {"landmarks_mm": landmarks})
