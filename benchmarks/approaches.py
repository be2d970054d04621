"""Simulated people walk up to a door: is there one right decision each, and how soon?

    python benchmarks/approaches.py [--approaches 200] [--enrolled 50] [--sensor tof] [--fps 15] [--unfamiliar]

It drives the library's FrameStream, as the daemon does, and no frame is dropped. Time to a decision is the
stream's time plus the CPU time of the deciding frame.
"""

import argparse
import statistics
import time
from collections import defaultdict

from depthgate import Recogniser
from depthgate.simulation.dataset import person_name
from depthgate.simulation.heads import load_heads
from depthgate.simulation.procedural import ProceduralHeads
from depthgate.simulation.walkup import VISIT_S, Checkpoint
from depthgate.tracking import Decision, FrameStream
from depthgate.tracking.enrolment_capture import SCANS


def visit_of(time_s):
    return int((time_s + 1e-3) // VISIT_S)


def play(recogniser, frames):
    """By visit: its decisions, each with when it was made, and when its face was first found and first usable."""
    stream, decisions, found_s, usable_s = FrameStream(), defaultdict(list), {}, {}

    def collect(events, now_s):
        for event in events:
            if isinstance(event, Decision):
                decisions[visit_of(event.began_s)].append((event, now_s))

    for time_s, frame in frames:
        began_s = time.process_time()
        events = stream.feed(recogniser, time_s, frame)
        collect(events, time_s + time.process_time() - began_s)
        if stream.latest.face is not None:
            found_s.setdefault(visit_of(time_s), time_s)
            if stream.latest.hint is None:
                usable_s.setdefault(visit_of(time_s), time_s)
    collect(stream.tracker.finish(), time_s)
    return decisions, found_s, usable_s


def report(visits, decisions, found_s, usable_s):
    def share(label, chosen, holds):
        count = sum(bool(holds(visit)) for visit in chosen)
        print(f"{label:<48}{count:>4} of {len(chosen):<4}{count / max(len(chosen), 1):7.1%}")

    def events(visit):
        return [event for event, _ in decisions[visit.number]]

    def accepted(visit):
        return [event.result.person for event in events(visit)] == [visit.name]

    def followed(visit):
        return any(event.follower for event in events(visit))

    facing = [visit for visit in visits if visit.manner != "turned away"]
    enrolled = [visit for visit in facing if visit.enrolled]
    clear = [visit for visit in enrolled if not visit.occluders]
    share("Exactly one decision", visits, lambda visit: len(events(visit)) == 1)
    share("  of those who swapped in", [v for v in visits if v.manner == "swaps in"], lambda v: len(events(v)) == 1)
    share("Named wrongly", visits, lambda v: any(e.result.person not in (None, v.name) for e in events(v)))
    share("Enrolled and accepted, clear face", clear, accepted)
    share("Enrolled and accepted, occluded", [visit for visit in enrolled if visit.occluders], accepted)
    share("Follower in the decision, where there was one", [v for v in facing if v.manner == "followed"], followed)
    share("Follower in the decision, where there was none", [v for v in facing if v.manner != "followed"], followed)
    away = [visit for visit in visits if visit.manner == "turned away"]
    share("Turned away, and decided no_face", away, lambda v: [e.result.outcome for e in events(v)] == ["no_face"])
    for label, first_s in (("first usable frame", usable_s), ("first frame with a face", found_s)):
        timed = [visit.number for visit in clear if decisions[visit.number] and visit.number in first_s]
        waits_s = [decisions[number][0][1] - first_s[number] for number in timed]
        print(f"Median from the {label}, clear: {statistics.median(waits_s):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"approaches": 200, "enrolled": 50, "sensor": "tof", "fps": 15.0, "seed": 7}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--unfamiliar", action="store_true", help="heads of a kind that no model was trained on")
    options = parser.parse_args()
    heads = ProceduralHeads() if options.unfamiliar else load_heads()
    checkpoint = Checkpoint(heads, options.seed, options.enrolled, options.sensor, eventful=True)
    recogniser = Recogniser()
    for number in range(options.enrolled):
        recogniser.enroll(person_name(number), checkpoint.enrolment(number, SCANS))
    print("Simulated:", ", ".join(f"{name} {value}" for name, value in vars(options).items()))
    visits = [checkpoint.visit(number) for number in range(options.approaches)]
    report(visits, *play(recogniser, checkpoint.frames(options.fps, options.approaches)))


if __name__ == "__main__":
    main()
