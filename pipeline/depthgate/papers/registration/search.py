"""Finding a face in a scene, and its rough pose, for the papers' methods.

The papers are given a cropped, frontal face, and the thesis takes the best match of its nose template. A checkpoint
has a room behind the face and a hand before it. So every patch's template proposes places, and the one where the
average face fits best is taken. It may bend a little to fit, or a face far from the average would be missed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import CELL_MM, OUTLINE
from depthgate.geometry.rigid import compose, rotation, transform
from depthgate.papers.geometry.cleaning import clean
from depthgate.papers.geometry.curvature import normals, smoothed
from depthgate.papers.geometry.range_image import FACE, Lattice
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.registration.settling import settle, votes
from depthgate.papers.registration.templates import find_patches, peaks
from depthgate.stages import Zone

LAYER_MM = 300.0
HEAD_DEPTH_MM = 120.0
HEAD_RADIUS_MM = 130.0
MAX_REACH_MM = 1200.0
PROPOSALS = 6
"""For each patch."""
FINALISTS = 6
MIN_FIT = 0.07
MIN_LIKENESS = 0.095
SURE_LIKENESS = 0.2
ROUGH_MODES = 3
_ROUGH_MM, _FINE_MM = np.array([20.0, 16.0, 12.0, 10.0, 8.0, 7.0, 7.0]), np.array([9.0, 7.0, 6.0, 5.0, 5.0, 5.0])
_RING_MM = np.array(
    [(120 * np.cos(a), 150 * np.sin(a) - 15, 10) for a in np.linspace(0, 2 * np.pi, 32, endpoint=False)]
)
_TURNS = (np.eye(3), rotation(25), rotation(-25), rotation(0, 20), rotation(0, -20))


@dataclass(frozen=True, eq=False)
class FaceCandidate:
    points_mm: Array
    """The cleaned scan around the head, rows x columns x 3."""
    pose: Array
    first_nose_mm: Array
    """Where the nose template alone would have put the face's origin."""
    likeness: float
    """How much of the average face fits there, times the agreement of their relief."""


def depth_layers(frame: Frame, zone: Zone) -> Iterator[tuple[Array, Array]]:
    """The scene in overlapping layers, nearest first: the cleaned points, and the pose of a view straight at them."""
    depth, camera = frame.depth_mm(), frame.camera
    sparse = depth[::2, ::2]
    sparse = np.sort(sparse[(sparse >= zone.near_mm) & (sparse <= zone.far_mm + HEAD_DEPTH_MM)]).astype(np.float64)
    area_mm2 = np.cumsum(4 * sparse**2 / (camera.fx * camera.fy))
    passed_mm2 = 0.0
    while (first := np.searchsorted(area_mm2, passed_mm2 + 1500)) < len(sparse):
        near = float(sparse[first])
        inside = (depth > near - 60) & (depth < near + LAYER_MM + HEAD_DEPTH_MM)
        left, top, width, height = cv2.boundingRect(inside.astype(np.uint8))
        part = np.where(inside, depth, 0)[top : top + height, left : left + width]
        shifted = replace(camera, cx=camera.cx - left, cy=camera.cy - top)
        points = clean(Frame(part, shifted), near + 60, CELL_MM).points_mm()
        known = points[np.isfinite(points[..., 2])]
        if len(known) > 100:
            yield points, _facing(np.median(known[::7], axis=0))
        passed_mm2 = area_mm2[np.searchsorted(sparse, near + LAYER_MM) - 1]


def _facing(point_mm: Array) -> Array:
    x, y, z = point_mm
    return compose(rotation(np.degrees(np.arctan2(x, z)), -np.degrees(np.arctan2(y, np.hypot(x, z)))), (0, 0, 0))


def enclosing(points_mm: Array, view: Array) -> Lattice:
    """A lattice, in the view's frame, that holds the points."""
    flat = points_mm[np.isfinite(points_mm[..., 2])] @ view[:3, :2]
    low, high = np.maximum(flat.min(0), -MAX_REACH_MM), np.minimum(flat.max(0), MAX_REACH_MM)
    columns, rows = (np.maximum(high - low, 0) / CELL_MM).astype(int) + 3
    return Lattice(low[0], low[1], CELL_MM, (int(rows), int(columns)))


