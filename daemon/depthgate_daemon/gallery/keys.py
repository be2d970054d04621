"""Keys and encryption: AES-256-GCM, each value bound to the place where it is stored."""

import re
import secrets
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from depthgate_daemon.errors import GalleryError
from depthgate_daemon.runtime.private_files import private_file

KEY_BYTES = 32
NONCE_BYTES = 12
KEY_FILE_PREFIX = "depthgate-key-1:"


class Key:
    def __init__(self, secret: bytes | None = None) -> None:
        self.secret = secret or secrets.token_bytes(KEY_BYTES)
        self._cipher = AESGCM(self.secret)

    def seal(self, plain: bytes, place: str) -> bytes:
        """`place` must be given again to open it, so a value copied into another row is refused."""
        nonce = secrets.token_bytes(NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, place.encode())

    def open(self, sealed: bytes, place: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], place.encode())
        except (InvalidTag, ValueError):
            raise GalleryError(f"the stored {place} is damaged") from None

    def opens(self, sealed: bytes, place: str) -> bool:
        try:
            self.open(sealed, place)
        except GalleryError:
            return False
        return True


def read_master_keys(path: Path) -> list[Key]:
    """Oldest first. Rotation adds a line to the file, so that a crash at any point leaves the key in use there."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").split()
    except FileNotFoundError:
        raise GalleryError(
            f"the gallery's master key {path} is missing, and the gallery cannot be read without it; "
            "put it back, or name its place with key_file in the config"
        ) from None
    found = [re.fullmatch(f"{KEY_FILE_PREFIX}([0-9a-f]{{{2 * KEY_BYTES}}})", line, re.IGNORECASE) for line in lines]
    if not found or not all(found):
        raise GalleryError(f"{path} is not a depthgate master key")
    return [Key(bytes.fromhex(match[1])) for match in found if match]


def read_master_key(path: Path) -> Key:
    """The newest, under which a new gallery is made."""
    return read_master_keys(path)[-1]


def write_master_keys(path: Path, keys: list[Key], *, replace: bool) -> None:
    with private_file(path, replace=replace) as file:
        file.writelines(f"{KEY_FILE_PREFIX}{key.secret.hex()}\n".encode() for key in keys)


def ensure_master_key(path: Path) -> None:
    """Make the file unless it is there."""
    if not path.exists():
        with suppress(FileExistsError):
            write_master_keys(path, [Key()], replace=False)
