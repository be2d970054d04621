"""Credentials as the bits that a card reader sends."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from depthgate.errors import InputError
from depthgate_daemon.config.osdp import FIELD_BITS, OsdpConfig
from depthgate_daemon.gallery.people import Person

_NUMBERS = re.compile(r"(?:([0-9]+)(?: ?[-:/,] ?| ))?([0-9]+)")
_HEXADECIMAL = re.compile(r"(?:0x)?([0-9a-f]+|[0-9a-f]{2}(?:[-: ][0-9a-f]{2})+)")


@dataclass(frozen=True)
class Card:
    bits: int
    value: int

    @classmethod
    def from_bytes(cls, data: bytes, bits: int) -> "Card":
        return cls(bits, int.from_bytes(data) >> max(0, 8 * len(data) - bits))

    def to_bytes(self) -> bytes:
        """The first bit is the first byte's highest, and the last byte is padded with zeros."""
        padding = -self.bits % 8
        return (self.value << padding).to_bytes((self.bits + padding) // 8)


def encode(credential: str, site: OsdpConfig) -> Card:
    """Its errors never quote the credential, since they are logged."""
    return _raw(credential, site) if site.card_format == "raw" else _wiegand(credential, site)


def _wiegand(credential: str, site: OsdpConfig) -> Card:
    """Even parity over the first half, the facility code, the number, and odd parity over the second half."""
    if (found := _NUMBERS.fullmatch(credential)) is None:
        raise InputError("the credential is neither NUMBER nor FACILITY-NUMBER, in decimal")
    facility, number = site.facility_code if found[1] is None else int(found[1]), int(found[2])
    if facility is None:
        raise InputError("the credential has no facility code, and osdp.facility_code is not set")
    facility_bits, number_bits = FIELD_BITS[site.card_format]
    if facility >> facility_bits or number >> number_bits:
        raise InputError(f"the credential does not fit a {site.card_format}-bit card")
    data, bits = facility << number_bits | number, facility_bits + number_bits
    half = (bits + 1) // 2  # of an odd number of bits, the middle one is in both halves
    even, odd = (data >> (bits - half)).bit_count() % 2, 1 - (data % (1 << half)).bit_count() % 2
    return Card(bits + 2, even << (bits + 1) | data << 1 | odd)


def _raw(credential: str, site: OsdpConfig) -> Card:
    found = re.fullmatch("([0-9]+)", credential) if site.raw_decimal else _HEXADECIMAL.fullmatch(credential.lower())
    if found is None:
        raise InputError(f"the credential is not a {'decimal' if site.raw_decimal else 'hexadecimal'} number")
    digits = re.sub("[-: ]", "", found[1])
    card = Card(site.raw_bits or 4 * len(digits), int(digits, 10 if site.raw_decimal else 16))
    if card.value >> card.bits:
        raise InputError(f"the credential does not fit {card.bits} bits")
    return card


class CardHolders:
    """Who holds which card, from the people as they are now. Any thread may ask."""

    def __init__(self, site: OsdpConfig, people: Mapping[str, Person]) -> None:
        self._site, self._people, self.raw = site, people, site.card_format == "raw"
        self._cards: dict[str, Card | None] = {}
        """By credential, as of the last search, so that each is parsed once."""

    def holders(self, card: Card) -> list[Person]:
        """Credentials that differ as text, such as 9900 and 009900, can be one card."""
        people, known = [each for each in list(self._people.values()) if not each.credential_is_random], self._cards
        credentials = (person.credential for person in people)
        self._cards = cards = {each: known[each] if each in known else self._encoded(each) for each in credentials}
        return [person for person in people if cards[person.credential] == card]

    def card_of(self, person: Person) -> Card:
        if person.credential_is_random:
            raise InputError("the person has no card number")
        card = encode(person.credential, self._site)
        if any(other.id != person.id for other in self.holders(card)):
            raise InputError("another person's credential is the same card")
        return card

    def _encoded(self, credential: str) -> Card | None:
        try:
            return encode(credential, self._site)
        except InputError:
            return None
