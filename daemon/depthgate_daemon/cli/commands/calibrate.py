"""`depthgate calibrate`: fit the accept rule to a site's own scans."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate.errors import EnrolmentError, InputError, ModelError
from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import ConfigFile, Json, MethodName, ModelFile, check_new_file

if TYPE_CHECKING:
    from depthgate.arrays import Arrays
    from depthgate.recogniser import Recogniser
    from depthgate_adapters.datasets import Dataset
    from depthgate_evaluation.calibration import Calibration, Rate


def register(app: typer.Typer) -> None:
    app.command()(calibrate)


def calibrate(
    dataset: Annotated[Path, typer.Argument(help="Labelled scans of five or more people, from the site's sensor.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The calibrated model to write.")] = Path("calibrated.npz"),
    method: MethodName = None,
    model: ModelFile = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Accept more genuine people at the same risk from strangers.

    Each person's gallery scans (or their first) are enrolled; the others are tried as that person and as a stranger.
    """
    from depthgate.methods import BUILT_IN, load_method, split_name
    from depthgate.methods.calibration import PART, calibration_part, without_calibration
    from depthgate.models import read_model, save_model
    from depthgate.recogniser import Recogniser
    from depthgate_adapters.datasets import open_dataset
    from depthgate_daemon.config import load_config
    from depthgate_evaluation import calibration

    check_new_file(out)
    settings = load_config(config, method=method, model=model)
    kind, loaded = split_name(settings.method)[0], load_method(settings.method, settings.model)
    if kind not in BUILT_IN:
        raise ModelError(f"only {', '.join(BUILT_IN)} can be calibrated, not {kind}")
    scans = open_dataset(dataset)
    output.note(scans.summary())
    stored = read_model(kind, settings.model)
    matcher = without_calibration(loaded, stored).matcher
    found = calibration.calibrate(matcher, *_observe(Recogniser(loaded), scans), settings.stranger_rate)
    save_model(out, kind, stored.parts() | {PART: calibration_part(loaded, found.shift)})
    if as_json:
        output.emit({"type": "calibration", "path": str(out), "stranger_rate": settings.stranger_rate, **asdict(found)})
    else:
        _show(found, out)


def _observe(
    recogniser: "Recogniser", dataset: "Dataset"
) -> tuple[dict[str, "Arrays"], list[tuple[str, "Arrays | None"]]]:
    (gallery, probes), by_person = dataset.split(), defaultdict(list)
    for entry in gallery:
        by_person[entry.person].append(entry)
    templates, evidence = {}, []
    with output.progress() as progress:
        for done, (person, entries) in enumerate(by_person.items(), 1):
            try:
                templates[person] = recogniser.prepare(entry.load().frame for entry in entries).template
            except (EnrolmentError, InputError) as error:
                output.complain(f"{person}: {error}; left out")
            progress("enrolling", done, len(by_person))
        for done, entry in enumerate(probes, 1):
            try:
                face = recogniser.observe(entry.load().frame)
                evidence.append((entry.person, None if face is None else recogniser.method.matcher.describe(face)))
            except InputError as error:
                output.complain(f"{error}; left out")
            progress("reading probes", done, len(probes))
    return templates, evidence


def _show(found: "Calibration", out: Path) -> None:
    def text(rate: "Rate") -> str:
        return f"{rate.share:.1%} ({rate.interval[0]:.1%} to {rate.interval[1]:.1%})"

    rows = [
        (name, text(r.genuine), text(r.strangers)) for name, r in (("before", found.before), ("after", found.after))
    ]
    output.table(("", "genuine scans accepted", "strangers' scans accepted"), rows, "With 95% intervals")
    change = "more lenient" if found.shift > 0 else "stricter, because this site's people are unusually alike"
    output.say(f"The rule is now {change}. Wrote {out}; use it with --model, or as `model` in the config.")
