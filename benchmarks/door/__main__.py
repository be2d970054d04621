"""The door: who gets in, through the real tracker with default settings. Everyone is simulated, but for `real`.

    python benchmarks/door rates morphed tof [--strangers 3000] [--genuine 300] [--most 1000]
    python benchmarks/door mixed morphed tof      minorities, mixed sensors and one-scan enrolments
    python benchmarks/door standing morphed tof   strangers who stay for 20 s
    python benchmarks/door relatives morphed tof  look-alikes
    python benchmarks/door scale morphed tof      a focal length or depth scale that is 3% off
    python benchmarks/door real morphed tof --data FOLDER   six real people, alone and among 300 of each population

Enrolment is guided, and walk-ups are on another day. An enrolled person's walk-up runs at 10 frames a second for up
to 5 s. To keep the cost bearable, a stranger's runs at 2 frames a second for 4 s, or for --seconds.
"""

import argparse
import statistics
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations, cycle, islice, product
from pathlib import Path

from populations import SEEDS, person
from visits import FIRST_STRANGER, WalkUp, frames_of, gallery, method, random_for, registered

from depthgate import Outcome
from depthgate.simulation.door import STANDING_MM, walk_up
from depthgate.simulation.people import look_alike
from depthgate.tracking import Decision, FrameStream, track_faces
from depthgate_adapters.formats import read_frame

GENUINE = (10, 5)
"""Frames a second, and seconds."""
STRANGER_FPS, STANDING_S = 2, 20
FACES = ("clear", "covered")
REAL_ENROLLED = (8, 20, 26, 32, 44)
REAL_POSES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 4, 8), (2, 4, 6), (1, 3, 7))


class Tally:
    def __init__(self):
        self.passed, self.tried, self.waits_s = Counter(), Counter(), defaultdict(list)

    def add(self, passed, *cell):
        self.passed[cell] += bool(passed)
        self.tried[cell] += 1

    def genuine(self, match, name, label, covered):
        self.add(right := match is not None and match.result.person == name, label, "enrolled", covered)
        self.add(match is not None and not right, label, "misnamed")
        if right:
            self.waits_s[label].append(match.seen_s)

    def show(self):
        for label in dict.fromkeys(cell[0] for cell in self.tried):
            parts = []
            for who, covered in product(("enrolled", "strangers"), (False, True)):
                if tried := self.tried[label, who, covered]:
                    passed = self.passed[label, who, covered]
                    figure = f"{100 * passed / tried:5.1f}% of {tried}" if who == "enrolled" else f"{passed} of {tried}"
                    parts.append(f"{who} {FACES[covered]} {figure}")
            if waits_s := self.waits_s[label]:
                parts.append(f"misnamed {self.passed[label, 'misnamed']}; median {statistics.median(waits_s):.1f} s")
            print(f"{label:<46}" + "; ".join(parts), flush=True)


