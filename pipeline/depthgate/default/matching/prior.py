"""The constants of the population model and the impostor model. `training/prior.py` fits them."""

from dataclasses import asdict, dataclass

import numpy as np

from depthgate.arrays import Arrays


@dataclass(frozen=True)
class Prior:
    """What is believed before anyone is enrolled. A spread is a variance of identity; the training heads' is 1."""

    alone: float
    """The spread of the strangers round someone who is like nobody else enrolled, or is the only one."""
    close_knit: float
    """The spread of a group of a few, before they have shown theirs."""
    trust: float
    """How fast that gives way to a group's measured spread: its weight is the group's size to minus this power."""
    believed: float
    """What the measured spread is multiplied by."""
    most_varied: float
    """The largest spread that is believed: any more is taken to lie between smaller groups."""
    roundness: float
    """The weight of a round between-person covariance against the gallery's own, where Ledoit and Wolf's is 1."""
    outlying: float
    """Whoever is this many times as far from a group's middle as its median member, squared, is not one of it."""
    probe_noise: float
    template_noise: float
    """The shares of the net's covariances that are counted, before the site's own views have shown theirs."""
    one_scan_noise: float
    """What `probe_noise` is multiplied by if everyone was enrolled from one scan, and nothing shows how they vary."""
    views: float
    """The share of the scatter between a person's enrolment views that is usual between two visits."""
    kinship: float
    """The ratio of what a stranger of the candidate's kin shares of their departure from the centre to what not."""
    kin_spread: float
    """The share of the between-person covariance that is left among kin."""
    kin_allowance: float
    """Added to the surprise among kin, since most people have none."""
    pair_allowance: float
    """Added to the surprise in a group of the candidate and their nearest neighbour, as that is seldom a real group."""
    pair_caution: float
    pair_wariness: float
    """Taken from it again if the candidate departs from the centre as someone else does: so much, and such a share of
    the attainable ratio."""
    slack: float
    """By how much the bound understates the surprise of a large ratio."""
    wariness: float
    """The share of the attainable ratio that is taken from the slack. The more a sensor resolves, the more it matters
    that faces are not Gaussian."""
    few_caution: float
    """Taken from it too, over the root of the group's size."""
    one_scan_caution: float
    """Taken from every surprise in a gallery of single scans, whose noise may be mistaken for identity."""
    shortfall: float
    """The scale of the lower tail of the right person's ratio, as a share of the attainable one."""
    offset: float
    """Added to every surprise, so that the worst development site keeps to the stranger rate. It is at most 0."""

    def to_arrays(self) -> Arrays:
        return {name: np.array(value, np.float64) for name, value in asdict(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Prior":
        return cls(**{name: float(value) for name, value in arrays.items()})
