"""Spreading work over processes or a Dask cluster, through joblib."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from depthgate.errors import InputError, ModelError
from depthgate.methods import load_method
from depthgate.stages import Method

SCANS_PER_PROCESS = 150
"""A process takes seconds to start, so small jobs get few."""
_loaded = threading.local()


@dataclass(frozen=True)
class MethodRef:
    """What a worker needs in order to load the same method for itself."""

    name: str
    model: Path | None
    version: str
    held: Method | None = field(default=None, repr=False, compare=False)
    """One that exists in this process only."""

    @classmethod
    def of(cls, name: str, model: Path | None = None) -> "MethodRef":
        with threadpool_limits(1):
            method = load_method(name, model)
        reference = cls(name, None if model is None else model.absolute(), method.version)
        vars(_loaded)[repr(reference)] = method
        return reference

    def load(self) -> Method:
        """Once for each thread."""
        if self.held is not None:
            return self.held
        if repr(self) not in vars(_loaded) and self.of(self.name, self.model) != self:
            raise ModelError(f"a worker has another version of method {self.name} or of its model")
        return vars(_loaded)[repr(self)]


def _on_one_thread(task: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Sums then run in one order, so scores do not depend on where they were made."""
    with threadpool_limits(1):
        return task(*arguments)


@dataclass(frozen=True)
class Pool:
    jobs: int

    def map(self, task: Callable[..., Any], calls: Iterable[Sequence[Any]]) -> Iterator[Any]:
        """The results in order, each as soon as it is ready."""
        run = Parallel(self.jobs, return_as="generator", batch_size=1, max_nbytes=None)
        return run(delayed(_on_one_thread)(task, arguments) for arguments in calls)


@contextmanager
def open_pool(scans: int, jobs: int | None = None, dask: str | None = None) -> Iterator[Pool]:
    """`dask` is a scheduler's address, or `local` for a cluster on this machine."""
    jobs = jobs or min(cpu_count(), 1 + scans // SCANS_PER_PROCESS)
    if dask is None:
        with parallel_config("loky", inner_max_num_threads=1):
            yield Pool(jobs)
        return
    try:
        from distributed import Client, LocalCluster
    except ImportError as error:
        raise InputError("--dask needs Dask: pip install 'depthgate[dask]'") from error
    with ExitStack() as stack:
        cluster: Any = dask
        if dask == "local":
            local = LocalCluster(n_workers=jobs, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
            cluster = stack.enter_context(local)
        try:
            stack.enter_context(Client(cluster, timeout=15))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the Dask scheduler {dask}: {error}") from error
        with parallel_config("dask"):
            yield Pool(-1)
