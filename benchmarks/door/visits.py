"""Simulated visits, rendered and registered once however many galleries they are tried against."""

from dataclasses import replace
from functools import cache
from itertools import islice, tee

import numpy as np
from populations import SEEDS, person

from depthgate import Recogniser, load_method
from depthgate.enrolment import fused_consistent
from depthgate.simulation import door
from depthgate.tracking import track_faces

FIRST_STRANGER = 10_000


class FusingOnce:
    """A matcher that remembers an approach's fused evidence, which is the same for every gallery."""

    def __init__(self, matcher):
        self._matcher, self.fused = matcher, {}

    def __getattr__(self, name):
        return getattr(self._matcher, name)

    def measure_scale(self, *arguments):
        return self._matcher.measure_scale(*arguments)

    def fuse(self, earlier, later):
        if (key := (id(earlier), id(later))) not in self.fused:
            self.fused[key] = self._matcher.fuse(earlier, later), earlier, later  # which keeps their ids taken
        return self.fused[key][0]


@cache
def method():
    loaded = load_method()
    return replace(loaded, matcher=FusingOnce(loaded.matcher))


def random_for(site, kind, number, visit):
    return np.random.default_rng([SEEDS[site], list(door.STANDING_MM).index(kind), number, visit])


def registered(frames):
    """Each with its time, its face and its evidence. A face is followed from the frame before, as at a door."""
    recogniser, face = Recogniser(method()), None
    for time_s, frame in frames:
        face = recogniser.observe(frame, face)
        yield time_s, face, face and recogniser.method.matcher.describe(face)


@cache
def templates(site, kind, number):
    """From the guided enrolment, and from its first view alone. None where that failed."""
    frames = enumerate(door.enrolment(person(site, number), kind, random_for(site, kind, number, 0)))
    scans, matcher = [each for _, _, each in registered(frames) if each], method().matcher
    made = [matcher.enrol(fused_consistent(matcher, some)) if some else None for some in (scans, scans[:1])]
    matcher.fused.clear()
    return made


def gallery(members, one_scan=lambda number: False):
    """Of (site, sensor, number) each. Whoever could not be enrolled is missing, and so will be refused."""
    recogniser = Recogniser(method())
    made = {f"{site}-{number}": templates(site, kind, number)[one_scan(number)] for site, kind, number in members}
    recogniser.update({name: template for name, template in made.items() if template is not None})
    return recogniser


def frames_of(site, kind, number, covered, fps, seconds):
    frames = door.walk_up(person(site, number), kind, covered, fps, random_for(site, kind, number, 1 + covered))
    return islice(frames, round(fps * seconds))


class WalkUp:
    def __init__(self, *arguments):
        method().matcher.fused.clear()
        self._faces = registered(frames_of(*arguments))

    def match(self, recogniser, claim=None):
        """The first match that the real tracker decides, if any. Frames are rendered only as they are needed."""
        self._faces, faces = tee(self._faces)
        return next((each for each in track_faces(recogniser, faces, claim=claim) if each.result.person), None)
