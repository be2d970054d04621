"""Cross-validation of a gallery from its own scans: held-out views as genuine probes, held-out people as strangers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from depthgate.arrays import Arrays
from depthgate.decision import decide
from depthgate.enrolment import fused_consistent
from depthgate.recogniser import Recogniser
from depthgate.template_index import TemplateIndex

FOLDS = 4
"""A person's scans are cut into this many runs. Each is one probe, as the frames of an approach would be."""
STRANGER_FOLDS = 5
MOST_STRANGERS_AT_ONCE = 200
"""So that a matcher which learns from a sample of a large gallery keeps most of it."""
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Rate:
    """A share of trials, with its 95% interval."""

    rate: float
    low: float
    high: float
    count: int
    trials: int


def rate_of(groups: Sequence[tuple[int, int]]) -> Rate | None:
    """From a count and a number of trials for each independent group, such as a person. None without any trial.

    It is Clopper and Pearson's interval on the effective number of trials, as one person's trials tend to agree. If
    all trials agree, nothing shows how far they depend on each other, and each group counts as one.
    """
    counts, trials = np.array([group for group in groups if group[1]], float).reshape(-1, 2).T
    if not (people := len(trials)):
        return None
    share, effective = counts.sum() / trials.sum(), float(people)
    if 0 < share < 1 and people > 1:
        variance = ((counts - share * trials) ** 2).sum() / trials.sum() ** 2 * people / (people - 1)
        effective = float(np.clip(share * (1 - share) / max(variance, 1e-12), people, trials.sum()))
    hits, misses, tail = share * effective, (1 - share) * effective, (1 - CONFIDENCE) / 2
    low = betaincinv(hits, misses + 1, tail) if hits else 0.0
    high = betaincinv(hits + 1, misses, 1 - tail) if misses else 1.0
    return Rate(
        round(float(share), 5), round(float(low), 5), round(float(high), 5), int(counts.sum()), int(trials.sum())
    )


@dataclass
class Trials:
    """One person's."""

    genuine: int = 0
    refused: int = 0
    refused_with_card: int = 0
    as_stranger: int = 0
    let_in: int = 0


def cross_validate(recogniser: Recogniser, views: Mapping[str, Sequence[Arrays]]) -> dict[str, Trials]:
    """`views` is the evidence of each scan of some of the recogniser's people. Its templates end as they began."""
    matcher, gallery = recogniser.method.matcher, recogniser.templates
    trials = {person: Trials() for person in views}
    runs = {person: _runs(len(scans)) for person, scans in views.items()}
    probes = {key: [fused_consistent(matcher, views[key][run]) for run in runs[key]] for key in views}

    def named(probe: Arrays, claim: str | None = None) -> tuple[str | None, str | None]:
        """Without a card, and with that of `claim`."""
        scores, rate = gallery.score(probe), recogniser.stranger_rate
        with_card = claim and decide(scores, gallery.people, rate, gallery.places[claim]).person
        return decide(scores, gallery.people, rate).person, with_card

    for fold in range(FOLDS):
        held = {person: own[fold] for person, own in runs.items() if len(own) > max(fold, 1)}
        rest = {person: [*views[person][: run.start], *views[person][run.stop :]] for person, run in held.items()}
        with _replaced(gallery, {key: matcher.enrol(fused_consistent(matcher, scans)) for key, scans in rest.items()}):
            for person in held:
                alone, with_card = named(probes[person][fold], person)
                trials[person].genuine += 1
                trials[person].refused += alone != person
                trials[person].refused_with_card += with_card != person
    # Whoever stands in for a stranger leaves the gallery, so that nothing which it has learned comes from them.
    people = list(views) if len(gallery) > 1 else []
    most = min(math.ceil(len(gallery) / STRANGER_FOLDS), MOST_STRANGERS_AT_ONCE)
    for first in range(0, len(people), most):
        with _replaced(gallery, dict.fromkeys(strangers := people[first : first + most])):
            for person in strangers:
                trials[person].as_stranger = len(probes[person])
                trials[person].let_in = sum(named(probe)[0] is not None for probe in probes[person])
    return trials


def _runs(scans: int) -> list[slice]:
    folds = min(FOLDS, scans)
    return [slice(fold * scans // folds, (fold + 1) * scans // folds) for fold in range(folds)]


@contextmanager
def _replaced(gallery: TemplateIndex, templates: Mapping[str, Arrays | None]) -> Iterator[None]:
    """None takes a person out."""
    stored = {person: gallery[person] for person in templates}
    try:
        for person, template in templates.items():
            if template is None:
                gallery.remove(person)
            else:
                gallery.put(person, template)
        yield
    finally:
        for person, template in stored.items():
            gallery.put(person, template)