def rates(options):
    """Each stranger comes once, clear or covered. They take turns at galleries that have nobody in common."""
    site, kind, tally = options.site, options.sensor, Tally()
    sizes = [size for size in (5, 50, 300, 1000) if size <= options.most]
    people = [(site, kind, number) for number in range(options.most)]
    galleries = {
        f"{size} enrolled": [gallery(people[first : first + size]) for first in range(0, len(people) - size + 1, size)]
        for size in sizes
    }
    galleries["50 enrolled from one scan"] = [gallery(people[i : i + 50], lambda _: True) for i in range(0, 300, 50)]
    large = galleries["300 enrolled"][0]
    for number, covered in product(range(options.genuine), (False, True)):
        walk, name = WalkUp(site, kind, number, covered, *GENUINE), f"{site}-{number}"
        for label, made in galleries.items():
            tally.genuine(walk.match(made[number // int(label.split()[0])]), name, label, covered)
        tally.genuine(walk.match(large, name), name, "a card, 300 enrolled", covered)
    for number in range(options.strangers):
        walk = WalkUp(site, kind, FIRST_STRANGER + number, covered := bool(number % 2), STRANGER_FPS, options.seconds)
        for label, made in galleries.items():
            tally.add(walk.match(made[number // 2 % len(made)]), label, "strangers", covered)
        tally.add(walk.match(large, f"{site}-{number // 2 % 300}"), "a card, 300 enrolled", "strangers", covered)
    tally.show()


def mixed(options):
    """The strangers, and the enrolled who are tried, are of the named population. The other three host it in turn."""
    site, kind, tally, galleries = options.site, options.sensor, Tally(), {}
    for few, size in ((2, 50), (5, 50), (10, 300), (30, 300)):
        hosts = cycle([[(other, kind, n) for n in range(size - few)] for other in sorted(SEEDS.keys() - {site})])
        parts = [[(site, kind, first + number) for number in range(few)] for first in range(0, 90, few)]
        galleries[f"{few} among {size - few}"] = few, [gallery(part + next(hosts)) for part in parts]
    second = "stereo" if kind != "stereo" else "tof"
    galleries["300, half on " + second] = 300, [gallery([(site, (kind, second)[n % 2], n) for n in range(300)])]
    everyone = [(site, kind, number) for number in range(300)]
    galleries["300, half from one scan"] = 300, [gallery(everyone, lambda number: bool(number % 2))]
    for number, covered in product(range(90), (False, True)):
        walk = WalkUp(site, kind, number, covered, *GENUINE)
        for label, (few, made) in galleries.items():
            tally.genuine(walk.match(made[number // few]), f"{site}-{number}", label, covered)
    for number in range(options.strangers):
        walk = WalkUp(site, kind, FIRST_STRANGER + number, covered := bool(number % 2), STRANGER_FPS, options.seconds)
        for label, (_, made) in galleries.items():
            tally.add(walk.match(made[number // 2 % len(made)]), label, "strangers", covered)
    tally.show()


def standing(options):
    """Every twenty-fifth is seen at the full frame rate."""
    people, tally = [(options.site, options.sensor, number) for number in range(300)], Tally()
    galleries = {f"{size} enrolled": gallery(people[:size]) for size in (50, 300)}
    for number in range(options.strangers):
        fps, covered = STRANGER_FPS if number % 25 else GENUINE[0], bool(number % 2)
        walk = WalkUp(options.site, options.sensor, 2 * FIRST_STRANGER + number, covered, fps, STANDING_S)
        for label, recogniser in galleries.items():
            tally.add(walk.match(recogniser), label, "strangers", covered)
    tally.show()


def relatives(options):
    """They differ from one of 50 enrolled by a share of what unrelated people do. The rate does not cover them."""
    recogniser, tally = gallery([(options.site, options.sensor, number) for number in range(50)]), Tally()
    for difference, number in product((0.2, 0.3, 0.5, 0.7), range(options.genuine)):
        rng = random_for(options.site, options.sensor, number, 3)
        frames = walk_up(look_alike(person(options.site, number % 50), difference, rng), options.sensor, False, 2, rng)
        decisions = track_faces(recogniser, registered(islice(frames, 8)))
        tally.add(any(each.result.person for each in decisions), f"a difference of {difference}", "strangers", False)
        method().matcher.fused.clear()
    tally.show()


def scale(options):
    """A dozen of the enrolled come to a door that knows nothing of its camera, and then those who are counted."""
    recogniser, tally = gallery([(options.site, options.sensor, number) for number in range(300)]), Tally()
    for focal, depth in ((1, 1), (0.97, 1), (1.03, 1), (1, 0.97), (1, 1.03)):
        stream, label = FrameStream(), f"focal length {focal}, depth {depth}"
        for number in range(12 + options.genuine):
            match = None
            for time_s, frame in frames_of(options.site, options.sensor, number, False, *GENUINE):
                camera = replace(frame.camera, fx=frame.camera.fx * focal, fy=frame.camera.fy * focal)
                events = stream.feed(recogniser, time_s, replace(frame, camera=camera, unit_mm=frame.unit_mm * depth))
                match = match or next((e for e in events if isinstance(e, Decision) and e.result.person), None)
                if match and time_s >= 0.8:  # the time that the door takes to open
                    break
            stream.tracker.finish()
            method().matcher.fused.clear()
            tally.genuine(match, f"{options.site}-{number}", label + (", first dozen" if number < 12 else ""), False)
        print(label, "estimated as", stream.scale.estimate)
    tally.show()


def real(options):
    """Every three of the six are enrolled from five neutral poses. An approach is three poses with one expression."""
    frames = {p.name: [read_frame(f) for f in sorted(p.glob("*.png"))] for p in sorted(options.data.glob("person*"))}
    seen = {name: [next(registered([(0, frame)]))[1:] for frame in each] for name, each in frames.items()}
    tally = Tally()
    for label, site in {"alone": None, **{f"among 300 {site}": site for site in SEEDS}}.items():
        recogniser = gallery([(site, options.sensor, number) for number in range(300 if site else 0)])
        made = {name: recogniser.prepare(each[i] for i in REAL_ENROLLED).template for name, each in frames.items()}
        for three in combinations(frames, 3):
            recogniser.update({name: made[name] for name in three}, frames)
            for name, expression, poses in product(frames, (0, 1, 3, 4, 5), REAL_POSES):
                faces = [(0.2 * i, *seen[name][6 * pose + expression]) for i, pose in enumerate(poses)]
                match = next((each for each in track_faces(recogniser, faces) if each.result.person), None)
                if name in three:
                    tally.genuine(match, name, label, False)
                else:
                    tally.add(match, label, "strangers", False)
            for name, number in product(three, sorted(set(range(54)) - set(REAL_ENROLLED))):
                (decision,) = track_faces(recogniser, [(0, *seen[name][number])])
                tally.add(
                    decision.result.outcome is Outcome.UNKNOWN, f"{label}, single frames unknown", "enrolled", False
                )
    tally.show()


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rates, mixed, standing, relatives, scale, real)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", type=lambda text: [parts[name] for name in text.split(",")], help=", ".join(parts))
    parser.add_argument("site", choices=SEEDS)
    parser.add_argument("sensor", choices=STANDING_MM)
    for option, default in (("--strangers", 3000), ("--genuine", 300), ("--most", 1000), ("--seconds", 4)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--data", type=Path, help="the real-faces folder")
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(f"{part.__name__}: {arguments.site}, {arguments.sensor}", flush=True)
        part(arguments)
