"""People and rigid replicas at a door with the movement challenge. Each reacts to the prompt to smile."""

from dataclasses import replace
from typing import Literal

import numpy as np

from depthgate.frame import Frame
from depthgate.simulation.door import STANDING_MM
from depthgate.simulation.meshes import Material, Mesh, Random
from depthgate.simulation.people import SimulatedPerson
from depthgate.simulation.scene import dress, facing_camera, view_scene
from depthgate.simulation.sensors import SENSORS

Reaction = Literal["smiles", "is still", "is turned", "is covered", "is swapped"]
"""The first is a person's. The rest are what is done with a rigid replica, whose shape is exactly the person's:
nothing; it is turned and pushed; a hand or an object comes before it; or, between two frames, a stranger's smiling face
takes its place."""
REACTION_S, ONSET_S = (0.35, 1.0), 0.3
_WINDOW_RADIUS_MM = 150.0


class Challenged:
    def __init__(
        self, person: SimulatedPerson, stranger: SimulatedPerson, reaction: Reaction, kind: str, rng: Random
    ) -> None:
        self._reaction, self._rng, self._delay_s = reaction, rng, rng.uniform(*REACTION_S)
        self._place = np.array([*rng.normal(0, (0.06, 0.08)), 1]) * rng.uniform(*STANDING_MM[kind])
        self._sensor = SENSORS[kind].window(self._place, _WINDOW_RADIUS_MM).steady(rng)
        self._angles, self._rates, self._phases = rng.normal(0, (8, 6, 3)), rng.uniform(1, 3, 6), rng.uniform(0, 7, 6)
        self._turn, self._push = rng.normal(0, (14, 10, 6)), rng.normal(0, 0.08)
        self._before = self._after = dress(person, rng)
        if reaction == "smiles":
            self._after = dress(person, rng, "smile")
        elif reaction == "is swapped":
            self._after = dress(stranger, rng, "smile")
        elif reaction == "is covered":
            covered = dress(person, rng, occluders=[str(rng.choice(["hand", "object"]))])
            self._after = replace(covered, head=self._before.head)
        self._asked_s: float | None = None

    def frame(self, time_s: float, asked: bool) -> Frame:
        """`asked`: the prompt to smile is showing."""
        self._asked_s = None if not asked else time_s if self._asked_s is None else self._asked_s
        done = (
            0.0 if self._asked_s is None else float(np.clip((time_s - self._asked_s - self._delay_s) / ONSET_S, 0, 1))
        )
        figure, head = self._after if done else self._before, self._before.head
        if self._reaction == "smiles":
            vertices = head.vertices + done * (self._after.head.vertices - head.vertices)
            figure = replace(self._before, head=Mesh(vertices, head.triangles, Material.HEAD))
        moved, sway = done * (self._reaction == "is turned"), np.sin(self._rates * time_s + self._phases)
        angles = self._angles + moved * self._turn + sway[3:] * (5, 3, 2)
        pose = facing_camera(self._place * (1 + moved * self._push) + 6 * sway[:3], *angles)
        return view_scene([(figure, pose)], self._sensor, bodies=False).captured(self._sensor, self._rng)
