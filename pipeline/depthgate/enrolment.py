"""The biometric tests of enrolment, for any method: are these scans of the stored person, and whom do they resemble?

Each threshold is a false-match rate, applied to `Scores.surprise`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np

from depthgate.arrays import Arrays
from depthgate.decision import RIVAL_MARGIN
from depthgate.stages import Face, Matcher
from depthgate.template_index import TemplateIndex

SAME_PERSON_FMR = 1e-4
"""The share of other people whose scans, taken together, may pass as the stored person's (1:1)."""
ONE_SCAN_FMR = 0.25
"""The same for one scan that has strayed among a person's own. It has little evidence, so its test is looser."""
DUPLICATE_FPIR = 0.03
"""The share of new people who may be held up for resembling someone in the gallery (1:N), whatever its size.
It is a bound, and most sites stay under a sixth of it."""
LEARNING_FMR = 1e-6
"""The share of other people's single views that could be added to a template, were they let in on its card."""
MOST_COVERED_TO_LEARN = 0.08
"""Hair seldom covers this much of a face, and glasses or a hand cover more."""
GOOD_MARGIN, FAIR_MARGIN = 2.5, 1.5
"""A walk-up on another day shows less than an enrolment. With `attainable` this many times what the gallery needs,
about eight in ten and three in ten get in on six frames, as benchmarks/guided_enrolment.py measures."""
MOST_SPLITS = 16


@dataclass(frozen=True)
class Resemblance:
    person: str
    surprise: float


@dataclass(frozen=True)
class FaceCheck:
    """One face, on all its evidence, against a gallery."""

    surprise: float
    """Against the person under whose name it was offered; minus infinity if they have no template."""
    verified: bool
    duplicates: list[Resemblance]
    """The others whom it resembles too well to be taken for someone new, nearest first."""


def check_face(evidence: Arrays, gallery: TemplateIndex, own: str | None = None) -> FaceCheck:
    """`own` is whom the face is said to belong to."""
    if not gallery:
        return FaceCheck(-math.inf, False, [])
    scores = gallery.score(evidence)
    surprise, claimed = np.array(scores.surprise, np.float64), -math.inf
    if own is not None and (place := gallery.places.get(own)) is not None:
        claimed = float(surprise[place])
        surprise[place] = -np.inf
    verified = bool(claimed >= max(-math.log(SAME_PERSON_FMR), surprise.max() - RIVAL_MARGIN))
    chances = len(surprise) if scores.peers is None else scores.peers
    alike = np.flatnonzero(surprise >= np.log(chances / DUPLICATE_FPIR))
    nearest_first = alike[np.argsort(-surprise[alike], kind="stable")]
    return FaceCheck(claimed, verified, [Resemblance(gallery.people[i], float(surprise[i])) for i in nearest_first])


@dataclass(frozen=True)
class Quality:
    """How well a template can tell its person from a gallery's strangers. Both figures are surprises."""

    grade: Literal["good", "fair", "poor"]
    attainable: float
    """What the person typically reaches, on as much as the template's scans show."""
    needed: float
    """What a match without a card needs, in this gallery."""


def quality_of(
    matcher: Matcher, evidence: Arrays, gallery: TemplateIndex, stranger_rate: float, own: str | None = None
) -> Quality | None:
    """`own` is the person, if they may be in the gallery already. None if the matcher gives no `attainable`."""
    if gallery:
        attainable = gallery.score(evidence).attainable
    else:
        attainable = matcher.score(evidence, matcher.index([matcher.enrol(evidence)])).attainable
    if not math.isfinite(attainable):
        return None
    needed = math.log((len(gallery) + (own not in gallery)) / stranger_rate)
    grade: Literal["good", "fair", "poor"]
    grade = "good" if attainable >= GOOD_MARGIN * needed else "fair" if attainable >= FAIR_MARGIN * needed else "poor"
    return Quality(grade, round(float(attainable), 1), round(needed, 1))


def is_fit_to_learn(face: Face) -> bool:
    return face.occluded <= MOST_COVERED_TO_LEARN


def is_strong_match(view: Arrays, template: Arrays, gallery: TemplateIndex, own: str) -> bool:
    """Whether one view is beyond doubt of the person of `template`, which stands in for theirs in the gallery."""
    if (stored := gallery.get(own)) is None:
        return False
    gallery.put(own, template)
    try:
        check = check_face(view, gallery, own)
    finally:
        gallery.put(own, stored)
    rivals = (other.surprise + RIVAL_MARGIN for other in check.duplicates)
    return check.surprise >= max([-math.log(LEARNING_FMR), *rivals])


def is_stray(evidence: Arrays, gallery: TemplateIndex, own: str) -> bool:
    """Whether a part of someone's scans is no more like them than strangers often are."""
    return check_face(evidence, gallery, own).surprise < -math.log(ONE_SCAN_FMR)


def fused(matcher: Matcher, scans: Sequence[Arrays]) -> Arrays | None:
    """The evidence of all the scans, or None if one contradicts those before it."""
    evidence = scans[0]
    for scan in scans[1:]:
        if (both := matcher.fuse(evidence, scan)) is None:
            return None
        evidence = both
    return evidence


def fused_consistent(matcher: Matcher, scans: Sequence[Arrays]) -> Arrays:
    """The evidence of the first scan, and of each later one that does not contradict those before it."""
    return reduce(lambda evidence, scan: matcher.fuse(evidence, scan) or evidence, scans)


@dataclass(frozen=True, eq=False)
class Split:
    """One person's scans in two parts, which a mixed template would have from two people."""

    places: range
    """Those of the scans in `part`."""
    part: Arrays | None
    rest: Arrays | None
    """The template of the other scans. This or `part` is None if its scans contradict each other."""


def weakest_split(matcher: Matcher, scans: Sequence[Arrays]) -> Split | None:
    """The run of scans that is least like the rest: those added from some point on, or a single one."""
    count, weakest, lowest = len(scans), None, math.inf
    step = math.ceil(count / MOST_SPLITS)
    runs = [range(first, count) for first in range(1, count, step)]
    runs += [range(first, first + step) for first in range(step, count - step, step)]
    for places in runs:
        part = fused(matcher, scans[places.start : places.stop])
        rest = fused(matcher, [*scans[: places.start], *scans[places.stop :]])
        if part is None or rest is None:
            weakest = weakest or Split(places, None, None)
            continue
        template = matcher.enrol(rest)
        if (likeness := float(matcher.score(part, matcher.index([template])).values[0])) < lowest:
            weakest, lowest = Split(places, part, template), likeness
    return weakest


def mixed(matcher: Matcher, splits: Mapping[str, Split], others: Mapping[str, Arrays]) -> list[str]:
    """Those whose split does not look like one person. `others` are more of the site's templates, to compare with."""
    gallery = TemplateIndex(matcher)
    for person, template in {**others, **{key: s.rest for key, s in splits.items() if s.rest is not None}}.items():
        gallery.put(person, template)
    return [person for person, split in splits.items() if split.part is None or is_stray(split.part, gallery, person)]
