"""Which unit a mesh, grid or cloud is in, and which way it faces. Files do not say.

The conventional views are tried first. Unless one surely shows a face, `view_search` proposes others, and the default
method's face finder picks among them all. Only rotations are tried, so a face is never mirrored.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from depthgate.arrays import Array
from depthgate.blas import one_thread
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.geometry.rigid import angle_between_deg, compose, rotation, transform
from depthgate.geometry.surface import Surface
from depthgate.geometry.views import Scene
from depthgate.stages import Face
from depthgate_adapters.faces import doubt, find_face, likeliest_face, misfit_mm, share_seen
from depthgate_adapters.formats.view_search import facing, leads

EXTENT_RANGE_MM = (70.0, 12_000.0)
"""From a tightly cropped face to a hall."""
FACE_MM = 100.0
INCH_MM = 25.4
UNITS = {1.0: "millimetres", 10.0: "centimetres", INCH_MM: "inches", 1000.0: "metres"}
WIDEST_SPACING_MM = 15.0
"""Points further apart than this show no face."""
Y_DOWN, Y_UP = np.eye(3), np.diag([1.0, -1.0, -1.0])
"""A turn's rows are the camera's right, down and forward on the file's axes. These two are the conventions."""
QUARTER_TURNS = Rotation.create_group("O").as_matrix().round() + 0.0
FACE_RANGE_MM = (500.0, 1600.0)
LESS_LIKELY = 1.15
"""How much better a view must fit than a likelier one."""
FRONTAL_DEG = 25.0
LEAST_SEEN, MOST_MISFIT_MM = 0.2, 3.0
SURE_SEEN, SURE_DOUBT = 0.6, 2.0
COVERED_DOUBT, MOST_DOUBT = 3.0, 4.0
EVIDENT_CHANCE, LEAST_CHANCE = 0.9, 0.25
LEADS_A_ROUND = 6


@dataclass(frozen=True, eq=False)
class Viewpoint:
    frame: Frame
    unit_mm: float
    """Of the file's coordinates."""

    @cached_property
    def face(self) -> Face | None:
        return find_face(self.frame)

    @cached_property
    def sifted(self) -> tuple[float, Array]:
        """The sieve's chance of an upright face, and its place."""
        return likeliest_face(self.frame)

    @property
    def evident(self) -> bool:
        return self.sifted[0] > EVIDENT_CHANCE

    @cached_property
    def doubt(self) -> float:
        return doubt(self.face)

    @cached_property
    def seen(self) -> float:
        return share_seen(self.face)

    @cached_property
    def convincing(self) -> bool:
        """Dozens of looks at any clutter turn up something like a face: only a real one is worth turning for."""
        return self.face is not None and self.seen >= LEAST_SEEN and misfit_mm(self.face) <= MOST_MISFIT_MM

    @property
    def sure(self) -> bool:
        """So much of a face fits so well that no other view needs a look."""
        return self.seen >= SURE_SEEN and self.doubt <= SURE_DOUBT

    @property
    def covered_and_upright(self) -> bool:
        """Too little of it shows to be sure by the fit alone, but the sieve and the fit agree on an upright face."""
        if self.face is None or not self.convincing or self.doubt > COVERED_DOUBT:
            return False
        return angle_between_deg(self.face.pose, np.eye(4)) <= FRONTAL_DEG and self.evident


@one_thread
def best_view(surface: Surface) -> Viewpoint:
    """The view that shows a face best or, if none shows one, the likeliest."""
    scene = Scene(surface)
    units = _units(scene)
    if (own := _own_view(scene, units)) is not None:
        return own
    best = None
    for turn in _conventional_turns(scene, units[0]):
        view = Viewpoint(scene.view(turn, units[0]), units[0])
        if scene.grid is not None and view.evident:  # a range image needs no other side
            return view if _in_range(view.sifted[1]) else _improved(scene, view)
        best = view if best is None else _better(best, view)
        if best.sure or best.covered_and_upright:
            return _improved(scene, best)
    assert best is not None
    return _improved(scene, _searched(scene, units, best))


def _better(likelier: Viewpoint, other: Viewpoint) -> Viewpoint:
    fits_better = other.convincing and other.doubt < min(likelier.doubt / LESS_LIKELY, MOST_DOUBT)
    return other if fits_better and (other.sure or other.sifted[0] >= LEAST_CHANCE) else likelier


