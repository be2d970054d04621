"""The few operations on Gaussians that the matcher needs. Symmetric matrices are held as their lower triangles."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import blas, lapack

from depthgate.arrays import Array


def cholesky(lower: Array, added_to_diagonal: Array | float = 0.0) -> Array:
    matrix = np.array(lower, np.float64, order="F")
    matrix.ravel("K")[:: len(matrix) + 1] += added_to_diagonal
    factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
    if failed:
        raise ArithmeticError("a covariance is not positive definite")
    return factor


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: Array
    covariance: Array

    @classmethod
    def from_likelihood(cls, precision: Array, pull: Array, prior_precision: float) -> "Gaussian":
        """The posterior given a likelihood exp(pull h - h precision h / 2) and a round prior about zero."""
        factor = cholesky(precision, prior_precision)
        return cls(lapack.dpotrs(factor, pull, lower=True)[0], lapack.dpotri(factor, lower=True)[0])


def misfit(differences: Array, covariance: Array, added_variance: float = 0.0) -> tuple[Array, float]:
    """Each row's squared Mahalanobis length, and the log determinant: together, minus twice the log density."""
    factor = cholesky(covariance, added_variance)
    solve = blas.strsm if differences.dtype == np.float32 else blas.dtrsm
    whitened = solve(1.0, factor, np.atleast_2d(differences).T, lower=True)
    return np.einsum("ij,ij->j", whitened, whitened).astype(np.float64), 2 * float(np.log(factor.diagonal()).sum())


@cache
def _lower_places(size: int) -> Array:
    return np.flatnonzero(np.tri(size, dtype=bool).T)


def pack(lower: Array) -> Array:
    return lower.T.ravel()[_lower_places(len(lower))]


def unpack(packed: Array) -> Array:
    size = int((2 * len(packed)) ** 0.5)
    flat = np.zeros(size * size)
    flat[_lower_places(size)] = packed
    return flat.reshape(size, size).T
