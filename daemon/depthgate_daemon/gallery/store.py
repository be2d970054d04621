"""The gallery's rows. Every change is one transaction."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, Select, and_, case, delete, insert, select, update

from depthgate.frame import Frame
from depthgate.stages import Method
from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import Conflict, GalleryError, NotFound
from depthgate_daemon.gallery import journal, schema
from depthgate_daemon.gallery.database import Database, upgrade
from depthgate_daemon.gallery.keys import Key, ensure_master_key, read_master_key
from depthgate_daemon.gallery.master import TAG_KEY_PLACE, Master
from depthgate_daemon.gallery.people import Details, Person, name_order, tidy_credential
from depthgate_daemon.gallery.schema import people, scans, state, templates
from depthgate_daemon.gallery.sealing import Seals, Stored, pack_crops, sealed_outline, searched, template_row

log = logging.getLogger(__name__)

PAGE = 1000
"""People read in one transaction, for which SQLite's writers wait."""
_STATE = select(state.c.tag_key, state.c.change, state.c.checksum)


class ChangedMeanwhile(GalleryError):
    """Another process changed this person between our reading and our writing."""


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
        self.database = Database(location)
        with self.database.transaction() as connection:
            current = self.database.revision(connection) == schema.REVISION
        if not current:
            with self.database.transaction(write=True) as connection:
                self._set_up(connection)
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

    def stored(self, person_id: str, method: Method) -> Stored | None:
        with self.database.transaction() as connection:
            row = connection.execute(_whole(method).where(people.c.id == person_id)).first()
        return None if row is None else self._seals.whole(row, method)

    def save(self, person: Person, crops: Mapping[bytes, Frame], method: Method, template: bytes) -> Person:
        """Add a new person, or give a known one these crops in place of their own. Once this returns, it is on disk."""
        packed = pack_crops(crops)
        with self.database.transaction(write=True) as connection:
            master_key = self._master.current(connection)
            stored = connection.scalar(select(people.c.change).where(people.c.name_tag == self._seals.tag(person.name)))
            if (stored or 0) != person.change:
                raise ChangedMeanwhile("another process changed this person at the same moment; try again")
            self._refuse_taken(connection, person)
            person = replace(person, scans=len(crops), change=_next_change(connection, person.change))
            connection.execute(delete(people).where(people.c.id == person.id))
            for table, rows in self._seals.rows(master_key, person, packed, method, template).items():
                connection.execute(insert(table), rows)
            journal.note_change(connection, "enrolment", person.id, "scans changed" if stored else "enrolled")
        return person

    def amend(self, name: str, details: Details) -> Person:
        """Change the details of a person, given by name or id."""
        with self.database.transaction(write=True) as connection:
            row = self._row(connection, name)
            before = self._seals.person(row, key := self._seals.key(row.id, row.key))
            person = details.applied(before)
            if not (changed := [field for field in vars(details) if vars(person)[field] != vars(before)[field]]):
                return person
            self._refuse_taken(connection, person)
            person = replace(person, change=_next_change(connection, row.change))
            connection.execute(update(people).where(people.c.id == row.id), self._seals.details(person, key))
            journal.note_change(connection, "amendment", person.id, f"changed: {', '.join(changed)}")
        return person

    def save_template(self, person: Person, method: Method, template: bytes) -> None:
        """Keep a rebuilt template, unless the person has changed or gone since their crops were read."""
        unchanged = select(people).where(people.c.id == person.id, people.c.change == person.change)
        with self.database.transaction(write=True) as connection:
            if (row := connection.execute(unchanged.with_for_update()).first()) is None:
                return
            key = self._seals.key(row.id, row.key)
            connection.execute(delete(templates).filter_by(person_id=row.id, method=method.name))
            connection.execute(insert(templates), template_row(row.id, key, method, template))
            if (outline := sealed_outline(row.id, key, method, template)) is not None:
                connection.execute(update(people).filter_by(id=row.id), {"outline": outline})

    def remove(self, name: str) -> None:
        """Erase a person, given by name or id: their key, details, scans and templates, and their id in the log."""
        with self.database.transaction(write=True) as connection:
            person_id = (row := self._row(connection, name)).id
            _next_change(connection, row.change, removal=True)
            connection.execute(delete(people).where(people.c.id == person_id))
            journal.forget(connection, person_id)
            journal.note_change(connection, "removal", person_id, "erased")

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

    def _set_up(self, connection: Connection) -> None:
        new = self.database.revision(connection) is None  # asked again: another process may have been first
        upgrade(connection)
        if new:
            ensure_master_key(self.location.key_file)
            sealed = read_master_key(self.location.key_file).seal(Key().secret, TAG_KEY_PLACE)
            connection.execute(insert(state).values(id=1, tag_key=sealed, change=0, checksum=0))

    def _readable(self, rows: Collection[Any]) -> Iterator[Person]:
        for row in rows:
            try:
                yield self._seals.person(row)
            except GalleryError as error:
                log.warning("%s; `depthgate gallery remove %s` erases it", error, row.id)


def _next_change(connection: Connection, replaced: int, *, removal: bool = False) -> int:
    """The clock in milliseconds, unless that is no advance: a restored backup must not use old numbers again."""
    now_ms = time.time_ns() // 1_000_000
    change = case((state.c.change < now_ms, now_ms), else_=state.c.change + 1)
    checksum = state.c.checksum - replaced + (0 if removal else change)
    connection.execute(update(state).values(change=change, checksum=checksum))
    return connection.scalars(select(state.c.change)).one()


def _whole(method: Method) -> Select[Any]:
    current = and_(
        templates.c.person_id == people.c.id, templates.c.method == method.name, templates.c.version == method.version
    )
    columns = people.c.id, people.c.change, people.c.key, people.c.details, templates.c.template
    return select(*columns).outerjoin(templates, current)
