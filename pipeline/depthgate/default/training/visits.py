"""What the matcher learns from: a few frames of one visit, beside the same person's true shape."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.default.matching.blocks import CHANNELS, blocks_of
from depthgate.default.training.scenes import any_figure, any_person, any_place, any_sensor
from depthgate.errors import InputError
from depthgate.frame import Frame
from depthgate.scan import Scan
from depthgate.simulation.meshes import Material, Mesh, Random
from depthgate.simulation.people import EXPRESSIONS, Population, SimulatedPerson
from depthgate.simulation.scene import Figure, facing_camera, view_scene
from depthgate.simulation.sensors import Sensor
from depthgate.stages import Face

Follow = Callable[[Frame, Face | None], Face | None]

LEAST_PEOPLE = 4
_VISITS, _FRAMES = 4, 3
_OTHER_SENSOR_SHARE = 0.1
_WINDOW_RADIUS_MM = 125.0


def followed(frames: Iterable[Frame], follow: Follow) -> list[Array]:
    """The blocks of each frame in which the face is found."""
    blocks, face = [], None
    for frame in frames:
        if (face := follow(frame, face)) is not None:
            blocks.append(blocks_of(face.layers))
    return blocks


def simulated_visits(population: Population, follow: Follow, rng: Random) -> list[Arrays]:
    """One person's, mostly to one door."""
    person, sensor = any_person(population, rng, (0.6, 1.3)), any_sensor(rng)
    usual_mm = rng.uniform(*sensor.distance_mm)
    sensor = replace(sensor, distance_mm=(0.85 * usual_mm, 1.15 * usual_mm))
    true = followed([_flawless(person, sensor, rng)], follow)
    sensors = [any_sensor(rng) if rng.random() < _OTHER_SENSOR_SHARE else sensor for _ in range(_VISITS)]
    visits = (followed(_visit(person, each, rng), follow) for each in sensors)
    return [_example(blocks, true) for blocks in visits if true and len(blocks) == _FRAMES]


def visits_of(scans: Iterable[Scan], follow: Follow) -> list[Arrays]:
    """Each labelled scan as a visit, with the same person's other scans for their true shape."""
    by_person: dict[str | None, list[Array]] = defaultdict(list)
    for scan in scans:
        by_person[scan.person] += followed([scan.frame], follow)
    people = [own for own in by_person.values() if len(own) > 1]
    if len(people) < LEAST_PEOPLE:
        raise InputError(f"training needs {LEAST_PEOPLE} people with a face in two or more scans, not {len(people)}")
    return [_example([own[i]] * _FRAMES, own[:i] + own[i + 1 :]) for own in people for i in range(len(own))]


def _example(blocks: Sequence[Array], truths: Sequence[Array]) -> Arrays:
    fitted, residual, seen = (np.array(truths)[:, CHANNELS.index(name)] for name in ("fitted", "residual", "seen"))
    true_mm = np.average(fitted + residual, axis=0, weights=seen + 1e-3)
    return {"blocks": np.array(blocks, np.float16), "true_mm": true_mm.astype(np.float16)}


def _flawless(person: SimulatedPerson, sensor: Sensor, rng: Random) -> Frame:
    """Without noise, but with the sensor's blur and bias, which an enrolment shares with every later visit."""
    place = np.array([0, 0, np.mean(sensor.distance_mm)])
    sensor = replace(sensor, unit_mm=0.05, noise_mm=(0, 0), bend_mm=0, step_mm=0, spikes=0, baseline_mm=0)
    sensor = replace(sensor, reach_mm=3000, grazing_deg=89).window(place, _WINDOW_RADIUS_MM)
    figure = Figure(person, Mesh(person.neutral, person.population.triangles, Material.HEAD), [], 0)
    return view_scene([(figure, facing_camera(place))], sensor, bodies=False).captured(sensor, rng)


def _visit(person: SimulatedPerson, sensor: Sensor, rng: Random) -> Iterator[Frame]:
    """They stand almost still, sway, or turn about. An expression is held, comes and goes, or gives way to others."""
    enrolling, talking = rng.random() < 0.1, rng.random() < 0.25
    figure, place = any_figure(person, rng, 0.05 if enrolling else 0.6), any_place(sensor, rng)
    sensor = replace(sensor, fixed_share=np.clip(rng.normal(sensor.fixed_share, 0.2), 0, 0.95))
    sensor = sensor.window(place, _WINDOW_RADIUS_MM).steady(rng)
    angles = rng.normal(0, (13, 9, 5)) * rng.uniform(0.3, 1.4) * (not enrolling)
    sway = rng.uniform(2, 4) if enrolling else rng.lognormal(0, 0.7)
    for _ in range(_FRAMES):
        vertices = figure.head.vertices
        if enrolling:
            vertices = person.wearing(str(rng.choice(EXPRESSIONS[:4], p=(0.65, 0.15, 0.05, 0.15))), rng)
        elif talking:
            vertices = person.neutral + rng.uniform(0.1, 1.2) * (vertices - person.neutral)
        turned = rng.normal(angles, sway * np.array([4, 2.5, 1]))
        pose = facing_camera(place + rng.normal(0, min(4 * sway, 6), 3), *turned)
        posed = replace(figure, head=replace(figure.head, vertices=vertices))
        yield view_scene([(posed, pose)], sensor, bodies=False).captured(sensor, rng)
