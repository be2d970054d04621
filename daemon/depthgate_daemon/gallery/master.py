"""The master key in use, and its rotation. It seals the tag key and each person's key, and nothing else."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from sqlalchemy import Connection, select, update

from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.creation import open_database
from depthgate_daemon.gallery.keys import Key, read_master_keys, write_master_keys
from depthgate_daemon.gallery.schema import TAG_KEY_PLACE, people, state


def key_place(person_id: str) -> str:
    return f"key of {person_id}"


class Master:
    """It follows a rotation or a restore by another process."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._known: tuple[bytes, Key, bytes] | None = None

    @property
    def tag_key(self) -> bytes:
        """As of the last call to `current`."""
        assert self._known is not None
        return self._known[2]

    def current(self, connection: Connection) -> Key:
        """The key that this transaction's rows are under. Seal with no other."""
        return self.key_of(connection.scalars(select(state.c.tag_key)).one())

    def key_of(self, sealed: bytes) -> Key:
        """`current`, for a caller who has read the sealed tag key already."""
        known = self._known
        if known is None or known[0] != sealed:
            if (found := self._search(sealed, TAG_KEY_PLACE)) is None:
                raise GalleryError(f"{self._location.key_file} is not the master key of the gallery {self._location}")
            known = self._known = (sealed, *found)
        return known[1]

    def check_file(self) -> None:
        """That the key file still holds the key in use, without which nothing opens the gallery again."""
        assert self._known is not None
        if self._search(self._known[0], TAG_KEY_PLACE) is None:
            raise GalleryError(f"{self._location.key_file} no longer holds the master key of the gallery")

    def open(self, sealed: bytes, place: str) -> bytes:
        assert self._known is not None
        try:
            return self._known[1].open(sealed, place)
        except GalleryError:
            if (found := self._search(sealed, place)) is None:
                raise
            return found[1]

    def _search(self, sealed: bytes, place: str) -> tuple[Key, bytes] | None:
        for key in reversed(read_master_keys(self._location.key_file)):
            with suppress(GalleryError):
                return key, key.open(sealed, place)
        return None


def add_master_key(location: Location) -> None:
    """Put a new key in the key file, without using it yet."""
    with _locked(location):
        write_master_keys(location.key_file, [*read_master_keys(location.key_file), Key()], replace=True)


def switch_master_key(location: Location) -> int:
    """Put the gallery under the newest key in its key file, and say how many people it holds."""
    with _locked(location) as (connection, master):
        newest = read_master_keys(location.key_file)[-1]
        if newest.secret == master.current(connection).secret:
            raise GalleryError(f"the gallery is under the newest key in {location.key_file} already; add one first")
        rows = connection.execute(select(people.c.id, people.c.key)).all()
        for person_id, sealed in rows:
            with suppress(GalleryError):  # one damaged row must not keep everyone else under the old key
                resealed = newest.seal(master.open(sealed, key_place(person_id)), key_place(person_id))
                connection.execute(update(people).where(people.c.id == person_id).values(key=resealed))
        connection.execute(update(state).values(tag_key=newest.seal(master.tag_key, TAG_KEY_PLACE)))
    return len(rows)


def forget_master_keys(location: Location) -> int:
    """Take the keys that are older than the one in use out of the key file, and say how many there were."""
    with _locked(location) as (connection, master):
        keys = read_master_keys(location.key_file)
        older = [key.secret for key in keys].index(master.current(connection).secret)
        write_master_keys(location.key_file, keys[older:], replace=True)
    return older


@contextmanager
def _locked(location: Location) -> Iterator[tuple[Connection, Master]]:
    with closing(open_database(location)) as database, database.transaction(write=True) as connection:
        master = Master(location)
        master.current(connection)
        yield connection, master
