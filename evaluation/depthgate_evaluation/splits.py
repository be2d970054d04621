"""Person-disjoint splits: the people are dealt into N folds, one to test on and the rest to train on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from depthgate.errors import InputError
from depthgate_adapters.datasets import Entry
from depthgate_evaluation.store import digest


@dataclass(frozen=True)
class Split:
    fold: int
    """The one tested on, from 1."""
    folds: int
    seed: int = 0

    @classmethod
    def parse(cls, text: str, seed: int = 0) -> "Split":
        found = re.fullmatch(r"\s*([0-9]{1,6})\s*(?:/|of)\s*([0-9]{1,6})\s*", text, re.IGNORECASE)
        if found is None or not (1 <= int(found[1]) <= int(found[2]) > 1):
            raise InputError(f"a split is K/N, such as 1/5: fold K of N is tested, and N is 2 or more; not {text!r}")
        return cls(int(found[1]), int(found[2]), seed)

    def __str__(self) -> str:
        return f"{self.fold}/{self.folds}"

    def test_people(self, entries: Iterable[Entry]) -> set[str]:
        """They depend on the people's names and the seed alone, not on the order of the scans."""
        people = sorted({entry.person for entry in entries})
        if len(people) < self.folds:
            raise InputError(f"the split {self} needs at least {self.folds} people, and there are {len(people)}")
        shuffled = sorted(range(len(people)), key=lambda place: digest(self.seed, place))
        return {people[place] for place in shuffled[self.fold - 1 :: self.folds]}
