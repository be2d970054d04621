"""How much more lenient (or strict) the accept rule may be for one site's people and sensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.decision import decide, search_surprise
from depthgate.errors import InputError
from depthgate.methods.calibration import MOST_SHIFT, shifted
from depthgate.stages import Matcher, Scores
from depthgate_evaluation.rates import interval

LEAST_PEOPLE = 5
_FOLDS, _RESAMPLES = 10, 200


@dataclass(frozen=True)
class Rate:
    share: float
    interval: tuple[float, float]
    """95%, allowing for one person's scans succeeding and failing together."""


@dataclass(frozen=True)
class Rates:
    genuine: Rate
    strangers: Rate


@dataclass(frozen=True)
class Calibration:
    shift: float
    before: Rates
    after: Rates
    """Each scan is judged with a shift fitted without its own person's scans."""


def calibrate(
    matcher: Matcher, templates: Mapping[str, Arrays], probes: Sequence[tuple[str, Arrays | None]], stranger_rate: float
) -> Calibration:
    """Each probe is tried as itself, and as a stranger with its person left out. One without evidence is a miss."""
    people = sorted(templates)
    probes = [(person, evidence) for person, evidence in probes if person in templates]
    if len({person for person, evidence in probes if evidence is not None}) < LEAST_PEOPLE:
        raise InputError(f"calibration needs at least {LEAST_PEOPLE} people, each enrolled and with further scans")
    owners = np.array([people.index(person) for person, _ in probes])
    folds = owners % _FOLDS
    everyone = matcher.index([templates[person] for person in people])
    present = {fold: [p for i, p in enumerate(people) if i % _FOLDS != fold] for fold in set(folds)}
    without = {fold: matcher.index([templates[person] for person in names]) for fold, names in present.items()}

    found = np.flatnonzero([evidence is not None for _, evidence in probes])
    as_self, as_stranger = {}, {}
    for i, (_, evidence) in enumerate(probes):
        if evidence is not None:
            as_self[i] = _leaders(matcher.score(evidence, everyone), people)
            as_stranger[i] = _leaders(matcher.score(evidence, without[folds[i]]), present[folds[i]])
    surprises = np.array([scores.surprise.max() for scores, _ in as_stranger.values()])

    def rates(shifts: Mapping[int, float]) -> Rates:
        genuine, strangers = np.zeros((2, len(probes)), bool)
        for i in as_self:
            named = [_named(*trial[i], shifts[folds[i]], stranger_rate) for trial in (as_self, as_stranger)]
            genuine[i], strangers[i] = named[0] == probes[i][0], named[1] is not None
        return Rates(_rate(genuine, owners), _rate(strangers[found], owners[found]))

    def fit(chosen: Array) -> float:
        return _safe_shift(surprises[chosen], owners[found][chosen], stranger_rate)

    held_out = {fold: fit(folds[found] != fold) for fold in present}
    return Calibration(fit(folds[found] >= 0), rates(dict.fromkeys(present, 0.0)), rates(held_out))


def _safe_shift(surprises: Array, owners: Array, stranger_rate: float) -> float:
    """By the rule's own reckoning, a share p of strangers pass -log p. The shift closes the gap at the rarest p that
    the sample shows, with 95% confidence. It leaves every stranger in the sample well short of being accepted."""
    groups = [surprises[owners == owner] for owner in np.unique(owners)]
    share, rng = min(2 / len(groups), 0.2), np.random.default_rng(0)
    resampled = (np.concatenate([groups[i] for i in rng.choice(len(groups), len(groups))]) for _ in range(_RESAMPLES))
    level = np.quantile([np.quantile(sample, 1 - share) for sample in resampled], 0.95)
    tolerated = np.sort(surprises)[-1 - int(len(surprises) * stranger_rate / 2)]
    return float(min(-np.log(share) - level, -np.log(2 * stranger_rate) - tolerated, MOST_SHIFT))


def _leaders(scores: Scores, people: Sequence[str]) -> tuple[Scores, list[str]]:
    """Only the few who can affect a decision, with the gallery's size taken out of their surprise."""
    kept = np.union1d(np.argsort(-scores.values)[:2], np.argsort(-scores.surprise)[:2])
    surprise = np.maximum([search_surprise(scores, place) for place in kept], -1e3)
    return Scores(scores.values[kept], surprise, scores.attainable - np.log(len(people))), [people[i] for i in kept]


def _named(scores: Scores, people: list[str], shift: float, stranger_rate: float) -> str | None:
    return decide(shifted(scores, shift + np.log(len(people))), people, stranger_rate).person


def _rate(hits: Array, owners: Array) -> Rate:
    return Rate(float(hits.mean()), interval(hits, owners))
