"""A door's two kinds of visit: a guided enrolment on one day, and a walk-up on another."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.simulation.dataset import MIN_OCCLUDED
from depthgate.simulation.meshes import Material, Mesh, Random, waves
from depthgate.simulation.people import SimulatedPerson
from depthgate.simulation.scene import OCCLUDERS, Figure, dress, facing_camera, view_scene
from depthgate.simulation.sensors import SENSORS, Sensor

STANDING_MM = {"tof": (550, 750), "stereo": (500, 700), "structured-light": (550, 750), "laser": (1350, 1600)}
"""Where people stand at each kind of sensor. The simulated laser scanner is treated as a camera."""
WALK_S, WALK_MM = 0.4, 200.0
"""The last step up to the sensor, which is where an approach begins."""
MAX_OCCLUDED = 0.5
EXPRESSIONS = {"neutral": 0.55, "smile": 0.17, "talk": 0.17, "laugh": 0.05, "frown": 0.03, "surprise": 0.03}
"""The share of walk-ups with each. Talk comes and goes with the syllables; the others are held throughout."""
GUIDED = (
    *(("neutral", angles) for angles in ((0, 0), (-18, 0), (18, 0), (0, -12), (0, 12), (0, 0))),
    *(("smile", (0, 0)),) * 2,
    *(("talk", (0, 0)),) * 2,
    *(("neutral", angles) for angles in ((-10, -6), (10, 6), (-10, 6), (10, -6))),
    ("smile", (8, 0)),
    ("talk", (-8, 0)),
)
"""The views of a guided enrolment: an expression, and yaw and pitch in degrees."""
_WINDOW_RADIUS_MM = 135.0
_DAY_MM, _FULLNESS_MM = 0.3, 0.7
"""From one day to another: a slow shift of the whole face, and a change in the fullness of the cheeks."""


def enrolment(person: SimulatedPerson, kind: str, rng: Random) -> Iterator[Frame]:
    """One frame for each of GUIDED, from that kind of sensor."""
    place, figure, today = _place(kind, rng), dress(person, rng), _today(person, rng)
    window = SENSORS[kind].window(place, _WINDOW_RADIUS_MM).steady(rng)
    for expression, angles in GUIDED:
        pose = facing_camera(place + rng.normal(0, 5, 3), *rng.normal((*angles, 0), (4, 3, 2)))
        yield _seen(figure, person.wearing(expression, rng) + today, pose, window, rng)


def walk_up(
    person: SimulatedPerson, kind: str, covered: bool, fps: float, rng: Random
) -> Iterator[tuple[float, Frame]]:
    """Frames without end, each with its time. They come closer, and then stand swaying."""
    place, today, angles = _place(kind, rng), _today(person, rng), rng.normal(0, (8, 6, 3))
    window = SENSORS[kind].window(place, _WINDOW_RADIUS_MM).steady(rng)
    expression = str(rng.choice(list(EXPRESSIONS), p=list(EXPRESSIONS.values())))
    figure = _dressed(person, expression, covered, facing_camera(place, *angles), window, rng)
    motion, rates, phases = figure.head.vertices - person.neutral, rng.uniform(1, 3, 6), rng.uniform(0, 2 * np.pi, 6)
    for time_s in count(0, 1 / fps):
        sway = np.sin(rates * time_s + phases)
        nearing = 1 + WALK_MM / place[2] * max(0.0, 1 - time_s / WALK_S) ** 1.5
        pose = facing_camera(place * nearing + 6 * sway[:3], *(angles + sway[3:] * (5, 3, 2)))
        strength = rng.uniform(0.1, 1.2) if expression == "talk" else 1
        yield time_s, _seen(figure, person.neutral + today + strength * motion, pose, window, rng)


def _place(kind: str, rng: Random) -> Array:
    return np.array([*rng.normal(0, (0.06, 0.08)), 1]) * rng.uniform(*STANDING_MM[kind])


def _today(person: SimulatedPerson, rng: Random) -> Array:
    """How each vertex differs today from the person's usual face."""
    x, y, _ = person.neutral.T
    cheeks = np.exp(-(((np.abs(x) - 48) / 26) ** 2) - ((y - 30) / 38) ** 2)
    outward = np.column_stack([0.7 * np.sign(x), 0 * x, -0.7 + 0 * x])
    shift = np.column_stack([waves(person.neutral, 150, rng, 4) for _ in range(3)])
    return _DAY_MM * shift + rng.normal(0, _FULLNESS_MM) * cheeks[:, None] * outward


def _dressed(
    person: SimulatedPerson, expression: str, covered: bool, pose: Array, sensor: Sensor, rng: Random
) -> Figure:
    """An occluder is chosen and placed again until it covers some of the face, and at most half."""
    while True:
        figure = dress(person, rng, expression, [str(rng.choice(list(OCCLUDERS)))] if covered else [])
        if not covered:
            return figure
        if MIN_OCCLUDED <= (view_scene([(figure, pose)], sensor, bodies=False).truth.occluded or 0) <= MAX_OCCLUDED:
            return figure


def _seen(figure: Figure, vertices: Array, pose: Array, sensor: Sensor, rng: Random) -> Frame:
    figure = replace(figure, head=Mesh(vertices, figure.head.triangles, Material.HEAD))
    return view_scene([(figure, pose)], sensor, bodies=False).captured(sensor, rng)
