"""Which scans are compared with which."""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np

from depthgate.arrays import Array
from depthgate.errors import InputError
from depthgate_adapters.datasets import Dataset, Entry
from depthgate_adapters.datasets.frgc_masks import roc_masks

DEFAULT = "identification"
ALL_AGAINST_ALL = "all-against-all"
MAX_PAIRS = 100_000_000
SUBSETS = {
    "bosphorus": {
        "neutral": r"N_.*",
        "expression": r"(E|LFAU|UFAU|CAU)_.*",
        "pose": r"YR_[LR][123]0|PR_.*",
        "occlusion": r"O_.*",
    },
    "umb": {"one-neutral": "occluded", "all-neutral": "occluded"},
}
"""The papers' probe sets, by database, as patterns for the condition."""


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str
    references: list[tuple[Entry, ...]]
    """The scans that make each template."""
    probes: list[Entry]
    pair_sets: dict[str, Array] = field(default_factory=dict)
    """Further sets of pairs to give a verification rate for, each probes x references."""

    def __post_init__(self) -> None:
        if not (self.references and self.probes):
            missing = "probes" if self.references else "gallery scans"
            raise InputError(f"this dataset has no {missing} for the protocol {self.name}")
        if len(self.references) * len(self.probes) > MAX_PAIRS:
            raise InputError(f"an evaluation compares at most {MAX_PAIRS:,} pairs; use fewer scans")
        enrolled = {scans[0].person: scans for scans in self.references}
        scan_counts = len(self.references) > len(enrolled)
        if not any(p.person in enrolled and (scan_counts or p not in enrolled[p.person]) for p in self.probes):
            raise InputError("no probe is of a person who has another scan in the gallery")

    @property
    def entries(self) -> list[Entry]:
        """Every scan that it uses, once."""
        return list(dict.fromkeys([*(entry for scans in self.references for entry in scans), *self.probes]))

    def among(self, people: Container[str]) -> "Protocol":
        """With only those people's scans."""
        rows = [row for row, probe in enumerate(self.probes) if probe.person in people]
        columns = [column for column, scans in enumerate(self.references) if scans[0].person in people]
        pair_sets = {name: pairs[np.ix_(rows, columns)] for name, pairs in self.pair_sets.items()}
        return Protocol(self.name, [self.references[i] for i in columns], [self.probes[i] for i in rows], pair_sets)


def choose_protocol(dataset: Dataset, name: str = DEFAULT) -> Protocol:
    subsets = SUBSETS.get(dataset.kind, {})
    if name not in (known := [DEFAULT, ALL_AGAINST_ALL, *subsets]):
        owner = next((kind for kind, protocols in SUBSETS.items() if name in protocols), None)
        hint = f". It needs a folder with {owner} file names and no manifest.csv of its own" if owner else ""
        choices = ", ".join(known)
        raise InputError(f"this dataset ({dataset.kind}) has no protocol {name!r}; choose from {choices}{hint}")
    if name == ALL_AGAINST_ALL:
        masks = roc_masks(dataset)
        scans = [entry for entry in dataset.entries if entry.role != "train"] if masks is None else masks.entries
        pair_sets = {} if masks is None else {f"ROC {key}": mask > 0 for key, mask in masks.masks.items()}
        return Protocol(name, [(scan,) for scan in scans], scans, pair_sets)
    gallery, probes = dataset.split()
    if name in subsets:
        probes = [probe for probe in probes if re.fullmatch(subsets[name], probe.condition)]
    if name == "all-neutral":
        return Protocol(name, [(entry,) for entry in dataset.entries if entry.condition == "neutral"], probes)
    by_person = defaultdict(list)
    for entry in gallery:
        by_person[entry.person].append(entry)
    return Protocol(name, [tuple(scans) for scans in by_person.values()], probes)
