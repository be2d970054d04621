"""Reading the gallery's rows. `Store` adds the changes."""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, Select, and_, null, select

from depthgate.frame import Frame
from depthgate.stages import Method
from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import Conflict, GalleryError, NotFound
from depthgate_daemon.gallery import activity
from depthgate_daemon.gallery.activity import Activity
from depthgate_daemon.gallery.creation import open_database
from depthgate_daemon.gallery.lookup import only, refuse_taken, row_of
from depthgate_daemon.gallery.master import Master
from depthgate_daemon.gallery.people import (
    Person,
    comparable_name,
    tidy_credential,
)
from depthgate_daemon.gallery.schema import former_details, people, scans, state, templates
from depthgate_daemon.gallery.sealing import FormerDetails, Seals, Stored
from depthgate_daemon.gallery.search import name_order
from depthgate_daemon.wire.templates import outline_of

log = logging.getLogger(__name__)

PAGE = 1000
"""People read in one transaction, for which SQLite's writers wait."""
_STATE = select(state.c.tag_key, state.c.change, state.c.checksum)


class Page(NamedTuple):
    stored: list[Stored]
    more_after: int | None
    change: int
    checksum: int
    """The sum of the values in `Store.versions`."""


class Reader:
    def __init__(self, location: Location) -> None:
        self.location, self.zone = location, location.time_zone
        self.database = open_database(location, create=True)
        self._master = Master(location)
        self._seals = Seals(self._master)
        self.change()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def change(self) -> int:
        """It differs after any change to the people. Asking also takes up new keys, if the gallery was replaced."""
        with self.database.transaction() as connection:
            return self._state(connection)[0]

    def versions(self) -> dict[str, int]:
        """When each person last changed, by id."""
        with self.database.transaction() as connection:
            return dict(iter(connection.execute(select(people.c.id, people.c.change)).all()))

    def people(self, ids: Collection[str] | None = None) -> list[Person]:
        """By name. Whoever's row is damaged is left out, with a warning."""
        query = select(people.c.id, people.c.key, people.c.details, people.c.change)
        with self.database.transaction() as connection:
            self._master.current(connection)
            rows = connection.execute(query if ids is None else query.where(people.c.id.in_(ids))).all()
        return sorted(self._readable(rows), key=name_order)

    def find(self, name: str | None = None, *, credential: str | None = None) -> Person | None:
        with self.database.transaction() as connection:
            self._master.current(connection)
            if name is None:
                wanted = people.c.credential_tag == self._seals.tag(tidy_credential(credential or ""))
            else:
                wanted = people.c.name_tag == self._seals.tag(name)
            row = only(connection.execute(select(people).where(wanted)).all(), name or "")
        return None if row is None else self._seals.person(row)

    def meant(self, name: str, reference: str | None) -> Person | None:
        """Whom an enrolment is for: the reference's holder, or else whoever has the name and no other reference."""
        if not (reference and reference.strip()):
            with suppress(NotFound):
                return self.get(name)
            return None
        with self.database.transaction() as connection:
            self._master.current(connection)
            tags = self._seals.reference_tag(reference), self._seals.tag(name)
            rows = connection.execute(select(people).where(people.c.identity_tag.in_(tags))).all()
        person = self._seals.person(min(rows, key=lambda row: tags.index(row.identity_tag))) if rows else None
        if person is not None and comparable_name(person.name) != comparable_name(name):
            raise Conflict(f"the reference {reference!r} is that of {person.name}")
        return person

    def refuse_taken(self, before: Person | None, person: Person) -> None:
        """Raise `Conflict` if someone else has their name, reference or credential."""
        with self.database.transaction() as connection:
            self._master.current(connection)
            refuse_taken(connection, self._seals, before, person)

    def get(self, name: str) -> Person:
        """By name, reference or id."""
        with self.database.transaction() as connection:
            row = self._row(connection, name)
        return self._seals.person(row)

    def crops(self, person: Person) -> dict[bytes, Frame]:
        """By the digest of the scan that each was cut from, oldest first."""
        query = select(people.c.id, people.c.key, scans.c.crop).join(scans).where(people.c.id == person.id)
        with self.database.transaction() as connection:
            rows = connection.execute(query.order_by(scans.c.number)).all()
        return dict(map(self._seals.crop, rows))

    def changed(self, after: int, method: Method, *, details: bool = True) -> Page:
        """The first of those who have changed since `after`, with outlines for templates if the method has them.

        Without `details`, someone with an outline may come without their `person`.
        """
        outlines = select(*people.c["id", "change", "key", "outline"], people.c.details if details else null())
        query = (outlines if method.searched else _whole(method)).where(people.c.change > after)
        with self.database.transaction() as connection:
            change, checksum = self._state(connection)
            rows = connection.execute(query.order_by(people.c.change).limit(PAGE)).all()
            stored = (
                list(self._outlined(connection, rows, method))
                if method.searched
                else [self._seals.whole(row, method) for row in rows]
            )
        return Page(stored, rows[-1].change if len(rows) == PAGE else None, change, checksum)

    def stored(self, ids: Collection[str], method: Method) -> list[Stored]:
        with self.database.transaction() as connection:
            rows = connection.execute(_whole(method).where(people.c.id.in_(ids))).all()
        return [self._seals.whole(row, method) for row in rows]

    def former(self, ids: Collection[str] | None = None) -> list[Person]:
        """People as they were before each change that the event log still covers."""
        with self.database.transaction() as connection:
            self._master.current(connection)
            return [former.person for former in self._former(connection, ids)]

    def failures(self, method_name: str, ids: Collection[str] | None = None) -> dict[str, str]:
        """By id, why the method's last try at a person's template failed."""
        query = select(people.c.id, people.c.key, templates.c.failure).join(templates)
        query = query.where(templates.c.method == method_name, templates.c.failure.is_not(None))
        with self.database.transaction() as connection:
            self._master.current(connection)
            rows = connection.execute(query if ids is None else query.where(people.c.id.in_(ids))).all()
        failures = dict.fromkeys((row.id for row in rows), "what is stored about them is damaged")
        for row in rows:
            with suppress(GalleryError):
                failures[row.id] = self._seals.failure(row)
        return failures

    def records(self, found: Collection[Person], method_name: str) -> list[dict[str, Any]]:
        """As users are shown them: with their activity, and why the method cannot recognise them, if so."""
        ids = [person.id for person in found] if len(found) <= PAGE else None
        failures, seen = self.failures(method_name, ids), self.activity(ids)
        return [each.to_record(failures.get(each.id)) | seen.get(each.id, Activity())._asdict() for each in found]

    def activity(self, ids: Collection[str] | None = None) -> dict[str, Activity]:
        with self.database.transaction() as connection:
            return activity.read(connection, ids)

    def check_key_file(self) -> None:
        if self.location.exists():
            self.change()  # takes up a rotation first
            self._master.check_file()

    def _state(self, connection: Connection) -> tuple[int, int]:
        tag_key, change, checksum = connection.execute(_STATE).one()
        self._master.key_of(tag_key)
        return change, checksum

    def _row(self, connection: Connection, name: str) -> Any:
        self._master.current(connection)
        return row_of(connection, self._seals, name)

    def _outlined(self, connection: Connection, rows: Collection[Any], method: Method) -> Iterator[Stored]:
        lacking = []
        for row in rows:
            if (stored := self._seals.outlined(row, method)) is None:
                lacking.append(row.id)
            else:
                yield stored
        for row in connection.execute(_whole(method).where(people.c.id.in_(lacking))).all() if lacking else ():
            stored = self._seals.whole(row, method)
            yield stored._replace(template=stored.template and outline_of(stored.template, method.searched))

    def _former(self, connection: Connection, ids: Collection[str] | None) -> Iterator[FormerDetails]:
        query = select(people.c.id, people.c.key, *former_details.c["change", "until_ms", "details"]).join(
            former_details
        )
        for row in connection.execute(query if ids is None else query.where(people.c.id.in_(ids))).all():
            with suppress(GalleryError):
                yield self._seals.former(row)

    def _readable(self, rows: Collection[Any]) -> Iterator[Person]:
        for row in rows:
            try:
                yield self._seals.person(row)
            except GalleryError as error:
                log.warning("%s; `depthgate gallery remove %s` erases it", error, row.id)


def _whole(method: Method) -> Select[Any]:
    current = and_(
        templates.c.person_id == people.c.id, templates.c.method == method.name, templates.c.version == method.version
    )
    columns = people.c.id, people.c.change, people.c.key, people.c.details, templates.c.template
    return select(*columns).outerjoin(templates, current)
