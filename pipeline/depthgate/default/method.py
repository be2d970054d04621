"""The default method: a learned coarse pose, a robust shape fit, a soft mask, and a likelihood ratio."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from depthgate.default.assembly import early_stages
from depthgate.default.matching.likelihood import LikelihoodMatcher
from depthgate.default.matching.prior import Prior
from depthgate.default.training.plan import Recipe
from depthgate.errors import ModelError
from depthgate.methods.plugins import GROUP, plugin_matchers
from depthgate.models import read_model, save_model
from depthgate.progress import Progress
from depthgate.scan import Scan
from depthgate.stages import Method

TEMPLATE_VERSION = 2


def load(model: Path | None = None, **options: str) -> Method:
    _refuse(options)
    loaded = read_model("default", model)
    registration, inspector = early_stages(loaded.parts())
    prior = loaded.part("prior") or read_model("default").part("prior")  # a file from 0.1 has none
    matcher = LikelihoodMatcher(loaded.part("matcher"), Prior.from_arrays(prior))
    return Method("default", f"default-{TEMPLATE_VERSION}-{loaded.digest}", registration, inspector, matcher)


def train(
    scans: Iterable[Scan] | None, out: Path, progress: Progress, recipe: Recipe | None = None, **options: str
) -> None:
    """Without a recipe, fit the packaged matcher to the scans and keep the rest."""
    _refuse(options)
    if not all(map(find_spec, ("torch", "onnx"))):
        raise ModelError("training the default method needs torch and onnx: install depthgate with its `train` extra")
    from depthgate.default.training.steps import train_parts

    base = read_model("default").parts()
    save_model(out, "default", train_parts(recipe or Recipe(parts=()), base, scans, progress))


def _refuse(options: dict[str, str]) -> None:
    if "matcher" in options:
        installed = ", ".join(plugin_matchers()) or "none"
        raise ModelError(f"no matcher {options['matcher']!r} is installed; the entry point {GROUP} has: {installed}")
    if options:
        raise ModelError(f"the default method has no option {', '.join(f'{k}={v}' for k, v in options.items())}")
