"""How often people and rigid replicas pass the movement challenge, through the real tracker at 10 frames a second.

python benchmarks/challenge.py DATA [PEOPLE] [SEED]

DATA holds head-model/, mannequin/ and real-faces/. Only approaches that were recognised, and so challenged, count.
"""

import operations.trial  # noqa: F401  # isort: skip  # it puts the tests' support on the path

import sys
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path
from random import Random
from typing import get_args

import numpy as np
from challenged import Challenged, Reaction

from depthgate import Recogniser
from depthgate.errors import EnrolmentError
from depthgate.simulation.door import enrolment
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.tracking import Decision, FrameStream
from depthgate.tracking.challenge import SMILE
from depthgate_adapters.formats import read_frame

FPS, LONGEST_S = 10, 15
KINDS = ("tof", "stereo")
MANNEQUIN_FRONTAL, MANNEQUIN_APPROACHES = 55, 100
POSES, NEUTRAL, SMILING = 9, 2, 3


class Tally:
    def __init__(self):
        self._ends, self._seconds, self._random = defaultdict(Counter), defaultdict(list), Random(0)

    def approach(self, label, recogniser, frame_at):
        """`frame_at` is given the time, and whether the prompt to smile is showing."""
        stream, end = FrameStream(challenge=True), "not challenged"
        stream.tracker.random = self._random
        for time_s in count(0, 1 / FPS):
            events = stream.feed(recogniser, time_s, frame_at(time_s, stream.tracker.prompt == SMILE))
            events += stream.tracker.finish() if time_s > LONGEST_S else []
            if (
                decision := next((event for event in events if isinstance(event, Decision)), None)
            ) or time_s > LONGEST_S:
                break
        if decision and decision.result.person:
            end = "passed"
            self._seconds[label].append(time_s)
        elif decision and decision.failed_challenge:
            end = decision.result.reason
        self._ends[label][end] += 1

    def show(self):
        for label, ends in self._ends.items():
            took = f", in a median {np.median(self._seconds[label]):.1f} s" if ends["passed"] else ""
            print(f"{label}: {ends['passed']} of {ends.total() - ends['not challenged']} passed{took}; {dict(ends)}")
        self._ends.clear()


def enrol(recogniser, name, frames):
    try:
        recogniser.enroll(name, frames)
    except EnrolmentError as error:
        print(f"{name} was not enrolled: {error}")


def simulated(tally, data, people, seed):
    heads = load_heads(data / "head-model/ict_face_light.npz")
    for kind in KINDS:
        recogniser, rng = Recogniser(), np.random.default_rng(seed)
        for number in range(people):
            enrol(recogniser, str(number), enrolment(draw_person(heads, seed, number), kind, rng))
        for number in map(int, recogniser.templates):
            person, stranger = draw_person(heads, seed, number), draw_person(heads, seed, people + number)
            for reaction in get_args(Reaction):
                visitor = Challenged(person, stranger, reaction, kind, rng)
                tally.approach(f"simulated {kind}, {reaction}", recogniser, visitor.frame)
        tally.show()


def mannequin(tally, data):
    """Enrolled from its even frames. The odd ones sweep to and fro, each time with another span and speed."""
    frames, rng = [read_frame(path) for path in sorted((data / "mannequin").glob("*.png"))], np.random.default_rng(0)
    recogniser = Recogniser()
    enrol(recogniser, "mannequin", frames[MANNEQUIN_FRONTAL - 7 : MANNEQUIN_FRONTAL + 8 : 2])
    for _ in range(MANNEQUIN_APPROACHES):
        span, rate, phase = rng.uniform(2, 20), rng.uniform(0.5, 3), rng.uniform(0, 2 * np.pi)

        def frame_at(time_s, _asked, span=span, rate=rate, phase=phase):
            return frames[round(MANNEQUIN_FRONTAL + span * np.sin(rate * time_s + phase)) | 1]

        tally.approach("real mannequin", recogniser, frame_at)


def real_people(tally, data):
    """They are stills, so one neutral frame stands for the rest and one for the smile. The other poses are enrolled."""
    for folder in sorted((data / "real-faces").glob("person*")):
        frames = [read_frame(path) for path in sorted(folder.glob("*.png"))]
        for pose in range(POSES):
            others = [other for other in range(POSES) if other != pose]
            recogniser = Recogniser()
            enrol(
                recogniser,
                folder.name,
                [frames[6 * p + NEUTRAL] for p in others] + [frames[6 * p + SMILING] for p in others[2:5]],
            )
            beside = 6 * (pose - 1 if pose else 1) + NEUTRAL
            for label, answer in (("smiling", 6 * pose + SMILING), ("turning without a smile", beside)):
                tally.approach(
                    f"real people, {label}", recogniser, answering(frames[6 * pose + NEUTRAL], frames[answer])
                )


def answering(rest, answer):
    asked_for = count()
    return lambda _time_s, asked: answer if asked and next(asked_for) >= FPS / 2 else rest


def main(data, people=50, seed=1401):
    simulated(Tally(), Path(data), int(people), int(seed))
    tally = Tally()
    mannequin(tally, Path(data))
    real_people(tally, Path(data))
    tally.show()


if __name__ == "__main__":
    main(*sys.argv[1:])
