"""Evaluating, comparing and saving: what `depthgate evaluate` does, for Python."""

from importlib.metadata import version
from pathlib import Path

from depthgate.decision import DEFAULT_STRANGER_RATE
from depthgate.errors import InputError
from depthgate.progress import Progress
from depthgate.stages import Method
from depthgate_adapters.datasets import Dataset, open_dataset
from depthgate_evaluation.comparison import Comparison
from depthgate_evaluation.observation import Help
from depthgate_evaluation.protocols import DEFAULT, choose_protocol
from depthgate_evaluation.provenance import describe_data, describe_model, warnings_of
from depthgate_evaluation.run import Evaluation, Evaluator
from depthgate_evaluation.splits import Split
from depthgate_evaluation.store import Cache
from depthgate_evaluation.workers import MethodRef, open_pool

PICTURES = 8


def evaluate(
    dataset: Dataset | Path | str,
    method: Method | str = "default",
    *,
    model: Path | str | None = None,
    protocol: str = DEFAULT,
    split: str | None = None,
    split_seed: int = 0,
    true_landmarks: bool = False,
    true_masks: bool = False,
    cache: Path | str | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    progress: Progress = lambda *_: None,
) -> Evaluation:
    """Measure one method. `cache` is a folder to resume from; without it nothing is written.

    A `Method` that was put together in this process runs here, and is never cached: its code may change unseen.
    """
    dataset = dataset if isinstance(dataset, Dataset) else open_dataset(dataset)
    chosen, fold = choose_protocol(dataset, protocol.lower()), None if split is None else Split.parse(split, split_seed)
    if fold is not None:
        chosen = chosen.among(fold.test_people(dataset.entries))
    if isinstance(method, str):
        loaded = MethodRef.of(method, None if model is None else Path(model))
    elif model is not None:
        raise InputError("a Method already holds its model; give `model` only with a method's name")
    else:
        loaded, cache, jobs, dask = MethodRef(method.name, None, method.version, method), None, 1, None
    store = Cache(None if cache is None else Path(cache))
    with open_pool(len(chosen.probes), jobs, dask) as pool:
        evaluation = Evaluator(loaded, Help(true_landmarks, true_masks), pool, store, progress).run(chosen)
    tested = {entry.person for entry in chosen.entries}
    evaluation.summary.update(
        depthgate_version=version("depthgate"),
        model=describe_model(method if isinstance(method, str) else "", loaded.model, dataset, tested),
        data=describe_data(dataset, chosen.entries),
        settings={
            "protocol": chosen.name,
            "split": fold and str(fold),
            "split_seed": fold and fold.seed,
            "true_landmarks": true_landmarks,
            "true_masks": true_masks,
            "stranger_rate": DEFAULT_STRANGER_RATE,
        },
    )
    evaluation.summary["warnings"] = warnings_of(evaluation.summary)
    return evaluation


def compare(*evaluations: Evaluation) -> Comparison:
    """Paired tests between evaluations of the same probes."""
    return Comparison(evaluations)


def save(
    result: Evaluation | Comparison, out: Path | str, *, score_files: bool = True, pictures: int = PICTURES
) -> Path | None:
    """Write the report, the summary, each probe's outcome and the scores.

    If the folder holds another result, that is first moved to a folder under `earlier`, which is returned.
    """
    from depthgate_evaluation.output import write_result  # it loads Matplotlib

    return write_result(result, Path(out), score_files, pictures)
