"""What a result came from: a digest of the data, whether it is simulated, and whom the model was trained on."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from depthgate.errors import InputError
from depthgate.methods import BUILT_IN, split_name
from depthgate.models import read_model, save_model
from depthgate_adapters.datasets import MANIFEST, SIMULATED, Dataset, Entry
from depthgate_adapters.datasets.manifest import read_manifest
from depthgate_adapters.formats.camera_file import find_camera_file
from depthgate_adapters.formats.suffixes import SURFACES, suffix_of
from depthgate_evaluation.store import digest

TRAINED_ON = "trained-on"
"""The part of a model file that records its training people."""


def file_digest(path: Path | None) -> str | None:
    """SHA-256 of the content; None if there is no such file."""
    with suppress(OSError):
        if path is not None and path.is_file():
            return _content_digest(path.absolute(), (stat := path.stat()).st_size, stat.st_mtime_ns)
    return None


@lru_cache(1 << 16)
def _content_digest(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(1 << 10)
def _simulation(folder: Path, _stamp: int) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((folder / SIMULATED).read_bytes())["people"])
    with suppress(OSError, InputError):  # depthgate 0.1 left no mark, only the names in its manifest
        people = {entry.person for entry in read_manifest(folder / MANIFEST)}
        if all(re.fullmatch(r"sim-[0-9]{4}", person) for person in people):
            return ""
    return None


def _simulations(entries: Sequence[Entry]) -> list[str | None]:
    """For each scan, a name for its simulated group of people, which may be blank; None for any other scan."""
    marks: dict[Path, str | None] = {}

    def mark(folder: Path) -> str | None:
        if folder not in marks:
            marks[folder] = _simulation(folder, folder.stat().st_mtime_ns) if folder.is_dir() else None
            if marks[folder] is None and folder != folder.parent:
                marks[folder] = mark(folder.parent)
        return marks[folder]

    return [mark(entry.path.resolve().parent) for entry in entries]


def _camera(entry: Entry) -> Path | None:
    with suppress(InputError):
        return None if suffix_of(entry.path.name) in SURFACES else find_camera_file(entry.path)
    return None


def describe_data(dataset: Dataset, used: Sequence[Entry]) -> dict[str, Any]:
    """The digest covers the used scans' content, cameras and labels, but not their names, order or place."""
    rows = sorted(
        digest(e.person, e.role, e.condition, e.occluded, e.nose_px, [*map(file_digest, files)])
        for e in used
        for files in [(e.path, e.landmarks, e.mask, _camera(e))]
    )
    return {
        "path": str(dataset.root.absolute()),
        "kind": dataset.kind,
        "digest": digest(rows),
        "simulated": any(mark is not None for mark in _simulations(used)),
        "people": len({entry.person for entry in used}),
        "scans": len(used),
    }


def _identifiers(entries: Sequence[Entry], salt: str) -> list[tuple[str, str]]:
    """For each scan, salted hashes of what surely marks its person (its content), and of what may (the name).

    Every simulated dataset has the same names, so those are qualified by their group.
    """
    return [
        (digest(salt, file_digest(entry.path) or entry.path), digest(salt, mark, entry.person.casefold()))
        for entry, mark in zip(entries, _simulations(entries), strict=True)
    ]


def record_training(model: Path, kind: str, dataset: Dataset | None, used: Sequence[Entry]) -> None:
    """Add to a model file whom it was trained on. Their scans that were not used are listed too: they are the ones
    that a later test would use."""
    people, salt = {entry.person for entry in used}, os.urandom(16).hex() if used else ""
    theirs = [] if dataset is None else [entry for entry in dataset.entries if entry.person in people]
    scans, names = np.array(_identifiers(theirs, salt), "S32").reshape(-1, 2).T
    record = {"salt": np.array(salt), "scans": np.unique(scans), "names": np.unique(names)}
    mode = model.stat().st_mode
    save_model(model, kind, read_model(kind, model).parts() | {TRAINED_ON: record})
    model.chmod(mode)


def describe_model(method: str, model: Path | None, dataset: Dataset, tested: Collection[str]) -> dict[str, Any]:
    """With how many of the `tested` people it was trained on, by their scans or by name alone. None is unknown."""
    kind = split_name(method)[0]
    facts: dict[str, Any] = {"path": model and str(model), "digest": (file_digest(model) or "")[:16] or None}
    facts |= {"test_people_in_training": None, "test_names_in_training": None}
    if kind not in BUILT_IN:
        return facts
    stored = read_model(kind, model)
    facts["digest"] = stored.digest
    if stored.digest == read_model(kind).digest:
        return facts | {"test_people_in_training": 0, "test_names_in_training": 0}
    if not (record := stored.part(TRAINED_ON)):
        return facts
    entries = [entry for entry in dataset.entries if entry.person in tested]
    scans, names = ({*record[key].astype(str).tolist()} for key in ("scans", "names"))
    pairs = list(zip(entries, _identifiers(entries, str(record["salt"])), strict=True))
    sure = {entry.person for entry, (scan, _) in pairs if scan in scans}
    named = {entry.person for entry, (_, name) in pairs if name in names}
    return facts | {"test_people_in_training": len(sure), "test_names_in_training": len(named - sure)}


def warnings_of(summary: dict[str, Any]) -> list[str]:
    """What anyone who quotes an evaluation's figures must be told."""
    data, model, told = summary["data"], summary["model"], []
    if data["simulated"]:
        told.append("The scans are simulated. These figures are no result on real people, or on any database.")
    if count := model["test_people_in_training"]:
        told.append(
            f"The model was trained on {count:,} of the {data['people']:,} test people, so these figures are "
            "optimistic. Train and evaluate with the same --split to keep them apart."
        )
    if count := model["test_names_in_training"]:
        told.append(
            f"The model was trained on other scans under the names of {count:,} of the {data['people']:,} test "
            "people. If they are the same people, these figures are optimistic."
        )
    if model["path"] and model["test_people_in_training"] is None:
        told.append("The model does not record whom it was trained on. Check that it was not the test people.")
    return told
