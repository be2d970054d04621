"""VRML 1.0 and 2.0: the face sets and point sets of a scene, with their transforms applied."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.geometry.rigid import compose, transform
from depthgate.geometry.surface import Surface, check_point_count, fan_triangles, joined
from depthgate_adapters.formats.text import inflate, numbers

MAX_TOKENS = 500_000
MAX_NESTING = 64
MAX_SHAPES = 5000
# A list of numbers is found by its first character, and not read unless it is geometry.
_TOKEN = re.compile(rb'(?P<list>\[[\s,]*+(?=[-+.0-9\]]))|"(?:[^"\\]|\\.)*+"?|[{}\[\]]|[^\s,{}\[\]"]+', re.DOTALL)
_COMMENT = re.compile(rb"#[^\r\n]*")
_STRING_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|#[^\r\n]*', re.DOTALL)
_NUMERIC = re.compile(rb"[-+.0-9]")
_TRANSFORMS = (b"Transform", b"Translation", b"Rotation", b"Scale", b"MatrixTransform")
_SHAPES = (b"IndexedFaceSet", b"PointSet")


@dataclass
class _Node:
    kind: bytes
    spans: dict[bytes, tuple[int, int]] = field(default_factory=dict)
    """Where in the text each numeric field is."""
    children: list["_Node"] = field(default_factory=list)


def parse_vrml(data: bytes) -> Surface:
    text = inflate(data).removeprefix(b"\xef\xbb\xbf")
    if not text[:64].lstrip().startswith(b"#VRML"):
        raise InputError("it is truncated, or not a VRML file: it must start with #VRML")
    start = _COMMENT.match(text, text.index(b"#")).end()  # type: ignore[union-attr]
    is_version_1 = b"V1" in text[:start]
    if text.find(b"#", start) >= 0:
        text, start = _STRING_OR_COMMENT.sub(rb"\1", text) if b'"' in text else _COMMENT.sub(b"", text), 0
    parts: list[Surface] = []
    total = 0
    for shape, coordinates, pose in _shapes(text, _tree(text, start), np.eye(4), None, is_version_1):
        own = _field(text, coordinates, b"point")
        if len(own) % 3:
            raise InputError(f"it is damaged: {len(own):,} coordinates do not make whole points")
        corners = np.append(_field(text, shape, b"coordIndex"), -1)
        ends = np.flatnonzero(corners == -1)
        starts = np.append(0, ends[:-1] + 1)
        if len(own):
            with np.errstate(all="ignore"):
                part = Surface(transform(pose, own.reshape(-1, 3)), fan_triangles(corners, starts, ends - starts))
            parts.append(part)
            check_point_count(total := total + len(part.points))
        if len(parts) > MAX_SHAPES:
            raise InputError(f"it has more than the limit of {MAX_SHAPES:,} shapes")
    if not parts:
        raise InputError("it is truncated, or has no IndexedFaceSet or PointSet with points")
    return joined(parts)


def format_vrml(points: Array, triangles: Array) -> bytes:
    point_lines = "%.3f %.3f %.3f,\n" * len(points) % tuple(points.ravel().tolist())
    face_lines = "%d, %d, %d, -1,\n" * len(triangles) % tuple(triangles.ravel().tolist())
    face_set = f"coord Coordinate {{ point [\n{point_lines}] }}\ncoordIndex [\n{face_lines}]"
    return f"#VRML V2.0 utf8\nShape {{ geometry IndexedFaceSet {{\n{face_set}\n}} }}\n".encode("ascii")


def _tree(text: bytes, at: int) -> _Node:
    stack, lists = [_Node(b"")], 0
    words = [b"", b"", b""]
    named: dict[bytes, _Node] = {}
    for _ in range(MAX_TOKENS):
        if (found := _TOKEN.search(text, at)) is None:
            if len(stack) > 1 or lists:
                raise InputError("it is truncated: a bracket is never closed")
            return stack[0]
        token, at, node = found[0], found.end(), stack[-1]
        if found["list"]:
            if (end := text.find(b"]", at)) < 0:
                raise InputError("it is truncated: a list of numbers is never closed")
            node.spans[words[-1]], at = (at, end), end + 1
        elif token == b"{":
            stack.append(_Node(words[-1]))
            node.children.append(stack[-1])
            if words[-3] == b"DEF":
                named[words[-2]] = stack[-1]
        elif token == b"}":
            stack.pop()
        elif token in (b"[", b"]"):
            lists += 1 if token == b"[" else -1
        elif words[-1] == b"USE" and token in named:
            if named[token].kind in (b"Shape", b"Group", b"Separator", *_TRANSFORMS, *_SHAPES):
                raise InputError("it repeats geometry with USE; export it as one mesh")
            node.children.append(_Node(named[token].kind, named[token].spans))
            words = [*words[1:], token]
        elif _NUMERIC.match(token) and words[-1] != b"DEF":
            node.spans[words[-1]] = (node.spans.get(words[-1], found.span())[0], at)
        else:
            words = [*words[1:], token]
        if not 0 < len(stack) <= MAX_NESTING:
            raise InputError(f"it is damaged: its braces do not pair, or nest deeper than the limit of {MAX_NESTING}")
    raise InputError(f"it has more than the limit of {MAX_TOKENS:,} words outside its lists of numbers")


def _shapes(
    text: bytes, parent: _Node, pose: Array, coordinates: _Node | None, is_version_1: bool
) -> Iterator[tuple[_Node, _Node, Array]]:
    """Each shape with its coordinates and pose. In VRML 1.0 these are earlier siblings; in 2.0, child and parents."""
    for node in parent.children:
        if node.kind == b"Coordinate3":
            coordinates = node
        elif node.kind in _SHAPES:
            if own := next((child for child in node.children if child.kind == b"Coordinate"), coordinates):
                yield node, own, pose
        else:
            inner = _transformed(pose, text, node) if node.kind in _TRANSFORMS else pose
            pose = inner if is_version_1 else pose
            yield from _shapes(text, node, inner, coordinates, is_version_1)


def _field(text: bytes, node: _Node, name: bytes, *default: float) -> Array:
    values = numbers(text, *node.spans[name]) if name in node.spans else np.array(default, np.float64)
    if default and (len(values) != len(default) or not (np.abs(values) < 1e12).all()):
        raise InputError(f"it is damaged: {name.decode()} must be {len(default)} numbers")
    return values


def _transformed(pose: Array, text: bytes, node: _Node) -> Array:
    def turn(name: bytes) -> Array:
        *axis, angle = _field(text, node, name, 0, 0, 1, 0)
        return Rotation.from_rotvec(np.array(axis) * angle / (np.linalg.norm(axis) or 1)).as_matrix()

    scale = _field(text, node, b"scale", 1, 1, 1) * _field(text, node, b"scaleFactor", 1, 1, 1)
    axes, centre = turn(b"scaleOrientation"), _field(text, node, b"center", 0, 0, 0)
    linear = turn(b"rotation") @ (axes * scale) @ axes.T
    own = compose(linear, _field(text, node, b"translation", 0, 0, 0) + centre - linear @ centre)
    with np.errstate(all="ignore"):
        return pose @ own @ _field(text, node, b"matrix", *np.eye(4).ravel()).reshape(4, 4).T
