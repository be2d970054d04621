"""The default registration: find, fit, check that it is a face, and fit again on the bare part alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.compiled import compiled
from depthgate.default.occlusion.inspector import Inspection, Inspector
from depthgate.default.registration.finder import CoarsePose, Finder
from depthgate.default.registration.rays import Patch, patch_around
from depthgate.default.registration.shape_fit import FIT_CELLS, Fit, ShapeModel
from depthgate.default.registration.sieve import Sieve
from depthgate.default.registration.windows import likely_places, window_at
from depthgate.frame import Frame
from depthgate.scan import LANDMARKS
from depthgate.stages import Face, Zone

_FIRST_LIMITS_MM = (16, 11, 8, 6, 5, 4.5)
_FINAL_LIMITS_MM = (8, 7, 6)
_FOLLOWING_LIMITS_MM = (16, 11, 8, 7, 6, 6, 6, 6)
_SETTLED_MM = 0.1
"""A fit ends at a step this small. At 0.25 it stops short often enough to cost genuine matches."""
_LEAST_IS_FACE, _SURELY_A_FACE = 0.5, 0.9
_MOST_MASK_CHANGE = 0.15
"""Of the bare face, from one frame to the next. Past that, a fit that trusted the old mask is not believed."""
_MOST_FOLLOWED_MM = 7.0
"""Across the line of sight. A fit from further off settles in a worse place often enough to cost genuine matches."""
_SAME_MASK_MM = 1.5
"""If the final fit moves no cell further than this, the first fit's mask stands."""
_LEAST_SECOND_FACE_SCORE = 0.2
"""A second face is often half hidden by the first, and to miss it is to miss a follower."""
_OFF_CENTRE_MM = 60.0
_TOO_NEAR_MM = 50.0
_NOSE = LANDMARKS.index("nose_tip")


def first_fit(shape: ShapeModel, frame: Frame, coarse: CoarsePose) -> tuple[Fit, Patch]:
    patch = patch_around(frame, coarse.pose[:3, 3])
    trust = coarse.skin_at(shape.points_mm(coarse.pose))
    return shape.refine(shape.start(coarse.pose), patch, trust, _FIRST_LIMITS_MM, _SETTLED_MM), patch


def final_fit(shape: ShapeModel, fit: Fit, patch: Patch, bare: Array) -> Fit:
    return shape.refine(fit, patch, bare.take(FIT_CELLS) ** 2, _FINAL_LIMITS_MM, _SETTLED_MM)


