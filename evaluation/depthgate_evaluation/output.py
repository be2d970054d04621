"""A result's files. A folder's earlier result is moved aside, never overwritten."""

import json
import re
from itertools import count
from pathlib import Path
from typing import Any

from depthgate_evaluation.comparison import Comparison
from depthgate_evaluation.report import write_comparison, write_report
from depthgate_evaluation.run import Evaluation
from depthgate_evaluation.score_files import NAMES, write_probes, write_scores
from depthgate_evaluation.store import private_folder, writing

SUMMARY = "summary.json"
_FILES = {"evaluation": ("probes.csv", "scores", "failures"), "comparison": ("methods",)}
"""Besides the summary and the report."""


def _file_name(label: str) -> str:
    return re.sub(r"[^\w=]+", "-", label, flags=re.ASCII).strip("-")[:80]


def _findings(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """What two runs of one command have in common."""
    return [each | {"scans_from_cache": 0} for each in summary.get("evaluations", [summary])]


def _set_aside(out: Path, summary: dict[str, Any]) -> Path | None:
    if not (out / SUMMARY).exists():
        return None
    try:
        earlier = json.loads((out / SUMMARY).read_bytes())
        if _findings(earlier) == _findings(json.loads(json.dumps(summary))):
            return None
        label, names = _file_name(earlier.get("method", "comparison")), _FILES[earlier["type"]]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        label, names = "other", _FILES["evaluation"]
    shelf = private_folder(out / "earlier")
    folder = private_folder(next(path for n in count(1) if not (path := shelf / f"{label}-{n}").exists()))
    for name in (*names, "report.html", SUMMARY):
        if (out / name).exists():
            (out / name).rename(folder / name)
    return folder


def write_result(result: Evaluation | Comparison, out: Path, score_files: bool, pictures: int) -> Path | None:
    """Returns where an earlier result went, if there was one."""
    moved = _set_aside(private_folder(out), result.summary)
    with writing(out / SUMMARY) as file:
        json.dump(result.summary, file, indent=1)
    if isinstance(result, Comparison):
        folders = [f"methods/{number}-{_file_name(label)}" for number, label in enumerate(result.labels, 1)]
        private_folder(out / "methods")
        for evaluation, folder in zip(result.evaluations, folders, strict=True):
            write_result(evaluation, out / folder, score_files, pictures)
        write_comparison(result, folders, out)
        return moved
    write_probes(result, out)
    if score_files:
        write_scores(result, private_folder(out / "scores"))
    else:
        for name in NAMES:
            (out / "scores" / name).unlink(missing_ok=True)
    write_report(result, out, pictures)
    return moved
