"""From which side, and which way up, a scan seems to show a face: hundreds of rough looks, judged by the sieve."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.default.registration import sieve
from depthgate.default.registration.windows import likely_places
from depthgate.frame import Camera, Frame
from depthgate.geometry.rigid import rotation
from depthgate.geometry.views import Scene, percentiles
from depthgate.stages import Zone
from depthgate_adapters.faces import face_chances

PIXEL_MM = 3.5
POINTS = 300_000
ROLLS = 12
SPHERE_DIRECTIONS = 56
"""About 27 degrees apart."""
BODY_MM = 2200.0
"""A scan larger than this is a room, which has its own axes or its scanner's, and is not looked at from all round."""
MOST_PIXELS_ACROSS = 1600
LEAST_CHANCE = 0.1
_FAR_MM = 20_000.0
"""A camera this far off sees nearly without perspective, as these looks do."""
_NOTHING = np.float32(1e6)
_ROLLS = np.array([rotation(roll_deg=360 / ROLLS * step) for step in range(ROLLS)])


@dataclass(frozen=True, eq=False)
class Lead:
    """A view that is worth rendering."""

    chance: float
    turn: Array
    centre_mm: Array
    """Of the face, on the file's axes."""
    unit_mm: float


def leads(scene: Scene, units_mm: list[float]) -> Iterator[list[Lead]]:
    """In rounds, each with its best first: from the likely sides in each unit, and then from all round in each."""

    @cache
    def points_mm(unit_mm: float) -> Array:
        return scene.scatter(PIXEL_MM / unit_mm, POINTS) * unit_mm

    rounds = [(_likely_directions(scene), unit) for unit in units_mm]
    if scene.grid is None:
        rounds += [(_sphere(), unit) for unit in units_mm if scene.extent * unit <= BODY_MM]
    for directions, unit_mm in rounds:
        if len(points := points_mm(unit_mm)):
            middle = percentiles(points[:: -(-len(points) // 2000)], 50)[0]
            centred = np.ascontiguousarray((points - middle).T, np.float32)
            found = (lead for ahead in directions for lead in _look(centred, middle, facing(ahead), unit_mm))
            yield sorted(found, key=lambda lead: -lead.chance)


def facing(ahead: Array) -> Array:
    """A turn that looks that way. Its rows are the camera's right, down and forward."""
    ahead = ahead / np.linalg.norm(ahead)
    right = np.cross((0, 1, 0) if abs(ahead[1]) < 0.9 else (0, 0, 1), ahead)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(ahead, right), ahead])


def _likely_directions(scene: Scene) -> list[Array]:
    """A range image was taken along its normal. Anything else: across its thinnest side, or from the origin."""
    if scene.grid_steps is not None and (normal := np.cross(*scene.grid_steps)).any():
        return [normal, -normal]
    middle = percentiles(scene.sample, 50)[0]
    thinnest = np.linalg.eigh(np.cov(scene.sample.T))[1][:, 0]
    return [thinnest, -thinnest, *np.eye(3), *-np.eye(3), *([middle] if middle.any() else [])]


def _sphere() -> list[Array]:
    """A Fibonacci lattice."""
    steps = np.arange(SPHERE_DIRECTIONS) + 0.5
    z, angles = 1 - 2 * steps / SPHERE_DIRECTIONS, np.pi * (1 + np.sqrt(5)) * steps
    return list(np.column_stack([np.sqrt(1 - z * z) * np.cos(angles), np.sqrt(1 - z * z) * np.sin(angles), z]))


def _look(centred_mm: Array, middle_mm: Array, turn: Array, unit_mm: float) -> Iterator[Lead]:
    """From one side, each roll that is likelier than the two beside it. `centred_mm` is 3 x N, about `middle_mm`."""
    depth, corner_px = _z_buffer(turn.astype(np.float32) @ centred_mm)
    camera = Camera(_FAR_MM / PIXEL_MM, _FAR_MM / PIXEL_MM, *-corner_px)
    places = likely_places(Frame(np.where(depth < _NOTHING, depth, 0), camera), Zone(far_mm=2 * _FAR_MM))
    if not len(places):
        return
    pixels = np.rint(camera.project(places)).astype(int)
    taps, reach = _taps()
    padded = np.pad(depth, 2 * reach, constant_values=_NOTHING)
    starts = (pixels + 2 * reach) @ (1, padded.shape[1])
    readings = padded.take(starts[:, None, None, None] + (taps[0] + taps[1] * padded.shape[1]), mode="clip")
    reliefs = (readings - places[:, 2, None, None, None].astype(np.float32)) / np.float32(sieve.REACH_MM)
    chances = face_chances(reliefs.clip(-1, 1).reshape(-1, sieve.SIZE, sieve.SIZE))
    by_roll = chances.reshape(-1, ROLLS).max(axis=0)
    for roll in np.flatnonzero(by_roll >= np.maximum(np.roll(by_roll, 1), np.roll(by_roll, -1)).clip(LEAST_CHANCE)):
        place = chances[roll::ROLLS].argmax()
        centre_mm = np.array([*(pixels[place] + corner_px) * PIXEL_MM, places[place, 2] - _FAR_MM]) @ turn + middle_mm
        yield Lead(float(by_roll[roll]), _ROLLS[roll].T @ turn, centre_mm, unit_mm)


def _z_buffer(points_mm: Array) -> tuple[Array, Array]:
    """The nearest depth at each pixel, with the gaps between points closed; and the first pixel's column and row."""
    cells = np.rint(points_mm[:2] / PIXEL_MM).clip(-MOST_PIXELS_ACROSS / 2, MOST_PIXELS_ACROSS / 2).astype(np.intp)
    corner = cells.min(axis=1) - 2
    columns, rows = cells.max(axis=1) - corner + 3
    depth = np.full((rows, columns), _NOTHING)
    flat = (cells[1] - corner[1]) * columns + cells[0] - corner[0]
    np.minimum.at(depth.reshape(-1), flat, points_mm[2] + np.float32(_FAR_MM))
    return cv2.morphologyEx(depth, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), corner


@cache
def _taps() -> tuple[Array, int]:
    """Across and down, for each roll, the offset of each pixel of the sieve's thumbnail; and the largest."""
    down, across = (np.indices((sieve.SIZE, sieve.SIZE)) - (sieve.SIZE - 1) / 2) * sieve.PIXEL_MM / PIXEL_MM
    taps = np.rint(np.einsum("rab,bij->arij", _ROLLS[:, :2, :2], [across, down])).astype(int)
    return taps, int(taps.max())
