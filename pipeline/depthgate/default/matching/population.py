"""The site's own population model, learned from the enrolled people's templates alone.

It says how the people here differ from one another, and how one person's views vary. It is a pure function of a
sample of the templates, so every worker has the same one, and it forgets a person when their template goes.

A Gaussian fitted to everyone would be dangerous for a few people unlike the rest: they would all look unusual, and
alike. So the sample is split into groups, by direction from the average and by distance, each with a model of its
own. A small group starts from the prior, which takes it to be close-knit, and moves towards what its members show.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.kinship import FEWEST_TO_HIDE, Cone, chance_of_kin, cones
from depthgate.default.matching.plda import Group, TypicalTemplate, view_scatter
from depthgate.default.matching.prior import Prior


@dataclass(frozen=True, eq=False)
class Pair:
    """Someone and their nearest neighbour, standing for a group that is too small to have been found."""

    centre: Array
    between: Array
    chance_of_kin: float


@dataclass(frozen=True, eq=False)
class _Boundary:
    """Who belongs to a group. It uses the prior's shape, so that it treats people in and out of the sample alike."""

    middle: Array
    whitening: Array
    limit: float

    @classmethod
    def around(cls, means: Array, whitening: Array, outlying: float) -> "_Boundary":
        boundary = cls(np.median(means, axis=0), whitening, 0.0)
        return replace(boundary, limit=outlying * max(float(np.median(boundary.distances(means))), len(whitening) / 2))

    def distances(self, means: Array) -> Array:
        whitened = (means - self.middle) @ self.whitening
        return np.vecdot(whitened, whitened)

    def holds(self, means: Array) -> Array:
        return self.distances(means) <= self.limit


class Population:
    def __init__(self, sample: Sequence[Arrays], prior: Prior) -> None:
        """`sample` is in an order that does not depend on the gallery's history."""
        self.size, scatter = len(sample), view_scatter(sample, prior)
        self.single_scans = not any(len(template["views"]) for template in sample)
        if self.single_scans:
            prior = replace(prior, probe_noise=prior.probe_noise * prior.one_scan_noise)
        self._means = means = np.array([template["mean"] for template in sample])
        self._groups: list[tuple[Cone | _Boundary, Group]] = []
        """Someone is in the first that holds them."""

        def typical_of(places: Array) -> TypicalTemplate:
            return TypicalTemplate([sample[place] for place in places], scatter, prior)

        self._typical = typical_of(left := np.arange(len(sample)))
        everyone = _Boundary.around(means, self._typical.whitening, prior.outlying)
        for cone in cones(means, everyone.middle, everyone.whitening):
            if 0 < (inside := cone.holds(means[left])).sum() < len(left) / 2:
                self._groups.append((cone, typical_of(left[inside]).group(means[left[inside]])))
                left = left[~inside]
        kindred = len(self._groups)
        while len(left):  # each of these takes at least half of those whom the earlier ones left
            typical = typical_of(left) if self._groups else self._typical
            boundary = _Boundary.around(means[left], typical.whitening, prior.outlying) if self._groups else everyone
            inside = boundary.holds(means[left])
            self._groups.append((boundary, typical.group(means[left[inside]])))
            left = left[~inside]
        self.main = self._groups[kindred][1]
        self._whitened = (means - self.main.centre) @ everyone.whitening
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
            yield self._typical.group(means[alone]), alone

    def pair(self, mean: Array) -> Pair | None:
        """For a member of the main group. None if that is too small to hide another."""
        own = (mean - self.main.centre) @ self._typical.whitening
        products, square = self._whitened @ own, float(own @ own)
        others = (distances := self._squares - 2 * products + square) > 1e-3 * square
        if min(others.sum() + 1, self.main.count) < FEWEST_TO_HIDE:
            return None
        both = np.array([mean, self._means[np.where(others, distances, np.inf).argmin()]])
        cosines = (products / np.sqrt(self._squares * square + 1e-9))[others]
        return Pair(both.mean(axis=0), self._typical.between(both), chance_of_kin(cosines))
