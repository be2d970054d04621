"""Depth images: 16-bit PNG, TIFF and NumPy arrays, each with a camera.json."""

import io
import math
import tokenize
import warnings
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import MAX_PIXELS, Frame
from depthgate_adapters.formats.camera_file import calibrated, find_camera_file

SCENE_RANGE_MM = (50.0, 30_000.0)
"""No depth camera sees the middle of its scene outside this range: the unit must be wrong."""
DEPTH_MODES = ("I;16", "I;16B", "I;16L", "I", "F")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # it would print what our errors say better


def parse_image(data: bytes) -> Array:
    """The pixels of a PNG or TIFF of one channel and at least 16 bits.

    Pillow reads the header, which OpenCV cannot do alone. OpenCV decodes, since Pillow skips a PNG's checksums.
    """
    _check_header(data)
    with suppress(cv2.error):
        if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)) is not None:
            return pixels
    raise InputError("the image is truncated or damaged")


def _check_header(data: bytes) -> None:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=("PNG", "TIFF")) as image:
            if image.mode not in DEPTH_MODES:
                kind = "an 8-bit image" if image.mode in ("1", "L") else "an 8-bit or colour picture"
                raise InputError(f"it is {kind}; depth must be 16-bit, with one channel")
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f"it claims {image.width:,} x {image.height:,} pixels; the limit is {MAX_PIXELS:,}")
            if image.format == "TIFF" and getattr(image, "is_animated", False):
                raise InputError("it has several pages; save one depth image a file")
    except Image.DecompressionBombError as error:
        raise InputError(f"it claims more pixels than the limit of {MAX_PIXELS:,}") from error
    except UnidentifiedImageError as error:
        raise InputError("it is truncated, or not a PNG or TIFF image of 16 or 32 bits") from error
    except (OSError, SyntaxError, ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the image is truncated or damaged ({error})") from error


def parse_npy(data: bytes) -> Array:
    """A numeric array. The header is checked against the file's size before anything is allocated."""
    stream, npy = io.BytesIO(data), np.lib.format
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):
            shape, fortran, dtype = read_header(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"it is truncated, or not a NumPy .npy file ({str(error)[:80]})") from error
    if dtype.kind not in "uif" or dtype.itemsize < 2:
        raise InputError(f"it holds {dtype} values; depth must be numbers of 16 bits or more")
    count = math.prod(shape)
    if min(shape, default=0) <= 0:
        raise InputError("the array is empty")
    if count * dtype.itemsize > len(data) - stream.tell():
        raise InputError(f"it is truncated: its header claims {count:,} values in {len(data):,} bytes")
    return np.frombuffer(data, dtype, count, stream.tell()).reshape(shape, order="F" if fortran else "C")


def depth_frame(pixels: Array, path: Path) -> Frame:
    """The pixels of the file at `path`, with the camera.json that applies to it."""
    if pixels.ndim != 2:
        raise InputError(f"an array of shape {pixels.shape} is neither a depth image nor a list or grid of points")
    if pixels.size > MAX_PIXELS:
        raise InputError(f"it has {pixels.size:,} pixels; the limit is {MAX_PIXELS:,}")
    with np.errstate(over="ignore", invalid="ignore"):
        depth = pixels.astype(np.uint16 if pixels.dtype.str[1:] == "u2" else np.float32, order="C")
    camera_file = find_camera_file(path)
    frame = calibrated(depth, camera_file)
    middle_mm = typical_depth_mm(frame)
    if middle_mm is None:
        raise InputError("the frame is empty: it has no depth readings")
    if not SCENE_RANGE_MM[0] <= middle_mm <= SCENE_RANGE_MM[1]:
        distance = f"{middle_mm:.3g} mm" if middle_mm < SCENE_RANGE_MM[0] else f"{middle_mm / 1000:,.0f} m"
        raise InputError(
            f"unit_mm {frame.unit_mm:g} in {camera_file} puts the scene {distance} away; "
            "it is millimetres per depth step: 1 for depth in millimetres, 1000 for metres"
        )
    return frame


def typical_depth_mm(frame: Frame) -> float | None:
    """The median reading, from a sample of the pixels where that has any. None if the frame is empty."""
    for pixels in (frame.depth[::8, ::8], frame.depth):
        readings = pixels[(pixels > 0) & (pixels < (65535 if pixels.dtype == np.uint16 else np.inf))]
        if readings.size:
            return float(np.partition(readings, readings.size // 2)[readings.size // 2]) * frame.unit_mm
    return None
