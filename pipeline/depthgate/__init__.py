"""Face recognition from depth alone: arrays in, results out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from depthgate.errors import DepthgateError
    from depthgate.frame import Camera, Frame
    from depthgate.methods import load_method
    from depthgate.recogniser import Recogniser
    from depthgate.results import Outcome, Result

__all__ = ["Camera", "DepthgateError", "Frame", "Outcome", "Recogniser", "Result", "load_method"]

# Imported on first use, so that `depthgate --help` and subscribers do not wait for NumPy.
_HOMES = {
    "Camera": "frame",
    "DepthgateError": "errors",
    "Frame": "frame",
    "Outcome": "results",
    "Recogniser": "recogniser",
    "Result": "results",
    "load_method": "methods",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
