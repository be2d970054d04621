"""Fitting the constants of the population model's prior, on simulated sites that no net was trained on.

Each constant is moved up or down while that lets more of the enrolled in. Whatever the constants, the offset is set so
that the site where strangers do best just keeps to the default stranger rate.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from itertools import islice, product

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.decision import DEFAULT_STRANGER_RATE, search_surprise
from depthgate.default.matching.blocks import SHAPE, blocks_of
from depthgate.default.matching.likelihood import LikelihoodMatcher
from depthgate.default.matching.population import Prior
from depthgate.default.training.plan import Recipe
from depthgate.default.training.supply import observer
from depthgate.frame import Frame
from depthgate.progress import Progress
from depthgate.simulation import door
from depthgate.simulation.sites import DEVELOPMENT, Site
from depthgate.stages import Face

SITES = {name.removeprefix("dev-"): site for name, site in DEVELOPMENT.items()}
SITES |= {"sculpted-cluster": Site(True, 103, 0.75), "varied": Site(False, 104), "wide-cluster": Site(False, 105, 0.6)}
_CELLS = (*product(SITES, ["tof"]), ("sculpted", "stereo"), ("cluster", "stereo"), ("cluster", "laser"))
PEOPLE, _FEWEST_PEOPLE = 450, 200
_VIEWS, _FRAMES, _FPS = 10, 8, 4.0
_SIZES = (1, 2, 5, 40, 250)
_MINORITIES = (("sculpted", "sculpted-cluster"), ("varied", "wide-cluster"), ("cluster", "sculpted"))
"""Most people's site, and the few's. In the first two, the few lie within the others' spread."""
_STRANGERS, _MOST_GENUINE = 3000, 300
_STEP = 1.3
_NOT_SEARCHED = ("offset", "shortfall", "widening")
"""Real faces vary more than simulated ones, so the search would leave them too little widening."""
_TAIL_SHARE = 0.01

Follow = Callable[[Frame, Face | None], Face | None]


@dataclass(frozen=True, eq=False)
class Subject:
    template: Arrays
    approaches: list[Arrays]


@dataclass(frozen=True, eq=False)
class Trial:
    enrolled: list[Subject]
    genuine: int
    """So many of the first come to the door."""
    strangers: list[Subject]


def visits(site: Site, sensor: str, number: int, follow: Follow) -> tuple[Array, Array]:
    """One person's blocks: at enrolment, and in a clear and a covered walk-up."""
    person, rng = site.person(number), np.random.default_rng([number, len(sensor)])

    def blocks(frames: Iterator[Frame], count: int) -> Array:
        seen, face = np.zeros((count, *SHAPE), np.float16), None
        for place, frame in enumerate(islice(frames, count)):
            if (face := follow(frame, face)) is not None:
                seen[place] = blocks_of(face.layers)
        return seen

    enrolment = blocks(door.enrolment(person, sensor, rng), _VIEWS)
    walks = (door.walk_up(person, sensor, covered, _FPS, rng) for covered in (False, True))
    return enrolment, np.array([blocks((frame for _, frame in walk), _FRAMES) for walk in walks])


def subject(matcher: LikelihoodMatcher, enrolment: Array, walks: Array) -> Subject:
    def evidence(blocks: Array) -> Arrays:
        seen = [matcher.describe_blocks(each.astype(np.float32)) for each in blocks[blocks.any(axis=(1, 2, 3))]]
        return reduce(lambda earlier, later: matcher.fuse(earlier, later) or earlier, seen) if seen else {}

    searched = ("mean", "covariance", "totals")
    approaches = [{name: each[name] for name in searched} for each in map(evidence, walks) if each]
    return Subject(matcher.enrol(evidence(enrolment)), approaches)


