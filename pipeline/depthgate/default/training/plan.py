"""What to train, and how hard."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from depthgate.errors import InputError

PARTS = ("shape", "finder", "inspector", "matcher", "sieve", "tuning", "prior")
"""Of the default model, each resting at most on those before it. `tuning` trains the matcher on from where it is."""


@dataclass(frozen=True)
class Recipe:
    parts: Sequence[str] = PARTS
    """What to train afresh from the simulator. The rest is kept from the packaged model."""
    head_model: Path | None = None
    effort: float = 1.0
    """Scales the number of examples and of steps. The packaged model's is 1."""
    seed: int = 1_000_000

    def __post_init__(self) -> None:
        if unknown := set(self.parts) - set(PARTS):
            raise InputError(f"the model has no part {unknown.pop()!r}; its parts are {', '.join(PARTS)}")

    def scaled(self, count: int, least: int) -> int:
        return max(round(count * self.effort), least)
