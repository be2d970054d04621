"""The daemon, the gallery and the command line. docs/reference/python-api.md describes the names exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from depthgate_daemon.api import Gallery
    from depthgate_daemon.config import load_config
    from depthgate_daemon.subscriber import subscribe

__all__ = ["Gallery", "load_config", "subscribe"]

_HOMES = {"Gallery": "api", "load_config": "config", "subscribe": "subscriber"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:  # on first use, so that the command line starts quickly
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(name)
