"""Folders whose file names carry the labels: the published databases, a user's pattern, and a folder per person."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from depthgate.errors import InputError
from depthgate_adapters.datasets.entries import ROLES, Entry
from depthgate_adapters.formats.suffixes import stem_of

BOSPHORUS = re.compile(r"(bs[0-9]{3,})_([A-Z]+)_([0-9A-Z]+)_[0-9]+", re.IGNORECASE)
FRGC = re.compile(r"([0-9]{5})d([0-9]+)", re.IGNORECASE)
FRGC_SEASONS = ("Spring2003", "Fall2003", "Spring2004")
UMB = re.compile(r"[0-9]{6}_([0-9]{4})_[MF]_([A-Z]{2})_([FO])(_.*)?", re.IGNORECASE)
UMB_EXPRESSIONS = {"NE": "neutral", "SM": "smile", "BO": "bored", "AN": "angry"}


def bosphorus(scans: list[tuple[Path, re.Match[str]]]) -> list[Entry]:
    """The condition is CLASS_CODE, as in O_EYE. Each person's first neutral scan is the gallery."""
    entries = [
        _with_truth(Entry(path, name[1].lower(), condition=f"{name[2]}_{name[3]}".upper()))
        for path, name in scans
        if name[2].upper() != "IGN"
    ]
    return _first_is_gallery(entries, lambda entry: entry.condition == "N_N")


def frgc(scans: list[tuple[Path, re.Match[str]]]) -> list[Entry]:
    """Spring 2003 is for training, if there are other seasons. Each person's earliest other scan is the gallery."""
    dated = []
    for path, name in scans:
        folder = path.absolute().parent.name.lower()
        when = next((i for i, season in enumerate(FRGC_SEASONS) if folder.startswith(season.lower())), -1)
        session = FRGC_SEASONS[when] if when >= 0 else ""
        entry = _with_truth(Entry(path, name[1], condition=session, session=session))
        dated.append(((name[1], when, int(name[2])), entry))
    entries = [entry for _, entry in sorted(dated, key=lambda pair: pair[0])]
    if any(entry.session != FRGC_SEASONS[0] for entry in entries):
        entries = [replace(entry, role="train") if entry.session == FRGC_SEASONS[0] else entry for entry in entries]
    return _first_is_gallery(entries, lambda entry: True)


def umb(scans: list[tuple[Path, re.Match[str]]]) -> list[Entry]:
    """The condition is `occluded` or the expression. Each person's first clear neutral scan is the gallery."""
    entries = [
        Entry(path, name[1], condition="occluded" if name[3] in "Oo" else UMB_EXPRESSIONS.get(name[2].upper(), name[2]))
        for path, name in scans
    ]
    return _first_is_gallery([*map(_with_truth, entries)], lambda entry: entry.condition == "neutral")


DATABASES = {"bosphorus": (BOSPHORUS, bosphorus), "frgc": (FRGC, frgc), "umb": (UMB, umb)}


def database(scans: list[Path]) -> tuple[str, list[Entry]] | None:
    """The published database whose naming most of the scans follow, and those scans."""
    for kind, (naming, label) in DATABASES.items():
        named = [(path, name) for path in scans if (name := naming.fullmatch(stem_of(path.name)))]
        if 2 * len(named) > len(scans):
            return kind, label(named)
    return None


def by_pattern(root: Path, scans: list[Path], pattern: str) -> list[Entry]:
    """`pattern` is a regular expression that is searched for in each scan's path below the root."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(f"the pattern is not a regular expression: {error}") from error
    if "person" not in expression.groupindex or set(expression.groupindex) - {"person", "role", "condition", "session"}:
        raise InputError("the pattern needs a group (?P<person>...), and may have role, condition and session")
    entries = []
    for path in scans:
        relative = path.relative_to(root).as_posix()
        found = expression.search(relative)
        if found is None or not found["person"]:
            raise InputError(f"the pattern finds no person in {relative}")
        labels = found.groupdict("")
        role = labels.get("role", "").lower() or None
        if role not in (*ROLES, None):
            raise InputError(f"the pattern gives {relative} the role {role!r}; it must be {', '.join(ROLES)}")
        condition, session = labels.get("condition", ""), labels.get("session", "")
        entries.append(_with_truth(Entry(path, labels["person"], role, condition, session)))
    return entries


def by_folder(root: Path, scans: list[Path]) -> list[Entry]:
    if loose := [path.name for path in scans if path.parent == root]:
        raise InputError(f"{loose[0]} is in no person's folder; use a folder for each person, a manifest or a pattern")
    return [_with_truth(Entry(path, path.relative_to(root).parts[0])) for path in scans]


def _with_truth(entry: Entry) -> Entry:
    """With the landmarks and the mask that lie beside its scan, under the same name."""
    mask = entry.path.with_name(f"{stem_of(entry.path.name)}.mask.png")
    return replace(entry, landmarks=_landmarks(entry.path), mask=mask if mask.is_file() else None)


def _landmarks(scan: Path) -> Path | None:
    lm3, lm2, picture = (scan.with_name(stem_of(scan.name) + suffix) for suffix in (".lm3", ".lm2", ".png"))
    return lm3 if lm3.is_file() else lm2 if scan.suffix == ".bnt" and lm2.is_file() and picture.is_file() else None


def _first_is_gallery(entries: list[Entry], suits: Callable[[Entry], bool]) -> list[Entry]:
    firsts = {entry.person: entry for entry in reversed(entries) if entry.role is None and suits(entry)}
    return [
        replace(entry, role=entry.role or ("gallery" if firsts.get(entry.person) is entry else "probe"))
        for entry in entries
    ]
