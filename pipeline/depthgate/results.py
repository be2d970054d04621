"""What the pipeline says about a scan or an approach."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Outcome(StrEnum):
    MATCH = "match"
    UNKNOWN = "unknown"
    """A good view, of nobody enrolled."""
    UNSURE = "unsure"
    """Too little seen to tell."""
    NO_FACE = "no_face"
    ERROR = "error"


@dataclass(frozen=True)
class Candidate:
    person: str
    score: float


@dataclass(frozen=True)
class ScaleReading:
    """How far a sensor seems to be off, going by one enrolled person's face."""

    person: str
    errors: tuple[float, float]
    """Of the focal length and of depth: 0.03 is 3% too large."""
    precision: tuple[float, float, float, float]
    """The inverse of their covariance, row by row."""

    @property
    def usable(self) -> bool:
        """Its numbers are finite and in range, and its precision is that of a covariance."""
        first, above, below, last = self.precision
        bounded = all(abs(each) < 1 for each in self.errors) and all(abs(each) < 1e12 for each in self.precision)
        return bounded and min(first, last) >= 0 and (above + below) ** 2 / 4 <= first * last * (1 + 1e-6)


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str
    person: str | None = None
    """None unless the outcome is a match."""
    candidates: tuple[Candidate, ...] = ()
    """Best first. A candidate is not an identification: only `person` is."""
    nose_mm: tuple[float, float, float] | None = None
    """On the input's own axes."""
    occluded: float | None = None
    timings_ms: dict[str, float] = field(default_factory=dict)
    """By stage, and `total`."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for JSON or msgpack."""
        candidates = [dict(vars(candidate)) for candidate in self.candidates]
        return vars(self) | {"outcome": self.outcome.value, "candidates": candidates, "timings_ms": {**self.timings_ms}}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Result":
        nose = values["nose_mm"]
        return cls(
            Outcome(values["outcome"]),
            values["reason"],
            values["person"],
            tuple(Candidate(**candidate) for candidate in values["candidates"]),
            None if nose is None else (nose[0], nose[1], nose[2]),
            values["occluded"],
            dict(values["timings_ms"]),
        )
