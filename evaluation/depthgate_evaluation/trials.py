"""Scoring probes against references, each probe once as itself and once as a stranger."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.decision import search_surprise
from depthgate.recogniser import Recogniser, Work
from depthgate.stages import Face, Matcher, Method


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


class _Search(NamedTuple):
    scores: Array
    """By reference; minus infinity where either side failed."""
    accepted: int = -1
    decision_score: float = -np.inf
    outcome: str = ""
    reason: str = ""


class _Gallery:
    """The references in a Recogniser, under their places as names, so that the library itself decides."""

    def __init__(self, method: Method, references: References) -> None:
        self._recogniser, self._references = Recogniser(method), references
        self._absent: dict[str, Arrays] = {}
        self._recogniser.update(self._templates(range(len(references.people))))

    def _templates(self, places: Iterable[int]) -> dict[str, Arrays]:
        return {f"{i:09d}": template for i in places if (template := self._references.templates[i]) is not None}

    def leave_out(self, person: str) -> None:
        """And take back whoever was left out before."""
        absent = self._templates(i for i, name in enumerate(self._references.people) if name == person)
        if absent.keys() != self._absent.keys():
            self._recogniser.update(self._absent, absent)
            self._absent = absent

    def search(self, face: Face, evidence: Arrays) -> _Search:
        work, scores = Work(None, face=face, described=evidence), _unscored(self._references)
        self._recogniser.advance("matching", work)
        assert work.result is not None
        search = _Search(scores, int(work.result.person or -1), -np.inf, work.result.outcome.value, work.result.reason)
        if work.scored is None:
            return search
        places, found = work.scored
        values = np.where(np.isnan(found.values), -np.inf, found.values)
        scores[np.array(places).astype(int)] = values
        return search._replace(decision_score=search_surprise(found, int(values.argmax())))


def _unscored(references: References) -> Array:
    return np.full(len(references.people), -np.inf, np.float32)


def _scores_alone(matcher: Matcher, references: References, faces: Iterable[Face | None]) -> Iterator[_Search]:
    enrolled = {i: template for i, template in enumerate(references.templates) if template is not None}
    index = matcher.index(list(enrolled.values())) if enrolled else None
    for face in faces:
        scores = _unscored(references)
        if face is not None and enrolled:
            values = matcher.score(matcher.describe(face), index).values
            scores[list(enrolled)] = np.where(np.isnan(values), -np.inf, values)
        yield _Search(scores, reason="nothing is decided with several references a person")


def score_probes(
    method: Method, references: References, probes: Sequence[tuple[str, Face | None]], deciding: bool = True
) -> Arrays:
    """For each (person, face), best given in order of person:

    scores: against every reference, minus infinity where either failed.
    outcome, reason, accepted: the Recogniser's result, with the place of the reference that it names, or -1.
    decision_score: the best candidate's score as the decision rule sees it.
    stranger_score, stranger_accepted, stranger_decision_score: the same for the best, with the person not enrolled.

    The gallery is searched again for those, since a method may learn from who else is in it. With several
    references a person there is no gallery to decide on, and only the scores are filled in; so too without `deciding`.
    """
    own, strange = ([_Search(_unscored(references))] * len(probes) for _ in range(2))
    if deciding and references.one_each:
        everyone, others = _Gallery(method, references), _Gallery(method, references)
        for row, (person, face) in enumerate(probes):
            if face is not None:
                evidence = method.matcher.describe(face)
                others.leave_out(person)
                own[row], strange[row] = everyone.search(face, evidence), others.search(face, evidence)
    else:
        own = list(_scores_alone(method.matcher, references, (face for _, face in probes)))
    return {
        **{name: np.array(column) for name, column in zip(_Search._fields, zip(*own, strict=True), strict=True)},
        "stranger_score": np.array([search.scores.max() for search in strange]),
        "stranger_accepted": np.array([search.accepted for search in strange]),
        "stranger_decision_score": np.array([search.decision_score for search in strange]),
    }
