"""Other packages' matchers, riding on any method's registration and mask.

A `depthgate.matchers` entry point names a callable that takes no arguments and returns a `stages.Matcher`. The
matcher also has a `version` string, which must change whenever its older templates stop being valid.
"""

from dataclasses import replace
from importlib.metadata import entry_points

from depthgate.errors import ModelError
from depthgate.stages import Method

GROUP = "depthgate.matchers"


def plugin_matchers() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def with_matcher(method: Method, name: str) -> Method:
    """The method with that plug-in in place of its own matcher."""
    try:
        matcher = entry_points(group=GROUP)[name].load()()
        version = matcher.version
    except (ImportError, AttributeError, KeyError) as error:
        raise ModelError(f"the plug-in matcher {name!r} cannot be loaded: {error}") from error
    label = f"{method.name}{',' if ':' in method.name else ':'}matcher={name}"
    return replace(method, name=label, version=f"{method.version}+{name}-{version}", matcher=matcher)
