"""`depthgate worker` and `depthgate sensor`: processes that join a daemon from outside it."""

import os
from pathlib import Path
from typing import Annotated

import typer

from depthgate.errors import InputError
from depthgate_daemon.cli import options, output
from depthgate_daemon.cli.signals import exit_quietly, on_stop
from depthgate_daemon.cli.streams import CameraKind
from depthgate_daemon.threads import ONE_THREAD


def register(app: typer.Typer) -> None:
    app.command()(worker)
    app.command()(sensor)


def worker(
    stages: Annotated[
        list[str] | None,
        typer.Option("--stage", metavar="STAGE", help="registration, occlusion or matching. [default: all three]"),
    ] = None,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="FILE", help="A copy of the daemon's model file.")
    ] = None,
    gallery: options.GalleryLocation = None,
    config: options.ConfigFile = None,
    socket_dir: options.SocketDir = None,
) -> None:
    """Add a worker to a daemon.

    The daemon gives it the method and the templates. --gallery only says which daemon: a worker never opens it.
    """
    on_stop(exit_quietly)
    os.environ.update(ONE_THREAD)
    from depthgate.recogniser import STAGES
    from depthgate_daemon.config import load_config
    from depthgate_daemon.wire.directory import endpoint, socket_directory
    from depthgate_daemon.worker import serve

    if unknown := sorted(set(stages or ()) - set(STAGES)):
        raise InputError(f"there is no stage {unknown[0]!r}; choose from {', '.join(STAGES)}")
    directory = socket_directory(load_config(config, gallery=gallery, socket_dir=socket_dir))
    output.note(f"working for the daemon at {directory}")
    serve(endpoint(directory, "workers"), tuple(stage for stage in STAGES if stage in (stages or STAGES)), model=model)


def sensor(
    name: Annotated[str, typer.Option("--name", help="What decisions and metrics call it.")] = "sensor",
    camera: CameraKind = None,
    camera_options: options.CameraOptions = None,
    replay: Annotated[
        list[Path] | None, typer.Option("--replay", metavar="PATH", help="A scan, recording or folder.")
    ] = None,
    fps: options.Fps = None,
    recorded_speed: options.RecordedSpeed = False,
    loop: options.Loop = False,
    topic: options.Topic = None,
    gallery: options.GalleryLocation = None,
    config: options.ConfigFile = None,
    socket_dir: options.SocketDir = None,
) -> None:
    """Feed a camera or a replay to a daemon.

    It waits for the daemon, and carries on when the daemon restarts. A camera's fault ends it with status 1.

    \b
      depthgate sensor --name lobby --camera realsense
      depthgate sensor --replay walk.bag --recorded-speed
    """
    on_stop(exit_quietly)
    from depthgate_daemon.config import SensorConfig, load_config, parse
    from depthgate_daemon.sensor import feed
    from depthgate_daemon.wire.directory import endpoint, socket_directory

    source = {"camera": camera, "options": options.parse_pairs(camera_options), "replay": replay or []}
    pace = {"fps": fps, "recorded_speed": recorded_speed, "loop": loop, "topic": topic}
    settings = parse(SensorConfig, {"name": name, **source, **pace})
    directory = socket_directory(load_config(config, gallery=gallery, socket_dir=socket_dir))
    output.note(f"feeding the daemon at {directory}")
    feed(endpoint(directory, "sensors"), settings)
