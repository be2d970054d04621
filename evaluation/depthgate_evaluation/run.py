"""One evaluation: observe every scan, enrol, score. Each step's results are cached as they arrive."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from depthgate.arrays import Array, Arrays
from depthgate.errors import InputError
from depthgate.methods.plugins import host_version
from depthgate.progress import Progress
from depthgate.stages import Face
from depthgate_adapters.datasets import Entry
from depthgate_evaluation.figures import as_markdown, tables_of
from depthgate_evaluation.observation import Help, Observation, observe
from depthgate_evaluation.probes import probe_rows
from depthgate_evaluation.protocols import Protocol
from depthgate_evaluation.rates import FAR
from depthgate_evaluation.results import Results
from depthgate_evaluation.store import Cache, digest
from depthgate_evaluation.trials import References, score_probes, template_of
from depthgate_evaluation.workers import MethodRef, Pool

SCANS_PER_TASK = 12
PROBES_PER_TASK = 32


def _observe(method: MethodRef, given: Help, entries: Sequence[Entry]) -> list[Observation]:
    observations = []
    for entry in entries:
        try:
            observations.append(observe(method.load(), entry.load(), given, entry.nose_px))
        except InputError as error:
            observations.append(Observation.unreadable(str(error)))
    return observations


def _score(method: MethodRef, references: References, probes: Sequence[tuple[str, Face | None]]) -> Arrays:
    return score_probes(method.load(), references, probes)


def _stamps(files: Iterable[Path | None]) -> list[object]:
    present = (file.absolute() for file in files if file and file.is_file())
    return [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in present]


def _plugin_stamps(*stages: object) -> list[object]:
    """Of the plug-ins' files: whoever is working on one runs it again without changing its version."""
    files: list[Path] = []
    for name in sorted({type(stage).__module__.partition(".")[0] for stage in stages} - {"depthgate"}):
        module = sys.modules.get(name)
        files += [file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*"))]
        files.append(Path(getattr(module, "__file__", None) or ""))
    return _stamps(file for file in files if "__pycache__" not in file.parts)


def _fingerprint(entry: Entry) -> list[object]:
    """Changes when the scan, its labels or its camera do."""
    cameras = [folder / "camera.json" for folder in entry.path.absolute().parents]
    stamps = _stamps((entry.path, entry.landmarks, entry.mask, *cameras))
    return [str(entry.path.absolute()), entry.nose_px, entry.occluded, stamps]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    protocol: Protocol
    observations: dict[Entry, Observation]
    results: Results
    summary: dict[str, Any]
    """The figures, and what they came from, as plain values."""

    @property
    def scores(self) -> Array:
        """Probes x references, in the protocol's order: minus infinity for a failure, NaN for a scan with itself."""
        return self.results.trials["scores"]

    @cached_property
    def probes(self) -> list[dict[str, Any]]:
        """The rows of probes.csv."""
        return list(probe_rows(self.protocol, self.observations, self.results))

    @property
    def not_enrolled(self) -> list[Entry]:
        """The gallery scans that gave no face."""
        return [entry for scans in self.protocol.references for entry in scans if self.observations[entry].face is None]

    def __str__(self) -> str:
        return as_markdown(tables_of(self.summary), self.summary["warnings"])


class Evaluator:
    def __init__(self, method: MethodRef, given: Help, pool: Pool, cache: Cache, progress: Progress) -> None:
        self.method, self.given, self.pool, self.cache, self.progress = method, given, pool, cache, progress

    def run(self, protocol: Protocol) -> Evaluation:
        entries = protocol.entries
        for wanted, label, kind in (
            (self.given.masks, "mask", "masks"),
            (self.given.landmarks, "landmarks", "landmarks"),
        ):
            if wanted and not any(getattr(entry, label) for entry in entries):
                raise InputError(f"this dataset has no true {kind}")
        method = self.method.load()
        observer = digest(host_version(method.version), _plugin_stamps(method.registration, method.occlusion))
        keys = {entry: digest(observer, self.given, _fingerprint(entry)) for entry in entries}
        seen, reused = self._observations(keys)
        templates = []
        for scans in protocol.references:
            templates.append(template_of(method.matcher, (seen[entry].face for entry in scans)))
            self.progress("enrolling", len(templates), len(protocol.references))
        references = References([scans[0].person for scans in protocol.references], templates)
        trials = self._trials(protocol, references, seen, keys)
        columns = {scans: column for column, scans in enumerate(protocol.references)}
        for row, probe in enumerate(protocol.probes):
            if (probe,) in columns:
                trials["scores"][row, columns[(probe,)]] = np.nan
        results = Results(
            np.array([probe.person for probe in protocol.probes]),
            np.array([probe.condition for probe in protocol.probes]),
            np.array([seen[probe].measures for probe in protocol.probes]),
            np.array(references.people),
            trials,
        )
        subsets = {name: results.verification(pairs) for name, pairs in protocol.pair_sets.items()}
        summary = {
            "type": "evaluation",
            "method": method.name,
            "method_version": self.method.version,
            "protocol": protocol.name,
            "true_landmarks": self.given.landmarks,
            "true_masks": self.given.masks,
            **results.summary(),
            "vr_by_pair_set": {name: pairs.accepted_at(FAR) for name, pairs in subsets.items() if pairs},
            "failures_to_acquire": sum(seen[probe].face is None for probe in protocol.probes),
            "failures_to_enrol": sum(template is None for template in templates),
            "errors": [observation.error for observation in seen.values() if observation.error],
            "scans_from_cache": reused,
        }
        return Evaluation(protocol, seen, results, summary)

    def _observations(self, keys: dict[Entry, str]) -> tuple[dict[Entry, Observation], int]:
        seen = {entry: Observation.from_arrays(kept) for entry, key in keys.items() if (kept := self.cache.get(key))}
        reused, missing = len(seen), [entry for entry in keys if entry not in seen]
        batches = [missing[at : at + SCANS_PER_TASK] for at in range(0, len(missing), SCANS_PER_TASK)]
        self.progress("registering", len(seen), len(keys))
        calls = ((self.method, self.given, [_absolute(entry) for entry in batch]) for batch in batches)
        for batch, observations in zip(batches, self.pool.map(_observe, calls), strict=True):
            for entry, observation in zip(batch, observations, strict=True):
                seen[entry] = observation
                if not observation.error:
                    self.cache.put(keys[entry], observation.to_arrays())
            self.progress("registering", len(seen), len(keys))
        return seen, reused

    def _trials(
        self, protocol: Protocol, references: References, seen: dict[Entry, Observation], keys: dict[Entry, str]
    ) -> Arrays:
        def names(entries: Sequence[Entry]) -> list[object]:
            return [(keys[entry], entry.person, seen[entry].error) for entry in entries]

        order = sorted(range(len(protocol.probes)), key=lambda row: protocol.probes[row].person)
        size = max(PROBES_PER_TASK, len(references.people) // 16)  # every task is sent all the templates
        batches = [[protocol.probes[row] for row in order[at : at + size]] for at in range(0, len(order), size)]
        method = self.method.load()
        scorer = method.name, method.version, _plugin_stamps(method.matcher)
        gallery = digest(scorer, [names(scans) for scans in protocol.references])
        batch_keys = [digest(gallery, names(batch)) for batch in batches]
        kept = [self.cache.get(key) for key in batch_keys]
        missing = (batch for batch, part in zip(batches, kept, strict=True) if part is None)
        calls = ((self.method, references, [(entry.person, seen[entry].face) for entry in batch]) for batch in missing)
        fresh, parts = self.pool.map(_score, calls), []
        for key, part in zip(batch_keys, kept, strict=True):
            if part is None:
                part = next(fresh)
                self.cache.put(key, part)
            parts.append(part)
            self.progress("scoring", min(len(parts) * size, len(order)), len(order))
        next(fresh, None)
        return {name: np.concatenate([part[name] for part in parts])[np.argsort(order)] for name in parts[0]}


def _absolute(entry: Entry) -> Entry:
    """A cluster's workers have working folders of their own."""
    landmarks, mask = (path and path.absolute() for path in (entry.landmarks, entry.mask))
    return replace(entry, path=entry.path.absolute(), landmarks=landmarks, mask=mask)
