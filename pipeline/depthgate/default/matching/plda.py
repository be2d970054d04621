"""Two-covariance PLDA for one group of people, from their templates alone.

A template is its person's identity, drawn towards the training heads' mean and blurred by noise. To undo that for a
whole gallery would be slow, so a probe is brought into the templates' terms instead, and so are the covariances.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.gaussians import congruent, unpack
from depthgate.default.matching.kinship import unevenness
from depthgate.default.matching.prior import Prior

_SPREADS = np.geomspace(0.02, 4, 60, dtype=np.float32)
_TYPICAL_OF, _VIEWS_OF = 32, 256
"""So many people's covariances are averaged for a group's typical one, and so many people's views are read."""
_LEAST_SIGNAL_TO_NOISE = 0.05
_EXPRESSION_POWER = 1.7
"""The scatter of visits widens faster than the rest of the error, as expression is what makes a view bad."""
_VIEWS_IN_PRIOR = 20
_MOST_MISJUDGED = 2.5
"""Views of one sitting can be near copies, so they move the net's estimate of error by at most this factor."""


def view_scatter(templates: Sequence[Arrays], prior: Prior) -> Array:
    """The covariance that is usual between one person's visits: expression, and whatever the sensors do with pose."""
    views = _views(templates)
    return views.T @ views * np.float32(prior.views / (len(views) + _VIEWS_IN_PRIOR))


@dataclass(frozen=True, eq=False)
class Group:
    count: int
    middle: Array
    """Of its identities."""
    centre: Array
    """Of its templates."""
    gain: Array
    """From an identity's departure from the middle to that of the template which would predict it."""
    between: Array
    """The covariance of its templates about the centre."""
    unpredicted: Array
    """The covariance of what a template does not tell of its person."""
    unseen: Array
    """The covariance of a typical template, as the net gives it."""
    scatter: Array
    probe_noise: float
    """The share of the net's covariance that counts."""

    def as_template(self, mean: Array, covariance: Array) -> tuple[Array, Array]:
        """A probe's identity, and the error that counts here."""
        error = np.float32(self.probe_noise) * congruent(self.gain, covariance)
        return self.centre + self.gain @ (mean - self.middle), error

    def within(self, error: Array, widening: float = 1.0) -> Array:
        """The covariance of a probe about its own person's template."""
        return (
            np.float32(widening) * (error + self.unpredicted) + np.float32(widening**_EXPRESSION_POWER) * self.scatter
        )


class TypicalTemplate:
    """One of the usual quality in a group. Along each of its axes, it is `kept` times identity plus noise."""

    def __init__(self, templates: Sequence[Arrays], scatter: Array, prior: Prior) -> None:
        """`scatter` is the whole site's `view_scatter`."""
        packed = np.array([template["covariance"] for template in templates[:_TYPICAL_OF]], np.float32).mean(axis=0)
        unseen, self._axes = np.linalg.eigh(unpack(packed), "U")
        self._scatter, self._prior, self._kept = scatter, prior, 1 - unseen.clip(1e-4, 0.98)
        expected = 1 / self._kept - 1
        noisiness = _noisiness(_views(templates) @ self._axes / np.sqrt(expected))
        self._noise, self._probe_noise = prior.template_noise * noisiness * expected, prior.probe_noise * noisiness
        variances = (_SPREADS[:, None] + self._noise) * self._kept**2
        self._precisions, self._volumes = 1 / variances, np.log(variances).sum(axis=1)
        self.whitening = self._axes / (self._kept * np.sqrt(prior.close_knit + self._noise))
        """Of a close-knit group's templates."""

    def group(self, means: Array) -> Group:
        count, centre, spread = len(means), means.mean(axis=0), self._spread(means)
        axes, kept, deviations = self._axes, self._kept, np.sqrt(self._noise)
        ratios, turn = self._signal_to_noise((means - centre) @ axes / (kept * deviations), spread)
        doubt = (spread + self._noise) / count  # of the middle, whose prior is the training heads'
        middle, of_middle = centre @ axes / kept / (1 + doubt), doubt / (1 + doubt)
        # Where noise is round, identity lies along `turn`, and is `believed` times what a template shows.
        believed, outward = ratios / (1 + ratios), axes * (kept * deviations) @ turn
        gain, from_middle = (outward / scale @ (turn.T / deviations) for scale in (believed, ratios))
        return Group(
            count,
            middle=axes @ middle,
            centre=axes @ (kept * middle),
            gain=(gain := gain @ axes.T),
            between=outward * ((1 + ratios) * np.float32(1 + 1 / count)) @ outward.T,
            unpredicted=outward / believed @ outward.T + from_middle * of_middle @ from_middle.T,
            unseen=axes * (1 - kept) @ axes.T,
            scatter=congruent(gain, self._scatter),
            probe_noise=self._probe_noise,
        )

    def between(self, means: Array) -> Array:
        """A quick `Group.between` for a few people, which learns only their spread."""
        identity, noise = self._covariances
        return np.float32(1 + 1 / len(means)) * (np.float32(self._spread(means)) * identity + noise)

    @cached_property
    def _covariances(self) -> list[Array]:
        return [self._axes * (self._kept**2 * variances) @ self._axes.T for variances in (1, self._noise)]

    def _spread(self, means: Array) -> float:
        """From the prior's towards the likeliest, as they are more."""
        if (count := len(means)) == 1:
            return self._prior.alone
        prior, squares = self._prior, (means @ self._axes).var(axis=0, ddof=1)
        measured, doubt = float(_SPREADS[(self._precisions @ squares + self._volumes).argmin()]), count**-prior.trust
        return prior.close_knit**doubt * (prior.believed * min(measured, prior.most_varied)) ** (1 - doubt)

    def _signal_to_noise(self, whitened: Array, spread: float) -> tuple[Array, Array]:
        """The eigenvalues and vectors of identity's covariance in units of the noise, shrunk towards a round one."""
        expected = 1 + spread / self._noise
        people = self._prior.roundness * len(expected) / unevenness(whitened / np.sqrt(expected))
        total = (people * np.diag(expected) + whitened.T @ whitened) / (people + len(whitened) - 1)
        ratios, turn = np.linalg.eigh(total)
        return (ratios - 1).clip(_LEAST_SIGNAL_TO_NOISE), turn


def _views(templates: Sequence[Arrays]) -> Array:
    return np.concatenate([template["views"] for template in templates[:_VIEWS_OF]], dtype=np.float32)


def _noisiness(whitened_views: Array) -> float:
    """How far the net misjudges the noise of these faces and their sensor. The median leaves expressions out."""
    if not (count := len(whitened_views)):
        return 1.0
    measured = np.median(np.square(whitened_views).mean(axis=1)).clip(1 / _MOST_MISJUDGED, _MOST_MISJUDGED)
    return float(measured ** (count / (count + _VIEWS_IN_PRIOR)))
