"""Strangers and genuine people at the default setting, on simulated populations that no model or constant has seen.

python benchmarks/strangers.py [rates] [standing] [look-alikes] [--scale 0.1] [--hands FOLDER] [--method NAME]

One scan of each person is enrolled. An approach is followed from frame to frame, as at a door.
A stranger counts as accepted if any frame of their approach is; a genuine person
only if the last is. A face that is not found or not enrolled is a miss. At scale 1, `rates` takes 25 core-minutes.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice, product
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed

from depthgate import load_method
from depthgate.arrays import Arrays
from depthgate.decision import DEFAULT_STRANGER_RATE, decide
from depthgate.errors import EnrolmentError
from depthgate.geometry.rigid import rotation
from depthgate.recogniser import Recogniser
from depthgate.results import Result
from depthgate.scan import Scan
from depthgate.simulation.meshes import Mesh, Random
from depthgate.simulation.pasting import nearest_thing
from depthgate.simulation.people import Person, look_alike
from depthgate.simulation.props import held_before
from depthgate.simulation.scene import Occluder
from depthgate.simulation.shells import Form
from depthgate.simulation.sites import FROZEN
from depthgate_adapters.formats import read_frame

SENSORS, KINDS, SIZES = ("laser", "tof", "stereo"), ("clear", "occluded"), (1, 5, 50, 1000)
DIFFERENCES = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0)
FIRST_STRANGER = 10_000
Tally = Counter[tuple[object, ...]]
Judge = Callable[[Arrays], Result]
Galleries = dict[str, dict[int, Arrays]]


@cache
def _recogniser(method: str) -> Recogniser:
    return Recogniser(load_method(method))


def _held(thing: Mesh, form: Form, rng: Random) -> list[Mesh]:
    return [held_before(form, thing, rotation(0, 0, rng.normal(0, 30)), rng)]


@cache
def _real_hands(folder: Path | None) -> list[Occluder]:
    return [partial(_held, nearest_thing(read_frame(path))) for path in sorted(folder.glob("*.png"))] if folder else []


@dataclass
class Bench:
    site: str
    method: str
    hands: Path | None
    galleries: Galleries = field(default_factory=dict)

    def enrol(self, sensor: str, numbers: Iterable[int]) -> dict[int, Arrays]:
        templates = {}
        for number in numbers:
            frame = next(FROZEN[self.site].visit(number, sensor, "enrolment")).frame
            try:
                templates[number] = _recogniser(self.method).prepare([frame]).template
            except EnrolmentError:
                continue
        return templates

    def strangers(self, numbers: Iterable[int]) -> Tally:
        """The sensors take turns. Every fifth stranger gives five frames, the rest one."""
        tally, whole = Tally(), {sensor: self._judge(sensor, SIZES[-1], 0) for sensor in SENSORS}
        for number in numbers:
            sensor, frames, person = SENSORS[number % 3], 1 if number % 5 else 5, FROZEN[self.site].person(number)
            judges = self._judges(sensor, number, whole)
            for kind in KINDS:
                evidence = list(self._evidence(islice(self._visit(number, sensor, kind, person), frames)))
                for size, judge in judges.items():
                    tally["strangers", kind, size, any(judge(so_far).person for so_far in evidence)] += 1
        return tally

    def genuine(self, numbers: Iterable[int]) -> Tally:
        tally, whole = Tally(), {sensor: self._judge(sensor, SIZES[-1], 0) for sensor in SENSORS}
        for number, sensor, kind in product(numbers, SENSORS, KINDS):
            last = list(self._evidence(islice(self._visit(number, sensor, kind), 5)))[-1:]
            for size, judge in self._judges(sensor, number, whole).items():
                result = judge(last[0]) if last else None
                tally[sensor, kind, size, bool(result and result.person == str(number))] += 1
                tally["wrong name", bool(result and result.person not in (None, str(number)))] += 1
                if size == SIZES[-1]:
                    tally[sensor, kind, "rank-1", bool(result and result.candidates[0].person == str(number))] += 1
        return tally

    def standing(self, numbers: Iterable[int]) -> Tally:
        tally = Tally()
        for number in numbers:
            judge = self._judge("tof", 50, number)
            scans = islice(FROZEN[self.site].visit(number, "tof", KINDS[number % 2], sway=0), 300)
            tally["standing", any(judge(so_far).person for so_far in self._evidence(scans))] += 1
        return tally

    def look_alikes(self, numbers: Iterable[int]) -> Tally:
        tally, site = Tally(), FROZEN[self.site]
        for number, difference in product(numbers, DIFFERENCES):
            double = look_alike(site.person(number), difference, np.random.default_rng(number))
            judge, scans = self._judge("tof", 50, number), islice(site.visit(number, "tof", "clear", double), 1)
            tally["look-alike", difference, any(judge(evidence).person for evidence in self._evidence(scans))] += 1
        return tally

    def _visit(self, number: int, sensor: str, kind: str, person: Person | None = None) -> Iterator[Scan]:
        """A quarter of the occluders are real hands, if there are any."""
        hands = _real_hands(self.hands) if kind == "occluded" and number % 4 == 0 else []
        return FROZEN[self.site].visit(number, sensor, kind, person, occluders=hands)

    def _evidence(self, scans: Iterable[Scan]) -> Iterator[Arrays]:
        recogniser, face, so_far = _recogniser(self.method), None, None
        for scan in scans:
            if face := recogniser.observe(scan.frame, face):
                so_far = recogniser.add_evidence(so_far, face)[0]
                yield so_far

    def _judges(self, sensor: str, first: int, whole: dict[str, Judge]) -> dict[object, Judge]:
        small = {size: self._judge(sensor, size, first) for size in SIZES[:-1]}
        return small | {SIZES[-1]: whole[sensor], "crossed": whole["tof" if sensor == "laser" else "laser"]}

    def _judge(self, sensor: str, size: int, first: int) -> Judge:
        """Decides against `size` of the enrolled, from person `first` onward."""
        gallery, matcher = self.galleries[sensor], _recogniser(self.method).method.matcher
        end = max(gallery) + 1
        numbers = sorted(gallery, key=lambda number: (number - first) % end)[:size]
        index, names = matcher.index([gallery[number] for number in numbers]), list(map(str, numbers))
        return lambda evidence: decide(matcher.score(evidence, index), names, DEFAULT_STRANGER_RATE)


def _spread(work: Callable[[range], object], numbers: range) -> list:
    size = -(-len(numbers) // cpu_count())
    return Parallel(-1)(delayed(work)(numbers[i : i + size]) for i in range(0, len(numbers), size))


def _count(tally: Tally, *key: object) -> str:
    return f"{tally[*key, True]} of {tally[*key, True] + tally[*key, False]}"


def _share(tally: Tally, *key: object) -> str:
    return f"{100 * tally[*key, True] / (tally[*key, True] + tally[*key, False]):5.1f}"


def run(bench: Bench, parts: list[str], scale: float) -> None:
    def measure(work: Callable[[range], Tally], count: float, first: int = 0) -> Tally:
        return sum(_spread(work, range(first, first + max(round(count * scale), 1))), Tally())

    people = max(round((SIZES[-1] if "rates" in parts else 100) * scale), 5)
    for sensor in SENSORS if "rates" in parts else ["tof"]:
        enrolled = _spread(partial(Bench(bench.site, bench.method, None).enrol, sensor), range(people))
        bench.galleries[sensor] = {number: template for some in enrolled for number, template in some.items()}
    print(f"\n{bench.site} (simulated): of {people}, enrolled", {name: len(g) for name, g in bench.galleries.items()})
    if "rates" in parts:
        columns, tally = (*SIZES, "crossed"), measure(bench.strangers, 3000, FIRST_STRANGER)
        print("enrolled:", *columns, "(crossed: all, enrolled on another sensor)")
        for kind in KINDS:
            print(f"  strangers accepted, {kind}:", ", ".join(_count(tally, "strangers", kind, c) for c in columns))
        tally = measure(bench.genuine, 150)
        for sensor, kind in product(SENSORS, KINDS):
            shares = [_share(tally, sensor, kind, column) for column in columns]
            print(
                f"  % genuine accepted, {sensor:6} {kind:8}", *shares, " rank-1", _share(tally, sensor, kind, "rank-1")
            )
        print("  genuine people given another's name:", _count(tally, "wrong name"), flush=True)
    if "standing" in parts:
        tally = measure(bench.standing, 34, 2 * FIRST_STRANGER)
        print("  strangers accepted in 300 still frames:", _count(tally, "standing"), flush=True)
    if "look-alikes" in parts:
        tally = measure(bench.look_alikes, 100)
        print("  look-alikes accepted, by difference:", {d: _count(tally, "look-alike", d) for d in DIFFERENCES})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["rates", "standing", "look-alikes"])
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--hands", type=Path, help="depth frames of real hands, to paste over faces")
    parser.add_argument("--method", default="default")
    arguments = parser.parse_args()
    import strangers  # by its name, so that other processes can import what they are sent

    for site in FROZEN:
        strangers.run(strangers.Bench(site, arguments.method, arguments.hands), arguments.parts, arguments.scale)
