"""Which unit a mesh, grid or cloud is in, and which way it faces. Files do not say.

Geometry puts the possibilities in order, and the default method's face finder picks among them. Only rotations are
tried, so a face is never mirrored.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.geometry.rigid import angle_between_deg, transform
from depthgate.geometry.surface import Surface
from depthgate.geometry.views import Scene
from depthgate.methods import load_method
from depthgate.stages import Face, Method, Zone

EXTENT_RANGE_MM = (100.0, 12_000.0)
"""From a tightly cropped face to a hall."""
UNITS_MM = (1.0, 10.0, 1000.0)
Y_DOWN, Y_UP = np.eye(3), np.diag([1.0, -1.0, -1.0])
"""A turn's rows are the camera's right, down and forward on the file's axes. These two are the conventions."""
SEARCH_ZONE = Zone(far_mm=5000.0)
FACE_RANGE_MM = (500.0, 1600.0)
CLEAR = 0.7
"""With this much of an upright face in view, there is no need to look further."""
UPRIGHT_DEG = 25.0


@dataclass(frozen=True, eq=False)
class View:
    frame: Frame
    unit_mm: float
    """Of the file's coordinates."""
    face: Face | None = None

    @property
    def turned_deg(self) -> float:
        return 180.0 if self.face is None else angle_between_deg(self.face.pose, np.eye(4))

    @property
    def merit(self) -> float:
        return -1.0 if self.face is None else 1 - self.face.occluded - self.turned_deg / 360


def best_view(surface: Surface) -> View:
    """The view that shows a face best or, if none shows one, the likeliest."""
    scene = Scene(surface)
    units = _units(scene)
    for turn in (Y_DOWN, Y_UP):
        in_range = [unit for unit in units if scene.seen_from_origin(turn, unit)]
        own = [View(frame, unit) for unit in in_range if (frame := scene.own_view(turn, unit))]
        if own:
            return own[0] if len(own) == 1 else max((_looked_at(v.frame, v.unit_mm) for v in own), key=_merit)
    best = None
    for rank, unit in itertools.product((0, 1), units):
        for turn in _turns(scene, unit)[rank]:
            view = _looked_at(scene.view(turn, unit), unit)
            best = view if best is None else max(best, view, key=_merit)
            if best.merit > CLEAR:
                return _improved(scene, best)
        if best is not None and best.merit > CLEAR / 3:
            break
    assert best is not None
    return _improved(scene, best)


def _merit(view: View) -> float:
    return view.merit


def _units(scene: Scene) -> list[float]:
    """Those in which the scan has a sensible size, the smaller scene first."""
    units = [unit for unit in UNITS_MM if EXTENT_RANGE_MM[0] <= scene.extent * unit <= EXTENT_RANGE_MM[1]]
    if not units:
        raise InputError(f"it is {scene.extent:.3g} across: no face or room in millimetres, centimetres or metres")
    return units


@cache
def _quarter_turns() -> list[Array]:
    """All 24, starting with those that look along z with y up or down."""
    axes = np.vstack([np.eye(3), -np.eye(3)])
    turns = [np.array([np.cross(down, ahead), down, ahead]) for down in axes for ahead in axes if not down @ ahead]
    conventions = [Y_UP, Y_DOWN]
    return conventions + sorted(
        (turn for turn in turns if not any(np.array_equal(turn, known) for known in conventions)),
        key=lambda turn: (-abs(turn[1, 1] * turn[2, 2]), turn[1, 2] != -1, -abs(turn[1, 1])),
    )


def _turns(scene: Scene, unit_mm: float) -> tuple[list[Array], list[Array]]:
    """The likely turns, likeliest first, and the unlikely."""
    turns = _quarter_turns()
    if scene.grid is not None and (steps := scene.grid_steps()) is not None:
        # A range image was taken along its normal, most likely upright and with its top row first.
        turns = sorted(turns, key=lambda turn: -np.sum(turn[:2] * steps))
        turns = [turn for turn in turns if turn[2] @ turns[0][2]]
        return turns[:1], turns[1:]
    return sorted(turns[:4], key=lambda turn: not scene.seen_from_origin(turn, unit_mm)), turns[4:]


@cache
def _finder() -> Method:
    return load_method()


def _looked_at(frame: Frame, unit_mm: float) -> View:
    method = _finder()
    face = method.registration.register(frame, SEARCH_ZONE)
    return View(frame, unit_mm, face if face is None or method.occlusion is None else method.occlusion.mask(face))


def _improved(scene: Scene, view: View) -> View:
    """Move up to a face that is far off, and step round to the front of a head if that shows more of it."""
    if view.face is None:
        return view
    to_input = view.frame.to_input
    nose_mm = transform(to_input, view.face.nose_mm)
    if not FACE_RANGE_MM[0] <= view.face.nose_mm[2] <= FACE_RANGE_MM[1]:
        ahead = view.face.nose_mm / np.linalg.norm(view.face.nose_mm)  # along the same line of sight
        right = np.cross([0, 1, 0], ahead) / np.hypot(ahead[0], ahead[2])
        turn = np.array([right, np.cross(ahead, right), ahead]) @ to_input[:3, :3].T
        nearer = _looked_at(scene.close_up(turn, view.unit_mm, nose_mm), view.unit_mm)
        view = view if nearer.face is None else nearer
    if view.face is not None and scene.grid is None and view.turned_deg > UPRIGHT_DEG:
        turn = (view.frame.to_input @ view.face.pose)[:3, :3].T
        view = max(view, _looked_at(scene.close_up(turn, view.unit_mm, nose_mm), view.unit_mm), key=_merit)
    return view
