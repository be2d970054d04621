"""Opening a gallery's database: making it if it is new, and bringing its schema up to date."""

from contextlib import ExitStack, closing, suppress
from pathlib import Path

from sqlalchemy import Connection, insert

from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.database import Database, in_memory, upgrade
from depthgate_daemon.gallery.keys import Key, ensure_master_key, read_master_key
from depthgate_daemon.gallery.schema import REVISION, TAG_KEY_PLACE, state
from depthgate_daemon.runtime.private_files import private_file


def open_database(location: Location, *, create: bool = False, even_if_emptied: bool = False) -> Database:
    """A new file appears whole, so an empty one beside its key has lost its contents, and is not taken for new."""
    if not location.exists():
        if not create:
            raise GalleryError(f"there is no gallery at {location}")
        _write_new_file(location)
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(location)))
        with database.transaction() as connection:
            current = database.revision(connection) == REVISION
        if not current:
            with database.transaction(write=True) as connection:
                if database.revision(connection) is not None:  # asked again: another process may have been first
                    upgrade(connection)
                elif isinstance(location.database, Path) and location.key_file.exists() and not even_if_emptied:
                    raise GalleryError(
                        f"the gallery {location} is an empty file, though it has a master key: its contents are lost; "
                        "fill it with `depthgate gallery restore`, or delete it to begin with nobody"
                    )
                elif create:
                    _set_up(connection, location)
                else:
                    raise GalleryError(f"there is no gallery at {location}")
        stack.pop_all()
    return database


def _write_new_file(location: Location) -> None:
    with in_memory() as connection:
        _set_up(connection, location)
        connection.commit()
        image = connection.connection.serialize()
    with suppress(FileExistsError), private_file(Path(location.database)) as file:
        file.write(image)


def _set_up(connection: Connection, location: Location) -> None:
    upgrade(connection)
    ensure_master_key(location.key_file)
    sealed = read_master_key(location.key_file).seal(Key().secret, TAG_KEY_PLACE)
    connection.execute(insert(state).values(id=1, tag_key=sealed, change=0, checksum=0))
