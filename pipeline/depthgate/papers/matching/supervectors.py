"""From local features to one vector a scan (Krizaj, section 2.6): PCA, a background GMM, MAP, ranks and WCCN."""

from dataclasses import dataclass, fields

import numpy as np

from depthgate.arrays import Array, Arrays

RELEVANCE = 4.0
"""How many blocks it takes to move a component's mean half way."""


@dataclass(frozen=True, eq=False)
class Background:
    """The PCA of the sigma points, and the universal background model in its space."""

    centre: Array
    axes: Array
    weights: Array
    means: Array
    variances: Array

    def statistics(self, features: Array) -> Arrays:
        """The share of the blocks that each component takes, and their weighted sum."""
        points, precisions = (features - self.centre) @ self.axes, 1 / self.variances
        offsets = np.log(self.weights) - 0.5 * (self.means**2 * precisions + np.log(self.variances)).sum(axis=1)
        logs = np.c_[points, -0.5 * points**2] @ np.c_[self.means * precisions, precisions].T + offsets
        shares = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -30))
        shares /= shares.sum(axis=1, keepdims=True)
        return {"counts": shares.sum(axis=0), "sums": shares.T @ points}

    def supervector(self, statistics: Arrays) -> Array:
        """The means after MAP adaptation (equation 3), end to end."""
        return ((statistics["sums"] + RELEVANCE * self.means) / (statistics["counts"][:, None] + RELEVANCE)).ravel()


@dataclass(frozen=True, eq=False)
class Normaliser:
    quantiles: Array
    """Evenly spaced quantiles x dimensions, of the training supervectors."""
    nuisances: Array
    """The main directions in which one person's ranked vectors vary, a row each."""
    shrinks: Array
    """How much of each WCCN takes away."""

    def ranked(self, supervector: Array) -> Array:
        """Each entry's rank among the training scans', from -0.5 to 0.5."""
        low, widths = self.quantiles[:-1], np.diff(self.quantiles, axis=0)
        return np.clip((supervector - low) / np.maximum(widths, 1e-6), 0, 1).mean(axis=0) - 0.5

    def whitened(self, ranked: Array) -> Array:
        """After within-class covariance normalisation, at unit length."""
        vectors = ranked - (ranked @ self.nuisances.T * self.shrinks) @ self.nuisances
        return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def to_arrays(stage: Background | Normaliser) -> Arrays:
    return {field.name: getattr(stage, field.name) for field in fields(stage)}
