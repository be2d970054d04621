"""The biometric tests of enrolment: whose scans are added to a name, and who is held up as a duplicate.

python benchmarks/enrolment.py [--method NAME] [--model FILE] [--people 300] [--pairs 2000]

Real people come from DEPTHGATE_TEST_DATA. Simulated ones come from two frozen populations, on time of flight: each
has three enrolment views, and three of a later approach, which may have an expression and is turned up to 30 degrees.
Each scan is rendered and registered once. One that cannot be enrolled counts as a miss.
"""

import argparse
import math
import os
import time
from collections import Counter
from dataclasses import dataclass
from itertools import islice, permutations
from pathlib import Path

import numpy as np

from depthgate import Recogniser, load_method
from depthgate.enrolment import check_face, fused, is_stray, mixed, weakest_split
from depthgate.errors import EnrolmentError
from depthgate.simulation.sites import FROZEN
from depthgate.template_index import TemplateIndex
from depthgate_adapters.formats import read_frame

POPULATIONS = {"unfamiliar": "sculpted", "close-knit": "cluster"}
REAL_STORED = {1: [26], 3: [26, 20, 32]}
RATES = (1e-2, 1e-3, 1e-4)
AUDITED = 50


@dataclass
class Subject:
    stored: list
    """The evidence of each scan."""
    later: list[list]
    """Further sets of scans."""


class Trial:
    def __init__(self, matcher, subjects):
        self.matcher = matcher
        enrolled = {str(number): (self.fuse(each.stored), each) for number, each in enumerate(subjects)}
        self.subjects = {key: each for key, (evidence, each) in enrolled.items() if evidence}
        self.failed = len(enrolled) - len(self.subjects)
        self.templates = {key: matcher.enrol(enrolled[key][0]) for key in self.subjects}

    def fuse(self, scans):
        return None if any(scan is None for scan in scans) else fused(self.matcher, scans)

    def gallery(self, people):
        gallery = TemplateIndex(self.matcher)
        for person in people:
            gallery.put(person, self.templates[person])
        return gallery

    def offer(self, scans, gallery, name):
        """How many of the scans are added to that name, and their surprise."""
        if (evidence := self.fuse(scans)) is None:
            return 0, -math.inf
        check = check_face(evidence, gallery, name)
        kept = [scan for scan in scans if check.verified and not is_stray(scan, gallery, name)]
        return len(kept) * bool(self.fuse(self.subjects[name].stored + kept)), check.surprise

    def additions(self, title, groups, most_pairs):
        """Each group is a gallery, and the people outside it who offer their scans under its names."""
        own, others, rng = [], [], np.random.default_rng(0)
        for members, outsiders in groups:
            gallery = self.gallery(members)
            for name in members:
                own += [(*self.offer(scans, gallery, name), len(scans)) for scans in self.subjects[name].later]
            pairs = [(name, scans) for name in members for other in outsiders for scans in self.subjects[other].later]
            for pair in rng.permutation(len(pairs))[: math.ceil(most_pairs / len(groups))]:
                others.append(self.offer(pairs[pair][1], gallery, pairs[pair][0]))
        own, others = np.array(own), np.array(others)
        print(
            f"{title}: own scans added {own[:, 0].sum() / own[:, 2].sum():.1%} of {own[:, 2].sum():.0f}; "
            f"another's {np.count_nonzero(others[:, 0])} of {len(others)} sets; own / others verified at FMR",
            *(
                f"{r:g}: {np.mean(own[:, 1] >= -math.log(r)):.0%} / {np.sum(others[:, 1] >= -math.log(r))},"
                for r in RATES
            ),
        )

    def duplicates(self, title, orders):
        """People are enrolled one by one. Each is checked on arrival, and then comes again under a second name."""
        tally = Counter()
        for order in orders:
            gallery = self.gallery([])
            for person in order:
                tally["new"] += 1
                tally["held"] += bool(check_face(self.fuse(self.subjects[person].stored), gallery).duplicates)
                gallery.put(person, self.templates[person])
            for person in order:
                for evidence in filter(None, map(self.fuse, self.subjects[person].later)):  # else it is refused anyway
                    tally["again"] += 1
                    tally["caught"] += any(alike.person == person for alike in check_face(evidence, gallery).duplicates)
        print(
            f"{title}: second names caught {tally['caught'] / tally['again']:.1%} of {tally['again']}; "
            f"new people held up {tally['held']} of {tally['new']}"
        )

    def audit(self, title):
        people, found = list(self.subjects)[:AUDITED], []
        for shift in (0, 1):
            sets = {
                person: self.subjects[person].stored + self.subjects[people[place - shift]].later[0]
                for place, person in enumerate(people)
            }
            splits = {key: weakest_split(self.matcher, scans) for key, scans in sets.items() if all(scans)}
            found.append(f"{len(mixed(self.matcher, splits, {}))} of {len(splits)}")
        print(f"{title}: audit calls mixed {found[1]} mixed templates, and {found[0]} sound ones")


