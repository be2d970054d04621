"""A run's output folder. Its cache and pictures show faces, so only the user can read anything in it."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np

from depthgate.arrays import Arrays
from depthgate.errors import InputError

CACHE_FORMAT = 2


def private_folder(path: Path) -> Path:
    """A folder that is already there keeps its permissions."""
    if path.is_file():
        raise InputError(f"{path} is a file, and the results need a folder")
    if not path.is_dir():
        path.mkdir(mode=0o700, parents=True)
        (path / ".gitignore").write_text("*\n")
    return path


@contextmanager
def writing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """A file for the user alone, which appears whole or not at all."""
    partial, text = path.with_name(f"{path.name}.partial"), "b" not in mode
    partial.unlink(missing_ok=True)
    descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, mode, encoding="utf-8" if text else None, errors="replace" if text else None) as file:
        yield file
    partial.replace(path)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class Cache:
    """Arrays by key, in a run's folder. Without a folder nothing is kept."""

    def __init__(self, out: Path | None) -> None:
        self._folder = None if out is None else private_folder(private_folder(out) / "cache")
        self._salt = CACHE_FORMAT, version("depthgate")

    def get(self, key: str) -> Arrays | None:
        if self._folder is None:
            return None
        try:
            with (self._folder / f"{digest(self._salt, key)}.npz").open("rb") as file:
                return dict(np.load(file, allow_pickle=False))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None  # not there, or damaged: it is made again

    def put(self, key: str, arrays: Arrays) -> None:
        if self._folder is not None:
            with writing(self._folder / f"{digest(self._salt, key)}.npz", "wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
