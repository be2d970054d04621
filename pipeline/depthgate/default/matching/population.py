"""The site's own population model, learned from the enrolled people's templates alone (two-covariance PLDA).

It says how the people here differ from one another, and how one person's views vary. It is a pure function of a
sample of the templates, so every worker has the same one, and it forgets a person when their template goes.

A Gaussian fitted to everyone would be dangerous for a few people unlike the rest: they would all look unusual, and
alike. So the sample is split into groups, by direction from the average and by distance, each with a model of its
own. A small group starts from the prior, which takes it to be close-knit, and moves towards what its members show.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.gaussians import unpack
from depthgate.default.matching.kinship import FEWEST_TO_HIDE, Cone, chance_of_kin, cones

_SPREADS = np.geomspace(0.02, 4, 60, dtype=np.float32)
_TYPICAL_OF = 32
"""So many people's covariances are averaged for a group's typical one."""


@dataclass(frozen=True)
class Prior:
    """What is believed before anyone is enrolled. A spread is a variance of identity; the training heads' is 1.

    The model file holds these. `training/prior.py` fits `offset`, and searches all but `widening` and `shortfall`.
    """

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
    people: float
    """The prior's shape of the between-person covariance counts as this many people."""
    outlying: float
    """Whoever is this many times as far from a group's middle as its median member, squared, is not one of it."""
    probe_noise: float
    template_noise: float
    """The shares of the net's covariances that are counted, as it overstates the error of fused frames."""
    views: float
    """The share of the scatter between a person's enrolment views that is expected between two visits."""
    widening: float
    narrowing: float
    """How many times wider, and narrower, than usual the within-person covariance may be in one comparison."""
    kinship: float
    """The ratio of what a stranger of the candidate's kin shares of their departure from the centre to what not."""
    kin_spread: float
    """The share of the between-person covariance that is left among kin."""
    kin_allowance: float
    """Added to the surprise among kin, since most people have none."""
    kin_evidence: float
    kin_caution: float
    """How readily the runners-up are taken to show such a group, and how much surprise that takes away."""
    pair_allowance: float
    """Added to the surprise in a group of the candidate and their nearest neighbour, as that is seldom a real group."""
    pair_caution: float
    """Taken from it again, as far as the candidate departs from the centre in the same way as someone else."""
    earned: float
    """Added to the surprise in a group, as far as its shape has been learned."""
    slack: float
    """Added to the surprise in a group of a few, for which the bound is loosest."""
    lone_caution: float
    """Taken from the surprise of someone alone, whose strangers' spread nothing shows."""
    shortfall: float
    """The scale of the lower tail of the right person's ratio, as a share of the typical one, given many views."""
    offset: float
    """Added to every surprise, so that the worst development site just keeps to the stranger rate."""

    def to_arrays(self) -> Arrays:
        return {name: np.array(value, np.float64) for name, value in asdict(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Prior":
        return cls(**{name: float(value) for name, value in arrays.items()})


@dataclass(frozen=True, eq=False)
class Group:
    share: float
    """Of the enrolled."""
    leverage: float
    """How far one member moves the centre. Someone alone is their own centre, and has none."""
    slack: float
    """Its share of `Prior.slack`, or minus `Prior.lone_caution`."""
    centre: Array
    between: Array
    """The covariance of a stranger's template about the centre."""
    within: Array
    """What adds to a probe's own covariance, against the template of the same person."""
    earned: float
    """Its share of `Prior.earned`."""
    shrinkage: Array
    """How far its templates were drawn from the centre towards the training heads' mean."""


@dataclass(frozen=True, eq=False)
class _Boundary:
    """Who belongs to a group. It uses the prior's shape, so that it treats people in and out of the sample alike."""

    middle: Array
    whitening: Array
    limit: float

    def distances(self, means: Array) -> Array:
        whitened = (means - self.middle) @ self.whitening
        return np.vecdot(whitened, whitened)

    def holds(self, means: Array) -> Array:
        return self.distances(means) <= self.limit


class Population:
    def __init__(self, sample: Sequence[Arrays], prior: Prior) -> None:
        """`sample` is in an order that does not depend on the gallery's history."""
        self._prior, self._size, self._views = prior, len(sample), _view_scatter(sample, prior)
        self._typical = _Typical(sample, prior)
        self.views_each = float(np.mean([max(len(template["views"]), 1) for template in sample]))
        self._means = means = np.array([template["mean"] for template in sample])
        self._groups: list[tuple[Cone | _Boundary, Group]] = []
        """Someone is in the first that holds them."""
        everyone, left = self._typical.boundary(means), np.arange(len(sample))
        for cone in cones(means, everyone.middle, everyone.whitening):
            if 0 < (inside := cone.holds(means[left])).sum() < len(left) / 2:
                group = self._group(means[left[inside]], _Typical(_at(sample, left[inside]), prior))
                self._groups.append((cone, replace(group, slack=min(group.slack, 0.0))))  # it may have missed members
                left = left[~inside]
        kindred = len(self._groups)
        while len(left):  # each of these takes at least half of those whom the earlier ones left
            typical = _Typical(_at(sample, left), prior) if self._groups else self._typical
            boundary = typical.boundary(means[left]) if self._groups else everyone
            inside = boundary.holds(means[left])
            self._groups.append((boundary, self._group(means[left[inside]], typical)))
            left = left[~inside]
        self.main = self._groups[kindred][1]
        self._whitening = everyone.whitening
        self._whitened = (means - self.main.centre) @ self._whitening
        self._squares = np.vecdot(self._whitened, self._whitened)

    def grouped(self, means: Array, places: Array) -> Iterator[tuple[Group, Array]]:
        """Those at these places, by group. Someone outside the sample who is like nobody in it is their own."""
        for region, group in self._groups:
            inside = region.holds(means[places])
            if inside.any():
                yield group, places[inside]
            if not len(places := places[~inside]):
                return
        for alone in places[:, None]:
            yield self._group(means[alone], self._typical), alone

    def pair(self, mean: Array) -> tuple[Group, float] | None:
        """A member of the main group with their nearest neighbour, and the chance that they have kin in the sample.

        It stands for a group that is too small to have been found. None if the main one is too small to hide any.
        """
        own = (mean - self.main.centre) @ self._whitening
        products, square = self._whitened @ own, float(own @ own)
        others = (distances := self._squares - 2 * products + square) > 1e-3 * square
        if min(others.sum() + 1, self.main.share * self._size) < FEWEST_TO_HIDE:
            return None
        nearest = self._means[np.where(others, distances, np.inf).argmin()]
        cosines = (products / np.sqrt(self._squares * square + 1e-9))[others]
        return self._group(np.array([mean, nearest]), self._typical), chance_of_kin(cosines)

    def _group(self, means: Array, typical: "_Typical") -> Group:
        prior, count, centre = self._prior, len(means), means.mean(axis=0)
        departures = means - centre
        measured = typical.spread(departures * (count / max(count - 1, 1)) ** 0.5)
        shown = prior.believed * min(measured, prior.most_varied)
        doubt = count**-prior.trust
        expected = typical.between(prior.close_knit**doubt * shown ** (1 - doubt) if count > 1 else prior.alone)
        between = (prior.people * expected + departures.T @ departures) / (prior.people + count - 1)
        between *= np.float32(1 + 1 / count)
        within = prior.template_noise * typical.covariance + self._views
        earned = prior.earned * count / (count + 2 * prior.people)
        leverage, slack = (1 / count, prior.slack * 4 / (3 + count)) if count > 1 else (0.0, -prior.lone_caution)
        return Group(count / self._size, leverage, slack, centre, between, within, earned, typical.covariance @ centre)


class _Typical:
    """Templates of the usual quality in a group, along whose axes the prior's covariances are diagonal."""

    def __init__(self, templates: Sequence[Arrays], prior: Prior) -> None:
        packed = np.array([template["covariance"] for template in templates[:_TYPICAL_OF]], np.float32).mean(axis=0)
        unseen, self._axes = np.linalg.eigh(unpack(packed), "U")
        unseen = unseen.clip(1e-4, 0.98)
        self.covariance = (self._axes * unseen) @ self._axes.T
        self._kept, self._noise, self._prior = (1 - unseen) ** 2, prior.template_noise * unseen * (1 - unseen), prior

    def between(self, spread: float) -> Array:
        return (self._axes * (np.float32(spread) * self._kept + self._noise)) @ self._axes.T

    def spread(self, departures: Array) -> float:
        """The likeliest."""
        variances = _SPREADS[:, None] * self._kept + self._noise
        squares = np.square(departures @ self._axes).mean(axis=0)
        return float(_SPREADS[(squares / variances + np.log(variances)).sum(axis=1).argmin()])

    def boundary(self, means: Array) -> _Boundary:
        whitening = self._axes / np.sqrt(np.float32(self._prior.close_knit) * self._kept + self._noise)
        boundary = _Boundary(np.median(means, axis=0), whitening, 0.0)
        usual = max(float(np.median(boundary.distances(means))), len(whitening) / 2)
        return replace(boundary, limit=self._prior.outlying * usual)


def _at(sample: Sequence[Arrays], places: Array) -> list[Arrays]:
    return [sample[place] for place in places]


def _view_scatter(sample: Sequence[Arrays], prior: Prior) -> Array:
    """The within-person covariance: expression, and whatever this site's sensors do with pose."""
    views = np.concatenate([template["views"] for template in sample], dtype=np.float32)
    return views.T @ views * np.float32(prior.views / (len(views) + prior.people))
