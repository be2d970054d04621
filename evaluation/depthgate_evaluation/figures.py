"""An evaluation's summary as tables of text, for the terminal and the report alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from depthgate_evaluation.published import PUBLISHED

LABELS = {
    "rank1": "Rank-1",
    "dir_at_1pct_fpir": "Identified at 1% FPIR",
    "vr_at_0.1pct_far": "Verified at 0.1% FAR",
    "eer": "Equal error rate",
    "nose_detection": "Nose found within 11.5 mm",
}
_INTERVALS = {"rank1": "rank1_interval", "dir_at_1pct_fpir": "dir_interval", "vr_at_0.1pct_far": "vr_interval"}


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def _share(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.1%}"


def _range(bounds: Sequence[float] | None) -> str:
    return "" if bounds is None else f"{bounds[0]:.1%} to {bounds[1]:.1%}"


def tables_of(summary: dict[str, Any], kind: str) -> list[Table]:
    rows = [
        [label, _share(summary[key]), _range(summary.get(_INTERVALS.get(key, "")))] for key, label in LABELS.items()
    ]
    rows += [[f"Verified at 0.1% FAR, {name}", _share(rate), ""] for name, rate in summary["vr_by_pair_set"].items()]
    rows += [[f"Mask {name.replace('f1', 'F1')}", _share(rate), ""] for name, rate in (summary["masks"] or {}).items()]
    rows.append(["Failures to acquire", f"{summary['failures_to_acquire']:,} of {summary['probes']:,}", ""])
    rows.append(["Failures to enrol", f"{summary['failures_to_enrol']:,} of {summary['references']:,}", ""])
    if rule := summary["decisions"]:
        rows.append(["Default rule: right person accepted", _share(rule["genuine_accepted"]), ""])
        rows.append(["Default rule: wrong person named", f"{rule['misidentified']:,}", ""])
        rows.append(
            ["Default rule: strangers accepted", f"{rule['strangers_accepted']:,} of {rule['strangers']:,}", ""]
        )
    tables = [Table(f"{summary['method']}, {summary['protocol']}", ["Figure", "Value", "95% interval"], rows)]
    for key, heading in (("by_condition", "Condition"), ("by_occluded", "Share occluded")):
        groups = summary[key].items()
        rows = [[name, f"{g['probes']:,}", _share(g["rank1"]), _range(g["rank1_interval"])] for name, g in groups]
        tables.append(Table(f"By {heading.lower()}", [heading, "Probes", "Rank-1", "95% interval"], rows))
    published = PUBLISHED.get((kind, summary["protocol"]), [])
    rows = [[LABELS[p.figure], _share(summary[p.figure]), f"{p.percent}%", p.source] for p in published]
    tables.append(Table("Published for the database with this layout", ["Figure", "Here", "Published", "Source"], rows))
    return [table for table in tables if table.rows]
