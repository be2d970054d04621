"""The graph cut detector (Alyuz, section 6.1.3), with learned regional and boundary terms."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Any

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.errors import ModelError
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.occlusion.removal import Detector

NEIGHBOURS = ((0, 1), (1, -1), (1, 0), (1, 1))
"""Rows down and columns right: each pair of 8-neighbours once."""
PUBLISHED_PARAMETERS = (4.8, 5.0, 7.0)
BEHIND_WEIGHT = 0.4
"""An occluder stands in front, so a reading behind the mean is more often the person's own shape. The thesis has 1."""
_SEED = 1e6


@cache
def require_maxflow() -> Any:
    try:
        import maxflow
    except ImportError as error:
        raise ModelError(
            "the graph cut needs PyMaxflow, which has no wheel for this machine: install g++ and python3-dev, then "
            "pip install PyMaxflow"
        ) from error
    return maxflow


def steps(surface: Array) -> Array:
    """For each of NEIGHBOURS, that neighbour's value less the cell's own; NaN at the border."""
    rows, columns = surface.shape
    padded = np.pad(surface, 1, constant_values=np.nan)
    return np.array([padded[1 + r : 1 + r + rows, 1 + c : 1 + c + columns] - surface for r, c in NEIGHBOURS])


def minimum_cut(to_occluder: Array, to_face: Array, links: Array) -> Array:
    """The cells left with the occluder by the cheapest cut. `links` has a grid of weights for each of NEIGHBOURS."""
    graph = require_maxflow().Graph[float]()
    nodes = graph.add_grid_nodes(to_face.shape)
    for (row, column), weights in zip(NEIGHBOURS, links, strict=True):
        structure = np.zeros((3, 3))
        structure[1 + row, 1 + column] = 1
        graph.add_grid_edges(nodes, weights, structure, symmetric=True)
    graph.add_grid_tedges(nodes, to_occluder, to_face)
    graph.maxflow()
    return ~graph.get_grid_segments(nodes)


@dataclass(frozen=True, eq=False)
class GraphCutDetector(Detector):
    mean_mm: Array
    deviation_mm: Array
    step_mean_mm: Array
    step_deviation_mm: Array
    parameters: tuple[float, ...] = PUBLISHED_PARAMETERS
    """Deviations at which a cell is surely covered, deviations at which a link breaks, and the regional weight."""

    def to_arrays(self) -> Arrays:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, a: Arrays) -> "GraphCutDetector":
        return cls(a["mean_mm"], a["deviation_mm"], a["step_mean_mm"], a["step_deviation_mm"], tuple(a["parameters"]))

    def covered(self, surface: Array) -> Array:
        hard, boundary, regional = self.parameters
        surface = np.where(OUTLINE, surface, np.float32("nan"))
        known = np.isfinite(surface)
        behind = np.nan_to_num((surface - self.mean_mm) / (hard * self.deviation_mm))
        departure = np.maximum(-behind, BEHIND_WEIGHT * behind)
        seed = departure > 1
        links = 1 - np.abs(steps(surface) - self.step_mean_mm) / (boundary * self.step_deviation_mm)
        to_occluder = np.where(seed, _SEED, regional * departure)
        to_face = np.where(seed, 0, regional * (1 - departure))
        return known & minimum_cut(to_occluder, to_face, np.where(links > 0, links, 0))
