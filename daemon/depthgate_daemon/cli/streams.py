"""The sensors that `record` and `doctor` read directly, without a daemon."""

from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate.errors import InputError
from depthgate_daemon.cli.options import parse_pairs

if TYPE_CHECKING:
    from depthgate_adapters.sources import Capture
    from depthgate_daemon.config import Config, SensorConfig

CameraKind = Annotated[
    str | None, typer.Option("--camera", metavar="KIND", help="realsense, orbbec, simulated or a plug-in's name.")
]
ReplayPath = Annotated[Path | None, typer.Option("--replay", metavar="PATH", help="A scan, recording or folder.")]
Rotate = Annotated[
    int | None,
    typer.Option("--rotate", metavar="DEGREES", help="90, 180 or 270 clockwise, to make the picture upright."),
]
SensorName = Annotated[str | None, typer.Option("--sensor", metavar="NAME", help="One of the config's sensors.")]


def chosen_sensors(
    config: "Config",
    name: str | None,
    camera: str | None,
    pairs: list[str] | None,
    replay: Path | None,
    topic: str | None,
    rotate: int | None,
) -> "list[SensorConfig]":
    """The one that the options describe, or the config's sensor of that name, or else all of the config's."""
    from depthgate_daemon.config import SensorConfig, parse

    if camera or replay or pairs or topic:
        source: dict[str, object] = {
            "camera": camera,
            "options": parse_pairs(pairs),
            "replay": replay or [],
            "topic": topic,
            "rotate": rotate or 0,
        }
        return [parse(SensorConfig, {"name": name or camera or "replay", **source})]
    if any(sensor.name == name and sensor.external for sensor in config.sensors):
        raise InputError(f"the sensor {name!r} is external: run this on its own host, with --camera")
    sensors = [sensor for sensor in config.own_sensors if name in (None, sensor.name)]
    if name is not None and not sensors:
        raise InputError(
            f"the config has no sensor {name!r}; it has {', '.join(s.name for s in config.sensors) or 'none'}"
        )
    if rotate is not None:
        return [parse(SensorConfig, sensor.model_dump() | {"rotate": rotate}) for sensor in sensors]
    return sensors


def captures_of(sensor: "SensorConfig") -> "Generator[Capture, None, None]":
    """A camera as it runs, or a replay once through at full speed."""
    from depthgate_adapters.sources import open_camera, replay

    if sensor.camera is not None:
        yield from open_camera(sensor.camera, sensor.options, sensor.rotate)
    for path in sensor.replay:
        yield from replay(path, topic=sensor.topic, rotate=sensor.rotate)
