"""Evaluating methods on labelled scans. `docs/reference/python-api.md` describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from depthgate_adapters.datasets import open_dataset
    from depthgate_adapters.formats import read_frame
    from depthgate_evaluation.alignment import AlignedFace, align
    from depthgate_evaluation.api import compare, evaluate, save
    from depthgate_evaluation.comparison import Comparison
    from depthgate_evaluation.run import Evaluation

__all__ = [
    "AlignedFace",
    "Comparison",
    "Evaluation",
    "align",
    "compare",
    "evaluate",
    "open_dataset",
    "read_frame",
    "save",
]

# Imported on first use: the daemon takes one light module from this package.
_HOMES = {
    "open_dataset": "depthgate_adapters.datasets",
    "read_frame": "depthgate_adapters.formats",
    "Comparison": f"{__name__}.comparison",
    "Evaluation": f"{__name__}.run",
    **dict.fromkeys(("AlignedFace", "align"), f"{__name__}.alignment"),
    **dict.fromkeys(("compare", "evaluate", "save"), f"{__name__}.api"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
