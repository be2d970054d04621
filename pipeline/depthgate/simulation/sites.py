"""Populations that no model is trained on. Designs are tried on the development ones; figures come from the frozen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from depthgate.scan import Scan
from depthgate.simulation.dataset import Plan, film, person_name, planned_shot
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import Cluster, Population, SimulatedPerson, draw_person
from depthgate.simulation.procedural import ProceduralHeads
from depthgate.simulation.scene import Occluder
from depthgate.simulation.sensors import SENSORS

_UNUSUAL = 1.3
"""A cluster's centre is this many times as far from the average face as a typical person is."""


@dataclass(frozen=True)
class Site:
    sculpted: bool
    """Procedural heads, or else the packaged statistical ones."""
    seed: int
    spread: float = 1.0
    """Below 1, everyone is a variation on one unusual face."""

    @cached_property
    def population(self) -> Population:
        base = ProceduralHeads() if self.sculpted else load_heads()
        if self.spread == 1:
            return base
        return Cluster(base, _UNUSUAL * np.random.default_rng(self.seed).standard_normal(base.code_size), self.spread)

    def person(self, number: int) -> SimulatedPerson:
        return draw_person(self.population, self.seed, number)

    def visit(
        self,
        number: int,
        sensor: str,
        kind: str,
        person: SimulatedPerson | None = None,
        occluders: Sequence[Occluder] = (),
        sway: float = 1.0,
    ) -> Iterator[Scan]:
        """Endless frames of an `enrolment`, a `clear` approach or an `occluded` one, by that person or a stand-in."""
        which = ("enrolment", "clear", "occluded").index(kind)
        rng = np.random.default_rng([self.seed, number, 1 + which, list(SENSORS).index(sensor)])
        shot = planned_shot(Plan(sensors=(sensor,), occluded_share=which - 1), which, rng)
        if occluders:
            shot = replace(shot, occluders=(occluders[number % len(occluders)],))
        return film(
            person or self.person(number), shot, rng, person_name(number), "probe" if which else "gallery", sway
        )


DEVELOPMENT = {"dev-sculpted": Site(True, 101), "dev-cluster": Site(False, 102, 0.5)}
FROZEN = {
    "sculpted": Site(True, 201),
    "cluster": Site(False, 202, 0.55),
    "sculpted-cluster": Site(True, 203, 0.75),
}
