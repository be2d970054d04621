"""Simulated examples for each step of training, made in parallel with the parts trained before it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, delayed

from depthgate.arrays import Arrays
from depthgate.default.assembly import early_stages
from depthgate.default.registration.finder import Finder
from depthgate.default.registration.shape_fit import ShapeModel
from depthgate.default.training.examples import finder_examples, inspector_examples, sieve_examples
from depthgate.default.training.plan import PARTS
from depthgate.default.training.scenes import Distinctive
from depthgate.default.training.visits import Follow, simulated_visits
from depthgate.frame import Frame
from depthgate.models import read_model, save_model
from depthgate.progress import Progress
from depthgate.simulation.heads import load_heads
from depthgate.simulation.meshes import Random
from depthgate.stages import Face, Zone

Parts = dict[str, Arrays]
_heads = lru_cache(1)(load_heads)


@dataclass(frozen=True)
class Source:
    """Simulated examples for one step. It is small, so that it can be sent to other processes."""

    step: str
    head_model: Path | None
    earlier_steps: Path
    seed: int


def observer(parts: Parts) -> Follow:
    registration, inspector = early_stages(parts)

    def observe(frame: Frame, start: Face | None) -> Face | None:
        face = registration.register(frame, Zone(), start)
        return None if face is None else inspector.mask(face)

    return observe


@lru_cache(1)
def _maker(source: Source) -> Callable[[Random], list[Arrays]]:
    population, model = _heads(source.head_model), read_model("default", source.earlier_steps)
    if source.step == "sieve":
        return partial(sieve_examples, population)
    if source.step == "finder":
        return partial(finder_examples, population)
    if source.step == "inspector":
        return partial(
            inspector_examples, population, Finder(model.part("finder")["onnx"]), ShapeModel(model.part("shape"))
        )
    return partial(simulated_visits, Distinctive(population), observer(model.parts()))


def _make(source: Source, numbers: range) -> list[Arrays]:
    seeds = ([source.seed, PARTS.index(source.step), number] for number in numbers)
    return [example for seed in seeds for example in _maker(source)(np.random.default_rng(seed))]


def stacked(examples: list[Arrays]) -> Arrays:
    return {name: np.stack([example[name] for example in examples]) for name in examples[0]}


def simulate_examples(
    step: str, count: int, head_model: Path | None, parts: Parts, seed: int, progress: Progress
) -> list[Arrays]:
    """From `count` scenes or people, on as many processes as the caller's joblib configuration allows."""
    examples, chunk = [], 10 if step == "matcher" else 50
    with TemporaryDirectory() as folder:
        source = Source(step, head_model, Path(folder) / "earlier.npz", seed)
        save_model(source.earlier_steps, "default", parts)
        examples += _make(source, range(1))  # here first, so that the other processes find the loops compiled
        ranges = [range(start, min(start + chunk, count)) for start in range(1, count, chunk)]
        made: Iterator[list[Arrays]] = Parallel(return_as="generator")(delayed(_make)(source, r) for r in ranges)
        for numbers, batch in zip(ranges, made, strict=True):
            examples += batch
            progress(f"simulating for the {step}", numbers.stop, count)
    return examples
