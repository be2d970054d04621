"""A person as the gallery knows them, and the rules for their details."""

import re
import secrets
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import UTC, date, datetime, time
from itertools import product
from typing import Any

from depthgate.errors import InputError

MAX_NAME_CHARACTERS = 200
MAX_CREDENTIAL_CHARACTERS = 64
MAX_CONSENT_CHARACTERS = 1000
_DATE_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True)
class Person:
    id: str
    """Random. Workers, queues and logs know people by this alone."""
    name: str
    enrolled_at: str
    """ISO 8601, in UTC, like every time here."""
    scans: int
    change: int
    """The gallery's change number when this person last changed."""
    credential: str = ""
    """The number by which a card reader or a door's controller knows them."""
    consent: str | None = None
    """How they consented, in the operator's words."""
    consent_at: str | None = None
    expires: str | None = None

    @property
    def expired(self) -> bool:
        return self.expires is not None and datetime.fromisoformat(self.expires) <= datetime.now(UTC)

    def to_record(self, unusable: str | None = None) -> dict[str, Any]:
        """`unusable` is why they have no template for the method in use."""
        details = {key: value for key, value in vars(self).items() if key not in ("name", "change")}
        return {"type": "person", "person": self.name, **details, "expired": self.expired, "unusable": unusable}


@dataclass(frozen=True)
class Details:
    """What to set. None leaves a detail as it is; an empty consent or expiry takes it away."""

    name: str | None = None
    credential: str | None = None
    consent: str | None = None
    expires: str | None = None

    def applied(self, person: Person) -> Person:
        if self.name is not None:
            person = replace(person, name=tidy_name(self.name))
        if self.credential is not None:
            person = replace(person, credential=tidy_credential(self.credential))
        if self.consent is not None:
            consent = _tidy(self.consent, "consent record", MAX_CONSENT_CHARACTERS) if self.consent.strip() else None
            if consent != person.consent:
                person = replace(person, consent=consent, consent_at=consent and _now())
        if self.expires is not None:
            never = self.expires.strip().lower() in ("", "never")
            expires = None if never else parse_expiry(self.expires).isoformat(timespec="seconds")
            person = replace(person, expires=expires)
        return person


def changed_details(before: Person, after: Person) -> list[str]:
    return [field.name for field in fields(Details) if vars(before)[field.name] != vars(after)[field.name]]


def new_person(name: str) -> Person:
    return Person(secrets.token_hex(16), tidy_name(name), _now(), 0, 0, new_credential())


def new_credential() -> str:
    """Twelve random digits, which no card carries."""
    return str(10**11 + secrets.randbelow(9 * 10**11))


def tidy_name(name: str) -> str:
    return _tidy(name, "name", MAX_NAME_CHARACTERS)


def tidy_credential(credential: str) -> str:
    return _tidy(credential, "credential", MAX_CREDENTIAL_CHARACTERS)


def comparable_name(name: str) -> str:
    """Names that differ only in letter case, spacing or how an accent is encoded are one name."""
    return _folded(tidy_name(name))


def name_order(person: Person) -> str:
    return person.name.casefold()


def fitting(people: Iterable[Person], search: str | None) -> list[Person]:
    """Those whose name or credential holds the text. An empty search fits everyone."""
    if not (search and search.strip()):
        return list(people)
    part = comparable_name(search)
    return [person for person in people if part in _folded(f"{person.name}\n{person.credential}")]


def holds(text: str, search: str) -> bool:
    """Whatever the letter case, or how an accent is encoded."""
    return comparable_name(search) in _folded(text)


def parse_time(text: str, time_of_day: time = time.min) -> datetime:
    """In UTC. A date alone gets `time_of_day`, and a time without a zone is this machine's."""
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(text.strip()), time_of_day).astimezone(UTC)
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    raise InputError(f"write a date as 2030-12-31, or with a time as 2030-12-31T17:00, not {text[:40]!r}")


def parse_expiry(text: str) -> datetime:
    """`parse_time` to the end of the day. It also takes a spreadsheet's spelling, if that has only one meaning."""
    with suppress(InputError):
        return parse_time(text, time.max)
    words, readings = " ".join(re.sub(r"[-/.,]", " ", text).split()), set()
    day_first = re.match(r"\s*[0-9]{1,2}\.", text)  # wherever dates are written with full stops
    for order, clock in product(_DATE_ORDERS, _TIMES_OF_DAY):
        if not (day_first and order.startswith("%m")):
            with suppress(ValueError, OverflowError):
                read = datetime.strptime(words, order + clock)
                readings.add((read if clock else datetime.combine(read, time.max)).astimezone(UTC))
    if len(readings) > 1:
        raise InputError(f"{text.strip()!r} could have the day or the month first; write a date as 2030-12-31")
    return readings.pop() if readings else parse_time(text)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFD", text.casefold())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _tidy(text: str, what: str, most: int) -> str:
    tidy = " ".join(unicodedata.normalize("NFC", text).split())
    if not 0 < len(tidy) <= most:
        raise InputError(f"a {what} has 1 to {most} characters, not {len(tidy)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in tidy):
        raise InputError(f"the {what} {tidy!r} holds a control character or bytes that are not text")
    return tidy