def trials(subjects: Mapping[tuple[str, str], Sequence[Subject]]) -> dict[tuple[str, int], list[Trial]]:
    """Galleries of each size from each site, and some with a tenth or a thirtieth from another site."""
    rng = np.random.default_rng(0)
    cells: dict[tuple[str, int], list[Trial]] = {}

    def drawn(pool: Sequence[Subject], size: int, others: Sequence[Subject] = (), more: int = 0) -> list[Trial]:
        size, made = min(size, len(pool) * 2 // 3), []
        tried = min(len(pool) - size, 8 + 3 * size)
        for _ in range(count := math.ceil(_STRANGERS / 2 / tried)):
            own, rest = ([each[i] for i in rng.permutation(len(each))] for each in (pool, others))
            made.append(Trial(own[:size] + rest[:more], min(size, _MOST_GENUINE // 2 // count), own[size:][:tried]))
        return made

    for ((site, sensor), pool), size in product(subjects.items(), _SIZES):
        cells[f"{site}, {sensor}", size] = drawn(pool, size)
    for (most, few), (size, more) in product(_MINORITIES, ((2, 48), (5, 45), (10, 290), (30, 270))):
        cells[f"{few} among {most}", size] = drawn(subjects[few, "tof"], size, subjects[most, "tof"], more)
    return cells


def margins(matcher: LikelihoodMatcher, cell: Sequence[Trial]) -> tuple[Array, Array]:
    """By how much each genuine approach, and each stranger's, passes the default threshold."""
    genuine, strangers = [], []
    for trial in cell:
        index = matcher.index([person.template for person in trial.enrolled])
        for place, person in [*enumerate(trial.enrolled[: trial.genuine]), *((None, each) for each in trial.strangers)]:
            for evidence in person.approaches:
                scores = matcher.score(evidence, index)
                margin = search_surprise(scores, best := int(scores.values.argmax())) + math.log(DEFAULT_STRANGER_RATE)
                if place is None:
                    strangers.append(margin)
                else:
                    genuine.append(margin if best == place else -np.inf)
    return np.array(genuine), np.array(strangers)


def excess(strangers: Array) -> float:
    """The margin at which strangers would pass at the default rate, from an exponential tail over the top 1%."""
    count = max(round(_TAIL_SHARE * len(strangers)), 5)
    start, *top = np.sort(strangers)[-count - 1 :]
    return float(start + (np.mean(top) - start) * math.log(count / len(strangers) / DEFAULT_STRANGER_RATE))


def fit_prior(
    matcher: Arrays, start: Prior, cells: Mapping[tuple[str, int], Sequence[Trial]], progress: Progress
) -> Prior:
    def judged(prior: Prior) -> tuple[float, Prior]:
        with_prior = LikelihoodMatcher(matcher, replace(prior, offset=0.0))
        genuine, strangers = zip(*(margins(with_prior, cell) for cell in cells.values()), strict=True)
        offset = -max(map(excess, strangers))
        accepted = np.mean([(0.5 + np.tanh(each + offset) / 2).mean() for each in genuine if len(each)])
        return float(accepted), replace(prior, offset=offset)

    moves = [field.name for field in fields(Prior) if field.name not in _NOT_SEARCHED]
    best = judged(start)
    for done, name in enumerate(moves, 1):
        for factor in (_STEP, 1 / _STEP):
            if (tried := judged(replace(best[1], **{name: getattr(best[1], name) * factor})))[0] > best[0]:
                best = tried
                break
        progress("fitting the prior", done, len(moves))
    return best[1]


def train_prior(parts: dict[str, Arrays], recipe: Recipe, progress: Progress) -> Prior:
    """Onward from the model's present constants. At little effort it sees too few strangers to move them safely."""
    start = Prior.from_arrays(parts["prior"])
    if (people := recipe.scaled(PEOPLE, 0)) < _FEWEST_PEOPLE:
        return start
    matcher, follow, subjects = LikelihoodMatcher(parts["matcher"], start), observer(parts), {}
    for done, (name, sensor) in enumerate(_CELLS, 1):
        subjects[name, sensor] = [subject(matcher, *visits(SITES[name], sensor, n, follow)) for n in range(people)]
        progress("simulating sites", done, len(_CELLS))
    return fit_prior(parts["matcher"], start, trials(subjects), progress)
