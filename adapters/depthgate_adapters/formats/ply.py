"""PLY meshes and clouds, in text or binary of either byte order."""

import re
from dataclasses import dataclass, field

import numpy as np

from depthgate.arrays import Array
from depthgate.compiled import compiled
from depthgate.errors import InputError
from depthgate.geometry.surface import MAX_TRIANGLES, Surface, check_point_count, fan_triangles, triangles_from
from depthgate_adapters.formats.text import numbers

MAX_HEADER_BYTES = 2**16
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_SHORT_NAMES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_SIZED_NAMES = "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64 double"
_TYPES = {name: np.dtype(_SHORT_NAMES.get(name, name)) for name in [*_SHORT_NAMES, *_SIZED_NAMES.split()]}


@dataclass
class _Element:
    name: str
    count: int
    properties: dict[str, tuple[str | None, str]] = field(default_factory=dict)
    """The type of each property's length (None unless it is a list), and of its values."""


class _Body:
    """What follows the header. Places in it count bytes or, in a text file, numbers."""

    def __init__(self, data: bytes, start: int, order: str) -> None:
        self.order, self.is_text = order, order == "="
        self.units = numbers(data, start) if self.is_text else np.frombuffer(data, np.uint8, offset=start)

    def size(self, kind: str | None) -> int:
        return 0 if kind is None else 1 if self.is_text else _TYPES[kind].itemsize

    def values(self, kind: str) -> Array:
        """The value of this type that starts at each place."""
        if self.is_text:
            return self.units
        dtype = np.dtype(self.order + _TYPES[kind].str[1:])
        return np.ndarray(max(len(self.units) - dtype.itemsize + 1, 0), dtype, self.units, strides=(1,))


def parse_ply(data: bytes) -> Surface:
    header = re.match(
        rb"(?:\xef\xbb\xbf)?ply\s(.*?)\bend_header[ \t]*(?:\r\n|\n|\r)", data[:MAX_HEADER_BYTES], re.DOTALL
    )
    if header is None:
        raise InputError("it is truncated, or not a PLY file: it has no header from 'ply' to 'end_header'")
    order, elements = _header(header[1].decode("latin-1"))
    body, at, points, triangles = _Body(data, header.end(), order), 0, None, None
    for element in elements:
        names, start = list(element.properties), at
        sizes = np.array([[body.size(kind) for kind in kinds] for kinds in element.properties.values()], np.int64)
        wanted = next((i for i, name in enumerate(names) if name in ("vertex_indices", "vertex_index")), -1)
        has_lists = any(length for length, _ in element.properties.values())
        if element.name == "face" and (table := _triangle_table(body, at, element, sizes, wanted)) is not None:
            triangles, at = table
            continue
        if has_lists:
            at, starts, lengths = _walk_lists(body.units, at, element.count, sizes, wanted, order == ">")
        else:
            at += element.count * int(sizes.sum())
        if at > len(body.units):
            raise InputError(f"it is truncated: its header claims {element.count:,} of {element.name!a}")
        if element.name == "vertex":
            if has_lists or not {"x", "y", "z"} <= set(names):
                raise InputError("its vertices must have x, y and z, and no lists")
            places = {name: start + int(sizes[:i].sum()) for i, name in enumerate(names)}
            axes = [body.values(element.properties[axis][1])[places[axis] : at : int(sizes.sum())] for axis in "xyz"]
            with np.errstate(invalid="ignore"):
                points = np.stack(axes).T
        elif element.name == "face" and has_lists and wanted >= 0:
            kind = element.properties[names[wanted]][1]
            triangles = fan_triangles(body.values(kind), starts, lengths, body.size(kind))
    if points is None:
        raise InputError("it has no vertices")
    if body.is_text and at < len(body.units):
        raise InputError("it is damaged: it has more numbers than its header claims")
    return Surface(points, triangles)


def _triangle_table(body: _Body, at: int, faces: _Element, sizes: Array, wanted: int) -> tuple[Array, int] | None:
    """The triangles and where they end, if every row is one triangle: the rows are then alike, and need no walk."""
    kinds = list(faces.properties.values())
    if not faces.count or [i for i, (length, _) in enumerate(kinds) if length] != [wanted]:
        return None
    (length_kind, kind), (width, size) = kinds[wanted], sizes[wanted].tolist()
    stride, first = int(sizes.sum()) + 2 * size, at + int(sizes[:wanted].sum())
    if (end := at + faces.count * stride) > len(body.units) or (
        body.values(str(length_kind))[first:end:stride] != 3
    ).any():
        return None
    return triangles_from([body.values(kind)[first + width + k * size : end : stride] for k in range(3)]), end


def format_ply(points: Array, triangles: Array) -> bytes:
    faces = np.empty(len(triangles), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, triangles
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    lines += [f"property float {axis}" for axis in "xyz"]
    lines += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header", ""]
    return "\n".join(lines).encode("ascii") + points.astype("<f4").tobytes() + faces.tobytes()


def _header(text: str) -> tuple[str, list[_Element]]:
    order, elements = None, []
    for line in text.replace("\r", "\n").split("\n"):
        match line.split():
            case ["format", name, _] if name in _ORDERS:
                order = _ORDERS[name]
            case ["element", name, count] if re.fullmatch("[0-9]{1,18}", count):
                if name == "vertex":
                    check_point_count(int(count))
                elif int(count) > MAX_TRIANGLES:
                    raise InputError(f"it claims {int(count):,} of {name!a}; the limit is {MAX_TRIANGLES:,}")
                elements.append(_Element(name, int(count)))
            case ["property", "list", length, kind, name] if elements and {length, kind} <= set(_TYPES):
                elements[-1].properties[name] = (length, kind)
            case ["property", kind, name] if elements and kind in _TYPES and name not in elements[-1].properties:
                elements[-1].properties[name] = (None, kind)
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header is damaged at {line[:60]!a}")
    if order is None:
        raise InputError("its header is damaged: it has no format line")
    return order, elements


@compiled
def _walk_lists(
    units: Array, at: int, rows: int, sizes: Array, wanted: int, big_endian: bool
) -> tuple[int, Array, Array]:
    """Where an element with lists ends (past the body, if it is cut short), and each row's wanted list."""
    past = len(units) + 1
    starts, lengths = np.zeros(min(rows, past), np.int64), np.zeros(min(rows, past), np.int64)
    for row in range(rows):
        for column in range(len(sizes)):
            width, length = sizes[column, 0], 1.0
            if at + width >= past:
                return past, starts, lengths
            if width:
                length = 0.0
                for k in range(width):
                    length = 256 * length + units[at + (k if big_endian else width - 1 - k)]
                if not 0 <= length < past:
                    return past, starts, lengths
            if column == wanted:
                starts[row], lengths[row] = at + width, int(length)
            at += width + int(length) * sizes[column, 1]
    return at, starts, lengths
