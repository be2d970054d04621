"""The route of the screen for the person at the door, and its page's files."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from depthgate_daemon.broker.control import Control
from depthgate_daemon.broker.screens import Screen
from depthgate_daemon.web.caller import Holder

SCREEN_PAGE = Path(__file__).with_name("screen_page")


def add_screen(api: APIRouter, control: Control) -> None:
    @api.get("/screen")
    def screen(holder: Holder, sensor: Annotated[str | None, Query(max_length=200)] = None) -> Screen:
        """The hint and the outcome for whoever is at a sensor. A screen's token is for one; any other must name it."""
        if holder.sensor is not None and sensor not in (None, holder.sensor):
            raise HTTPException(403, f"this screen is for sensor {holder.sensor}")
        if (name := holder.sensor or sensor) is None:
            raise HTTPException(422, "name a sensor, or use a screen's token")
        return control.screen(name)
