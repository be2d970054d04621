"""`depthgate demo`."""

import tempfile
from contextlib import ExitStack
from typing import Annotated

import typer

from depthgate_daemon.cli import options, output
from depthgate_daemon.cli.signals import exit_quietly, on_stop

ENROLMENT_SCANS = 3


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    visits: Annotated[
        int | None, typer.Option("--visits", metavar="N", min=1, help="End after N visitors. [default: at Ctrl-C]")
    ] = None,
    people: Annotated[int, typer.Option("--people", metavar="N", min=1, max=1000, help="How many to enrol.")] = 8,
    seed: Annotated[int, typer.Option("--seed", min=0, help="Another seed gives other people.")] = 0,
    metrics_port: Annotated[
        int | None, typer.Option("--metrics-port", metavar="N", help="0 takes any free port. [default: 9478]")
    ] = None,
    http_port: options.HttpPort = None,
    method: options.MethodName = None,
    model: options.ModelFile = None,
    as_json: options.Json = False,
) -> None:
    """Watch a simulated checkpoint.

    Simulated people are enrolled in a temporary gallery. Then they and strangers walk up to a simulated camera, many
    with their faces partly covered, and the real daemon decides. It needs no camera and no download. The link
    that it prints opens the console, signed in.
    """
    on_stop(exit_quietly)
    from depthgate.simulation.dataset import person_name
    from depthgate.simulation.heads import load_heads
    from depthgate.simulation.walkup import Checkpoint
    from depthgate_daemon.api import Gallery
    from depthgate_daemon.cli.demo_view import DemoView
    from depthgate_daemon.config import Config
    from depthgate_daemon.supervision.daemon import Daemon
    from depthgate_daemon.web.tokens import Tokens

    checkpoint = Checkpoint(load_heads(), seed, people)
    camera = {"seed": seed, "enrolled": people, "visits": visits}
    with ExitStack() as stack:
        config = Config().overridden(
            gallery=stack.enter_context(tempfile.TemporaryDirectory(prefix="depthgate-demo-")),
            method=method,
            model=model,
            sensors=[{"name": "simulated-door", "camera": "simulated", "options": camera}],
            workers={"pooled": 1},
            metrics={"port": metrics_port},
            http={"port": 0 if http_port is None and visits is not None else http_port},
        )
        with Gallery(config=config) as gallery, output.progress() as report:
            for number in range(people):
                report("Enrolling simulated people", number, people)
                gallery.enroll_all(
                    person_name(number),
                    checkpoint.enrolment(number, ENROLMENT_SCANS),
                    allow_duplicate=True,
                    consent="simulated",
                )
            report("Enrolling simulated people", people, people)
        view = DemoView(checkpoint, as_json)
        daemon = stack.enter_context(Daemon(config, view.add, exit_when_done=visits is not None))
        on_stop(daemon.stop)
        with view.shown(f"{daemon.console_url}#token={Tokens(config).token('admin')}", daemon.metrics_url):
            daemon.run()
    output.leave(daemon.errors > 0, unwritten=daemon.unconsumed)
