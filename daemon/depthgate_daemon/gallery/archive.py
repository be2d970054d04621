"""A backup's file: a run of values under a passphrase. None can be changed, moved or cut off unnoticed."""

import secrets
import struct
import unicodedata
from collections.abc import Generator, Iterable
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgpack
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.keys import KEY_BYTES, Key
from depthgate_daemon.runtime.private_files import private_file

FAMILY = b"depthgate-backup-"
MAGIC = FAMILY + b"1\n"
SALT_BYTES = 16
SCRYPT_COST = 1 << 17
MIN_PASSPHRASE_CHARACTERS = 8
MAX_VALUE_BYTES = 1 << 28
LENGTH = struct.Struct("<I")


def write_archive(path: Path, passphrase: str, values: Iterable[Any]) -> None:
    """It replaces an earlier backup, once it is whole, but no other kind of file. No value may be None."""
    if len(passphrase) < MIN_PASSPHRASE_CHARACTERS:
        raise GalleryError(f"a backup's passphrase needs at least {MIN_PASSPHRASE_CHARACTERS} characters")
    if path.exists() and path.stat().st_size and not is_archive(path):
        raise GalleryError(f"{path} is there already and is not a backup; choose another name")
    salt = secrets.token_bytes(SALT_BYTES)
    key = _derive(passphrase, salt)
    with private_file(path, replace=True) as file:
        file.write(MAGIC + salt)
        for number, value in enumerate(chain(values, [None])):
            sealed = key.seal(msgpack.packb(value), f"part {number}")
            file.write(LENGTH.pack(len(sealed)) + sealed)


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(FAMILY)) == FAMILY


def read_archive(path: Path, passphrase: str) -> Generator[Any, None, None]:
    with path.open("rb") as file:
        if (magic := file.read(len(MAGIC))) != MAGIC:
            newer = magic.startswith(FAMILY)
            raise GalleryError(f"{path} {'was made by a newer depthgate' if newer else 'is not a depthgate backup'}")
        key = _derive(passphrase, file.read(SALT_BYTES))
        for number in count():
            try:
                (length,) = LENGTH.unpack(file.read(LENGTH.size))
                value = msgpack.unpackb(key.open(file.read(min(length, MAX_VALUE_BYTES)), f"part {number}"))
            except (GalleryError, struct.error):
                cause = "is damaged or cut short" if number else "has another passphrase, or is damaged"
                raise GalleryError(f"the backup {path} {cause}") from None
            if value is None:
                return
            yield value


def _derive(passphrase: str, salt: bytes) -> Key:
    typed = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
    return Key(Scrypt(salt, KEY_BYTES, SCRYPT_COST, 8, 1).derive(typed))
