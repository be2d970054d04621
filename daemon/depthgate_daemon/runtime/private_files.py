"""Files that hold secrets: mode 0600, and on disk whole or not at all."""

import errno
import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

DRAFT_PREFIX, DRAFT_CHARACTERS = ".draft-", 8


@contextmanager
def private_file(path: Path, *, replace: bool = False) -> Iterator[IO[bytes]]:
    """Without `replace`, a file that is there already is left alone, and FileExistsError is raised.

    It has no name while it is written, so a kill leaves nothing. A file system that cannot do that, such as NFS, gets
    a named draft, and the next writer in that folder deletes any that was abandoned.
    """
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(DRAFT_PREFIX + secrets.token_hex(DRAFT_CHARACTERS // 2))
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        _delete_abandoned_drafts(path.parent)
        try:
            handle, unnamed = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600), True
        except OSError:
            handle, unnamed = os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), False
        with os.fdopen(handle, "wb") as file:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield file
            file.flush()
            if os.geteuid() == 0 and replace and path.exists():  # or else sudo would lock the daemon's user out
                os.fchown(handle, path.stat().st_uid, path.stat().st_gid)
            os.fsync(handle)
            if unnamed:
                os.link(f"/proc/self/fd/{handle}", draft.name if replace else path.name, dst_dir_fd=folder)
            elif not replace:
                os.link(draft, path)
            if replace:
                draft.replace(path)
        os.fsync(folder)
    except FileExistsError:
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
        os.close(folder)


def _delete_abandoned_drafts(folder: Path) -> None:
    """A writer locks its draft before the first byte, until it ends or dies."""
    for draft in folder.glob(DRAFT_PREFIX + "[a-z0-9_]" * DRAFT_CHARACTERS):
        with suppress(OSError):
            if draft.is_file() and (status := draft.stat()).st_size and status.st_mode & 0o777 == 0o600:
                with draft.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    draft.unlink()
