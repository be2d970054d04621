"""What the matcher learns from: sittings, each a few registered scans of one person."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.matching.blocks import SHAPE, blocks_of
from depthgate.scan import Scan
from depthgate.simulation.meshes import Random
from depthgate.simulation.people import Population
from depthgate.simulation.scene import dress
from depthgate.simulation.sensors import SENSORS
from depthgate.stages import Face
from depthgate.training.default.scenes import any_figure, any_person, any_sensor, face_scene

SCANS = 5
"""In a simulated sitting the first is flawless and neutral, and the second flawless with any expression."""
LEAST_PEOPLE = 4

Observe = Callable[[Frame], Face | None]
_LASER = SENSORS["laser"]
_FLAWLESS = replace(_LASER, camera=replace(_LASER.camera, fx=950, fy=950), noise_mm=(0.05, 0), bend_mm=0.02)


def blocks_or_nothing(face: Face | None) -> Array:
    """A failed registration is a face with nothing seen, which teaches nothing."""
    return (np.zeros(SHAPE) if face is None else blocks_of(face.layers)).astype(np.float16)


def simulated_sitting(population: Population, observe: Observe, rng: Random) -> list[Arrays]:
    person = any_person(population, rng, (0.7, 1.25))
    shots = [(dress(person, rng), _FLAWLESS, (4, 4, 3)), (any_figure(person, rng, 0), _FLAWLESS, (13, 9, 5))]
    shots += [(any_figure(person, rng), any_sensor(rng), (19, 13, 7)) for _ in range(SCANS - len(shots))]
    frames = [face_scene(figure, sensor, rng.normal(0, turn), rng, 140)[0] for figure, sensor, turn in shots]
    return [{"blocks": np.array([blocks_or_nothing(observe(frame)) for frame in frames])}]


def sittings_of(scans: Iterable[Scan], observe: Observe, rng: Random) -> list[Arrays]:
    """Each person's scans dealt at random into sittings. Empty places are filled with nothing seen."""
    by_person = defaultdict(list)
    for scan in scans:
        if (face := observe(scan.frame)) is not None:
            by_person[scan.person].append(blocks_or_nothing(face))
    people = [np.array(blocks) for blocks in by_person.values() if len(blocks) > 1]
    if len(people) < LEAST_PEOPLE:
        raise InputError(f"training needs {LEAST_PEOPLE} people with a face in two or more scans, not {len(people)}")
    dealt = [part for blocks in people for part in np.array_split(rng.permutation(blocks), -(-len(blocks) // SCANS))]
    return [{"blocks": np.pad(part, [(0, SCANS - len(part))] + [(0, 0)] * len(SHAPE))} for part in dealt]
