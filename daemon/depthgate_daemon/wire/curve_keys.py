"""CURVE keys: the daemon's own, its allow-list for each socket, and the file that each client carries."""

import json
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

import platformdirs
import zmq
from pydantic import BaseModel, Field, ValidationError

from depthgate.errors import InputError
from depthgate_daemon.config import SENSOR_NAME, NetworkConfig
from depthgate_daemon.runtime.private_files import private_file
from depthgate_daemon.wire.directory import Role

log = logging.getLogger(__name__)

HOLDERS: dict[Role, str] = {"sensors": "sensor", "workers": "worker", "results": "subscriber"}
MAX_FILE_BYTES = 4096

CurveKey = Annotated[str, Field(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}$")]
"""32 bytes, in Z85."""


class _Public(BaseModel):
    version: Literal[1] = 1
    public_key: CurveKey


class KeyPair(_Public):
    secret_key: CurveKey = Field(repr=False)


class Pass(KeyPair):
    """All that a client needs to be let in at one socket, and to know that it has reached the right daemon."""

    socket: Role
    name: str
    daemon_key: CurveKey


class Remote(NamedTuple):
    endpoint: str
    key: Pass


K = TypeVar("K", bound=_Public)


class KeyFolder:
    """daemon.key, and a folder of public keys for each kind of client."""

    def __init__(self, config: NetworkConfig) -> None:
        self.path = config.keys or platformdirs.user_data_path("depthgate") / "keys"
        self._own = self.path / "daemon.key"
        self._reported: set[Path] = set()

    def own(self) -> KeyPair:
        if not self._own.exists():
            raise InputError(f"listening on the network needs keys in {self.path}; make them with `depthgate keys add`")
        return _read(KeyPair, self._own)

    def allowed(self, role: Role) -> dict[str, str]:
        """Names by public key. A file that cannot be read lets nobody in."""
        names = {}
        for file in sorted((self.path / f"{HOLDERS[role]}s").glob("*.pub")):
            try:
                names[_read(_Public, file).public_key] = file.stem
            except (OSError, InputError) as error:
                if file not in self._reported:
                    self._reported.add(file)
                    log.warning("a key is ignored: %s", error)
        return names

    def add(self, role: Role, name: str, out: Path) -> None:
        listed = self._listed(role, name)
        if listed.exists():
            raise InputError(f"there is a {HOLDERS[role]} key named {name!r} already; revoke it first")
        with suppress(FileExistsError):
            _write(self._own, _new_pair())
        pair = _new_pair()
        _write(out, Pass(socket=role, name=name, daemon_key=self.own().public_key, **pair.model_dump()))
        _write(listed, _Public(public_key=pair.public_key))

    def revoke(self, role: Role, name: str) -> None:
        try:
            self._listed(role, name).unlink()
        except FileNotFoundError:
            raise InputError(f"there is no {HOLDERS[role]} key named {name!r} in {self.path}") from None

    def _listed(self, role: Role, name: str) -> Path:
        if not re.fullmatch(SENSOR_NAME, name):
            raise InputError("a key's name has 1 to 64 letters, digits, spaces, dots, dashes and underscores")
        return self.path / f"{HOLDERS[role]}s" / f"{name}.pub"


def read_pass(file: Path, role: Role) -> Pass:
    key = _read(Pass, file)
    if key.socket != role:
        raise InputError(f"{file} is a {HOLDERS[key.socket]}'s key, not a {HOLDERS[role]}'s")
    return key


def _new_pair() -> KeyPair:
    public, secret = zmq.curve_keypair()
    return KeyPair(public_key=public.decode(), secret_key=secret.decode())


def _read(kind: type[K], path: Path) -> K:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            return kind.model_validate_json(file.read(MAX_FILE_BYTES))
        except ValidationError:
            raise InputError(f"{path} is not the kind of key file that `depthgate keys add` makes for this") from None


def _write(path: Path, key: _Public) -> None:
    with private_file(path) as file:
        file.write(json.dumps(key.model_dump(), indent=2).encode() + b"\n")
