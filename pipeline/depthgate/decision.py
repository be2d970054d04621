"""From scores to an outcome: the one rule that every method follows."""

import math
from collections.abc import Sequence

import numpy as np

from depthgate.results import Candidate, Outcome, Result
from depthgate.stages import Scores

DEFAULT_STRANGER_RATE = 0.001
"""The false positive identification rate (FPIR) or, with a claim, the false match rate (FMR)."""
WRONGLY_UNKNOWN_RATE = 0.01
"""At most this share of an enrolled person's views may be called `unknown`."""
LIKENESS_RATE = 0.25
"""Where a matcher gives no `mismatch`: the share of strangers who may be called `unsure` for their likeness."""
CANDIDATES = 5
RIVAL_MARGIN = math.log(100)
"""A match must be this much more surprising than its nearest rival."""


def decide(scores: Scores, people: Sequence[str], stranger_rate: float, claim: int | None = None) -> Result:
    """Accept at most `stranger_rate` of strangers. `claim` is the place in `people` of whom the probe claims to be."""
    if claim is None:
        shown = np.argpartition(-scores.values, min(CANDIDATES, len(people)) - 1)[:CANDIDATES]
        shown = shown[np.argsort(-scores.values[shown], kind="stable")]
    else:
        shown = np.array([claim])
    best = int(shown[0])
    candidates = tuple(Candidate(people[i], round(float(scores.values[i]), 3)) for i in shown)

    needed = -math.log(stranger_rate)
    surprise = search_surprise(scores, best) if claim is None else scores.surprise[best]
    if surprise >= needed:
        lead = scores.surprise[best] - np.delete(scores.surprise, best).max(initial=-np.inf)
        if lead >= (RIVAL_MARGIN if claim is None else -RIVAL_MARGIN):
            return Result(Outcome.MATCH, "recognised", people[best], candidates)
        return Result(Outcome.UNSURE, "too like more than one enrolled person", None, candidates)
    if scores.attainable - math.log(len(people) if claim is None else 1) < needed:
        return Result(Outcome.UNSURE, "too little of the face was seen clearly", None, candidates)
    if scores.mismatch is None:
        ruled_out = surprise <= -math.log(LIKENESS_RATE)
    else:
        ruled_out = scores.mismatch[shown].min() >= -math.log(WRONGLY_UNKNOWN_RATE)
    if not ruled_out:
        return Result(Outcome.UNSURE, "a likeness, but not enough to be sure", None, candidates)
    return Result(Outcome.UNKNOWN, "nobody enrolled" if claim is None else "not the claimed person", None, candidates)


def search_surprise(scores: Scores, place: int) -> float:
    """The surprise in a search, where a stranger has one chance for each person whom they may be taken for."""
    chances = len(scores.surprise) if scores.peers is None else scores.peers[place]
    return float(scores.surprise[place]) - math.log(chances)
