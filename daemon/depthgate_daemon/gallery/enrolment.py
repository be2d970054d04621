"""From scans to a stored person, and from stored crops back to a template."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from depthgate.arrays import Arrays
from depthgate.enrolment import (
    FaceCheck,
    Quality,
    Resemblance,
    check_face,
    fused,
    fused_consistent,
    is_stray,
    quality_of,
)
from depthgate.errors import EnrolmentError
from depthgate.frame import Frame
from depthgate.recogniser import Recogniser
from depthgate.template_index import TemplateIndex
from depthgate_daemon.gallery.people import Details, Person, new_person
from depthgate_daemon.gallery.store import ChangedMeanwhile, Store
from depthgate_daemon.wire.arrays import pack_arrays

MAX_SCANS = 1000
MOST_NAMED = 3
SOUND_SHARE = 0.75

CurrentGallery = Callable[[], tuple[TemplateIndex, int]]
"""Gives everyone's templates, brought up to date, and the gallery's change number that they are of."""


@dataclass(frozen=True)
class EnrolmentRequest:
    name: str
    details: Details = field(default_factory=Details)
    replace: bool = False
    """Discard the scans that the name has."""
    allow_duplicate: bool = False
    same_person: bool = False
    """The operator vouches that this is the person already under the name, so the face need not be verified."""


class Enrolled(NamedTuple):
    person: Person
    warning: str | None = None
    """What was done otherwise than the operator may expect."""
    quality: Quality | None = None


class DuplicateFace(EnrolmentError):
    """The face resembles people who are enrolled under other names."""

    ids: tuple[str, ...] = ()


class _Scan(NamedTuple):
    number: int
    crop: Frame
    evidence: Arrays


def enrol(
    store: Store,
    recogniser: Recogniser,
    current: CurrentGallery,
    request: EnrolmentRequest,
    frames: Iterable[Frame],
    *,
    live: bool = False,
) -> Enrolled:
    """Store a person. The write holds only if the gallery is still the one that the face was compared with.

    A `live` capture's views were each tested as they came, and the odd one that fails a second look is left out.
    """
    digests: list[bytes] = []
    if live:
        scans = _sound_views(recogniser, list(frames))
    else:
        prepared = recogniser.prepare(_noting_digests(frames, digests))
        scans = list(zip(digests, prepared.crops, prepared.evidence, strict=True))
    offered = {digest: _Scan(number, crop, evidence) for number, (digest, crop, evidence) in enumerate(scans, 1)}
    while True:
        with suppress(ChangedMeanwhile):
            attempt = _Attempt(store, recogniser, current, request)
            return attempt.run(offered)._replace(quality=attempt.quality)


class _Attempt:
    def __init__(
        self, store: Store, recogniser: Recogniser, current: CurrentGallery, request: EnrolmentRequest
    ) -> None:
        self._store, self._recogniser, self._current, self._request = store, recogniser, current, request
        self._checked: int | None = None
        self._gallery: TemplateIndex | None = None
        self.quality: Quality | None = None

    def run(self, offered: dict[bytes, _Scan]) -> Enrolled:
        known = self._store.meant(self._request.name, self._request.details.reference)
        if known is None or not known.scans:
            if not self._request.allow_duplicate:
                self._check(offered, None)
            return Enrolled(self._save(known or new_person(self._request.name), offered, "enrolled"))
        return self._replace(known, offered) if self._request.replace else self._add(known, offered)

    def _add(self, known: Person, offered: dict[bytes, _Scan]) -> Enrolled:
        stored = self._store.crops(known)
        if not (added := {digest: scan for digest, scan in offered.items() if digest not in stored}):
            return Enrolled(self._store.amend(known.id, self._request.details))
        _check_count(len(stored) + len(added))
        verified, reason, warning = self._check(added, known).verified, "scans added", None
        if self._request.same_person:
            reason += "" if verified else ", on the operator's word"
        elif verified:
            added, warning = self._without_strays(added, known)
        if not added or not (verified or self._request.same_person):
            raise EnrolmentError(
                "these scans could not be verified as the person already enrolled under this name. Give anyone else "
                "a name of their own. For the same person, try more scans that face the camera, or vouch for them "
                "(--same-person)"
            )
        usable = list(usable_evidence(self._recogniser, stored.values()).values())
        earlier = [fused_consistent(self._recogniser.method.matcher, usable)] if usable else []
        return Enrolled(self._save(known, added, reason, stored, earlier), warning)

    def _replace(self, known: Person, offered: dict[bytes, _Scan]) -> Enrolled:
        verified = self._check(offered, known).verified
        if self._request.same_person:
            return Enrolled(
                self._save(known, offered, "scans replaced" + ("" if verified else ", on the operator's word"))
            )
        kept, warning = self._without_strays(offered, known) if verified else ({}, None)
        if kept:
            return Enrolled(self._save(known, kept, "scans replaced"), warning)
        # What one person was granted does not pass to another. Dates and suspension only restrict, so they stay.
        staying = {name: vars(known)[name] for name in ("id", "change", "reference", "starts", "expires", "suspended")}
        newcomer = replace(new_person(known.name), **staying)
        person = self._save(newcomer, offered, "scans replaced by a face that was not verified as theirs")
        return Enrolled(
            person,
            "the face was not verified as the earlier one, so the earlier card and consent were not carried over",
        )

    def _check(self, scans: dict[bytes, _Scan], known: Person | None) -> FaceCheck:
        self._gallery, self._checked = self._current()
        evidence = self._fused(scan.evidence for scan in scans.values())
        check = check_face(evidence, self._gallery, None if known is None else known.id)
        # A twin who was allowed once is no duplicate of their sibling at each later enrolment.
        rivals = [other for other in check.duplicates if not check.verified or other.surprise > check.surprise]
        if rivals and not self._request.allow_duplicate:
            raise self._duplicate(rivals[:MOST_NAMED])
        return check

    def _duplicate(self, rivals: list[Resemblance]) -> Exception:
        ids = tuple(rival.person for rival in rivals)
        names = {person.id: person.name for person in self._store.people(ids)}
        if self._store.change() != self._checked:
            return ChangedMeanwhile("the gallery changed during the search")
        error = DuplicateFace(
            f"this face seems to be already enrolled as {' or '.join(names.get(key, key) for key in ids)}; "
            "if they really are two people, allow the duplicate (--allow-duplicate)"
        )
        error.ids = ids
        return error

    def _without_strays(self, scans: dict[bytes, _Scan], known: Person) -> tuple[dict[bytes, _Scan], str | None]:
        """A set can be verified as a whole with someone else's scan in it."""
        kept = {key: scan for key, scan in scans.items() if not is_stray(scan.evidence, self._everyone(), known.id)}
        strays = ", ".join(str(scan.number) for key, scan in scans.items() if key not in kept)
        return kept, f"left out as too unlike the stored person: scan {strays}" if strays else None

    def _everyone(self) -> TemplateIndex:
        return self._current()[0] if self._gallery is None else self._gallery

    def _fused(self, scans: Iterable[Arrays]) -> Arrays:
        if (evidence := fused(self._recogniser.method.matcher, list(scans))) is None:
            raise EnrolmentError("these scans and those already enrolled under this name are not all of one person")
        return evidence

    def _save(
        self,
        person: Person,
        scans: dict[bytes, _Scan],
        reason: str,
        stored: dict[bytes, Frame] | None = None,
        earlier: Iterable[Arrays] = (),
    ) -> Person:
        method = self._recogniser.method
        template = method.matcher.enrol(
            evidence := self._fused([*earlier, *(scan.evidence for scan in scans.values())])
        )
        self.quality = quality_of(method.matcher, evidence, self._everyone(), self._recogniser.stranger_rate, person.id)
        crops = (stored or {}) | {digest: scan.crop for digest, scan in scans.items()}
        person = self._request.details.applied(person, self._store.zone)
        return self._store.save(person, crops, method, pack_arrays(template), reason, self._checked)


