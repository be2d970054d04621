"""The gallery's rows. Every change is one transaction."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, Select, and_, case, delete, insert, select, update

from depthgate.frame import Frame
from depthgate.stages import Method
from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import Conflict, GalleryError, NotFound
from depthgate_daemon.gallery import journal
from depthgate_daemon.gallery.creation import open_database
from depthgate_daemon.gallery.erasures import erase
from depthgate_daemon.gallery.keys import Key
from depthgate_daemon.gallery.master import Master
from depthgate_daemon.gallery.people import Details, Person, changed_details, name_order, tidy_credential
from depthgate_daemon.gallery.schema import former_details, people, scans, state, templates
from depthgate_daemon.gallery.sealing import (
    FormerDetails,
    Seals,
    Stored,
    failure_row,
    former_row,
    pack_crops,
    sealed_outline,
    searched,
    template_row,
)

log = logging.getLogger(__name__)

PAGE = 1000
"""People read in one transaction, for which SQLite's writers wait."""
_STATE = select(state.c.tag_key, state.c.change, state.c.checksum)


class ChangedMeanwhile(GalleryError):
    """Another process changed the gallery between our reading and our writing."""


class Page(NamedTuple):
    stored: list[Stored]
    more_after: int | None
    change: int
    checksum: int
    """The sum of the values in `Store.versions`."""


