"""A checkpoint: enrolled people and strangers take turns to walk up to one sensor, stand there and leave."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.geometry.rigid import compose
from depthgate.simulation import scenery
from depthgate.simulation.dataset import MIN_OCCLUDED, Shot, person_name, take
from depthgate.simulation.people import Population, draw_person
from depthgate.simulation.scene import Figure, dress, facing_camera, render_scene, view_scene
from depthgate.simulation.sensors import SENSORS, Sensor

WALK_S, STAND_S, EMPTY_S = 0.7, 1.5, 1.0
VISIT_S = WALK_S + STAND_S + EMPTY_S
FROM_MM, STOP_MM = 1100.0, 620.0
FIELD_RADIUS_MM = 210.0
"""The middle of the sensor's image, which is quick enough to simulate live."""
MAX_OCCLUDED = 0.5
COVERS = (("hand",), ("scarf",), (), ("glasses",), ("hat",), ("mask",), ("hat", "glasses"), ("object",), ("hair",))
STRANGER_EVERY = 4
FOLLOWER_OFFSET_MM = np.array([260.0, -20.0, 520.0])

Manner = Literal["alone", "followed", "swaps in", "turned away"]
"""A follower keeps close behind and leaves with the visitor. A swap takes place between two frames."""
MANNERS: tuple[Manner, ...] = ("alone", "followed", "alone", "swaps in", "alone")
TURNED_AWAY_EVERY = 25


@dataclass(frozen=True)
class Visit:
    number: int
    person: int
    enrolled: bool
    occluders: tuple[str, ...]
    manner: Manner = "alone"

    @property
    def name(self) -> str:
        return person_name(self.person)


class Checkpoint:
    """The same arguments give the same visits in any process, so a time is enough to tell who was there."""

    def __init__(
        self,
        population: Population,
        seed: int = 0,
        enrolled: int = 8,
        sensor: str | Sensor = "tof",
        eventful: bool = False,
    ) -> None:
        """An eventful checkpoint also has followers, swaps, people who show no face, and more clear faces.

        Of a sensor that is given by name, only the middle of the image is simulated.
        """
        self._eventful = eventful
        self._population, self._seed, self._enrolled = population, seed, enrolled
        self._sensor = self._whole_sensor = SENSORS[sensor] if isinstance(sensor, str) else sensor
        if isinstance(sensor, str):
            self._sensor = self._whole_sensor.window(np.array([0, 0, STOP_MM]), FIELD_RADIUS_MM)
        self._room = scenery.room(np.array([0, 0, FROM_MM + 400]), np.random.default_rng([seed, 0, 1]))

    def enrolment(self, number: int, scans: int) -> Iterator[Frame]:
        """One of the enrolled, uncovered, at the place where visitors stand."""
        person, rng = draw_person(self._population, self._seed, number), np.random.default_rng([self._seed, number, 2])
        sensor = replace(self._whole_sensor, distance_mm=(STOP_MM - 50, STOP_MM + 50))
        for _ in range(scans):
            yaw, pitch, roll = rng.normal(0, (7, 4, 2))
            yield take(person, Shot(sensor, angles_deg=(yaw, pitch, roll)), rng).frame

    def visit(self, number: int) -> Visit:
        strangers, place = divmod(number + 1, STRANGER_EVERY)
        person = (number - strangers) % self._enrolled if place else self._enrolled + strangers - 1
        covers = COVERS[number % len(COVERS)]
        if not self._eventful:
            return Visit(number, person, bool(place), covers)
        manner = MANNERS[number % len(MANNERS)] if (number + 1) % TURNED_AWAY_EVERY else "turned away"
        return Visit(number, person, bool(place), () if number % 7 % 2 else covers, manner)

    def visit_at(self, time_s: float) -> Visit:
        return self.visit(int((time_s + EMPTY_S / 2) // VISIT_S))

    def frames(self, fps: float, visits: int | None = None) -> Iterator[tuple[float, Frame]]:
        """Each with its time, for so many visits or without end."""
        for number in count() if visits is None else range(visits):
            visit, rng = self.visit(number), np.random.default_rng([self._seed, number, 3])
            figures = [(self._figure(visit), np.zeros(3))]
            if visit.manner == "followed":
                follower = draw_person(self._population, self._seed, (visit.person + 1) % self._enrolled)
                figures.append((dress(follower, rng), FOLLOWER_OFFSET_MM))
            stays = self.visit(number + 1).manner == "swaps in"
            for time_s in np.arange(0, VISIT_S - 1e-6, 1 / fps).tolist():
                pose = self._pose(visit, time_s)
                present = [(figure, compose(np.eye(3), offset) @ pose) for figure, offset in figures]
                present = present if stays or time_s < WALK_S + STAND_S else []
                yield number * VISIT_S + time_s, render_scene(present, self._sensor, rng, [self._room])[0]

    def portrait(self, visit: Visit) -> tuple[Frame, Array]:
        """The visitor standing at the sensor, and where their nose is."""
        standing = self._figure(visit), self._pose(visit, WALK_S)
        frame, truth = render_scene([standing], self._sensor, np.random.default_rng(visit.number))
        return frame, truth.landmarks_mm["nose_tip"]

    def _figure(self, visit: Visit) -> Figure:
        person = draw_person(self._population, self._seed, visit.person)
        rng = np.random.default_rng([self._seed, visit.number, 4])
        for _ in range(20):
            figure = dress(person, rng, "neutral", visit.occluders)
            truth = view_scene([(figure, self._pose(visit, WALK_S))], self._sensor, bodies=False).truth
            if not visit.occluders or MIN_OCCLUDED <= (truth.occluded or 0) <= MAX_OCCLUDED:
                break
        return figure

    def _pose(self, visit: Visit, time_s: float) -> Array:
        rng = np.random.default_rng([self._seed, visit.number, 5])
        to_go = 0.0 if visit.manner == "swaps in" else max(0.0, 1 - time_s / WALK_S) ** 1.5
        stop = rng.uniform((-25, -20, STOP_MM - 30), (25, 20, STOP_MM + 60))
        start = rng.uniform((-120, -30, FROM_MM), (120, 30, FROM_MM))
        sway = np.sin(rng.uniform(1.5, 3.5, 3) * time_s + rng.uniform(0, 2 * np.pi, 3))
        yaw, pitch, roll = sway * (9, 5, 3) + (180 * (visit.manner == "turned away"), 0, 0)
        return facing_camera(stop + to_go * (start - stop) + 6 * sway, yaw, pitch, roll)
