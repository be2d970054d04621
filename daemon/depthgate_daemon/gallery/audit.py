"""Looking through a gallery, from its stored crops, for one face under two names and two faces under one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from depthgate.arrays import Arrays
from depthgate.enrolment import Split, check_face, fused, mixed, weakest_split
from depthgate.errors import DepthgateError
from depthgate.progress import Progress
from depthgate.recogniser import Recogniser
from depthgate_daemon.gallery.enrolment import usable_evidence
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.gallery.store import Store

BATCH = 500
"""People whose evidence is held at once."""


@dataclass(frozen=True)
class Finding:
    finding: Literal["duplicate", "mixed", "unusable"]
    person: Person
    reason: str
    other: Person | None = None
    scans: tuple[int, ...] = ()
    """Numbered from 1, oldest first."""


def audit(store: Store, recogniser: Recogniser, unusable: dict[str, str], progress: Progress) -> Iterator[Finding]:
    """`recogniser` holds the gallery's templates, but for those of the `unusable`."""
    people, matcher = {person.id: person for person in store.people()}, recogniser.method.matcher
    pairs: set[frozenset[str]] = set()
    for person_id in unusable.keys() - people.keys():
        yield Finding("unusable", Person(person_id, person_id, "", 0, 0), unusable[person_id])
    waiting = enumerate(with_faces := [person for person in people.values() if person.scans], 1)
    while batch := list(islice(waiting, BATCH)):
        splits: dict[str, Split] = {}
        numbers: dict[str, tuple[int, ...]] = {}
        others: dict[str, Arrays] = {}
        for done, person in batch:
            progress("Auditing", done, len(with_faces))
            why, usable = unusable.get(person.id), {}
            try:
                usable = usable_evidence(recogniser, store.crops(person).values())
            except DepthgateError as error:
                why = str(error)
            if why is not None or not usable:
                yield Finding("unusable", person, why or "none of the stored scans can be used")
            if not (scans := list(usable.values())):
                continue
            whole = fused(matcher, scans)
            if (split := weakest_split(matcher, scans)) is not None:
                splits[person.id] = split if whole is not None else Split(split.places, None, None)
                numbers[person.id] = tuple(usable)[split.places.start : split.places.stop]
            if whole is not None:
                others[person.id] = matcher.enrol(whole)
            for evidence in [whole] if whole is not None else scans:
                for alike in check_face(evidence, recogniser.templates, person.id).duplicates:
                    if alike.person in people and (pair := frozenset((person.id, alike.person))) not in pairs:
                        pairs.add(pair)
                        other = people[alike.person]
                        yield Finding("duplicate", person, f"their face resembles that of {other.name}", other)
        for person_id in mixed(matcher, splits, others):
            first, last = numbers[person_id][0], numbers[person_id][-1]
            which = f"scan {first} is" if first == last else f"scans {first} to {last} are"
            yield Finding("mixed", people[person_id], f"{which} unlike their other scans", None, numbers[person_id])
