"""Statistics of a population's heads on a small mesh of our own, from which the demo and the tests draw people."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from depthgate.arrays import Array, Arrays
from depthgate.geometry.raster import grid_triangles, rasterise
from depthgate.simulation.people import EXPRESSIONS, Population, SimulatedPerson, draw_person
from depthgate.simulation.shells import polar

# Where the mesh's columns and rows lie, in degrees from the head's centre: close together on the face.
_AROUND = np.interp(np.arange(91), [0, 7, 19, 45, 71, 83, 90], [-160, -80, -32, 0, 32, 80, 160])
_DOWN = np.interp(np.arange(88), [0, 6, 18, 76, 87], [-89, -50, -22, 46, 74])
_IDENTITY_MODES, _EXPRESSION_MODES = 90, 2


def principal_modes(samples: Array, count: int) -> tuple[Array, Array]:
    """The mean, and the main directions of variation, each as long as its standard deviation."""
    mean = samples.mean(axis=0)
    flat = (samples - mean).reshape(len(samples), -1)
    _, lengths, directions = randomized_svd(flat, min(count, len(samples) - 1), random_state=0)
    return mean, (directions * lengths[:, None] / len(samples) ** 0.5).reshape(-1, *mean.shape)


def head_statistics(population: Population, people: int, seed: int) -> Arrays:
    corners, shares, triangles = _anchors(population)

    def resampled(vertices: Array) -> Array:
        mesh = np.einsum("vc,vcd->vd", shares, vertices[corners])
        return np.concatenate([mesh, vertices[population.landmarks]]).astype(np.float32)

    heads = np.stack([resampled(draw_person(population, seed, number).neutral) for number in range(people)])
    mean, identity = principal_modes(heads, _IDENTITY_MODES)
    landmarks = len(corners) + np.arange(len(population.landmarks))
    statistics = {"mean": mean, "identity": _coarse(identity), "triangles": triangles, "landmarks": landmarks}
    rng = np.random.default_rng(seed)
    for name in EXPRESSIONS:
        motions = np.stack([resampled(population.expression(name, rng)) for _ in range(60)])
        typical, modes = principal_modes(motions, _EXPRESSION_MODES)
        statistics[f"expression/{name}"] = _coarse(np.concatenate([typical[None], modes]))
    return statistics


def _coarse(millimetres: Array) -> Array:
    """In steps of 1/256 mm, which compress to half the size."""
    return (np.round(millimetres * 256) / 256 + 0.0).astype(np.float16)


def _anchors(population: Population) -> tuple[Array, Array, Array]:
    """Each new vertex as three of the population's and their shares, and the new triangles."""
    around, down, radius = polar(SimulatedPerson(population, np.zeros(population.code_size), 0).neutral)
    columns = np.interp(around, _AROUND, np.arange(len(_AROUND)), -0.5, len(_AROUND) - 0.5)
    rows = np.interp(down, _DOWN, np.arange(len(_DOWN)), -0.5, len(_DOWN) - 0.5)
    flat = np.column_stack([columns, rows, -radius])
    owner = rasterise(flat, population.triangles, (len(_DOWN), len(_AROUND)))[1].ravel()
    hit = owner >= 0
    corners = population.triangles[owner[hit]]
    row, column = np.divmod(np.flatnonzero(hit), len(_AROUND))
    homogeneous = np.column_stack([columns, rows, np.ones(len(rows))])
    wanted = np.column_stack([column, row, np.ones(len(row))])
    shares = np.linalg.solve(homogeneous[corners].transpose(0, 2, 1), wanted[..., None])[..., 0]
    triangles = grid_triangles(len(_DOWN), len(_AROUND))
    return corners, shares, (np.cumsum(hit) - 1)[triangles[hit[triangles].all(axis=1)]].astype(np.int32)
