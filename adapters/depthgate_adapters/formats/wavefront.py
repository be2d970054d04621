"""OBJ and STL. In text, both are lines that start with a keyword."""

import re

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled_in_place
from depthgate.errors import InputError
from depthgate.geometry.surface import MAX_POINTS, MAX_TRIANGLES, Surface, check_point_count, fan_triangles
from depthgate_adapters.formats.text import LINE_FEED, byte_at, is_gap, not_a_number, read_digits, read_number

STL_HEADER_BYTES = 84
STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_RETURN, _HASH, _BACKSLASH, _FACE, _SPACE, _TAB, _MINUS, _PLUS = b"\r#\\f \t-+"
_DECLARED = re.compile(rb"^# *(?:(Vertices|Faces): *([0-9]{1,18})) *\r?$", re.MULTILINE)


def parse_obj(data: bytes) -> Surface:
    data = data.removeprefix(b"\xef\xbb\xbf")
    points, corners, sizes = _keyword_lines(data, b"v")
    if not len(points):
        raise InputError("it is truncated, or not an OBJ file: it has no vertices")
    only_triangles = len(sizes) and (sizes == 3).all()
    surface = Surface(
        points, corners.reshape(-1, 3) if only_triangles else fan_triangles(corners, np.cumsum(sizes) - sizes, sizes)
    )
    for what, count in _DECLARED.findall(data[:1024]):
        if int(count) > (
            len(points) if what == b"Vertices" else 0 if surface.triangles is None else len(surface.triangles)
        ):
            raise InputError(f"it is truncated: its first lines claim {int(count):,} {what.decode().lower()}")
    if _stops_short(data, surface, sizes):
        raise InputError("it is truncated: it stops in the middle of a line")
    return surface


def parse_stl(data: bytes) -> Surface:
    count = int.from_bytes(data[STL_HEADER_BYTES - 4 : STL_HEADER_BYTES], "little")
    expected = STL_HEADER_BYTES + count * STL_FACET.itemsize
    if len(data) != expected and b"solid" in data[:80].lower() and b"\0" not in data[:1024]:
        if b"endsolid" not in data[-1024:].lower():
            raise InputError("it is truncated: it does not end with 'endsolid'")
        points = _keyword_lines(data if b"vertex" in data[:1024] else data.lower(), b"vertex")[0]
        if len(points) % 3:
            raise InputError("it is damaged: a facet does not have three vertices")
    else:
        if len(data) < expected:
            raise InputError(f"it is truncated, or not an STL file: it claims {count:,} facets in {len(data):,} bytes")
        check_point_count(3 * count)
        points = np.frombuffer(data, STL_FACET, count, STL_HEADER_BYTES)["corners"].reshape(-1, 3)
    return Surface(points, np.arange(len(points), dtype=np.int32).reshape(-1, 3))


def _stops_short(data: bytes, surface: Surface, sizes: Array) -> bool:
    """OBJ states no counts. A last line without a line break is suspect if the rest does not look complete."""
    if data[-1] in b"\r\n":
        return False
    *earlier, last = data[-4096:].splitlines()
    if last.startswith(b"#"):
        return False
    if surface.triangles is not None:
        return _face_cut_short(last.split(), surface.points, surface.triangles)
    shapes = [(len(line.split()), len(line.rstrip().rpartition(b".")[2])) for line in [last, *earlier[1:]]]
    return len(shapes) > 1 and shapes[0] < min(shapes[1:])


def _face_cut_short(words: list[bytes], points: Array, triangles: Array) -> bool:
    """A cut leaves too few corners, a last one unlike the first, or an index that has lost digits and lies far off."""
    if words[:1] != [b"f"]:
        return False
    if len(words) < 4 or words[-1].count(b"/") != words[1].count(b"/") or words[-1].endswith(b"/"):
        return True
    if len(words[-1]) >= max(map(len, words[1:-1])) or np.bincount(triangles.ravel(), minlength=len(points)).all():
        return False
    with np.errstate(all="ignore"):
        corners = points[triangles[-1000:]]
        longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
        return bool(longest[-1] > 3 * np.percentile(longest, 90))


def _keyword_lines(data: bytes, keyword: bytes) -> tuple[Array, Array, Array]:
    """The vertices, every face's corners in one list, and each face's size."""
    points = np.empty((min(len(data) // 7 + 1, MAX_POINTS), 3))
    corners = np.empty(min(len(data) // 2 + 1, 3 * MAX_TRIANGLES), np.int32)
    sizes = np.empty(min(len(data) // 2 + 1, MAX_TRIANGLES), np.int32)
    text = np.frombuffer(data, np.uint8)
    at, vertices, used, faces = _read_lines(text, np.frombuffer(keyword, np.uint8), points, corners, sizes)
    if at < 0:
        raise InputError(f"it has more than the limit of {MAX_POINTS:,} vertices or {MAX_TRIANGLES:,} faces")
    if at <= len(data):
        raise not_a_number(data, at)
    return points[:vertices], corners[:used], sizes[:faces]


@compiled_in_place
def _ends_line(byte: int) -> bool:
    return (byte == LINE_FEED) | (byte == _RETURN)


@compiled_in_place
def _next_word(text: Array, at: int) -> int:
    """Past the blanks, and past a line break that a backslash continues. A comma may be a decimal one: it stops."""
    while True:
        byte = byte_at(text, at)
        if (byte == _SPACE) | (byte == _TAB):
            at += 1
        elif byte == _BACKSLASH and at + 2 < len(text) and _ends_line(byte_at(text, at + 1)):
            at += 2 + (byte_at(text, at + 2) == LINE_FEED)
        else:
            return at


@compiled_in_place
def _read_lines(text: Array, keyword: Array, points: Array, corners: Array, sizes: Array) -> tuple[int, int, int, int]:
    """Where a number was missing (past the text if nowhere, -1 if the arrays are full), and how much was filled."""
    at, vertices, used, faces = 0, 0, 0, 0
    while at < len(text):
        at, same = _next_word(text, at), 0
        while same < len(keyword) and byte_at(text, at + same) == keyword[same]:
            same += 1
        if same == len(keyword) and is_gap(byte_at(text, at + same)):
            if vertices == len(points):
                return -1, 0, 0, 0
            at += same
            for axis in range(3):
                at = _next_word(text, at)
                points[vertices, axis], after = read_number(text, at)
                if after < 0 or not (is_gap(byte_at(text, after)) or byte_at(text, after) == _HASH):
                    return at, 0, 0, 0
                at = after
            vertices += 1
        elif at + 1 < len(text) and byte_at(text, at) == _FACE and is_gap(byte_at(text, at + 1)):
            at, began = _next_word(text, at + 1), used
            while not (_ends_line(byte_at(text, at)) or byte_at(text, at) == _HASH):
                first = byte_at(text, at)
                index, _, after = read_digits(text, at + ((first == _MINUS) | (first == _PLUS)), 0)
                if not 1 <= index < 2**31:
                    return at, 0, 0, 0
                if used == len(corners):
                    return -1, 0, 0, 0
                corners[used], used, at = vertices - index if first == _MINUS else index - 1, used + 1, after
                while not is_gap(byte_at(text, at)):  # the indices of its texture and normal
                    at += 1
                at = _next_word(text, at)
            if faces == len(sizes):
                return -1, 0, 0, 0
            sizes[faces], faces = used - began, faces + 1
        while not _ends_line(byte_at(text, at)):
            at += 1
        at += 1
    return len(text) + 1, vertices, used, faces
