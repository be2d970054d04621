"""A gallery's templates, ready to search. Of most people in a large one it holds only outlines."""

from collections.abc import Callable, Collection, Iterable, Mapping

from depthgate.arrays import Arrays
from depthgate.stages import Method, Outlining, Scores
from depthgate.template_index import TemplateIndex
from depthgate_daemon.wire.arrays import unpack_arrays

WHOLE_TEMPLATES = 2000
"""Of the people past this number only outlines are read, which is several times quicker and a tenth of the memory."""


class GalleryIndex(TemplateIndex):
    """`load` gives whole packed templates by id. It is called before scoring, for those that the matcher will read."""

    def __init__(self, method: Method, load: Callable[[Collection[str]], Mapping[str, bytes]]) -> None:
        super().__init__(method.matcher)
        self._outlining = method.matcher if isinstance(method.matcher, Outlining) else None
        self._load, self._searched = load, set(method.searched)
        self._outlined: set[str] = set()

    def update(self, removed: Iterable[str], templates: Mapping[str, bytes], outlines: Mapping[str, bytes]) -> None:
        for person in removed:
            self.remove(person)
        for person, packed in {**templates, **outlines}.items():
            self.put(person, unpack_arrays(packed))

    def put(self, person: str, template: Arrays) -> None:
        """One that has only the searched arrays is an outline."""
        super().put(person, template)
        if template.keys() == self._searched:
            self._outlined.add(person)

    def remove(self, person: str) -> None:
        self._outlined.discard(person)
        super().remove(person)

    def score(self, evidence: Arrays) -> Scores:
        while self._outlined and self._outlining is not None:
            wanted = self._outlining.wanted(evidence, self.index())
            if not (lacking := {self.people[place] for place in wanted} & self._outlined):
                break
            for person, packed in self._load(lacking).items():
                self.templates[person].update(unpack_arrays(packed))  # in place, as the matcher's index holds it
            self._outlined -= lacking
        return super().score(evidence)
