"""`depthgate doctor`."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate_daemon.cli import options, output, streams

if TYPE_CHECKING:
    from depthgate_daemon.cli.diagnostics import Finding


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(
    camera: streams.CameraKind = None,
    camera_options: options.CameraOptions = None,
    replay: streams.ReplayPath = None,
    topic: options.Topic = None,
    rotate: streams.Rotate = None,
    name: streams.SensorName = None,
    frames: Annotated[int, typer.Option(min=1, max=300, help="How many to take from each sensor.")] = 45,
    gallery: options.GalleryLocation = None,
    config: options.ConfigFile = None,
    method: options.MethodName = None,
    model: options.ModelFile = None,
    as_json: options.Json = False,
) -> None:
    """Check the install and the sensors, and say what to change.

    Have someone stand before the camera, as they would to be let in. Without --camera or --replay, the config's
    sensors are checked. The exit status is 1 if anything is broken.

    \b
      depthgate doctor --camera realsense
    """
    from depthgate.stages import Zone
    from depthgate_daemon.cli import diagnostics, install_checks
    from depthgate_daemon.config import load_config

    settings = load_config(config, gallery=gallery, method=method, model=model)
    sensors = streams.chosen_sensors(settings, name, camera, camera_options, replay, topic, rotate)
    broken = _report("install", install_checks.check_install(settings), as_json)
    broken |= _report("recognition", [install_checks.check_method(settings)], as_json)
    for sensor in sensors:
        with closing(streams.captures_of(sensor)) as captures:
            sample = diagnostics.Sample.take(islice(captures, frames), live=sensor.camera is not None)
        zone = Zone(**sensor.zone.model_dump())
        scale = [diagnostics.check_scale(settings, sensor.name)] if sensor.camera else []
        findings = [*diagnostics.check_sensor(sample, zone, sensor.rotate), *scale]
        broken |= _report(f"sensor {sensor.name}", findings, as_json)
    for sensor in settings.sensors if not (name or camera or replay) else ():
        if sensor.external:
            broken |= _report(f"sensor {sensor.name}", [diagnostics.check_scale(settings, sensor.name)], as_json)
    if not sensors:
        output.note("no sensor was checked; name one with --camera or --replay")
    raise typer.Exit(broken)


def _report(subject: str, findings: "Iterable[Finding]", as_json: bool) -> bool:
    """Whether any of them is an error."""
    broken = False
    if not as_json:
        output.say(subject)
    for finding in findings:
        broken |= finding.status == "error"
        if as_json:
            output.emit({"type": "finding", "subject": subject, **asdict(finding)})
            continue
        output.say(f"  {finding.status:<8}{finding.check}: {finding.detail}")
        if finding.advice:
            output.say(f"{'':<10}-> {finding.advice}")
    return broken
