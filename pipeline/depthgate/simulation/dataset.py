"""Labelled sets of simulated scans."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from depthgate.errors import InputError
from depthgate.geometry.rigid import compose, rotation
from depthgate.scan import Scan
from depthgate.simulation import scenery
from depthgate.simulation.meshes import Random
from depthgate.simulation.people import EXPRESSIONS, Population, SimulatedPerson, draw_person
from depthgate.simulation.scene import OCCLUDERS, Occluder, dress, facing_camera, view_scene
from depthgate.simulation.sensors import SENSORS, Sensor

MAX_OCCLUDED = 0.8
MIN_OCCLUDED = 0.04
WINDOW_RADIUS_MM = 165.0


@dataclass(frozen=True)
class Shot:
    """How one scan is taken."""

    sensor: Sensor
    expression: str = "neutral"
    occluders: tuple[str | Occluder, ...] = ()
    angles_deg: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Yaw, pitch and roll, from looking into the camera."""
    whole_frame: bool = False
    """The sensor's full image with a room behind, not only the pixels around the head."""

    @property
    def condition(self) -> str:
        if self.occluders:
            return "+".join(name if isinstance(name, str) else "other" for name in self.occluders)
        if max(map(abs, self.angles_deg[:2])) > 20:
            return "pose"
        return "neutral" if self.expression == "neutral" else "expression"


@dataclass(frozen=True)
class Plan:
    """Each person gets neutral, frontal `gallery` scans and then probes, which take the sensors in turn."""

    people: int = 10
    probes: int = 8
    gallery: int = 1
    sensors: tuple[str, ...] = ("tof",)
    gallery_sensor: str | None = None
    """By default the first of `sensors`."""
    occluders: tuple[str, ...] = tuple(OCCLUDERS)
    occluded_share: float = 0.5
    """Of the probes."""
    expressions: tuple[str, ...] = EXPRESSIONS
    max_yaw_deg: float = 30.0
    whole_frames: bool = False
    seed: int = 0
    """Different seeds give different people."""

    def __post_init__(self) -> None:
        sensors = (*self.sensors, *([self.gallery_sensor] if self.gallery_sensor else []))
        choices = ("sensor", sensors, SENSORS), ("occluder", self.occluders, OCCLUDERS)
        for kind, chosen, known in (*choices, ("expression", self.expressions, EXPRESSIONS)):
            if unknown := [name for name in chosen if name not in known]:
                raise InputError(f"there is no {kind} {unknown[0]!r}; choose from {', '.join(known)}")
        if self.people < 1 or min(self.probes, self.gallery, self.seed) < 0 or not (self.sensors and self.expressions):
            raise InputError("a plan needs a person, a sensor and an expression, and no count or seed below 0")

    @property
    def scans(self) -> int:
        return self.people * (self.gallery + self.probes)


def person_name(number: int) -> str:
    return f"sim-{number + 1:04d}"


def take(person: SimulatedPerson, shot: Shot, rng: Random, name: str = "", role: str = "probe") -> Scan:
    return next(film(person, shot, rng, name, role))


def film(
    person: SimulatedPerson, shot: Shot, rng: Random, name: str = "", role: str = "probe", sway: float = 1.0
) -> Iterator[Scan]:
    """Scans without end, in which the head sways but the expression and the occluder stay.

    An occluder is placed again until it covers some of the face, but not too much.
    """
    camera, (rows, columns) = shot.sensor.camera, shot.sensor.shape
    distance = rng.uniform(*shot.sensor.distance_mm)
    leeway = np.maximum(np.array([columns, rows]) / 2 * distance / camera.fx - 150, 0) * 0.6
    position = np.array([*rng.uniform(-leeway, leeway), distance])
    pose = facing_camera(position, *shot.angles_deg)
    sensor = shot.sensor if shot.whole_frame else shot.sensor.window(position, WINDOW_RADIUS_MM)
    sensor = sensor.steady(rng)
    room = scenery.room(position + np.array([0, 0, 250]), rng, 8 if shot.whole_frame else 1)
    for _ in range(20):
        figure = dress(person, rng, shot.expression, shot.occluders)
        view = view_scene([(figure, pose)], sensor, [room])
        if not shot.occluders or MIN_OCCLUDED <= (view.truth.occluded or 0) <= MAX_OCCLUDED:
            break
    while True:
        yield Scan(view.captured(sensor, rng), name, role, shot.condition, view.truth)
        if sway:
            swayed = compose(rotation(*rng.normal(0, (4 * sway, 3 * sway, 1.5 * sway))), rng.normal(0, 8 * sway, 3))
            view = view_scene([(figure, pose @ swayed)], sensor, [room])


def planned_shot(plan: Plan, number: int, rng: Random) -> Shot:
    """The shot for one of a person's scans; the gallery's come first."""
    if number < plan.gallery:
        yaw, pitch, roll = rng.normal(0, (4, 4, 2))
        sensor = SENSORS[plan.gallery_sensor or plan.sensors[0]]
        return Shot(sensor, angles_deg=(yaw, pitch, roll), whole_frame=plan.whole_frames)
    sensor = SENSORS[plan.sensors[(number - plan.gallery) % len(plan.sensors)]]
    neutral = "neutral" in plan.expressions and rng.random() < 0.4
    expression = "neutral" if neutral else str(rng.choice(plan.expressions))
    occluders = (str(rng.choice(plan.occluders)),) if plan.occluders and rng.random() < plan.occluded_share else ()
    yaw, pitch, roll = rng.triangular(-1, 0, 1, 3) * np.minimum(
        plan.max_yaw_deg * np.array([1, 0.6, 0.4]), (90, 25, 15)
    )
    return Shot(sensor, expression, occluders, (yaw, pitch, roll), plan.whole_frames)


def simulate_person(population: Population, plan: Plan, number: int) -> Iterator[Scan]:
    """One person's scans. They depend on nobody else's, so people can be simulated in any order or in parallel."""
    person = draw_person(population, plan.seed, number)
    for i in range(plan.gallery + plan.probes):
        rng = np.random.default_rng([plan.seed, number, 1 + i])
        role = "gallery" if i < plan.gallery else "probe"
        yield take(person, planned_shot(plan, i, rng), rng, person_name(number), role)


def simulate(population: Population, plan: Plan) -> Iterator[Scan]:
    for number in range(plan.people):
        yield from simulate_person(population, plan, number)
