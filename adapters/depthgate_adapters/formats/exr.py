"""OpenEXR depth images, as renderers and phones export them."""

import io
import sys
import threading
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import OpenEXR

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import MAX_PIXELS

MAX_SAMPLES = 8 * MAX_PIXELS
"""Of all the channels together, since all are decoded."""
BACKGROUND = 60_000.0
"""Renderers mark the sky with a huge depth: 1e10 in Blender, and 65,504 in half precision."""
_REDIRECTING = threading.Lock()


def parse_exr(data: bytes) -> Array:
    try:
        _check_size(OpenEXR.File(io.BytesIO(data), header_only=True).parts)
        with _REDIRECTING, redirect_stdout(sys.stderr):  # it prints a warning for damaged pixels, into a command's JSON
            parts = OpenEXR.File(io.BytesIO(data), separate_channels=True).parts
    except (RuntimeError, ValueError, OSError) as error:
        raise InputError(f"it is truncated, or not an OpenEXR image ({error!s:.120})") from error
    channels = {name: channel.pixels for part in parts for name, channel in part.channels.items()}
    if not channels:
        raise InputError("it is truncated or damaged: its pixels cannot be decoded")
    depth = _depth_channel(channels)
    if depth.dtype.kind not in "uf":
        raise InputError("it is a deep image; save a flat one")
    return np.where(depth < BACKGROUND, depth, 0)


def _check_size(parts: list[Any]) -> None:
    samples = 0
    for header in (part.header for part in parts):
        (left, top), (right, bottom) = (corner.tolist() for corner in header["dataWindow"])
        columns, rows = right - left + 1, bottom - top + 1
        samples += columns * rows * len(header["channels"])
        if columns * rows > MAX_PIXELS or samples > MAX_SAMPLES:
            raise InputError(
                f"it claims {columns:,} x {rows:,} pixels in {len(header['channels'])} channels; "
                f"the limits are {MAX_PIXELS:,} pixels and {MAX_SAMPLES:,} values"
            )


def _depth_channel(channels: dict[str, Array]) -> Array:
    """The one named as depth or, failing that, the only picture in the file, be it repeated as R, G and B."""
    named = [name for name in channels if "depth" in name.lower()] or [name for name in channels if name.upper() == "Z"]
    candidates = [channels[name] for name in named or channels if name.rpartition(".")[2] != "A"]
    first, *rest = [pixels for pixels in candidates if pixels.any()] or list(channels.values())[:1]
    if not all(np.array_equal(first, other, equal_nan=True) for other in rest):
        raise InputError(f"none of its channels ({', '.join(channels):.200}) is plainly depth; name that one Z")
    return first
