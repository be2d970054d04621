"""The figures of one evaluation, from its scores."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate_evaluation.observation import MEASURES, NOSE_TOLERANCE_MM
from depthgate_evaluation.rates import FAR, FPIR, Tradeoff, cumulative_match, interval, ranks

OCCLUDED_BANDS = (0, 10, 20, 30, 40, 50, 101)
CMC_RANKS = 20


class Successes(NamedTuple):
    """The trials behind one figure."""

    hits: Array
    people: Array

    def share(self) -> float:
        return float(self.hits.mean())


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

    @property
    def own_scores(self) -> Array:
        return self._by_person[0]

    @cached_property
    def rivals(self) -> tuple[Array, Array]:
        """For each probe, the other person who scores best, and that score."""
        others = self._by_person[1]
        return np.unique(self.reference_people)[others.argmax(axis=1)], others.max(axis=1)

    @cached_property
    def person_ids(self) -> dict[str, str]:
        """What stands for each name in the score files."""
        names = np.union1d(self.people, self.reference_people).tolist()
        return {name: f"p{number}" for number, name in enumerate(names, 1)}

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
    def all_pairs(self) -> Tradeoff | None:
        return self.verification()

    @cached_property
    def _searches(self) -> tuple[Array, Array]:
        """How strongly each mated search names the right person first, and each scored stranger's search anyone.

        Searches are put in the decision rule's own order: those that it accepts, then by its score, then by the
        matcher's. The rule's operating point therefore lies on the open-set curve.
        """
        trials, own, first = self.trials, self.own_scores, self.places == 1
        if not self.decided:
            return np.where(first, own, -np.inf)[self.mated], self.rivals[1][self.rivals[1] > -np.inf]
        keys = np.r_[
            np.c_[trials["accepted"] >= 0, trials["decision_score"], own],
            np.c_[trials["stranger_accepted"] >= 0, trials["stranger_decision_score"], trials["stranger_score"]],
        ]
        right, wrong = np.unique(np.nan_to_num(keys), axis=0, return_inverse=True)[1].reshape(2, -1).astype(float)
        return np.where(first, right, -np.inf)[self.mated], wrong[trials["stranger_score"] > -np.inf]

    @cached_property
    def open_set(self) -> Tradeoff | None:
        return Tradeoff.of(*self._searches) if len(self._searches[1]) else None

    @cached_property
    def _rightly_accepted(self) -> Array:
        accepted = self.trials["accepted"]
        return (accepted >= 0) & (self.reference_people[accepted] == self.people)

    @cached_property
    def successes(self) -> dict[str, Successes]:
        """By the key of each figure that is a share of trials, and that this dataset is large enough to give."""
        people, searches, pairs = self.people[self.mated], self.open_set, self.all_pairs
        found = {"rank1": Successes(self.places[self.mated] == 1, people)}
        if searches is not None and searches.measures(FPIR):
            found["dir_at_1pct_fpir"] = Successes(self._searches[0] > searches.bar(FPIR), people)
        if pairs is not None and pairs.measures(FAR):
            rows, columns = np.nonzero(self.same & ~np.isnan(self.trials["scores"]))
            found["vr_at_0.1pct_far"] = Successes(
                self.trials["scores"][rows, columns] > pairs.bar(FAR), self.people[rows]
            )
        if self.decided:
            found["genuine_accepted"] = Successes(self._rightly_accepted[self.mated], people)
        return found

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
        return {
            "genuine_accepted": self.successes["genuine_accepted"].share(),
            "misidentified": int(((accepted >= 0) & ~self._rightly_accepted & self.mated).sum()),
            "strangers": int(strangers.sum()),
            "strangers_accepted": int((self.trials["stranger_accepted"] >= 0).sum()),
        }

    def summary(self) -> dict[str, Any]:
        """Plain values for JSON. Shares run from 0 to 1, and what this dataset cannot measure is None."""
        mated, pairs = self.mated, self.all_pairs
        percent, nose, f1 = 100 * self.measure("occluded"), self.measure("nose_error_mm"), self.measure("f1")
        bands = {f"{a}-{min(b, 100)}%": (percent >= a) & (percent < b) for a, b in pairwise(OCCLUDED_BANDS)}
        detected, verified = map(self.successes.get, ("dir_at_1pct_fpir", "vr_at_0.1pct_far"))
        masks = {name: float(np.nanmean(self.measure(name))) for name in MEASURES[1:4]} if (f1 >= 0).any() else None
        return self._rank1(mated) | {
            "probes": len(mated),
            "probes_not_enrolled": int((~mated).sum()),
            "people": len(np.unique(self.reference_people)),
            "references": len(self.reference_people),
            "misses": int((self.places[mated] > 1).sum()),
            "stranger_searches": len(self._searches[1]),
            "impostor_pairs": 0 if pairs is None else len(pairs.wrong),
            "dir_at_1pct_fpir": detected and detected.share(),
            "dir_interval": detected and interval(*detected),
            "eer": None if pairs is None else pairs.equal_error_rate(),
            "vr_at_0.1pct_far": verified and verified.share(),
            "vr_interval": verified and interval(*verified),
            "cmc": cumulative_match(self.places[mated], min(CMC_RANKS, self._by_person[1].shape[1])).tolist(),
            "by_condition": self._grouped({str(c): self.conditions == c for c in np.unique(self.conditions) if c}),
            "by_occluded": self._grouped(bands | {"unknown": np.isnan(percent)}),
            "nose_detection": float((nose[nose >= 0] < NOSE_TOLERANCE_MM).mean()) if (nose >= 0).any() else None,
            "masks": masks,
            "decisions": self._decisions(),
        }
