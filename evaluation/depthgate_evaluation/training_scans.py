"""Simulated training data for the papers' methods, from the same varied scenes that the default method learns from."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from depthgate.default.training.scenes import Restless, any_figure, any_person, any_sensor, face_scene, faceless_scene
from depthgate.scan import Scan
from depthgate.simulation.heads import load_heads
from depthgate.simulation.meshes import Mesh
from depthgate.simulation.people import SimulatedPerson
from depthgate.simulation.scene import dress

SCANS_EACH = 7
FACELESS_SHARE = 0.3
_RADIUS_MM = 150.0
_PEOPLE, _HEADS, _SCENES = range(10, 13)
"""Streams of random numbers, apart from those of `simulate` and of the default method's training."""


class TrainingScenes:
    def __init__(self, head_model: Path | None, seed: int) -> None:
        self.population, self.seed = Restless(load_heads(head_model)), seed

    def _person(self, stream: int, number: int) -> tuple[SimulatedPerson, np.random.Generator]:
        rng = np.random.default_rng([self.seed, stream, number, 1])
        return any_person(self.population, rng), rng

    def scans(self, people: int) -> Iterator[Scan]:
        """For each person, a clear and neutral scan, and then any; most are by the same sensor."""
        for number in range(people):
            person, rng = self._person(_PEOPLE, number)
            site, name = any_sensor(rng), f"trainee-{number + 1}"
            frame, truth = face_scene(dress(person, rng), site, rng.normal(0, (5, 5, 3)), rng, _RADIUS_MM)
            yield Scan(frame, name, "gallery", "neutral", truth)
            for _ in range(SCANS_EACH - 1):
                figure, sensor = any_figure(person, rng), site if rng.random() < 0.75 else any_sensor(rng)
                frame, truth = face_scene(figure, sensor, rng.normal(0, (14, 9, 5)), rng, _RADIUS_MM)
                yield Scan(frame, name, "probe", "", truth)

    def heads(self, count: int) -> Iterator[Mesh]:
        """In the face frame, most with an expression."""
        for number in range(count):
            person, rng = self._person(_HEADS, number)
            yield any_figure(person, rng, 0).head

    def scenes(self, count: int) -> Iterator[Scan]:
        """Most have a face, which is usually covered. The others have no truth."""
        for number in range(count):
            person, rng = self._person(_SCENES, number)
            if rng.random() < FACELESS_SHARE:
                yield Scan(faceless_scene(self.population, rng, _RADIUS_MM)[0], "")
            else:
                figure, angles = any_figure(person, rng, 0.8), rng.normal(0, (18, 11, 6))
                frame, truth = face_scene(figure, any_sensor(rng), angles, rng, _RADIUS_MM)
                yield Scan(frame, "", truth=truth)
