"""The HTML report: figures, curves, every failure, and pictures of some."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from depthgate.errors import InputError
from depthgate_evaluation.comparison import Comparison
from depthgate_evaluation.figures import comparison_tables, provenance_table, tables_of
from depthgate_evaluation.picture import draw
from depthgate_evaluation.run import Evaluation
from depthgate_evaluation.store import private_folder, writing

Row = dict[str, Any]
_LINES = ("-", "--", "-.", ":")


def _curves(evaluations: Mapping[str, Evaluation]) -> str:
    """As a data URL."""
    figure = Figure(figsize=(12, 4), layout="constrained")
    cmc, det, search = figure.subplots(1, 3)
    for number, (label, evaluation) in enumerate(evaluations.items()):
        style: dict[str, Any] = {"color": f"C{number}", "linestyle": _LINES[number % len(_LINES)]}
        shares, results = evaluation.summary["cmc"], evaluation.results
        cmc.plot(np.arange(1, len(shares) + 1), shares, marker=".", label=label.replace("$", r"\$"), **style)
        for panel, tradeoff in ((det, results.all_pairs), (search, results.open_set)):
            if tradeoff is not None and (curve := tradeoff.curve())[0].any():
                panel.plot(*curve, **style)
                panel.set_xscale("log")
                panel.set_yscale("symlog", linthresh=0.01)
                panel.set_ylim(0, 1)
    cmc.set(title="CMC", xlabel="Rank", ylabel="Identified")
    cmc.xaxis.get_major_locator().set_params(integer=True)
    det.set(title="DET", xlabel="False accept rate", ylabel="False reject rate")
    search.set(title="Open set", xlabel="FPIR", ylabel="FNIR")
    for panel in (cmc, det, search):
        panel.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    if any(evaluation.summary["data"]["simulated"] for evaluation in evaluations.values()):
        figure.suptitle("Simulated scans")
    figure.savefig(picture := io.BytesIO(), format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"


def _verdict(row: Row) -> str:
    """Without names: a picture's title stays with it."""
    if row["named"] not in (None, row["person"]):
        return "accepted as someone else"
    if row["stranger_named"] is not None:
        return "accepted as a stranger"
    return row["miss"] if row["rank"] is None else f"rank {row['rank']}"


def _draw(evaluation: Evaluation, accepted: list[Row], misses: list[Row], out: Path, most: int) -> list[Row]:
    """False accepts first, and then misses spread from the worst rank to the mildest."""
    for old in (out / "failures").glob("failure-*.png"):
        old.unlink()
    entries = dict(zip((row["probe_id"] for row in evaluation.probes), evaluation.protocol.probes, strict=True))
    others = [row for row in misses if row["miss"] != "unreadable" and row not in accepted[:most]]
    room = min(max(most - len(accepted), 0), len(others))
    shown: list[Row] = []
    for row in (*accepted[:most], *(others[round(at)] for at in np.linspace(0, len(others) - 1, room))):
        probe, name = entries[row["probe_id"]], f"failures/failure-{len(shown)}.png"
        private_folder(out / "failures")
        try:
            draw(probe.load().frame, evaluation.observations[probe].face, _verdict(row), out / name)
        except InputError:
            continue  # it has become unreadable since
        shown.append(row | {"picture": name, "verdict": _verdict(row)})
    return shown


def _write_page(out: Path, **values: object) -> None:
    template = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("report.html")
    with writing(out / "report.html") as file:
        file.writelines(template.generate(**values))


def write_report(evaluation: Evaluation, out: Path, pictures: int) -> None:
    summary, rows = evaluation.summary, evaluation.probes
    accepted = [row for row in rows if row["stranger_named"] is not None or row["named"] not in (None, row["person"])]
    misses = sorted(
        (row for row in rows if row["miss"]), key=lambda row: (-(row["rank"] or np.inf), row["margin"] or 0)
    )
    shown = _draw(evaluation, accepted, misses, out, pictures)
    _write_page(
        out,
        title=f"Evaluation of {summary['method']}",
        summary=summary,
        warnings=summary["warnings"],
        tables=tables_of(summary),
        provenance=provenance_table([summary], [summary["method"]]),
        curves=_curves({summary["method"]: evaluation}),
        misses=misses,
        accepted=accepted,
        failures=len({row["probe_id"] for row in (*misses, *accepted)}),
        pictures={row["probe_id"]: row for row in shown},
        not_enrolled=evaluation.not_enrolled,
    )


def write_comparison(comparison: Comparison, folders: Sequence[str], out: Path) -> None:
    """`folders` hold each method's own report."""
    summaries = comparison.summary["evaluations"]
    _write_page(
        out,
        title=f"Comparison of {', '.join(comparison.labels)}",
        summary=summaries[0],
        warnings=comparison.summary["warnings"],
        tables=comparison_tables(comparison.summary),
        provenance=provenance_table(summaries, comparison.labels),
        curves=_curves(dict(zip(comparison.labels, comparison.evaluations, strict=True))),
        methods=list(zip(comparison.labels, folders, summaries, strict=True)),
    )
