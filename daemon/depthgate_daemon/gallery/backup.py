"""Backups. One holds every row and the master key, so the passphrase is all that restoring it takes."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MetaData, func, insert, select

from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.actor import Actor, local_user
from depthgate_daemon.gallery.archive import is_archive, read_archive, write_archive
from depthgate_daemon.gallery.creation import open_database
from depthgate_daemon.gallery.database import Database, in_memory, upgrade
from depthgate_daemon.gallery.erasures import erased_among
from depthgate_daemon.gallery.keys import Key
from depthgate_daemon.gallery.master import Master
from depthgate_daemon.gallery.merge import Backup, Merge, RestoreReport
from depthgate_daemon.gallery.schema import REVISION, TAG_KEY_PLACE, metadata, people, scans, state, templates

BATCH_ROWS = 50
BULKY = (scans, templates)
"""They come last in a backup, and are streamed. The other tables are read into memory."""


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

    with closing(open_database(location)) as database, closing(values(database)) as contents:
        if is_archive(file):
            _refuse_to_lose_people(database, file, passphrase)
        write_archive(file, passphrase, contents)
    return enrolled


def restore(
    location: Location, file: Path, passphrase: str, *, replace: bool = False, actor: Actor | None = None
) -> RestoreReport:
    """In one transaction, and under this gallery's own master key, which is made if there is none."""
    with (
        _opened(file, passphrase) as backup,
        closing(open_database(location, create=True, even_if_emptied=True)) as database,
        database.transaction(write=True) as connection,
    ):
        if (enrolled := _count_people(connection)) and not replace:
            raise GalleryError(f"{enrolled:,} are enrolled in {location}; use --replace to restore over them")
        return Merge(connection, location, backup, actor or local_user("python")).run()


@contextmanager
def _opened(file: Path, passphrase: str) -> Iterator[Backup]:
    """An older backup goes through the same migrations as an older gallery."""
    with closing(read_archive(file, passphrase)) as values, in_memory() as connection:
        head = next(values)
        if head["revision"] > REVISION:
            raise GalleryError(f"{file} was made by a newer depthgate; upgrade this one")
        upgrade(connection, head["revision"])
        (as_written := MetaData()).reflect(connection)
        bulky, first = {table.name for table in BULKY}, []
        for name, rows in values:
            if name in bulky:
                first.append((name, rows))
                break
            connection.execute(insert(as_written.tables[name]), rows)
        upgrade(connection)
        yield Backup(connection, Key(head["master_key"]), chain(first, values))


def _refuse_to_lose_people(database: Database, file: Path, passphrase: str) -> None:
    """A gallery that was deleted, emptied or put back from an old copy must not overwrite its last good backup."""
    try:
        changes, tag_key = _people_in(file, passphrase)
    except GalleryError:  # it has another passphrase, or is damaged
        with database.transaction() as connection:
            if connection.scalar(select(state.c.change)):
                return
        raise GalleryError(f"nobody was ever enrolled in {database.location}, so the backup {file} is kept") from None
    with database.transaction() as connection:
        (master := Master(database.location)).current(connection)
        erased = erased_among(connection, changes, same_gallery=tag_key == master.tag_key)
        lost = changes.keys() - erased - set(connection.scalars(select(people.c.id)))
    if lost:
        raise GalleryError(
            f"the backup {file} is kept: it holds {len(lost):,} enrolled whom {database.location} neither has nor "
            "has erased; restore them from it, or back up to another file"
        )


def _people_in(file: Path, passphrase: str) -> tuple[dict[str, int], bytes]:
    """Their change numbers by id, and the tag key, which is the same in all copies of one gallery."""
    changes: dict[str, int] = {}
    tag_key = b""
    with closing(read_archive(file, passphrase)) as values:
        master_key = Key(next(values)["master_key"])
        for name, rows in values:
            if name == state.name:
                tag_key = master_key.open(rows[0]["tag_key"], TAG_KEY_PLACE)
            elif name == people.name:
                changes |= {row["id"]: row["change"] for row in rows}
            elif name == scans.name:
                break
    return changes, tag_key


def _batches(connection: Connection) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for table in sorted(metadata.sorted_tables, key=lambda table: table in BULKY):
        for rows in connection.execute(select(table).execution_options(yield_per=BATCH_ROWS)).partitions():
            yield str(table.name), [dict(zip(map(str, row._fields), row, strict=True)) for row in rows]


def _count_people(connection: Connection) -> int:
    return connection.scalars(select(func.count()).select_from(people)).one()
