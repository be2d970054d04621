"""Methods by name: the built-in ones, and those that other packages add under the `depthgate.methods` entry point.

Each is a module (or any object) with `load(model: Path | None) -> Method` and, if it can be trained,
`train(scans: Iterable[Scan], out: Path, progress: Progress) -> None`. Options in the name, as in
`thesis:occlusion=gmm`, reach both as keyword strings; `registration=default` and `occlusion=default` are served here.
"""

from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from depthgate.errors import ModelError
from depthgate.methods.calibration import with_calibration
from depthgate.methods.mixing import BORROWABLE, with_default_stages
from depthgate.methods.plugins import plugin_matchers, with_matcher
from depthgate.models import read_model
from depthgate.stages import Method

BUILT_IN = {"default": "default.method", "thesis": "papers.thesis", "parts": "papers.parts", "rcm": "papers.rcm"}
"""Each one's module."""


def method_provider(name: str) -> Any:
    if name in BUILT_IN:
        return import_module(f"depthgate.{BUILT_IN[name]}")
    plugins = entry_points(group="depthgate.methods")
    if name in plugin_matchers() and name not in plugins.names:
        raise ModelError(f"{name!r} is a matcher, not a method; to use it, write default:matcher={name}")
    if name not in plugins.names:
        raise ModelError(f"there is no method {name!r}; choose from {', '.join([*BUILT_IN, *sorted(plugins.names)])}")
    return plugins[name].load()


def split_name(name: str) -> tuple[str, dict[str, str]]:
    """`thesis:occlusion=gmm,fusion=sum` as the method's own name and its options."""
    base, _, rest = name.partition(":")
    pairs = [option.partition("=") for option in rest.split(",") if option.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise ModelError(f"write a method's options as NAME:KEY=VALUE,KEY=VALUE, not as {name!r}")
    return base.strip().lower(), {key.strip(): value.strip() for key, _, value in pairs}


def load_method(name: str = "default", model: Path | None = None) -> Method:
    """The named method, with its packaged model unless a model file is given."""
    base, options = split_name(name)
    plugin = options.pop("matcher") if options.get("matcher") in plugin_matchers() else None
    borrowed = [stage for stage in BORROWABLE if options.get(stage) == "default" and options.pop(stage)]
    try:
        method = method_provider(base).load(model, **options)
    except KeyError as missing:
        raise ModelError(f"{model or base}: the model is incomplete; it lacks {missing}") from missing
    if borrowed and base != "default":
        method = with_default_stages(method, load_method(), borrowed)
    if plugin is not None:
        return with_matcher(method, plugin)
    return with_calibration(method, read_model(base, model)) if model is not None and base in BUILT_IN else method
