"""From scans to a stored person, and from stored crops back to a template."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

from depthgate.errors import EnrolmentError
from depthgate.frame import Frame
from depthgate.recogniser import Recogniser
from depthgate_daemon.gallery.people import Details, Person, comparable_name, new_person
from depthgate_daemon.gallery.store import ChangedMeanwhile, Store
from depthgate_daemon.wire.arrays import pack_arrays

MAX_SCANS = 1000
DUPLICATE_CHECK_SCANS = 4


def enrol(
    store: Store,
    recogniser: Recogniser,
    name: str,
    frames: Iterable[Frame],
    details: Details,
    *,
    replace: bool = False,
    allow_duplicate: bool = False,
) -> Person:
    """Store a person. Scans of someone already enrolled are added to theirs, unless `replace` is set.

    The face must not be that of anyone else whom the recogniser knows.
    """
    digests: list[bytes] = []
    enrolment = recogniser.prepare(_noting_digests(frames, digests))
    offered = dict(zip(digests, enrolment.crops, strict=True))
    if not allow_duplicate:
        _refuse_duplicate(store, recogniser, name, enrolment.crops)
    while True:
        known = store.find(name)
        crops, template = offered, enrolment.template
        if known is not None and not replace:
            stored = store.crops(known)
            added = {digest: crop for digest, crop in offered.items() if digest not in stored}
            if not added:
                return store.amend(known.id, details)
            crops = stored | added
            _check_count(len(crops))
            try:
                template = recogniser.prepare([*_usable(recogniser, stored.values()), *added.values()]).template
            except EnrolmentError:
                raise EnrolmentError(
                    "these scans do not fit those already enrolled under this name; "
                    "choose another name, or use --replace to discard the earlier scans"
                ) from None
        with suppress(ChangedMeanwhile):
            person = details.applied(known or new_person(name))
            return store.save(person, crops, recogniser.method, pack_arrays(template))


def _refuse_duplicate(store: Store, recogniser: Recogniser, name: str, crops: list[Frame]) -> None:
    result = recogniser.identify(*crops[:: math.ceil(len(crops) / DUPLICATE_CHECK_SCANS)])
    for other in store.people([result.person]) if result.person else ():
        if comparable_name(other.name) != comparable_name(name):
            raise EnrolmentError(
                f"this face is already enrolled as {other.name}; "
                "if they really are two people, allow the duplicate (--allow-duplicate)"
            )


def rebuild(store: Store, recogniser: Recogniser, person: Person) -> bytes:
    """The person's packed template for this method and model, from the stored crops that it can use."""
    crops = list(store.crops(person).values())
    try:
        enrolment = recogniser.prepare(crops)
    except EnrolmentError:
        enrolment = recogniser.prepare(_usable(recogniser, crops))
    return pack_arrays(enrolment.template)


def _usable(recogniser: Recogniser, crops: Iterable[Frame]) -> list[Frame]:
    """One method may fail on a crop that another took."""
    usable = []
    for crop in crops:
        with suppress(EnrolmentError):
            recogniser.prepare([crop])
            usable.append(crop)
    if not usable:
        raise EnrolmentError(f"method {recogniser.method.name} can use none of the stored scans")
    return usable


def _noting_digests(frames: Iterable[Frame], digests: list[bytes]) -> Iterator[Frame]:
    for frame in frames:
        digests.append(hashlib.sha256(pack_arrays(frame.to_arrays())).digest())
        _check_count(len(digests))
        yield frame


def _check_count(count: int) -> None:
    if count > MAX_SCANS:
        raise EnrolmentError(f"a person can have at most {MAX_SCANS:,} scans")