class Store:
    """Opens the gallery, making it and its key if it is new. Threads and processes may share one gallery."""

    def __init__(self, location: Location) -> None:
        self.location = location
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
            row = connection.execute(select(people).where(wanted)).first()
        return None if row is None else self._seals.person(row)

    def get(self, name: str) -> Person:
        """By name or id."""
        with self.database.transaction() as connection:
            row = self._row(connection, name)
        return self._seals.person(row)

    def crops(self, person: Person) -> dict[bytes, Frame]:
        """By the digest of the scan that each was cut from, oldest first."""
        query = select(people.c.id, people.c.key, scans.c.crop).join(scans).where(people.c.id == person.id)
        with self.database.transaction() as connection:
            rows = connection.execute(query.order_by(scans.c.number)).all()
        return dict(map(self._seals.crop, rows))

    def changed(self, after: int, method: Method, *, outlines: bool = False) -> Page:
        """The first of those who have changed since `after`. With `outlines`, those who have one come as that."""
        outlines &= bool(searched(method))
        query = select(people.c.id, people.c.change, people.c.key, people.c.outline) if outlines else _whole(method)
        with self.database.transaction() as connection:
            change, checksum = self._state(connection)
            rows = connection.execute(query.where(people.c.change > after).order_by(people.c.change).limit(PAGE)).all()
            more_after = rows[-1].change if len(rows) == PAGE else None
            stored = [each for row in rows if (each := self._seals.outlined(row, method))] if outlines else []
            if outlines:
                lacking = {row[0] for row in rows} - {each.id for each in stored}
                rows = connection.execute(_whole(method).where(people.c.id.in_(lacking))).all() if lacking else []
        return Page(stored + [self._seals.whole(row, method) for row in rows], more_after, change, checksum)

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

    def check_key_file(self) -> None:
        if self.location.exists():
            self.change()  # takes up a rotation first
            self._master.check_file()

    def save(
        self,
        person: Person,
        crops: Mapping[bytes, Frame],
        method: Method,
        template: bytes,
        reason: str,
        checked: int | None = None,
    ) -> Person:
        """Add a new person, or give a known one these crops in place of their own. Once this returns, it is on disk.

        `checked` is the change number of the gallery with which the face was compared. If anyone has been enrolled or
        changed since, that comparison no longer holds, and nothing is stored.
        """
        packed = pack_crops(crops)
        with self.database.transaction(write=True) as connection:
            master_key = self._master.current(connection)
            row = connection.execute(select(people).where(people.c.name_tag == self._seals.tag(person.name))).first()
            if (row.change if row else 0) != person.change or checked not in (None, self._state(connection)[0]):
                raise ChangedMeanwhile("another process changed the gallery at the same moment; try again")
            self._refuse_taken(connection, person)
            former = []
            if row is not None:
                before = self._seals.person(row)
                former = [*self._former(connection, [row.id]), FormerDetails(before, _now_ms())]
                if changed := changed_details(before, person):
                    reason += f"; changed: {', '.join(changed)}"
            person = replace(person, scans=len(crops), change=_next_change(connection, person.change))
            connection.execute(delete(people).where(people.c.id == person.id))
            for table, rows in self._seals.rows(master_key, person, packed, method, template, former).items():
                connection.execute(insert(table), rows)
            journal.note_changes(connection, "enrolment", [person.id], reason)
        return person

    def amend(self, name: str, details: Details) -> Person:
        """Change the details of a person, given by name or id."""
        with self.database.transaction(write=True) as connection:
            row = self._row(connection, name)
            before = self._seals.person(row, key := self._seals.key(row.id, row.key))
            person = details.applied(before)
            if not (changed := changed_details(before, person)):
                return person
            self._refuse_taken(connection, person)
            person = replace(person, change=_next_change(connection, row.change))
            connection.execute(update(people).where(people.c.id == row.id), self._seals.details(person, key))
            connection.execute(insert(former_details), former_row(FormerDetails(before, _now_ms()), key))
            journal.note_changes(connection, "amendment", [person.id], f"changed: {', '.join(changed)}")
        return person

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

    def remove(self, name: str) -> None:
        """Erase a person, given by name or id: their key, details, scans and templates, and their id in the log."""
        with self.database.transaction(write=True) as connection:
            row = self._row(connection, name)
            _next_change(connection, row.change, removal=True)
            erase(connection, row.id)
            journal.note_changes(connection, "removal", [row.id], "erased")

    def _drop_template(self, connection: Connection, person: Person, method: Method) -> Key | None:
        """It gives the person's key, or None if they have changed or gone."""
        unchanged = select(people.c.key).where(people.c.id == person.id, people.c.change == person.change)
        if (sealed := connection.scalar(unchanged)) is None:
            return None
        connection.execute(delete(templates).filter_by(person_id=person.id, method=method.name))
        return self._seals.key(person.id, sealed)

    def _state(self, connection: Connection) -> tuple[int, int]:
        tag_key, change, checksum = connection.execute(_STATE).one()
        self._master.key_of(tag_key)
        return change, checksum

    def _row(self, connection: Connection, name: str) -> Any:
        self._master.current(connection)
        query = select(people).where((people.c.name_tag == self._seals.tag(name)) | (people.c.id == name))
        if (row := connection.execute(query.order_by(people.c.id != name)).first()) is None:
            raise NotFound(f"nobody named {name!r} is enrolled")
        return row

    def _refuse_taken(self, connection: Connection, person: Person) -> None:
        for field, value in (("name", person.name), ("credential", person.credential)):
            holder = connection.scalar(select(people.c.id).where(people.c[f"{field}_tag"] == self._seals.tag(value)))
            if holder not in (None, person.id):
                raise Conflict(f"someone else has the {field} {value!r}")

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


def _next_change(connection: Connection, replaced: int, *, removal: bool = False) -> int:
    """The clock in milliseconds, unless that is no advance: a restored backup must not use old numbers again."""
    now_ms = _now_ms()
    change = case((state.c.change < now_ms, now_ms), else_=state.c.change + 1)
    checksum = state.c.checksum - replaced + (0 if removal else change)
    connection.execute(update(state).values(change=change, checksum=checksum))
    return connection.scalars(select(state.c.change)).one()


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


def _whole(method: Method) -> Select[Any]:
    current = and_(
        templates.c.person_id == people.c.id, templates.c.method == method.name, templates.c.version == method.version
    )
    columns = people.c.id, people.c.change, people.c.key, people.c.details, templates.c.template
    return select(*columns).outerjoin(templates, current)
