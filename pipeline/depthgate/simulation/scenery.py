"""Everything that is not a head: bodies, walls, furniture, and things that might be taken for a face."""

import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.rigid import compose, rotation
from depthgate.simulation.meshes import Material, Mesh, Random, blob, crumpled, join, limb, sheet
from depthgate.simulation.props import hand_shape, object_shape, photograph


def body(head_pose: Array, rng: Random) -> Mesh:
    """Neck, shoulders and chest in the camera frame. They follow only part of the head's turn."""
    width, depth, drop = rng.uniform((180, 90, 360), (240, 130, 395))
    parts = [
        limb((0, -20, 0), (0, 100, 5), rng.uniform(48, 60), rng.uniform(48, 60), 12),
        crumpled(blob((width, 310, depth), (0, drop, 0), 0.7, 25), rng.uniform(1, 5), 90, rng),
    ]
    if rng.random() < 0.5:
        parts.append(crumpled(blob((78, rng.uniform(20, 45), 78), (0, 70, 0), 0.6), 4, 50, rng))  # a collar
    yaw = np.degrees(np.arctan2(head_pose[0, 2], head_pose[2, 2])) * rng.uniform(0.2, 1)
    pivot = head_pose[:3] @ (0, 65, 98, 1)
    return join(parts).made_of(Material.SCENERY).moved(compose(rotation(yaw, *rng.normal(0, 5, 2)), pivot))


def decoy(rng: Random) -> Mesh:
    """Something of about a head's size that is not a face."""
    kind = rng.integers(6)
    if kind == 0:
        return hand_shape(rng).moved(compose(rotation(*rng.normal(0, (25, 20, 60))), (0, 0, 0)))
    if kind == 1:
        return photograph(rng)
    if kind == 2:
        thing = object_shape(rng)
        return Mesh(thing.vertices * rng.uniform(1, 2.2), thing.triangles)
    lump = blob(rng.uniform((60, 80, 60), (110, 140, 110)), (0, 0, 80), rng.uniform(0.5, 1.1), 29)
    return crumpled(lump, rng.uniform(0, 7), rng.uniform(35, 130), rng)


def room(behind_mm: Array, rng: Random, things: int = 8) -> Mesh:
    """A wall and clutter, all beyond a point."""
    distance = rng.uniform(150, 1400)
    y, x = np.mgrid[-2400:2401:300, -3000:3001:300].astype(float)
    parts = [sheet(np.stack([x, y, 0 * x], axis=-1)).moved(compose(rotation(*rng.normal(0, 8, 2)), (0, 0, distance)))]
    for _ in range(things):
        kind, place = rng.integers(4), (*rng.normal(0, (450, 350)), rng.uniform(150, distance + 100))
        if kind == 0:
            thing = decoy(rng)
        elif kind == 1:
            thing = limb((0, -500, 0), (0, 500, 0), rng.uniform(8, 60), rng.uniform(8, 60), 8)
        else:
            thing = blob(rng.uniform((30, 10, 20), (300, 300, 130)), roundness=rng.choice([0.05, 0.15, 0.6]), steps=9)
        parts.append(thing.moved(compose(rotation(*rng.normal(0, (25, 8, 15))), np.array(place))))
    return join(parts).made_of(Material.SCENERY).moved(compose(np.eye(3), behind_mm))


def furniture(behind_mm: Array, rng: Random) -> Mesh:
    """Beyond a point: a floor or table top, a row of shelves or rails, a plant, or a large box."""
    kind = rng.integers(4)
    if kind == 0:
        parts = [blob((rng.uniform(300, 2000), 15, rng.uniform(200, 600)), (0, rng.uniform(100, 800), 300), 0.05, 9)]
    elif kind == 1:
        size, gap = rng.uniform((100, 5, 10), (500, 40, 130)), rng.uniform(60, 260)
        parts = [blob(size, (0, gap * (row - 3), 0), 0.05, 9) for row in range(7)]
    elif kind == 2:
        leaves = [blob(rng.uniform((20, 20, 3), (70, 110, 15)), steps=7) for _ in range(20)]
        parts = [leaf.moved(compose(rotation(*rng.normal(0, 45, 3)), rng.normal(0, (120, 250, 80)))) for leaf in leaves]
    else:
        parts = [blob(rng.uniform((60, 100, 50), (400, 600, 250)), roundness=0.05, steps=9)]
    turn = rotation(*rng.normal(0, (25, 12, 5))) @ rotation(0, 0, 90 * (kind == 1 and rng.random() < 0.5))
    place = behind_mm + np.array([*rng.normal(0, (450, 250)), rng.uniform(200, 900)])
    return join(parts).made_of(Material.SCENERY).moved(compose(turn, place))
