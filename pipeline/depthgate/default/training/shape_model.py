"""The height-map face model that registration fits: identity modes, expression modes and landmarks."""

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.geometry.grid import COLUMNS, OUTLINE, ROWS, to_cells
from depthgate.geometry.raster import rasterise
from depthgate.simulation.people import EXPRESSIONS, Population, draw_person

_IDENTITY_MODES, _EXPRESSION_MODES = 28, 13
_DEEPEST_MM = 16.0
"""Past the jaw's edge and inside the mouth, depth jumps. Clipping the jump keeps it from taking all the modes."""


def train_shape_model(population: Population, people: int, seed: int) -> Arrays:
    rng, neutral, expressive, landmarks = np.random.default_rng(seed), [], [], []
    for number in range(people):
        person = draw_person(population, seed, number)
        vertices = person.wearing(EXPRESSIONS[number % len(EXPRESSIONS)], rng)
        neutral.append(_height_map(person.neutral, population.triangles))
        expressive.append(_height_map(vertices, population.triangles))
        landmarks.append(vertices[population.landmarks])
    typical = np.median(neutral, axis=0)
    faces = np.minimum(neutral, typical + _DEEPEST_MM)
    motions = np.clip(np.minimum(expressive, typical + _DEEPEST_MM) - faces, -_DEEPEST_MM, _DEEPEST_MM)
    mean = faces.mean(axis=0)
    identity, identity_weights = _modes(faces - mean, _IDENTITY_MODES)
    expression, expression_weights = _modes(motions, _EXPRESSION_MODES)
    left = faces + motions - mean - identity_weights @ identity - expression_weights @ expression
    weights = np.column_stack([identity_weights, expression_weights, np.ones(people)])
    regression = np.linalg.lstsq(weights, np.reshape(landmarks, (people, -1)))[0]
    return {
        "mean": mean.reshape(ROWS, COLUMNS),
        "identity": identity.reshape(-1, ROWS, COLUMNS).astype(np.float16),
        "expression": expression.reshape(-1, ROWS, COLUMNS).astype(np.float16),
        "slack": left.std(axis=0).reshape(ROWS, COLUMNS),
        "landmarks": regression.T.reshape(-1, 3, weights.shape[1]),
    }


def _height_map(vertices: Array, triangles: Array) -> Array:
    return np.fmin(rasterise(to_cells(vertices), triangles, (ROWS, COLUMNS))[0], 90).ravel()


def _modes(samples: Array, count: int) -> tuple[Array, Array]:
    """Modes chosen within the outline, with restless cells counting less, and each sample's unit-variance weights."""
    inside = samples[:, OUTLINE.ravel()]
    u = np.linalg.svd(inside / np.sqrt(1 + inside.std(axis=0)), full_matrices=False)[0]
    weights = u[:, :count] * len(samples) ** 0.5
    return weights.T @ samples / len(samples), weights
