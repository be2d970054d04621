"""`depthgate worker` and `depthgate sensor`: processes that join a daemon from outside it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate.errors import InputError
from depthgate_daemon.cli import options
from depthgate_daemon.cli.signals import exit_quietly, on_stop
from depthgate_daemon.cli.streams import CameraKind, Rotate
from depthgate_daemon.runtime.threads import ONE_THREAD

if TYPE_CHECKING:
    from depthgate_daemon.wire.directory import Role
    from depthgate_daemon.wire.sockets import Address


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
    connect: options.Connect = None,
    key: options.KeyFile = None,
) -> None:
    """Add a worker to a daemon.

    The daemon gives it the method and the templates. --gallery only says which daemon: a worker never opens it.
    """
    on_stop(exit_quietly)
    os.environ.update(ONE_THREAD)
    from depthgate.recogniser import STAGES
    from depthgate_daemon.worker import serve

    if unknown := sorted(set(stages or ()) - set(STAGES)):
        raise InputError(f"there is no stage {unknown[0]!r}; choose from {', '.join(STAGES)}")
    address = _address("workers", connect, key, config, gallery, socket_dir)
    serve(address, tuple(stage for stage in STAGES if stage in (stages or STAGES)), model=model)


def sensor(
    name: Annotated[
        str | None, typer.Option("--name", help="What decisions and metrics call it. [default: its key's name]")
    ] = None,
    camera: CameraKind = None,
    camera_options: options.CameraOptions = None,
    replay: Annotated[
        list[Path] | None, typer.Option("--replay", metavar="PATH", help="A scan, recording or folder.")
    ] = None,
    fps: options.Fps = None,
    recorded_speed: options.RecordedSpeed = False,
    loop: options.Loop = False,
    topic: options.Topic = None,
    rotate: Rotate = None,
    gallery: options.GalleryLocation = None,
    config: options.ConfigFile = None,
    socket_dir: options.SocketDir = None,
    connect: options.Connect = None,
    key: options.KeyFile = None,
) -> None:
    """Feed a camera or a replay to a daemon.

    It waits for the daemon, and carries on when the daemon restarts. A camera's fault ends it with status 1.

    \b
      depthgate sensor --name lobby --camera realsense
      depthgate sensor --replay walk.bag --recorded-speed
      depthgate sensor --camera realsense --connect gate.example.org --key lobby.key
    """
    on_stop(exit_quietly)
    from depthgate_daemon.config import SensorConfig, parse
    from depthgate_daemon.sensor import feed

    source = {"camera": camera, "options": options.parse_pairs(camera_options), "replay": replay or []}
    pace = {"fps": fps, "recorded_speed": recorded_speed, "loop": loop, "topic": topic, "rotate": rotate or 0}
    address = _address("sensors", connect, key, config, gallery, socket_dir)
    usual_name = "sensor" if isinstance(address, str) else address.key.name
    feed(address, parse(SensorConfig, {"name": usual_name if name is None else name, **source, **pace}))


def _address(
    role: "Role", connect: str | None, key: Path | None, file: Path | None, gallery: str | None, folder: Path | None
) -> "Address":
    from depthgate_daemon.config import load_config
    from depthgate_daemon.runtime.logs import log_to_stderr
    from depthgate_daemon.wire.directory import endpoint, socket_directory
    from depthgate_daemon.wire.tcp import remote

    config = load_config(file, gallery=gallery, socket_dir=folder)
    address = remote(connect, key, role) or endpoint(socket_directory(config), role)
    log_to_stderr(config.log_format).info("joining the daemon at %s", connect or address)
    return address
