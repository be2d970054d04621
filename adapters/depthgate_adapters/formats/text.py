"""Numbers in text, compiled. Whitespace and commas separate them."""

import gzip
import io
import zlib

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.errors import InputError
from depthgate_adapters.files import MAX_SCAN_BYTES

MAX_NUMBERS = 50_000_000
GZIP_MAGIC = b"\x1f\x8b"
_POWERS = 10.0 ** np.arange(309)
_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _SPACE, _E = b"+,-.09 e"
_NAN, _INF = tuple(b"nan"), tuple(b"inf")
_LOWER_CASE = 0x20


def numbers(data: bytes, start: int = 0, end: int | None = None) -> Array:
    """Every number in that part of the text, as float64. Anything else there is an error."""
    text = np.frombuffer(data, np.uint8)[:end]
    values = np.empty(min((len(text) - start) // 2 + 1, MAX_NUMBERS))
    count, at = _read_all(text, start, values)
    if at < len(text):
        raise InputError(f"it has over {MAX_NUMBERS:,} numbers") if count == len(values) else not_a_number(data, at)
    return values[:count]


def not_a_number(data: bytes, at: int) -> InputError:
    line, word = data.count(b"\n", 0, at) + 1, (data[at : at + 20].split() or [b""])[0].decode("latin-1")
    return InputError(f"it is truncated or damaged: line {line:,} has {word!a} where a number should be")


def inflate(data: bytes, count: int = MAX_SCAN_BYTES + 1) -> bytes:
    """The first `count` bytes of the content, whether or not it is gzipped."""
    if not data.startswith(GZIP_MAGIC):
        return data[:count]
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(data)).read(count)
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"the gzip stream is truncated or damaged ({error})") from error
    if len(content) > MAX_SCAN_BYTES:
        raise InputError(f"it inflates to more than the limit of {MAX_SCAN_BYTES:,} bytes")
    return content


@compiled
def is_gap(byte: int) -> bool:
    return byte <= _COMMA and (byte in (_SPACE, _COMMA) or 9 <= byte <= 13)


@compiled
def read_number(text: Array, at: int) -> tuple[float, int]:
    """The number that starts at `at` and the place after it, or -1 for that if there is no number."""
    size, sign = len(text), 1.0
    if at < size and (text[at] == _MINUS or text[at] == _PLUS):
        sign = -1.0 if text[at] == _MINUS else 1.0
        at += 1
    digits, whole, exponent, fraction = 0, 0, 0, 0
    while at < size:
        if _ZERO <= text[at] <= _NINE:
            digits += 1
            if whole < 10**17:
                whole, exponent = 10 * whole + (text[at] - _ZERO), exponent - fraction
            else:
                exponent += 1 - fraction
        elif text[at] == _POINT and not fraction:
            fraction = 1
        else:
            break
        at += 1
    if not digits:
        if at + 3 <= size:
            word = (text[at] | _LOWER_CASE, text[at + 1] | _LOWER_CASE, text[at + 2] | _LOWER_CASE)
            if word == _NAN or word == _INF:  # noqa: SIM109
                return np.nan, at + 3
        return 0.0, -1
    if at < size and text[at] | _LOWER_CASE == _E:
        negative = at + 1 < size and text[at + 1] == _MINUS
        at += 2 if negative or (at + 1 < size and text[at + 1] == _PLUS) else 1
        began, power = at, 0
        while at < size and _ZERO <= text[at] <= _NINE:
            power, at = min(10 * power + (text[at] - _ZERO), 10_000), at + 1
        if at == began:
            return 0.0, -1
        exponent += -power if negative else power
    scale = _POWERS[min(abs(exponent), 308)]
    return sign * (whole / scale if exponent < 0 else whole * scale), at


@compiled
def _read_all(text: Array, at: int, values: Array) -> tuple[int, int]:
    """How many numbers were read, and where reading stopped."""
    count = 0
    while at < len(text):
        if is_gap(text[at]):
            at += 1
            continue
        value, after = read_number(text, at)
        if after < 0 or count == len(values) or (after < len(text) and not is_gap(text[after])):
            break
        values[count], count, at = value, count + 1, after
    return count, at
