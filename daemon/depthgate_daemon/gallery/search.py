"""Searching and sorting people, whatever the letter case, the accents and the order of the words."""

import threading
import unicodedata
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from anyascii import anyascii

from depthgate_daemon.gallery.people import Person

MOST_ASKED_BY_ID = 1000


class _Folding(dict[int, str]):
    """A table for `str.translate`. Latin letters and punctuation become ASCII; other scripts only lose their marks."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        if unicodedata.name(letter, "").startswith("LATIN") or unicodedata.category(letter)[0] == "P":
            letter = anyascii(letter).lower()
        self[code] = letter = "".join(part for part in letter if not unicodedata.combining(part) and part != "'")
        return letter


_FOLDING = _Folding()


def folded(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold().translate(_FOLDING)


def words_of(search: str | None) -> set[str]:
    return set(folded(search or "").replace(",", " ").split())


def name_order(person: Person) -> str:
    return f"{folded(person.name)}\0{person.id}"


class Listing(NamedTuple):
    person: Person
    order: str
    name: str
    """This and the next are folded."""
    text: str
    """The name, the credential and the reference."""

    @classmethod
    def of(cls, person: Person) -> "Listing":
        text = folded(f"{person.name}\n{person.credential}\n{person.reference or ''}")
        name = text.partition("\n")[0]
        return cls(person, f"{name}\0{person.id}", name, text)


class Directory:
    """Everyone, decrypted, folded and in order. Only those who have changed are worked on again. For any thread.

    `people` gives everyone as they are now, and `former` the earlier states of those ids, or of everyone for None.
    """

    def __init__(
        self, people: Callable[[], Iterable[Person]], former: Callable[[list[str] | None], Iterable[Person]]
    ) -> None:
        self._people, self._read_former = people, former
        self._listed: list[Listing] = []
        self._seen: list[Person] = []
        self._former: list[Listing] = []
        self._former_as_of: list[Listing] = []
        self._lock, self._former_lock = threading.Lock(), threading.Lock()

    def present(self, search: str | None = None) -> list[Listing]:
        """By name, those whose name, credential and reference hold each word of the search."""
        with self._lock:
            if (people := list(self._people())) != self._seen:
                kept = {id(each.person): each for each in self._listed}
                listed = [kept.get(id(person)) or Listing.of(person) for person in people]
                self._listed, self._seen = sorted(listed, key=attrgetter("order")), people
            listed = self._listed
        return _fitting(listed, search)

    def former(self, search: str | None = None) -> list[Listing]:
        """The same of people as they were before each change."""
        with self._former_lock:
            if (present := self.present()) is not self._former_as_of:
                before, now = ({each.person.change: each for each in side} for side in (self._former_as_of, present))
                changed = [now[change].person.id for change in now.keys() - before.keys()]
                if len(changed) > MOST_ASKED_BY_ID:
                    self._former = [*map(Listing.of, self._read_former(None))]
                else:
                    outdated = {before[change].person.id for change in before.keys() - now.keys()}
                    kept = [each for each in self._former if each.person.id not in outdated]
                    self._former = [*kept, *map(Listing.of, self._read_former(changed))]
                self._former_as_of = present
            former = self._former
        return _fitting(former, search)


def _fitting(listed: list[Listing], search: str | None) -> list[Listing]:
    for word in words_of(search):
        listed = [each for each in listed if word in each.text]
    return listed
