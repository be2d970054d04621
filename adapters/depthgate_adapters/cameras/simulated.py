"""A camera at a simulated checkpoint, for the demo and for trying a set-up without hardware."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from depthgate.simulation.heads import load_heads
from depthgate.simulation.walkup import Checkpoint
from depthgate_adapters.cameras import parse_options
from depthgate_adapters.capture import Capture


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seed: int = Field(default=0, ge=0)
    enrolled: int = Field(default=8, ge=1)
    """The regular visitors are the first so many people that `depthgate simulate` makes with this seed."""
    visits: int | None = Field(default=None, ge=1)
    """The stream ends after so many."""
    sensor: Literal["structured-light", "stereo", "tof"] = "tof"
    fps: float = Field(default=15, ge=1, le=120)
    eventful: bool = False


def captures(options: Mapping[str, Any]) -> Iterator[Capture]:
    """No frame is skipped: on a slow machine, simulated time runs slow."""
    chosen = parse_options(Options, options)
    checkpoint = Checkpoint(load_heads(), chosen.seed, chosen.enrolled, chosen.sensor, chosen.eventful)
    due_s = 0.0
    for number, (time_s, frame) in enumerate(checkpoint.frames(chosen.fps, chosen.visits)):
        due_s = max(due_s + 1 / chosen.fps, time.monotonic())
        time.sleep(max(0.0, due_s - time.monotonic()))
        yield Capture("simulated", frame, timestamp_s=time_s, number=number)
