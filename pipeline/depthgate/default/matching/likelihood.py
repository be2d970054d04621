"""Masked projection as a likelihood ratio.

A face's blocks are `mean + F (h + e) + G w + noise`. `h` is identity; `w` is expression, misalignment and the like;
`e` is whatever else makes one scan of a person look like someone slightly different. A net weighs each block (the soft
mask) and says how large `w` and `e` are likely to be. Eliminating them leaves the likelihood of `h` as a precision
matrix `A` and a vector `b`, so the gallery is never projected again, and frames fuse by adding.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.blas import one_thread
from depthgate.default.matching import scale
from depthgate.default.matching.blocks import LAYERS, blocks_of
from depthgate.default.matching.gaussians import Gaussian, cholesky, gram, misfit, pack, whiten
from depthgate.default.matching.identities import SAMPLE, Identities
from depthgate.default.matching.impostor_model import Comparison
from depthgate.default.matching.prior import Prior
from depthgate.default.net import Net
from depthgate.stages import Face, Scores

IDENTITIES = 112
VIEWS = 16
"""Evidence keeps the identity seen in each of its last so many frames, from which a template tells how they vary."""
_LOOK_ALIKE_VARIANCE = 0.35
"""Of the difference between two people in a close-knit group, where that in the training population is 2."""
NEARLY_FLAT = 0.03
"""The precision of a prior that only keeps unseen directions finite."""
_MOST_INDEPENDENT, _NEAR_COPIES = 0.7, 0.04
"""At most this share of frames' error averages out, and half as much if they scatter by only this share of it."""
_TWO_PEOPLE_DISTANCE, _TWO_PEOPLE_EXCESS = 2.5, 20.0
"""Set so that a strong expression is taken for another person about once in 500."""
_SUMMED = ("A", "b", "totals")


class LikelihoodMatcher:
    """Evidence holds the sums over its frames, and the `mean` and `covariance` of `h` that follow from them."""

    needs = frozenset(LAYERS)
    searched, sampled = ("mean",), SAMPLE

    def __init__(self, arrays: Arrays, prior: Prior) -> None:
        self._net, self._prior = Net(arrays["onnx"]), prior
        self._unshared = np.float32(arrays.get("unshared", 1))
        """The share of the net's covariance by which two views differ. A net from 0.1 models no other error."""

    def describe(self, face: Face) -> Arrays:
        return self.describe_blocks(blocks_of(face.layers))

    @one_thread
    def describe_blocks(self, blocks: Array) -> Arrays:
        rows, prior = self._net(blocks)
        factor = cholesky(rows.T @ rows, np.append(prior, 1), np.float64)
        shown, firmness = slice(-1 - IDENTITIES, -1), np.diag(prior[-IDENTITIES:])  # h + e, and e's precision
        coupling = whiten(factor[shown, shown], firmness)
        precision, pull = firmness - gram(coupling), coupling @ factor[-1, shown].astype(np.float32)
        evidence = _concluded({"A": precision, "b": pull, "totals": np.array([1, _explained(precision, pull)])})
        views = np.zeros((VIEWS, IDENTITIES), np.float32)
        views[0] = evidence["mean"]
        return evidence | {"views": views}

    @one_thread
    def fuse(self, earlier: Arrays, later: Arrays) -> Arrays | None:
        if _two_people(earlier["mean"] - later["mean"], self._unshared * (earlier["covariance"] + later["covariance"])):
            return None
        views = np.concatenate([_views(later), earlier["views"]])[:VIEWS]
        return _concluded({name: earlier[name] + later[name] for name in _SUMMED}) | {"views": views}

    @one_thread
    def enrol(self, evidence: Arrays) -> Arrays:
        identity, views = Gaussian.from_likelihood(*_effective_frames(evidence), 1.0), _views(evidence)
        departures = (views - views.mean(axis=0))[: len(views) if len(views) > 1 else 0]
        covariance = pack(identity.covariance).astype(np.float16)
        return {"mean": identity.mean, "covariance": covariance, "views": departures.astype(np.float16)}

    def index(self, templates: Sequence[Arrays]) -> Identities:
        return Identities(templates, self._prior, IDENTITIES)

    @one_thread
    def score(self, evidence: Arrays, index: Identities) -> Scores:
        return Comparison(evidence["mean"], evidence["covariance"], evidence["totals"][0], index, self._prior).scores()

    @one_thread
    def measure_scale(self, face: Face, evidence: Arrays, index: Identities) -> tuple[Scores, Array, Array]:
        moves = scale.directions(blocks_of(face.layers), self.describe_blocks)
        freedom = np.float32(scale.FREEDOM**2 / index.population.main.probe_noise)
        scores = self.score(evidence | {"covariance": evidence["covariance"] + freedom * moves.T @ moves}, index)
        best = scores.values.argmax()
        group, _ = next(index.population.grouped(index.means, np.array([best])))
        mean, error = group.as_template(evidence["mean"], evidence["covariance"])
        return scores, *scale.errors(mean - index.means[best], group.within(error), moves @ group.gain.T)

    def shifted(self, shift: float) -> "LikelihoodMatcher":
        other = copy(self)
        other._prior = replace(self._prior, offset=self._prior.offset + shift)
        return other


def _views(evidence: Arrays) -> Array:
    return evidence["views"][: int(evidence["totals"][0])]


def _two_people(difference: Array, covariance: Array) -> bool:
    """Whether two views differ by more than one person can, along the ways in which people differ."""
    same, same_volume = misfit(difference, cholesky(covariance))
    alike, alike_volume = misfit(difference, cholesky(covariance, _LOOK_ALIKE_VARIANCE))
    return bool(same - alike > _TWO_PEOPLE_DISTANCE * (alike_volume - same_volume) + _TWO_PEOPLE_EXCESS)


def _concluded(sums: Arrays) -> Arrays:
    return sums | vars(Gaussian.from_likelihood(*_effective_frames(sums), NEARLY_FLAT))


def _effective_frames(sums: Arrays) -> tuple[Array, Array]:
    """`A` and `b` of all the frames. Error averages out only as far as the frames differ, so copies count as one."""
    frames, explained = sums["totals"].tolist()
    if frames == 1:
        return sums["A"], sums["b"]
    precision, pull = sums["A"] / frames, sums["b"] / frames
    scatter = max(explained - frames * _explained(precision, pull), 0) / (frames - 1) / IDENTITIES
    independent = _MOST_INDEPENDENT * scatter / (scatter + _NEAR_COPIES)
    effective_frames = 1 / (1 - independent + independent / frames)
    return precision * effective_frames, pull * effective_frames


def _explained(precision: Array, pull: Array) -> float:
    return float(misfit(pull, cholesky(precision, 1.0))[0])
