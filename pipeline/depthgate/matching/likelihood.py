"""Masked projection as a likelihood ratio.

A face's blocks are `mean + F (h + e) + G w + noise`. `h` is identity; `w` is expression, misalignment and the like;
`e` is whatever else makes one scan of a person look like someone slightly different. A net weighs each block (the soft
mask) and says how large `w` and `e` are likely to be. Eliminating them leaves the likelihood of `h` as a precision
matrix `A` and a vector `b`, so the gallery is never projected again, and frames fuse by adding.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from depthgate.arrays import Array, Arrays
from depthgate.matching.blocks import LAYERS, blocks_of
from depthgate.matching.gaussians import Gaussian, cholesky, misfit, pack, unpack
from depthgate.matching.strangers import GOOD_MATCH, Comparison, compare, surprise
from depthgate.models.net import Net
from depthgate.stages import Face, Scores

IDENTITIES = 112

_NEARLY_FLAT = 0.03
"""The precision of a prior that only keeps unseen directions finite."""
_SHORTLIST, _MOST_EXACT, _CROWD = 4, 12, 64
_MOST_INDEPENDENT = 0.6
"""However much frames differ, at most this share of their error is taken to average out."""
_TWO_PEOPLE_DISTANCE, _TWO_PEOPLE_EXCESS = 2.1, 20.0


@dataclass(frozen=True, eq=False)
class Index:
    means: Array
    covariances: list[Array]
    typical_covariance: Array
    crowd: Array
    """The places of a sample of the templates."""


class LikelihoodMatcher:
    needs = frozenset(LAYERS)

    def __init__(self, arrays: Arrays) -> None:
        self._net = Net(arrays["onnx"])

    def describe(self, face: Face) -> Arrays:
        rows, prior = self._net(blocks_of(face.layers))
        factor = cholesky(blas.ssyrk(1.0, rows.T, lower=True), np.append(prior, 1))
        shown, firmness = slice(-1 - IDENTITIES, -1), prior[-IDENTITIES:].astype(np.float64)  # h + e, and e's precision
        coupling = lapack.dtrtri(factor[shown, shown], lower=True)[0] * firmness
        precision = blas.dsyrk(-1.0, coupling, 1.0, np.diag(firmness), trans=True, lower=True)
        pull = factor[-1, shown] @ coupling
        return {"A": pack(precision), "b": pull, "totals": np.array([1, _explained(precision, pull)])}

    def fuse(self, earlier: Arrays, later: Arrays) -> Arrays | None:
        one, other = (Gaussian.from_likelihood(*_worth(evidence), _NEARLY_FLAT) for evidence in (earlier, later))
        apart = compare(one.mean - other.mean, one.covariance + other.covariance)
        if apart.distance[0] > _TWO_PEOPLE_DISTANCE + _TWO_PEOPLE_EXCESS / apart.sight:
            return None
        return {name: earlier[name] + later[name] for name in earlier}

    def enrol(self, evidence: Arrays) -> Arrays:
        identity = Gaussian.from_likelihood(*_worth(evidence), 1.0)
        return {"mean": identity.mean.astype(np.float32), "covariance": pack(identity.covariance).astype(np.float16)}

    def index(self, templates: Sequence[Arrays]) -> Index:
        covariances = [template["covariance"] for template in templates]
        crowd = np.arange(0, len(templates), -(-len(templates) // _CROWD))
        typical = unpack(np.array([covariances[place] for place in crowd], np.float64).mean(axis=0))
        return Index(np.array([template["mean"] for template in templates]), covariances, typical, crowd)

    def score(self, evidence: Arrays, index: Index) -> Scores:
        """Everyone is scored as if enrolled with typical quality, and then the leaders with their own."""
        probe = Gaussian.from_likelihood(*_worth(evidence), _NEARLY_FLAT)
        differences, typical = index.means - probe.mean.astype(np.float32), probe.covariance + index.typical_covariance
        misfits = np.add(*misfit(differences, typical))
        exact: dict[int, Comparison] = {}
        waiting = np.argpartition(misfits, min(_SHORTLIST, len(misfits)) - 1)[:_SHORTLIST].tolist()
        while waiting and len(exact) < _MOST_EXACT:
            place = waiting.pop()
            exact[place] = compare(differences[place], probe.covariance + unpack(index.covariances[place]))
            misfits[place] = exact[place].misfit[0]
            if not waiting and (leader := int(misfits.argmin())) not in exact:
                waiting.append(leader)

        crowd, frames = compare(differences[index.crowd], typical), evidence["totals"][0]
        surprises = np.full(len(misfits), -np.inf)
        for place, found in exact.items():
            surprises[place] = surprise(found.distance[0], found.sight, crowd.distance[index.crowd != place], frames)
        attainable = surprise(GOOD_MATCH, crowd.sight, crowd.distance[index.crowd != misfits.argmin()], frames)
        anyone = np.add(*misfit(probe.mean, probe.covariance, 1.0))
        return Scores((anyone - misfits) / 2, surprises, attainable)


def _worth(evidence: Arrays) -> tuple[Array, Array]:
    """`A` and `b` of all the frames. Error averages out only as far as the frames differ, so copies count as one."""
    frames, explained = evidence["totals"]
    precision, pull = unpack(evidence["A"] / frames), evidence["b"] / frames
    if frames == 1:
        return precision, pull
    scatter = (explained - frames * _explained(precision, pull)) / (frames - 1)
    independent = np.clip(scatter / IDENTITIES, 0, _MOST_INDEPENDENT)
    worth = 1 / (1 - independent + independent / frames)
    return precision * worth, pull * worth


def _explained(precision: Array, pull: Array) -> float:
    return float(misfit(pull, precision, 1.0)[0][0])
