"""The default method: a learned coarse pose, a robust shape fit, a soft mask, and a likelihood ratio."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from depthgate.arrays import Arrays
from depthgate.errors import ModelError
from depthgate.matching.likelihood import LikelihoodMatcher
from depthgate.matching.plugins import GROUP, plugin_matchers
from depthgate.methods import Progress
from depthgate.models import read_model, save_model
from depthgate.occlusion.learned import Inspector
from depthgate.registration.finder import Finder
from depthgate.registration.learned import LearnedRegistration
from depthgate.registration.shape_fit import ShapeModel
from depthgate.registration.sieve import Sieve
from depthgate.scan import Scan
from depthgate.stages import Method
from depthgate.training.default.plan import Recipe

TEMPLATE_VERSION = 1


def load(model: Path | None = None, **options: str) -> Method:
    _refuse(options)
    loaded = read_model("default", model)
    registration, inspector = early_stages(loaded.parts())
    matcher = LikelihoodMatcher(loaded.part("matcher"))
    return Method("default", f"default-{TEMPLATE_VERSION}-{loaded.digest}", registration, inspector, matcher)


def train(
    scans: Iterable[Scan] | None, out: Path, progress: Progress, recipe: Recipe | None = None, **options: str
) -> None:
    """Without a recipe, fit the packaged matcher to the scans and keep the rest."""
    _refuse(options)
    if not all(map(find_spec, ("torch", "onnx"))):
        raise ModelError("training the default method needs torch and onnx: install depthgate with its `train` extra")
    from depthgate.training.default.steps import train_parts

    base = read_model("default").parts()
    save_model(out, "default", train_parts(recipe or Recipe(parts=()), base, scans, progress))


def _refuse(options: dict[str, str]) -> None:
    if "matcher" in options:
        installed = ", ".join(plugin_matchers()) or "none"
        raise ModelError(f"no matcher {options['matcher']!r} is installed; the entry point {GROUP} has: {installed}")
    if options:
        raise ModelError(f"the default method has no option {', '.join(f'{k}={v}' for k, v in options.items())}")


def early_stages(parts: dict[str, Arrays]) -> tuple[LearnedRegistration, Inspector]:
    inspector = Inspector(parts["inspector"]["onnx"])
    sieve, finder = Sieve(parts["sieve"]["onnx"]), Finder(parts["finder"]["onnx"])
    return LearnedRegistration(sieve, finder, ShapeModel(parts["shape"]), inspector), inspector
