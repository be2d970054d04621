"""Analogues of the papers' tables on simulated laser scans. Most figures are rank-1, in percent."""

import json
from collections.abc import Callable, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from depthgate.arrays import Arrays
from depthgate.errors import InputError
from depthgate.models import read_model
from depthgate.papers.registration.icp import require_open3d
from depthgate.progress import Progress
from depthgate_evaluation.figures import Table
from depthgate_evaluation.store import Cache, digest
from depthgate_evaluation.tables import chapter4, chapter7, chapters5and6, krizaj, scans
from depthgate_evaluation.tables.experiment import Experiment
from depthgate_evaluation.workers import Pool

TABLES: dict[str, Callable[[Experiment], Table]] = {
    "4.1": chapter4.landmarks,
    "4.2": chapter4.whole_face,
    "4.3": chapter4.single_regions,
    "4.4": chapter4.fusions,
    "4.5": chapter4.statistical,
    "5.1": chapters5and6.nose_detection,
    "5.2": chapters5and6.registration_models,
    "5.3": chapters5and6.missing_landmarks,
    "5.4": chapters5and6.initialisation,
    "6.1": chapters5and6.mask_accuracy,
    "6.2": chapters5and6.removal,
    "6.3": chapters5and6.restoration,
    "7.1": chapter7.whole_face,
    "7.2": chapter7.regional,
    "7.3": chapter7.detectors,
    "7.4": chapter7.fusions,
    "7.5": chapter7.scenarios,
    "krizaj-1": krizaj.representations,
}
MIN_TRAINEES = 12


def make_tables(
    people: int, seed: int, only: Sequence[str], pool: Pool, cache: Cache, progress: Progress
) -> dict[str, Table]:
    """Each person's scans and each finished table are cached."""
    if unknown := [name for name in only if name not in TABLES]:
        raise InputError(f"there is no table {unknown[0]!r}; choose from {', '.join(TABLES)}")
    require_open3d()
    models = [read_model(kind).digest for kind in ("heads", "search", "thesis", "parts", "rcm")]

    def observed(step: str, task: Callable[[int, int], Arrays], count: int) -> list[Arrays]:
        keys = [digest(models, step, seed, number) for number in range(count)]
        kept = {number: flat for number, key in enumerate(keys) if (flat := cache.get(key))}
        missing = [number for number in range(count) if number not in kept]
        for number, flat in zip(missing, pool.map(task, ((seed, number) for number in missing)), strict=True):
            cache.put(keys[number], flat)
            kept[number] = flat
            progress(step, len(kept), count)
        return [record for number in range(count) for record in scans.records_of(kept[number], number)]

    experiment = Experiment(
        observed("registering people", scans.observe_person, people),
        lambda: observed("registering trainees", scans.observe_trainee, max(people, MIN_TRAINEES)),
    )
    names, made = [name for name in TABLES if name in only or not only], {}
    for name in names:
        key = digest(models, name, people, seed)
        if (text := cache.get(key)) is None:
            with threadpool_limits(1):
                text = {"table": np.array(json.dumps(TABLES[name](experiment)))}
            cache.put(key, text)
        title, headings, rows = json.loads(str(text["table"]))
        label = "Krizaj, table 1" if name == "krizaj-1" else f"Table {name}"
        made[name] = Table(f"{label}. {title}", headings, rows)
        progress("tables", len(made), len(names))
    return made
