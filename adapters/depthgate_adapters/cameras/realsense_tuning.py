"""A RealSense's settings for faces at close range, and the nearest distance that it can see."""

import logging
import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from depthgate.errors import InputError
from depthgate_adapters.cameras.settings import Settings

log = logging.getLogger(__name__)

DISPARITIES = 126
"""A D400 searches this many pixels for a match, so it sees nothing nearer than focal length x baseline / 126."""
NEAREST_MARGIN = 1.1
"""Depth breaks up about this much further off than that formula says."""


class RealSenseSettings(Settings):
    tune: bool = True
    """Whether the options below take the model's close-range values when they are not given."""
    preset: str | None = None
    unit_mm: float | None = Field(None, ge=0.01, le=10)
    projector: bool | None = None
    laser_power: float | None = Field(None, ge=0)


@dataclass(frozen=True)
class Model:
    presets: str = "rs400_visual_preset"
    """The SDK's name for the list of them."""
    close_range: dict[str, Any] = field(
        default_factory=lambda: {"preset": "high_density", "unit_mm": 0.1, "projector": True}
    )
    baseline_mm: float | None = None
    nearest_mm: float | None = None


MODELS = {
    "D40[15]": Model(baseline_mm=18),
    "D41[05]": Model(baseline_mm=55),
    "D4[23][0-9]": Model(baseline_mm=50),
    "D45[0-9]": Model(baseline_mm=95),
    "L5[0-9]{2}": Model("l500_visual_preset", {"preset": "short_range"}, nearest_mm=250),
    "SR30[0-9]": Model("sr300_visual_preset", {}, nearest_mm=200),
}


def model_named(name: str) -> Model:
    return next((model for pattern, model in MODELS.items() if re.search(pattern, name)), Model())


def nearest_mm(rs: Any, sensor: Any, model: Model, focal_px: float) -> float | None:
    stated = rs.option.stereo_baseline
    baseline_mm = (sensor.supports(stated) and abs(sensor.get_option(stated))) or model.baseline_mm
    return NEAREST_MARGIN * focal_px * baseline_mm / DISPARITIES if baseline_mm else model.nearest_mm


def tune(rs: Any, sensor: Any, model: Model, settings: RealSenseSettings) -> None:
    """A setting that the user asked for must take. One of our own that this camera lacks is passed over."""
    # The preset comes first, since it resets the others.
    options = {"preset": "visual_preset", "unit_mm": "depth_units", "projector": "emitter_enabled"}
    for name, sdk_name in (options | {"laser_power": "laser_power"}).items():
        asked, option = getattr(settings, name), getattr(rs.option, sdk_name)
        value = model.close_range.get(name) if asked is None and settings.tune else asked
        if value is None:
            continue
        if not sensor.supports(option) or sensor.is_option_read_only(option):
            if asked is not None:
                raise InputError(f"camera option {name}: this camera has no such setting")
            continue
        number = _preset(rs, model, value) if name == "preset" else value / 1000 if name == "unit_mm" else float(value)
        allowed = sensor.get_option_range(option)
        if asked is not None and not allowed.min * 0.9999 <= number <= allowed.max * 1.0001:
            raise InputError(f"camera option {name}: {asked!r} is outside this camera's range")
        try:
            sensor.set_option(option, number)
        except RuntimeError as error:
            if asked is not None:
                raise
            log.warning("the RealSense camera did not take %s = %s, and keeps its own: %s", name, value, error)


def _preset(rs: Any, model: Model, name: str) -> float:
    presets = getattr(rs, model.presets).__members__
    if (plain := re.sub("[ -]", "_", name.strip().lower())) not in presets:
        raise InputError(f"camera option preset: choose from {', '.join(presets)}, not {name!r}")
    return float(int(presets[plain]))
