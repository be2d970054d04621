"""A worker: it runs the stages that it serves on one job at a time, and keeps nothing but templates between jobs."""

import secrets
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from depthgate.arrays import Arrays
from depthgate.compiled import on_compile
from depthgate.errors import ModelError
from depthgate.methods import load_method
from depthgate.recogniser import STAGES, Recogniser, Stage
from depthgate.stages import Method
from depthgate.tracking.lookout import Lookout
from depthgate_daemon.errors import explain, failure
from depthgate_daemon.runtime.gc_freeze import gc_freeze
from depthgate_daemon.runtime.warm_up import warm_up
from depthgate_daemon.wire.arrays import unpack_arrays
from depthgate_daemon.wire.messages import Compiling, Done, Job, Setup, Templates, WorkerHello, WorkState
from depthgate_daemon.wire.sockets import HELLO_INTERVAL_S, Address, Link
from depthgate_daemon.wire.work import under, within, work_from, work_to


def serve(
    address: Address, stages: tuple[Stage, ...] = STAGES, identity: bytes | None = None, model: Path | None = None
) -> None:
    """Work for the daemon at this address, and for its successors, for ever. `model` stands in for its model file."""
    link = Link(address, identity or secrets.token_hex(8).encode())
    run, recogniser = None, None
    on_compile(lambda: link.send(Compiling()))
    link.send(WorkerHello(stages=stages))
    try:
        while True:
            message, arrays = link.receive(HELLO_INTERVAL_S)
            if isinstance(message, Setup) and message.run != run:
                with gc_freeze() if run is None else nullcontext():
                    recogniser = _load(message, model)
                    if message.warm_up:
                        warm_up(recogniser.method)
                run = message.run
                link.send(WorkerHello(stages=stages, run=run))
            elif isinstance(message, Templates) and recogniser is not None:
                if message.reset:
                    recogniser = Recogniser(recogniser.method, recogniser.stranger_rate)
                templates = {person: unpack_arrays(packed.tobytes()) for person, packed in arrays.items()}
                recogniser.update(templates, message.removed)
                link.send(WorkerHello(stages=stages, run=run))  # which asks for the next batch
            elif isinstance(message, Job) and recogniser is not None:
                state, arrays = work_on(recogniser, stages, message.state, arrays)
                link.send(Done(token=message.token, state=state), arrays, patience_s=5)
            elif message is None:
                link.send(WorkerHello(stages=stages, run=run))
    finally:
        link.close()


def _load(setup: Setup, model: Path | None) -> Recogniser:
    method = load_method(setup.method, model or (Path(setup.model) if setup.model else None))
    if method.version != setup.method_version:
        raise ModelError(
            f"the daemon has version {setup.method_version} of method {setup.method}, and this worker has "
            f"{method.version}; they need the same depthgate and model, so restart the daemon if either has changed"
        )
    return watchful_recogniser(method, setup.stranger_rate)


def watchful_recogniser(method: Method, stranger_rate: float) -> Recogniser:
    return Recogniser(replace(method, registration=Lookout(method.registration)), stranger_rate)


def work_on(
    recogniser: Recogniser, stages: tuple[Stage, ...], state: WorkState, arrays: Arrays
) -> tuple[WorkState, Arrays]:
    lookout = recogniser.method.registration
    assert isinstance(lookout, Lookout)
    lookout.watchful, lookout.company_mm = "look_behind" in arrays, arrays.get("company_mm")
    lookout.thorough = "thorough" in arrays
    try:
        work = work_from(state, arrays)
        for stage in STAGES[STAGES.index(state.stage) :]:
            if stage not in stages:
                break
            recogniser.advance(stage, work)
        notes = {} if lookout.company_mm is None else {"company_mm": lookout.company_mm}
        decided = within("decided", arrays)
        if work.result is None:
            notes |= under("decided", decided)
        elif decided and work.face and work.evidence and recogniser.method.matcher.fuse(decided, work.evidence) is None:
            notes["estranged"] = np.ones(1, bool)
        state, arrays = work_to(state, work, stage)
        return state, arrays | notes
    except Exception as error:  # a fault in the method costs this frame, not the worker
        return WorkState(result=failure(explain(error))), {}
