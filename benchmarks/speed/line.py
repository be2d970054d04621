"""One measured figure, with its target if it has one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
