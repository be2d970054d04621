"""The gallery's rows. Every change is one transaction, and nothing about a person is stored in the clear."""

import hmac
import time
import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import msgpack
from sqlalchemy import Connection, and_, case, delete, func, insert, select, true, update

from depthgate.frame import Frame
from depthgate.stages import Method
from depthgate_daemon.errors import Conflict, GalleryError, NotFound
from depthgate_daemon.gallery import journal, schema
from depthgate_daemon.gallery.database import Database, upgrade
from depthgate_daemon.gallery.keys import Key, ensure_master_key, read_master_key
from depthgate_daemon.gallery.location import Location
from depthgate_daemon.gallery.master import TAG_KEY_PLACE, Master, key_place
from depthgate_daemon.gallery.people import Details, Person, comparable_name, tidy_credential
from depthgate_daemon.gallery.schema import people, scans, state, templates
from depthgate_daemon.wire.arrays import pack_arrays, unpack_arrays


class ChangedMeanwhile(GalleryError):
    """Another process changed this person between our reading and our writing."""


class Stored(NamedTuple):
    change: int
    person: Person | None
    """None if their row is damaged."""
    template: bytes | None
    """Packed. None if there is no sound one for this version of the method."""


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
            self._master.current(connection)
            return connection.scalars(select(state.c.change)).one()

    def checksum(self) -> int:
        """The sum of the values in `versions`."""
        with self.database.transaction() as connection:
            return int(connection.scalar(select(func.sum(people.c.change))) or 0)

    def versions(self) -> dict[str, int]:
        """When each person last changed, by id."""
        with self.database.transaction() as connection:
            return {row.id: row.change for row in connection.execute(select(people.c.id, people.c.change))}

    def people(self, ids: Collection[str] | None = None) -> list[Person]:
        with self.database.transaction() as connection:
            self._master.current(connection)
            rows = connection.execute(select(people).where(true() if ids is None else people.c.id.in_(ids))).all()
        return sorted((self._person(row, self._key(row)) for row in rows), key=lambda person: person.name.casefold())

    def find(self, name: str | None = None, *, credential: str | None = None) -> Person | None:
        with self.database.transaction() as connection:
            self._master.current(connection)
            if name is None:
                wanted = people.c.credential_tag == self._tag(tidy_credential(credential or ""))
            else:
                wanted = people.c.name_tag == self._tag(name)
            row = connection.execute(select(people).where(wanted)).first()
        return None if row is None else self._person(row, self._key(row))

    def get(self, name: str) -> Person:
        """By name or id."""
        with self.database.transaction() as connection:
            row = self._row(connection, name)
        return self._person(row, self._key(row))

    def crops(self, person: Person) -> dict[bytes, Frame]:
        """By the digest of the scan that each was cut from, oldest first."""
        query = select(people.c.id, people.c.key, scans.c.crop).join(scans).where(people.c.id == person.id)
        with self.database.transaction() as connection:
            rows = connection.execute(query.order_by(scans.c.number)).all()
        stored = (msgpack.unpackb(self._key(row).open(row.crop, f"scan of {row.id}")) for row in rows)
        return {digest: Frame.from_arrays(unpack_arrays(zlib.decompress(crop))) for digest, crop in stored}

    def templates(self, method: Method, after: int) -> dict[str, Stored]:
        """Those who have changed since `after`, by id."""
        current = and_(
            templates.c.person_id == people.c.id,
            templates.c.method == method.name,
            templates.c.version == method.version,
        )
        query = select(people, templates.c.template).outerjoin(templates, current).where(people.c.change > after)
        with self.database.transaction() as connection:
            rows = connection.execute(query).all()
        return {row.id: self._stored(row, method) for row in rows}

    def save(self, person: Person, crops: Mapping[bytes, Frame], method: Method, template: bytes) -> Person:
        """Add a new person, or give a known one these crops in place of their own. Once this returns, it is on disk."""
        key = Key()  # a new key each time, which makes replaced scans unreadable too
        packed = [msgpack.packb((d, zlib.compress(pack_arrays(crop.to_arrays()), 1))) for d, crop in crops.items()]
        with self.database.transaction(write=True) as connection:
            sealed = self._master.current(connection).seal(key.secret, key_place(person.id))
            stored = connection.scalar(select(people.c.change).where(people.c.name_tag == self._tag(person.name)))
            if (stored or 0) != person.change:
                raise ChangedMeanwhile("another process changed this person at the same moment; try again")
            person = replace(person, scans=len(crops), change=_next_change(connection))
            connection.execute(delete(people).where(people.c.id == person.id))
            connection.execute(
                insert(people).values(id=person.id, key=sealed, **self._columns(connection, person, key))
            )
            rows = [
                {"person_id": person.id, "number": number, "crop": key.seal(crop, f"scan of {person.id}")}
                for number, crop in enumerate(packed)
            ]
            connection.execute(insert(scans), rows)
            _put_template(connection, person.id, key, method, template)
            journal.note_change(connection, "enrolment", person.id, "scans changed" if stored else "enrolled")
        return person

    def amend(self, name: str, details: Details) -> Person:
        """Change the details of a person, given by name or id."""
        with self.database.transaction(write=True) as connection:
            row = self._row(connection, name)
            before = self._person(row, key := self._key(row))
            person = details.applied(before)
            if not (changed := [field for field in vars(details) if vars(person)[field] != vars(before)[field]]):
                return person
            person = replace(person, change=_next_change(connection))
            connection.execute(update(people).where(people.c.id == row.id), self._columns(connection, person, key))
            journal.note_change(connection, "amendment", person.id, f"changed: {', '.join(changed)}")
        return person

    def save_template(self, person: Person, method: Method, template: bytes) -> None:
        """Keep a rebuilt template, unless the person has changed or gone since their crops were read."""
        unchanged = select(people).where(people.c.id == person.id, people.c.change == person.change)
        with self.database.transaction(write=True) as connection:
            if (row := connection.execute(unchanged.with_for_update()).first()) is not None:
                _put_template(connection, person.id, self._key(row), method, template)

    def remove(self, name: str) -> None:
        """Erase a person, given by name or id: their key, details, scans and templates, and their id in the log."""
        with self.database.transaction(write=True) as connection:
            person_id = self._row(connection, name).id
            _next_change(connection)
            connection.execute(delete(people).where(people.c.id == person_id))
            journal.forget(connection, person_id)
            journal.note_change(connection, "removal", person_id, "erased")

    def _row(self, connection: Connection, name: str) -> Any:
        self._master.current(connection)
        query = select(people).where((people.c.name_tag == self._tag(name)) | (people.c.id == name))
        if (row := connection.execute(query.order_by(people.c.id != name)).first()) is None:
            raise NotFound(f"nobody named {name!r} is enrolled")
        return row

    def _columns(self, connection: Connection, person: Person, key: Key) -> dict[str, Any]:
        columns: dict[str, Any] = {"change": person.change}
        for field, value in (("name", person.name), ("credential", person.credential)):
            tag = columns[f"{field}_tag"] = self._tag(value)
            if connection.scalar(select(people.c.id).where(people.c[f"{field}_tag"] == tag)) not in (None, person.id):
                raise Conflict(f"someone else has the {field} {value!r}")
        details = {field: value for field, value in vars(person).items() if field not in ("id", "change")}
        return columns | {"details": key.seal(msgpack.packb(details), f"details of {person.id}")}

    def _set_up(self, connection: Connection) -> None:
        new = self.database.revision(connection) is None  # asked again: another process may have been first
        upgrade(connection)
        if new:
            ensure_master_key(self.location.key_file)
            sealed = read_master_key(self.location.key_file).seal(Key().secret, TAG_KEY_PLACE)
            connection.execute(insert(state).values(id=1, tag_key=sealed, change=0))

    def _stored(self, row: Any, method: Method) -> Stored:
        person = None
        try:
            key = self._key(row)
            person = self._person(row, key)
            return Stored(row.change, person, row.template and key.open(row.template, _template_place(row.id, method)))
        except GalleryError:
            return Stored(row.change, person, None)

    def _tag(self, name: str) -> bytes:
        return hmac.digest(self._master.tag_key, comparable_name(name).encode(), "sha256")

    def _key(self, row: Any) -> Key:
        return Key(self._master.open(row.key, key_place(row.id)))

    def _person(self, row: Any, key: Key) -> Person:
        return Person(id=row.id, change=row.change, **msgpack.unpackb(key.open(row.details, f"details of {row.id}")))


def _next_change(connection: Connection) -> int:
    """The clock in milliseconds, unless that is no advance: a restored backup must not use old numbers again."""
    now_ms = time.time_ns() // 1_000_000
    connection.execute(update(state).values(change=case((state.c.change < now_ms, now_ms), else_=state.c.change + 1)))
    return connection.scalars(select(state.c.change)).one()


def _template_place(person_id: str, method: Method) -> str:
    return f"template of {person_id} for {method.name} {method.version}"


def _put_template(connection: Connection, person_id: str, key: Key, method: Method, template: bytes) -> None:
    connection.execute(delete(templates).where(templates.c.person_id == person_id, templates.c.method == method.name))
    sealed = key.seal(template, _template_place(person_id, method))
    row = {"person_id": person_id, "method": method.name, "version": method.version, "template": sealed}
    connection.execute(insert(templates).values(row))
