"""PCL's .pcd clouds, organised or not: ascii, binary and binary_compressed."""

import re
import struct

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.errors import InputError
from depthgate.geometry.surface import Surface, check_point_count
from depthgate_adapters.files import MAX_SCAN_BYTES
from depthgate_adapters.formats.text import numbers

MAX_HEADER_BYTES = 2**16
SIZES = struct.Struct("<II")
# After a bare CR the header's lines end so, and a line feed that follows the last is a byte of the first point.
_DATA_LINE = re.compile(rb"(?:(?P<cr>\r)|\n)DATA[ \t]+(?P<form>ascii|binary|binary_compressed)[ \t]*(?(cr)\r|\r?\n)")


def parse_pcd(data: bytes) -> Surface:
    found = _DATA_LINE.search(data[:MAX_HEADER_BYTES])
    if found is None:
        raise InputError("it is truncated, or not a PCD file: it has no DATA line")
    rows, columns, fields = _header(data[: found.start()].decode("utf-8-sig", "replace"))
    count, start = rows * columns, found.end()
    is_text, is_packed = found["form"] == b"ascii", found["form"] == b"binary_compressed"
    widths = [repeats * (1 if is_text else dtype.itemsize) for _, dtype, repeats in fields]
    places = {name: (dtype, sum(widths[:i])) for i, (name, dtype, _) in enumerate(fields)}
    stride = sum(widths)
    if is_text:
        body = numbers(data, start)
    else:
        body = _unpacked(data, start, count * stride) if is_packed else np.frombuffer(data, np.uint8, offset=start)
    if len(body) < count * stride or (is_text and len(body) > count * stride):
        raise InputError(
            f"it is truncated or damaged: it has {len(body) // stride:,} of the {count:,} points it claims"
        )
    axes = []
    for dtype, place in (places[axis] for axis in "xyz"):
        if is_text:
            axes.append(body[place::stride])
        elif is_packed:  # a plane for each field
            axes.append(np.frombuffer(body, dtype, count, place * count))
        else:
            axes.append(np.ndarray(count, dtype, body, place, (stride,)))
    with np.errstate(invalid="ignore"):
        return Surface(np.stack(axes).T, grid=(rows, columns) if min(rows, columns) > 1 else None)


def _header(text: str) -> tuple[int, int, list[tuple[str, np.dtype[np.generic], int]]]:
    """Rows, columns, and each field's name, type and number of values."""
    lines = {words[0]: words[1:] for line in text.splitlines() if (words := line.split())}
    try:
        names = lines["FIELDS"]
        kinds = [{"F": "f", "I": "i", "U": "u"}[kind] for kind in lines["TYPE"]]
        dtypes = [np.dtype(f"<{kind}{int(size)}") for kind, size in zip(kinds, lines["SIZE"], strict=True)]
        fields = list(zip(names, dtypes, map(int, lines.get("COUNT", ["1"] * len(names))), strict=True))
        rows, columns = int(lines.get("HEIGHT", ["1"])[0]), int((lines.get("WIDTH") or lines["POINTS"])[0])
        count = int(lines["POINTS"][0]) if "POINTS" in lines else rows * columns
    except (KeyError, IndexError, ValueError, TypeError) as error:
        raise InputError("its header is damaged: FIELDS, SIZE, TYPE, COUNT, WIDTH and HEIGHT must agree") from error
    check_point_count(count)
    if count != rows * columns or rows < 0 or any(repeats < 1 for _, _, repeats in fields):
        raise InputError(f"its header is damaged: it claims {count:,} points in {rows:,} rows of {columns:,}")
    if not {"x", "y", "z"} <= set(names):
        raise InputError("its points must have the fields x, y and z")
    return rows, columns, fields


def _unpacked(data: bytes, start: int, expected: int) -> Array:
    if expected > MAX_SCAN_BYTES:
        raise InputError(f"it inflates to {expected:,} bytes; the limit is {MAX_SCAN_BYTES:,}")
    packed, size = SIZES.unpack_from(data, start) if len(data) >= start + SIZES.size else (1, 0)
    if start + SIZES.size + packed > len(data):
        raise InputError("it is truncated: its compressed points are cut short")
    body = np.empty(expected, np.uint8)
    if size != expected or not _lzf(np.frombuffer(data, np.uint8, packed, start + SIZES.size), body):
        raise InputError("it is damaged: its compressed points do not inflate to the size that its header claims")
    return body


@compiled
def _lzf(packed: Array, out: Array) -> bool:
    """Undo LZF compression. False unless that fills `out` exactly."""
    at, filled = 0, 0
    while at < len(packed):
        control, at = packed[at] + 0, at + 1  # adding widens it
        if control < 32:
            length = control + 1
            if at + length > len(packed) or filled + length > len(out):
                return False
            for k in range(length):  # unsigned indices spare the test for negative ones
                out[np.uint64(filled + k)] = packed[np.uint64(at + k)]
            at += length
        else:
            length = (control >> 5) + 2
            if length == 9 and at < len(packed):
                length, at = length + packed[at], at + 1
            if at == len(packed):
                return False
            source, at = filled - ((control & 31) << 8) - packed[at] - 1, at + 1
            if source < 0 or filled + length > len(out):
                return False
            for k in range(length):
                out[np.uint64(filled + k)] = out[np.uint64(source + k)]
        filled += length
    return filled == len(out)
