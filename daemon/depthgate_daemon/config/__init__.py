"""Every setting, with its default and its limits. docs/configuration.md describes them."""

import difflib
import os
import re
import tomllib
import unicodedata
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from depthgate.errors import InputError
from depthgate_daemon.config.location import Location, locate

MAX_FILE_BYTES = 1 << 20
MAX_SENSORS = 64
SENSOR_NAME = r"^[\w][\w .-]{0,63}$"

S = TypeVar("S", bound="Section")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


def _gallery_beside_config(gallery: str, info: ValidationInfo) -> str:
    if "://" in gallery:
        return gallery
    return f"{_beside_config(Path(gallery), info)}{os.sep if gallery.endswith(os.sep) else ''}"


FilePath = Annotated[Path, AfterValidator(_beside_config)]
SensorName = Annotated[
    str,
    Field(pattern=SENSOR_NAME),
    BeforeValidator(lambda name: unicodedata.normalize("NFC", name) if isinstance(name, str) else name),
]
Seconds = Annotated[float, Field(gt=0, le=3600)]
WorkerCount = Annotated[int, Field(ge=0, le=256)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                if key in Config.model_fields:
                    raise ValueError(f"unknown key {key!r}; it belongs at the top of the file, before any [table]")
                close = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return values


class ZoneConfig(Section):
    near_mm: float = Field(default=150, gt=0)
    far_mm: float = Field(default=2500, gt=0)
    half_width_mm: float = Field(default=100_000, gt=0)

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.far_mm < 100 or self.half_width_mm < 10:
            raise ValueError("no face fits in this zone; its sizes are in millimetres")
        if self.near_mm >= self.far_mm:
            raise ValueError("near_mm must be less than far_mm")
        return self


class SensorConfig(Section):
    name: SensorName
    camera: str | None = None
    options: dict[str, Any] = {}
    replay: tuple[FilePath, ...] = ()
    fps: float | None = Field(default=None, ge=0.5, le=1000)
    recorded_speed: bool = False
    loop: bool = False
    topic: str | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    zone: ZoneConfig = ZoneConfig()
    card_required: bool = False

    @model_validator(mode="before")
    @classmethod
    def _one_path_is_a_list(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(values.get("replay"), str | Path):
            return values | {"replay": [values["replay"]]}
        return values

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.camera is None) == (not self.replay):
            raise ValueError("a sensor needs either camera or replay, and not both")
        if self.camera is not None and (self.fps or self.recorded_speed or self.loop or self.topic):
            raise ValueError("fps, recorded_speed, loop and topic are for a replay; a camera's settings go in options")
        if self.replay and self.options:
            raise ValueError("options are for a camera")
        if self.fps and self.recorded_speed:
            raise ValueError("choose fps or recorded_speed, not both")
        if self.loop and not self.live:
            raise ValueError("loop needs fps or recorded_speed")
        return self

    @property
    def live(self) -> bool:
        return self.camera is not None or self.fps is not None or self.recorded_speed


class WorkersConfig(Section):
    pooled: WorkerCount | None = None
    registration: WorkerCount | None = None
    occlusion: WorkerCount | None = None
    matching: WorkerCount | None = None
    lease_s: Seconds = 10
    attempts: int = Field(default=2, ge=1, le=10)

    @model_validator(mode="after")
    def _covers_every_stage(self) -> Self:
        unset = [stage for stage, count in self._by_stage().items() if count is None]
        if self.pooled is None and 0 < len(unset) < 3:
            raise ValueError(f"no worker serves {' or '.join(unset)}; give each stage a count, or set pooled too")
        return self

    def _by_stage(self) -> dict[str, int | None]:
        return {"registration": self.registration, "occlusion": self.occlusion, "matching": self.matching}

    def crew(self) -> list[list[str]]:
        """The stages that each local worker serves."""
        counts = self._by_stage()
        usual = min(usable_cores(), 4) if self.registration is None else 0
        pooled = [list(counts)] * (usual if self.pooled is None else self.pooled)
        return pooled + [[stage] for stage, count in counts.items() for _ in range(count or 0)]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class ApproachConfig(Section):
    gap_s: Seconds = 0.6
    unknown_after_s: Seconds = 2
    unsure_after_s: Seconds = 5
    expires_after_s: Seconds = 3
    cool_down_s: float = Field(default=5, ge=0, le=3600)
    alert_after_refusals: int = Field(default=3, ge=2, le=1000)
    alert_window_s: Seconds = 60
    card_wait_s: Seconds = 15
    enrolment_wait_s: Seconds = 30


class LogConfig(Section):
    keep_days: float = Field(default=30, gt=0, le=36_500)


class ServerConfig(Section):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int | None = Field(default=None, ge=0, le=65535)
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None

    @model_validator(mode="after")
    def _has_both_files(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("set both tls_cert and tls_key, or neither")
        return self

    @property
    def exposed(self) -> bool:
        return self.enabled and self.tls_cert is None and not _is_loopback(self.host)


class HttpConfig(ServerConfig):
    token_file: FilePath | None = None
    allow_http: bool = False

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if self.exposed and not self.allow_http:
            raise ValueError("tokens and faces must not cross a network in the clear: set tls_cert and tls_key")
        return self


class MqttConfig(Section):
    host: str = Field(min_length=1)
    port: int | None = Field(default=None, ge=1, le=65535)
    topic: str = Field(default="depthgate", max_length=200)
    username: str | None = None
    password_file: FilePath | None = None
    tls: bool | None = None
    ca_file: FilePath | None = None

    @model_validator(mode="after")
    def _can_publish(self) -> Self:
        if re.search(r"[/@\s]", self.host) or self.host.count(":") == 1:
            raise ValueError("host is a name or an IP address alone; set port and tls with keys of their own")
        if not self.topic or set(self.topic) & set("+#\0"):
            raise ValueError("topic must not be empty, nor hold + or #")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.ca_file and self.tls is False:
            raise ValueError("ca_file is for TLS, which is turned off")
        return self

    @property
    def encrypted(self) -> bool:
        return (self.ca_file is not None or not _is_loopback(self.host)) if self.tls is None else self.tls


class WebhookConfig(Section):
    url: HttpUrl
    secret_file: FilePath
    ca_file: FilePath | None = None
    allow_http: bool = False

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if self.url.scheme == "http" and not (self.allow_http or _is_loopback(self.url.host or "")):
            raise ValueError("names would cross the network in the clear: use an https URL, or set allow_http = true")
        return self


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class MetricsConfig(ServerConfig):
    allow_http: bool = False

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if self.exposed and not self.allow_http:
            raise ValueError("beyond loopback, set tls_cert and tls_key, or on a private network allow_http = true")
        return self


class NetworkConfig(Section):
    listen: str | None = Field(default=None, min_length=1)
    port: int = Field(default=9480, ge=1, le=65533)
    keys: FilePath | None = None


class Config(Section):
    version: Literal[1] = 1
    gallery: Annotated[str, Field(min_length=1), AfterValidator(_gallery_beside_config)] | None = None
    key_file: FilePath | None = None
    method: str = "default"
    model: FilePath | None = None
    stranger_rate: float = Field(default=0.001, gt=0, le=0.1)
    socket_dir: FilePath | None = None
    log_format: Literal["text", "json"] = "text"
    sensor_timeout_s: Seconds = 10
    gallery_timeout_s: float = Field(default=60, ge=1, le=30 * 86_400)
    wait_for_subscribers: int = Field(default=0, ge=0, le=100)
    sensors: tuple[SensorConfig, ...] = Field(default=(), max_length=MAX_SENSORS)
    workers: WorkersConfig = WorkersConfig()
    approach: ApproachConfig = ApproachConfig()
    log: LogConfig = LogConfig()
    http: HttpConfig = HttpConfig()
    mqtt: MqttConfig | None = None
    webhooks: tuple[WebhookConfig, ...] = Field(default=(), max_length=16)
    metrics: MetricsConfig = MetricsConfig()
    network: NetworkConfig = NetworkConfig()

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        names = [sensor.name for sensor in self.sensors]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"two sensors are named {repeated[0]!r}")
        return self

    @property
    def location(self) -> Location:
        return locate(self.gallery, self.key_file)

    def overridden(self, **settings: Any) -> "Config":
        """With these top-level settings, where they are not None, in place of its own."""
        given = {key: value for key, value in settings.items() if value is not None}
        if given.get("method", self.method) != self.method:
            given.setdefault("model", None)  # a model belongs to its method
        return parse(Config, self.model_dump() | given)


def parse(kind: type[S], values: dict[str, Any], file: Path | None = None) -> S:
    """Paths in the values are relative to the file."""
    try:
        return kind.model_validate(values, context=file and file.absolute().parent)
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors()[:5])
        raise InputError(f"{file}: {problems}" if file else problems) from None


def load_config(file: Path | str | None = None, **overrides: Any) -> Config:
    """From the file; without one, from config.toml in the user's config folder if it is there."""
    usual = platformdirs.user_config_path("depthgate") / "config.toml"
    path = Path(file) if file else usual if usual.exists() else None
    return parse(Config, _read(path) if path else {}, path).overridden(**overrides)


def _read(file: Path) -> dict[str, Any]:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{file}: a config file has at most {MAX_FILE_BYTES:,} bytes")
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file}: not valid TOML: {error}") from None


def _describe(problem: Any) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "tuple_type" and place in ("sensors", "webhooks"):
        message = f"begin each {place[:-1]} with [[{place}]], in double brackets"
    elif problem["type"] == "string_pattern_mismatch":
        message = f"use 1 to 64 letters, digits, spaces, dots, dashes and underscores, not {problem['input'][:70]!r}"
    elif isinstance(problem["input"], int | float | str):
        message += f", not {problem['input']!r}"
    return f"{place}: {message}" if place else message
