"""Galleries and their visitors at simulated development sites, on which the prior is fitted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.decision import DEFAULT_STRANGER_RATE
from depthgate.default.matching.identities import Identities
from depthgate.default.matching.impostor_model import FITTED_FRAMES, Comparison, Ratios
from depthgate.default.matching.likelihood import IDENTITIES, LikelihoodMatcher
from depthgate.default.matching.prior import Prior
from depthgate.default.training.visits import Follow, followed
from depthgate.enrolment import fused_consistent
from depthgate.simulation import door
from depthgate.simulation.sites import DEVELOPMENT, Site

SITES = {name.removeprefix("dev-"): site for name, site in DEVELOPMENT.items()}
SITES |= {"sculpted-cluster": Site(True, 103, 0.75), "varied": Site(False, 104), "wide-cluster": Site(False, 105, 0.6)}
DOORS = (*product(SITES, ["tof"]), ("sculpted", "stereo"), ("cluster", "stereo"), ("cluster", "laser"))
_SEED, _FPS = 7, 4.0
_SIZES = (1, 2, 5, 40, 250)
_MINORITIES = (("sculpted", "sculpted-cluster"), ("varied", "wide-cluster"), ("cluster", "sculpted"))
"""Most people's site, and the few's. In the first two, the few lie within the others' spread."""
_STRANGERS, _GENUINE, _HARDEST = 3000, 80, 100
"""Approaches in a cell."""


@dataclass(frozen=True, eq=False)
class Subject:
    template: Arrays
    from_one_scan: Arrays
    approaches: list[Arrays]


@dataclass(frozen=True, eq=False)
class Trial:
    templates: list[Arrays]
    visitors: list[tuple[int | None, Arrays]]
    """Each with their place among the templates, if they have one."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each visitor's ratios against their best candidate."""

    genuine: Ratios
    weights: Array
    """Of the genuine, 0 for those who were not the best candidate. Each cell counts alike."""
    strangers: Ratios
    """A row for each cell."""
    tried: Array
    """Each cell's strangers, counting any who were left out as no threat."""

    @classmethod
    def joined(cls, cells: Sequence["Outcomes"]) -> "Outcomes":
        genuine, weights, strangers, tried = zip(*(vars(each).values() for each in cells), strict=True)
        return cls(
            Ratios(*np.hstack(genuine)),
            np.hstack(weights) / len(cells),
            Ratios(*np.hstack(strangers)),
            np.hstack(tried),
        )


def margins(ratios: Ratios, prior: Prior) -> Array:
    """By how much each passes the default threshold."""
    return ratios.surprises(prior)[1] + math.log(DEFAULT_STRANGER_RATE)


@dataclass(frozen=True, eq=False)
class Cell:
    """Galleries of one kind."""

    trials: list[Trial]
    tried: int

    def outcomes(self, prior: Prior) -> Outcomes:
        rows = []
        for trial in self.trials:
            index = Identities(trial.templates, prior, IDENTITIES)
            for place, evidence in trial.visitors:
                compared = Comparison(evidence["mean"], evidence["covariance"], evidence["totals"][0], index, prior)
                best = compared.ratios.main.argmax()
                rows.append([place is None, compared.leaders[best] == place, *(each[best] for each in compared.ratios)])
        columns = np.transpose(rows)
        stranger, right, ratios = columns[0] > 0, columns[1], columns[2:]
        weights, tried = right[~stranger] / (~stranger).sum(), np.array([self.tried])
        return Outcomes(Ratios(*ratios[:, ~stranger]), weights, Ratios(*ratios[:, None, stranger]), tried)

    def hardest(self, prior: Prior) -> "Cell":
        """With only the strangers who came nearest to passing."""
        near = iter(np.argsort(np.argsort(-margins(self.outcomes(prior).strangers, prior)[0])) < _HARDEST)
        trials = (replace(t, visitors=[v for v in t.visitors if v[0] is not None or next(near)]) for t in self.trials)
        return replace(self, trials=[trial for trial in trials if trial.visitors])


def simulated_blocks(site: Site, sensor: str, number: int, follow: Follow) -> list[list[Array]]:
    """One person's: at enrolment, and in a clear and a covered walk-up."""
    person, rng = site.person(number), np.random.default_rng([number, _SEED])
    visits = [followed(door.enrolment(person, sensor, rng), follow)]
    for covered in (False, True):
        walk = islice(door.walk_up(person, sensor, covered, _FPS, rng), FITTED_FRAMES)
        visits.append(followed((frame for _, frame in walk), follow))
    return visits


def subject(matcher: LikelihoodMatcher, visits: Sequence[Sequence[Array]]) -> Subject:
    def look(frames: Sequence[Arrays]) -> Arrays:
        evidence = fused_consistent(matcher, frames)
        return {name: evidence[name] for name in ("mean", "covariance", "totals")}

    views, *walks = ([matcher.describe_blocks(blocks) for blocks in visit] for visit in visits)
    approaches = [look(walk) for walk in walks if walk]
    return Subject(matcher.enrol(fused_consistent(matcher, views)), matcher.enrol(views[0]), approaches)


def cells_of(subjects: Mapping[tuple[str, str], Sequence[Subject]]) -> dict[str, Cell]:
    """Galleries of each size from each site, some from one scan each, and some with a few from another site."""
    rng = np.random.default_rng(0)
    cells: dict[str, Cell] = {}

    def drawn(pool: Sequence[Subject], size: int, others: Sequence[Subject] = (), more: int = 0) -> Cell:
        size, trials = min(size, len(pool) * 2 // 3), []
        tried = min(len(pool) - size, 20 + 2 * size)
        for _ in range(count := math.ceil(_STRANGERS / 2 / tried)):
            own, rest = ([each[i] for i in rng.permutation(len(each))] for each in (pool, others))
            coming = [
                *enumerate(own[: min(size, math.ceil(_GENUINE / 2 / count))]),
                *((None, s) for s in own[size:][:tried]),
            ]
            visitors = [(place, approach) for place, each in coming for approach in each.approaches]
            trials.append(Trial([each.template for each in own[:size] + rest[:more]], visitors))
        return Cell(trials, sum(place is None for trial in trials for place, _ in trial.visitors))

    for (site, sensor), pool in subjects.items():
        cells |= {f"{size} {site}, {sensor}": drawn(pool, size) for size in _SIZES}
        cells[f"40 {site}, {sensor}, from one scan"] = drawn([replace(s, template=s.from_one_scan) for s in pool], 40)
    for (most, few), (size, more) in product(_MINORITIES, ((2, 48), (5, 45), (10, 290), (30, 270))):
        cells[f"{size} {few} among {more} {most}"] = drawn(subjects[few, "tof"], size, subjects[most, "tof"], more)
    return cells
