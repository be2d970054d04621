"""The .abs of FRGC and other Minolta Vivid databases: flags, X, Y and Z in text, perhaps gzipped."""

import re
from collections import deque
from itertools import chain

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.geometry.surface import Surface, check_point_count
from depthgate_adapters.files import MAX_SCAN_BYTES
from depthgate_adapters.formats.text import inflate, numbers, pieces, read_numbers

HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*([0-9]{1,18})\s+rows\s+([0-9]{1,18})\s+columns\s+pixels[^:\r\n]*:?", re.I)
HEADER_BYTES = 1024
MAX_BYTES_A_NUMBER = 32
NO_READING = -999999.0


def parse_abs(data: bytes) -> Surface:
    header = HEADER.match(next(pieces(data), b"")[:HEADER_BYTES])
    if header is None:
        raise InputError("it is truncated, or not an .abs file: it must start with its rows, columns and 'pixels'")
    rows, columns = int(header[1]), int(header[2])
    check_point_count(rows * columns)
    values = np.empty(4 * rows * columns)
    _fill(values, data, header.end())
    flags, xyz = values[: rows * columns], values[rows * columns :].reshape(3, -1)
    np.copyto(xyz, np.nan, where=(flags != 1) | (xyz == NO_READING).any(axis=0))
    return Surface(xyz.T, grid=(rows, columns))


def _fill(values: Array, data: bytes, header_end: int) -> None:
    """Piece by piece as it is inflated. A piece may end within a number."""
    parts = pieces(data, min(HEADER_BYTES + MAX_BYTES_A_NUMBER * len(values), MAX_SCAN_BYTES))
    filled, start, rest = 0, header_end, b""
    for part in chain(parts, [b" "]):
        text = rest + part
        end = max(text.rfind(gap, -HEADER_BYTES) for gap in b" \t\n\r,") + 1 or len(text)
        try:
            count = read_numbers(text, min(start, end), end, values[filled:])
        except InputError:
            numbers(inflate(data), header_end)  # fails likewise, but counts lines from the file's start
            raise
        if count is None:
            deque(parts, 0)  # a gzip bomb is named as that
            raise InputError(f"it is damaged: it has more than the {len(values):,} numbers that its header claims")
        filled, start, rest = filled + count, 0, text[end:]
    if filled < len(values):
        raise InputError(f"it is truncated: it has {filled:,} numbers, and its header claims {len(values):,}")


def format_abs(grid: Array) -> bytes:
    """`grid` is rows x columns x 3, top row first, NaN without a reading."""
    points = grid.reshape(-1, 3)
    valid = np.isfinite(points).all(axis=1)
    lines = [f"{grid.shape[0]} rows", f"{grid.shape[1]} columns", "pixels (flag X Y Z):"]
    lines.append(" ".join(np.where(valid, "1", "0").tolist()))
    template = " ".join(np.where(valid, "%.3f", f"{NO_READING:f}").tolist())
    lines += [template % tuple(plane) for plane in points[valid].T.tolist()]
    return "\n".join([*lines, ""]).encode("ascii")
