"""The tokens that open the HTTP API, in a file that only its owner can read."""

import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from depthgate_daemon.config import Config
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.runtime.private_files import private_file

Role = Literal["viewer", "admin", "card-reader"]
ROLES: tuple[Role, ...] = get_args(Role)
VERSION = 1
SHORTEST = 32


class Tokens:
    """The file is read at each use, so a token that has been replaced stops working at once."""

    def __init__(self, config: Config) -> None:
        location = config.location
        beside = location.database if isinstance(location.database, Path) else location.key_file
        self.path = config.http.token_file or beside.with_name(f"{beside.name}.tokens")

    def token(self, role: Role, *, new: bool = False) -> str:
        with suppress(FileExistsError):
            if not self.path.exists():
                self._write({each: secrets.token_hex(SHORTEST // 2) for each in ROLES}, replace=False)
        if new:
            self._write(self._read() | {role: secrets.token_hex(SHORTEST // 2)}, replace=True)
        return self._read()[role]

    def role_of(self, offered: str) -> Role | None:
        known = self._read() if self.path.exists() else {}
        return next(
            (role for role, token in known.items() if secrets.compare_digest(token.encode(), offered.encode())), None
        )

    def _read(self) -> dict[Role, str]:
        with suppress(ValueError, KeyError, TypeError):
            stored = json.loads(self.path.read_bytes())
            tokens = {role: stored[role] for role in ROLES}
            if stored["version"] == VERSION and all(isinstance(t, str) and len(t) >= SHORTEST for t in tokens.values()):
                return tokens
        raise DaemonError(f"{self.path} is not a depthgate token file; delete it, and `depthgate token` makes another")

    def _write(self, tokens: dict[Role, str], *, replace: bool) -> None:
        with private_file(self.path, replace=replace) as file:
            file.write(json.dumps({"version": VERSION} | dict(tokens.items())).encode())
