"""A worker: it runs the stages that it serves on one job at a time, and keeps nothing but templates between jobs."""

import secrets
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from depthgate.arrays import Arrays
from depthgate.compiled import on_compile
from depthgate.errors import ModelError
from depthgate.methods import load_method
from depthgate.recogniser import STAGES, Recogniser, Stage
from depthgate_daemon.errors import DaemonError, explain, failure
from depthgate_daemon.runtime.gc_freeze import gc_freeze
from depthgate_daemon.runtime.warm_up import warm_up
from depthgate_daemon.wire import templates
from depthgate_daemon.wire.messages import (
    WORKER_PROTOCOL,
    Compiling,
    Done,
    Job,
    Setup,
    Templates,
    WorkerHello,
    WorkState,
)
from depthgate_daemon.wire.sockets import HELLO_INTERVAL_S, Address, Link
from depthgate_daemon.wire.work import work_from, work_to


def serve(
    address: Address, stages: tuple[Stage, ...] = STAGES, identity: bytes | None = None, model: Path | None = None
) -> None:
    """Work for the daemon at this address, and for its successors, for ever. `model` stands in for its model file."""
    link = Link(address, identity or secrets.token_hex(8).encode())
    run, recogniser = None, None
    on_compile(lambda: link.send(Compiling()))
    hello = partial(WorkerHello, stages=stages, protocol=WORKER_PROTOCOL)
    link.send(hello())
    try:
        while True:
            message, arrays = link.receive(HELLO_INTERVAL_S)
            if isinstance(message, Setup) and message.run != run:
                with gc_freeze() if run is None else nullcontext():
                    recogniser = _load(message, model)
                    warm_up(recogniser.method)
                run = message.run
                link.send(hello(run=run))
            elif isinstance(message, Templates) and recogniser is not None:
                if message.reset:
                    recogniser = Recogniser(recogniser.method, recogniser.stranger_rate)
                packed = dict(zip(message.people, templates.parted(arrays), strict=True))
                templates.update(recogniser, packed, message.removed)
                link.send(hello(run=run))  # which asks for the next batch
            elif isinstance(message, Job) and recogniser is not None:
                state, arrays = work_on(recogniser, stages, message.state, arrays)
                link.send(Done(token=message.token, state=state), arrays, patience_s=5)
            elif message is None:
                link.send(hello(run=run))
    finally:
        link.close()


def _load(setup: Setup, model: Path | None) -> Recogniser:
    if setup.protocol != WORKER_PROTOCOL:
        raise DaemonError(
            f"the daemon speaks worker protocol {setup.protocol}, and this worker {WORKER_PROTOCOL}; "
            "install the same depthgate on both"
        )
    method = load_method(setup.method, model or (Path(setup.model) if setup.model else None))
    if method.version != setup.method_version:
        raise ModelError(
            f"the daemon has version {setup.method_version} of method {setup.method}, and this worker has "
            f"{method.version}; they need the same depthgate and model, so restart the daemon if either has changed"
        )
    return Recogniser(method, setup.stranger_rate)


def work_on(
    recogniser: Recogniser, stages: tuple[Stage, ...], state: WorkState, arrays: Arrays
) -> tuple[WorkState, Arrays]:
    try:
        work = work_from(state, arrays)
        for stage in STAGES[STAGES.index(state.stage) :]:
            if stage not in stages:
                break
            recogniser.advance(stage, work)
        return work_to(state, work, stage)
    except Exception as error:  # a fault in the method costs this frame, not the worker
        return WorkState(result=failure(explain(error))), {}
