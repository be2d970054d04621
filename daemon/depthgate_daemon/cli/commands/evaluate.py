"""`depthgate evaluate` and `depthgate tables`."""

from pathlib import Path
from typing import Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import Jobs, Json

Dask = Annotated[str | None, typer.Option("--dask", metavar="ADDRESS|local", help="Run on a Dask cluster.")]
PACKAGED = "packaged"


def register(app: typer.Typer) -> None:
    app.command()(evaluate)
    app.command()(tables)


def evaluate(
    path: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A manifest, a folder for each person or a database.")
    ],
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method", metavar="NAME", help="default, thesis, parts or rcm, with any options. Repeat it to compare."
        ),
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="FILE", help=f"From `depthgate train`: one for each --method, in order, or `{PACKAGED}`."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FOLDER", help="For the report, the scores and a cache to resume from."),
    ] = None,
    protocol: Annotated[
        str,
        typer.Option(
            "--protocol",
            metavar="NAME",
            help="identification or all-against-all. Bosphorus: neutral, expression, pose, occlusion. "
            "UMB-DB: one-neutral, all-neutral.",
        ),
    ] = "identification",
    pattern: Annotated[str | None, typer.Option("--pattern", help="How the files' names give the person.")] = None,
    split: Annotated[
        str | None, typer.Option(metavar="K/N", help="Test only fold K of N of the people; `train` takes the rest.")
    ] = None,
    split_seed: Annotated[int, typer.Option(min=0, help="Another seed deals other folds.")] = 0,
    true_landmarks: Annotated[bool, typer.Option("--true-landmarks", help="Register from the dataset's own.")] = False,
    true_masks: Annotated[bool, typer.Option("--true-masks", help="Match with the dataset's own.")] = False,
    score_files: Annotated[bool, typer.Option(help="With --out: write every score, for pyeer and bob.")] = True,
    pictures: Annotated[int, typer.Option(min=0, metavar="N", help="With --out: draw up to this many failures.")] = 8,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: Json = False,
) -> None:
    """Measure a method on a labelled dataset, or compare several. Your gallery is not touched.

    The exit status is 1 if any file cannot be read; it counts as a miss.

    \b
      depthgate evaluate scans/manifest.csv --out results
      depthgate evaluate BosphorusDB --protocol occlusion --method thesis:occlusion=gmm
      depthgate evaluate scans --method default --method thesis --out results
    """
    from depthgate_adapters.datasets import open_dataset
    from depthgate_evaluation import api, figures
    from depthgate_evaluation.workers import MethodRef

    runs = _with_models(methods or ["default"], models or [])
    dataset = open_dataset(path, pattern)
    output.note(dataset.summary())
    for name, model in runs[1:]:  # a mistake in the last is not left until the first has run
        MethodRef.of(name, model)
    evaluations = []
    for name, model in runs:
        with output.progress() as progress:
            evaluation = api.evaluate(
                dataset, name, model=model, protocol=protocol, split=split, split_seed=split_seed,
                true_landmarks=true_landmarks, true_masks=true_masks, cache=out, jobs=jobs, dask=dask,
                progress=progress,
            )  # fmt: skip
        evaluations.append(evaluation)
    result = api.compare(*evaluations) if len(evaluations) > 1 else evaluations[0]
    if as_json:
        for each in dict.fromkeys([*evaluations, result]):
            output.emit(each.summary)
    else:
        for table in (figures.comparison_tables if len(evaluations) > 1 else figures.tables_of)(result.summary):
            output.table(table.headings, table.rows, table.title)
    for warning in result.summary["warnings"]:
        output.note(warning)
    if out is None:
        output.note("add --out FOLDER for a report with curves and failures, and for score files")
    else:
        if moved := api.save(result, out, score_files=score_files, pictures=pictures):
            output.note(f"the result that was in {out} is now in {moved}")
        output.note(f"report: {out / 'report.html'}")
    for error in evaluations[0].summary["errors"]:
        output.complain(error)
    if evaluations[0].summary["errors"]:
        raise typer.Exit(1)


def _with_models(methods: list[str], models: list[str]) -> list[tuple[str, Path | None]]:
    """Several models for one method compare those."""
    methods = methods * len(models) if len(methods) == 1 and models else methods
    if models and len(models) != len(methods):
        advice = f"give one for each --method, in order, and `{PACKAGED}` where a method keeps its own"
        raise typer.BadParameter(advice, param_hint="--model")
    files = [None if model == PACKAGED else Path(model) for model in models or [PACKAGED] * len(methods)]
    return list(zip(methods, files, strict=True))


def tables(
    out: Annotated[Path, typer.Option("--out", metavar="FOLDER", help="For tables.md and a cache to resume from.")],
    people: Annotated[int, typer.Option("--people", min=2, max=1000, help="Each gives eight probes.")] = 105,
    seed: Annotated[int, typer.Option("--seed", min=0, max=999_999, help="Other seeds give other people.")] = 0,
    only: Annotated[
        list[str] | None, typer.Option("--only", metavar="TABLE", help="Such as 7.3 or krizaj-1; may be repeated.")
    ] = None,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: Json = False,
) -> None:
    """Make the analogues of the two papers' tables, on simulated laser scans. It takes about ten minutes."""
    from depthgate_evaluation import store, workers
    from depthgate_evaluation.figures import as_markdown
    from depthgate_evaluation.tables import make_tables

    with workers.open_pool(8 * people, jobs, dask) as pool, output.progress() as progress:
        made = make_tables(people, seed, only or [], pool, store.Cache(out), progress)
    with store.writing(out / "tables.md") as file:
        file.write(as_markdown(made.values(), [f"Our figures are from simulated laser scans of {people} people."]))
    for name, table in made.items():
        if as_json:
            output.emit({"type": "table", "table": name, **table._asdict()})
        else:
            output.table(table.headings, table.rows, table.title)
