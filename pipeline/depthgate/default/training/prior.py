"""Fitting the constants of the prior, on simulated sites that no net was trained on.

They are moved while that lets more of the enrolled in. Whatever they are, the offset is set so that the site where
strangers do best just keeps to the default stranger rate.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import Bounds, differential_evolution

from depthgate.arrays import Array, Arrays
from depthgate.decision import DEFAULT_STRANGER_RATE, WRONGLY_UNKNOWN_RATE
from depthgate.default.matching.impostor_model import Ratios
from depthgate.default.matching.likelihood import LikelihoodMatcher
from depthgate.default.matching.prior import Prior
from depthgate.default.training.plan import Recipe
from depthgate.default.training.supply import observer
from depthgate.default.training.trials import (
    DOORS,
    SITES,
    Cell,
    Outcomes,
    Subject,
    cells_of,
    margins,
    simulated_blocks,
    subject,
)
from depthgate.progress import Progress

PEOPLE, _FEWEST_PEOPLE = 450, 200
_STEP = 1.4
_OF_POPULATION = (
    "probe_noise", "template_noise", "views", "believed", "roundness", "close_knit", "most_varied", "trust", "alone",
    "outlying", "kinship", "kin_spread", "one_scan_noise",
)  # fmt: skip
"""To try another value of one of these, every comparison is made again."""
_OF_SURPRISE = {
    "kin_allowance": 6, "pair_allowance": 6, "pair_caution": 8, "pair_wariness": 0.5, "wariness": 0.3,
    "slack": 6, "few_caution": 8, "one_scan_caution": 3,
}  # fmt: skip
"""With the most that each may be. The development sites are few, and must not be able to switch a guard off."""
_LEAST_GAIN = 0.003
_TAIL_SHARE = 0.01


def excess(strangers: Array, tried: Array) -> Array:
    """For each row, the margin at which strangers would pass at the default rate, from an exponential tail."""
    count = round(_TAIL_SHARE * tried.max())
    start, *top = np.sort(strangers)[:, -count - 1 :].T
    return start + (np.mean(top, axis=0) - start) * np.log(count / tried / DEFAULT_STRANGER_RATE)


def judged(prior: Prior, outcomes: Outcomes) -> tuple[float, Prior]:
    """The share of the enrolled who are let in, smoothed, and the prior with the offset at which that holds."""
    over = max(float(excess(margins(outcomes.strangers, prior), outcomes.tried).max()), prior.offset)
    accepted = outcomes.weights @ (1 + np.tanh((margins(outcomes.genuine, prior) - over) / 2)) / 2
    return float(accepted), replace(prior, offset=prior.offset - over)


def _with_best_allowances(prior: Prior, outcomes: Outcomes, generations: int) -> tuple[float, Prior]:
    def tried(values: Array) -> tuple[float, Prior]:
        return judged(replace(prior, **dict(zip(_OF_SURPRISE, values.tolist(), strict=True))), outcomes)

    most, start = np.array(list(_OF_SURPRISE.values())), np.array([getattr(prior, name) for name in _OF_SURPRISE])
    near = (start + most * np.random.default_rng(0).normal(0, 0.15, (30, len(most)))).clip(0, most)
    options = {"init": np.vstack([start, near]), "maxiter": generations, "tol": 0, "polish": False, "seed": 0}
    return tried(differential_evolution(lambda x: -tried(x)[0], Bounds(0, most), **options).x)


def _shortfall(genuine: Ratios) -> float:
    """The least at which half as many of the enrolled are called unknown as may be."""
    needed = (genuine.attainable - genuine.group) / -np.log(WRONGLY_UNKNOWN_RATE) - 1
    return float(np.quantile(needed / genuine.attainable, 1 - WRONGLY_UNKNOWN_RATE / 2))


def fit_prior(prior: Prior, cells: Sequence[Cell], progress: Progress) -> Prior:
    def narrowed(prior: Prior) -> list[Cell]:
        return Parallel()(delayed(cell.hardest)(prior) for cell in cells)

    def best(prior: Prior, cells: Sequence[Cell], generations: int) -> tuple[float, Prior]:
        outcomes = Outcomes.joined(Parallel()(delayed(cell.outcomes)(prior) for cell in cells))
        return _with_best_allowances(replace(prior, shortfall=_shortfall(outcomes.genuine)), outcomes, generations)

    accepted, prior = best(prior, hardest := narrowed(prior), 100)
    for done, name in enumerate(_OF_POPULATION, 1):
        for factor in (_STEP, 1 / _STEP):
            tried = best(replace(prior, **{name: getattr(prior, name) * factor}), hardest, 30)
            if tried[0] > accepted + _LEAST_GAIN:
                accepted, prior = tried
                break
        progress("fitting the prior", done, len(_OF_POPULATION))
    return best(prior, narrowed(prior), 100)[1]


def train_prior(parts: dict[str, Arrays], recipe: Recipe, progress: Progress) -> Prior:
    """Onward from the model's present constants. At little effort it sees too few strangers to move them safely."""
    start = Prior.from_arrays(parts["prior"])
    if (people := recipe.scaled(PEOPLE, 0)) < _FEWEST_PEOPLE:
        return start
    subjects = {}
    made = Parallel(return_as="generator")(delayed(_subjects)(parts, *each, people) for each in DOORS)
    for each, pool in zip(DOORS, made, strict=True):
        subjects[each] = pool
        progress("simulating sites", len(subjects), len(DOORS))
    return fit_prior(start, list(cells_of(subjects).values()), progress)


def _subjects(parts: dict[str, Arrays], site: str, sensor: str, people: int) -> list[Subject]:
    matcher, follow = LikelihoodMatcher(parts["matcher"], Prior.from_arrays(parts["prior"])), observer(parts)
    return [subject(matcher, simulated_blocks(SITES[site], sensor, number, follow)) for number in range(people)]
