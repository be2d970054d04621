"""Manifests: a CSV with a row for each scan, as people and spreadsheets save it."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from depthgate.errors import InputError
from depthgate_adapters.datasets.entries import ROLES, Entry
from depthgate_adapters.datasets.tables import Table
from depthgate_adapters.files import naming, read_text

COLUMNS = ("file", "person", "role", "condition", "session", "landmarks", "mask", "occluded", "nose_u", "nose_v")
MAX_BYTES = 256 * 2**20


def read_manifest(path: Path) -> list[Entry]:
    """Paths are relative to the manifest's folder. Cells in any other column go into `other_cells`."""
    entries: dict[Path, tuple[int, Entry]] = {}
    with naming(path):
        for line, cells in _rows(read_text(path, MAX_BYTES)):
            row = dict.fromkeys(COLUMNS, "") | dict(cells)
            try:
                entry = _entry(row, path.parent)
            except InputError as error:
                raise InputError(f"line {line}: {error}") from error
            first, earlier = entries.setdefault(entry.path, (line, entry))
            if earlier != entry:
                raise InputError(f"lines {first} and {line} list {row['file']!r} with different labels")
            if others := tuple((column, cell) for column, cell in cells if cell and column not in COLUMNS):
                entries[entry.path] = first, replace(earlier, other_cells=earlier.other_cells + others)
        if not entries:
            raise InputError("the manifest lists no scans")
        _refuse_near_names(entries)
    return [entry for _, entry in entries.values()]


def _rows(text: str) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """Each row under the header, with its line number."""
    table = Table(text, lambda header: "file" in header and "person" in header)
    if not table.header:
        raise InputError("no header row names the columns file and person")
    if repeated := [name for name in COLUMNS if table.header.count(name) > 1]:
        raise InputError(f"the header has the column {repeated[0]} twice")
    for line, cells, problem in table.rows():
        if problem is not None:
            raise InputError(f"line {line} {problem}")
        yield line, cells


def _entry(row: dict[str, str], folder: Path) -> Entry:
    for column in COLUMNS:
        if re.search(r"[\x00-\x08\x0a-\x1f]", row[column]):
            raise InputError(f"{column} has a line break or control character in it; is a quote left open?")
    for column in ("file", "person"):
        if not row[column]:
            raise InputError(f"{column} is blank")
    role = row["role"].lower() or None
    if role not in (*ROLES, None):
        raise InputError(f"role is {row['role']!r}; it must be {', '.join(ROLES)} or blank")
    file, landmarks, mask = (
        folder / os.path.normpath(row[column].replace("\\", "/")) if row[column] else None
        for column in ("file", "landmarks", "mask")
    )
    assert file is not None
    occluded, u, v = (_number(column, row[column]) for column in ("occluded", "nose_u", "nose_v"))
    if occluded is not None and not 0 <= occluded <= 1:
        raise InputError(f"occluded is a share from 0 to 1, not {row['occluded']}")
    nose = None if u is None or v is None else (u, v)
    person = " ".join(unicodedata.normalize("NFC", row["person"]).split())
    return Entry(file, person, role, row["condition"], row["session"], landmarks, mask, occluded, nose)


def _number(column: str, cell: str) -> float | None:
    if cell.lower() in ("", "na", "n/a", "#n/a", "nan", "null", "none", "-"):
        return None
    if column != "occluded" and re.fullmatch(r"[1-9],[0-9]{3}", cell):
        raise InputError(f"{column} is {cell!r}, where the comma could mark thousands or decimals; use a point")
    try:
        value = float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)
        if math.isfinite(value):
            return value
    except ValueError:
        pass
    raise InputError(f"{column} must be a number, not {cell!r}")


def _refuse_near_names(entries: dict[Path, tuple[int, Entry]]) -> None:
    """One person under two spellings would be scored as a stranger to themselves."""
    spellings: dict[str, tuple[int, str]] = {}
    for line, entry in entries.values():
        first, spelling = spellings.setdefault(entry.person.casefold(), (line, entry.person))
        if spelling != entry.person:
            raise InputError(
                f"line {first} has {spelling!r} and line {line} {entry.person!r}; spell each person one way"
            )
