"""The few operations on Gaussians that the matcher needs. Of a symmetric matrix, only the upper triangle is read."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import blas, lapack

from depthgate.arrays import Array


def cholesky(matrix: Array, added_to_diagonal: Array | float = 0.0, dtype: type = np.float32) -> Array:
    """The factor is the lower triangle of this, in the column order that LAPACK works in."""
    copy: Array = np.array(matrix, dtype, order="C")
    copy.ravel()[:: len(copy) + 1] += added_to_diagonal
    factorise = lapack.spotrf if dtype is np.float32 else lapack.dpotrf
    factor, failed = factorise(copy.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise ArithmeticError("a covariance is not positive definite")
    return factor


def whiten(factor: Array, rows: Array) -> Array:
    """Each row in standard deviations of the covariance whose factor this is."""
    return blas.strsm(1.0, factor, rows.T, lower=True).T


def gram(rows: Array) -> Array:
    """The upper triangle of rows @ rows.T."""
    return blas.ssyrk(1.0, rows.T, trans=True, lower=True).T


def congruent(matrix: Array, covariance: Array) -> Array:
    """The covariance of `matrix` times a vector."""
    return matrix @ blas.ssymm(1.0, covariance.T, matrix.T, lower=True)


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: Array
    covariance: Array

    @classmethod
    def from_likelihood(cls, precision: Array, pull: Array, prior_precision: float) -> "Gaussian":
        """The posterior given a likelihood exp(pull h - h precision h / 2) and a round prior about zero."""
        root = whiten(cholesky(precision, prior_precision), np.eye(len(pull), dtype=np.float32))
        return cls(root @ (pull @ root), gram(root))


def misfit(differences: Array, factor: Array) -> tuple[Array, float]:
    """Each row's squared Mahalanobis length, and the log determinant: together, minus twice the log density."""
    whitened = whiten(factor, differences) if differences.ndim > 1 else blas.strsv(factor, differences, lower=True)
    return np.vecdot(whitened, whitened), 2 * log_volume(factor)


def log_volume(factor: Array) -> float:
    """Half the log determinant of the covariance whose factor this is."""
    return float(np.log(factor.diagonal()).sum())


@cache
def _upper_places(size: int) -> Array:
    return np.flatnonzero(np.tri(size, dtype=bool).T)


def pack(matrix: Array) -> Array:
    return matrix.take(_upper_places(len(matrix)))


def unpack(packed: Array) -> Array:
    size = int((2 * len(packed)) ** 0.5)
    flat = np.zeros(size * size, np.float32)
    flat[_upper_places(size)] = packed.astype(np.float32)  # quicker than converting while scattering
    return flat.reshape(size, size)
