"""How surprising a likeness would be in a stranger: the false match rate at which a comparison would just pass.

If strangers are as a model says, a share of at most exp(-r) of them reach a log likelihood ratio r, whatever is assumed
about one person's scans (the Chernoff bound). So the ratio is taken under several sizes of the probe's error, from a
calm view's to a grimace's, and the best counts. That is what lets a strong expression through, and it sets the
threshold for each amount of evidence with no table: a covered or noisy face can reach only a small ratio.

A leading candidate must be surprising under every model of a stranger: one of the site's largest group, one of the
candidate's own group, one of their kin, and one who is as near as their nearest neighbour. The last two stand for a
close-knit group that is too small to show in the gallery. A stranger has few kin however many are enrolled, so a
search allows for fewer chances among those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from depthgate.arrays import Array
from depthgate.default.matching.gaussians import cholesky, log_volume, misfit
from depthgate.default.matching.identities import Identities
from depthgate.default.matching.plda import Group
from depthgate.default.matching.prior import Prior
from depthgate.stages import Scores

FITTED_FRAMES = 12
"""The prior is fitted on approaches of this length."""
_LEADERS = 8
_WIDENINGS, _USUAL = np.array([0.4, 1, 5], np.float32), 1
"""Of a probe's error, and the place of 1 among them. Densities are computed at these, and interpolated between."""
_STEPS = np.geomspace(_WIDENINGS[0], _WIDENINGS[-1], 21)
_INTERPOLATION = np.vander(np.log(_STEPS), 3) @ np.linalg.inv(np.vander(np.log(_WIDENINGS), 3))
_MOST_SLACK = 0.35
"""As a share of the ratio: the bound is loose only far out in the tail."""
_WEAK = 14.0
"""An attainable ratio below this earns no more slack: a weak view is judged afresh as its noise changes."""
_SURELY_KIN = 16
"""A power of the chance of kin, so that only those who surely have some lose the allowance for having none."""
_WORTH_PAIRING = 3.0
"""A smaller ratio is no surprise as it is."""


class Ratios(NamedTuple):
    """For each of some candidates, the log likelihood ratio against each kind of stranger, and what it rests on."""

    main: Array
    group: Array
    kin: Array
    pair: Array
    chance_of_kin: Array
    attainable: Array
    """The ratio that the right person reaches if the probe errs as usual."""
    single_scans: Array
    """Whether everyone was enrolled from one scan."""
    frames: Array
    enrolled: Array
    peers: Array
    """How many of the enrolled are in the candidate's group."""

    def surprises(self, prior: Prior) -> tuple[Array, Array]:
        """Of a claim, and of a search, in which a stranger has one chance for each person whom they may resemble."""
        doubted = self.chance_of_kin * (prior.pair_caution + prior.pair_wariness * self.attainable)
        allowance = prior.kin_allowance * (1 - self.chance_of_kin**_SURELY_KIN)
        kin = np.minimum(self.kin + allowance, self.pair + prior.pair_allowance - doubted)
        shift = _shift(self.group, self.attainable, self.frames, self.peers, prior)
        shift -= self.single_scans * prior.one_scan_caution
        everyone, peers = np.log(self.enrolled), np.log(self.peers)
        claimed = np.min([self.main, self.group, kin], axis=0)
        return claimed + shift, np.min([self.main - everyone, self.group - peers, kin - peers / 2], axis=0) + shift


def _shift(
    ratios: Array, attainable: Array | float, frames: Array | float, peers: Array | float, prior: Prior
) -> Array:
    """From a ratio to a surprise."""
    slack = prior.slack - prior.few_caution / np.sqrt(peers) - prior.wariness * np.maximum(attainable, _WEAK)
    # An approach is judged after each frame, but what it shows changes ever less.
    looks = (1 + np.log(np.maximum(frames, FITTED_FRAMES))) / (1 + np.log(FITTED_FRAMES))
    return np.minimum(slack, _MOST_SLACK * ratios.clip(0)) + prior.offset - np.log(looks)


