"""The papers' methods: rank-1 beside the default's, strangers let in, speed, and the memory of all against all.

OMP_NUM_THREADS=1 python benchmarks/papers.py occluded FOLDER [METHOD...] | strangers [DATASET] | speed | memory
"""

import json
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from depthgate import Recogniser
from depthgate.decision import DEFAULT_STRANGER_RATE, decide
from depthgate.simulation.dataset import Plan, simulate
from depthgate.simulation.heads import load_heads
from depthgate.simulation.sites import FROZEN
from depthgate_adapters.datasets import open_dataset
from depthgate_adapters.datasets.writing import write_dataset
from depthgate_evaluation import evaluate
from depthgate_evaluation.comparison import paired_test
from depthgate_evaluation.trials import template_of

METHODS = ("thesis", "parts", "rcm")
EQUAL_TERMS = tuple(f"{name}:registration=default,occlusion=default" for name in METHODS)
FRGC_SCANS, FRGC_PEOPLE = 4007, 466


def speed() -> None:
    """Whole frames with a room behind, half of them occluded, against 105 templates."""
    from yardstick import times_ms, yardstick_ms

    for sensor in ("laser", "tof"):
        scans = list(simulate(load_heads(), Plan(8, 3, sensors=(sensor,), whole_frames=True, seed=5)))
        for name in METHODS:
            recogniser = Recogniser(name)
            template = recogniser.prepare([scans[0].frame]).template
            recogniser.update({f"sim-{number}": template for number in range(105)})
            spent = times_ms(partial(recogniser.identify, scan.frame) for scan in scans)[1:]
            ratios = np.percentile(spent, [50, 90]) / yardstick_ms()
            print(f"{name} {sensor}: median {ratios[0]:.1f} Y, 90th percentile {ratios[1]:.1f} Y")


def occluded(folder: str, *methods: str) -> None:
    """Two occluded laser scans each of 105 people, in each frozen population. The folder keeps them and a cache."""
    root, first = Path(folder), None
    for name, site in FROZEN.items():
        if not (root / name).exists():
            plan = Plan(105, 2, sensors=("laser",), occluded_share=1, seed=site.seed)
            list(write_dataset(site.population, plan, root / name, "png"))
    for method in methods or ("default", *METHODS, *EQUAL_TERMS):
        runs = {name: evaluate(root / name, method, cache=root / "results", jobs=1) for name in FROZEN}
        hits = np.array([row["rank"] == 1 for run in runs.values() for row in run.probes])
        people = np.array([name + row["person"] for name, run in runs.items() for row in run.probes])
        first = hits if first is None else first
        rules = [run.summary["decisions"] for run in runs.values()]
        print(
            f"{method}:",
            *(f"{name} {run.summary['rank1']:.1%}," for name, run in runs.items()),
            f"all {hits.mean():.1%}, {(~hits).sum()} errors of {len(hits)}",
            f"(p = {paired_test(first, hits, people)['p_value']:.2g} against the first),",
            f"{sum(run.summary['failures_to_acquire'] for run in runs.values())} without a face,",
            f"{np.mean([rule['genuine_accepted'] for rule in rules]):.1%} accepted,",
            f"{sum(rule['strangers_accepted'] + rule['misidentified'] for rule in rules)} wrongly accepted",
        )


def strangers(dataset: str | None = None) -> None:
    """Each probe meets a gallery without its person, and one with, at each size. By default on two frozen sites."""
    if dataset is None:
        plan = Plan(16, 5, seed=9)
        sets = {site: list(simulate(FROZEN[site].population, plan)) for site in ("sculpted", "cluster")}
    else:
        sets = {dataset: [entry.load() for entry in open_dataset(dataset).entries]}
    for name in METHODS:
        recogniser = Recogniser(name)
        matcher, rng = recogniser.method.matcher, np.random.default_rng(0)
        for label, scans in sets.items():
            faces = [(scan, face) for scan in scans if (face := recogniser.observe(scan.frame)) is not None]
            known = {scan.person: template_of(matcher, [face]) for scan, face in faces if scan.role == "gallery"}
            probes = [(s.person, matcher.describe(f)) for s, f in faces if s.role == "probe" and s.person in known]
            for size in sorted({1, 2, len(known) - 1}):
                admitted = recognised = 0
                for person, evidence in probes:
                    others = rng.permutation([other for other in known if other != person])[:size].tolist()
                    for people in (others, [person, *others[1:]]):
                        scores = matcher.score(evidence, matcher.index([known[other] for other in people]))
                        named = decide(scores, people, DEFAULT_STRANGER_RATE).person
                        recognised += named == person
                        admitted += named not in (None, person)
                print(
                    f"{name} {label}, {size} enrolled: {admitted} of {len(probes)} wrongly let in, {recognised} rightly"
                )


def memory() -> None:
    """As many scans as FRGC v2 has, in one process. Each person's few simulated files are listed again as copies."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        list(write_dataset(load_heads(), Plan(FRGC_PEOPLE, 0, seed=6), folder / "made", "png"))
        entries, rows = open_dataset(folder / "made").entries, ["file,person"]
        for number in range(FRGC_SCANS):
            entry = entries[number % len(entries)]
            copy = entry.path.with_name(f"copy-{number}.png")
            copy.hardlink_to(entry.path)
            rows.append(f"{copy.relative_to(folder)},{entry.person}")
        (folder / "manifest.csv").write_text("\n".join(rows))
        options = ["--protocol", "all-against-all", "--jobs", "1", "--out", folder / "out", "--json"]
        command = [sys.executable, "-m", "depthgate_daemon", "evaluate", folder, *options]
        summary = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{summary['probes']} scans all against all: {used.ru_maxrss / 1e6:.2f} GB, {used.ru_utime:.0f} s of processor"
    )


if __name__ == "__main__":
    {"speed": speed, "occluded": occluded, "strangers": strangers, "memory": memory}[sys.argv[1]](*sys.argv[2:])
