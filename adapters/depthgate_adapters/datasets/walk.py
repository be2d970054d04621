"""Finding the scans in a folder, among their companions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from depthgate_adapters.files import naming
from depthgate_adapters.formats.images import DEPTH_MODES
from depthgate_adapters.formats.snapshots import is_depth_snapshot
from depthgate_adapters.formats.suffixes import CLOSED, IMAGES, SCANS, SURFACES, is_recording, stem_of, suffix_of

LITTER = frozenset({"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found"})
PICTURE_WORD = re.compile(r"(?<![a-z])(colou?r|rgba?|texture|photo|picture|preview|thumb(nail)?|mask|ir)s?(?![a-z])")


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]+)", name.lower())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def find_scans(path: Path | str, recordings: bool = False) -> Iterator[Path]:
    """A file itself, or the scans under a folder in natural order; with `recordings`, those as well.

    A damaged scan is listed, so that reading it reports the damage. Only one folder's names are held at a time.
    """
    path = Path(path)
    if path.is_dir():
        yield from _walk(path, recordings, frozenset())
    else:
        yield path


def subfolders(folder: Path) -> list[Path]:
    """In natural order, without hidden ones and a system's litter."""
    names = [item.name for item in folder.iterdir() if item.is_dir() and _is_listed(item.name)]
    return [folder / name for name in sorted(names, key=natural_order)]


def _is_listed(name: str) -> bool:
    return name[0] != "." and name not in LITTER


def _walk(folder: Path, recordings: bool, above: frozenset[Path]) -> Iterator[Path]:
    if recordings and is_recording(folder):
        yield folder
        return
    if (real := folder.resolve()) in above:  # a link back up the tree
        return
    with naming(folder), os.scandir(folder) as listing:
        is_folder = {item.name: item.is_dir() for item in listing if _is_listed(item.name)}
    has_surfaces = any(suffix_of(name) in SURFACES for name in is_folder)
    stems = {stem_of(name) for name in is_folder if suffix_of(name) in SCANS}
    others = {
        stem_of(name) for name in is_folder if suffix_of(name) in (*SURFACES, ".npy", ".tif", ".tiff", ".exr", ".raw")
    }
    for name in sorted(is_folder, key=natural_order):
        path, suffix, stem = folder / name, suffix_of(name), stem_of(name)
        if is_folder[name]:
            yield from _walk(path, recordings, above | {real})
        elif suffix in IMAGES:
            named_so = PICTURE_WORD.search(f"{real.name}/{stem}".lower()) or (suffix == ".png" and stem in others)
            if not ((has_surfaces or named_so) and is_picture(path)):
                yield path
        elif suffix == ".raw":
            yield from [path] if is_depth_snapshot(path) else []
        elif suffix in SCANS or (suffix in CLOSED and stem not in stems) or (recordings and is_recording(path)):
            yield path


def is_picture(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.mode not in DEPTH_MODES
    except (OSError, ValueError, Image.DecompressionBombError):
        return False
