"""Backups. One holds every row and the master key, so the passphrase is all that restoring it takes."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.archive import read_archive, write_archive
from depthgate_daemon.gallery.database import Database, upgrade
from depthgate_daemon.gallery.keys import Key, ensure_master_key, read_master_key
from depthgate_daemon.gallery.master import TAG_KEY_PLACE, Master, key_place
from depthgate_daemon.gallery.schema import REVISION, metadata, people, state

BATCH_ROWS = 50


def back_up(location: Location, file: Path, passphrase: str) -> int:
    """The gallery as it is at one moment, which may be while daemons use it. It says how many people it holds."""
    enrolled = 0

    def values(database: Database) -> Generator[Any, None, None]:
        nonlocal enrolled
        # Begun after the passphrase's slow hash, as SQLite's writers wait. They must wait to begin, not to commit,
        # or each would shut out all readers meanwhile.
        with database.transaction(write=isinstance(location.database, Path)) as connection:
            enrolled = _count_people(connection)
            yield {"revision": REVISION, "master_key": Master(location).current(connection).secret}
            yield from _batches(connection)

    with closing(Database.existing(location)) as database, closing(values(database)) as contents:
        write_archive(file, passphrase, contents)
    return enrolled


def restore(location: Location, file: Path, passphrase: str, *, replace: bool = False) -> int:
    """In one transaction, and under this gallery's own master key, which is made if there is none."""
    with closing(read_archive(file, passphrase)) as values:
        head = next(values)
        if head["revision"] != REVISION:
            raise GalleryError(f"{file} has schema {head['revision']}, not {REVISION}; use the depthgate that made it")
        with closing(Database(location)) as database, database.transaction(write=True) as connection:
            if database.revision(connection) != REVISION:
                upgrade(connection)
            if (enrolled := _count_people(connection)) and not replace:
                raise GalleryError(f"{enrolled:,} are enrolled in {location}; use --replace to discard them")
            last_change = connection.scalar(select(state.c.change)) or 0
            ensure_master_key(location.key_file)
            old, new = Key(head["master_key"]), read_master_key(location.key_file)
            tables = _emptied(connection)
            for name, rows in values:
                if name in tables:
                    connection.execute(insert(tables[name]), [_resealed(name, row, old, new) for row in rows])
            last_change = max(last_change, connection.scalars(select(state.c.change)).one())
            connection.execute(update(state).values(change=max(last_change + 1, time.time_ns() // 1_000_000)))
            return _count_people(connection)


def _batches(connection: Connection) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for table in metadata.sorted_tables:
        for rows in connection.execute(select(table).execution_options(yield_per=BATCH_ROWS)).partitions():
            yield str(table.name), [dict(zip(map(str, row._fields), row, strict=True)) for row in rows]


def _emptied(connection: Connection) -> dict[str, Table]:
    """An event log that has entries stays as it is: going back to older people does not undo what has happened."""
    tables = {}
    for table in reversed(metadata.sorted_tables):
        if table.name != "events" or connection.execute(select(table).limit(1)).first() is None:
            connection.execute(delete(table))
            tables[table.name] = table
    return tables


def _resealed(table: str, row: dict[str, Any], old: Key, new: Key) -> dict[str, Any]:
    if table in (state.name, people.name):
        column, place = ("tag_key", TAG_KEY_PLACE) if table == state.name else ("key", key_place(row["id"]))
        with suppress(GalleryError):  # a row that was damaged before the backup must not hold the others back
            row[column] = new.seal(old.open(row[column], place), place)
    return row


def _count_people(connection: Connection) -> int:
    return connection.scalars(select(func.count()).select_from(people)).one()
