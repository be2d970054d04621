"""A camera file: the depth unit, intrinsics and mounting of the depth images in its folder and below.

It is our own camera.json, or intrinsics as Open3D, ROS or the RealSense SDK write them.
"""

import json
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from depthgate.errors import InputError
from depthgate.frame import Camera, Frame
from depthgate_adapters.files import find_file, read_text
from depthgate_adapters.lens import Calibration

NAME = "camera.json"
NAMES = (NAME, "camera.yaml", "camera.yml")
TOOLS_NAMES = ("intrinsic.json", "intrinsics.json", "camera_intrinsic.json", "camera_info.yaml", "ost.yaml")
"""These may describe the colour camera, so they count only where there is none of NAMES."""
MAX_BYTES = 2**20
_SYNONYMS = {
    "ppx": "cx",
    "ppy": "cy",
    "image_width": "width",
    "image_height": "height",
    "intrinsic_matrix": "matrix",
    "camera_matrix": "matrix",
    "k": "matrix",
    "distortion_coefficients": "coeffs",
    "d": "coeffs",
    "model": "distortion_model",
}

Values = Mapping[str, Any]


def find_camera_file(image: Path) -> Path | None:
    """The nearest above the image as it was named or, failing that, above what it links to."""
    for names in (NAMES, TOOLS_NAMES):
        for locate in (os.path.abspath, os.path.realpath):
            for folder in Path(locate(image)).parents:
                for name in names:
                    if path := find_file(folder, name):
                        return path
    return None


def read_camera_file(path: Path) -> Values:
    """Its values under our own keys. `unit_optional` is set if it is in a tool's form, which seldom states one."""
    return _parse(read_text(path, MAX_BYTES), path.suffix.lower() == ".json")


def calibration_of(values: Values, shape: tuple[int, int], needs_unit: bool) -> Calibration:
    required = ("unit_mm", "fx", "fy") if needs_unit and not values.get("unit_optional") else ("fx", "fy")
    if missing := [key for key in required if key not in values]:
        raise InputError(f"it lacks {', '.join(missing)}")
    rows, columns = shape
    size = values.get("width", columns), values.get("height", rows)
    if size != (columns, rows):
        raise InputError(f"it describes {size[0]:g} x {size[1]:g} images, and this one is {columns} x {rows}")
    camera = Camera(values["fx"], values["fy"], values.get("cx", (columns - 1) / 2), values.get("cy", (rows - 1) / 2))
    return Calibration(camera, shape, str(values.get("distortion_model", "plumb_bob")), values.get("coeffs", ()))


def camera_text(frame: Frame) -> str:
    height, width = frame.depth.shape
    return json.dumps({"unit_mm": frame.unit_mm, **vars(frame.camera), "width": width, "height": height}) + "\n"


def number(key: str, value: Any) -> float:
    if isinstance(value, list | dict):
        raise InputError(f"{key} must be one number")
    try:
        return float(str(value))
    except ValueError:
        raise InputError(f"{key} must be a number, not {value!r:.40}") from None


@lru_cache(maxsize=16)
def _parse(text: str, is_json: bool) -> Values:
    document = _from_json(text) if is_json else _from_yaml(text)
    if not isinstance(document, dict):
        raise InputError(f"it must hold one {'JSON object' if is_json else 'YAML mapping'}")
    if isinstance(inner := document.get("intrinsic"), dict):  # Open3D's PinholeCameraParameters
        document |= inner
    given = _without_repeats([(_SYNONYMS.get(key, key), value) for key, value in document.items() if value is not None])
    keys = ("unit_mm", "fx", "fy", "cx", "cy", "width", "height", "rotate")
    values: dict[str, Any] = {key: number(key, given[key]) for key in keys if key in given}
    if "matrix" in given:
        values = _from_matrix(_numbers("the camera matrix", given["matrix"])) | values
    if "coeffs" in given:
        values["coeffs"] = _numbers("the distortion coefficients", given["coeffs"])
    if isinstance(given.get("distortion_model"), str):
        values["distortion_model"] = given["distortion_model"]
    if "depth_scale" in given and "unit_mm" not in values:
        scale = number("depth_scale", given["depth_scale"])
        values["unit_mm"] = round(1000 / scale if scale > 1 else 1000 * scale, 6)  # Open3D's, or RealSense's
    values["unit_optional"] = "matrix" in given or "ppx" in document
    return values


def _from_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from error


def _from_yaml(text: str) -> Any:
    """The first document, since `ros2 topic echo` prints one for each message."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        document = next(iter(YAML(typ="safe").load_all(text)), None)
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"it is not valid YAML: {' '.join(str(error).split()):.200}") from error
    return _without_repeats(list(document.items())) if isinstance(document, dict) else document


def _from_matrix(k: tuple[float, ...]) -> dict[str, float]:
    """ROS lists it by rows and Open3D by columns. Either way the other corner is zero."""
    if len(k) != 9 or k[8] != 1 or (any(k[6:8]) and (k[2] or k[5])):
        raise InputError("the camera matrix must be fx 0 cx, 0 fy cy, 0 0 1, by rows or by columns")
    return {"fx": k[0], "fy": k[4], "cx": k[2] or k[6], "cy": k[5] or k[7]}


def _numbers(what: str, value: Any) -> tuple[float, ...]:
    """From a list, a list of rows, or ROS's mapping of rows, cols and data."""
    rows = value.get("data") if isinstance(value, dict) else value
    if not isinstance(rows, list) or len(rows) > 16:
        raise InputError(f"{what} must be a list of up to 16 numbers")
    return tuple(number(f"each of {what}", item) for row in rows for item in (row if isinstance(row, list) else [row]))


def _without_repeats(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        earlier = values.setdefault(str(key).strip().lower(), value)
        if earlier is not value and (isinstance(value, list | dict) or earlier != value):
            raise InputError(f"it gives {key!r} twice")
    return values
