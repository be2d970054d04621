"""camera.json: the depth unit and intrinsics of the depth images in its folder and below."""

import json
import os
from pathlib import Path
from typing import Any

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Camera, Frame
from depthgate_adapters.files import find_file, read_text

NAME = "camera.json"
REQUIRED = ("unit_mm", "fx", "fy")
OPTIONAL = ("cx", "cy", "width", "height")
MAX_BYTES = 2**20


def find_camera_file(image: Path) -> Path:
    """The nearest camera.json above the image as it was named or, failing that, above what it links to."""
    for locate in (os.path.abspath, os.path.realpath):
        for folder in Path(locate(image)).parents:
            if path := find_file(folder, NAME):
                return path
    raise InputError(f'no {NAME} in its folder or above; write one such as {{"unit_mm": 1, "fx": 525, "fy": 525}}')


def calibrated(depth: Array, camera_file: Path) -> Frame:
    rows, columns = depth.shape
    try:
        values = _read(camera_file)
        size = values.get("width", columns), values.get("height", rows)
        if size != (columns, rows):
            raise InputError(f"it describes {size[0]:g} x {size[1]:g} images, and this one is {columns} x {rows}")
        cx, cy = values.get("cx", (columns - 1) / 2), values.get("cy", (rows - 1) / 2)
        return Frame(depth, Camera(values["fx"], values["fy"], cx, cy), values["unit_mm"])
    except InputError as error:
        raise InputError(f"{camera_file}: {error}") from error


def camera_text(frame: Frame) -> str:
    camera, (height, width) = frame.camera, frame.depth.shape
    values = (frame.unit_mm, camera.fx, camera.fy, camera.cx, camera.cy, width, height)
    return json.dumps(dict(zip(REQUIRED + OPTIONAL, values, strict=True))) + "\n"


def _read(path: Path) -> dict[str, float]:
    try:
        document = json.loads(read_text(path, MAX_BYTES), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from error
    if not isinstance(document, dict):
        raise InputError("it must hold one JSON object")
    if missing := [key for key in REQUIRED if document.get(key) is None]:
        raise InputError(f"it lacks {', '.join(missing)}")
    return {key: _number(key, document[key]) for key in REQUIRED + OPTIONAL if document.get(key) is not None}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if values.setdefault(key.strip().lower(), value) is not value and values[key.strip().lower()] != value:
            raise InputError(f"it gives {key!r} twice")
    return values


def _number(key: str, value: Any) -> float:
    try:
        return float(str(value))
    except ValueError:
        raise InputError(f"{key} must be a number, not {value!r:.40}") from None
