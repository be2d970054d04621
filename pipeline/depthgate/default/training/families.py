"""What the matcher learns from: families of people who resemble one another, several registered scans of each.

Unrelated people are told apart too easily to teach anything, and the strangers who matter are look-alikes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.blocks import CHANNELS, SHAPE, blocks_of
from depthgate.default.training.scenes import any_figure, any_sensor, face_scene
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.scan import Scan
from depthgate.simulation.meshes import Material, Mesh, Random
from depthgate.simulation.people import Population, SimulatedPerson
from depthgate.simulation.scene import Figure, dress
from depthgate.simulation.sensors import SENSORS
from depthgate.stages import Face

PEOPLE, SCANS = 16, 6
TRUE_SHAPE, ENROLMENT, EXPRESSIVE = 0, 1, 2
"""Places among a person's scans. The first and third are flawless; those from the third on are probes."""
LEAST_PEOPLE = 4
_MOST_FAMILIES = 1000

Observe = Callable[[Frame], Face | None]
_LASER = SENSORS["laser"]
_FLAWLESS = replace(_LASER, camera=replace(_LASER.camera, fx=950, fy=950), noise_mm=(0.05, 0), bend_mm=0.02)


def blocks_or_nothing(face: Face | None) -> Array:
    """A failed registration is a face with nothing seen, which teaches nothing."""
    return (np.zeros(SHAPE) if face is None else blocks_of(face.layers)).astype(np.float16)


def simulated_family(population: Population, observe: Observe, rng: Random) -> list[Arrays]:
    spread = np.exp(rng.uniform(np.log(0.3), np.log(0.8)))
    centre = rng.standard_normal(population.code_size) * (1 - spread**2) ** 0.5 * rng.uniform(0.8, 1.3)
    # Some families differ mostly in the large modes, so that fine detail is not trusted to keep strangers out.
    fading = rng.uniform(0.4, 1.2) ** np.linspace(0, 1, population.code_size) ** 0.3
    site, blocks = any_sensor(rng), []
    for _ in range(PEOPLE):
        code = centre + spread * fading * rng.standard_normal(population.code_size)
        person = SimulatedPerson(population, code, int(rng.integers(1 << 31)))
        shots = [
            (Figure(person, Mesh(person.neutral, population.triangles, Material.HEAD), [], 0), _FLAWLESS, (3, 3, 2)),
            (dress(person, rng), site, (7, 7, 3)),
            (any_figure(person, rng, 0), _FLAWLESS, (13, 9, 5)),
        ]
        while len(shots) < SCANS:
            shots.append((any_figure(person, rng), site if rng.random() < 0.75 else any_sensor(rng), (18, 12, 7)))
        for figure, sensor, turn_deg in shots:
            blocks.append(blocks_or_nothing(observe(face_scene(figure, sensor, rng.normal(0, turn_deg), rng, 135)[0])))
    return [{"blocks": np.reshape(blocks, (PEOPLE, SCANS, *SHAPE)), "spread": np.array(spread, np.float32)}]


def families_of(scans: Iterable[Scan], observe: Observe, rng: Random) -> list[Arrays]:
    """Labelled scans dealt at random into families. Empty places, the true shape's too, have nothing seen."""
    by_person = defaultdict(list)
    for scan in scans:
        if (face := observe(scan.frame)) is not None:
            by_person[scan.person].append(blocks_or_nothing(face))
    people = [np.array(blocks) for blocks in by_person.values() if len(blocks) > 1]
    if len(people) < LEAST_PEOPLE:
        raise InputError(f"training needs {LEAST_PEOPLE} people with a face in two or more scans, not {len(people)}")
    families: list[Arrays] = []
    for _ in range(min(sum(map(len, people)) // PEOPLE + 1, _MOST_FAMILIES)):
        blocks = np.zeros((PEOPLE, SCANS, *SHAPE), np.float16)
        for place, number in enumerate(rng.permutation(len(people))[:PEOPLE]):
            chosen = rng.permutation(people[number])[: SCANS - ENROLMENT]
            seen = chosen[:, CHANNELS.index("seen")].sum(axis=(1, 2), dtype=float)
            blocks[place, ENROLMENT : ENROLMENT + len(chosen)] = chosen[np.argsort(-seen)]
        families.append({"blocks": blocks, "spread": np.array(0.7, np.float32)})
    return families
