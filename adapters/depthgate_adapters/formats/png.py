"""Plain 16-bit grey PNG, by libdeflate and a compiled filter. libpng takes two to three times as long on these."""

import struct
import sys
from typing import Any

import deflate
import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHUNK, CHECKSUM, HEADER = struct.Struct(">I4s"), struct.Struct(">I"), struct.Struct(">II5s")
PLAIN_GREY_16 = bytes([16, 0, 0, 0, 0])
SUB, UP, AVERAGE, PAETH = 1, 2, 3, 4


def worth_using() -> bool:
    """Only where Numba is loaded anyway: its 100 MB would treble a process that does nothing but read frames."""
    return "numba" in sys.modules


def decode(data: bytes) -> Array | None:
    """None for any other kind of image, or a damaged one. The caller has checked the size that the header claims."""
    try:
        chunks = _chunks(data)
        columns, rows, kind = HEADER.unpack(chunks[b"IHDR"][0])
        if kind != PLAIN_GREY_16:
            return None
        filtered = deflate.zlib_decompress(b"".join(chunks[b"IDAT"]), rows * (1 + 2 * columns))
        lines = np.frombuffer(filtered, np.uint8).reshape(rows, 1 + 2 * columns)
    except (KeyError, ValueError, struct.error, deflate.DeflateError):
        return None
    if lines[:, 0].max() > PAETH:
        return None
    pixels = np.zeros((1 + rows, columns), np.uint16)
    _unfilter(lines, pixels)
    return pixels[1:]


def _chunks(data: bytes) -> dict[bytes, list[memoryview]]:
    chunks: dict[bytes, list[memoryview]] = {}
    view, at = memoryview(data), len(SIGNATURE)
    while data.startswith(SIGNATURE) and b"IEND" not in chunks:
        length, name = CHUNK.unpack_from(data, at)
        end = at + CHUNK.size + length
        if CHECKSUM.unpack_from(data, end)[0] != deflate.crc32(view[at + 4 : end]):
            raise ValueError("wrong checksum")
        chunks.setdefault(name, []).append(view[at + CHUNK.size : end])
        at = end + CHECKSUM.size
    return chunks


@compiled
def _unfilter(lines: Array, pixels: Array) -> None:
    """Each line is its filter's number and then a high and a low byte a pixel. `pixels` begins with a row of zeros."""
    for row in range(len(lines)):
        kind, line, above, out = lines[row, 0], lines[row, 1:], pixels[row], pixels[row + 1]
        high = low = corner = 0
        for i in range(len(out)):
            up: Any = np.int64(above[i])
            high = (line[2 * i] + _predicted(kind, high, up >> 8, corner >> 8)) & 255
            low = (line[2 * i + 1] + _predicted(kind, low, up & 255, corner & 255)) & 255
            out[i], corner = high << 8 | low, up


@compiled
def _predicted(kind: int, left: int, up: int, corner: int) -> int:
    if kind == PAETH:  # whichever of the three is nearest to left + up - corner, in a form with no branch to mispredict
        threshold, least, most = 3 * corner - left - up, min(left, up), max(left, up)
        return most if threshold <= least else least if most <= threshold else corner
    return left if kind == SUB else up if kind == UP else (left + up) >> 1 if kind == AVERAGE else 0
