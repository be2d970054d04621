"""Methods by name: the built-in ones, and those that other packages add under the `depthgate.methods` entry point.

Each is a module (or any object) with `load(model: Path | None) -> Method` and, if it can be trained,
`train(scans: Iterable[Scan], out: Path, progress: Progress) -> None`.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from depthgate.errors import ModelError
from depthgate.stages import Method

BUILT_IN = ("default", "thesis", "parts", "rcm")

Progress = Callable[[str, int, int], None]
"""Called with a step's name, how much of it is done, and how much there is."""


def method_provider(name: str) -> Any:
    if name in BUILT_IN:
        return import_module(f"{__name__}.{name}")
    plugins = entry_points(group="depthgate.methods")
    if name not in plugins.names:
        raise ModelError(f"there is no method {name!r}; choose from {', '.join([*BUILT_IN, *sorted(plugins.names)])}")
    return plugins[name].load()


def load_method(name: str = "default", model: Path | None = None) -> Method:
    """The named method, with its packaged model unless a model file is given."""
    return method_provider(name).load(model)
