"""Which unit a mesh, grid or cloud is in, and which way it faces. Files do not say.

Geometry puts the possibilities in order, and the default method's face finder picks among them. Only rotations are
tried, so a face is never mirrored.
"""

import itertools
from dataclasses import dataclass
from functools import reduce

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.geometry.rigid import angle_between_deg, transform
from depthgate.geometry.surface import Surface
from depthgate.geometry.views import Scene
from depthgate.stages import Face
from depthgate_adapters.faces import find_face, misfit_mm

EXTENT_RANGE_MM = (100.0, 12_000.0)
"""From a tightly cropped face to a hall."""
UNITS_MM = (1.0, 10.0, 1000.0)
Y_DOWN, Y_UP = np.eye(3), np.diag([1.0, -1.0, -1.0])
"""A turn's rows are the camera's right, down and forward on the file's axes. These two are the conventions."""
UPSIDE_DOWN = np.diag([-1.0, -1.0, 1.0])
FACE_RANGE_MM = (500.0, 1600.0)
CLEAR = 0.4
"""With less than this much of a face covered, other sides of the scan need no look."""
LESS_LIKELY = 1.15
"""How much better a view must fit than a likelier one."""
FRONTAL_DEG = 25.0
LEAST_SEEN, MOST_MISFIT_MM = 0.2, 3.0


@dataclass(frozen=True, eq=False)
class Viewpoint:
    frame: Frame
    unit_mm: float
    """Of the file's coordinates."""
    face: Face | None = None

    @property
    def doubt(self) -> float:
        """The finder can take an upside-down or covered head for a face, but the fit is then about twice as rough."""
        return np.inf if self.face is None else misfit_mm(self.face) * (1 + self.face.occluded / 2)

    @property
    def seen(self) -> float:
        return 0.0 if self.face is None else float(np.nanmean(self.face.layers["visible"]))

    @property
    def convincing(self) -> bool:
        """Dozens of looks at any clutter turn up something like a face: only a real one is worth turning for."""
        return self.face is not None and self.seen >= LEAST_SEEN and misfit_mm(self.face) <= MOST_MISFIT_MM


def best_view(surface: Surface) -> Viewpoint:
    """The view that shows a face best or, if none shows one, the likeliest."""
    scene = Scene(surface)
    units = _units(scene)
    for turn in (Y_DOWN, Y_UP):
        in_range = [unit for unit in units if scene.seen_from_origin(turn, unit)]
        own = [Viewpoint(frame, unit) for unit in in_range if (frame := scene.own_view(turn, unit))]
        if own:
            return own[0] if len(own) == 1 else reduce(_better, (_looked_at(v.frame, v.unit_mm) for v in own))
    best = None
    for rank, unit in itertools.product((0, 1), units):
        for turns in _turns(scene, unit)[rank]:
            views = [_looked_at(scene.view(turn, unit), unit) for turn in turns]
            best = reduce(_better, views if best is None else [best, *views])
            if best.face is not None and best.face.occluded < CLEAR:
                break
        if best is not None and best.face is not None:
            break
    assert best is not None
    return _improved(scene, best)


def _better(likelier: Viewpoint, other: Viewpoint) -> Viewpoint:
    return other if other.convincing and other.doubt * LESS_LIKELY < likelier.doubt else likelier


def _units(scene: Scene) -> list[float]:
    """Those in which the scan has a sensible size, the smaller scene first."""
    units = [unit for unit in UNITS_MM if EXTENT_RANGE_MM[0] <= scene.extent * unit <= EXTENT_RANGE_MM[1]]
    if not units:
        raise InputError(f"it is {scene.extent:.3g} across: no face or room in millimetres, centimetres or metres")
    return units


def _turns(scene: Scene, unit_mm: float) -> tuple[list[list[Array]], list[list[Array]]]:
    """The likely turns and the unlikely, in order. Each comes with its upside-down twin, to be judged together."""
    x, y, z = np.eye(3)
    z_up = [(-z, y), (-z, -y), (-z, x), (-z, -x)]
    sideways = [(-y, x), (-y, -x), (x, -z), (x, z), (x, y), (x, -y)]
    others = [np.array([np.cross(down, ahead), down, ahead]) for down, ahead in z_up + sideways]
    usual = sorted([Y_UP, Y_DOWN], key=lambda turn: not scene.seen_from_origin(turn, unit_mm))
    pairs = [[turn, UPSIDE_DOWN @ turn] for turn in usual + others]
    if scene.grid is None or (steps := scene.grid_steps()) is None:
        return pairs[:2], pairs[2:]
    # A range image was taken along its normal, most likely upright and with its top row first.
    likeliest = max(itertools.chain(*pairs), key=lambda turn: np.sum(turn[:2] * steps))
    return [[likeliest]], [pair for pair in pairs if pair[0][2] @ likeliest[2]]


def _looked_at(frame: Frame, unit_mm: float) -> Viewpoint:
    return Viewpoint(frame, unit_mm, find_face(frame))


def _improved(scene: Scene, view: Viewpoint) -> Viewpoint:
    """Move up to a face that is far off, and step round to the front of a head if that shows more of it."""
    if view.face is None or not view.convincing:
        return view
    to_input = view.frame.to_input
    nose_mm = transform(to_input, view.face.nose_mm)
    if not FACE_RANGE_MM[0] <= view.face.nose_mm[2] <= FACE_RANGE_MM[1]:
        ahead = view.face.nose_mm / np.linalg.norm(view.face.nose_mm)  # along the same line of sight
        right = np.cross([0, 1, 0], ahead) / np.hypot(ahead[0], ahead[2])
        turn = np.array([right, np.cross(ahead, right), ahead]) @ to_input[:3, :3].T
        nearer = _looked_at(scene.close_up(turn, view.unit_mm, nose_mm), view.unit_mm)
        view = view if nearer.face is None else nearer
    assert view.face is not None
    if scene.grid is None and angle_between_deg(view.face.pose, np.eye(4)) > FRONTAL_DEG:
        turn = (view.frame.to_input @ view.face.pose)[:3, :3].T
        frontal = _looked_at(scene.close_up(turn, view.unit_mm, nose_mm), view.unit_mm)
        view = frontal if frontal.seen > view.seen + 0.05 else view
    return view
