"""Whole commands with default settings, start-up included, on two cores against one."""

from checkpoint import checkpoint, on_cores, seconds, succeed  # isort: skip

from collections.abc import Iterator
from functools import partial

from line import Line

DATASETS = {"bnt": (100, 14), "abs": (100, 5), "png": (100, 29)}
"""People, and the probes of each."""


def measure(unit_ms: float) -> Iterator[Line]:
    with checkpoint(1000) as rig:
        for kind, (people, probes) in DATASETS.items():
            succeed(rig, "simulate", kind, "--format", kind, "--people", people, "--probes", probes, "--seed", 18)
            for name, arguments in (("run", ["--replay", kind, "--exit-when-done", "--json"]), ("evaluate", [kind])):
                spent_s = {}
                for cores in (1, 2):
                    own = ["--out", f"{kind}-{cores}"] if name == "evaluate" else ["--workers", cores]
                    with on_cores(cores):
                        spent_s[cores] = seconds(partial(succeed, rig, name, *arguments, *own))
                what = f"{name}, {(scans := people * (probes + 1)):,} {kind} scans"
                yield Line(f"{what}: on two cores", scans / spent_s[2], "scans/s")
                yield Line(f"{what}: against one core", spent_s[1] / spent_s[2], "times", at_least=1.7)
