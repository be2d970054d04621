"""The same jobs in an SQLite gallery of 1,000 people and of 100,000. The larger takes 6 GB of disk with its backup."""

from checkpoint import admin, checkpoint, clip, median_s, processes, running, saved, seconds, settle, succeed  # isort: skip

import statistics
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

import httpx
from line import Line
from rig import Command, Rig, wait_for
from start_up import until_ready_s

from depthgate_daemon.gallery import journal
from depthgate_daemon.gallery.store import Store

SIZES = (1000, 100_000)
LOG_ENTRIES = 300_000
NEWCOMER = 900
"""Nobody from here on is in the gallery."""


def measure(unit_ms: float) -> Iterator[Line]:
    small, large = ({line.what: line for line in lines(people)} for people in SIZES)
    for what, line in large.items():
        yield Line(f"{what}: 1,000 people", small[what].value, line.unit, line.at_most)
        yield Line(f"{what}: 100,000 people", line.value, line.unit, line.at_most)
        if what.startswith("one more enrolment"):
            yield Line(f"{what}: the ratio", line.value / small[what].value, "times", at_most=2)


def lines(people: int) -> Iterator[Line]:
    with checkpoint(people) as rig:
        _fill_log(rig, LOG_ENTRIES)
        yield from _commands(rig)
        yield Line("daemon ready", statistics.median(until_ready_s(rig) for _ in range(3)), "s", at_most=3)
        with running(rig, "--replay", saved(rig, "newcomer", clip(NEWCOMER)), "--fps", 15, "--loop") as daemon:
            settle(daemon)
            yield from _library(rig, daemon)
            with admin(rig, daemon) as client:
                yield from _http(client)
            resident = sum(process.memory_info().rss for process in processes(daemon))
            yield Line("summed RSS with two workers and a sensor, after all that", resident / 1e9, "GB", at_most=1.5)


def _commands(rig: Rig) -> Iterator[Line]:
    scan = saved(rig, "scan", clip(NEWCOMER)[:1])

    def enrol_s() -> float:
        spent_s = seconds(lambda: succeed(rig, "enroll", "newcomer", scan))
        with Store(rig.config.location) as store:
            store.remove("newcomer")
        return spent_s

    yield Line("one more enrolment, command line", statistics.median(enrol_s() for _ in range(3)), "s")
    rig.env["DEPTHGATE_PASSPHRASE"] = "for the benchmark"
    for command in (("identify", "scan"), ("gallery", "list"), ("gallery", "backup", "backup")):
        yield Line(" ".join(command[: 1 + (command[0] == "gallery")]), seconds(partial(succeed, rig, *command)), "s")
    (rig.folder / "backup").unlink()


def _library(rig: Rig, daemon: Command) -> Iterator[Line]:
    def until_more_s(*outcomes: str) -> float:
        def count() -> float:
            page = daemon.page("/metrics")[1]
            return sum(daemon.metric("results_total", page, outcome=outcome) for outcome in outcomes)

        before = count()
        return seconds(lambda: wait_for(lambda: count() > before))

    with rig.gallery() as gallery:
        gallery.identify(frame := clip(NEWCOMER)[0])
        rounds = []
        for _ in range(5):
            enrolling_s, known_s = seconds(lambda: gallery.enroll("newcomer", frame)), until_more_s("match")
            gallery.remove("newcomer")
            rounds.append((enrolling_s, known_s, until_more_s("unknown", "unsure")))
            gallery.refresh()
    enrolling_s, known_s, refused_s = map(statistics.median, zip(*rounds, strict=True))
    yield Line("one more enrolment, library", 1000 * enrolling_s, "ms")
    yield Line("from an enrolment to a match at the door", known_s, "s", at_most=1)
    yield Line("from a removal to a refusal at the door", refused_s, "s", at_most=1)


def _http(client: httpx.Client) -> Iterator[Line]:
    def enrol_s() -> float:
        """From the request until the daemon knows the person, with the sitting."""
        began_s = time.perf_counter()
        state = client.post("/api/enrolments", json={"name": "newcomer", "sensor": "replay", "consent": "simulated"})
        while state.json()["state"] not in ("enrolled", "refused"):
            time.sleep(0.03)
            state = client.get(f"/api/enrolments/{state.json()['id']}")
        spent_s = time.perf_counter() - began_s
        assert state.json()["state"] == "enrolled", state.text
        client.delete("/api/people/newcomer")
        time.sleep(0.2)  # until the sensor is free
        return spent_s

    client.get("/api/status")
    yield Line("the first enrolment, HTTP", enrol_s(), "s")
    yield Line("one more enrolment, HTTP", statistics.median(enrol_s() for _ in range(3)), "s")
    searches = "people?limit=200", "people?search=0042", "events", "events?search=sim-0042", "events?search=sim"
    for path in (*searches, "events?type=alert"):
        yield Line(f"GET /api/{path}", 1000 * median_s(partial(client.get, f"/api/{path}"), 3), "ms")


def _fill_log(rig: Rig, entries: int) -> None:
    with Store(rig.config.location) as store:
        ids, began = list(store.versions()), datetime.now(UTC) - timedelta(days=29)
        facts = {"type": "decision", "source": "door", "outcome": "match", "reason": "recognised", "occluded": 0.1}
        times = (began + timedelta(days=29) * number / entries for number in range(entries))
        records = (
            facts | {"id": uuid.uuid4().hex, "time": moment.isoformat(), "person": ids[number % len(ids)]}
            for number, moment in enumerate(times)
        )
        with store.database.transaction(write=True) as connection:
            journal.append(connection, records)
