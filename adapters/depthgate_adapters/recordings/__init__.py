"""Recorded depth streams."""

from collections.abc import Iterator
from pathlib import Path

from depthgate.errors import InputError
from depthgate_adapters.capture import Capture


def read_recording(path: Path, topic: str | None = None) -> Iterator[Capture]:
    raise InputError(f"{path}: recordings cannot be read")
