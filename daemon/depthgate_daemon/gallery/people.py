"""A person as the gallery knows them, and the rules for their details."""

import secrets
import unicodedata
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, time, tzinfo
from typing import Any, Literal

from depthgate.errors import InputError
from depthgate_daemon.gallery.dates import END_OF_DAY, now, parse_date

MAX_NAME_CHARACTERS = 200
MAX_CREDENTIAL_CHARACTERS = 64
MAX_CONSENT_CHARACTERS = 1000
NOTHING = ("", "none", "never")
"""Each of these takes a detail away."""

Standing = Literal["active", "suspended", "expired", "not_started", "no_face"]
_BARS: dict[Standing, str] = {
    "suspended": "the enrolment is suspended",
    "expired": "the enrolment has expired",
    "not_started": "the enrolment has not started",
}


@dataclass(frozen=True)
class Person:
    id: str
    """Random. Workers, queues and logs know people by this alone."""
    name: str
    enrolled_at: str
    """When they were added. ISO 8601, in UTC, like every time here."""
    scans: int
    """None at all for someone from the staff list whose face has yet to be enrolled."""
    change: int
    """The gallery's change number when this person last changed."""
    credential: str = ""
    """The number by which a card reader or a door's controller knows them."""
    consent: str | None = None
    """How they consented, in the operator's words."""
    consent_at: str | None = None
    expires: str | None = None
    reference: str | None = None
    """The employer's own number for them. Two people may share a name if each has one."""
    starts: str | None = None
    suspended: bool = False
    credential_is_random: bool = False
    """No card carries it. Schema 1 did not record this."""
    grown_scans: int = 0
    """Those of `scans` that came from entries which a card verified."""
    grown_at: str | None = None

    @property
    def expired(self) -> bool:
        return self.expires is not None and datetime.fromisoformat(self.expires) <= datetime.now(UTC)

    @property
    def standing(self) -> Standing:
        if self.suspended:
            return "suspended"
        if self.expired:
            return "expired"
        if self.starts is not None and datetime.now(UTC) < datetime.fromisoformat(self.starts):
            return "not_started"
        return "active" if self.scans else "no_face"

    @property
    def barred(self) -> str | None:
        """Why they must be refused now, even if they are recognised."""
        return _BARS.get(self.standing)

    def to_record(self, unusable: str | None = None) -> dict[str, Any]:
        private = ("name", "change", "credential_is_random")
        details = {key: value for key, value in vars(self).items() if key not in private}
        return {
            "type": "person",
            "person": self.name,
            **details,
            "expired": self.expired,
            "standing": self.standing,
            "unusable": unusable,
        }


@dataclass(frozen=True)
class Details:
    """What to set. None leaves a detail as it is, and an empty text takes it away."""

    name: str | None = None
    credential: str | None = None
    """`none` withdraws the card, and gives a random credential."""
    consent: str | None = None
    expires: str | None = None
    reference: str | None = None
    starts: str | None = None
    suspended: bool | None = None

    def applied(self, person: Person, zone: tzinfo | None = None) -> Person:
        new: dict[str, Any] = {}
        if self.name is not None:
            new["name"] = tidy_name(self.name)
        if self.credential is not None:
            if (credential := tidy_credential(self.credential)).lower() == "none":
                if not person.credential_is_random:
                    new |= {"credential": new_credential(), "credential_is_random": True}
            elif credential != person.credential:
                new |= {"credential": credential, "credential_is_random": False}
        if self.consent is not None:
            consent = _tidy(self.consent, "consent record", MAX_CONSENT_CHARACTERS) if self.consent.strip() else None
            if consent != person.consent:
                new |= {"consent": consent, "consent_at": consent and now()}
        if self.reference is not None:
            new["reference"] = None if _is_nothing(self.reference) else tidy_reference(self.reference)
        for field, text, time_of_day in (("starts", self.starts, time.min), ("expires", self.expires, END_OF_DAY)):
            if text is not None:
                moment = None if _is_nothing(text) else parse_date(text, time_of_day, None, zone)
                new[field] = moment and moment.isoformat(timespec="seconds")
        if self.suspended is not None:
            new["suspended"] = self.suspended
        if (self.starts or "").strip().lower() == "never":
            raise InputError("a start of `never` is unclear: write `none` for no start date, or suspend them")
        person = replace(person, **new)
        if new.get("starts") and person.expires is not None and new["starts"] > person.expires:
            raise InputError("the start is after the expiry")
        return person


DETAILS = tuple(field.name for field in fields(Details))


def changed_details(before: Person, after: Person) -> list[str]:
    return [name for name in DETAILS if vars(before)[name] != vars(after)[name]]


def differences(before: Person | None, after: Person) -> dict[str, dict[str, Any]]:
    """The values before and after, of each detail that differs. A new person had none."""
    earlier = {"suspended": False, "scans": 0} if before is None else vars(before)
    pairs = {name: (earlier.get(name), vars(after)[name]) for name in (*DETAILS, "scans")}
    return {name: {"before": old, "after": new} for name, (old, new) in pairs.items() if old != new}


def new_person(name: str) -> Person:
    return Person(secrets.token_hex(16), tidy_name(name), now(), 0, 0, new_credential(), credential_is_random=True)


def new_credential() -> str:
    """Twelve random digits, which no card carries."""
    return str(10**11 + secrets.randbelow(9 * 10**11))


def tidy_name(name: str) -> str:
    return _tidy(name, "name", MAX_NAME_CHARACTERS)


def tidy_credential(credential: str) -> str:
    return _tidy(credential, "credential", MAX_CREDENTIAL_CHARACTERS)


def tidy_reference(reference: str) -> str:
    return _tidy(reference, "reference", MAX_CREDENTIAL_CHARACTERS)


def comparable_name(name: str) -> str:
    """Names that differ only in letter case, spacing or how an accent is encoded are one name."""
    return unicodedata.normalize("NFD", tidy_name(name).casefold())


def _is_nothing(text: str) -> bool:
    return text.strip().lower() in NOTHING


def _tidy(text: str, what: str, most: int) -> str:
    tidy = " ".join(unicodedata.normalize("NFC", text).split())
    if not 0 < len(tidy) <= most:
        raise InputError(f"a {what} has 1 to {most} characters, not {len(tidy)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in tidy):
        raise InputError(f"the {what} {tidy!r} holds a control character or bytes that are not text")
    return tidy
