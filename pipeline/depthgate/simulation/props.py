"""Things held or worn before the face: hands, objects and glasses. All are built in the face frame."""

from itertools import pairwise

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.rigid import compose, rotation
from depthgate.simulation.meshes import Material, Mesh, Random, blob, crumpled, join, lathe, limb, sheet
from depthgate.simulation.shells import Form

# Each finger's root on the palm, its lean in degrees when spread, its length and its radius.
_FINGERS = ((-30, -38, -22, 62, 7.8), (-11, -45, -8, 80, 8.8), (10, -47, 4, 87, 9.2), (30, -43, 17, 78, 9.2))


def hand_shape(rng: Random) -> Mesh:
    """A hand with its forearm, centred on the palm, fingers up and curling away from the camera."""
    spread, curl = rng.uniform(0, 1.2), rng.uniform(0, 22) if rng.random() < 0.8 else rng.uniform(30, 75)
    elbow = (rng.normal(0, 50), 290, rng.normal(0, 60))
    parts = [blob((43, 53, 14), roundness=0.65), limb((0, 58, 3), elbow, 25, 40, 10), blob((22, 32, 15), (26, 22, 5))]
    digits = [(x, y, lean * spread, length, radius) for x, y, lean, length, radius in _FINGERS]
    for x, y, lean, length, radius in [*digits, (32, 22, rng.uniform(15, 65), 85, 11.5)]:
        joint, bend = np.array([x, y, 0.0]), 0.0
        for share in (0.45, 0.3, 0.25):
            bend += curl * rng.uniform(0.6, 1.3)
            tip = joint + rotation(0, 0, lean) @ rotation(0, -bend, 0) @ (0, -length * share, 0)
            parts.append(limb(joint, tip, radius, 0.91 * radius))
            joint, radius = tip, 0.91 * radius
    whole = join(parts)
    size = rng.uniform(0.85, 1.12) * np.array([rng.choice([-1, 1]), 1, 1 if rng.random() < 0.75 else -1])
    return Mesh(whole.vertices * size, whole.triangles)


def object_shape(rng: Random) -> Mesh:
    """A cup, bottle, phone, book, ball or bundle of cloth."""
    kind, radius, half = rng.integers(6), rng.uniform(28, 46), rng.uniform(42, 70)
    if kind == 0:
        foot = radius * rng.uniform(0.7, 1)
        return lathe([half - 8, -half, -half, half, half], [foot - 3, radius - 3, radius, foot, 0])
    if kind == 1:
        return lathe([-half - 70, -half - 70, -half - 35, -half, half, half], [0, 14, 14, radius, radius, 0])
    if kind == 2:
        return blob((36, 74, 5), roundness=0.2).made_of(Material.DARK if rng.random() < 0.3 else Material.COVER)
    if kind == 3:
        return blob((rng.uniform(50, 95), rng.uniform(60, 120), rng.uniform(2, 18)), roundness=0.1)
    return crumpled(blob(rng.uniform(28, 58, 3), steps=21), 5.0 * (kind - 4), 40, rng)


def photograph(rng: Random) -> Mesh:
    """A life-size print, flat or bent about any line, as a spoof would be held."""
    y, x = np.mgrid[-140:141:7, -100:101:5].astype(float)
    angle = rng.normal(0, 0.4)
    across = x * np.cos(angle) + y * np.sin(angle)
    crease = rng.choice([0, rng.uniform(0, 0.6)]) * np.abs(across)
    bend = rng.choice([0, 1], p=[0.25, 0.75]) * across**2 / rng.uniform(130, 600) + y**2 * rng.uniform(0, 1 / 900)
    return sheet(np.stack([x, y, bend + crease], axis=-1))


def held_before(form: Form, thing: Mesh, turn: Array, rng: Random) -> Mesh:
    """Turned, put over some part of the face, and brought up to it until it touches or nearly so."""
    thing = thing.moved(compose(turn, (rng.normal(0, 35), rng.normal(30, 40), 0)))

    def cells(points: Array) -> Array:
        return np.clip(points[:, :2] // 12 + 16, 0, 31).astype(int) @ (1, 32)

    front = np.full(32 * 32, 70.0)
    np.minimum.at(front, cells(form.head.vertices[::3]), form.head.vertices[::3, 2])
    near = (np.abs(thing.vertices[:, :2]) < 110).all(axis=1)
    gaps = front[cells(thing.vertices[near])] - thing.vertices[near, 2]
    clearance = rng.uniform(-5, 5) if rng.random() < 0.5 else rng.exponential(45)
    return thing.moved(compose(np.eye(3), (0, 0, gaps.min(initial=40) - clearance)))


def hands(form: Form, rng: Random) -> list[Mesh]:
    turns = [rotation(*rng.normal(0, (18, 12, 50))) for _ in range(1 if rng.random() < 0.85 else 2)]
    return [held_before(form, hand_shape(rng), turn, rng) for turn in turns]


def held_object(form: Form, rng: Random) -> list[Mesh]:
    thing = held_before(form, object_shape(rng), rotation(*rng.normal(0, (20, 20, 55))), rng)
    if rng.random() < 0.5:
        return [thing]
    side = rng.choice([-1, 1])
    grip = thing.vertices.mean(axis=0) + np.array([side * 55, 45, -25])
    return [thing, hand_shape(rng).moved(compose(rotation(-side * 30, 0, -side * 50), grip))]


def glasses(form: Form, rng: Random) -> list[Mesh]:
    """Frames, with lenses that the sensor sees through, sees, or gets no light back from."""
    width, height, wire, roundness, level, wrap = rng.uniform((23, 14, 1, 0.5, -32, 350), (29, 25, 3.5, 1, -24, 1200))
    x, y, z = form.head.vertices.T
    front = z[(np.abs(x) < 40) & (y > -55) & (y < -28)].min() - rng.uniform(1, 7)
    angle = np.linspace(0, 2 * np.pi, 17)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    ring = np.sign(circle) * np.abs(circle) ** roundness * (width, height) + (width + 8, level)
    rim = np.column_stack([ring, front + ring[:, 0] ** 2 / wrap])
    path = [(0, level - 6, front), rim[9], *rim[10:], *rim[1:], (78, level - 4, 45), (80, level, 110)]
    frame = join([limb(a, b, wire, wire, 4) for a, b in pairwise(path)])
    meshes, lens = [frame], rng.choice([Material.NOTHING, Material.COVER, Material.DARK], p=[0.4, 0.35, 0.25])
    if lens != Material.NOTHING:
        meshes.append(sheet(np.stack([rim, 0 * rim + rim.mean(axis=0) - (0, 0, 3)])).made_of(Material(lens)))
    return meshes + [Mesh(mesh.vertices * (-1, 1, 1), mesh.triangles, mesh.material) for mesh in meshes]
