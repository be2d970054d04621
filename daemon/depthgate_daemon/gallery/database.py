"""Connections, transactions and migrations. All that differs between SQLite and a server is here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, inspect, make_url, text
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler
from sqlalchemy.event import listen
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from depthgate_daemon.config.location import Location
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.schema import REVISION

BUSY_TIMEOUT_S = 30
SQLITE_PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",  # deleted rows are overwritten with zeros
    "journal_mode = DELETE",  # a write-ahead log would keep erased pages
    "synchronous = EXTRA",  # a commit survives a power cut
    "temp_store = MEMORY",
)
POSTGRES_DEFAULTS = {  # so that a cut link is an error within seconds; the URL may say otherwise
    "connect_timeout": "5",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
    "application_name": "depthgate",
}
POSTGRES_WRITE_LOCK = 0x64657074_68676174
_MIGRATING = threading.Lock()
"""Alembic keeps its context in a global."""


class _HintingCompiler(SQLiteCompiler):
    """Writes out `with_hint`, such as INDEXED BY, which SQLAlchemy leaves out for SQLite."""

    def get_from_hint_text(self, table: Any, text: str | None) -> str | None:
        return text


class Database:
    def __init__(self, location: Location) -> None:
        self.location = location
        self._inode: int | None = None
        if isinstance(location.database, Path):
            url = URL.create("sqlite", database=str(location.database))
            self._engine = create_engine(url, connect_args={"timeout": BUSY_TIMEOUT_S}, hide_parameters=True)
            self._engine.dialect.statement_compiler = _HintingCompiler
            listen(self._engine, "connect", _prepare_sqlite)
            listen(self._engine, "begin", _begin_sqlite)
        else:
            self._engine = _postgres_engine(location)
            listen(self._engine, "begin", _begin_postgres)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        self._follow_file()
        try:
            with self._engine.connect().execution_options(write=write) as connection, connection.begin():
                yield connection
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]  # a server's further lines may quote a row
            raise GalleryError(f"cannot use the gallery {self.location}: {cause}") from error

    def close(self) -> None:
        self._engine.dispose()

    def _follow_file(self) -> None:
        """An open connection would go on reading a file that has been deleted or replaced."""
        if isinstance(self.location.database, Path):
            try:
                inode = self.location.database.stat().st_ino
            except OSError as error:
                raise GalleryError(f"cannot use the gallery {self.location}: {error.strerror}") from None
            if inode != self._inode:
                self._inode = inode
                self._engine.dispose()

    def revision(self, connection: Connection) -> str | None:
        """The schema's version; None for an empty database."""
        tables = inspect(connection).get_table_names()
        if not tables:
            return None
        if not {"alembic_version", "gallery_state"} <= set(tables):
            raise GalleryError(f"{self.location} is a database, but not a depthgate gallery")
        revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if revision > REVISION:
            raise GalleryError(f"the gallery {self.location} was made by a newer depthgate; upgrade this one")
        return revision


@contextmanager
def in_memory() -> Iterator[Connection]:
    """An empty SQLite database that never touches the disk."""
    engine = create_engine("sqlite://", hide_parameters=True)
    try:
        with engine.connect() as connection:
            yield connection
    finally:
        engine.dispose()


def upgrade(connection: Connection, revision: str = REVISION) -> None:
    # Alembic takes longer to import than a scan takes to identify, so only an outdated schema pays for it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with _MIGRATING:
        command.upgrade(config, revision)


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # the driver would leave reads and schema changes outside the transaction
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    # A reader that turns writer fails at once if the file is busy; one that says so at the start waits its turn.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options()["write"] else "BEGIN")


def _postgres_engine(location: Location) -> Engine:
    try:
        url = make_url(str(location.database))
    except (SQLAlchemyError, ValueError):
        raise GalleryError("the gallery's URL is not of the form postgresql://USER@HOST:PORT/DATABASE") from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise GalleryError(f"cannot use the gallery {location}: a gallery is an SQLite file or a postgresql:// URL")
    url = url.set(drivername="postgresql+psycopg", query={**POSTGRES_DEFAULTS, **url.query})
    try:
        return create_engine(url, pool_pre_ping=True, hide_parameters=True)
    except ImportError:
        raise GalleryError("PostgreSQL needs the package psycopg: install depthgate's `postgres` extra") from None


def _begin_postgres(connection: Connection) -> None:
    """As in SQLite, a reader sees one state throughout and writers take turns. A frozen writer loses its turn."""
    if connection.get_execution_options()["write"]:
        connection.exec_driver_sql(
            f"SET LOCAL lock_timeout = '{BUSY_TIMEOUT_S}s'; SET LOCAL synchronous_commit = on; "
            f"SET LOCAL idle_in_transaction_session_timeout = '{BUSY_TIMEOUT_S // 2}s'; "
            f"SELECT pg_advisory_xact_lock({POSTGRES_WRITE_LOCK})"
        )
    else:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
