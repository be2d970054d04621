"""`[[sensors]]` and `[approach]`: where frames come from, and each door's policy."""

import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from depthgate_daemon.config.section import FilePath, Seconds, Section

MAX_SENSORS = 64
SENSOR_NAME = r"^[\w][\w .-]{0,63}$"

SensorName = Annotated[
    str,
    Field(pattern=SENSOR_NAME),
    BeforeValidator(lambda name: unicodedata.normalize("NFC", name) if isinstance(name, str) else name),
]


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
    options: dict[str, Any] = Field(default_factory=dict)
    replay: tuple[FilePath, ...] = ()
    fps: float | None = Field(default=None, ge=0.5, le=1000)
    recorded_speed: bool = False
    loop: bool = False
    topic: str | None = None
    rotate: Literal[0, 90, 180, 270] = 0
    zone: ZoneConfig = ZoneConfig()
    card_required: bool = False
    challenge: bool = False
    external: bool = False
    outputs: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_path_is_a_list(cls, values: Any) -> Any:
        if isinstance(values, dict) and isinstance(values.get("replay"), str | Path):
            return values | {"replay": [values["replay"]]}
        return values

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.external:
            policy = {"name", "zone", "card_required", "challenge", "external", "outputs"}
            if settings := self.model_dump(exclude=policy, exclude_defaults=True):
                raise ValueError(f"an external sensor's {min(settings)} is set where it runs, by `depthgate sensor`")
        elif (self.camera is None) == (not self.replay):
            raise ValueError("a sensor needs either camera or replay, and not both; or external = true, if it joins")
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
        return self.external or self.camera is not None or self.fps is not None or self.recorded_speed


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


class RetriesConfig(Section):
    free_failures: int = Field(default=5, ge=1, le=1_000_000)
    longest_sensor_pause_s: float = Field(default=10, ge=0, le=3600)
    longest_card_pause_s: float = Field(default=300, ge=0, le=86_400)
