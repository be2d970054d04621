"""Masked projection as a likelihood ratio.

A face's blocks are `mean + F h + G w + noise`, where `h` is identity and `w` is whatever varies within a person:
expression, misalignment, the sensor's errors. A net weighs each block (the soft mask) and says how large `w` is
likely to be. Eliminating `w` leaves the likelihood of `h` as a precision matrix `A` and a vector `b`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from depthgate.arrays import Array, Arrays
from depthgate.matching.blocks import LAYERS, blocks_of
from depthgate.matching.strangers import LOOK_ALIKE_KEEPS, surprise
from depthgate.models.net import Net
from depthgate.stages import Face, Scores

_SHORTLIST = 16
_MOST_INDEPENDENT = 0.6
"""However much frames differ, at most this share of their error is taken to average out."""
_ONE_PERSON_SCATTER = 4.0


@dataclass(frozen=True, eq=False)
class _Grade:
    """The templates of one quality, which share a diagonal covariance."""

    places: Array
    means: Array
    variance: Array


class LikelihoodMatcher:
    needs = frozenset(LAYERS)

    def __init__(self, arrays: Arrays) -> None:
        self._net, self._precision = Net(arrays["onnx"]), arrays["precision"].astype(np.float64)
        self._size = len(self._precision)

    def describe(self, face: Face) -> Arrays:
        rows, prior = self._net(blocks_of(face.layers))
        normal = blas.ssyrk(1.0, rows.T, lower=True).astype(np.float64)
        nuisances = len(prior)
        normal[range(nuisances), range(nuisances)] += prior
        cross = _whitened(_factor(normal[:nuisances, :nuisances]), normal[nuisances:, :nuisances].T)
        rest = blas.dsyrk(-1.0, cross, 1.0, normal[nuisances:, nuisances:], trans=True, lower=True)
        precision, pull = rest[:-1, :-1], rest[-1, :-1]
        return {"A": precision, "b": pull, "totals": np.array([1, _explained(precision, pull)])}

    def fuse(self, earlier: Arrays, later: Arrays) -> Arrays | None:
        if self._apart(earlier, later):
            return None
        return {name: earlier[name] + later[name] for name in earlier}

    def enrol(self, evidence: Arrays) -> Arrays:
        precision, pull = self._worth(evidence)
        mean = lapack.dpotrs(_factor(precision, 1.0), pull, lower=True)[0]
        grade = round(np.log2(np.maximum(precision.diagonal() / self._precision, 1e-6)).mean())
        return {"mean": mean.astype(np.float32), "grade": np.array([grade], np.int32)}

    def index(self, templates: Sequence[Arrays]) -> list[_Grade]:
        means = np.array([template["mean"] for template in templates], np.float32)
        grades = np.array([template["grade"][0] for template in templates])
        places = {grade: np.flatnonzero(grades == grade) for grade in np.unique(grades)}
        return [_Grade(at, means[at], 1 / (1 + 2.0**grade * self._precision)) for grade, at in places.items()]

    def score(self, evidence: Arrays, index: list[_Grade]) -> Scores:
        precision, pull = self._worth(evidence)
        anyone = _log_likelihood(precision, pull, np.zeros((1, self._size)), np.ones(self._size))
        same = np.empty(sum(len(grade.places) for grade in index))
        for grade in index:
            same[grade.places] = _log_likelihood(precision, pull, grade.means, grade.variance)
        least = np.sort(same)[-_SHORTLIST:][0]
        over_alike, keeps = np.full(len(same), -np.inf), LOOK_ALIKE_KEEPS
        for grade in index:
            if (listed := same[grade.places] >= least).any():
                variance = keeps**2 * grade.variance + 1 - keeps**2
                alike = _log_likelihood(precision, pull, keeps * grade.means[listed], variance)
                over_alike[grade.places[listed]] = same[grade.places[listed]] - alike
        return Scores(same - anyone, surprise(same - anyone, over_alike))

    def _worth(self, evidence: Arrays) -> tuple[Array, Array]:
        """`A` and `b` of all the frames. Error averages out only as far as the frames differ, so copies count as one."""
        frames, explained = evidence["totals"]
        precision, pull = evidence["A"] / frames, evidence["b"] / frames
        if frames == 1:
            return precision, pull
        scatter = (explained - frames * _explained(precision, pull)) / (frames - 1)
        independent = np.clip(scatter / self._size, 0, _MOST_INDEPENDENT)
        worth = 1 / (1 - independent + independent / frames)
        return precision * worth, pull * worth

    def _apart(self, one: Arrays, other: Arrays) -> bool:
        return False


def _factor(lower: Array, diagonal: Array | float = 0.0) -> Array:
    """The Cholesky factor of a symmetric matrix, given by its lower triangle, with something added to its diagonal."""
    matrix = np.array(lower, order="F")
    matrix.ravel("K")[:: len(matrix) + 1] += diagonal
    factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise ArithmeticError("the evidence is not positive definite")
    return factor


def _whitened(factor: Array, columns: Array) -> Array:
    return blas.dtrsm(1.0, factor, columns, lower=True)


def _explained(precision: Array, pull: Array) -> float:
    return float((_whitened(_factor(precision, 1.0), pull[:, None]) ** 2).sum())


def _log_likelihood(precision: Array, pull: Array, means: Array, variance: Array) -> Array:
    """Of the probe, up to a constant, if its identity is normal about each of the means with this diagonal variance."""
    factor, scaled = _factor(precision, 1 / variance), means / variance
    whitened = _whitened(factor, (scaled + pull).T)
    fit = np.einsum("ij,ij->j", whitened, whitened) - np.einsum("ij,ij->i", scaled, means)
    return fit / 2 - np.log(factor.diagonal()).sum() - np.log(variance).sum() / 2
