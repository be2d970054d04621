"""The door benchmark's people. No net was trained on them, and no constant fitted.

Their expressions come from muscles and a hinged jaw, a way of moving that neither training nor development has seen.
"""

from functools import cache

import numpy as np

from depthgate.geometry.grid import REFERENCE_LANDMARKS_MM
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import Cluster, draw_person
from depthgate.simulation.procedural import ProceduralHeads

# The right half of the face. A muscle pulls the skin round its insertion towards its origin on the bone.
# Each has an origin and an insertion (x, y, z), a reach, and a pull at full strength, in millimetres.
MUSCLES = {
    "zygomatic": ((58, -8, 35), (26, 38, 3), 24, 11),
    "risorius": ((62, 36, 45), (26, 39, 3), 17, 6),
    "levator": ((20, -16, 10), (12, 28, -9), 15, 5),
    "depressor": ((36, 76, 18), (24, 42, 2), 16, 5),
    "frontalis": ((32, -100, 20), (30, -55, 5), 27, 7),
    "corrugator": ((5, -40, -3), (26, -56, 4), 17, 5),
    "orbicularis oculi": ((34, -32, 8), (40, -8, 6), 19, 4),
    "orbicularis oris": ((0, 39, -30), (20, 39, -3), 18, 6),
}
ACTIONS = {
    "neutral": {},
    "smile": {"zygomatic": 1, "risorius": 0.4, "orbicularis oculi": 0.7},
    "laugh": {"zygomatic": 1, "risorius": 0.6, "orbicularis oculi": 1, "levator": 0.6, "jaw": 0.5},
    "talk": {"jaw": 0.45, "orbicularis oris": 0.5, "depressor": 0.3},
    "frown": {"corrugator": 1, "depressor": 0.9, "orbicularis oculi": 0.4},
    "surprise": {"frontalis": 1, "jaw": 0.5},
}
HINGE_MM, WIDEST_DEG = np.array([0, -5, 95]), 14.0


class Muscled:
    """Another population's heads, moved by muscles."""

    def __init__(self, base):
        self.neutral, self.code_size = base.neutral, base.code_size
        self.triangles, self.landmarks = base.triangles, base.landmarks
        usual = base.neutral(np.zeros(base.code_size))
        half, side = np.column_stack([np.hypot(usual[:, 0], 6), usual[:, 1:]]), np.tanh(usual[:, 0] / 8)
        self._motions = {}
        for name, (origin, insertion, reach_mm, pull_mm) in MUSCLES.items():
            way = np.subtract(origin, half)
            grip = np.cos(np.pi / 2 * np.minimum(np.linalg.norm(half - insertion, axis=1) / (2 * reach_mm), 1)) ** 2
            motion = pull_mm * grip[:, None] * way / np.maximum(np.linalg.norm(way, axis=1, keepdims=True), 15)
            along = (half - insertion) @ np.subtract(origin, insertion) / np.linalg.norm(np.subtract(origin, insertion))
            motion[:, 2] -= 0.5 * pull_mm * grip * np.clip(along / reach_mm, 0, 1)  # flesh bunches ahead of the pull
            self._motions[name] = motion * np.column_stack([side, 1 + 0 * side, 1 + 0 * side])
        _, y, z = (usual - HINGE_MM).T
        below = 1 / (1 + np.exp(np.clip((39 - usual[:, 1]) / (0.7 + 0.4 * np.maximum(half[:, 0] - 18, 0)), -50, 50)))
        self._motions["jaw"] = np.radians(WIDEST_DEG) * (below * (z < 0))[:, None] * np.column_stack([0 * y, -z, y])

    def expression(self, name, rng):
        strength = rng.uniform(0.4, 1.1)
        return sum(
            max(strength * ACTIONS[name].get(muscle, 0) * rng.uniform(0.6, 1.3) + rng.normal(0, 0.04), 0) * motion
            for muscle, motion in self._motions.items()
        )


class Morphed:
    """One head, pulled about at its landmarks and between them by as much as adults' landmarks vary (about 2 mm)."""

    REACHES = ((45, 2.0), (22, 2.0), (12, 1.3))
    """Each scale's reach and its pulls' deviation, in millimetres."""

    def __init__(self):
        base = load_heads()
        self.triangles, self.landmarks = base.triangles, base.landmarks
        self._head = base.neutral(np.random.default_rng(300).standard_normal(base.code_size))
        between = [(50, -5, 15), (42, 25, 12), (45, 60, 35), (0, -80, 5), (40, -80, 18), (0, 62, -2), (0, -15, -14)]
        handles = np.vstack([REFERENCE_LANDMARKS_MM[REFERENCE_LANDMARKS_MM[:, 0] >= 0], between])
        squares = np.square(np.column_stack([np.abs(self._head[:, 0]), self._head[:, 1:]])[:, None] - handles).sum(-1)
        grips = [(np.exp(-squares / reach**2), size) for reach, size in self.REACHES]
        self._grips = np.hstack([size * grip / np.sqrt(np.square(grip).sum(1).max()) for grip, size in grips])
        self.code_size = 3 * self._grips.shape[1] + 4

    def neutral(self, code):
        pull = self._grips @ code[4:].reshape(-1, 3)
        pull[:, 0] *= np.tanh(self._head[:, 0] / 15)
        return (self._head + pull) * np.exp(0.03 * code[0] + 0.02 * code[1:4])


SEEDS = {"morphed": 301, "sculpted": 302, "close-knit": 303, "packaged": 304}
"""The last are new people of the training kind. They serve to fill a gallery round a minority."""


@cache
def population(name):
    if name == "close-knit":
        heads = load_heads()
        return Muscled(Cluster(heads, 1.3 * np.random.default_rng(SEEDS[name]).standard_normal(heads.code_size), 0.6))
    return Muscled({"morphed": Morphed, "sculpted": ProceduralHeads, "packaged": load_heads}[name]())


def person(name, number):
    return draw_person(population(name), SEEDS[name], number)