class Comparison:
    """One probe against a gallery."""

    def __init__(self, mean: Array, covariance: Array, frames: float, index: Identities, prior: Prior) -> None:
        self._index, self._population, self._prior, self._frames = index, index.population, prior, frames
        self._main = _Probe(mean, covariance, self._population.main)
        if single_scans := self._population.single_scans:  # the site has not shown how a person varies
            group = self._main.group
            values = index.misfits(mean - group.middle + group.centre, cholesky(covariance + group.unseen)) / -2
        else:
            values = self._main.usual_ratios(index)
        leaders, ratios = np.argpartition(values, -min(_LEADERS, len(values)))[-_LEADERS:], []
        grouped = list(self._population.grouped(index.means, leaders))
        for group, places in grouped:
            own = self._main if group is self._main.group else _Probe(mean, covariance, group)
            ratios.append(self._ratios(own, index.means[places]))
        self.leaders, self.ratios = np.concatenate([places for _, places in grouped]), Ratios(*np.hstack(ratios))
        if single_scans:  # the best gets their ratio, and the others keep their distance from them
            values += float(self.ratios.main[values[self.leaders].argmax()] - values.max())
        else:
            values[self.leaders] = np.maximum(values[self.leaders], self.ratios.main)
        self._values = values

    def scores(self) -> Scores:
        values, leaders, ratios = self._values, self.leaders, self.ratios
        claimed, searched = ratios.surprises(self._prior)
        both: Array = np.append(values, np.float32(attainable := self._main.attainable))
        both += _shift(both, attainable, self._frames, self._main.group.count, self._prior)
        # The others were tried under one model only, so none may pass a leader.
        surprise = np.minimum(both[:-1], float(claimed.min()))
        mismatch, peers = np.full_like(values, np.inf), np.full_like(values, len(values))
        surprise[leaders], peers[leaders] = claimed, np.exp(claimed - searched)
        # The right person's ratio has an exponential lower tail.
        mismatch[leaders] = (ratios.attainable - ratios.group) / (self._prior.shortfall * ratios.attainable + 1)
        return Scores(values, surprise, float(both[-1]), mismatch, peers)

    def _ratios(self, own: "_Probe", candidates: Array) -> Array:
        main, prior, enrolled = self._main, self._prior, len(self._index.means)
        themselves, centre = own.as_themselves(candidates), own.group.centre
        in_group = (themselves - own.as_stranger).max(axis=0)
        in_main = in_group if own is main else (main.as_themselves(candidates) - main.as_stranger).max(axis=0)
        kin = centre + np.float32(prior.kinship / (1 + prior.kinship)) * (candidates - centre)
        in_kin = (themselves - own.about(kin, np.float32(prior.kin_spread) * own.group.between)).max(axis=0)
        in_pair, chance = np.full(len(candidates), np.inf), np.zeros(len(candidates))
        for row in np.flatnonzero(in_group > _WORTH_PAIRING) if own is main else ():
            if (pair := self._population.pair(candidates[row])) is not None:
                in_pair[row] = (themselves[:, row, None] - own.about(pair.centre[None], pair.between)).max()
                chance[row] = pair.chance_of_kin
        peers = max(own.group.count * enrolled / self._population.size, 1)
        shared = own.attainable, self._population.single_scans, self._frames, enrolled, peers
        return np.vstack([in_main, in_group, in_kin, in_pair, chance, np.outer(shared, np.ones(len(candidates)))])


class _Probe:
    """As one group's model sees it. A density is a logarithm, up to a constant, with a row for each of the steps."""

    def __init__(self, mean: Array, covariance: Array, group: Group) -> None:
        self.group, (self._mean, error) = group, group.as_template(mean, covariance)
        self._within = [group.within(error, widening) for widening in _WIDENINGS]
        self._themselves, self._strangers = [cholesky(each) for each in self._within], self._factors(group.between)
        self.as_stranger = _densities(self._mean[None] - group.centre, self._strangers)
        self.attainable = log_volume(self._strangers[_USUAL]) - log_volume(self._themselves[_USUAL])

    def usual_ratios(self, index: Identities) -> Array:
        """Everyone's, with no widening."""
        unusual = misfit(self._mean - self.group.centre, self._strangers[_USUAL])[0]
        return (unusual - index.misfits(self._mean, self._themselves[_USUAL])) / 2 + self.attainable

    def as_themselves(self, candidates: Array) -> Array:
        return _densities(self._mean - candidates, self._themselves)

    def about(self, centres: Array, between: Array) -> Array:
        return _densities(self._mean - centres, self._factors(between))

    def _factors(self, between: Array) -> list[Array]:
        return [cholesky(each + between) for each in self._within]


def _densities(differences: Array, factors: Sequence[Array]) -> Array:
    squares, volumes = zip(*(misfit(differences, factor) for factor in factors), strict=True)
    return -(np.exp(_INTERPOLATION @ np.log(np.array(squares) + 1e-6)) + (_INTERPOLATION @ volumes)[:, None]) / 2
