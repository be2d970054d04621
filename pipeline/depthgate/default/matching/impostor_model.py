"""How surprising a likeness would be in a stranger: the false match rate at which a comparison would just pass.

If strangers are as a model says, a share of at most exp(-r) of them reach a log likelihood ratio r, whatever is assumed
about one person's scans (the Chernoff bound). So the ratio is taken under several sizes of the within-person
covariance, and the best counts. That is what lets a strong expression through, and it sets the threshold for each
amount of evidence with no table: a covered or noisy face can reach only a small ratio.

A leading candidate must be surprising under every model of a stranger: one of the site's largest group, one of the
candidate's own group, one of their kin, and one who is as near as their nearest neighbour. The last two stand for a
close-knit group that is too small to show in the gallery. A search finds a stranger's kin wherever they are, while a
claim rarely names one, so a claim is held less to those.
"""

import math
from functools import cache

import numpy as np

from depthgate.arrays import Array
from depthgate.default.matching.gaussians import cholesky, misfit
from depthgate.default.matching.identities import Identities
from depthgate.default.matching.population import Group, Population, Prior
from depthgate.stages import Scores

_LEADERS = 8
_USUAL = 1
"""The place of 1 among the widenings."""


def score(mean: Array, covariance: Array, frames: float, index: Identities, prior: Prior) -> Scores:
    population, covariance = index.population, np.float32(prior.probe_noise) * covariance
    main = _Comparison(mean, covariance, population.main, prior)
    misfits = index.misfits(main.mean, main.factor)
    count, values = len(misfits), main.ceilings(main.mean[None])[_USUAL] - misfits / 2
    leaders = np.argpartition(misfits, min(_LEADERS, count) - 1)[:_LEADERS]
    surprise, mismatch, peers = np.empty_like(values), np.full_like(values, np.inf), np.full_like(values, count)
    for group, places in population.grouped(index.means, leaders):
        own = main if group is main.group else _Comparison(mean, covariance, group, prior)
        candidates, people = index.means[places], max(group.share * count, 1.0)
        distances = misfits[places] if own is main else misfit(candidates - own.mean, own.factor)[0]
        ceilings, kin_ceilings = own.ceilings(candidates), own.kin_ceilings(candidates)
        in_group = own.best_ratios(ceilings, distances)
        in_main = in_group if own is main else main.best_ratios(main.ceilings(candidates), misfits[places])
        in_kin = own.best_ratios(kin_ceilings, distances) + prior.kin_allowance
        if own is main:
            for row in np.flatnonzero(in_kin > 0):  # the others are no surprise as it is
                in_kin[row] = min(in_kin[row], _in_pair(mean, covariance, candidates[row], population, prior))
        models = np.array([
            in_main + main.group.earned,
            in_group + group.earned - _crowding((ceilings - kin_ceilings)[_USUAL], people, prior),
            in_kin + math.log(count) / 2,
        ]) + group.slack  # fmt: skip
        surprise[places], mismatch[places] = models.min(axis=0), own.mismatch(in_group, population.views_each)
        peers[places] = np.exp(surprise[places] - (models - np.log([count, people, count**0.5])[:, None]).min(axis=0))
    # The others were tried under one model only, so none may pass a leader.
    others = np.minimum(values, surprise[leaders].min())
    others[leaders] = surprise[leaders]
    looks = 1 + math.log(frames)  # an approach is judged after each frame, but what it has shown changes ever less
    shift = prior.offset - math.log(looks)
    return Scores(values, others + shift, main.attainable + shift, mismatch, peers)


def _in_pair(mean: Array, covariance: Array, candidate: Array, population: Population, prior: Prior) -> float:
    if (found := population.pair(candidate)) is None:
        return math.inf
    group, chance_of_kin = found
    pair, candidates = _Comparison(mean, covariance, group, prior), candidate[None]
    ratio = pair.best_ratios(pair.ceilings(candidates), misfit(candidates - pair.mean, pair.factor)[0])
    return float(ratio[0]) + prior.pair_allowance - prior.pair_caution * chance_of_kin


class _Comparison:
    """A probe's identity, as one group's model sees it.

    A ceiling is the ratio that an exact fit would reach, with a row for each of three widenings of the within-person
    covariance. It changes smoothly with the widening, so those between are interpolated.
    """

    def __init__(self, mean: Array, covariance: Array, group: Group, prior: Prior) -> None:
        self.group, self._within, self._prior = group, covariance + group.within, prior
        self.mean, self.factor = mean - group.shrinkage, cholesky(self._within)
        self._widenings, self._steps, self._interpolation = _widenings(prior.widening, prior.narrowing)
        self._strangers = self._factors(group.between)
        self.attainable = float(self._information(self._strangers)[_USUAL, 0])
        """The ratio that the right person typically reaches."""

    def ceilings(self, candidates: Array) -> Array:
        return self._ceilings(self.mean - self._centres(candidates), self._strangers)

    def kin_ceilings(self, candidates: Array) -> Array:
        centres, prior = self._centres(candidates), self._prior
        expected = centres + np.float32(prior.kinship / (1 + prior.kinship)) * (candidates - centres)
        return self._ceilings(self.mean - expected, self._factors(np.float32(prior.kin_spread) * self.group.between))

    def best_ratios(self, ceilings: Array, misfits: Array) -> Array:
        return (self._interpolation @ ceilings - misfits / (2 * self._steps)).max(axis=0)

    def mismatch(self, ratios: Array, views: float) -> Array:
        """The right person's ratio has an exponential lower tail, longer where templates rest on few views."""
        return (self.attainable - ratios) / (self._prior.shortfall * (1 + 1 / views) * self.attainable + 1)

    def _centres(self, candidates: Array) -> Array:
        """With the probe in each candidate's place, as the bound needs a centre that owes the candidate nothing."""
        return self.group.centre + (self.mean - candidates) * np.float32(self.group.leverage)

    def _factors(self, between: Array) -> list[Array]:
        return [cholesky(widening * self._within + between) for widening in self._widenings]

    def _information(self, factors: list[Array]) -> Array:
        volumes = np.log([factor.diagonal() for factor in (self.factor, *factors)]).sum(axis=1, keepdims=True)
        return volumes[1:] - volumes[0] - len(self.mean) * np.log(self._widenings) / 2

    def _ceilings(self, unexpected: Array, factors: list[Array]) -> Array:
        """How much the scans can tell, and how unusual the probe is."""
        return self._information(factors) + np.array([misfit(unexpected, factor)[0] for factor in factors]) / 2


@cache
def _widenings(widest: float, narrowing: float) -> tuple[Array, Array, Array]:
    """The three, finer steps between them, and the quadratic that leads from values at those to values at these."""
    three, steps = np.log([widest, 1, 1 / narrowing]), np.linspace(math.log(widest), -math.log(narrowing), 13)
    interpolation = np.vander(steps, 3) @ np.linalg.inv(np.vander(three, 3))
    return np.exp(three, dtype=np.float32)[:, None], np.exp(steps)[:, None], interpolation


def _crowding(relatedness: Array, people: float, prior: Prior) -> Array:
    """What a candidate loses because the probe also looks like others' kin: faces are denser here than modelled.

    `relatedness` is the log of how much likelier the probe is as each candidate's kin than as anyone.
    """
    odds = np.exp(relatedness.clip(-30, 30), dtype=np.float64)
    return prior.kin_caution * np.log1p((1 - np.eye(len(odds))) @ odds * prior.kin_evidence / people)
