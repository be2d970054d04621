"""Summaries as tables of text, for the terminal and the report alike."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from depthgate_evaluation.published import PUBLISHED
from depthgate_evaluation.rates import FAR, FPIR, least_trials

LABELS = {
    "rank1": "Rank-1",
    "dir_at_1pct_fpir": "Identified at 1% FPIR",
    "vr_at_0.1pct_far": "Verified at 0.1% FAR",
    "eer": "Equal error rate",
    "nose_detection": "Nose found within 11.5 mm",
}
_ACCEPTED = "Default rule: right person accepted"
_INTERVALS = {"rank1": "rank1_interval", "dir_at_1pct_fpir": "dir_interval", "vr_at_0.1pct_far": "vr_interval"}
_BASES = {
    "dir_at_1pct_fpir": ("stranger_searches", "searches by strangers", least_trials(FPIR)),
    "vr_at_0.1pct_far": ("impostor_pairs", "impostor pairs", least_trials(FAR)),
}
Summary = dict[str, Any]


class Table(NamedTuple):
    title: str
    headings: list[str]
    rows: list[list[str]]


def as_markdown(tables: Iterable[Table], notes: Sequence[str] = ()) -> str:
    blocks = [f"**{note}**\n" for note in notes]
    for title, headings, rows in tables:
        lines = [f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows)]
        blocks.append("\n".join([f"### {title}", "", *lines, ""]))
    return "\n".join(blocks)


def _share(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.1%}"


def _range(bounds: Sequence[float] | None, sign: str = "") -> str:
    return "" if bounds is None else f"{bounds[0]:{sign}.1%} to {bounds[1]:{sign}.1%}"


def _basis(summary: Summary, key: str) -> str:
    if key not in _BASES:
        return ""
    count, what, least = _BASES[key]
    return f"{summary[count]:,} {what}" + (f"; it needs {least:,}" if summary[count] < least else "")


def _figures(summary: Summary) -> list[list[str]]:
    """Each one's label, value, interval and basis."""
    rows = [
        [label, _share(summary[key]), _range(summary.get(_INTERVALS.get(key, ""))), _basis(summary, key)]
        for key, label in LABELS.items()
    ]
    plain = {f"Verified at 0.1% FAR, {name}": _share(rate) for name, rate in summary["vr_by_pair_set"].items()}
    plain |= {f"Mask {name.replace('f1', 'F1')}": _share(rate) for name, rate in (summary["masks"] or {}).items()}
    plain["Misses at rank 1"] = f"{summary['misses']:,} of {summary['probes'] - summary['probes_not_enrolled']:,}"
    plain["Failures to acquire"] = f"{summary['failures_to_acquire']:,} of {summary['probes']:,}"
    plain["Failures to enrol"] = f"{summary['failures_to_enrol']:,} of {summary['references']:,}"
    if rule := summary["decisions"]:
        plain[_ACCEPTED] = _share(rule["genuine_accepted"])
        plain["Default rule: wrong person named"] = f"{rule['misidentified']:,}"
        plain["Default rule: strangers accepted"] = f"{rule['strangers_accepted']:,} of {rule['strangers']:,}"
    return rows + [[label, value, "", ""] for label, value in plain.items()]


def _subject(summary: Summary) -> str:
    split = summary["settings"]["split"]
    return ", ".join(
        [summary["protocol"], *[f"split {split}"] * bool(split), *["simulated scans"] * summary["data"]["simulated"]]
    )


def _published(summaries: Sequence[Summary], labels: Sequence[str]) -> Table:
    data, published = summaries[0]["data"], PUBLISHED.get((summaries[0]["data"]["kind"], summaries[0]["protocol"]), [])
    rows = [[LABELS[p.figure], *(_share(s[p.figure]) for s in summaries), f"{p.percent}%", p.source] for p in published]
    if data["simulated"]:
        title = "Not comparable: these scans are simulated, and the published figures are from the real database"
        labels = [f"{label}, simulated" for label in labels]
    else:
        title = f"Published for the database with this layout. Here: {data['people']:,} people, {data['scans']:,} scans"
    return Table(title, ["Figure", *labels, "Published", "Source"], rows)


def tables_of(summary: Summary) -> list[Table]:
    headings = ["Figure", "Value", "95% interval", "From"]
    tables = [Table(f"{summary['method']}, {_subject(summary)}", headings, _figures(summary))]
    for key, heading in (("by_condition", "Condition"), ("by_occluded", "Share occluded")):
        groups = summary[key].items()
        rows = [[name, f"{g['probes']:,}", _share(g["rank1"]), _range(g["rank1_interval"])] for name, g in groups]
        tables.append(Table(f"By {heading.lower()}", [heading, "Probes", "Rank-1", "95% interval"], rows))
    return [table for table in (*tables, _published([summary], ["Here"])) if table.rows]


def _side_by_side(columns: Sequence[dict[str, str]]) -> list[list[str]]:
    names = dict.fromkeys(name for column in columns for name in column)
    return [[name, *(column.get(name, "") for column in columns)] for name in names]


def comparison_tables(comparison: Summary) -> list[Table]:
    summaries, labels = comparison["evaluations"], comparison["methods"]
    figures = [{row[0]: f"{row[1]} ({row[2]})" if row[2] else row[1] for row in _figures(s)} for s in summaries]
    tests = [
        [
            LABELS.get(test["figure"], _ACCEPTED),
            f"{test['first']} against {test['second']}",
            f"{test['difference']:+.1%} ({_range(test['interval'], '+')})".removesuffix(" ()"),
            f"{test['people_better']:,}, {test['people_worse']:,}",
            f"{test['adjusted_p_value']:.2g}",
            f"{test['first' if test['difference'] > 0 else 'second']} is better"
            if test["significant"]
            else "none found",
        ]
        for test in comparison["tests"]
    ]
    conditions = [{name: _share(group["rank1"]) for name, group in s["by_condition"].items()} for s in summaries]
    headings = ["Figure", "Methods", "Difference", "People better, worse", "p, Holm", "At 5%"]
    tables = [
        Table(f"Methods compared: {_subject(summaries[0])}", ["Figure", *labels], _side_by_side(figures)),
        Table("Paired tests, by person", headings, tests),
        Table("Rank-1 by condition", ["Condition", *labels], _side_by_side(conditions)),
        _published(summaries, labels),
    ]
    return [table for table in tables if table.rows]


def provenance_table(summaries: Sequence[Summary], labels: Sequence[str]) -> Table:
    columns = [
        {
            "depthgate": summary["depthgate_version"],
            "Method version": summary["method_version"],
            "Model": summary["model"]["path"] or "the method's own",
            "Model digest": summary["model"]["digest"] or "",
            "Data": "{path} ({kind}: {people:,} people, {scans:,} scans used)".format(**summary["data"]),
            "Data digest": summary["data"]["digest"],
            "Settings": ", ".join(f"{key} {value}" for key, value in summary["settings"].items() if value is not None),
        }
        for summary in summaries
    ]
    return Table("What was run", ["", *labels], _side_by_side(columns))
