"""`depthgate watch`."""

import time
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from depthgate_daemon.cli import output
from depthgate_daemon.cli.options import ConfigFile, Connect, GalleryLocation, Json, KeyFile, SocketDir
from depthgate_daemon.cli.showing import show
from depthgate_daemon.cli.signals import exit_quietly, on_stop


def register(app: typer.Typer) -> None:
    app.command()(watch)


def watch(
    count: Annotated[int | None, typer.Option("--count", metavar="N", min=1, help="Stop after N records.")] = None,
    expired: Annotated[bool, typer.Option("--expired", help="Also show cameras' earlier decisions.")] = False,
    alerts: Annotated[bool, typer.Option("--alerts", help="Also show alerts.")] = False,
    timeout_s: Annotated[
        float | None, typer.Option("--timeout", metavar="SECONDS", min=0, help="Fail if nothing comes for this long.")
    ] = None,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    socket_dir: SocketDir = None,
    connect: Connect = None,
    key: KeyFile = None,
    as_json: Json = False,
) -> None:
    """Print a running daemon's results and decisions.

    It may be started before or after the daemon, and gets a replay from its first result. It ends when a daemon
    with --exit-when-done does. The exit status is 1 if any record was missed.
    """
    on_stop(exit_quietly)
    from depthgate_daemon.config import load_config
    from depthgate_daemon.subscriber import Subscription
    from depthgate_daemon.wire.directory import socket_directory
    from depthgate_daemon.wire.tcp import remote

    settings = load_config(config, gallery=gallery, socket_dir=socket_dir)
    directory = socket_directory(settings)
    elsewhere = remote(connect, key, "results")
    if elsewhere is None and config is None and settings.gallery is None and settings.socket_dir is None:
        directory = _find_daemon(directory, timeout_s)
    output.note(f"watching the daemon at {connect or directory}")
    with Subscription(elsewhere or directory, expired=expired, alerts=alerts, timeout_s=timeout_s) as subscription:
        for record in islice(subscription, count):
            show(record, as_json)
    raise typer.Exit(subscription.missed > 0)


def _find_daemon(usual: Path, timeout_s: float | None) -> Path:
    """With no gallery named: the default gallery's daemon, or else the only one that is running."""
    from depthgate_daemon.errors import DaemonError
    from depthgate_daemon.wire.directory import running_daemons

    began_s = time.monotonic()
    if not (running := running_daemons()):
        output.note("waiting for a daemon to start")
    while not running:
        if timeout_s is not None and time.monotonic() - began_s > timeout_s:
            raise DaemonError(f"no daemon started in {timeout_s:g} s")
        time.sleep(0.1)
        running = running_daemons()
    if usual in running:
        return usual
    if len(running) > 1:
        raise DaemonError(f"{len(running)} daemons are running; choose one with --gallery, --config or --socket-dir")
    return running[0]
