"""How surprising a likeness would be in a stranger.

A likelihood ratio cannot say: it assumes the training population, and the people at one site are often far more
alike than that. So this rests only on how much a probe and a candidate differ, against how much the probe differs
from the others who are enrolled there. While there are few of them, they are taken to be a close-knit group.

The constants are a fit to the lower tail of 3.8 million comparisons between strangers in the development
populations (`simulation.sites`), with a margin. `benchmarks/strangers.py` checks them on other populations.
"""

import math
from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.default.matching.gaussians import cholesky, misfit

LOOK_ALIKE_VARIANCE = 0.35
"""Of the difference between two people in a close-knit group, where that in the training population is 2."""
GOOD_MATCH = 0.2

_CROWD_POWER, _DISCRIMINABILITY_POWER = 0.7, 0.5
_TAIL = ((5.0, 0.2), (7.7, -2.2))
"""The surprise is the higher of these lines in nearness: slope, then offset."""
_USUAL_DISCRIMINABILITY = 40.0
_CLOSE_KNIT, _MOST_VARIED, _FARTHEST = 2.1, 5.5, 8.0
"""The crowd's distance when nothing is known, and the most that is believed, both at usual discriminability.
A varied crowd still holds groups who are alike. One person counts as no farther than the last figure."""


@dataclass(frozen=True, eq=False)
class Comparison:
    misfit: Array
    """Minus twice the log likelihood of being one person."""
    distance: Array
    """Along the ways in which people differ and which both scans show. One person gives about 0.2 to 0.8."""
    discriminability: float
    """How much the two scans can tell: twice the log odds on one person, against look-alikes, were they to agree."""


def compare(differences: Array, covariance: Array) -> Comparison:
    same, same_volume = misfit(differences, cholesky(covariance))
    alike, alike_volume = misfit(differences, cholesky(covariance, LOOK_ALIKE_VARIANCE))
    discriminability = alike_volume - same_volume
    return Comparison(same + same_volume, np.maximum(same - alike, 0) / discriminability, discriminability)


def surprise(distance: float, discriminability: float, crowd: Array, frames: float) -> float:
    """Minus the log of the chance that a stranger comes this near. `crowd` is the probe's distance from the others."""
    relative = discriminability / _USUAL_DISCRIMINABILITY
    seen = len(crowd) * math.log(crowd.clip(0.05, _FARTHEST).sum() / len(crowd)) if len(crowd) else 0.0
    log_crowd = (seen + math.log(_CLOSE_KNIT * relative**0.55)) / (len(crowd) + 1)
    log_crowd = min(log_crowd, math.log(_MOST_VARIED * relative**0.55))
    nearness = _CROWD_POWER * log_crowd + _DISCRIMINABILITY_POWER * math.log(relative) - math.log(distance + 0.05)
    tries = 1 + math.log(frames)  # an approach is judged after each frame, but what it has shown changes ever less
    return min(max(slope * nearness + offset for slope, offset in _TAIL), discriminability / 2) - math.log(tries)
