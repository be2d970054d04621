"""Finding people who depart from the average face in one direction, as a few from another population do.

They can lie well within the others' spread, but the angles between them are smaller than chance would give.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array

FEWEST_TO_HIDE = 10
"""Fewer people than this say too little about chance angles, and are assumed to be close-knit anyway."""
_EVIDENCE_FOR_A_LINK = 2.0
"""Chance links someone to anyone else with odds of less than e to minus this."""
_ROWS_FOR_SCALE, _ROWS_FOR_SHAPE = 32, 128
_PAIRS_IN_PRIOR, _LEAST_UNEVEN = 20, 0.1


@dataclass(frozen=True, eq=False)
class Cone:
    """Whoever departs from `middle` in about this `direction`, after `whitening`."""

    middle: Array
    whitening: Array
    direction: Array
    least_cosine: float

    def holds(self, means: Array) -> Array:
        return directions((means - self.middle) @ self.whitening) @ self.direction >= self.least_cosine


def directions(departures: Array) -> Array:
    return departures / np.sqrt(np.vecdot(departures, departures) + 1e-9)[..., None]


def cones(means: Array, middle: Array, whitening: Array) -> Iterator[Cone]:
    """One round each three or more people who are linked to one another."""
    if len(means) < FEWEST_TO_HIDE:
        return
    units = directions((means - middle) @ whitening)
    np.fill_diagonal(cosines := units @ units.T, 0)
    scale = 1.4826 * float(np.median(np.abs(_fisher(cosines[:_ROWS_FOR_SCALE]))))
    least = math.tanh(scale * math.sqrt(2 * (math.log(len(means)) + _EVIDENCE_FOR_A_LINK)))
    links = cosines > least
    while (counts := np.count_nonzero(links, axis=1)).max() >= 2:
        members = links[first := counts.argmax()].copy()
        members[first] = True
        yield Cone(middle, whitening, direction := directions(units[members].sum(axis=0)), least)
        members |= units @ direction >= least
        links[members] = links[:, members] = False


def chance_of_kin(cosines: Array) -> float:
    """From the angles between one person and each of the others: that the smallest is no accident."""
    fisher = np.sort(_fisher(cosines))
    fisher -= fisher[len(fisher) // 2]
    evidence = float(fisher[-1] ** 2 / (np.square(fisher[:-1]).mean() + 1e-9)) / 2
    return 1 / (1 + (len(cosines) + 1) * math.exp(-evidence))


def unevenness(departures: Array) -> float:
    """How far their covariance is from round: the relative variance of its eigenvalues, as the angles show it."""
    units = directions(departures[:_ROWS_FOR_SHAPE])
    count, pairs = len(units), max(len(units) * (len(units) - 3) / 2, 0)
    cosines = (units @ units.T)[np.triu_indices(count, 1)]
    shown = departures.shape[1] * float(np.square(cosines + 1 / max(count - 1, 1)).sum()) - pairs if pairs else 0
    return max((shown + _PAIRS_IN_PRIOR) / (pairs + _PAIRS_IN_PRIOR), _LEAST_UNEVEN)


def _fisher(cosines: Array) -> Array:
    """Which makes them about normal."""
    return np.arctanh(cosines.clip(-0.99, 0.99))
