"""The jobs of `large_gallery` with a million people. It has no targets, and takes 8 GB of disk and of memory."""

from collections.abc import Iterator
from dataclasses import replace

from large_gallery import lines
from line import Line


def measure(unit_ms: float) -> Iterator[Line]:
    return (replace(line, at_most=None) for line in lines(1_000_000))
