"""The top level of the config, and loading it. docs/reference/configuration.md describes every setting."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from depthgate_daemon.config.file import read_file
from depthgate_daemon.config.location import Location, locate
from depthgate_daemon.config.osdp import OsdpConfig
from depthgate_daemon.config.outputs import LogConfig, MqttConfig, WebhookConfig
from depthgate_daemon.config.people import PeopleConfig
from depthgate_daemon.config.section import FilePath, Seconds, Section, beside_config, parse
from depthgate_daemon.config.sensors import (
    MAX_SENSORS,
    SENSOR_NAME,
    ApproachConfig,
    RetriesConfig,
    SensorConfig,
    SensorName,
    ZoneConfig,
)
from depthgate_daemon.config.servers import HttpConfig, MetricsConfig, NetworkConfig, ServerConfig
from depthgate_daemon.config.workers import WorkersConfig, usable_cores

__all__ = [
    "MAX_SENSORS",
    "SENSOR_NAME",
    "ApproachConfig",
    "Config",
    "HttpConfig",
    "LogConfig",
    "MetricsConfig",
    "MqttConfig",
    "NetworkConfig",
    "RetriesConfig",
    "SensorConfig",
    "SensorName",
    "ServerConfig",
    "WebhookConfig",
    "WorkersConfig",
    "ZoneConfig",
    "load_config",
    "parse",
    "usable_cores",
]


def _gallery_beside_config(gallery: str, info: ValidationInfo) -> str:
    if "://" in gallery:
        return gallery
    return f"{beside_config(Path(gallery), info)}{os.sep if gallery.endswith(os.sep) else ''}"


class Config(Section):
    version: Literal[1] = 1
    gallery: Annotated[str, Field(min_length=1), AfterValidator(_gallery_beside_config)] | None = None
    key_file: FilePath | None = None
    method: str = "default"
    model: FilePath | None = None
    stranger_rate: float = Field(default=0.001, gt=0, le=0.1)
    scale_file: FilePath | None = None
    socket_dir: FilePath | None = None
    time_zone: ZoneInfo | None = None
    log_format: Literal["text", "json"] = "text"
    sensor_timeout_s: Seconds = 10
    gallery_timeout_s: float = Field(default=60, ge=1, le=30 * 86_400)
    wait_for_subscribers: int = Field(default=0, ge=0, le=100)
    sensors: tuple[SensorConfig, ...] = Field(default=(), max_length=MAX_SENSORS)
    workers: WorkersConfig = WorkersConfig()
    approach: ApproachConfig = ApproachConfig()
    retries: RetriesConfig = RetriesConfig()
    people: PeopleConfig = PeopleConfig()
    log: LogConfig = LogConfig()
    http: HttpConfig = HttpConfig()
    mqtt: MqttConfig | None = None
    webhooks: tuple[WebhookConfig, ...] = Field(default=(), max_length=16)
    osdp: OsdpConfig | None = None
    metrics: MetricsConfig = MetricsConfig()
    network: NetworkConfig = NetworkConfig()

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        names = [sensor.name for sensor in self.sensors]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"two sensors are named {repeated[0]!r}")
        return self

    @model_validator(mode="after")
    def _links_have_sensors(self) -> Self:
        live = {sensor.name for sensor in self.sensors if sensor.live}
        for link in (*self.osdp.panels, *self.osdp.readers) if self.osdp else ():
            if link.sensor not in live:
                raise ValueError(f"osdp: [[sensors]] has no live sensor named {link.sensor!r}")
        return self

    @property
    def location(self) -> Location:
        return replace(locate(self.gallery, self.key_file), time_zone=self.time_zone)

    @property
    def own_sensors(self) -> list[SensorConfig]:
        """Those that the daemon starts itself."""
        return [sensor for sensor in self.sensors if not sensor.external]

    def overridden(self, **settings: Any) -> "Config":
        """With these top-level settings, where they are not None, in place of its own."""
        given = {key: value for key, value in settings.items() if value is not None}
        if given.get("method", self.method) != self.method:
            given.setdefault("model", None)  # a model belongs to its method
        if "sensors" in given:
            given.setdefault("osdp", None)  # the links belong to the config's own sensors
        return parse(Config, self.model_dump() | given)


Section.top_level_keys.update(Config.model_fields)


def load_config(file: Path | str | None = None, **overrides: Any) -> Config:
    """From the file; without one, from config.toml in the user's config folder if it is there."""
    usual = platformdirs.user_config_path("depthgate") / "config.toml"
    path = Path(file) if file else usual if usual.exists() else None
    return parse(Config, read_file(path) if path else {}, path).overridden(**overrides)
