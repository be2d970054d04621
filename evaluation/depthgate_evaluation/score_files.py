"""Scores as text, for pyeer and bob. People and scans go by number there; probes.csv says which is which."""

import csv
from contextlib import ExitStack
from itertools import starmap
from pathlib import Path

import numpy as np

from depthgate_evaluation.observation import MEASURES
from depthgate_evaluation.run import Evaluation
from depthgate_evaluation.store import writing

FAILED = -1e30
"""Stands for a genuine comparison that could not be made. An impostor's is left out, as in our own figures."""
NAMES = ("genuine.txt", "impostor.txt", "bob-4-column.txt", "cmc-scores.txt", "cmc-true-pairs.txt")


def _as_text(cell: str) -> str:
    """So that a spreadsheet does not take it for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _cell(column: str, value: object) -> object:
    if isinstance(value, float):
        return f"{value:.4g}" if column in MEASURES else f"{value:.9g}"
    return _as_text(value) if isinstance(value, str) else value


def write_probes(evaluation: Evaluation, out: Path) -> None:
    with writing(out / "probes.csv") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(evaluation.probes[0])
        rows.writerows(starmap(_cell, probe.items()) for probe in evaluation.probes)


def write_scores(evaluation: Evaluation, out: Path) -> None:
    results, ids = evaluation.results, evaluation.results.person_ids
    references = np.array([ids[name] for name in results.reference_people], object)
    with ExitStack() as stack:
        genuine, impostor, bob, cmc, true_pairs = (stack.enter_context(writing(out / name)) for name in NAMES)
        for row, (scores, same) in enumerate(zip(results.trials["scores"], results.same, strict=True)):
            probe, person = f"s{row + 1}", ids[results.people[row]]
            kept = np.flatnonzero((scores > -np.inf) | (same & ~np.isnan(scores)))
            texts = np.array([f"{score:.9g}\n" for score in np.maximum(scores[kept], FAILED).tolist()], object)
            names, own = references[kept], same[kept]
            genuine.write("".join(texts[own]))
            impostor.write("".join(texts[~own]))
            bob.write("".join(names + f" {person} {probe} " + texts))
            if results.mated[row]:
                # Each person's best score. pyeer keeps ties in the file's order, so the right person comes last.
                rising = np.argsort(scores[kept], kind="stable")
                rising = rising[scores[kept][rising] > -np.inf]
                best = dict(zip(names[rising], texts[rising], strict=True))
                ordered = sorted(best, key=lambda name: name == person)
                cmc.write("".join([f"{probe} {name} {best[name]}" for name in ordered]))
                true_pairs.write(f"{probe} {person}\n")
