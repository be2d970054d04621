"""Other packages' matchers, used with any method's registration and mask.

A `depthgate.matchers` entry point names a callable that takes no arguments and returns a `stages.Matcher`. The
matcher also has a `version` string, which must change whenever its older templates stop being valid.
"""

from dataclasses import replace
from importlib.metadata import entry_points

from depthgate.errors import ModelError
from depthgate.stages import Method

GROUP = "depthgate.matchers"
REQUIRED = ("version", "needs", "describe", "fuse", "enrol", "index", "score")
_SEPARATOR = "+matcher-"


def plugin_matchers() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def with_matcher(method: Method, name: str) -> Method:
    """The method with that plug-in in place of its own matcher."""
    try:
        matcher = entry_points(group=GROUP)[name].load()()
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        raise ModelError(f"the plug-in matcher {name!r} cannot be loaded: {error}") from error
    if missing := [member for member in REQUIRED if member not in dir(matcher)]:
        raise ModelError(f"the plug-in matcher {name!r} lacks {', '.join(missing)}; see depthgate.stages.Matcher")
    if not isinstance(matcher.needs, set | frozenset):
        raise ModelError(f"the plug-in matcher {name!r} must give `needs` as a set of layers, such as {{'surface'}}")
    label = f"{method.name}{',' if ':' in method.name else ':'}matcher={name}"
    return replace(method, name=label, version=f"{method.version}{_SEPARATOR}{name}-{matcher.version}", matcher=matcher)


def host_version(version: str) -> str:
    """A method's version without its plug-in matcher's: that of its registration and mask."""
    return version.partition(_SEPARATOR)[0]
