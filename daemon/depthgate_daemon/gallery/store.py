"""Changing the gallery's rows. Every change is one transaction, with its entry in the event log."""

import copy
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from sqlalchemy import Connection, Select, bindparam, delete, insert, select, update

from depthgate.frame import Frame
from depthgate.stages import Method
from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery import journal
from depthgate_daemon.gallery.actor import Actor, local_user
from depthgate_daemon.gallery.erasures import erase
from depthgate_daemon.gallery.journal import Change
from depthgate_daemon.gallery.keys import Key
from depthgate_daemon.gallery.lookup import refuse_taken
from depthgate_daemon.gallery.people import (
    Details,
    Person,
    changed_details,
    new_person,
)
from depthgate_daemon.gallery.reader import PAGE, Reader
from depthgate_daemon.gallery.schema import former_details, people, scans, state, templates
from depthgate_daemon.gallery.sealing import (
    FormerDetails,
    failure_row,
    former_row,
    is_grown,
    pack_crops,
    sealed_outline,
    template_row,
)

_UNIQUE = ("identity_tag", "credential_tag")


class ChangedMeanwhile(GalleryError):
    """Another process changed the gallery between our reading and our writing."""


class Store(Reader):
    """Opens the gallery, making it and its key if it is new. Threads and processes may share one gallery."""

    def __init__(self, location: Location, actor: Actor | None = None) -> None:
        super().__init__(location)
        self.actor = actor or local_user("python")

    def acting(self, actor: Actor) -> Self:
        """The same open gallery, with its changes logged as someone else's."""
        other = copy.copy(self)
        other.actor = actor
        return other

    def save(
        self,
        person: Person,
        crops: Mapping[bytes, Frame],
        method: Method,
        template: bytes,
        reason: str,
        checked: int | None = None,
        kind: str = "enrolment",
    ) -> Person:
        """Add a new person, or give a known one these crops in place of their own. Once this returns, it is on disk.

        `checked` is the change number of the gallery with which the face was compared. If anyone has been enrolled or
        changed since, that comparison no longer holds, and nothing is stored.
        """
        packed, grown = pack_crops(crops), sum(map(is_grown, crops))
        with self.database.transaction(write=True) as connection:
            master_key = self._master.current(connection)
            row = connection.execute(select(people).where(people.c.id == person.id)).first()
            if (row.change if row else 0) != person.change or checked not in (None, self._state(connection)[0]):
                raise ChangedMeanwhile("another process changed the gallery at the same moment; try again")
            before, former, kept, was = None if row is None else self._seals.person(row), [], {}, person.change
            if before is None and connection.scalar(_holder(self._seals.tags(person)["identity_tag"])):
                raise ChangedMeanwhile("another process added them at the same moment; try again")
            refuse_taken(connection, self._seals, before, person)
            if before is not None:
                former = [*self._former(connection, [person.id]), FormerDetails(before, _now_ms())]
                counts = ("card_attempts", "card_refusals") if kind == "growth" else ()
                kept = {name: getattr(row, name) for name in ("last_seen_ms", *counts)}
                if changed := changed_details(before, person):
                    reason += f"; changed: {', '.join(changed)}"
            (change,) = _next_changes(connection, [was])
            person = replace(person, scans=len(crops), grown_scans=grown, change=change)
            connection.execute(delete(people).where(people.c.id == person.id))
            for table, rows in self._seals.rows(master_key, person, packed, method, template, former).items():
                connection.execute(insert(table), [rows[0] | kept] if table is people else rows)
            journal.note_changes(connection, self.actor, [Change(kind, person.id, reason, was)])
        return person

    def add(self, name: str, details: Details) -> Person:
        """Add a person without a face."""
        person = details.applied(new_person(name), self.zone)
        with self.database.transaction(write=True) as connection:
            self._master.current(connection)
            refuse_taken(connection, self._seals, None, person)
            return self._write_details(connection, [(None, person)])[0]

    def amend(self, name: str, details: Details) -> Person:
        """Change the details of a person, given by name, reference or id."""
        with self.database.transaction(write=True) as connection:
            before = self._seals.person(self._row(connection, name))
            if not changed_details(before, person := details.applied(before, self.zone)):
                return person
            refuse_taken(connection, self._seals, before, person)
            return self._write_details(connection, [(before, person)])[0]

    def amend_all(self, changes: Sequence[tuple[Person | None, Person]], checked: int, note: str) -> None:
        """Add or change many, each given before and after. The caller has seen that they fit as of `checked`."""
        with self.database.transaction(write=True) as connection:
            if self._state(connection)[0] != checked:
                raise ChangedMeanwhile("another process changed the gallery at the same moment; try again")
            self._write_details(connection, changes, note)

    def drop_grown_scans(self, name: str) -> Person:
        """Go back to the scans of their enrolment. Whoever needs the template rebuilds it from those."""
        with self.database.transaction(write=True) as connection:
            if not (before := self._seals.person(self._row(connection, name))).grown_scans:
                return before
            query = select(people.c.id, people.c.key, scans.c.number, scans.c.crop).join(scans)
            rows = connection.execute(query.where(people.c.id == before.id)).all()
            grown = [row.number for row in rows if is_grown(self._seals.crop(row)[0])]
            connection.execute(delete(scans).where(scans.c.person_id == before.id, scans.c.number.in_(grown)))
            connection.execute(delete(templates).filter_by(person_id=before.id))
            connection.execute(update(people).filter_by(id=before.id), {"outline": None})
            person = replace(before, scans=len(rows) - len(grown), grown_scans=0)
            return self._write_details(connection, [(before, person)], "scans from entries removed")[0]

    def save_template(self, person: Person, method: Method, template: bytes) -> None:
        """Keep a rebuilt template, unless the person has changed or gone since their crops were read."""
        with self.database.transaction(write=True) as connection:
            if (key := self._drop_template(connection, person, method)) is not None:
                connection.execute(insert(templates), template_row(person.id, key, method, template))
                if (outline := sealed_outline(person.id, key, method, template)) is not None:
                    connection.execute(update(people).filter_by(id=person.id), {"outline": outline})

    def save_failure(self, person: Person, method: Method, why: str) -> None:
        """Keep why no template could be rebuilt, for commands that load no method."""
        with self.database.transaction(write=True) as connection:
            if (key := self._drop_template(connection, person, method)) is not None:
                connection.execute(insert(templates), failure_row(person.id, key, method, why))
                connection.execute(update(people).filter_by(id=person.id), {"outline": None})

    def remove(self, name: str, reason: str = "erased", *, as_of: int | None = None) -> None:
        """Erase a person's key, details, scans and templates, and their id in the log.

        With `as_of`, only if that is still their change number.
        """
        with self.database.transaction(write=True) as connection:
            row = self._row(connection, name)
            if as_of not in (None, row.change):
                raise ChangedMeanwhile("another process changed them at the same moment")
            _next_changes(connection, [row.change], removal=True)
            erase(connection, row.id)
            journal.note_changes(connection, self.actor, [Change("removal", row.id, reason)])

    def note(self, kind: str, reason: str) -> None:
        """Log a change that is not to a person."""
        with self.database.transaction(write=True) as connection:
            journal.note_changes(connection, self.actor, [Change(kind, None, reason)])

    def _write_details(
        self, connection: Connection, changes: Sequence[tuple[Person | None, Person]], note: str = ""
    ) -> list[Person]:
        master_key, now_ms = self._master.current(connection), _now_ms()
        keys = select(people.c.id, people.c.key)
        keys = keys if len(changes) > PAGE else keys.where(people.c.id.in_([person.id for _, person in changes]))
        sealed = dict(iter(connection.execute(keys).all()))
        numbers = _next_changes(connection, [person.change for _, person in changes])
        written, added, amended, former, entries = [], [], [], [], []
        for (before, after), number in zip(changes, numbers, strict=True):
            written.append(person := replace(after, change=number))
            if before is None:
                added.append(self._seals.first_row(master_key, person, Key()))
                what = "added without a face"
            else:
                key = self._seals.key(person.id, sealed[person.id])
                amended.append(self._seals.details(person, key) | {"who": person.id})
                former.append(former_row(FormerDetails(before, now_ms), key))
                what = f"changed: {', '.join(changed_details(before, person) or ['scans'])}"
            kind, reason = "addition" if before is None else "amendment", "; ".join(filter(None, (what, note)))
            entries.append(Change(kind, person.id, reason, after.change))
        if amended:
            theirs = update(people).where(people.c.id == bindparam("who"))
            # Uniqueness is checked row by row, so two who swap cards must first both give theirs up.
            given_up = [{"who": row["who"], **dict.fromkeys(_UNIQUE, row["who"].encode() + b" ")} for row in amended]
            connection.execute(theirs, given_up)
            connection.execute(theirs, amended)
            connection.execute(insert(former_details), former)
        if added:
            connection.execute(insert(people), added)
        journal.note_changes(connection, self.actor, entries)
        return written

    def _drop_template(self, connection: Connection, person: Person, method: Method) -> Key | None:
        """It gives the person's key, or None if they have changed or gone."""
        unchanged = select(people.c.key).where(people.c.id == person.id, people.c.change == person.change)
        if (sealed := connection.scalar(unchanged)) is None:
            return None
        connection.execute(delete(templates).filter_by(person_id=person.id, method=method.name))
        return self._seals.key(person.id, sealed)


def _next_changes(connection: Connection, replaced: Sequence[int], *, removal: bool = False) -> range:
    """From the clock in milliseconds, unless that is no advance: a restored backup must not use old numbers again."""
    last, checksum = connection.execute(select(state.c.change, state.c.checksum)).one()
    numbers = range(first := max(last + 1, _now_ms()), first + len(replaced))
    checksum += (0 if removal else sum(numbers)) - sum(replaced)
    connection.execute(update(state).values(change=numbers[-1], checksum=checksum))
    return numbers


def _holder(identity_tag: bytes) -> Select[Any]:
    return select(people.c.id).where(people.c.identity_tag == identity_tag)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
