"""`depthgate run`."""

import os
import shlex
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from depthgate.errors import InputError
from depthgate_daemon.cli import options, output
from depthgate_daemon.cli.showing import show
from depthgate_daemon.cli.signals import exit_quietly, on_stop
from depthgate_daemon.cli.streams import Rotate
from depthgate_daemon.runtime.gc_freeze import gc_freeze
from depthgate_daemon.runtime.logs import log_to_stderr
from depthgate_daemon.runtime.threads import ONE_THREAD

if TYPE_CHECKING:
    from depthgate_daemon.config import Config

INTERRUPTED = 130


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(
    replay: Annotated[
        list[Path] | None,
        typer.Option("--replay", metavar="PATH", help="A scan, recording or folder, in place of the config's sensors."),
    ] = None,
    fps: options.Fps = None,
    recorded_speed: options.RecordedSpeed = False,
    loop: options.Loop = False,
    topic: options.Topic = None,
    rotate: Rotate = None,
    workers: Annotated[
        int | None, typer.Option("--workers", metavar="N", help="Workers that each serve all stages.")
    ] = None,
    metrics_port: Annotated[
        int | None, typer.Option("--metrics-port", metavar="N", help="0 takes any free port. [default: 9478]")
    ] = None,
    http_port: options.HttpPort = None,
    subscribers: Annotated[
        int | None, typer.Option("--wait-for-subscribers", metavar="N", help="Take no frame until N have joined.")
    ] = None,
    exit_when_done: Annotated[bool, typer.Option("--exit-when-done", help="Stop once every replay has ended.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print no records. They hold names.")] = False,
    gallery: options.GalleryLocation = None,
    config: options.ConfigFile = None,
    method: options.MethodName = None,
    model: options.ModelFile = None,
    socket_dir: options.SocketDir = None,
    as_json: options.Json = False,
) -> None:
    """Run the daemon on cameras or replays.

    A replay gives one result for each scan, in order. With --fps it behaves as a live camera, and gives one decision
    for each approach. With --exit-when-done, the exit status is 1 if any result is an error.

    \b
      depthgate run --config door.toml
      depthgate run --replay scans/ --json --exit-when-done
    """
    on_stop(partial(exit_quietly, INTERRUPTED if exit_when_done else 0))
    os.environ.update(ONE_THREAD)
    with gc_freeze():
        from depthgate_daemon.config import load_config
        from depthgate_daemon.supervision.daemon import Daemon

    if not replay and (fps is not None or recorded_speed or loop or topic or rotate):
        raise InputError("--fps, --recorded-speed, --loop, --topic and --rotate go with --replay")
    pace = {"fps": fps, "recorded_speed": recorded_speed, "loop": loop, "topic": topic, "rotate": rotate or 0}
    settings = load_config(config, gallery=gallery, method=method, model=model, socket_dir=socket_dir)
    settings = settings.overridden(
        sensors=_with_policies(settings, _replays(replay, pace)) if replay else None,
        workers=None if workers is None else _pooled(settings, workers),
        metrics=None
        if metrics_port is None
        else settings.metrics.model_dump() | {"enabled": True, "port": metrics_port},
        http=None if http_port is None else settings.http.model_dump() | {"enabled": True, "port": http_port},
        wait_for_subscribers=subscribers,
    )
    chosen = {"--config": config and config.absolute(), "--gallery": gallery and settings.location}
    same = "".join(f" {option} {shlex.quote(str(value))}" for option, value in chosen.items() if value)
    log = log_to_stderr(settings.log_format)
    if not settings.own_sensors:
        log.info("there is no sensor to start: waiting for `depthgate sensor`; or use --replay or --config")
    if not settings.location.exists():
        log.warning("the gallery %s is new and empty; add people with `depthgate enroll%s`", settings.location, same)
    consume = (lambda _record: None) if quiet else partial(show, as_json=as_json)
    with Daemon(settings, consume, exit_when_done=exit_when_done) as daemon:
        on_stop(daemon.stop)
        if daemon.console_url is not None:
            log.info("console at %s; `depthgate token%s` gives a token to sign in with", daemon.console_url, same)
        done = daemon.run()
    status = 0 if not exit_when_done else daemon.errors > 0 if done else INTERRUPTED
    output.leave(status, unwritten=daemon.unconsumed)


def _replays(paths: list[Path], pace: dict[str, Any]) -> list[dict[str, Any]]:
    """Unrelated scans are one stream, so that they come in order. Each live replay is a camera of its own."""
    if pace["fps"] is None and not pace["recorded_speed"]:
        return [{"name": "replay", "replay": paths, **pace}]
    names = ["replay"] if len(paths) == 1 else (f"replay-{number}" for number in count(1))
    return [{"name": name, "replay": [path], **pace} for name, path in zip(names, paths, strict=False)]


def _with_policies(settings: "Config", replays: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The config's sensors are not started, but their policies still bind any sensor that joins."""
    names = {replay["name"] for replay in replays}
    doors = [sensor for sensor in settings.sensors if sensor.live and sensor.name not in names]
    policy = {"name", "zone", "card_required", "challenge"}
    return replays + [door.model_dump(include=policy) | {"external": True} for door in doors]


def _pooled(settings: "Config", workers: int) -> dict[str, Any]:
    return settings.workers.model_dump(include={"lease_s", "attempts"}) | {"pooled": workers}
