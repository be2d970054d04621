"""A plug-in method and camera small enough to test the daemon with. A "face" is a square tile of bumps.

The frame's top left pixel can order a fault. A model file is JSON: `scale`, and `blind_to`, a person's number.
"""

import json
import os
import signal
import time
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from depthgate.frame import Camera, Frame
from depthgate.stages import Face, Method, Scores

SIDE, TILE, WALL_MM, FACE_MM = 64, 12, 3000, 700
CAMERA = Camera(100, 100, 31.5, 31.5)
CRASH, HANG, RAISE, SLOW = 9001, 9002, 9003, 9004


def bumps(person):
    return np.random.default_rng(person).integers(-30, 30, (TILE, TILE))


def frame_of(person, shot=0, left=26, fault=None):
    """`person` is a number, or None for an empty scene."""
    depth = WALL_MM + np.random.default_rng([shot, 1]).integers(-1, 2, (SIDE, SIDE))
    if person is not None:
        depth[26 : 26 + TILE, left : left + TILE] += FACE_MM - WALL_MM + bumps(person)
    depth[0, 0] = fault or WALL_MM
    return Frame(depth.astype(np.uint16), CAMERA)


@dataclass
class Stages:
    scale: float = 1.0
    blind_to: int | None = None
    gives = frozenset({"surface"})
    needs = frozenset({"surface"})

    def register(self, frame, zone, start=None):
        fault = frame.depth[0, 0]
        if fault == CRASH:
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == RAISE:
            raise ZeroDivisionError("as ordered")
        time.sleep({HANG: 3600, SLOW: 0.2}.get(fault, 0))
        depth = frame.depth_mm()
        rows, columns = np.nonzero(depth < FACE_MM + 100)
        if len(rows) != TILE * TILE:
            return None
        surface = depth[rows, columns] - FACE_MM
        if self.blind_to is not None and np.abs(surface - bumps(self.blind_to).ravel()).max() < 5:
            return None
        pose = np.eye(4)
        pose[:3, 3] = frame.camera.unproject(columns.mean(), rows.mean(), np.float64(FACE_MM))
        return Face(pose, pose[:3, 3].copy(), {"surface": surface * self.scale}) if zone.holds(pose[:3, 3]) else None

    def mask(self, face):
        return replace(face, occluded=0.125)

    def describe(self, face):
        return {"mean": face.layers["surface"], "count": np.array(1)}

    def fuse(self, earlier, later):
        if self._distance(earlier["mean"], later["mean"]) > 5:
            return None
        total = earlier["count"] + later["count"]
        return {"mean": earlier["mean"] + (later["mean"] - earlier["mean"]) / np.float32(total), "count": total}

    def enrol(self, evidence):
        return evidence

    def index(self, templates):
        return np.stack([template["mean"] for template in templates])

    def score(self, evidence, index):
        likeness = 40 - 4 * self._distance(index, evidence["mean"]).astype(float)
        return Scores(likeness, likeness)

    def _distance(self, one, other):
        return np.sqrt(np.mean((one - other) ** 2, axis=-1)) / self.scale


def load(model):
    settings = json.loads(model.read_text()) if model else {}
    stages = Stages(**settings)
    return Method("relief", json.dumps(settings), stages, stages, stages)


def captures(options):
    """Each time it is opened it shows the next of `acts`: [person, what it does after twenty frames].

    With `scene`, it shows whoever that file names.
    """
    from depthgate_adapters.sources import CameraError, Capture

    for shot in count() if "scene" in options else ():
        time.sleep(0.03)
        yield Capture("flaky", frame_of(json.loads(Path(options["scene"]).read_text()), shot), timestamp_s=0.1 * shot)

    tally = Path(options["tally"])
    with tally.open("a") as file:
        file.write(".")
    person, then = options["acts"][min(tally.stat().st_size, len(options["acts"])) - 1]
    for shot in count():
        if shot == 20 and then == "unplug":
            raise CameraError("unplugged")
        if shot == 20 and then == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(3600 if shot == 20 and then == "hang" else 0.02)
        yield Capture("flaky", frame_of(person, shot), timestamp_s=0.02 * shot)
