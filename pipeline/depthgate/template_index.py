"""Who is enrolled, and the matcher's index of their templates, kept in step."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from depthgate.arrays import Arrays
from depthgate.stages import Amendable, Matcher, Outlined, Scores


class TemplateIndex(Mapping[str, Arrays]):
    """Each person's template, or its outline if that is all that was given."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._templates: dict[str, Arrays | None] = {}
        """None for an outline that only the matcher's index holds."""
        self.people: list[str] = []
        self.places: dict[str, int] = {}
        """This and `people` give the order of the index, once `index` has been called."""
        self._index: Any = None
        self._amendable = False

    def __getitem__(self, person: str) -> Arrays:
        template = self._templates[person]
        return self._index.outline(self.places[person]) if template is None else template

    def __iter__(self) -> Iterator[str]:
        return iter(self._templates)

    def __len__(self) -> int:
        return len(self._templates)

    def index(self) -> Any:
        if self._index is None:
            self.people = sorted(self)  # one order whatever the history, so that all workers agree
            self.places = {person: place for place, person in enumerate(self.people)}
            self._index = self._matcher.index([self[person] for person in self.people])
            self._amendable = isinstance(self._index, Amendable)
        return self._index

    def score(self, evidence: Arrays) -> Scores:
        return self._matcher.score(evidence, self.index())

    def put(self, person: str, template: Arrays) -> None:
        self.remove(person)
        self._templates[person] = template
        if not self._amendable:
            self._index = None
            return
        self._index.append(template)
        self.places[person] = len(self.people)
        self.people.append(person)

    def put_outlines(self, people: Sequence[str], outlines: Arrays) -> None:
        """For an `Outlining` matcher. Each array has a row for each of the people."""
        for person in self._templates.keys() & people:
            self.remove(person)
        index: Outlined = self.index()
        index.extend(outlines)
        self._templates.update(dict.fromkeys(people))
        self.places.update(zip(people, count(len(self.people))))
        self.people.extend(people)

    def remove(self, person: str) -> None:
        if person not in self._templates:
            return
        del self._templates[person]
        if not self._amendable:
            self._index, self.people, self.places = None, [], {}
            return
        place, last = self.places[person], self.people[-1]
        self._index.withdraw(place)
        self.people[place], self.places[last] = last, place
        del self.people[-1], self.places[person]
