"""Where a gallery and its master key are."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import platformdirs

from depthgate_daemon.errors import GalleryError

FILE_NAME = "gallery.db"
SQLITE_PREFIX = "sqlite:///"


@dataclass(frozen=True)
class Location:
    database: Path | str
    """An SQLite file, or a server's URL."""
    key_file: Path
    time_zone: ZoneInfo | None = None
    """The site's, in which dates are typed and shown. None is this machine's."""

    def exists(self) -> bool:
        """A server is taken to."""
        return isinstance(self.database, str) or self.database.exists()

    def beside(self, suffix: str) -> Path:
        """The gallery's path with this added or, for a server, the master key's."""
        path = self.database if isinstance(self.database, Path) else self.key_file
        return path.with_name(path.name + suffix)

    def __str__(self) -> str:
        """Without the password that a URL may hold."""
        if isinstance(self.database, Path):
            return str(self.database)
        scheme, _, rest = re.sub(r"[?&]\w*password=.*", "", self.database).partition("://")
        return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def locate(gallery: str | Path | None = None, key_file: Path | None = None) -> Location:
    """`gallery` is a file, a folder that holds gallery.db, or a URL. The key is beside a file unless told otherwise."""
    data_folder = platformdirs.user_data_path("depthgate")
    given = str(data_folder / FILE_NAME if gallery is None else gallery).removeprefix(SQLITE_PREFIX)
    if not given.strip():
        raise GalleryError("the gallery's path is empty")
    if "://" in given:
        return Location(given, key_file or data_folder / "server.key")
    path = Path(given).expanduser().resolve()
    if path.is_dir() or given.endswith(os.sep):
        path /= FILE_NAME
    return Location(path, key_file or path.with_name(f"{path.name}.key"))
