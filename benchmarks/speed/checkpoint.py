"""What the daemon's benchmarks share: a gallery of any size, clips of moving faces, and a running daemon."""

from operations.trial import private_rig  # isort: skip

import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image
from rig import Command, Rig, wait_for
from sqlalchemy import insert, update

from depthgate import Frame, Recogniser
from depthgate.arrays import Arrays
from depthgate.recogniser import Enrolment
from depthgate.simulation import scenery
from depthgate.simulation.dataset import Plan, person_name, simulate
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import dress, facing_camera, render_scene
from depthgate.simulation.sensors import SENSORS, Sensor
from depthgate_daemon.gallery import schema
from depthgate_daemon.gallery.master import Master
from depthgate_daemon.gallery.people import new_person
from depthgate_daemon.gallery.sealing import Seals, pack_crops
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.runtime.threads import ONE_THREAD
from depthgate_daemon.web.tokens import Tokens
from depthgate_daemon.wire.arrays import pack_arrays

SEED, SCANNED_PEOPLE, CLIP_FRAMES = 77, 200, 45
STORED_WHOLE = 100_000
"""To spare the disk, the people past this number have no crop or whole template, which no search would read."""


@contextmanager
def checkpoint(people: int) -> Iterator[Rig]:
    """The default method, with so many enrolled. Its commands run in a user's environment, without thread limits."""
    with private_rig("default") as rig:
        rig.env = {name: value for name, value in rig.env.items() if name not in ONE_THREAD}
        rig.configure("http.port = 0", workers="pooled = 2")
        with Store(rig.config.location) as store:
            _fill(store, people)
        yield rig


@cache
def clip(person: int, frames: int = CLIP_FRAMES, sensor: Sensor = SENSORS["tof"]) -> list[Frame]:
    """Someone who sways and turns in front of a room. It loops smoothly, and each frame has its own noise."""
    rng, place_mm = np.random.default_rng([SEED, person]), np.array([0, 0, 650.0])
    figure, room = dress(draw_person(load_heads(), SEED, person), rng), scenery.room(np.array([0, 0, 1000]), rng)
    sways = np.sin(2 * np.pi * np.arange(frames)[:, None] / CLIP_FRAMES + rng.uniform(0, 2 * np.pi, 3))
    poses = (facing_camera(place_mm + 25 * sway, *sway * (10, 5, 3)) for sway in sways)
    return [render_scene([(figure, pose)], sensor, rng, [room])[0] for pose in poses]


def saved(rig: Rig, name: str, frames: list[Frame], suffix: str = "png") -> Path:
    """A folder of PNG files, compressed as usual, or of uncompressed TIFF."""
    (folder := rig.folder / name).mkdir()
    (folder / "camera.json").write_text(json.dumps({"unit_mm": frames[0].unit_mm, **vars(frames[0].camera)}))
    for number, frame in enumerate(frames):
        Image.fromarray(frame.depth).save(folder / f"{number:05d}.{suffix}")
    return folder


@contextmanager
def running(rig: Rig, *arguments: object) -> Iterator[Command]:
    daemon = rig.start("run", *arguments)
    daemon.logged("ready, with")
    yield daemon
    daemon.process.terminate()
    daemon.wait()


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """For this process, and those that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def settle(daemon: Command) -> None:
    """Until both workers have joined."""
    wait_for(lambda: daemon.metric("workers", stage="matching") == 2)


def console_url(daemon: Command) -> str:
    return daemon.logged(r"console at (\S+);")[1]


def admin(rig: Rig, daemon: Command) -> httpx.Client:
    headers = {"Authorization": f"Bearer {Tokens(rig.config).token('admin')}"}
    hooks = {"response": [httpx.Response.raise_for_status]}
    return httpx.Client(base_url=console_url(daemon), headers=headers, timeout=120, trust_env=False, event_hooks=hooks)


def processes(daemon: Command) -> list[psutil.Process]:
    return [psutil.Process(daemon.process.pid), *daemon.children()]


def seconds(job: Callable[[], object]) -> float:
    began_s = time.perf_counter()
    job()
    return time.perf_counter() - began_s


def median_s(job: Callable[[], object], times: int) -> float:
    return statistics.median(seconds(job) for _ in range(times))


def succeed(rig: Rig, *arguments: object) -> Command:
    command = rig.start(*arguments)
    command.process.wait()  # with a timeout it would poll, and round the time up
    assert command.wait().status == 0, command.err
    return command


@cache
def _scanned() -> tuple[Recogniser, list[Enrolment]]:
    recogniser = Recogniser()
    scans = simulate(load_heads(), Plan(SCANNED_PEOPLE, probes=0, seed=SEED))
    return recogniser, [recogniser.prepare([scan.frame]) for scan in scans]


def templates(people: int) -> Iterator[tuple[str, Arrays]]:
    """Those of scanned people, and then others whose means come from a Gaussian fitted to theirs."""
    real, rng = [enrolment.template for enrolment in _scanned()[1]], np.random.default_rng(SEED)
    means = np.array([template["mean"] for template in real])
    drawn = rng.multivariate_normal(means.mean(axis=0), np.cov(means.T), people).astype(means.dtype)
    for number, mean in enumerate(islice(chain(means, drawn), people)):
        yield person_name(number), real[number % len(real)] | {"mean": mean}


def _fill(store: Store, people: int) -> None:
    """The rows that enrolling would write, but a thousand people to a transaction."""
    recogniser, enrolments = _scanned()
    crops = [pack_crops({b"": enrolment.crops[0]}) for enrolment in enrolments]
    seals, rng = Seals(master := Master(store.location)), np.random.default_rng(SEED)
    ids = sorted(rng.bytes(16).hex() for _ in range(people))  # the sample that is read whole has the lowest
    ids[:STORED_WHOLE] = rng.permutation(ids[:STORED_WHOLE]).tolist()
    numbered = enumerate(templates(people))
    while batch := list(islice(numbered, 1000)):
        with store.database.transaction(write=True) as connection:
            key, rows = master.current(connection), []
            for number, (name, template) in batch:
                person = replace(
                    new_person(name), id=ids[number], credential=f"card-{number}", scans=1, change=number + 1
                )
                own = crops[number % len(crops)] if number < STORED_WHOLE else []
                rows.append(seals.rows(key, person, own, recogniser.method, pack_arrays(template)))
            for table in rows[0] if number < STORED_WHOLE else [schema.people]:
                connection.execute(insert(table), [row for each in rows for row in each[table]])
            connection.execute(update(schema.state).values(change=number + 1, checksum=sum(range(number + 2))))