def _sound_views(recogniser: Recogniser, crops: list[Frame]) -> list[tuple[bytes, Frame, Arrays]]:
    sound, evidence = [], None
    for number, view in usable_evidence(recogniser, crops).items():
        if (both := view if evidence is None else recogniser.method.matcher.fuse(evidence, view)) is not None:
            evidence = both
            sound.append((digest_of(crops[number - 1]), crops[number - 1], view))
    if len(sound) < SOUND_SHARE * len(crops):
        raise EnrolmentError(f"only {len(sound)} of the {len(crops)} views show one uncovered face; try again")
    return sound


def rebuild(store: Store, recogniser: Recogniser, person: Person) -> bytes:
    """The person's packed template for this method and model, from the stored crops that it can use."""
    matcher = recogniser.method.matcher
    if not (scans := list(usable_evidence(recogniser, store.crops(person).values()).values())):
        raise EnrolmentError(f"method {recogniser.method.name} can use none of the stored scans")
    # A new model may see a contradiction where the last did not. That must not lock out whoever was enrolled first.
    return pack_arrays(matcher.enrol(fused_consistent(matcher, scans)))


def usable_evidence(recogniser: Recogniser, crops: Iterable[Frame]) -> dict[int, Arrays]:
    """By the scan's number, from 1. One method may fail on a crop that another took."""
    usable = {}
    for number, crop in enumerate(crops, 1):
        with suppress(EnrolmentError):
            (usable[number],) = recogniser.prepare([crop]).evidence
    return usable


def digest_of(frame: Frame) -> bytes:
    return hashlib.sha256(pack_arrays(frame.to_arrays())).digest()


def _noting_digests(frames: Iterable[Frame], digests: list[bytes]) -> Iterator[Frame]:
    for frame in frames:
        digests.append(digest_of(frame))
        _check_count(len(digests))
        yield frame


def _check_count(count: int) -> None:
    if count > MAX_SCANS:
        raise EnrolmentError(f"a person can have at most {MAX_SCANS:,} scans")
