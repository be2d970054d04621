"""The one form in which every scan reaches the pipeline: a depth image seen by a pinhole camera.

The camera frame has x to the right, y down and z away from the camera, in millimetres.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.errors import InputError

MAX_PIXELS = 4096 * 4096
UNIT_RANGE_MM = (0.001, 1000.0)
FOCAL_RANGE_PX = (20.0, 1e6)


def quarter_turns(rotate_deg: float) -> int:
    if rotate_deg not in (0, 90, 180, 270):
        raise InputError(f"rotate is 0, 90, 180 or 270 degrees clockwise, not {rotate_deg!r}")
    return int(rotate_deg) // 90


@dataclass(frozen=True)
class Camera:
    """Pinhole intrinsics in pixels. The centre of the top left pixel is (0, 0)."""

    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        low, high = FOCAL_RANGE_PX
        if not (low <= self.fx <= high and low <= self.fy <= high):
            raise InputError(f"fx and fy are in pixels, from {low:g} to {high:g}, not {self.fx:g} and {self.fy:g}")
        if not (math.isfinite(self.cx) and math.isfinite(self.cy)):
            raise InputError("cx and cy must be finite")

    def project(self, points_mm: Array) -> Array:
        """The (column, row) of each point."""
        return points_mm[..., :2] / points_mm[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)

    def unproject(self, columns: Array, rows: Array, depth_mm: Array) -> Array:
        x, y = (columns - self.cx) / self.fx * depth_mm, (rows - self.cy) / self.fy * depth_mm
        return np.stack([x, y, depth_mm], axis=-1)

    def as_array(self) -> Array:
        return np.array([self.fx, self.fy, self.cx, self.cy], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Frame:
    """`depth` is uint16 or float32, along z, in steps of `unit_mm`; zero or NaN means no reading.

    A mesh or cloud is rendered by a virtual camera. `to_input` is then the rigid 4 x 4 transform from that
    camera's frame back to the file's own axes, in millimetres.
    """

    depth: Array
    camera: Camera
    unit_mm: float = 1.0
    to_input: Array = field(default_factory=lambda: np.eye(4))

    def __post_init__(self) -> None:
        if self.depth.ndim != 2 or self.depth.dtype not in (np.uint16, np.float32):
            raise InputError(f"depth must be a 2-D uint16 or float32 array, not {self.depth.shape} {self.depth.dtype}")
        if not 0 < self.depth.size <= MAX_PIXELS:
            raise InputError(f"a frame has 1 to {MAX_PIXELS:,} pixels, not {self.depth.size:,}")
        low, high = UNIT_RANGE_MM
        if not low <= self.unit_mm <= high:
            raise InputError(f"unit_mm is millimetres per depth step, from {low:g} to {high:g}, not {self.unit_mm:g}")
        if self.to_input.shape != (4, 4) or not np.isfinite(self.to_input).all():
            raise InputError("to_input must be a finite 4 x 4 matrix")

    def for_loops(self) -> tuple[Array, float, Array]:
        """Depth, unit and camera, always of the same types, so that compiled code is not compiled again."""
        depth = np.ascontiguousarray(self.depth).view()
        depth.flags.writeable = False
        return depth, float(self.unit_mm), self.camera.as_array()

    def depth_mm(self) -> Array:
        """Float32 millimetres, NaN where there is no reading."""
        depth = self.depth * np.float32(self.unit_mm)
        return np.where((depth > 0) & (depth < np.inf), depth, np.float32("nan"))

    def points_mm(self) -> Array:
        """Rows x columns x 3, NaN where there is no reading."""
        rows, columns = self.depth.shape
        return self.camera.unproject(np.arange(columns), np.arange(rows)[:, None], self.depth_mm())

    def rotated(self, clockwise_deg: float) -> "Frame":
        """The picture turned clockwise: what a camera mounted upright in the same place would give, on its axes."""
        depth, camera, turns = self.depth, self.camera, quarter_turns(clockwise_deg)
        for _ in range(turns):
            depth, camera = depth[::-1].T, Camera(camera.fy, camera.fx, len(depth) - 1 - camera.cy, camera.cx)
        return replace(self, depth=np.ascontiguousarray(depth), camera=camera) if turns else self

    def crop_around(self, centre_mm: Array, radius_mm: float) -> "Frame":
        """The pixels near a point, at full resolution. Whatever lies far behind it, a bystander say, is blanked."""
        reach = radius_mm / centre_mm[2] * np.array([self.camera.fx, self.camera.fy])
        middle = self.camera.project(centre_mm)
        left, top = np.maximum(middle - reach, 0).astype(int)
        right, bottom = np.maximum(middle + reach + 1, 1).astype(int)
        depth = self.depth[top:bottom, left:right].copy()
        depth[depth > (centre_mm[2] + 2 * radius_mm) / self.unit_mm] = 0
        camera = replace(self.camera, cx=float(self.camera.cx - left), cy=float(self.camera.cy - top))
        return replace(self, depth=depth, camera=camera)

    def to_arrays(self) -> Arrays:
        unit = np.array([self.unit_mm], dtype=np.float64)
        return {"depth": self.depth, "camera": self.camera.as_array(), "unit_mm": unit, "to_input": self.to_input}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Frame":
        camera = Camera(*arrays["camera"].tolist())
        return cls(arrays["depth"], camera, float(arrays["unit_mm"].item()), arrays["to_input"])
