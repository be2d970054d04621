"""Who is enrolled, and the matcher's index of their templates, kept in step."""

from typing import Any

from depthgate.arrays import Arrays
from depthgate.stages import Amendable, Matcher, Scores


class TemplateIndex:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self.templates: dict[str, Arrays] = {}
        self.people: list[str] = []
        self.places: dict[str, int] = {}
        """This and `people` give the order of the index, once `index` has been called."""
        self._index: Any = None
        self._amendable = False

    def index(self) -> Any:
        if self._index is None:
            self.people = sorted(self.templates)  # one order whatever the history, so that all workers agree
            self.places = {person: place for place, person in enumerate(self.people)}
            self._index = self._matcher.index([self.templates[person] for person in self.people])
            self._amendable = isinstance(self._index, Amendable)
        return self._index

    def score(self, evidence: Arrays) -> Scores:
        return self._matcher.score(evidence, self.index())

    def put(self, person: str, template: Arrays) -> None:
        self.remove(person)
        self.templates[person] = template
        if not self._amendable:
            self._index = None
            return
        self._index.append(template)
        self.places[person] = len(self.people)
        self.people.append(person)

    def remove(self, person: str) -> None:
        if self.templates.pop(person, None) is None:
            return
        if not self._amendable:
            self._index, self.people, self.places = None, [], {}
            return
        place, last = self.places[person], self.people[-1]
        self._index.withdraw(place)
        self.people[place], self.places[last] = last, place
        del self.people[-1], self.places[person]
