"""ROS image and camera_info messages as depth and a lens."""

import re
import struct
from typing import Any

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.errors import InputError
from depthgate.frame import MAX_PIXELS, Camera
from depthgate_adapters.formats.images import parse_image
from depthgate_adapters.lens import Calibration

ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
COMPRESSED_HEADER = struct.Struct("<iff")
RVL_SIZE = struct.Struct("<II")
_GREY_16_BIT_PNG = re.compile(rb"\x89PNG.{20}\x10\0", re.DOTALL)


def ros_calibration(info: Any, rectified: bool) -> Calibration:
    k, d, p = (getattr(info, name if hasattr(info, name) else name.upper()).tolist() for name in "kdp")
    fx, fy, cx, cy = (p[0], p[5], p[2], p[6]) if rectified and p[0] else (k[0], k[4], k[2], k[5])
    if not fx:
        raise InputError("its camera_info is blank: the camera was not calibrated")
    roi, across, down = info.roi, info.binning_x or 1, info.binning_y or 1
    cx, cy = (cx - roi.x_offset + 0.5) / across - 0.5, (cy - roi.y_offset + 0.5) / down - 0.5
    shape = (roi.height or info.height) // down, (roi.width or info.width) // across
    camera = Camera(fx / across, fy / down, cx, cy)
    return Calibration(camera, shape) if rectified else Calibration(camera, shape, info.distortion_model, tuple(d))


def realsense_calibration(text: str) -> Calibration:
    values = key_values(text)
    camera = Camera(*(float(values[key]) for key in ("fx", "fy", "ppx", "ppy")))
    coefficients = tuple(map(float, values["coeffs"].split(",")))
    return Calibration(camera, (int(values["height"]), int(values["width"])), values["model"], coefficients)


def key_values(text: str) -> dict[str, str]:
    """RealSense's `key=value;key=value` strings."""
    return dict(part.partition("=")[::2] for part in text.split(";"))


def encoding_of(message: Any) -> str | None:
    """One of ENCODINGS, or None if the image cannot be depth."""
    if hasattr(message, "encoding"):
        return message.encoding if message.encoding in ENCODINGS else None
    encoding, _, codec = (part.strip() for part in message.format.partition(";"))
    if encoding in ENCODINGS:
        return encoding if any(lossless in codec for lossless in ("compressedDepth", "png", "tif")) else None
    return "mono16" if _GREY_16_BIT_PNG.match(message.data[:26].tobytes()) else None  # cv_bridge writes only "png"


def pixels_of(message: Any) -> Array:
    """Uint16 counts, or float32 metres."""
    if (encoding := encoding_of(message)) is None:
        raise InputError("the image is not 16UC1 or 32FC1 depth")
    if not hasattr(message, "encoding"):
        if "compressedDepth" not in message.format:
            return parse_image(message.data.tobytes()).astype(ENCODINGS[encoding], copy=False)
        return decompressed(message.data.tobytes(), encoding == "32FC1", "rvl" in message.format)
    dtype = np.dtype((">" if message.is_bigendian else "<") + ENCODINGS[encoding])
    rows, columns, step = message.height, message.width, message.step
    if not (0 < columns * dtype.itemsize <= step and 0 < rows * step <= len(message.data)):
        raise InputError(f"the image is truncated: {len(message.data):,} bytes for {columns} x {rows} pixels")
    return np.ndarray((rows, columns), dtype, message.data, 0, (step, dtype.itemsize)).astype(ENCODINGS[encoding])


def decompressed(data: bytes, inverse: bool, is_rvl: bool) -> Array:
    """An image of ROS's compressedDepth transport."""
    if len(data) < COMPRESSED_HEADER.size + RVL_SIZE.size:
        raise InputError("the image is truncated")
    _, a, b = COMPRESSED_HEADER.unpack_from(data)
    data = data[COMPRESSED_HEADER.size :]
    if is_rvl:
        columns, rows = RVL_SIZE.unpack_from(data)
        if not 0 < rows * columns <= MAX_PIXELS:
            raise InputError(f"the image claims {columns:,} x {rows:,} pixels; the limit is {MAX_PIXELS:,}")
        counts = np.zeros((rows, columns), np.uint16)
        if not _undo_rvl(np.frombuffer(data, "<u4", len(data) // 4 - 2, RVL_SIZE.size), counts.reshape(-1)):
            raise InputError("the RVL image is truncated or damaged")
    else:
        counts = parse_image(data).astype(np.uint16, copy=False)
    if not inverse:
        return counts
    with np.errstate(all="ignore"):
        return np.where(counts > 0, np.float32(a) / (counts - np.float32(b)), np.float32("nan"))


@compiled
def _rvl_value(words: Array, at: int) -> tuple[int, int]:
    """A number in nibbles of three bits each and a 'more' bit, and the next nibble's place (-1 past the end)."""
    value, shift = 0, 0
    while 0 <= at < 8 * len(words) and shift < 33:
        nibble = ((words[at >> 3] + 0) >> (28 - 4 * (at & 7))) & 15
        value, shift, at = value | (nibble & 7) << shift, shift + 3, at + 1
        if nibble < 8:
            return value, at
    return 0, -1


@compiled
def _undo_rvl(words: Array, pixels: Array) -> bool:
    """Wilson's run-length, variable-length code: runs of zeros, then runs of zigzagged differences."""
    at, filled, previous = 0, 0, 0
    while filled < len(pixels):
        zeros, at = _rvl_value(words, at)
        readings, at = _rvl_value(words, at)
        filled += zeros
        if at < 0 or filled + readings > len(pixels):
            return False
        for _ in range(readings):
            code, at = _rvl_value(words, at)
            previous += (code >> 1) ^ -(code & 1)
            pixels[filled], filled = previous & 0xFFFF, filled + 1
    return at >= 0
