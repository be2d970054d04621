"""The tokens that open the HTTP API, in a file that only its owner can read.

A named operator's or reader's token is shown once, and stored as a hash. Three roles also have a shared token, which is
stored as it is, since `depthgate token` prints it.
"""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field, ValidationError

from depthgate.errors import InputError
from depthgate_daemon.config import Config
from depthgate_daemon.errors import Conflict, DaemonError, NotFound
from depthgate_daemon.gallery.people import comparable_name, tidy_name
from depthgate_daemon.runtime.private_files import private_file

SharedRole = Literal["viewer", "admin", "card-reader"]
Role = Literal[SharedRole, "screen"]
SHARED_ROLES: tuple[SharedRole, ...] = get_args(SharedRole)
SHORTEST = 32
MAX_OPERATORS = 1000

_Secret = Annotated[str, Field(min_length=SHORTEST)]


class Operator(BaseModel, frozen=True):
    """Whoever or whatever holds a token."""

    name: str
    role: Role
    sensor: str | None = Field(default=None, description="The one sensor that a screen or a card reader is for.")
    added_at: str | None = None
    shared: bool = Field(default=False, description="It is the role's token from `depthgate token`.")


class _File(BaseModel):
    version: Literal[1, 2] = 2
    viewer: _Secret | None = None
    admin: _Secret | None = None
    card_reader: _Secret | None = Field(default=None, alias="card-reader")
    operators: dict[str, Operator] = {}
    """By the SHA-256 of their token. That is 128 random bits, so it needs no salt and no slow hash."""

    def holders(self) -> dict[str, Operator]:
        shared = {role: getattr(self, _field(role)) for role in SHARED_ROLES}
        return {_digest(token): _shared(role) for role, token in shared.items() if token} | self.operators


class Tokens:
    """The file is read at each use, so a token that has been replaced or revoked stops working at once."""

    def __init__(self, config: Config) -> None:
        self.path = config.http.token_file or config.location.beside(".tokens")
        self._parsed: tuple[bytes | None, dict[str, Operator]] = None, {}

    def token(self, role: SharedRole, *, new: bool = False) -> str:
        """The role's shared token, which is made if there is none."""
        if new or getattr(_parse(self.path, self._bytes()), _field(role)) is None:
            with self._changing() as file:
                if new or getattr(file, _field(role)) is None:
                    setattr(file, _field(role), _new_secret())
        return str(getattr(_parse(self.path, self._bytes()), _field(role)))

    def holder_of(self, offered: str) -> Operator | None:
        return self._holders().get(_digest(offered))

    def operators(self) -> list[Operator]:
        return sorted(self._holders().values(), key=lambda operator: comparable_name(operator.name))

    def add(self, name: str, role: Role, sensor: str | None = None) -> tuple[Operator, str]:
        """With their token, which cannot be had again."""
        if role == "screen" and not sensor:
            raise InputError("a screen is for one sensor; name it")
        if sensor and role not in ("screen", "card-reader"):
            raise InputError("only a screen or a card reader can be limited to one sensor")
        now = datetime.now(UTC).isoformat(timespec="seconds")
        operator = Operator(name=tidy_name(name), role=role, sensor=tidy_name(sensor) if sensor else None, added_at=now)
        with self._changing() as file:
            taken = [*file.operators.values(), *map(_shared, SHARED_ROLES)]
            if comparable_name(name) in (comparable_name(other.name) for other in taken):
                raise Conflict(f"there is an operator named {operator.name!r} already")
            if len(file.operators) >= MAX_OPERATORS:
                raise InputError(f"there can be at most {MAX_OPERATORS:,} operators")
            file.operators[_digest(secret := _new_secret())] = operator
        return operator, secret

    def revoke(self, name: str) -> Operator:
        with self._changing() as file:
            for digest, operator in file.holders().items():
                if comparable_name(operator.name) == comparable_name(name):
                    if file.operators.pop(digest, None) is None:
                        setattr(file, _field(operator.role), None)
                    return operator
            raise NotFound(f"there is no operator named {name!r}")

    def _holders(self) -> dict[str, Operator]:
        parsed = self._parsed
        if (stored := self._bytes()) != parsed[0]:
            self._parsed = parsed = stored, _parse(self.path, stored).holders()
        return parsed[1]

    def _bytes(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    @contextmanager
    def _changing(self) -> Iterator[_File]:
        """Under a lock on the folder, so that a change made at the same moment cannot bring a revoked token back."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = os.open(self.path.resolve().parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield (file := _parse(self.path, self._bytes()))
            file.version = 2
            with private_file(self.path, replace=True) as written:
                written.write(file.model_dump_json(by_alias=True).encode())
        finally:
            os.close(folder)


def _parse(path: Path, stored: bytes | None) -> _File:
    try:
        file = _File() if stored is None else _File.model_validate_json(stored)
        if stored is None or "version" in file.model_fields_set:
            return file
    except ValidationError:
        pass
    raise DaemonError(f"{path} is not a depthgate token file; delete it, and `depthgate token` makes another")


def _shared(role: SharedRole) -> Operator:
    return Operator(name=f"shared {role}", role=role, shared=True)


def _field(role: str) -> str:
    return role.replace("-", "_")


def _new_secret() -> str:
    return secrets.token_hex(SHORTEST // 2)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
