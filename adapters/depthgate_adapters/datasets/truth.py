"""Ground truth that comes with a scan: landmarks in Bosphorus' .lm3 and .lm2 files, and occlusion masks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from depthgate.arrays import Array, Arrays
from depthgate.errors import InputError
from depthgate.geometry.rigid import invert, transform
from depthgate.scan import LANDMARKS
from depthgate_adapters.files import naming, read_bytes
from depthgate_adapters.formats import Reading

MAX_BYTES = 2**20
LABELS = {
    "brow_left": "Middle left eyebrow",
    "brow_right": "Middle right eyebrow",
    "eye_outer_left": "Outer left eye corner",
    "eye_inner_left": "Inner left eye corner",
    "eye_inner_right": "Inner right eye corner",
    "eye_outer_right": "Outer right eye corner",
    "nose_tip": "Nose tip",
    "nose_wing_left": "Left nose peak",
    "nose_wing_right": "Right nose peak",
    "mouth_left": "Left mouth corner",
    "lip_upper": "Upper lip outer middle",
    "mouth_right": "Right mouth corner",
    "lip_lower": "Lower lip outer middle",
    "chin": "Chin middle",
}
"""Bosphorus' label for each of ours that it has."""
_NAMES = {label.lower(): name for name, label in LABELS.items()} | {name: name for name in LANDMARKS}


def read_landmarks(path: Path, scan: Reading) -> Arrays:
    """The landmarks in the camera frame, by our names. An .lm3 has them on the scan's own axes."""
    with naming(path):
        data = read_bytes(path, MAX_BYTES)
        labelled = _lifted(parse_lm2(data), path, scan) if path.suffix.lower() == ".lm2" else parse_lm3(data)
    to_camera = invert(scan.frame.to_input)
    named = {_NAMES[label.lower()]: point for label, point in labelled.items() if label.lower() in _NAMES}
    return _sided_by_x({name: transform(to_camera, point * scan.unit_mm) for name, point in named.items()})


def _lifted(pixels: Arrays, path: Path, scan: Reading) -> Arrays:
    """For each place in the colour picture beside `path`, the nearest point of the scan."""
    if scan.surface is None or scan.surface.texture is None:
        raise InputError("landmarks in a picture need a .bnt scan, which says where its points are in the picture")
    with _picture(path.with_suffix(".png")) as picture:
        size = picture.size
    valid = np.isfinite(scan.surface.points).all(axis=1)
    points, places = scan.surface.points[valid], scan.surface.texture.reshape(2, -1).T[valid] * size
    return {label: points[np.argmin(np.square(places - pixel).sum(axis=1))] for label, pixel in pixels.items()}


def parse_lm3(data: bytes) -> Arrays:
    """Each label's x, y and z."""
    count, lines = _counted_lines(data)
    if len(lines) < 2 * count:
        raise InputError(f"it is truncated: it promises {count:,} landmarks and has {len(lines) // 2}")
    return {lines[2 * i]: _point(lines[2 * i + 1], 3) for i in range(count)}


def parse_lm2(data: bytes) -> Arrays:
    """Each label's column and row in the colour picture."""
    count, lines = _counted_lines(data)
    lines = [line for line in lines if not line.endswith(":")]
    if len(lines) < 2 * count:
        raise InputError(f"it is truncated: it promises {count:,} landmarks")
    return {label: _point(line, 2) for label, line in zip(lines[:count], lines[len(lines) - count :], strict=True)}


def format_lm3(points_mm: Arrays) -> str:
    lines = ["# 3D landmarks", "", f"{len(points_mm)} landmarks:"]
    for name, (x, y, z) in points_mm.items():
        lines += [LABELS.get(name, name), f"{x:.3f} {y:.3f} {z:.3f}"]
    return "\r\n".join(lines) + "\r\n"


def read_mask(path: Path, scan: Reading) -> Array:
    """A mask on the pixels of a depth image, or on the grid of a range scan, as a mask on the frame."""
    frame, surface = scan.frame, scan.surface
    with _picture(path) as picture:
        shape = frame.depth.shape[:: -1 if scan.rotate % 180 else 1] if surface is None else surface.grid
        if shape is None:
            raise InputError("a mask lies on the pixels of a depth image or range scan, and this scan has none")
        if picture.size != shape[::-1]:
            raise InputError(f"the mask is {picture.width} x {picture.height}, and its scan {shape[1]} x {shape[0]}")
        mask = np.asarray(picture.convert("L")) > 0
    if surface is None:
        return np.rot90(mask, -scan.rotate // 90)
    from scipy.spatial import cKDTree

    valid, seen = np.isfinite(surface.points).all(axis=1), frame.depth > 0
    tree = cKDTree(surface.points[valid] * scan.unit_mm, balanced_tree=False, compact_nodes=False)
    covered = np.zeros(seen.shape, bool)
    covered[seen] = mask.ravel()[valid][tree.query(transform(frame.to_input, frame.points_mm()[seen]), eps=0.5)[1]]
    return covered


@contextmanager
def _picture(path: Path) -> Iterator[Image.Image]:
    with naming(path):
        try:
            with Image.open(path, formats=("PNG", "TIFF", "BMP", "PPM")) as picture:
                yield picture
        except (SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"the picture is damaged ({error})") from error


def _counted_lines(data: bytes) -> tuple[int, list[str]]:
    """The number of landmarks, and the lines after it that are not blank."""
    lines = [line.strip() for line in data.decode("latin-1").splitlines() if line.strip()]
    for i, line in enumerate(lines):
        if found := re.fullmatch(r"([0-9]{1,9})(\s+(\w+\s+)?landmarks?\b.*)?", line, re.IGNORECASE):
            return int(found[1]), lines[i + 1 :]
    raise InputError("it is not a landmark file: no line reads like '22 landmarks:'")


def _point(line: str, size: int) -> Array:
    try:
        point = np.array(line.split(), dtype=np.float64)
        if point.shape == (size,) and np.isfinite(point).all():
            return point
    except ValueError:
        pass
    raise InputError(f"expected {size} coordinates, not {line!r:.60}")


def _sided_by_x(points: Arrays) -> Arrays:
    """Sources disagree on whose left is meant, so the pairs of points decide."""
    opposite = {
        name: name.replace("left", "right") if "left" in name else name.replace("right", "left") for name in points
    }
    pairs = [(name, other) for name, other in opposite.items() if "left" in name and other in points]
    if sum(points[left][0] - points[right][0] for left, right in pairs) > 0:
        return {opposite[name]: point for name, point in points.items()}
    return points
