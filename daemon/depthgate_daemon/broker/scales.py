"""Each sensor's estimated error of scale, kept across reconnects and restarts.

The file holds two numbers for each camera. The readings behind them are about people, and stay in memory.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from depthgate.tracking.sensor_scale import FEWEST_READINGS, MOST_ERROR, ScaleError, SensorScale
from depthgate_daemon.config import Config
from depthgate_daemon.errors import DaemonError, explain
from depthgate_daemon.runtime.private_files import private_file

log = logging.getLogger(__name__)

LOGGED_CHANGE = 0.005

_Error = Annotated[float, Field(ge=-MOST_ERROR, le=MOST_ERROR)]


class _Stored(BaseModel):
    focal_length: _Error
    depth: _Error


class _File(BaseModel):
    version: Literal[1]
    sensors: dict[str, _Stored]


def scale_file(config: Config) -> Path:
    return config.scale_file or config.location.beside(".scales")


def stored_scales(config: Config) -> dict[str, ScaleError]:
    """By sensor, of those that have been measured."""
    path = scale_file(config)
    try:
        stored = _File.model_validate_json(path.read_bytes()).sensors
    except FileNotFoundError:
        return {}
    except (OSError, ValidationError):
        raise DaemonError(f"{path} cannot be read as a file of sensors' scales; they will be measured again") from None
    return {name: ScaleError(each.focal_length, each.depth, FEWEST_READINGS) for name, each in stored.items()}


def larger_error(estimate: ScaleError) -> float | None:
    """Of its two, with its sign. None until the sensor has been measured."""
    return max(estimate.focal_length, estimate.depth, key=abs) if estimate.readings else None


def described(estimate: ScaleError) -> str:
    return f"its focal length is {estimate.focal_length:+.1%} off, and its depth {estimate.depth:+.1%}"


class Scales:
    """Until `open`, nothing is read or written."""

    def __init__(self) -> None:
        self._scales: dict[str, SensorScale] = {}
        self._stored: dict[str, ScaleError] = {}
        self._logged: dict[str, ScaleError] = {}
        self._path: Path | None = None
        self._writer = ThreadPoolExecutor(1, "scales")  # a slow disk must not hold up a door

    def open(self, config: Config) -> None:
        self._path = scale_file(config)
        try:
            self._stored = stored_scales(config)
        except DaemonError as error:
            log.warning("%s", error)

    def close(self) -> None:
        self._writer.shutdown()

    def of(self, sensor: str, *, camera: bool) -> SensorScale:
        """A replay or a simulation starts afresh, since it is not the camera that may have had its name."""
        if not camera:
            return SensorScale()
        return self._scales.setdefault(sensor, SensorScale(self._stored.get(sensor)))

    def note(self, sensor: str, scale: SensorScale) -> None:
        """Log and store its estimate, if that has changed."""
        estimate = scale.estimate
        if not estimate.readings:
            return
        if _distance(estimate, self._logged.get(sensor, ScaleError())) >= LOGGED_CHANGE:
            log.warning("sensor %s: %s; frames are corrected for that", sensor, described(estimate))
            self._logged[sensor] = estimate
        stored = self._stored.get(sensor)
        if scale is self._scales.get(sensor) and (stored is None or _distance(estimate, stored)):
            self._stored[sensor] = estimate
            if self._path is not None:
                self._writer.submit(_write, self._path, dict(self._stored))


def _distance(one: ScaleError, other: ScaleError) -> float:
    return max(abs(one.focal_length - other.focal_length), abs(one.depth - other.depth))


def _write(path: Path, estimates: dict[str, ScaleError]) -> None:
    sensors = {name: _Stored(focal_length=each.focal_length, depth=each.depth) for name, each in estimates.items()}
    try:
        with private_file(path, replace=True) as file:
            file.write(_File(version=1, sensors=sensors).model_dump_json().encode())
    except OSError as error:
        log.warning("the sensors' scales will not outlast a restart; set scale_file: %s", explain(error))
