"""Ground truth that comes with a scan: landmarks in Bosphorus' .lm3 and .lm2 files, and occlusion masks."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from depthgate.arrays import Array, Arrays
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.geometry.rigid import invert, transform
from depthgate.scan import LANDMARKS
from depthgate_adapters.files import naming, read_bytes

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


def read_landmarks(path: Path, frame: Frame) -> Arrays:
    """The points of an .lm3 file (millimetres on the scan's axes) in the camera frame, by our names."""
    with naming(path):
        labelled = parse_lm3(read_bytes(path, MAX_BYTES))
    to_camera = invert(frame.to_input)
    points = {_NAMES[key]: transform(to_camera, p) for label, p in labelled.items() if (key := label.lower()) in _NAMES}
    return _sided_by_x(points)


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


def read_mask(path: Path, frame: Frame) -> Array:
    rows, columns = frame.depth.shape
    with naming(path):
        try:
            with Image.open(path) as image:
                if image.size != (columns, rows):
                    raise InputError(f"the mask is {image.width} x {image.height}, and its frame {columns} x {rows}")
                return np.asarray(image.convert("L")) > 0
        except (SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"the mask is damaged ({error})") from error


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
