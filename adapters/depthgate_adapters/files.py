"""Opening users' files: size limits, and errors that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from depthgate.errors import InputError

MAX_SCAN_BYTES = 256 * 2**20


class FileError(InputError):
    """An InputError whose message already names its file."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Whatever is wrong with the input in this block is reported as being wrong with `path`."""
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from error


def read_bytes(path: Path, limit: int = MAX_SCAN_BYTES) -> bytes:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError("it is a folder or a device, not a file")
    if size == 0:
        raise InputError("the file is empty")
    if size > limit:
        raise InputError(f"the file has {size:,} bytes; the limit is {limit:,}")
    return path.read_bytes()


def read_text(path: Path, limit: int) -> str:
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start} is not UTF-8; save the file as UTF-8 text") from error
    if "\0" in text:
        raise InputError("the file is not UTF-8; save it as UTF-8 text")
    return text


def find_file(folder: Path, name: str) -> Path | None:
    """The file of that lower-case name, also as Windows users spell it. The folder is not listed: it may be huge."""
    stem, _, suffix = name.partition(".")
    spellings = (name, name.capitalize(), name.upper(), f"{stem}.{suffix.upper()}")
    return next((path for spelling in spellings if (path := folder / spelling).is_file()), None)
