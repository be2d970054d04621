"""The steps that make the default model."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch

from depthgate.arrays import Arrays
from depthgate.default.training.descent import DEVICE, descend, to_onnx
from depthgate.default.training.matcher_loss import Information
from depthgate.default.training.matcher_net import MatcherNet
from depthgate.default.training.nets import FinderNet, InspectorNet
from depthgate.default.training.plan import Recipe
from depthgate.default.training.prior import train_prior
from depthgate.default.training.shape_model import train_shape_model
from depthgate.default.training.sieve_net import SieveNet
from depthgate.default.training.supply import Parts, observer, simulate_examples, stacked
from depthgate.default.training.visits import visits_of
from depthgate.progress import Progress
from depthgate.scan import Scan
from depthgate.simulation.heads import load_heads

_ON_GPU = DEVICE.type == "cuda"
_VISITS = 128 if _ON_GPU else 12
"""In one step of descent."""
_UNSHARED = 0.5
"""The matcher learns its error from the true shape, and about half of that is the same in any two views."""


def train_parts(recipe: Recipe, base: Parts, scans: Iterable[Scan] | None, progress: Progress) -> Parts:
    """`base` with the recipe's parts replaced, and with the matcher also fitted to `scans` if there are any."""
    torch.manual_seed(recipe.seed)
    parts = dict(base)

    def simulate(step: str, count: int, least: int) -> Arrays:
        count = recipe.scaled(count, least)
        return stacked(simulate_examples(step, count, recipe.head_model, parts, recipe.seed, progress))

    def fit(step: str, net: torch.nn.Module, scenes: int, steps: int, batch: int = 512 if _ON_GPU else 64) -> Arrays:
        report = partial(progress, f"training the {step}")
        descend(net, simulate(step, scenes, 20), recipe.scaled(steps, 10), batch, 4e-3, report)
        return {"onnx": to_onnx(net)}

    def teach(step: str, net: MatcherNet, visits: Arrays, steps: int, rate: float) -> Arrays:
        """The net to run, and its weights from which to train on."""
        descend(Information(net), visits, recipe.scaled(steps, 3), _VISITS, rate, partial(progress, step))
        weights = {f"state/{name}": values.numpy() for name, values in net.state_dict().items()}
        return {"onnx": to_onnx(net), "unshared": np.array(_UNSHARED), **weights}

    if "shape" in recipe.parts:
        progress("fitting the shape model", 0, 1)
        parts["shape"] = train_shape_model(load_heads(recipe.head_model), recipe.scaled(1500, 100), recipe.seed)
        progress("fitting the shape model", 1, 1)
    if "sieve" in recipe.parts:
        parts["sieve"] = fit("sieve", SieveNet(), 15_000, 25_000, 256)
    if "finder" in recipe.parts:
        parts["finder"] = fit("finder", FinderNet(), 50_000, 12_000)
    if "inspector" in recipe.parts:
        parts["inspector"] = fit("inspector", InspectorNet(torch.from_numpy(parts["shape"]["mean"])), 25_000, 6_000)
    own = [] if scans is None else visits_of(scans, observer(parts))
    if "matcher" in recipe.parts:
        net, visits = MatcherNet(), simulate("matcher", 2800, 80)
        net.estimate(visits)
        parts["matcher"] = teach("training the matcher", net, visits, 4000, 5e-3)
    elif "tuning" in recipe.parts:
        visits = simulate("matcher", 2800, 8)
        parts["matcher"] = teach("tuning the matcher", _loaded(parts["matcher"]), visits, 2800, 3e-3)
    if own:
        net, steps = _loaded(parts["matcher"]), min(len(own) // 4, 1000)
        parts["matcher"] = teach("fitting the matcher to the scans", net, stacked(own), steps, 2e-4)
    if "prior" in recipe.parts:
        parts["prior"] = train_prior(parts, recipe, progress).to_arrays()
    return parts


def _loaded(matcher: Arrays) -> MatcherNet:
    net = MatcherNet()
    net.load_state_dict({name: torch.from_numpy(matcher[f"state/{name}"]) for name in net.state_dict()})
    return net
