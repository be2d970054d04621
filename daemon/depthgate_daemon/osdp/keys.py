"""A secure channel base key (SCBK) in a file, as 32 hexadecimal digits."""

from pathlib import Path

from depthgate.errors import InputError
from depthgate_daemon.runtime.private_files import private_file

KEY_BYTES = 16
WELL_KNOWN_KEYS = bytes(KEY_BYTES), bytes(range(0x30, 0x40))
"""All zeros, and the standard's own SCBK-D."""


def read_key(path: Path) -> bytes:
    try:
        key = bytes.fromhex(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise InputError(f"{path}: an OSDP key is 32 hexadecimal digits, as from `openssl rand -hex 16`")
    if key in WELL_KNOWN_KEYS:
        raise InputError(f"{path}: everyone knows this key; make another, and see install_mode")
    return key


def write_key(path: Path, key: bytes) -> None:
    with private_file(path, replace=True) as file:
        file.write(f"{key.hex()}\n".encode())