def described(recogniser, frames):
    for frame in frames:
        try:
            yield recogniser.prepare([frame]).evidence[0]
        except EnrolmentError:
            yield None


def real(recogniser, folder):
    people = [
        list(described(recogniser, map(read_frame, sorted(person.glob("*.png")))))
        for person in sorted(folder.glob("person*"))
    ]
    later = np.random.default_rng(0).permutation([number for number in range(54) if number not in REAL_STORED[3]])
    for stored, added in ((1, 1), (1, 5), (3, 3)):
        sets = later[: len(later) // added * added].reshape(-1, added)
        subjects = [Subject([s[n] for n in REAL_STORED[stored]], [[s[n] for n in ns] for ns in sets]) for s in people]
        trial, title = Trial(recogniser.method.matcher, subjects), f"real, {stored} stored and {added} offered"
        names = list(trial.subjects)
        trial.additions(f"{title}, gallery of 1", [([n], sorted(set(names) - {n})) for n in names], 10**9)
        trial.additions(f"{title}, gallery of 5", [(sorted(set(names) - {n}), [n]) for n in names], 10**9)
        trial.duplicates(
            f"{title}, gallery of 2", permutations(names, 2) if added > 1 else zip(names, names[::-1], strict=True)
        )
        trial.duplicates(f"{title}, gallery of 6", [names])
    trial.audit("real")


def simulated(recogniser, kind, people, pairs):
    site = FROZEN[POPULATIONS[kind]]
    views = [
        [
            list(described(recogniser, (s.frame for s in islice(site.visit(n, "tof", v), 3))))
            for v in ("enrolment", "clear")
        ]
        for n in range(people)
    ]
    for count in (1, 3):
        trial = Trial(recogniser.method.matcher, [Subject(first[:count], [later[:count]]) for first, later in views])
        names, title = list(trial.subjects), f"simulated {kind}, {count} stored and {count} offered"
        if trial.failed:
            print(f"{title}: {trial.failed} of {people} could not be enrolled")
        half = len(names) // 2
        trial.additions(f"{title}, gallery of 1", [([n], sorted(set(names) - {n})) for n in names], pairs // 2)
        trial.additions(
            f"{title}, gallery of {half}", [(names[:half], names[half:]), (names[half:], names[:half])], pairs // 2
        )
        trial.duplicates(f"{title}, gallery of {len(names)}", [names])
    trial.audit(f"simulated {kind}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="default")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--people", type=int, default=300, help="in each population")
    parser.add_argument("--pairs", type=int, default=2000, help="in each population, half in each size of gallery")
    options = parser.parse_args()
    recogniser = Recogniser(load_method(options.method, options.model))
    if data := os.environ.get("DEPTHGATE_TEST_DATA"):
        real(recogniser, Path(data) / "real-faces")
    else:
        print("DEPTHGATE_TEST_DATA is not set, so there are no real people")
    for kind in POPULATIONS:
        simulated(recogniser, kind, options.people, options.pairs)
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
