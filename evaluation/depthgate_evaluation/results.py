"""The figures of one evaluation, from its scores."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate_evaluation.observation import MEASURES, NOSE_TOLERANCE_MM
from depthgate_evaluation.rates import Tradeoff, cumulative_match, interval, ranks

OCCLUDED_BANDS = (0, 10, 20, 30, 40, 50, 101)
CMC_RANKS = 20


@dataclass(frozen=True, eq=False)
class Results:
    people: Array
    conditions: Array
    measures: Array
    """These three have a row for each probe."""
    reference_people: Array
    trials: Arrays
    """From `score_probes`. A score is NaN where the pair is one scan with itself."""

    @cached_property
    def same(self) -> Array:
        """Probes x references."""
        return self.people[:, None] == self.reference_people

    @cached_property
    def mated(self) -> Array:
        """The probes whose person is enrolled. The others can only play strangers."""
        return (self.same & ~np.isnan(self.trials["scores"])).sum(axis=1) > 0

    @cached_property
    def decided(self) -> bool:
        """Whether there is one reference a person, so that the decision rule applies."""
        return len(np.unique(self.reference_people)) == len(self.reference_people)

    @cached_property
    def _by_person(self) -> tuple[Array, Array]:
        """Each probe's best score with its own person, and with each other person."""
        scores, names = self.trials["scores"], np.unique(self.reference_people)
        best = np.column_stack([np.fmax.reduce(scores[:, self.reference_people == name], axis=1) for name in names])
        best[np.isnan(best)] = -np.inf
        own = self.people[:, None] == names
        return np.where(own, best, -np.inf).max(axis=1), np.where(own, -np.inf, best)

    @cached_property
    def places(self) -> Array:
        return ranks(*self._by_person)

    def verification(self, pairs: Array | None = None) -> Tradeoff | None:
        """Over all pairs, or the chosen ones. A failure rejects a genuine pair, but is no credit as an impostor's."""
        scores = self.trials["scores"]
        used = ~np.isnan(scores) if pairs is None else pairs & ~np.isnan(scores)
        right, wrong = scores[used & self.same], scores[used & ~self.same & (scores > -np.inf)]
        return Tradeoff.of(right, wrong) if len(right) and len(wrong) else None

    @cached_property
    def _found_first(self) -> Array:
        return np.where(self.places == 1, self._by_person[0], -np.inf)[self.mated]

    @cached_property
    def open_set(self) -> Tradeoff | None:
        """Right answers at rank 1 against the best scores of strangers, of whom only the scored ones count."""
        wrong = self.trials["stranger_score"] if self.decided else self._by_person[1].max(axis=1)
        wrong = wrong[wrong > -np.inf]
        return Tradeoff.of(self._found_first, wrong) if len(wrong) else None

    def measure(self, name: str) -> Array:
        return self.measures[:, MEASURES.index(name)]

    def _rank1(self, chosen: Array) -> dict[str, Any]:
        hits = self.places[chosen] == 1
        return {"probes": len(hits), "rank1": float(hits.mean()), "rank1_interval": interval(hits, self.people[chosen])}

    def _grouped(self, groups: dict[str, Array]) -> dict[str, Any]:
        return {name: self._rank1(rows & self.mated) for name, rows in groups.items() if (rows & self.mated).any()}

    def _decisions(self) -> dict[str, Any] | None:
        if not self.decided:
            return None
        accepted, strangers = self.trials["accepted"], self.trials["stranger_score"] > -np.inf
        right = (accepted >= 0) & (self.reference_people[accepted] == self.people)
        return {
            "genuine_accepted": float(right[self.mated].mean()),
            "misidentified": int(((accepted >= 0) & ~right & self.mated).sum()),
            "strangers": int(strangers.sum()),
            "strangers_accepted": int((self.trials["stranger_accepted"] >= 0).sum()),
        }

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON. Shares run from 0 to 1, and what this dataset cannot measure is None."""
        mated, pairs, searches = self.mated, self.verification(), self.open_set
        percent, nose, f1 = 100 * self.measure("occluded"), self.measure("nose_error_mm"), self.measure("f1")
        bands = {f"{a}-{min(b, 100)}%": (percent >= a) & (percent < b) for a, b in pairwise(OCCLUDED_BANDS)}
        detected = self._found_first > (-np.inf if searches is None else searches.bar(0.01))
        masks = {name: float(np.nanmean(self.measure(name))) for name in MEASURES[1:4]} if (f1 >= 0).any() else None
        figures = self._rank1(mated) | {
            "probes": len(mated),
            "probes_not_enrolled": int((~mated).sum()),
            "people": len(np.unique(self.reference_people)),
            "references": len(self.reference_people),
            "dir_at_1pct_fpir": float(detected.mean()),
            "dir_interval": interval(detected, self.people[mated]),
            "eer": None if pairs is None else pairs.equal_error_rate(),
            "vr_at_0.1pct_far": None if pairs is None else pairs.accepted_at(0.001),
            "vr_interval": None,
            "cmc": cumulative_match(self.places[mated], min(CMC_RANKS, self._by_person[1].shape[1])).tolist(),
            "by_condition": self._grouped({str(c): self.conditions == c for c in np.unique(self.conditions) if c}),
            "by_occluded": self._grouped(bands | {"unknown": np.isnan(percent)}),
            "nose_detection": float((nose[nose >= 0] < NOSE_TOLERANCE_MM).mean()) if (nose >= 0).any() else None,
            "masks": masks,
            "decisions": self._decisions(),
        }
        if pairs is not None:
            rows, columns = np.nonzero(self.same & ~np.isnan(self.trials["scores"]))
            figures["vr_interval"] = interval(
                self.trials["scores"][rows, columns] > pairs.bar(0.001), self.people[rows]
            )
        return figures
