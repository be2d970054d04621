"""`[workers]`."""

import os
from typing import Annotated, Self

from pydantic import (
    Field,
    model_validator,
)

from depthgate_daemon.config.section import Seconds, Section

WorkerCount = Annotated[int, Field(ge=0, le=256)]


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

    def stages_served(self) -> list[list[str]]:
        """The stages that each local worker serves."""
        counts = self._by_stage()
        usual = min(usable_cores(), 4) if self.registration is None else 0
        pooled = [list(counts)] * (usual if self.pooled is None else self.pooled)
        return pooled + [[stage] for stage, count in counts.items() for _ in range(count or 0)]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
