"""The papers' methods: rank-1 beside the default's, strangers let in, speed, and the memory of all against all.

OMP_NUM_THREADS=1 python benchmarks/papers.py occluded FOLDER [METHOD...] | widths [frozen] | speed | memory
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
from depthgate.papers.matching.score_normalisation import SUPERVECTORS, SURFACES
from depthgate.simulation.dataset import Plan, simulate
from depthgate.simulation.heads import load_heads
from depthgate.simulation.sites import DEVELOPMENT, FROZEN
from depthgate_adapters.datasets import open_dataset
from depthgate_adapters.datasets.writing import write_dataset
from depthgate_evaluation import evaluate
from depthgate_evaluation.comparison import paired_test
from depthgate_evaluation.trials import template_of

METHODS = ("thesis", "parts", "rcm")
EQUAL_TERMS = tuple(f"{name}:registration=default,occlusion=default" for name in METHODS)
GALLERY_SIZES = (1, 2, 5, 15)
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


def widths(sites: str = "development") -> None:
    """Strangers let in, by gallery size, at each matcher's `site_width` and at others. Each is set to keep the mean
    under a third of the stranger rate on the development sites; `frozen` checks it."""
    chosen, rng = {"development": DEVELOPMENT, "frozen": FROZEN}[sites], np.random.default_rng(0)
    plans = [
        (site, Plan(20, 2, sensors=(sensor,), seed=site.seed))
        for site in chosen.values()
        for sensor in ("laser", "tof")
    ]
    sets = [list(simulate(site.population, plan)) for site, plan in plans]
    for name in METHODS:
        recogniser, strangers = Recogniser(name), []
        matcher, prior = recogniser.method.matcher, SUPERVECTORS if name == "rcm" else SURFACES
        for scans in sets:
            faces = [(scan, face) for scan in scans if (face := recogniser.observe(scan.frame)) is not None]
            known = {scan.person: template_of(matcher, [face]) for scan, face in faces if scan.role == "gallery"}
            index, people = matcher.index(list(known.values())), np.array(list(known))
            strangers += [
                (matcher.score(matcher.describe(face), index).values[people != scan.person], 1 - face.occluded)
                for scan, face in faces
            ]
        for width in (1.0, matcher.site_width, 1.15 * matcher.site_width):
            rates = []
            for size in GALLERY_SIZES:
                draws = [prior.judge(rng.permutation(v)[:size] / width, seen) for v, seen in strangers * 15]
                rates.append(
                    np.mean([decide(scores, ["?"] * size, DEFAULT_STRANGER_RATE).person == "?" for scores in draws])
                )
            shares = (f"{rate:.3%} with {size}," for rate, size in zip(rates, GALLERY_SIZES, strict=True))
            print(f"{name}, width {width:.2f}:", *shares, f"from {len(strangers)} scans")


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
    {"speed": speed, "occluded": occluded, "widths": widths, "memory": memory}[sys.argv[1]](*sys.argv[2:])
