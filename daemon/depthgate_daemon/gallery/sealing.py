"""A person to and from the values in their rows. Nothing about them is stored in the clear."""

import hmac
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgpack
from sqlalchemy import Table

from depthgate.frame import Frame
from depthgate.stages import Method
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery.keys import Key
from depthgate_daemon.gallery.master import Master, key_place
from depthgate_daemon.gallery.people import Person, comparable_name
from depthgate_daemon.gallery.schema import former_details, people, scans, templates
from depthgate_daemon.wire.arrays import pack_arrays, unpack_arrays
from depthgate_daemon.wire.templates import outline_of

Values = dict[str, Any]
GROWN = b"entry "
"""What the digest of a scan begins with, if it came from an entry and not from an enrolment."""


class Stored(NamedTuple):
    id: str
    change: int
    person: Person | None = None
    """None if their row is damaged, or it was not asked for."""
    template: bytes | None = None
    """Packed, whole or as its outline. None if there is no sound one for this version of the method."""


class FormerDetails(NamedTuple):
    person: Person
    until_ms: int


class Seals:
    """Under the master key as it was when `master` was last asked for it."""

    def __init__(self, master: Master) -> None:
        self._master = master

    def tag(self, name: str) -> bytes:
        return hmac.digest(self._master.tag_key, comparable_name(name).encode(), "sha256")

    def reference_tag(self, reference: str) -> bytes:
        """No name holds a null, so it is never a name's tag."""
        return hmac.digest(self._master.tag_key, b"reference\0" + comparable_name(reference).encode(), "sha256")

    def tags(self, person: Person) -> dict[str, bytes]:
        name_tag = self.tag(person.name)
        identity_tag = name_tag if person.reference is None else self.reference_tag(person.reference)
        return {"name_tag": name_tag, "identity_tag": identity_tag, "credential_tag": self.tag(person.credential)}

    def key(self, person_id: str, sealed: bytes) -> Key:
        return Key(self._master.open(sealed, key_place(person_id)))

    def rows(
        self,
        master_key: Key,
        person: Person,
        crops: list[bytes],
        method: Method,
        template: bytes,
        former: Collection[FormerDetails] = (),
    ) -> dict[Table, list[Values]]:
        key = Key()  # a new key each time, which makes replaced scans unreadable too
        own = self.first_row(master_key, person, key)
        sealed = (key.seal(crop, scan_place(person.id)) for crop in crops)
        return {
            people: [own | {"outline": sealed_outline(person.id, key, method, template)}],
            **({former_details: [former_row(each, key) for each in former]} if former else {}),
            scans: [{"person_id": person.id, "number": number, "crop": crop} for number, crop in enumerate(sealed)],
            templates: [template_row(person.id, key, method, template)],
        }

    def details(self, person: Person, key: Key) -> Values:
        details = key.seal(_packed(person), f"details of {person.id}")
        return {**self.tags(person), "change": person.change, "details": details}

    def first_row(self, master_key: Key, person: Person, key: Key) -> Values:
        sealed_key = master_key.seal(key.secret, key_place(person.id))
        return {"id": person.id, "key": sealed_key} | self.details(person, key)

    def person(self, row: Any, key: Key | None = None) -> Person:
        return open_person(row, key or self.key(row.id, row.key))

    def former(self, row: Any) -> FormerDetails:
        details = self.key(row.id, row.key).open(row.details, f"details of {row.id} at {row.change}")
        return FormerDetails(Person(id=row.id, change=row.change, **msgpack.unpackb(details)), row.until_ms)

    def failure(self, row: Any) -> str:
        return self.key(row.id, row.key).open(row.failure, f"failure of {row.id}").decode()

    def crop(self, row: Any) -> tuple[bytes, Frame]:
        digest, crop = msgpack.unpackb(self.key(row.id, row.key).open(row.crop, scan_place(row.id)))
        return digest, Frame.from_arrays(unpack_arrays(zlib.decompress(crop)))

    def whole(self, row: Any, method: Method) -> Stored:
        person = template = None
        with suppress(GalleryError):
            person = self.person(row, key := self.key(row.id, row.key))
            template = key.open(row.template or b"", _place("template", row.id, method))
        return Stored(row.id, row.change, person, template)

    def outlined(self, row: Any, method: Method) -> Stored | None:
        """None if their outline is another method's, or anything is damaged. The row need not have their details."""
        person_id, change, sealed_key, outline, details = row
        try:
            key = self.key(person_id, sealed_key)
            opened = key.open(outline or b"", _place("outline", person_id, method))
            person = None if details is None else _opened(person_id, change, details, key)
        except GalleryError:
            return None
        return Stored(person_id, change, person, opened)


def open_person(row: Any, key: Key) -> Person:
    return _opened(row.id, row.change, row.details, key)


def _opened(person_id: str, change: int, details: bytes, key: Key) -> Person:
    return Person(id=person_id, change=change, **msgpack.unpackb(key.open(details, f"details of {person_id}")))


def former_row(former: FormerDetails, key: Key) -> Values:
    person = former.person
    details = key.seal(_packed(person), f"details of {person.id} at {person.change}")
    return {"person_id": person.id, "change": person.change, "until_ms": former.until_ms, "details": details}


def is_grown(digest: bytes) -> bool:
    return len(digest) > 32 and digest.startswith(GROWN)


def scan_place(person_id: str) -> str:
    return f"scan of {person_id}"


def pack_crops(crops: Mapping[bytes, Frame]) -> list[bytes]:
    return [msgpack.packb((digest, zlib.compress(pack_arrays(crop.to_arrays()), 1))) for digest, crop in crops.items()]


def template_row(person_id: str, key: Key, method: Method, template: bytes) -> Values:
    sealed = key.seal(template, _place("template", person_id, method))
    return {"person_id": person_id, "method": method.name, "version": method.version, "template": sealed}


def failure_row(person_id: str, key: Key, method: Method, why: str) -> Values:
    failure = key.seal(why.encode(errors="replace"), f"failure of {person_id}")
    return {
        "person_id": person_id,
        "method": method.name,
        "version": method.version,
        "template": b"",
        "failure": failure,
    }


def sealed_outline(person_id: str, key: Key, method: Method, template: bytes) -> bytes | None:
    if not method.searched:
        return None
    return key.seal(outline_of(template, method.searched), _place("outline", person_id, method))


def _packed(person: Person) -> bytes:
    return msgpack.packb({field: value for field, value in vars(person).items() if field not in ("id", "change")})


def _place(kind: str, person_id: str, method: Method) -> str:
    return f"{kind} of {person_id} for {method.name} {method.version}"
