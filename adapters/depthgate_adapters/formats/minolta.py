"""The .abs of FRGC and other Minolta Vivid databases: flags, X, Y and Z in text, perhaps gzipped."""

import re

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.geometry.surface import Surface, check_point_count
from depthgate_adapters.files import MAX_SCAN_BYTES
from depthgate_adapters.formats.text import inflate, numbers

HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*([0-9]{1,18})\s+rows\s+([0-9]{1,18})\s+columns\s+pixels[^:\r\n]*:?", re.I)
HEADER_BYTES = 1024
MAX_BYTES_A_NUMBER = 32
NO_READING = -999999.0


def parse_abs(data: bytes) -> Surface:
    header = HEADER.match(inflate(data, HEADER_BYTES))
    if header is None:
        raise InputError("it is truncated, or not an .abs file: it must start with its rows, columns and 'pixels'")
    rows, columns = int(header[1]), int(header[2])
    check_point_count(rows * columns)
    expected = 4 * rows * columns
    limit = min(HEADER_BYTES + MAX_BYTES_A_NUMBER * expected, MAX_SCAN_BYTES)
    text = inflate(data, limit + 1)
    if len(text) > limit:
        raise InputError(f"it inflates past the limit of {limit:,} bytes for a grid of {rows} x {columns}")
    values = numbers(text, header.end())
    if len(values) != expected:
        fault = "truncated" if len(values) < expected else "damaged"
        raise InputError(f"it is {fault}: it has {len(values):,} numbers, and its header claims {expected:,}")
    flags, xyz = values[: rows * columns], values[rows * columns :].reshape(3, -1)
    np.copyto(xyz, np.nan, where=(flags != 1) | (xyz == NO_READING).any(axis=0))
    return Surface(xyz.T, grid=(rows, columns))


def format_abs(grid: Array) -> bytes:
    """`grid` is rows x columns x 3, top row first, NaN without a reading."""
    points = grid.reshape(-1, 3)
    valid = np.isfinite(points).all(axis=1)
    lines = [f"{grid.shape[0]} rows", f"{grid.shape[1]} columns", "pixels (flag X Y Z):"]
    lines.append(" ".join(np.where(valid, "1", "0").tolist()))
    template = " ".join(np.where(valid, "%.3f", f"{NO_READING:f}").tolist())
    lines += [template % tuple(plane) for plane in points[valid].T.tolist()]
    return "\n".join([*lines, ""]).encode("ascii")
