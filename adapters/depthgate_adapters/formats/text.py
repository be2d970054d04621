"""Numbers in text, compiled. Whitespace and commas separate them."""

import io
import re
from collections.abc import Iterator

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from depthgate.arrays import Array
from depthgate.compiled import compiled_in_place
from depthgate.errors import InputError
from depthgate_adapters.files import MAX_SCAN_BYTES

MAX_NUMBERS = 50_000_000
PIECE_BYTES = 2**18
GZIP_MAGIC = b"\x1f\x8b"
_POWERS = 10.0 ** np.arange(309)
_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _SPACE, _E, LINE_FEED = b"+,-.0 e\n"
_NAN, _INF = int.from_bytes(b"nan"), int.from_bytes(b"inf")
_LOWER_CASE, _LOWER_CASES = 0x20, 0x202020
_FRACTION = rb"[-+]?[0-9]++,[0-9]++(?:[eE][-+]?[0-9]++)?"
_DECIMAL_COMMAS = re.compile(rb"(?<![^\s\[])%s(?:,\s|[ \t]*+[\r\n]|\s++%s\s)" % (_FRACTION, _FRACTION))
"""VRML may put a bare comma between two points, but such a word neither ends a point or line, nor meets another."""


def numbers(data: bytes, start: int = 0, end: int | None = None) -> Array:
    """Every number in that part of the text, as float64. Anything else there is an error."""
    end = len(data) if end is None else end
    values = np.empty(min((end - start) // 2 + 1, MAX_NUMBERS))
    count = read_numbers(data, start, end, values)
    if count is None:
        raise InputError(f"it has over {MAX_NUMBERS:,} numbers")
    return values[:count]


def read_numbers(data: bytes, start: int, end: int, values: Array) -> int | None:
    """Put them in `values` and say how many there were, or None if there is no room for all."""
    comma = data.find(b",", start, end)
    if comma >= 0 and (found := _DECIMAL_COMMAS.search(data, max(comma - 32, start), min(comma + 4096, end))):
        raise not_a_number(data, data.index(b",", found.start()))
    eights = np.ndarray(max(end - 7, 2), "<u8", data.ljust(9), strides=(1,))  # a shorter one would be compiled anew
    count, at = _read_all(np.frombuffer(data, np.uint8, end), eights, start, values)
    if at < end and count < len(values):
        raise not_a_number(data, at)
    return count if at >= end else None


def not_a_number(data: bytes, at: int) -> InputError:
    line, word = data.count(b"\n", 0, at) + 1, (data[at : at + 20].split() or [b""])[0].decode("latin-1")
    if re.fullmatch(rb"[0-9],[0-9]", data[max(at - 1, 0) : at + 2]):
        return InputError(f"line {line:,} has a decimal comma; export it with decimal points, as in an English locale")
    return InputError(f"it is truncated or damaged: line {line:,} has {word!a} where a number should be")


def inflate(data: bytes) -> bytes:
    """The content, whether or not it is gzipped."""
    return b"".join(pieces(data)) if data.startswith(GZIP_MAGIC) else data


def pieces(data: bytes, limit: int = MAX_SCAN_BYTES) -> Iterator[bytes]:
    """The content, whether or not it is gzipped, in pieces that stay in the processor's cache."""
    stream = igzip.IGzipFile(fileobj=io.BytesIO(data)) if data.startswith(GZIP_MAGIC) else io.BytesIO(data)
    try:
        while piece := stream.read(PIECE_BYTES):
            if stream.tell() > limit:
                raise InputError(f"it inflates to more than the limit of {limit:,} bytes")
            yield piece
    except (EOFError, OSError, IsalError) as error:  # type: ignore[misc]
        raise InputError(f"the gzip stream is truncated or damaged ({error})") from error


@compiled_in_place
def is_gap(byte: int) -> bool:
    return byte <= _COMMA and (byte in (_SPACE, _COMMA) or 9 <= byte <= 13)


@compiled_in_place
def byte_at(text: Array, at: int) -> int:
    """A line feed past the end. An unsigned index spares the test for a negative one."""
    return text[np.uint64(at)] + 0 if at < len(text) else LINE_FEED


@compiled_in_place
def read_digits(text: Array, at: int, whole: int) -> tuple[int, int, int]:
    """`whole` with the digits at `at` added to its end, how many of them would not fit, and the place after them."""
    dropped, digit = 0, byte_at(text, at) - _ZERO
    while (digit >= 0) & (digit <= 9):
        whole, dropped = (10 * whole + digit, dropped) if whole < 10**17 else (whole, dropped + 1)
        at += 1
        digit = byte_at(text, at) - _ZERO
    return whole, dropped, at


@compiled_in_place
def read_number(text: Array, at: int) -> tuple[float, int]:
    """The number that starts at `at` and the place after it, or -1 for that if there is no number."""
    first = byte_at(text, at)
    began = at + ((first == _MINUS) | (first == _PLUS))
    whole, exponent, at = read_digits(text, began, 0)
    point = byte_at(text, at) == _POINT
    whole, dropped, after = read_digits(text, at + point, whole)
    exponent -= after - at - point - dropped
    has_digits = after - began > point
    if byte_at(text, after) | _LOWER_CASE == _E:
        sign = byte_at(text, after + 1)
        at = after + 1 + ((sign == _MINUS) | (sign == _PLUS))
        power, _, after = read_digits(text, at, 0)
        exponent, has_digits = exponent + (-power if sign == _MINUS else power), has_digits & (after > at)
    scale = _POWERS[min(abs(exponent), 308)]
    value = whole / scale if exponent < 0 else whole * scale
    if not has_digits:
        word = byte_at(text, began) << 16 | byte_at(text, began + 1) << 8 | byte_at(text, began + 2) | _LOWER_CASES
        value, after = np.nan, began + 3 if (word == _NAN) | (word == _INF) else -1
    return -value if first == _MINUS else value, after


@compiled_in_place
def _read_all(text: Array, eights: Array, at: int, values: Array) -> tuple[int, int]:
    """How many numbers were read, and where reading stopped. `eights` has the eight bytes that start at each place.

    Most of a range scan is one mark for no reading, over and over, so a word that repeats is not parsed again.
    """
    count, ones = 0, ~np.uint64(0)
    while at < len(text):
        if is_gap(byte_at(text, at)):
            at += 1
            continue
        value, after = read_number(text, at)
        if after < 0 or count == len(values) or not is_gap(byte_at(text, after)):
            break
        values[count], count, length, at = value, count + 1, after + 1 - at, after + 1
        head, tail = ones >> np.uint64(64 - 8 * min(length, 8)), max(length - 8, 0)
        while length <= 16 and at + 8 < len(eights) and count < len(values):
            here, before = np.uint64(at), np.uint64(at - length)
            if (
                (eights[here] ^ eights[before]) | (eights[here + np.uint64(tail)] ^ eights[before + np.uint64(tail)])
            ) & head:
                break
            values[count], count, at = value, count + 1, at + length
    return count, at
