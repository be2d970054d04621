"""The pixelwise GMM detector (Alyuz, section 6.1.2): a cell is covered if its depth is unlikely there."""

from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.geometry.range_image import on_grid
from depthgate.papers.occlusion.removal import Detector

COMPONENTS = 3
MIN_VARIANCE_MM2 = 0.25


def _densities(mixtures: Array, depths: Array) -> Array:
    weight, mean, variance = mixtures
    return weight / np.sqrt(2 * np.pi * variance) * np.exp(-0.5 * (depths[..., None, :] - mean) ** 2 / variance)


def fit_mixtures(depths: Array, rounds: int = 20) -> Array:
    """Weights, means and variances, each components x cells, from scans x cells with NaN gaps.

    This is EM for all cells at once: thousands of separate scikit-learn fits would take minutes.
    """
    known, values = np.isfinite(depths), np.nan_to_num(depths)
    means = np.nanquantile(depths, (np.arange(COMPONENTS) + 0.5) / COMPONENTS, axis=0)
    variances = np.broadcast_to(np.nanvar(depths, axis=0) / COMPONENTS + MIN_VARIANCE_MM2, means.shape)
    mixtures = np.array([np.full_like(means, 1 / COMPONENTS), means, variances], np.float32)
    for _ in range(rounds):
        shares = _densities(mixtures, values) + 1e-30
        shares *= (known / shares.sum(axis=1))[:, None]
        counts = shares.sum(axis=0) + 1e-9
        means = np.einsum("skc,sc->kc", shares, values) / counts
        variances = np.einsum("skc,skc->kc", shares, (values[:, None] - means) ** 2) / counts
        mixtures = np.array([counts / counts.sum(axis=0), means, variances + MIN_VARIANCE_MM2], np.float32)
    return mixtures


@dataclass(frozen=True, eq=False)
class MixtureDetector(Detector):
    mixtures: Array
    threshold: float = 0.005
    """A density, per millimetre (equation 6.5)."""

    def covered(self, surface: Array) -> Array:
        return on_grid(_densities(self.mixtures, surface[OUTLINE]).sum(axis=0)) < self.threshold
