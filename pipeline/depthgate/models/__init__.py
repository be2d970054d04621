"""Model files: named arrays in a NumPy archive, with a format version and no pickle. The packaged ones lie here."""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from depthgate.arrays import Arrays
from depthgate.errors import ModelError

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class Model:
    arrays: Arrays
    digest: str
    """Of the file's bytes: templates made with another model are not comparable."""

    def part(self, name: str) -> Arrays:
        """The arrays saved under `name/`, without that prefix."""
        return {key.removeprefix(f"{name}/"): a for key, a in self.arrays.items() if key.startswith(f"{name}/")}

    def parts(self) -> dict[str, Arrays]:
        return {name: self.part(name) for name in dict.fromkeys(key.partition("/")[0] for key in self.arrays)}


def save_model(path: Path, kind: str, parts: dict[str, Arrays]) -> None:
    """Write the file whole or not at all. `kind` names what it is for, such as a method."""
    arrays: dict[str, Any] = {f"{part}/{key}": array for part, values in parts.items() for key, array in values.items()}
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, format=FORMAT_VERSION, kind=kind, **arrays)
    partial.replace(path)


def read_model(kind: str, path: Path | None = None) -> Model:
    """The model at `path`, or else the packaged one of that kind."""
    path = path or Path(__file__).with_name(f"{kind}.npz")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise ModelError(f"{path}: a model may unpack to at most {MAX_MODEL_BYTES >> 20} MiB")
        content = path.read_bytes()
        arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
        version, found = int(arrays.pop("format")), str(arrays.pop("kind"))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ModelError(f"{path}: not a readable depthgate model ({error})") from error
    if version > FORMAT_VERSION:
        raise ModelError(f"{path}: model format {version} is newer than this depthgate reads; upgrade depthgate")
    if found != kind:
        raise ModelError(f"{path}: this model is for {found}, not for {kind}")
    return Model(arrays, hashlib.sha256(content).hexdigest()[:16])
