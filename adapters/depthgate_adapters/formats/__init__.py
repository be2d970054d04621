"""Scan files in, frames out."""

from pathlib import Path

from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate_adapters.files import naming, read_bytes
from depthgate_adapters.formats.images import depth_frame, parse_image, parse_npy
from depthgate_adapters.formats.suffixes import IMAGES, suffix_of

__all__ = ["read_frame"]


def read_frame(path: Path | str) -> Frame:
    """Any scan file as a frame. An InputError names the file and what is wrong with it."""
    path = Path(path)
    with naming(path):
        suffix = suffix_of(path.name)
        if suffix not in (*IMAGES, ".npy"):
            raise InputError("it is not a scan")
        return depth_frame((parse_npy if suffix == ".npy" else parse_image)(read_bytes(path)), path)
