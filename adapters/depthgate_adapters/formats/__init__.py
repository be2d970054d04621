"""Scan files in, frames out. Parsing (`parse_scan`) is kept apart from viewing (`orientation`)."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.geometry.surface import Surface
from depthgate_adapters.files import naming, read_bytes
from depthgate_adapters.formats.camera_file import Values
from depthgate_adapters.formats.depth_frames import depth_frame
from depthgate_adapters.formats.snapshots import parse_snapshot
from depthgate_adapters.formats.suffixes import CLOSED, RECORDINGS, SCANS, is_recording, suffix_of

__all__ = ["Reading", "parse_scan", "read_frame", "read_scan"]

# Imported on first use: a depth image has no need of the compiler.
_PARSERS = {
    "PNG": ("images", "parse_image", (".png",)),
    "TIFF": ("images", "parse_image", (".tif", ".tiff")),
    "NumPy": ("images", "parse_npy", (".npy",)),
    "OpenEXR": ("exr", "parse_exr", (".exr",)),
    "BNT": ("inspeck", "parse_bnt", (".bnt",)),
    "ABS": ("minolta", "parse_abs", (".abs", ".abs.gz")),
    "VRML": ("vrml", "parse_vrml", (".wrl", ".vrml")),
    "PLY": ("ply", "parse_ply", (".ply",)),
    "OBJ": ("wavefront", "parse_obj", (".obj",)),
    "STL": ("wavefront", "parse_stl", (".stl",)),
    "PCD": ("pcd", "parse_pcd", (".pcd",)),
    "glTF": ("gltf", "parse_gltf", (".gltf", ".glb")),
}
_KINDS = {suffix: kind for kind, (_, _, suffixes) in _PARSERS.items() for suffix in suffixes}
_SIGNATURE = re.compile(
    rb"(?P<PNG>\x89PNG)|(?P<TIFF>II\*\0\x08|MM\0\*\0)|(?P<NumPy>\x93NUMPY)|(?P<ABS>[0-9]+ +rows)|(?P<VRML>#VRML)"
    rb"|(?P<PLY>ply\s+format)|(?P<PCD># \.PCD)|(?P<JPEG>\xff\xd8\xff)|(?P<ZIP>PK\x03\x04)"
    rb"|(?P<OpenEXR>v/1\x01)|(?P<glTF>glTF[\x01\x02]\0)|(?P<HTML>\s*<(?i:!doctype|html))|(?P<LFS>version https://git-lfs)"
)
_TEXT_KINDS = ("ABS", "VRML", "PLY", "OBJ", "STL", "PCD", "glTF")
_UTF_16 = re.compile(rb"(?:\xff\xfe|\xfe\xff)?\0?(?:[\t-~]\0){8}")


@dataclass(frozen=True, eq=False)
class Reading:
    frame: Frame
    surface: Surface | None = None
    """What the file held, unless it was a depth image."""
    unit_mm: float = 1.0
    """Of the surface's coordinates."""
    rotate: int = 0
    """How many degrees clockwise a depth image was turned, by its camera file."""


def read_frame(path: Path | str) -> Frame:
    """Any scan file as a frame. An InputError names the file and what is wrong with it."""
    return read_scan(Path(path)).frame


def read_scan(path: Path) -> Reading:
    with naming(path):
        content, intrinsics = _parse(path)
        if not isinstance(content, Surface):
            frame, rotate = depth_frame(content, path, intrinsics, in_metres=suffix_of(path.name) == ".exr")
            return Reading(frame, rotate=rotate)
        from depthgate_adapters.formats.orientation import best_view

        view = best_view(content)
        return Reading(view.frame, content, view.unit_mm)


def parse_scan(path: Path) -> Surface | Array:
    """The file's points, or its pixels, as they are stored."""
    with naming(path):
        return _parse(path)[0]


def _parse(path: Path) -> tuple[Surface | Array, Values | None]:
    """Also the intrinsics, if the file has its own."""
    if suffix_of(path.name) == ".raw":
        return parse_snapshot(read_bytes(path), path)
    kind = _KINDS.get(suffix_of(path.name)) or _refuse(path)
    data = read_bytes(path)
    if (found := _SIGNATURE.match(data[:64])) and found.lastgroup != kind:
        actual = "a Git LFS pointer; run git lfs pull" if found.lastgroup == "LFS" else found.lastgroup
        raise InputError(f"it is mislabelled: its name says {kind}, but its content is {actual}")
    module, function, _ = _PARSERS[kind]
    parse = getattr(import_module(f"{__name__}.{module}"), function)
    try:
        content = parse(data, path) if kind == "glTF" else parse(data)
    except InputError as error:
        if kind in _TEXT_KINDS and _UTF_16.match(data):
            raise InputError("it is UTF-16 text; save it as UTF-8 or ASCII") from error
        raise
    if isinstance(content, np.ndarray) and content.ndim in (2, 3) and content.shape[-1] == 3:
        grid = (content.shape[0], content.shape[1]) if content.ndim == 3 else None
        return Surface(content.reshape(-1, 3), grid=grid), None
    return content[..., 0] if isinstance(content, np.ndarray) and content.shape[2:] == (1,) else content, None


def _refuse(path: Path) -> str:
    path.stat()
    if suffix_of(path.name) in CLOSED:
        raise InputError(
            "Minolta's own formats have no public specification; "
            "export the scan as VRML, OBJ or STL from the scanner's software"
        )
    if is_recording(path):
        raise InputError("it is a recording, not one scan; play it with depthgate run --replay")
    if path.is_dir():
        raise InputError("it is a folder, not one scan")
    raise InputError(f"its name is not that of a scan ({' '.join(SCANS)}) or a recording ({' '.join(RECORDINGS)})")
