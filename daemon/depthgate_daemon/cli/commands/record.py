"""`depthgate record`."""

import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from depthgate.errors import InputError
from depthgate_daemon.cli import options, output, streams
from depthgate_daemon.cli.signals import on_stop


def register(app: typer.Typer) -> None:
    app.command()(record)


def record(
    file: Annotated[Path, typer.Argument(metavar="FILE.mcap", help="It must not exist yet.")],
    camera: streams.CameraKind = None,
    camera_options: options.CameraOptions = None,
    replay: streams.ReplayPath = None,
    topic: options.Topic = None,
    rotate: streams.Rotate = None,
    name: streams.SensorName = None,
    seconds: Annotated[float | None, typer.Option(min=0.001, help="Stop after this much of the stream.")] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    config: options.ConfigFile = None,
    as_json: options.Json = False,
) -> None:
    """Save a sensor's stream as MCAP, until Ctrl-C.

    The file shows faces and is not encrypted. Only its owner can read it.

    \b
      depthgate record door.mcap --camera realsense --seconds 30
      depthgate run --replay door.mcap --recorded-speed
    """
    stopping = threading.Event()
    on_stop(stopping.set)  # never in the middle of a write
    from depthgate_adapters.recordings.recorder import recording
    from depthgate_adapters.sources import on_one_clock
    from depthgate_daemon.config import load_config

    sensors = streams.chosen_sensors(load_config(config), name, camera, camera_options, replay, topic, rotate)
    if len(sensors) != 1:
        raise InputError("say what to record, with --camera, --replay or, for one of the config's sensors, --sensor")
    saved, failed = 0, False
    with recording(file) as save, closing(streams.captures_of(sensors[0])) as captures, output.progress() as report:
        for capture in on_one_clock(captures, sensors[0].fps):
            if stopping.is_set() or (seconds is not None and (capture.timestamp_s or 0) >= seconds):
                break
            if capture.frame is None:
                failed = True
                output.complain(str(capture.error))
                continue
            save(capture)
            report("recording", saved := saved + 1, frames or 0)
            if saved == frames:
                break
    if not saved:
        raise InputError("there were no frames to save")
    if as_json:
        output.emit({"type": "recording", "file": str(file), "frames": saved})
    else:
        output.say(f"saved {saved:,} frames in {file}")
    raise typer.Exit(failed)
