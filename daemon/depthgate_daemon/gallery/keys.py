"""Keys and encryption: AES-256-GCM, each value bound to the place where it is stored."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from depthgate_daemon.errors import GalleryError

KEY_BYTES = 32
NONCE_BYTES = 12
KEY_FILE_PREFIX = b"depthgate-key-1:"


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


def read_master_key(path: Path) -> Key:
    try:
        content = path.read_bytes().strip()
    except FileNotFoundError:
        raise GalleryError(
            f"the gallery's master key {path} is missing, and the gallery cannot be read without it; "
            "put it back, or name its place with key_file in the config"
        ) from None
    with suppress(ValueError):
        secret = bytes.fromhex(content.removeprefix(KEY_FILE_PREFIX).decode())
        if content.startswith(KEY_FILE_PREFIX) and len(secret) == KEY_BYTES:
            return Key(secret)
    raise GalleryError(f"{path} is not a depthgate master key")


def ensure_master_key(path: Path) -> None:
    """Make the file, mode 0600, unless it is there. It appears whole or not at all, and is never overwritten."""
    if path.exists():
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(KEY_FILE_PREFIX + Key().secret.hex().encode() + b"\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
