"""The search of the thesis's appendix: a full factorial experiment, its analysis of variance, a response surface."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.stats import f as fisher
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from depthgate.arrays import Array

SIGNIFICANCE = 0.05


def analyse_variance(responses: Array) -> dict[tuple[int, ...], float]:
    """The p-value of each factor and interaction. There is an axis for each factor, then one of replicates."""
    cells, factors = responses.mean(axis=-1), range(responses.ndim - 1)
    error_freedom = responses.size - cells.size
    error = max(((responses - cells[..., None]) ** 2).sum() / error_freedom, 1e-300)
    chances = {}
    for source in (chosen for size in factors for chosen in combinations(factors, size + 1)):
        effect = cells.mean(axis=tuple(set(factors) - set(source)), keepdims=True)
        for axis in source:
            effect = effect - effect.mean(axis=axis, keepdims=True)
        freedom = int(np.prod([cells.shape[axis] - 1 for axis in source]))
        chances[source] = float(
            fisher.sf((effect**2).mean() * responses.size / freedom / error, freedom, error_freedom)
        )
    return chances


def best_setting(levels: Sequence[Sequence[float]], responses: Array) -> tuple[float, ...]:
    """The top, within the levels, of a second-order surface over the logs of the factors that matter.

    A factor that does not matter keeps its middle level.
    """
    chances = analyse_variance(responses)
    active = sorted({axis for source, chance in chances.items() if chance < SIGNIFICANCE for axis in source})
    setting = np.array([np.median(values) for values in levels])
    if active:
        tried = np.log(np.stack(np.meshgrid(*levels, indexing="ij"), axis=-1).reshape(-1, len(levels)))[:, active]
        surface = make_pipeline(PolynomialFeatures(2), LinearRegression()).fit(tried, responses.mean(axis=-1).ravel())
        fine = np.stack(np.meshgrid(*np.linspace(tried.min(0), tried.max(0), 41).T), axis=-1).reshape(-1, len(active))
        setting[active] = np.exp(fine[surface.predict(fine).argmax()])
    return tuple(setting.round(2).tolist())
