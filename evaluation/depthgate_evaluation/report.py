"""The HTML report: figures, curves, and pictures of the worst failures."""

import base64
import io
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from depthgate.errors import InputError
from depthgate_adapters.datasets import Dataset
from depthgate_evaluation.figures import tables_of
from depthgate_evaluation.picture import draw
from depthgate_evaluation.rates import Tradeoff
from depthgate_evaluation.run import Evaluation
from depthgate_evaluation.store import private_folder, writing

PICTURES = 8


def _curves(evaluation: Evaluation) -> str:
    """As a data URL."""
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    cmc, det, search = figure.subplots(1, 3)
    shares = evaluation.summary["cmc"]
    cmc.plot(np.arange(1, len(shares) + 1), shares, marker=".")
    cmc.set(title="CMC", xlabel="Rank", ylabel="Identified")
    cmc.xaxis.get_major_locator().set_params(integer=True)
    det.set(title="DET", xlabel="False accept rate", ylabel="False reject rate")
    search.set(title="Open set", xlabel="FPIR", ylabel="FNIR")
    tradeoff: Tradeoff | None
    for panel, tradeoff in ((det, evaluation.results.verification()), (search, evaluation.results.open_set)):
        if tradeoff is not None:
            panel.plot(*tradeoff.curve())
            panel.set_xscale("log")
            panel.set_yscale("symlog", linthresh=0.01)
            panel.set_ylim(0, 1)
    for panel in (cmc, det, search):
        panel.grid(alpha=0.3)
    figure.savefig(picture := io.BytesIO(), format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"


def _failures(evaluation: Evaluation, out: Path) -> list[dict[str, str]]:
    """Accepted strangers first, and then misses spread from the worst rank to the mildest."""
    results, folder, shown = evaluation.results, private_folder(out / "failures"), list[dict[str, str]]()
    for number in range(PICTURES):
        (folder / f"failure-{number}.png").unlink(missing_ok=True)
    taken = results.trials["stranger_accepted"]
    missed = [
        row for row in np.argsort(-results.places, kind="stable") if results.mated[row] and results.places[row] > 1
    ]
    spread = missed[:: max(1, len(missed) // PICTURES)]
    for row in list(dict.fromkeys([*np.flatnonzero(taken >= 0), *spread]))[:PICTURES]:
        probe, place = evaluation.protocol.probes[row], results.places[row]
        what = f"rank {place:.0f}" if np.isfinite(place) else "not scored"
        if taken[row] >= 0:
            what = f"as a stranger, accepted as {results.reference_people[taken[row]]}"
        name = f"failure-{len(shown)}.png"
        try:
            draw(probe.load().frame, evaluation.observations[probe].face, what.partition(",")[0], folder / name)
        except InputError:
            continue  # the report lists unreadable files
        shown.append({"picture": f"failures/{name}", "caption": f"{probe.path} ({probe.person}): {what}"})
    return shown


def write_report(evaluation: Evaluation, dataset: Dataset, out: Path) -> Path:
    template = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("report.html")
    page = template.render(
        summary=evaluation.summary,
        dataset=f"{dataset.root} ({dataset.summary()})",
        tables=tables_of(evaluation.summary, dataset.kind),
        curves=_curves(evaluation),
        failures=_failures(evaluation, out),
    )
    with writing(out / "report.html") as file:
        file.write(page)
    return out / "report.html"
