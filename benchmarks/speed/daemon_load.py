"""The whole daemon on two cores, with 1,000 people: four live sensors, and a replay against the library."""

from checkpoint import checkpoint, clip, console_url, processes, running, saved, seconds, settle, succeed  # isort: skip

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice

import numpy as np
from line import Line
from rig import Command, Rig, wait_for

from depthgate_daemon.metrics import LATENCY_BUCKETS_S
from depthgate_daemon.web.tokens import Tokens

SENSORS, FPS, LIVE_S, REPLAY_PASSES = 8, 30, 15, 10
BROWSER = shutil.which("chromium")


def measure(unit_ms: float) -> Iterator[Line]:
    with _two_cores(), checkpoint(1000) as rig:
        for suffix in ("tiff", "png"):
            yield from _live(rig, _replays(rig, suffix), f"four sensors, {suffix.upper()}", unit_ms)
        yield from _replay(rig, _replays(rig, "png"))


@cache
def _replays(rig: Rig, suffix: str) -> list[object]:
    """Uncompressed TIFF costs a sensor about what a camera would. A PNG takes longer to read than to recognise."""
    return [part for n in range(SENSORS) for part in ("--replay", saved(rig, f"clip-{n}-{suffix}", clip(n), suffix))]


def _live(rig: Rig, replays: list[object], what: str, unit_ms: float) -> Iterator[Line]:
    with running(rig, *replays, "--fps", FPS, "--loop", "--json") as daemon:
        settle(daemon)
        wait_for(lambda: len(daemon.records) >= SENSORS)
        yield from _watch(what, daemon, unit_ms)
        if BROWSER is not None:
            with _console(rig, daemon):
                yield from _watch(f"{what}, console open", daemon, unit_ms)


def _watch(what: str, daemon: Command, unit_ms: float) -> list[Line]:
    """A frame that a sensor was too late to read counts as dropped."""

    def counts() -> tuple[np.ndarray, np.ndarray]:
        now_s, metric = time.monotonic(), partial(daemon.metric, scraped=daemon.page("/metrics")[1])
        cpu_s = sum(sum(process.cpu_times()[:2]) for process in processes(daemon))
        ages = [metric("end_to_end_latency_seconds_bucket", le=str(float(age))) for age in LATENCY_BUCKETS_S]
        return np.array([now_s, cpu_s, metric("results_total"), metric("results_total", outcome="match")]), np.array(
            ages
        )

    before = counts()
    time.sleep(LIVE_S)
    (spent_s, cpu_s, done, matched), ages = (now - then for now, then in zip(counts(), before, strict=True))
    p99_ms = 1000 * np.interp(0.99 * done, [0, *ages], [0, *LATENCY_BUCKETS_S])
    memory = [process.memory_full_info() for process in processes(daemon)]
    return [
        Line(f"{what}: frames dropped", max(0, 100 * (1 - done / (SENSORS * FPS * spent_s))), "%", at_most=1),
        Line(f"{what}: frames matched", 100 * matched / done, "%", at_least=95),
        Line(f"{what}: p99 from frame to result", p99_ms / unit_ms, "Y", at_most=3),
        Line(f"{what}: the daemon's CPU", cpu_s / spent_s, "cores"),
        Line(f"{what}: memory, PSS", sum(each.pss for each in memory) / 1e9, "GB", at_most=1.2),
        Line(f"{what}: memory, summed RSS", sum(each.rss for each in memory) / 1e9, "GB", at_most=1.2),
    ]


@contextmanager
def _console(rig: Rig, daemon: Command) -> Iterator[None]:
    """Its live page, in Chromium on the same two cores."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1920, "height": 1400})
        page.goto(f"{console_url(daemon)}#token={Tokens(rig.config).token('viewer')}")
        page.locator("#sensors canvas[width]").nth(SENSORS - 1).wait_for()
        time.sleep(2)
        yield
        browser.close()


def _replay(rig: Rig, replays: list[object]) -> Iterator[Line]:
    files = sorted(rig.folder.glob("clip-*/*.png"))
    with rig.gallery() as gallery:
        gallery.identify(files[0])
        library_fps = 3 * len(files) / seconds(lambda: [gallery.identify(file) for file in 3 * files])
    yield Line("replay: the library on one thread", library_fps, "frames/s")

    frames, arguments = REPLAY_PASSES * len(files), [*replays * REPLAY_PASSES, "--json", "--exit-when-done"]
    whole_s = seconds(partial(succeed, rig, "run", *arguments))
    with rig.subscribe() as records:
        daemon = rig.start("run", *replays * 8, "--json", "--exit-when-done", "--wait-for-subscribers", 1)
        list(islice(records, len(files)))
        steady_fps = 7 * len(files) / seconds(lambda: list(islice(records, 7 * len(files))))
    assert daemon.wait().status == 0
    yield Line("replay: two workers against the library", steady_fps / library_fps, "times", at_least=1.5)
    what = f"replay: the same for all of `run --replay` on {frames:,} frames, with its start"
    yield Line(what, frames / whole_s / library_fps, "times")


@contextmanager
def _two_cores() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
