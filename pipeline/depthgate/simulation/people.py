"""Populations of heads, and the people drawn from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.grid import REFERENCE_LANDMARKS_MM, within_outline
from depthgate.geometry.rigid import fit_rigid, transform
from depthgate.simulation.meshes import Random, waves

EXPRESSIONS = ("neutral", "smile", "laugh", "talk", "gape", "frown", "surprise", "disgust", "pout", "eyes-closed")


class Population(Protocol):
    """Heads that share one mesh, in millimetres, roughly in the face frame."""

    @property
    def triangles(self) -> Array: ...

    @property
    def landmarks(self) -> Array:
        """Vertex indices in the order of `scan.LANDMARKS`."""

    @property
    def code_size(self) -> int: ...

    def neutral(self, code: Array) -> Array:
        """A head's vertices. A standard normal code gives a typical head, and near codes give like heads."""

    def expression(self, name: str, rng: Random) -> Array:
        """How the vertices move in one instance of an expression."""


@dataclass(frozen=True, eq=False)
class SimulatedPerson:
    population: Population
    code: Array
    hair_seed: int

    @cached_property
    def neutral(self) -> Array:
        """Vertices in the face frame."""
        vertices = self.population.neutral(self.code)
        into_frame = fit_rigid(vertices[self.population.landmarks], REFERENCE_LANDMARKS_MM)
        return transform(into_frame, vertices).astype(np.float32)

    @cached_property
    def face(self) -> Array:
        """Which triangles are the face proper."""
        x, y, z = self.neutral.T
        return (within_outline(x, y) & (z < 60))[self.population.triangles[:, 0]]

    def wearing(self, expression: str, rng: Random) -> Array:
        """Vertices with an expression. No two people smile alike, so the population's motion is bent at random."""
        motion = self.population.expression(expression, rng).astype(np.float32)
        mirrored = np.abs(self.neutral[:, :1]) * (1, 0, 0) + self.neutral * (0, 1, 1)
        motion *= (1 + 0.25 * waves(mirrored, 90, rng, 6))[:, None]
        bulge = np.minimum(np.sqrt(np.einsum("ij,ij->i", motion, motion)), 5) * 0.22 * waves(mirrored, 45, rng)
        motion[:, 2] += bulge + 0.12 * waves(self.neutral, 90, rng, 6)  # and no face is the same on two days
        return self.neutral + motion


@dataclass(frozen=True, eq=False)
class Cluster:
    """People who resemble one another: a population narrowed to `spread` around one unusual face."""

    base: Population
    centre: Array
    spread: float

    @property
    def triangles(self) -> Array:
        return self.base.triangles

    @property
    def landmarks(self) -> Array:
        return self.base.landmarks

    @property
    def code_size(self) -> int:
        return self.base.code_size

    def neutral(self, code: Array) -> Array:
        return self.base.neutral(self.centre + self.spread * code)

    def expression(self, name: str, rng: Random) -> Array:
        return self.base.expression(name, rng)


def draw_person(population: Population, seed: int, number: int = 0) -> SimulatedPerson:
    """The same seed and number always give the same person."""
    rng = np.random.default_rng([seed, number, 0])
    return SimulatedPerson(population, rng.standard_normal(population.code_size), int(rng.integers(1 << 31)))


def look_alike(person: SimulatedPerson, difference: float, rng: Random) -> SimulatedPerson:
    """Someone who differs from `person` by that share, 0 to 1, of what two unrelated people do."""
    kept = 1 - difference**2
    code = kept * person.code + (1 - kept**2) ** 0.5 * rng.standard_normal(len(person.code))
    return SimulatedPerson(person.population, code, int(rng.integers(1 << 31)))
