"""Fusing regional classifiers (Alyuz, sections 4.1.4 and 7.3.6).

Each rule takes distances, regions x people, and gives a score for each person, higher for more alike.
"""

from collections.abc import Callable

import numpy as np

from depthgate.arrays import Array

MIN_CONFIDENCE = 0.75
"""The thesis's threshold for the modified product."""
_TINY = 1e-6


def confidence(distances: Array) -> Array:
    """Equation 4.5: how far each region's runner-up lies behind its winner, as a share of how far the median does."""
    ordered = np.sort(distances, axis=1)
    runner_up = ordered[:, min(1, ordered.shape[1] - 1)]
    return (runner_up - ordered[:, 0]) / np.maximum(np.median(ordered, axis=1) - ordered[:, 0], _TINY)


def total(distances: Array) -> Array:
    """The sum rule, after min-max normalisation."""
    low = distances.min(axis=1, keepdims=True)
    return -((distances - low) / np.maximum(np.ptp(distances, axis=1, keepdims=True), _TINY)).mean(axis=0)


def product(distances: Array) -> Array:
    """As a mean of logarithms. Min-max normalisation is left out: it would give each region's winner a zero."""
    return -np.log(np.maximum(distances, _TINY)).mean(axis=0)


def modified_product(distances: Array) -> Array:
    """The product over the confident regions, or over all if none is."""
    sure = confidence(distances) > MIN_CONFIDENCE
    return product(distances[sure] if sure.any() else distances)


def committee(distances: Array) -> Array:
    return np.bincount(distances.argmin(axis=1), minlength=distances.shape[1]).astype(np.float64)


def modified_committee(distances: Array) -> Array:
    """Votes, with ties broken by the voters' confidence."""
    sureness = np.bincount(distances.argmin(axis=1), confidence(distances), distances.shape[1])
    return committee(distances) + sureness / (1 + sureness.max())


FUSIONS: dict[str, Callable[[Array], Array]] = {
    "product": product,
    "sum": total,
    "modified-product": modified_product,
    "committee": committee,
    "modified-committee": modified_committee,
}
