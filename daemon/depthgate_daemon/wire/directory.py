"""The private directory in which a daemon's sockets live. Its name follows from the gallery's."""

import fcntl
import hashlib
import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from depthgate_daemon.config import Config
from depthgate_daemon.errors import DaemonError

Role = Literal["sensors", "workers", "results"]
ROLES: tuple[Role, ...] = ("sensors", "workers", "results")
MAX_SOCKET_PATH_BYTES = 103  # macOS; Linux allows 107


class AlreadyRunning(DaemonError):
    pass


def runtime_root() -> Path:
    # Not TMPDIR, which may differ between the daemon's shell and a subscriber's.
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    usable = runtime and os.access(runtime, os.W_OK)
    return _private(Path(f"{runtime}/depthgate" if usable else f"/tmp/depthgate-{os.getuid()}"))


def socket_directory(config: Config) -> Path:
    """Made if need be, and checked, for clients too: whoever could write to it could pose as the daemon."""
    if config.socket_dir is not None:
        return _private(config.socket_dir.absolute())
    return runtime_root() / hashlib.sha256(os.fsencode(str(config.location))).hexdigest()[:16]


def endpoint(directory: Path, role: Role) -> str:
    if len(os.fsencode(directory / role)) > MAX_SOCKET_PATH_BYTES:
        raise DaemonError(f"{directory} is too long a path for sockets; set socket_dir to a shorter one")
    return f"ipc://{directory / role}"


@contextmanager
def claimed(directory: Path) -> Iterator[None]:
    """Hold the directory for one daemon. Without this a second one could bind the same paths and take its clients."""
    while True:
        handle = os.open(_private(directory), os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(handle)
            raise AlreadyRunning(
                f"a daemon is already running with its sockets in {directory}; "
                "stop it, or give this one another gallery or socket_dir"
            ) from None
        if os.fstat(handle).st_nlink:  # or else the last daemon removed it just as we opened it
            break
        os.close(handle)
    try:
        yield
    finally:
        for role in ROLES:
            (directory / role).unlink(missing_ok=True)
        if directory.parent == runtime_root():
            directory.rmdir()
        os.close(handle)


def running_daemons() -> list[Path]:
    """The usual directories in which a results socket answers."""
    found = []
    for path in sorted(runtime_root().glob("*/results")):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            if probe.connect_ex(str(path)) == 0:
                found.append(path.parent)
    return found


def _private(directory: Path) -> Path:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = directory.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise DaemonError(f"{directory} must be a directory of your own that others cannot enter (chmod 700)")
    return directory
