"""Masked projection as a likelihood ratio.

A face's blocks are `mean + F (h + e) + G w + noise`. `h` is identity; `w` is expression, misalignment and the like;
`e` is whatever else makes one scan of a person look like someone slightly different. A net weighs each block (the soft
mask) and says how large `w` and `e` are likely to be. Eliminating them leaves the likelihood of `h` as a precision
matrix `A` and a vector `b`, so the gallery is never projected again, and frames fuse by adding.
"""

from collections.abc import Sequence

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.blocks import LAYERS, blocks_of
from depthgate.default.matching.gaussians import Gaussian, cholesky, gram, misfit, pack, whiten
from depthgate.default.matching.identities import Identities
from depthgate.default.matching.impostor_model import GOOD_MATCH, compare, surprise
from depthgate.default.net import Net
from depthgate.stages import Face, Scores

IDENTITIES = 112

_NEARLY_FLAT = 0.03
"""The precision of a prior that only keeps unseen directions finite."""
_LEADERS, _MOST_EXACT = 4, 12
_CONTENDS = 2.5
"""A leader who is this many times as far off as the nearest is neither the best nor a rival."""
_MOST_INDEPENDENT = 0.6
"""However much frames differ, at most this share of their error is taken to average out."""
_TWO_PEOPLE_DISTANCE, _TWO_PEOPLE_EXCESS = 2.1, 20.0
_SUMMED = ("A", "b", "totals")


class LikelihoodMatcher:
    """Evidence holds the sums over its frames, and the `mean` and `covariance` of `h` that follow from them."""

    needs = frozenset(LAYERS)
    searched = ("mean",)
    """The only array of a template that a search reads for everyone. A gallery may fetch the others when asked."""

    def __init__(self, arrays: Arrays) -> None:
        self._net = Net(arrays["onnx"])

    def describe(self, face: Face) -> Arrays:
        rows, prior = self._net(blocks_of(face.layers))
        factor = cholesky(rows.T @ rows, np.append(prior, 1), np.float64)
        shown, firmness = slice(-1 - IDENTITIES, -1), np.diag(prior[-IDENTITIES:])  # h + e, and e's precision
        coupling = whiten(factor[shown, shown], firmness)
        precision, pull = firmness - gram(coupling), coupling @ factor[-1, shown].astype(np.float32)
        return _concluded({"A": precision, "b": pull, "totals": np.array([1, _explained(precision, pull)])})

    def fuse(self, earlier: Arrays, later: Arrays) -> Arrays | None:
        apart = compare(earlier["mean"] - later["mean"], earlier["covariance"] + later["covariance"])
        if apart.distance > _TWO_PEOPLE_DISTANCE + _TWO_PEOPLE_EXCESS / apart.discriminability:
            return None
        return _concluded({name: earlier[name] + later[name] for name in _SUMMED})

    def enrol(self, evidence: Arrays) -> Arrays:
        identity = Gaussian.from_likelihood(*_effective_frames(evidence), 1.0)
        return {"mean": identity.mean, "covariance": pack(identity.covariance).astype(np.float16)}

    def index(self, templates: Sequence[Arrays]) -> Identities:
        return Identities(templates)

    def score(self, evidence: Arrays, index: Identities) -> Scores:
        """Everyone is scored as if enrolled with typical quality, and then the contenders with their own."""
        mean, covariance, frames = evidence["mean"], evidence["covariance"], evidence["totals"][0]
        others, typical = index.crowd.places, covariance + index.crowd.covariance
        misfits = index.misfits(mean, cholesky(typical))
        leaders = np.argpartition(misfits, min(_LEADERS, len(misfits)) - 1)[:_LEADERS].tolist()
        rough = compare(index.means[np.append(others, leaders)] - mean, typical)
        crowd, distances = np.split(rough.distance, [len(others)])
        found = {
            place: (distance, rough.discriminability)
            for place, distance in zip(leaders, distances.tolist(), strict=True)
        }

        waiting = [place for place in leaders if found[place][0] <= _CONTENDS * (distances.min() + GOOD_MATCH)]
        exact: set[int] = set()
        while waiting and len(exact) < _MOST_EXACT:
            exact.add(place := waiting.pop())
            own = compare(index.means[place] - mean, covariance + index.covariance(place))
            misfits[place], found[place] = own.misfit, (float(own.distance), own.discriminability)
            if not waiting and (leader := int(misfits.argmin())) not in exact:
                waiting.append(leader)

        surprises = np.full(len(misfits), -np.inf)
        for place, (distance, discriminability) in found.items():
            surprises[place] = surprise(distance, discriminability, crowd[others != place], frames)
        attainable = surprise(GOOD_MATCH, rough.discriminability, crowd[others != misfits.argmin()], frames)
        anyone = np.add(*misfit(mean, cholesky(covariance, 1.0)))
        return Scores((anyone - misfits) / 2, surprises, attainable)


def _concluded(sums: Arrays) -> Arrays:
    return sums | vars(Gaussian.from_likelihood(*_effective_frames(sums), _NEARLY_FLAT))


def _effective_frames(sums: Arrays) -> tuple[Array, Array]:
    """`A` and `b` of all the frames. Error averages out only as far as the frames differ, so copies count as one."""
    frames, explained = sums["totals"].tolist()
    if frames == 1:
        return sums["A"], sums["b"]
    precision, pull = sums["A"] / frames, sums["b"] / frames
    scatter = (explained - frames * _explained(precision, pull)) / (frames - 1)
    independent = min(max(scatter / IDENTITIES, 0), _MOST_INDEPENDENT)
    effective_frames = 1 / (1 - independent + independent / frames)
    return precision * effective_frames, pull * effective_frames


def _explained(precision: Array, pull: Array) -> float:
    return float(misfit(pull, cholesky(precision, 1.0))[0])
