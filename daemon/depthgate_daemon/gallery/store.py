"""The gallery's rows. Every change is one transaction, and nothing about a person is stored in the clear."""

import hmac
import secrets
import time
import zlib
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import msgpack
from sqlalchemy import Connection, and_, case, delete, func, insert, select, update

from depthgate.frame import Frame
from depthgate.stages import Method
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery import schema
from depthgate_daemon.gallery.database import Database, upgrade
from depthgate_daemon.gallery.keys import Key, ensure_master_key, read_master_key
from depthgate_daemon.gallery.location import Location
from depthgate_daemon.gallery.people import Person, comparable_name, tidy_name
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
        self._database = Database(location)
        with self._database.transaction() as connection:
            current = self._database.revision(connection) == schema.REVISION
        if not current:
            with self._database.transaction(write=True) as connection:
                self._set_up(connection)
        self._sealed_tag_key = b""
        self.change()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def change(self) -> int:
        """It differs after any change to the people. Asking also takes up new keys, if the gallery was replaced."""
        with self._database.transaction() as connection:
            change, sealed = connection.execute(select(state.c.change, state.c.tag_key)).one()
        if sealed != self._sealed_tag_key:
            master = read_master_key(self.location.key_file)
            try:
                self._tag_key = master.open(sealed, "tag key")
            except GalleryError:
                key_file = self.location.key_file
                raise GalleryError(f"{key_file} is not the master key of the gallery {self.location}") from None
            self._master, self._sealed_tag_key = master, sealed
        return change

    def checksum(self) -> int:
        """The sum of the values in `versions`."""
        with self._database.transaction() as connection:
            return int(connection.scalar(select(func.sum(people.c.change))) or 0)

    def versions(self) -> dict[str, int]:
        """When each person last changed, by id."""
        with self._database.transaction() as connection:
            return {row.id: row.change for row in connection.execute(select(people.c.id, people.c.change))}

    def people(self) -> list[Person]:
        self.change()
        with self._database.transaction() as connection:
            rows = connection.execute(select(people)).all()
        return sorted((self._person(row, self._key(row)) for row in rows), key=lambda person: person.name.casefold())

    def find(self, name: str) -> Person | None:
        self.change()
        with self._database.transaction() as connection:
            row = connection.execute(select(people).where(people.c.name_tag == self._tag(name))).first()
        return None if row is None else self._person(row, self._key(row))

    def crops(self, person: Person) -> dict[bytes, Frame]:
        """By the digest of the scan that each was cut from, oldest first."""
        query = select(people.c.id, people.c.key, scans.c.crop).join(scans).where(people.c.id == person.id)
        with self._database.transaction() as connection:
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
        with self._database.transaction() as connection:
            rows = connection.execute(query).all()
        return {row.id: self._stored(row, method) for row in rows}

    def save(
        self, name: str, known: Person | None, crops: Mapping[bytes, Frame], method: Method, template: bytes
    ) -> Person:
        """Add a person, or give `known` these crops in place of their own. Once this returns, it is on disk."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        person = known or Person(secrets.token_hex(16), tidy_name(name), now, 0, 0)
        key, tag = Key(), self._tag(name)  # a new key each time, which makes replaced scans unreadable too
        packed = [msgpack.packb((d, zlib.compress(pack_arrays(crop.to_arrays()), 1))) for d, crop in crops.items()]
        details = msgpack.packb({"name": person.name, "enrolled_at": person.enrolled_at, "scans": len(crops)})
        with self._database.transaction(write=True) as connection:
            person = replace(person, scans=len(crops), change=_next_change(connection))
            if connection.scalar(select(people.c.change).where(people.c.name_tag == tag)) != (known and known.change):
                raise ChangedMeanwhile("another process changed this person at the same moment; try again")
            connection.execute(delete(people).where(people.c.id == person.id))
            connection.execute(
                insert(people).values(
                    id=person.id,
                    name_tag=tag,
                    key=self._master.seal(key.secret, f"key of {person.id}"),
                    details=key.seal(details, f"details of {person.id}"),
                    change=person.change,
                )
            )
            rows = [
                {"person_id": person.id, "number": number, "crop": key.seal(crop, f"scan of {person.id}")}
                for number, crop in enumerate(packed)
            ]
            connection.execute(insert(scans), rows)
            _put_template(connection, person.id, key, method, template)
        return person

    def save_template(self, person: Person, method: Method, template: bytes) -> None:
        """Keep a rebuilt template, unless the person has changed or gone since their crops were read."""
        unchanged = select(people).where(people.c.id == person.id, people.c.change == person.change)
        with self._database.transaction(write=True) as connection:
            if (row := connection.execute(unchanged.with_for_update()).first()) is not None:
                _put_template(connection, person.id, self._key(row), method, template)

    def remove(self, name: str) -> None:
        """Erase a person, given by name or id: their key, details, scans and templates."""
        named = (people.c.name_tag == self._tag(name)) | (people.c.id == name)
        with self._database.transaction(write=True) as connection:
            _next_change(connection)
            if not connection.execute(delete(people).where(named)).rowcount:
                raise GalleryError(f"nobody named {name!r} is enrolled")

    def _set_up(self, connection: Connection) -> None:
        new = self._database.revision(connection) is None  # asked again: another process may have been first
        upgrade(connection)
        if new:
            ensure_master_key(self.location.key_file)
            sealed = read_master_key(self.location.key_file).seal(Key().secret, "tag key")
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
        return hmac.digest(self._tag_key, comparable_name(name).encode(), "sha256")

    def _key(self, row: Any) -> Key:
        return Key(self._master.open(row.key, f"key of {row.id}"))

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
