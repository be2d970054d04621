"""`depthgate simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import Jobs, Json

LAST_SEED = 999_999
"""Higher seeds give the people whom the packaged models were trained on."""


def register(app: typer.Typer) -> None:
    app.command()(simulate)


def _names(given: list[str] | None) -> tuple[str, ...]:
    return tuple(name.strip().lower() for item in given or () for name in item.split(","))


def simulate(
    folder: Annotated[Path | None, typer.Argument(metavar="FOLDER", help="New or empty. [default: simulated]")] = None,
    out: Annotated[Path | None, typer.Option("--out", metavar="FOLDER", help="The same, as an option.")] = None,
    kind: Annotated[
        str,
        typer.Option("--format", metavar="NAME", help="png, bnt (Bosphorus), abs (FRGC), umb (UMB-DB), wrl or ply."),
    ] = "png",
    people: Annotated[int, typer.Option(min=1, max=9999)] = 10,
    probes: Annotated[int, typer.Option(min=0, help="For each person.")] = 8,
    gallery_scans: Annotated[int, typer.Option(min=0, help="Neutral, frontal scans to enrol, for each person.")] = 1,
    sensor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,...", help="laser, structured-light, stereo, tof. [default: tof for png, else laser]"
        ),
    ] = None,
    gallery_sensor: Annotated[str | None, typer.Option(metavar="NAME", help="[default: the first sensor]")] = None,
    occluder: Annotated[
        list[str] | None, typer.Option(metavar="NAME,...", help="Such as hand,scarf,glasses. [default: all]")
    ] = None,
    occluded_share: Annotated[float, typer.Option(min=0, max=1, help="Of the probes.")] = 0.5,
    max_yaw: Annotated[float, typer.Option(min=0, max=90, help="In degrees.")] = 30,
    whole_frames: Annotated[bool, typer.Option("--whole-frames", help="The room too, not only the head.")] = False,
    head_model: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A packed head model, or a checkout of ICT-FaceKit.")
    ] = None,
    population: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Faces unlike those trained on: sculpted, cluster or sculpted-cluster."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=LAST_SEED, help="Another seed gives other people.")] = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Write a dataset of simulated people, with ground truth.

    \b
      depthgate simulate people --people 20
      depthgate simulate scans --format bnt --occluder hand,scarf
    """
    if folder is not None and out is not None:
        raise typer.BadParameter("name the folder once", param_hint="--out")
    from depthgate.simulation import dataset
    from depthgate.simulation.heads import load_heads
    from depthgate.simulation.sites import FROZEN
    from depthgate_adapters.datasets import open_dataset
    from depthgate_adapters.datasets.writing import write_dataset
    from depthgate_evaluation.workers import open_pool

    if population is not None and (head_model or population not in FROZEN):
        raise typer.BadParameter(f"choose from {', '.join(FROZEN)}, without --head-model", param_hint="--population")
    folder, kind = folder or out or Path("simulated"), kind.lower()
    plan = dataset.Plan(
        people=people,
        probes=probes,
        gallery=gallery_scans,
        sensors=_names(sensor) or ("tof" if kind == "png" else "laser",),
        gallery_sensor=gallery_sensor,
        occluders=_names(occluder) or dataset.Plan.occluders,
        occluded_share=occluded_share,
        max_yaw_deg=max_yaw,
        whole_frames=whole_frames,
        seed=seed,
    )
    if not plan.scans:
        raise typer.BadParameter("each person needs a probe or a gallery scan", param_hint="--probes")
    heads = load_heads(head_model) if population is None else FROZEN[population].population
    with open_pool(plan.scans, jobs) as pool, output.progress() as report:
        for done, _ in enumerate(write_dataset(heads, plan, folder, kind, pool.map), 1):
            report("simulating", done, plan.scans)
    if as_json:
        output.emit({"type": "dataset", "folder": str(folder), "format": kind, "people": people, "scans": plan.scans})
    else:
        output.say(f"wrote {folder} ({open_dataset(folder).summary()})")