class LearnedRegistration:
    """It needs the occlusion net to check and refine its fit, and hands on the answer as `bare` and `covered`."""

    gives = frozenset(
        {"surface", "fitted", "expression", "facing", "pixel_mm", "landmarks_mm", "shape", "bare", "covered"}
    )

    def __init__(self, sieve: Sieve, finder: Finder, shape: ShapeModel, inspector: Inspector) -> None:
        self._sieve, self._finder, self._shape, self._inspector = sieve, finder, shape, inspector

    def register(self, frame: Frame, zone: Zone, start: Face | None = None) -> Face | None:
        return next(self.faces(frame, zone, start), None)

    def faces(self, frame: Frame, zone: Zone, start: Face | None = None, thorough: bool = False) -> Iterator[Face]:
        """Every face in the zone: that of `start` if it can be followed, and then the others, nearest first.

        A `thorough` search does without the sieve until it has found one.
        """
        return (face for face in self._faces(frame, zone, start, thorough) if zone.holds(face.nose_mm))

    def _faces(self, frame: Frame, zone: Zone, start: Face | None, thorough: bool) -> Iterator[Face]:
        seen: list[Array] = []
        if start is not None and (followed := self._follow(frame, start)) is not None:
            seen.append(followed.pose[:3, 3])
            yield followed
        yield from self._search(frame, zone, seen, thorough)
        if start is not None and not _taken(start.pose[:3, 3], seen):
            yield from self._fitted(frame, self._look_at(frame, start.pose), seen)

    def _search(self, frame: Frame, zone: Zone, seen: list[Array], thorough: bool) -> Iterator[Face]:
        places = likely_places(frame, zone)
        for place, score in self._sieve.sift(frame, places[~_taken(places, seen)]):
            if score < (_LEAST_SECOND_FACE_SCORE if seen else 0 if thorough else 1) or _taken(place, seen):
                continue
            coarse = self._finder.estimate_pose(window := window_at(frame, place))
            if coarse is not None and np.abs(window.locate(coarse.pose[:3, 3])).max() > _OFF_CENTRE_MM:
                coarse = self._look_at(frame, coarse.pose)
            yield from self._fitted(frame, coarse, seen)

    def _look_at(self, frame: Frame, pose: Array) -> CoarsePose | None:
        return self._finder.estimate_pose(window_at(frame, pose[:3, 3])) if pose[2, 3] > _TOO_NEAR_MM else None

    def _fitted(self, frame: Frame, coarse: CoarsePose | None, seen: list[Array]) -> Iterator[Face]:
        """The face at the coarse pose, if it is one and is not yet among the `seen`, which it joins."""
        if coarse is None or not coarse.pose[2, 3] > _TOO_NEAR_MM or _taken(coarse.pose[:3, 3], seen):
            return
        fit, patch = first_fit(self._shape, frame, coarse)
        inspection = self._inspector.inspect(self._shape.resample(fit, patch))
        if inspection.is_face >= _LEAST_IS_FACE:
            final = final_fit(self._shape, fit, patch, inspection.bare)
            seen.append(final.pose[:3, 3])
            layers = self._shape.resample(final, patch)
            if not self._shape.moved_mm(fit, final) <= _SAME_MASK_MM:
                again = self._inspector.inspect(layers)
                inspection = replace(again, spent_ms=inspection.spent_ms + again.spent_ms)
            yield self._inspected(final, layers, inspection)

    def keep_up(self, frame: Frame, start: Face) -> Face | None:
        """Where the face of `start` has moved to, with its old mask. It is unchecked, so not for matching."""
        if (onward := self._fit_onward(frame, start)) is None:
            return None
        return replace(self._face(onward[0], start.layers), occluded=start.occluded)

    def _fit_onward(self, frame: Frame, start: Face) -> tuple[Fit, Patch] | None:
        """From the last frame's face, on the part that was bare then."""
        if not (start.layers.keys() >= {"visible", "shape"} and start.pose[2, 3] > _TOO_NEAR_MM):
            return None
        was_bare, patch = start.layers["visible"].take(FIT_CELLS), patch_around(frame, start.pose[:3, 3])
        slid = self._shape.slide(Fit(start.pose, start.layers["shape"]), patch, was_bare)
        fit = self._shape.refine(slid, patch, was_bare**2, _FOLLOWING_LIMITS_MM, _SETTLED_MM)
        near = self._shape.moved_mm(slid, fit) <= _MOST_FOLLOWED_MM
        return (fit, patch) if near and fit.unsettled_mm <= _SETTLED_MM else None

    def _follow(self, frame: Frame, start: Face) -> Face | None:
        """Any doubt gives None."""
        if (onward := self._fit_onward(frame, start)) is None:
            return None
        (fit, patch), was_bare = onward, start.layers["visible"].take(FIT_CELLS)
        layers = self._shape.resample(fit, patch)
        inspection = self._inspector.inspect(layers)
        changed = np.abs(inspection.bare.take(FIT_CELLS) - was_bare).sum()
        if not (inspection.is_face >= _SURELY_A_FACE and changed <= _MOST_MASK_CHANGE * was_bare.sum()):
            return None
        return self._inspected(fit, layers, inspection)

    def _inspected(self, fit: Fit, layers: Arrays, inspection: Inspection) -> Face:
        mask = {"bare": np.where(np.isnan(layers["surface"]), 0, inspection.bare), "covered": inspection.covered}
        return replace(self._face(fit, layers | mask), occlusion_ms=inspection.spent_ms)

    def _face(self, fit: Fit, layers: Arrays) -> Face:
        landmarks = self._shape.landmarks_mm(fit)
        return Face(fit.pose, landmarks[_NOSE], layers | {"landmarks_mm": landmarks, "shape": fit.weights})


def _taken(places_mm: Array, faces_mm: list[Array]) -> Array:
    """Whether each place is where no second face could show: in line with one of these, or on its head or chest."""
    taken = np.zeros(places_mm.shape[:-1], bool)
    for face_mm in faces_mm:
        taken |= _beside(places_mm.reshape(-1, 3), *face_mm).reshape(taken.shape)
    return taken


@compiled
def _beside(places_mm: Array, x: float, y: float, z: float) -> Array:
    taken = np.empty(len(places_mm), np.bool_)
    for i, (px, py, pz) in enumerate(places_mm):
        aside, below = abs(px * z / pz - x), py * z / pz - y
        on_person = -60 < pz - z < 250 and below > -150 and aside < (110 if below < 100 else 200)
        taken[i] = on_person or np.hypot(aside, below) < 80
    return taken
