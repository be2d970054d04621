"""Run a method once before real frames come, so that the first person at the door waits for no compiler or cache."""

from contextlib import suppress

from depthgate.errors import EnrolmentError
from depthgate.recogniser import Recogniser, Work
from depthgate.stages import Method


def warm_up(method: Method) -> None:
    from depthgate.simulation.dataset import Plan, simulate
    from depthgate.simulation.heads import load_heads

    frame = next(simulate(load_heads(), Plan(people=1, probes=0))).frame
    recogniser = Recogniser(method)
    with suppress(EnrolmentError):  # a plug-in need not take to a simulated face
        recogniser.enroll("warm-up", [frame])
    recogniser.run(first := Work(frame))
    if first.face is not None:
        recogniser.run(Work(frame, start=first.face, evidence=first.evidence))
