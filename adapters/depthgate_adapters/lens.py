"""Undoing lens distortion, so that a depth image fits a pinhole camera of the same size and intrinsics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Camera, Frame

SMOOTH_SHARE = 0.004
"""Neighbours are blended unless that moves the depth by more than this share, as it would at an edge."""


@dataclass(frozen=True, eq=False)
class Lens:
    camera: Camera
    sources: tuple[Array, Array] | None = None
    """For each pinhole pixel, the column and the row of the raw image that shows it. None without distortion."""

    @classmethod
    def of(cls, camera: Camera, shape: tuple[int, int], coefficients: Sequence[float], fisheye: bool = False) -> "Lens":
        """The coefficients are in OpenCV's order: k1, k2, p1, p2, k3 to k6, or a fisheye's four."""
        if not fisheye and not any(coefficients):
            return cls(camera)
        most = 4 if fisheye else 14
        if any(coefficients[most:]) or not np.isfinite(coefficients).all():
            raise InputError(f"the lens distortion must be up to {most} finite numbers")
        padded = np.array([*coefficients, *[0.0] * most][:most])
        matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        make_map = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
        return cls(camera, make_map(matrix, padded, np.eye(3), matrix, shape[::-1], cv2.CV_32FC1))

    def frame(self, depth: Array, unit_mm: float) -> Frame:
        if self.sources is None:
            return Frame(depth, self.camera, unit_mm)
        raw = np.where((depth > 0) & (depth < np.inf), depth, np.float32("nan"))
        nearest, blended = (cv2.remap(raw, *self.sources, kind) for kind in (cv2.INTER_NEAREST, cv2.INTER_LINEAR))
        return Frame(
            np.where(np.abs(blended - nearest) < SMOOTH_SHARE * nearest, blended, nearest), self.camera, unit_mm
        )


@dataclass(frozen=True)
class Calibration:
    camera: Camera
    shape: tuple[int, int]
    model: str = ""
    """Of the distortion, by ROS's or RealSense's name."""
    coefficients: tuple[float, ...] = ()


@lru_cache(maxsize=4)
def lens_for(calibration: Calibration, shape: tuple[int, int]) -> Lens:
    if all(calibration.shape) and calibration.shape != shape:
        sizes = (f"{columns} x {rows}" for rows, columns in (calibration.shape, shape))
        raise InputError("its camera_info describes {} images, and they are {}".format(*sizes))
    model = calibration.model.lower().removeprefix("distortion.").replace("_", " ")
    fisheye = model in ("equidistant", "kannala brandt4")
    radial = model in ("plumb bob", "rational polynomial") or model.endswith("brown conrady")
    if any(calibration.coefficients) and not (fisheye or radial):
        raise InputError(f"its lens distortion model, {calibration.model!a}, is not one that depthgate can undo")
    return Lens.of(calibration.camera, shape, calibration.coefficients, fisheye)
