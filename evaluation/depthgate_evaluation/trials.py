"""Scoring probes against references, each probe once as itself and once as a stranger."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from depthgate.arrays import Arrays
from depthgate.decision import DEFAULT_STRANGER_RATE, decide
from depthgate.stages import Face, Matcher


def template_of(matcher: Matcher, faces: Iterable[Face | None]) -> Arrays | None:
    """From the faces that were found, leaving out any that the matcher takes for someone else's."""
    evidence = None
    for face in faces:
        if face is not None:
            latest = matcher.describe(face)
            evidence = latest if evidence is None else matcher.fuse(evidence, latest) or evidence
    return None if evidence is None else matcher.enrol(evidence)


@dataclass(frozen=True, eq=False)
class References:
    people: Sequence[str]
    templates: Sequence[Arrays | None]
    """None where enrolment failed."""

    @property
    def one_each(self) -> bool:
        return len(set(self.people)) == len(self.people)


def score_probes(
    matcher: Matcher, references: References, probes: Sequence[tuple[str, Face | None]], deciding: bool = True
) -> Arrays:
    """For each (person, face), best given in order of person:

    scores: against every reference, minus infinity where either failed.
    accepted: the place of the reference that the default decision rule accepts, or -1.
    stranger_score, stranger_accepted: the best score, and the rule's choice, with the probe's person not enrolled.

    The gallery is searched again for those, since a matcher may learn from who else is in it. With several
    references a person there is no gallery to decide on, and only the scores are filled in; so too without `deciding`.
    """
    enrolled = {i: template for i, template in enumerate(references.templates) if template is not None}

    @lru_cache(maxsize=2)
    def gallery(absent: str | None) -> tuple[list[int], Any]:
        places = [i for i in enrolled if references.people[i] != absent]
        return places, matcher.index([enrolled[i] for i in places]) if places else None

    scores = np.full((len(probes), len(references.people)), -np.inf, np.float32)
    stranger_score, chosen = np.full(len(probes), -np.inf, np.float32), np.full((2, len(probes)), -1)
    deciding &= references.one_each
    for row, (person, face) in enumerate(probes):
        if face is None:
            continue
        evidence = matcher.describe(face)
        for turn, absent in enumerate((None, person) if deciding else (None,)):
            places, index = gallery(absent)
            if not places:
                continue
            found = matcher.score(evidence, index)
            if absent is None:
                scores[row, places] = np.where(np.isnan(found.values), -np.inf, found.values)
            else:
                stranger_score[row] = found.values.max()
            if deciding and (place := decide(found, list(map(str, places)), DEFAULT_STRANGER_RATE).person) is not None:
                chosen[turn, row] = int(place)
    return {"scores": scores, "stranger_score": stranger_score, "accepted": chosen[0], "stranger_accepted": chosen[1]}
