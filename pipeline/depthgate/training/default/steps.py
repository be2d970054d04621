"""The steps that make the default model."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch

from depthgate.arrays import Arrays
from depthgate.methods import Progress
from depthgate.scan import Scan
from depthgate.simulation.heads import load_heads
from depthgate.training.default.descent import DEVICE, descend, to_onnx
from depthgate.training.default.matcher_net import MatcherNet
from depthgate.training.default.nets import FinderNet, InspectorNet
from depthgate.training.default.plan import Recipe
from depthgate.training.default.shape_model import train_shape_model
from depthgate.training.default.sittings import sittings_of
from depthgate.training.default.supply import Parts, observer, simulate_examples, stacked

_ON_GPU = DEVICE.type == "cuda"


def train_parts(recipe: Recipe, base: Parts, scans: Iterable[Scan] | None, progress: Progress) -> Parts:
    """`base` with the recipe's parts replaced, and with the matcher also fitted to `scans` if there are any."""
    torch.manual_seed(recipe.seed)
    parts = dict(base)

    def simulate(step: str, count: int, least: int) -> Arrays:
        count = recipe.scaled(count, least)
        return stacked(simulate_examples(step, count, recipe.head_model, parts, recipe.seed, progress))

    def fit(step: str, net: torch.nn.Module, scenes: int, steps: int) -> Arrays:
        report = partial(progress, f"training the {step}")
        descend(net, simulate(step, scenes, 20), recipe.scaled(steps, 10), 512 if _ON_GPU else 64, 4e-3, report)
        return {"onnx": to_onnx(net)}

    if "shape" in recipe.parts:
        progress("fitting the shape model", 0, 1)
        parts["shape"] = train_shape_model(load_heads(recipe.head_model), recipe.scaled(1500, 100), recipe.seed)
        progress("fitting the shape model", 1, 1)
    if "finder" in recipe.parts:
        parts["finder"] = fit("finder", FinderNet(), 50_000, 12_000)
    if "inspector" in recipe.parts:
        parts["inspector"] = fit("inspector", InspectorNet(torch.from_numpy(parts["shape"]["mean"])), 25_000, 6_000)
    own = [] if scans is None else sittings_of(scans, observer(parts), np.random.default_rng(recipe.seed))
    if "matcher" in recipe.parts:
        parts["matcher"] = train_matcher(simulate("matcher", 10_000, 20), None, recipe.scaled(3000, 10), progress)
    if own:
        parts["matcher"] = train_matcher(
            stacked(own), parts["matcher"], recipe.scaled(min(len(own), 1000), 5), progress
        )
    return parts


def train_matcher(sittings: Arrays, start: Arrays | None, steps: int, progress: Progress) -> Arrays:
    """Afresh, or gently onward from a trained matcher."""
    net = MatcherNet()
    if start is None:
        net.estimate(sittings["blocks"][:, :2])
    else:
        net.load_state_dict({name: torch.from_numpy(start[f"state/{name}"]) for name in net.state_dict()})
    step, rate = ("training the matcher", 6e-3) if start is None else ("fitting the matcher to the scans", 3e-4)
    descend(net, sittings, steps, 48 if _ON_GPU else 6, rate, partial(progress, step))
    state = {f"state/{name}": values.numpy() for name, values in net.state_dict().items()}
    return {"onnx": to_onnx(net), "precision": np.ones(112), **state}