class FaceSearch:
    def __init__(self, average: AverageFace) -> None:
        self.average = average
        curved = smoothed(np.linalg.norm(average.normals - smoothed(average.normals, 3), axis=-1), 2)
        table = np.dstack([average.points_mm, average.normals, 0.05 + curved])
        z_y, z_x = np.gradient(average.modes_mm, CELL_MM, axis=(0, 1))
        modes = np.stack([average.modes_mm, z_x, z_y], axis=2).astype(np.float64)
        every = [(slice(None, None, step),) * 2 for step in (4, 2)]
        self._sparse, self._dense = ((table[cells][OUTLINE[cells]], modes[cells][OUTLINE[cells]]) for cells in every)
        for model, _ in (self._sparse, self._dense):
            model[:, 6] /= model[:, 6].sum()

    def find(self, frame: Frame, zone: Zone) -> FaceCandidate | None:
        """The nearest face in the zone."""
        doubtful: FaceCandidate | None = None
        for points, view in depth_layers(frame, zone):
            found = self.find_among(points, view, frame, zone)
            if doubtful is not None:  # it may have been a hand, held out before a face in this layer
                return found if found is not None and found.likeness > doubtful.likeness else doubtful
            if found is not None and found.likeness > SURE_LIKENESS:
                return found
            doubtful = found
        return doubtful

    def find_among(self, points_mm: Array, view: Array, frame: Frame, zone: Zone) -> FaceCandidate | None:
        lattice = enclosing(points_mm, view)
        z = lattice.resample(points_mm, view)
        each = PROPOSALS * min(1 + int(np.isfinite(z).sum()) // 25_000, 4)
        cells, anchors = find_patches(self.average, z, each)
        if not len(cells):
            return None
        corner = np.array([lattice.left_mm, lattice.top_mm, CELL_MM])
        image = np.dstack([z, normals(smoothed(z, 0.9), CELL_MM)])
        origins = np.c_[corner[:2] + cells[:, ::-1] * CELL_MM, z[tuple(cells.T)]] - anchors
        poses = np.array([*(compose(np.eye(3), origin) for origin in origins), *self._voted(image, corner, 2 * each)])
        rough = np.array(
            [settle(pose, np.zeros(ROUGH_MODES), *self._sparse, image, corner, _ROUGH_MM) for pose in poses]
        )
        finalists: list[Array] = []
        for pose in poses[np.argsort(-rough, kind="stable")]:
            if len(finalists) == FINALISTS:
                break
            fresh = all(np.linalg.norm(pose[:3, 3] - other[:3, 3]) > 6 for other in finalists)
            if fresh and min(pose[1, 1], pose[2, 2]) > 0.5:
                finalists.append(pose)
        shapes = np.zeros((len(finalists), self.average.modes_mm.shape[-1]))
        fits = [settle(*start, *self._dense, image, corner, _FINE_MM) for start in zip(finalists, shapes, strict=True)]
        for i, pose in enumerate(finalists):
            fits[i] *= _standing_free(lattice, z, pose) * self._solid(frame, view @ pose)
        faces = [
            (_likeness(fit, self.relief(FACE.resample(points_mm, view @ pose), shape)), view @ pose)
            for fit, pose, shape in zip(fits, finalists, shapes, strict=True)
            if fit > max(MIN_FIT, 0.5 * max(fits)) and zone.holds((view @ pose)[:3, 3])
        ]
        likeness, pose = max(faces, key=lambda found: found[0], default=(0.0, view))
        if not likeness > MIN_LIKENESS * max(1.0, pose[2, 3] / frame.camera.fx / CELL_MM):  # coarse pixels fit anything
            return None
        for rival, other in faces:  # a second person, who is nearer
            if rival > SURE_LIKENESS and np.linalg.norm(other[:3, 3] - pose[:3, 3]) > 140 and other[2, 3] < pose[2, 3]:
                likeness, pose = rival, other
        return FaceCandidate(head_points(frame, pose[:3, 3]), pose, view[:3, :3] @ origins[0], likeness)

    def _voted(self, image: Array, corner: Array, most: int) -> Iterator[Array]:
        """Proposals that need no whole patch, a brow here and a cheek there, and some for a face that is turned."""
        model = self._sparse[0]
        for turn in _TURNS:
            weights, depths = votes(np.c_[model[:, :3] @ turn.T, model[:, 3:6] @ turn.T, model[:, 6]], image, corner, 3)
            for row, column in peaks(weights, 0.05, 3, most if turn is _TURNS[0] else most // 3):
                yield compose(
                    turn, (corner[0] + 3 * CELL_MM * column, corner[1] + 3 * CELL_MM * row, depths[row, column])
                )

    def _solid(self, frame: Frame, pose: Array) -> float:
        """Near 1, unless the camera sees past where the face would be, as it does beside a wrist."""
        points = transform(pose, self._sparse[0][:, :3] * (0.85, 0.85, 1))
        columns, rows = np.round(frame.camera.project(points)).astype(int).T
        inside = (rows >= 0) & (rows < frame.depth.shape[0]) & (columns >= 0) & (columns < frame.depth.shape[1])
        beyond = frame.depth[rows[inside], columns[inside]] * frame.unit_mm > points[inside, 2] + 35
        return float(np.exp(-8 * beyond.sum() / len(points)))

    def relief(self, surface: Array, shape: Array) -> float:
        """The correlation of fine relief with the model's, where the two lie close. A smooth lump has none."""
        model = self.average.z_mm + self.average.modes_mm @ shape.astype(np.float32)
        close = OUTLINE & (np.abs(surface - model) < 5)
        if close.sum() < 200:
            return 0.0
        expected, departure = _fine(model)[close], _fine(np.where(close, surface - model, np.float32("nan")))[close]
        return float(np.corrcoef(expected, expected + departure)[0, 1])


def _likeness(fit: float, relief: float) -> float:
    """Relief better than a ball's counts twice, so that a little of a face beats the whole of a lump."""
    return fit * relief * max(1.0, relief / 0.65)


def _standing_free(lattice: Lattice, z_mm: Array, pose: Array) -> float:
    """The share of a ring around the face into which its surface does not go on, as a chest's or a wall's would."""
    ring = transform(pose, _RING_MM)
    columns, rows = np.round((ring[:, :2] - (lattice.left_mm, lattice.top_mm)) / CELL_MM).astype(int).T
    inside = (rows >= 0) & (rows < z_mm.shape[0]) & (columns >= 0) & (columns < z_mm.shape[1])
    return 1 - float((np.abs(z_mm[rows[inside], columns[inside]] - ring[inside, 2]) < 35).sum()) / len(ring)


def _fine(z_mm: Array) -> Array:
    return smoothed(z_mm, 1) - smoothed(z_mm, 2)


def head_points(frame: Frame, centre_mm: Array) -> Array:
    return clean(frame.crop_around(centre_mm, HEAD_RADIUS_MM), centre_mm[2]).points_mm()
