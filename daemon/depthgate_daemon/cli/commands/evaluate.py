"""`depthgate evaluate` and `depthgate tables`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import Jobs, Json, MethodName, ModelFile

Dask = Annotated[str | None, typer.Option("--dask", metavar="ADDRESS|local", help="Run on a Dask cluster.")]


def register(app: typer.Typer) -> None:
    app.command()(evaluate)
    app.command()(tables)


def evaluate(
    path: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A manifest, a folder for each person or a database.")
    ],
    method: MethodName = None,
    model: ModelFile = None,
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
    true_landmarks: Annotated[bool, typer.Option("--true-landmarks", help="Register from the dataset's own.")] = False,
    true_masks: Annotated[bool, typer.Option("--true-masks", help="Match with the dataset's own.")] = False,
    score_files: Annotated[bool, typer.Option(help="With --out: write every score, for pyeer and bob.")] = True,
    jobs: Jobs = None,
    dask: Dask = None,
    as_json: Json = False,
) -> None:
    """Measure a method on a labelled dataset. Your gallery is not touched.

    The exit status is 1 if any file cannot be read; it counts as a miss.

    \b
      depthgate evaluate scans/manifest.csv --out results
      depthgate evaluate BosphorusDB --protocol occlusion --method thesis:occlusion=gmm
    """
    from depthgate_adapters.datasets import open_dataset
    from depthgate_evaluation import figures, protocols, run, store, workers
    from depthgate_evaluation.observation import Help

    dataset = open_dataset(path, pattern)
    output.note(dataset.summary())
    chosen = protocols.choose_protocol(dataset, protocol.lower())
    loaded, cache = workers.MethodRef.of(method or "default", model), store.Cache(out)
    with workers.open_pool(len(chosen.probes), jobs, dask) as pool, output.progress() as progress:
        evaluation = run.Evaluator(loaded, Help(true_landmarks, true_masks), pool, cache, progress).run(chosen)
    if as_json:
        output.emit(evaluation.summary)
    else:
        for table in figures.tables_of(evaluation.summary, dataset.kind):
            output.table(table.headings, table.rows, table.title)
    if out is None:
        output.note("add --out FOLDER for a report with curves and failures, and for score files")
    else:
        from depthgate_evaluation.report import write_report
        from depthgate_evaluation.score_files import NAMES, write_probes, write_scores

        with store.writing(out / "summary.json") as file:
            json.dump(evaluation.summary, file, indent=1)
        write_probes(evaluation, out)
        for name in NAMES:  # an earlier run's would be taken for this one's
            (out / "scores" / name).unlink(missing_ok=True)
        if score_files:
            write_scores(evaluation, store.private_folder(out / "scores"))
        output.note(f"report: {write_report(evaluation, dataset, out)}")
    for error in evaluation.summary["errors"]:
        output.complain(error)
    if evaluation.summary["errors"]:
        raise typer.Exit(1)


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
    """Make the analogues of the two papers' tables, on simulated laser scans. It takes about a quarter of an hour."""
    from depthgate_evaluation import store, workers
    from depthgate_evaluation.tables import as_markdown, make_tables

    with workers.open_pool(8 * people, jobs, dask) as pool, output.progress() as progress:
        made = make_tables(people, seed, only or [], pool, store.Cache(out), progress)
    with store.writing(out / "tables.md") as file:
        file.write(as_markdown(made.values()))
    for name, table in made.items():
        if as_json:
            output.emit({"type": "table", "table": name, **table._asdict()})
        else:
            output.table(table.headings, table.rows, table.title)
