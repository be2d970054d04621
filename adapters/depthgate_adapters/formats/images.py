"""Depth images: 16-bit PNG, TIFF and NumPy arrays."""

import io
import math
import tokenize
import warnings
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import MAX_PIXELS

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
