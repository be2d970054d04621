"""One frame: dressed people in a room, seen by a sensor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.raster import render
from depthgate.geometry.rigid import compose, rotation, transform
from depthgate.scan import LANDMARKS, Truth
from depthgate.simulation import props, scenery, shells
from depthgate.simulation.meshes import Material, Mesh, Random
from depthgate.simulation.people import SimulatedPerson
from depthgate.simulation.sensors import Sensor

Occluder = Callable[[shells.Form, Random], list[Mesh]]
OCCLUDERS: dict[str, Occluder] = {
    "hand": props.hands,
    "scarf": shells.scarf,
    "hat": shells.hat,
    "glasses": props.glasses,
    "hair": shells.loose_hair,
    "mask": shells.face_mask,
    "object": props.held_object,
}


@dataclass(frozen=True, eq=False)
class Figure:
    """A person with an expression, hair and occluders, in the face frame. It can be posed again for each frame."""

    person: SimulatedPerson
    head: Mesh
    covers: list[Mesh]
    body_seed: int


@dataclass(frozen=True, eq=False)
class Rendering:
    """A scene as a perfect sensor would see it."""

    depth_mm: Array
    materials: Array
    truth: Truth

    def captured(self, sensor: Sensor, rng: Random) -> Frame:
        return sensor.capture(self.depth_mm, self.materials, rng)


def dress(
    person: SimulatedPerson, rng: Random, expression: str = "neutral", occluders: Sequence[str | Occluder] = ()
) -> Figure:
    head = Mesh(person.wearing(expression, rng), person.population.triangles, Material.HEAD)
    form = shells.Form(head)
    covers = shells.hair(form, np.random.default_rng(person.hair_seed), rng)
    for occluder in occluders:
        covers += (OCCLUDERS[occluder] if isinstance(occluder, str) else occluder)(form, rng)
    return Figure(person, head, covers, int(rng.integers(1 << 31)))


def facing_camera(position_mm: Array, yaw_deg: float = 0.0, pitch_deg: float = 0.0, roll_deg: float = 0.0) -> Array:
    """The pose of a face at a position, turned by these angles from looking straight into the camera."""
    x, y, z = position_mm
    towards = rotation(np.degrees(np.arctan2(x, z)), -np.degrees(np.arctan2(y, np.hypot(x, z))))
    return compose(towards @ rotation(yaw_deg, pitch_deg, roll_deg), position_mm)


def view_scene(
    figures: Sequence[tuple[Figure, Array]], sensor: Sensor, others: Sequence[Mesh] = (), bodies: bool = True
) -> Rendering:
    """Figures at their poses, among other meshes in the camera frame. The truth is about the first figure."""
    depth, materials = np.full(sensor.shape, np.inf, np.float32), np.zeros(sensor.shape, np.uint8)

    def draw(mesh: Mesh) -> Array:
        layer, owner = render(mesh.vertices, mesh.triangles, sensor.camera, sensor.shape)
        nearer = layer < depth
        np.copyto(depth, layer, where=nearer)
        materials[nearer] = mesh.material
        return owner

    face = np.zeros(sensor.shape, bool)
    for number, (figure, pose) in enumerate(figures):
        owner = draw(figure.head.moved(pose))
        if number == 0:
            face = (owner >= 0) & figure.person.face[owner]
            materials[face] = Material.FACE
        for cover in figure.covers:
            draw(cover.moved(pose))
        if bodies:
            draw(scenery.body(pose, np.random.default_rng(figure.body_seed)))
    for mesh in others:
        draw(mesh)
    depth[materials == Material.NOTHING] = np.nan
    skin = materials == Material.FACE
    if not figures:
        return Rendering(depth, materials, Truth(skin=skin))
    figure, pose = figures[0]
    landmarks = transform(pose, figure.head.vertices[figure.person.population.landmarks])
    occluded = 1 - skin.sum() / max(face.sum(), 1)
    occluder = (materials >= Material.COVER) | (face & ~skin)
    return Rendering(
        depth, materials, Truth(pose, dict(zip(LANDMARKS, landmarks, strict=True)), occluder, skin, occluded)
    )


def render_scene(
    figures: Sequence[tuple[Figure, Array]], sensor: Sensor, rng: Random, others: Sequence[Mesh] = ()
) -> tuple[Frame, Truth]:
    view = view_scene(figures, sensor, others)
    return view.captured(sensor, rng), view.truth
