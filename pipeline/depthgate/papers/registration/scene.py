"""A frame as the face search sees it: cut into layers by depth, each resampled as a range image."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.grid import CELL_MM
from depthgate.geometry.rigid import compose, rotation
from depthgate.papers.geometry.cleaning import clean
from depthgate.papers.geometry.curvature import normals, smoothed
from depthgate.papers.geometry.range_image import Lattice
from depthgate.stages import Zone

LAYER_MM = 300.0
HEAD_DEPTH_MM = 120.0
HEAD_RADIUS_MM = 130.0
MAX_REACH_MM = 1200.0


@dataclass(frozen=True, eq=False)
class RangeView:
    """Points resampled as if seen from afar."""

    pose: Array
    """The view's frame to the camera's."""
    image: Array
    """Rows x columns x 4: z and the normal."""
    corner: Array
    """The x and y of the first cell, and the cell's size."""

    @classmethod
    def of(cls, points_mm: Array, pose: Array) -> "RangeView":
        lattice = enclosing(points_mm, pose)
        return cls.on(lattice, lattice.resample(points_mm, pose), pose)

    @classmethod
    def on(cls, lattice: Lattice, z_mm: Array, pose: Array) -> "RangeView":
        image = np.dstack([z_mm, normals(smoothed(z_mm, 0.9), CELL_MM)]).astype(np.float32)
        return cls(pose, image, np.array([lattice.left_mm, lattice.top_mm, CELL_MM]))

    @property
    def z_mm(self) -> Array:
        return self.image[..., 0]

    def behind(self, points_mm: Array) -> Array:
        """How far the surface lies behind each point of the view's frame; NaN without a reading."""
        cells = np.round((points_mm[:, 1::-1] - self.corner[1::-1]) / CELL_MM).astype(int)
        inside = ((cells >= 0) & (cells < self.z_mm.shape)).all(axis=1)
        return np.where(inside, self.z_mm[tuple((cells * inside[:, None]).T)] - points_mm[:, 2], np.nan)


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
            yield points, facing(np.median(known[::7], axis=0))
        passed_mm2 = area_mm2[np.searchsorted(sparse, near + LAYER_MM) - 1]


def facing(point_mm: Array) -> Array:
    x, y, z = point_mm
    return compose(rotation(np.degrees(np.arctan2(x, z)), -np.degrees(np.arctan2(y, np.hypot(x, z)))), (0, 0, 0))


def enclosing(points_mm: Array, view: Array) -> Lattice:
    """A lattice, in the view's frame, that holds the points."""
    flat = points_mm[np.isfinite(points_mm[..., 2])] @ view[:3, :2]
    low, high = np.maximum(flat.min(0), -MAX_REACH_MM), np.minimum(flat.max(0), MAX_REACH_MM)
    columns, rows = (np.maximum(high - low, 0) / CELL_MM).astype(int) + 3
    return Lattice(low[0], low[1], CELL_MM, (int(rows), int(columns)))


def head_points(frame: Frame, centre_mm: Array) -> Array:
    return clean(frame.crop_around(centre_mm, HEAD_RADIUS_MM), centre_mm[2]).points_mm()
