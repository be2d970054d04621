"""A depth image's pixels and its camera file, put together as a frame."""

from pathlib import Path

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import MAX_PIXELS, Frame, quarter_turns
from depthgate_adapters.formats.camera_file import NAME, Values, calibration_of, find_camera_file, read_camera_file
from depthgate_adapters.lens import lens_for

SCENE_RANGE_MM = (50.0, 30_000.0)
"""No depth camera sees the middle of its scene outside this range: the unit must be wrong."""


def depth_frame(pixels: Array, path: Path, own: Values | None = None, in_metres: bool = False) -> tuple[Frame, int]:
    """The pixels of the file at `path` as an upright frame, and how many degrees clockwise they were turned.

    `own` are intrinsics that came with this one image. `in_metres` says that its format is usually in metres.
    """
    if pixels.ndim != 2:
        raise InputError(f"an array of shape {pixels.shape} is neither a depth image nor a list or grid of points")
    if pixels.size > MAX_PIXELS:
        raise InputError(f"it has {pixels.size:,} pixels; the limit is {MAX_PIXELS:,}")
    with np.errstate(over="ignore", invalid="ignore"):
        depth = pixels.astype(np.uint16 if pixels.dtype.str[1:] == "u2" else np.float32, order="C")
    camera_file = find_camera_file(path)
    if camera_file is None and own is None:
        raise InputError(f'no {NAME} in its folder or above; write one such as {{"unit_mm": 1, "fx": 525, "fy": 525}}')
    middle = _typical_reading(depth)
    try:
        values = read_camera_file(camera_file) if camera_file else {}
        calibration = calibration_of(own or values, depth.shape, needs_unit=not (own or in_metres))
        unit_mm, rotate = values.get("unit_mm", 1.0), 90 * quarter_turns(values.get("rotate", 0))
        by_ros_rule = "unit_mm" not in values and pixels.dtype.kind == "f"
        if (in_metres or by_ros_rule) and middle is not None and middle * unit_mm < SCENE_RANGE_MM[0]:
            unit_mm = 1000.0
        frame = lens_for(calibration, depth.shape).frame(depth, unit_mm)
    except InputError as error:
        raise InputError(f"{camera_file or 'its metadata'}: {error}") from error
    if middle is None:
        raise InputError("the frame is empty: it has no depth readings")
    if not SCENE_RANGE_MM[0] <= (middle_mm := middle * unit_mm) <= SCENE_RANGE_MM[1]:
        distance = f"{middle_mm:.3g} mm" if middle_mm < SCENE_RANGE_MM[0] else f"{middle_mm / 1000:,.0f} m"
        raise InputError(
            f"unit_mm {unit_mm:g} in {camera_file or NAME} puts the scene {distance} away; "
            "it is millimetres per depth step: 1 for depth in millimetres, 1000 for metres"
        )
    return frame.rotated(rotate), rotate


def typical_depth_mm(frame: Frame) -> float | None:
    """The median reading. None if the frame is empty."""
    middle = _typical_reading(frame.depth)
    return None if middle is None else middle * frame.unit_mm


def _typical_reading(depth: Array) -> float | None:
    """From a sample of the pixels, where that has any."""
    for pixels in (depth[::8, ::8], depth):
        readings = pixels[(pixels > 0) & (pixels < (65535 if pixels.dtype == np.uint16 else np.inf))]
        if readings.size:
            return float(np.partition(readings, readings.size // 2)[readings.size // 2])
    return None
