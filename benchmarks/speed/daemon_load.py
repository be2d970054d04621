"""The whole daemon on two cores, with 1,000 people and eight live sensors, each with a face in view."""

from checkpoint import checkpoint, clip, console_url, on_cores, processes, running, saved, settle  # isort: skip

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from line import Line
from rig import Command, Rig, wait_for

from depthgate_daemon.metrics import LATENCY_BUCKETS_S
from depthgate_daemon.web.tokens import Tokens

SENSORS, FPS, LIVE_S = 8, 30, 20
BROWSER = shutil.which("chromium")


def measure(unit_ms: float) -> Iterator[Line]:
    """The sensors replay uncompressed TIFF, which costs them about what a camera would."""
    with on_cores(2), checkpoint(1000) as rig:
        replays = [part for n in range(SENSORS) for part in ("--replay", saved(rig, f"clip-{n}", clip(n), "tiff"))]
        yield from _live(rig, replays, "eight sensors", unit_ms)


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
        Line(f"{what}: memory, PSS", sum(each.pss for each in memory) / 1e9, "GB"),
        Line(f"{what}: memory, summed RSS", sum(each.rss for each in memory) / 1e9, "GB"),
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
