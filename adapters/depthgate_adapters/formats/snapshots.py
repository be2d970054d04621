"""The RealSense Viewer's snapshots: NAME.raw, bare 16-bit pixels, and NAME_metadata.csv, their size and intrinsics."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate_adapters.files import read_text
from depthgate_adapters.formats.camera_file import MAX_BYTES, Values, number

_KEYS = {"resolution x": "width", "resolution y": "height", "fx": "fx", "fy": "fy", "ppx": "cx", "ppy": "cy"}
_LINE = re.compile(r'^[ \t"]*+([^,;\t"\n]++)"?[,;\t]([^\n]*)', re.MULTILINE)


def parse_snapshot(data: bytes, path: Path) -> tuple[Array, Values]:
    """The pixels, and their intrinsics under a camera file's keys."""
    metadata = _metadata_path(path)
    if not metadata.is_file():
        raise InputError(f"it has no {metadata.name} beside it, which the RealSense Viewer saves with a snapshot")
    try:
        fields = _fields(metadata)
        if fields.get("format", "Z16").upper() != "Z16":
            raise InputError(f"the snapshot is {fields['format']!r:.20}, and depth is Z16")
        if missing := [key for key in _KEYS if key not in fields]:
            raise InputError(f"it lacks {', '.join(missing)}")
        values = {ours: number(key, fields[key]) for key, ours in _KEYS.items()}
    except InputError as error:
        raise InputError(f"{metadata}: {error}") from error
    rows, columns = values["height"], values["width"]
    if not (rows.is_integer() and columns.is_integer() and rows > 0 and len(data) == 2 * rows * columns):
        raise InputError(f"it is truncated, or not {columns:g} x {rows:g} 16-bit pixels: it has {len(data):,} bytes")
    return np.frombuffer(data, "<u2").reshape(int(rows), int(columns)), values


def is_depth_snapshot(path: Path) -> bool:
    """Whether a .raw file is meant as depth. The Viewer saves its colour and infrared streams in the same way."""
    with suppress(InputError, OSError, KeyError):
        return _fields(_metadata_path(path))["format"].upper() == "Z16"
    return "depth" in path.name.lower()


def _metadata_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}_metadata.csv")


def _fields(metadata: Path) -> dict[str, str]:
    lines = _LINE.findall("\n".join(read_text(metadata, MAX_BYTES).splitlines()))
    return {key.strip().lower(): value.strip(' \t",;') for key, value in lines}