def _units(scene: Scene) -> list[float]:
    """Those in which the scan has a sensible size, the smaller scene first. Inches and part of a face are rare."""
    units = [unit for unit in UNITS if EXTENT_RANGE_MM[0] <= scene.extent * unit <= EXTENT_RANGE_MM[1]]
    if not units:
        *names, last = UNITS.values()
        raise InputError(f"it is {scene.extent:.3g} across: no face or room in {', '.join(names)} or {last}")
    first, *rest = sorted(units, key=lambda unit: (unit == INCH_MM, scene.extent * unit < FACE_MM))
    return [first, *(unit for unit in rest if scene.spacing * unit <= WIDEST_SPACING_MM)]


def _own_view(scene: Scene, units: list[float]) -> Viewpoint | None:
    """A camera's own picture, upright and in the right unit, if the scan is one."""
    for turn in (Y_DOWN, Y_UP) if scene.grid is not None else ():
        frames = ((scene.own_view(turn, unit), unit) for unit in units if scene.seen_from_origin(turn, unit))
        best = None
        for view in _rolled([Viewpoint(frame, unit) for frame, unit in frames if frame]):
            if view.evident and (best is None or view.sure):
                return view
            best = view if best is None else _better(best, view)
        if best is not None:
            return best
    return None


def _rolled(views: list[Viewpoint]) -> Iterator[Viewpoint]:
    yield from views
    for degrees in (90, 270, 180):
        for view in views:
            to_input = view.frame.to_input @ compose(rotation(roll_deg=-degrees).round(), (0, 0, 0))
            yield Viewpoint(replace(view.frame.rotated(degrees), to_input=to_input), view.unit_mm)


def _conventional_turns(scene: Scene, unit_mm: float) -> list[Array]:
    if (steps := scene.grid_steps) is not None:  # most likely upright, with its top row first
        return [QUARTER_TURNS[np.sum(QUARTER_TURNS[:, :2] * steps, axis=(1, 2)).argmax()]]
    return [Y_DOWN, Y_UP] if scene.seen_from_origin(Y_DOWN, unit_mm) else [Y_UP, Y_DOWN]


def _searched(scene: Scene, units: list[float], conventional: Viewpoint) -> Viewpoint:
    best = conventional
    for some in leads(scene, units):
        for lead in some[:LEADS_A_ROUND]:
            view = Viewpoint(scene.close_up(lead.turn, lead.unit_mm, lead.centre_mm), lead.unit_mm)
            if view.face is not None and scene.grid is None:
                view = _from_the_front(scene, view)
            best = min(best, _better(conventional, view), key=lambda candidate: candidate.doubt)
            if best.sure:
                return best
    return best


def _in_range(place_mm: Array) -> bool:
    return bool(FACE_RANGE_MM[0] <= place_mm[2] <= FACE_RANGE_MM[1])


def _from_the_front(scene: Scene, view: Viewpoint) -> Viewpoint:
    """The same face seen straight on, unless that shows clearly less of it."""
    assert view.face is not None
    to_input = view.frame.to_input
    turn = (to_input @ view.face.pose)[:3, :3].T
    frontal = Viewpoint(scene.close_up(turn, view.unit_mm, transform(to_input, view.face.nose_mm)), view.unit_mm)
    return frontal if frontal.convincing and frontal.seen > view.seen - 0.05 else view


def _improved(scene: Scene, view: Viewpoint) -> Viewpoint:
    """Move up to a face that is far off, and step round to the front of a turned head."""
    if view.face is None or not view.convincing:
        return view
    if not _in_range(nose_mm := view.face.nose_mm):
        turn = facing(nose_mm) @ view.frame.to_input[:3, :3].T  # along the same line of sight
        nearer = Viewpoint(scene.close_up(turn, view.unit_mm, transform(view.frame.to_input, nose_mm)), view.unit_mm)
        view = view if nearer.face is None else nearer
    assert view.face is not None
    if scene.grid is None and angle_between_deg(view.face.pose, np.eye(4)) > FRONTAL_DEG:
        view = _from_the_front(scene, view)
    return view
