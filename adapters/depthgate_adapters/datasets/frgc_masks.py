"""FRGC v2's own ROC masks for experiment 3, which say which pairs of scans count."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate_adapters.datasets.entries import Dataset, Entry
from depthgate_adapters.files import naming, read_bytes
from depthgate_adapters.formats.suffixes import stem_of

TARGET_LIST = "FRGC_Exp_2.0.3_Target.xml"
_SIZE_LINE = re.compile(rb"^MB ([0-9]{1,9}) ([0-9]{1,9}) (?:xV4\x12|\x124Vx)\r?\n", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class RocMasks:
    entries: list[Entry]
    """In the order of the masks' rows and columns."""
    masks: dict[str, Array]
    """By name (I, II, III), queries x targets: 0xFF for a genuine pair, 0x7F for an impostor, 0 if unused."""


def roc_masks(dataset: Dataset) -> RocMasks | None:
    """From a BEE_DIST folder in the dataset's folder or up to three above it. None if there is none."""
    root = Path(os.path.abspath(dataset.root))  # noqa: PTH100 (without following links)
    places = [root, *root.parents[:3]] if dataset.kind == "frgc" else []
    bee = next((place / "BEE_DIST" for place in places if (place / "BEE_DIST").is_dir()), None)
    if bee is None:
        return None
    files = {f.stem.removeprefix("mask"): f for f in sorted(bee.rglob("Experiment3/output/maskI*.mtx"))}
    target_list = min(bee.rglob(TARGET_LIST), default=None)
    if not files or target_list is None:
        return None
    entries = _in_listed_order(target_list, dataset)
    return RocMasks(entries, {name: _read_mask(file, len(entries)) for name, file in files.items()})


def _in_listed_order(target_list: Path, dataset: Dataset) -> list[Entry]:
    """A signature may cite a picture and a scan, or an .sfi file that stands for the scan: its stem decides."""
    by_stem, entries = {stem_of(entry.path.name): entry for entry in dataset.entries}, []
    with naming(target_list):
        text = read_bytes(target_list).decode("latin-1")
        for signature in re.split(r"<(?:complex-)?biometric-signature\s", text)[1:]:
            stems = [
                stem_of(name) for name in re.findall(r"""file-name\s*=\s*["'](?:[^"']*[/\\])?([^"']*)""", signature)
            ]
            found = [by_stem[stem] for stem in stems if stem in by_stem]
            if not found:
                raise InputError(f"it lists {' '.join(stems) or 'a signature'}, which is not among the dataset's scans")
            entries.append(found[0])
    return entries


def _read_mask(path: Path, size: int) -> Array:
    with naming(path):
        data = read_bytes(path)
        header = _SIZE_LINE.search(data[:4096])
        if header is None or (int(header[1]), int(header[2])) != (size, size):
            raise InputError(f"it is not a BEE mask of {size:,} x {size:,}, the length of {TARGET_LIST}")
        if len(data) < header.end() + size * size:
            raise InputError("it is truncated")
        return np.frombuffer(data, np.uint8, size * size, header.end()).reshape(size, size)
