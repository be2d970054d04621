"""A person as the gallery knows them, and the rules for names."""

import unicodedata
from dataclasses import dataclass

from depthgate.errors import InputError

MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Person:
    id: str
    """Random. Workers, queues and logs know people by this alone."""
    name: str
    enrolled_at: str
    """ISO 8601, in UTC."""
    scans: int
    change: int
    """The gallery's change number when this person last changed."""


def tidy_name(name: str) -> str:
    tidy = " ".join(unicodedata.normalize("NFC", name).split())
    if not 0 < len(tidy) <= MAX_NAME_CHARACTERS:
        raise InputError(f"a name has 1 to {MAX_NAME_CHARACTERS} characters, not {len(tidy)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in tidy):
        raise InputError(f"the name {tidy!r} holds a control character or bytes that are not text")
    return tidy


def comparable_name(name: str) -> str:
    """Names that differ only in letter case, spacing or how an accent is encoded are one name."""
    return unicodedata.normalize("NFD", tidy_name(name).casefold())
