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
_TYPICAL_OF = 32
"""So many people's covariances are averaged for a group's typical one."""
_LEAST_SIGNAL_TO_NOISE = 0.05
_EXPRESSION_POWER = 1.7
"""The scatter of visits widens faster than the rest of the error, as expression is what makes a view bad."""
_VIEWS_IN_PRIOR = 20
_MOST_MISJUDGED = 2.5
"""Views of one sitting can be near copies, so they move the net's estimate of error by at most this factor."""


@dataclass(frozen=True, eq=False)
class Variation:
    """How one person's scans vary at this site."""

    scatter: Array
    """The covariance that is usual between visits: expression, and whatever the site's sensors do with pose."""
    probe_noise: float
    template_noise: float
    """The shares of the net's covariances that count."""

    @classmethod
    def of(cls, templates: Sequence[Arrays], prior: Prior) -> "Variation":
        """The calmer half of the enrolment views shows how far the net misjudges the noise of these faces."""
        views, noisiness = np.concatenate([template["views"] for template in templates], dtype=np.float32), 1.0
        if len(views):
            unseen, axes = _unseen(templates)
            measured = np.median((np.square(views @ axes) * (1 / unseen - 1)).mean(axis=1))
            weight = len(views) / (len(views) + _VIEWS_IN_PRIOR)
            noisiness = float(measured.clip(1 / _MOST_MISJUDGED, _MOST_MISJUDGED) ** weight)
        scatter = views.T @ views * np.float32(prior.views / (len(views) + _VIEWS_IN_PRIOR))
        return cls(scatter, prior.probe_noise * noisiness, prior.template_noise * noisiness)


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
    scatter: Array
    probe_noise: float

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

    def __init__(self, templates: Sequence[Arrays], variation: Variation, prior: Prior) -> None:
        unseen, self._axes = _unseen(templates)
        self._kept, self._noise = 1 - unseen, variation.template_noise * unseen / (1 - unseen)
        self._variation, self._prior, variances = variation, prior, (_SPREADS[:, None] + self._noise) * self._kept**2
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
            scatter=congruent(gain, self._variation.scatter),
            probe_noise=self._variation.probe_noise,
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


def _unseen(templates: Sequence[Arrays]) -> tuple[Array, Array]:
    """The share of identity that a typical one of these does not hold along each axis, and the axes."""
    packed = np.array([template["covariance"] for template in templates[:_TYPICAL_OF]], np.float32).mean(axis=0)
    unseen, axes = np.linalg.eigh(unpack(packed), "U")
    return unseen.clip(1e-4, 0.98), axes
