"""Meshes, and the simple solids that everything but heads is built from."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.raster import grid_triangles
from depthgate.geometry.rigid import transform

Random = np.random.Generator
Point = Array | tuple[float, float, float]


class Material(IntEnum):
    NOTHING = 0
    SCENERY = 1
    HEAD = 2
    FACE = 3
    COVER = 4
    HAIR = 5
    DARK = 6
    """Returns no light: a tinted lens, a phone's screen."""


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array
    triangles: Array
    material: Material = Material.COVER

    def moved(self, pose: Array) -> "Mesh":
        return replace(self, vertices=transform(pose, self.vertices))

    def made_of(self, material: Material) -> "Mesh":
        return replace(self, material=material)


def join(meshes: list[Mesh]) -> Mesh:
    """One mesh, of the first one's material."""
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    triangles = np.concatenate([mesh.triangles + start for mesh, start in zip(meshes, starts, strict=True)])
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), triangles, meshes[0].material)


_triangles = cache(grid_triangles)


def sheet(points: Array) -> Mesh:
    """From rows x columns x 3 points."""
    return Mesh(points.reshape(-1, 3), _triangles(*points.shape[:2]))


@cache
def _sphere(steps: int) -> Array:
    latitude, longitude = np.meshgrid(
        np.linspace(-np.pi / 2, np.pi / 2, steps), np.linspace(0, 2 * np.pi, 2 * steps - 1), indexing="ij"
    )
    ring = np.cos(latitude)
    return np.stack([ring * np.cos(longitude), np.sin(latitude), ring * np.sin(longitude)], axis=-1)


def blob(radii_mm: Point, centre_mm: Point = (0, 0, 0), roundness: float = 1.0, steps: int = 13) -> Mesh:
    """An ellipsoid at roundness 1, nearly a box at 0.1."""
    unit = _sphere(steps).round(6)
    return sheet(np.sign(unit) * np.abs(unit) ** roundness * radii_mm + centre_mm)


def limb(start_mm: Point, end_mm: Point, start_radius_mm: float, end_radius_mm: float, steps: int = 6) -> Mesh:
    """A tapered rod with round ends."""
    along = np.subtract(end_mm, start_mm) + 1e-6
    x, y, z = along = along / np.linalg.norm(along)
    across = np.array([y, -x, 0]) / np.hypot(x, y)
    unit = _sphere(steps) @ np.array([across, along, [-z * across[1], z * across[0], -np.hypot(x, y)]])
    half = steps // 2
    return sheet(np.concatenate([unit[:half] * start_radius_mm + start_mm, unit[half:] * end_radius_mm + end_mm]))


def lathe(heights_mm: list[float], radii_mm: list[float]) -> Mesh:
    """A profile turned about the y axis."""
    angle, radius = np.linspace(0, 2 * np.pi, 33), np.array(radii_mm)[:, None]
    height = np.broadcast_to(np.array(heights_mm)[:, None], (len(heights_mm), len(angle)))
    return sheet(np.stack([radius * np.cos(angle), height, radius * np.sin(angle)], axis=-1))


def waves(points: Array, wavelength: float | Point, rng: Random, count: int = 10) -> Array:
    """A smooth random field of about unit variance, at each point. The wavelength may differ by axis."""
    frequencies = (rng.normal(size=(count, points.shape[-1])) * 4 / np.asarray(wavelength)).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, count).astype(np.float32)
    return np.cos(points.astype(np.float32) @ frequencies.T + phases) @ np.full(count, (2 / count) ** 0.5, np.float32)


def crumpled(mesh: Mesh, depth_mm: float, wavelength_mm: float | Point, rng: Random) -> Mesh:
    """With folds or lumps, pushed in and out from its centre."""
    outward = mesh.vertices - mesh.vertices.mean(axis=0)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-6
    return replace(
        mesh, vertices=mesh.vertices + outward * depth_mm * waves(mesh.vertices, wavelength_mm, rng)[:, None]
    )
