"""`depthgate train`: make a method's model from the simulator, from labelled scans, or from both."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate.errors import InputError, ModelError
from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import Json, MethodName, check_new_file

if TYPE_CHECKING:
    from depthgate.progress import Progress
    from depthgate.scan import Scan
    from depthgate_adapters.datasets import Dataset, Entry
    from depthgate_evaluation.splits import Split


def register(app: typer.Typer) -> None:
    app.command()(train)


def train(
    dataset: Annotated[Path | None, typer.Argument(help="Labelled scans. Without them, the simulator is used.")] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")] = Path("model.npz"),
    method: MethodName = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Use the simulator as well as the dataset.")] = False,
    split: Annotated[
        str | None, typer.Option(metavar="K/N", help="Leave out fold K of N of the people, for `evaluate --split`.")
    ] = None,
    split_seed: Annotated[int, typer.Option(min=0, help="Another seed deals other folds.")] = 0,
    pattern: Annotated[str | None, typer.Option("--pattern", help="How the files' names give the person.")] = None,
    head_model: Annotated[
        Path | None, typer.Option(metavar="PATH", help="ICT-FaceKit, packed or checked out. [default: packaged heads]")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PART", help="Retrain just shape, finder, inspector, matcher, sieve, tuning or prior."),
    ] = None,
    heads: Annotated[bool, typer.Option("--heads", help="Make the simulator's head statistics instead.")] = False,
    search: Annotated[bool, typer.Option("--search", help="Make the papers' methods' face search instead.")] = False,
    effort: Annotated[float, typer.Option(min=0.0001, max=4, help="Scales the examples and the steps.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0)] = 1_000_000,
    jobs: Annotated[int, typer.Option(min=0, help="Processes that simulate; 0 is one for each core.")] = 0,
    as_json: Json = False,
) -> None:
    """Train a model, to be used with --model.

    \b
    depthgate train site-scans/ --out site.npz
    depthgate train --head-model ICT-FaceKit/ --out full.npz
    depthgate train --method thesis BosphorusDB/ --split 1/5 --out thesis.npz
    """
    import joblib

    from depthgate.methods import BUILT_IN, load_method, method_provider, split_name
    from depthgate.methods.mixing import BORROWABLE
    from depthgate_adapters.datasets import open_dataset
    from depthgate_evaluation.provenance import record_training
    from depthgate_evaluation.splits import Split

    name, options = split_name(method or "default")
    options = {key: value for key, value in options.items() if key not in BORROWABLE or value != "default"}
    provider, simulate = method_provider(name), simulate or dataset is None
    check_new_file(out)
    if heads or search:
        (_train_heads if heads else _train_search)(head_model, out, effort, seed)
        return
    if not hasattr(provider, "train"):
        raise ModelError(f"method {name} cannot be trained")
    if (only and name != "default") or ((only or head_model) and not simulate):
        raise InputError("--only is for the default method, and both it and --head-model need --simulate")
    if dataset is None and (split or pattern):
        raise InputError("--split and --pattern need a dataset")
    fold = None if split is None else Split.parse(split, split_seed)
    labelled = None if dataset is None else open_dataset(dataset, pattern)
    entries = None if labelled is None else _training_entries(labelled, fold)
    if entries is not None:
        os.umask(0o077)  # a model fitted to real people may give their faces away
    with output.progress() as progress, joblib.parallel_config(n_jobs=jobs or -1):
        scans = None if entries is None else _read(entries, progress)
        if name == "default":
            from depthgate.default.training.plan import PARTS, Recipe

            recipe = Recipe((only or PARTS) if simulate else (), head_model, effort, seed)
            provider.train(scans, out, progress, recipe=recipe, **options)
        else:
            simulated = _simulated(head_model, effort, seed, progress) if simulate else ()
            provider.train(chain(scans or (), simulated), out, progress, **options)
    if name in BUILT_IN:
        record_training(out, name, labelled, entries or [])
    trained = load_method(method or "default", out)
    if as_json:
        output.emit({"type": "model", "path": str(out), "method": trained.name, "version": trained.version})
    else:
        output.say(f"Wrote {out}. Use it with --model; galleries rebuild their templates by themselves.")


def _train_heads(head_model: Path | None, out: Path, effort: float, seed: int) -> None:
    from depthgate.default.training.head_statistics import head_statistics
    from depthgate.models import save_model
    from depthgate.simulation.heads import load_heads

    save_model(out, "heads", {"heads": head_statistics(load_heads(head_model), max(round(800 * effort), 20), seed)})
    output.note(f"Wrote {out}.")


def _train_search(head_model: Path | None, out: Path, effort: float, seed: int) -> None:
    from depthgate.models import save_model
    from depthgate.papers.training.search import train_search
    from depthgate_evaluation.training_scans import TrainingScenes

    source = TrainingScenes(head_model, seed)
    heads, scenes = source.heads(max(round(1000 * effort), 100)), source.scenes(max(round(1200 * effort), 20))
    with output.progress() as progress:
        save_model(out, "search", train_search(heads, scenes, progress))
    output.note(f"Wrote {out}.")


def _training_entries(dataset: "Dataset", split: "Split | None") -> list["Entry"]:
    output.note(dataset.summary())
    if split is not None:
        held_out = split.test_people(dataset.entries)
        output.note(f"The split {split} leaves out {len(held_out):,} people for testing.")
        return [entry for entry in dataset.entries if entry.person not in held_out]
    if marked := [entry for entry in dataset.entries if entry.role == "train"]:
        return marked
    output.note("No scan has the role `train`, so all are used. To keep people back for a test, give --split.")
    return dataset.entries


def _read(entries: list["Entry"], progress: "Progress") -> Iterator["Scan"]:
    for done, entry in enumerate(entries, 1):
        try:
            yield entry.load()
        except InputError as error:
            output.complain(f"{error}; left out")
        progress("reading scans", done, len(entries))


def _simulated(head_model: Path | None, effort: float, seed: int, progress: "Progress") -> Iterator["Scan"]:
    from depthgate_evaluation.training_scans import SCANS_EACH, TrainingScenes

    people = max(round(300 * effort), 20)
    for done, scan in enumerate(TrainingScenes(head_model, seed).scans(people), 1):
        yield scan
        progress("simulating scans", done, people * SCANS_EACH)
