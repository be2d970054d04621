"""The Bosphorus database's .bnt: a grid of five float64 planes, bottom row first."""

import struct

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.geometry.surface import Surface, check_point_count

HEADER = struct.Struct("<HHdH")
COUNT = struct.Struct("<I")
PLANES = 5
BACKGROUND = -1e9


def parse_bnt(data: bytes) -> Surface:
    try:
        rows, columns, background, name_bytes = HEADER.unpack_from(data)
        (count,) = COUNT.unpack_from(data, HEADER.size + name_bytes)
    except struct.error as error:
        raise InputError("it is truncated, or not a .bnt file: it ends inside the header") from error
    check_point_count(rows * columns)
    if count != PLANES * rows * columns:
        raise InputError(f"it is damaged, or not a .bnt file: it claims {count:,} values for {rows} x {columns} points")
    start = HEADER.size + name_bytes + COUNT.size
    if len(data) != start + 8 * count:
        fault = "truncated" if len(data) < start + 8 * count else "damaged"
        raise InputError(f"it is {fault}: it has {len(data):,} bytes, and its header claims {start + 8 * count:,}")
    planes = np.frombuffer(data, "<f8", count, start).reshape(PLANES, rows, columns)[:, ::-1]
    xyz = planes[:3].copy().reshape(3, -1)
    np.copyto(xyz, np.nan, where=xyz == background)
    return Surface(xyz.T, grid=(rows, columns), texture=planes[3:])


def format_bnt(grid: Array, picture_name: str) -> bytes:
    """`grid` is rows x columns x 3, top row first, NaN without a reading."""
    rows, columns = grid.shape[:2]
    down, across = np.indices((rows, columns)) + 0.5
    planes = np.stack([*np.moveaxis(np.nan_to_num(grid, nan=BACKGROUND), -1, 0), across / columns, down / rows])
    name = picture_name.encode("ascii")
    header = HEADER.pack(rows, columns, BACKGROUND, len(name)) + name + COUNT.pack(planes.size)
    return header + planes[:, ::-1].astype("<f8").tobytes()
