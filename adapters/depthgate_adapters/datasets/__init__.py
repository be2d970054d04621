"""Labelled collections of scans, in whatever layout they come."""

from pathlib import Path

from depthgate.errors import InputError
from depthgate_adapters.datasets import layouts
from depthgate_adapters.datasets.entries import Dataset, Entry
from depthgate_adapters.datasets.manifest import read_manifest
from depthgate_adapters.datasets.walk import find_scans
from depthgate_adapters.files import find_file, naming
from depthgate_adapters.formats.suffixes import RECORDINGS, SCANS, suffix_of

__all__ = ["Dataset", "Entry", "find_scans", "open_dataset"]

MANIFEST = "manifest.csv"
SIMULATED = "simulated.json"
"""Marks a folder that the simulator wrote."""
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def open_dataset(path: Path | str, pattern: str | None = None) -> Dataset:
    """A manifest, or a folder, which is labelled by the first of these that applies:

    `pattern`, its manifest.csv, a published database's naming, or a folder for each person.
    """
    path = Path(path)
    with naming(path):
        if not path.is_dir():
            if pattern is not None:
                raise InputError("a pattern labels the scans in a folder, and this is not a folder")
            _refuse_other_files(path)
            return Dataset("manifest", path.parent, read_manifest(path))
        if pattern is None and (manifest := find_file(path, MANIFEST)):
            return Dataset("manifest", path, read_manifest(manifest))
        scans = list(find_scans(path))
        if not scans:
            raise InputError("there are no scans in this folder")
        if pattern is not None:
            return Dataset("pattern", path, layouts.by_pattern(path, scans, pattern))
        kind, entries = layouts.database(scans) or ("folders", layouts.by_folder(path, scans))
        return Dataset(kind, path, entries)


def _refuse_other_files(path: Path) -> None:
    path.stat()
    if path.suffix.lower() in WORKBOOKS:
        raise InputError("it is a workbook; save it as CSV in UTF-8")
    if suffix_of(path.name) in (*SCANS, *RECORDINGS):
        raise InputError("it is one scan or recording; give a manifest, or a folder of people")
