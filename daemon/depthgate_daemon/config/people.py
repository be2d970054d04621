"""`[people]`: what the daemon does about the enrolled by itself."""

from pydantic import Field

from depthgate_daemon.config.section import Section


class PeopleConfig(Section):
    erase_after_expiry_days: float | None = Field(default=None, ge=1, le=36_500)
    grow_templates: bool = False
