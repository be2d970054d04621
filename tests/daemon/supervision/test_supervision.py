import json
import os
import random
import signal
import sqlite3
import stat
from contextlib import closing, suppress
from itertools import islice

import psutil
import pytest
from relief import CRASH, HANG, SLOW, frame_of
from rig import alive, wait_for

from door import Door


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_supervisor_not_even_a_frozen_one(rig, private_sockets, ending):
    rig.configure(workers="pooled = 2")
    scans = rig.scans(frame_of(1, n, fault=HANG if n else None) for n in range(40))
    daemon = rig.start("run", "--replay", scans, "--json")
    wait_for(lambda: daemon.records and daemon.metric("workers", stage="matching") == 2)
    (sockets,) = private_sockets.glob("depthgate/*")
    assert stat.S_IMODE(sockets.stat().st_mode) == 0o700
    children = daemon.children()
    assert len(children) == 3
    daemon.children("worker")[0].suspend()
    daemon.process.send_signal(ending)
    daemon.wait()
    if ending == signal.SIGKILL:
        wait_for(lambda: not any(map(alive, children)))
    else:
        assert daemon.status == 0 and not any(map(alive, children)) and not sockets.exists()


def test_a_scan_that_kills_or_hangs_workers_is_set_aside_and_no_other(rig):
    rig.configure(workers="pooled = 2\nlease_s = 1.5")
    rig.enroll(1)
    scans = rig.scans(frame_of(1, n, fault={4: CRASH, 9: HANG}.get(n)) for n in range(30))
    daemon = rig.start("run", "--replay", scans, "--json")
    wait_for(lambda: len(daemon.records) == 30)
    failed = {n: record["reason"] for n, record in enumerate(daemon.records) if record["outcome"] != "match"}
    assert list(failed) == [4, 9] and all("set aside, as 2 workers" in reason for reason in failed.values())
    assert daemon.metric("jobs_lost_total") == 4


def test_a_replay_survives_killed_and_frozen_processes_with_one_result_each_in_order(rig):
    rig.configure("sensor_timeout_s = 0.5", workers="pooled = 2\nlease_s = 1\nattempts = 10")
    rig.enroll(0, 1, 2)
    scans = rig.scans(frame_of(n % 3, n) for n in range(2000))
    daemon = rig.start("run", "--replay", scans, "--json", "--exit-when-done")
    chance = random.Random(1)
    blows = [("worker", signal.SIGKILL), ("worker", signal.SIGSTOP), ("sensor", signal.SIGKILL)] * 2
    with rig.subscribe() as subscription:
        for role, blow in [*blows, ("sensor", signal.SIGSTOP)]:
            list(islice(subscription, chance.randrange(20, 150)))
            with suppress(psutil.NoSuchProcess, IndexError):
                chance.choice(daemon.children(role)).send_signal(blow)
    assert daemon.wait().status == 0
    expected = [(str(scans / f"{n:05d}.png"), f"sim-{n % 3:04d}") for n in range(2000)]
    assert [(record["source"], record["person"]) for record in daemon.records] == expected
    assert "worker" in daemon.err and "sensor replay was ended by signal 9" in daemon.err


def test_a_file_that_kills_its_reader_is_set_aside(rig):
    (rig.folder / "sitecustomize.py").write_text(
        "import os, sys\nsys.addaudithook(lambda name, a: name == 'open' and '00001.png' in str(a[0]) and os._exit(3))"
    )
    rig.env["PYTHONPATH"] += f"{os.pathsep}{rig.folder}"
    daemon = rig.run("run", "--replay", rig.scans(frame_of(1, n) for n in range(3)), "--json", "--exit-when-done")
    assert [record["outcome"] for record in daemon.records] == ["unknown", "error", "unknown"]
    assert "set aside" in daemon.records[1]["reason"]


def test_a_camera_is_restarted_after_each_kind_of_fault_and_sees_gallery_changes(rig):
    acts = [[1, "unplug"], [2, "crash"], [1, "hang"], [3, "go on"]]
    options = f"{{tally = {json.dumps(str(rig.folder / 'tally'))}, acts = {json.dumps(acts)}}}"
    rig.configure(
        "sensor_timeout_s = 2\napproach = {unknown_after_s = 3600, expires_after_s = 0.5}\n"
        f'sensors = [{{name = "door", camera = "flaky", options = {options}}}]'
    )
    rig.enroll(1, 2)
    daemon = rig.start("run", "--json")
    wait_for(lambda: daemon.metric("results_total", outcome="unknown"))
    rig.enroll(3)
    wait_for(lambda: len(daemon.records) == 4)
    assert [record["person"] for record in daemon.records] == ["sim-0001", "sim-0002", "sim-0001", "sim-0003"]
    assert "sensor door: unplugged" in daemon.err and daemon.metric("restarts_total", role="sensor") == 3

    matched = daemon.metric("results_total", outcome="match")
    wait_for(lambda: daemon.metric("results_total", outcome="match") > matched + 40)  # so the last has expired
    with rig.subscribe(expired=True) as history:
        assert list(islice(history, 4)) == [record | {"type": "expired_decision"} for record in daemon.records]
    with rig.subscribe(timeout_s=1) as door, pytest.raises(TimeoutError):
        next(door)

    unknown = daemon.metric("results_total", outcome="unknown")
    with rig.gallery() as gallery:
        gallery.remove("sim-0003")
    wait_for(lambda: daemon.metric("results_total", outcome="unknown") > unknown)


def test_outside_workers_sensors_and_subscribers_carry_on_after_the_daemon_restarts(rig):
    rig.configure(workers="pooled = 0")
    rig.enroll(1)
    scans = rig.scans(frame_of(person, shot) for shot, person in enumerate([1] * 10 + [None] * 30))
    rig.start("worker")
    rig.start("sensor", "--name", "lobby", "--replay", scans, "--fps", 40, "--loop")
    with rig.subscribe() as subscription:
        first = rig.start("run")
        assert [next(subscription)[key] for key in ("source", "person")] == ["lobby", "sim-0001"]
        twin = rig.run("sensor", "--name", "lobby", "--replay", scans)
        assert twin.status == 1 and "already has a sensor named 'lobby'" in twin.err
        first.process.kill()
        first.wait()
        with rig.gallery() as gallery:
            gallery.remove("sim-0001")
            gallery.enroll("renamed", frame_of(1))
        rig.start("run")
        assert any(record["person"] == "renamed" for record in subscription)
        assert rig.run("sensor", "--name", "files", "--replay", scans).status == 0
        assert len(list(islice((record for record in subscription if record["type"] == "result"), 40))) == 40


def test_readiness_follows_the_workers_and_the_gallery(rig):
    def readiness(expected):
        wait_for(lambda: daemon.page("/readyz") == expected)
        assert daemon.page("/healthz") == (200, "ok\n")

    rig.configure('log_format = "json"', workers="pooled = 0")
    rig.enroll(1)
    daemon = rig.start("run")
    readiness((503, "starting\n"))
    rig.start("worker")
    readiness((200, "ok\n"))
    sound = (rig.folder / "gallery.db").read_bytes()
    (rig.folder / "gallery.db").write_bytes(b"damaged " * 100)
    readiness((503, "the gallery cannot be read\n"))
    assert (daemon.metric("gallery_up"), daemon.metric("gallery_people")) == (0, 1)
    (rig.folder / "gallery.db").write_bytes(sound)
    readiness((200, "ok\n"))
    assert "error" in [json.loads(line)["level"] for line in daemon.err.splitlines()]


@pytest.mark.parametrize("fault", ["damaged", "locked"])
def test_nobody_is_let_in_once_the_gallery_has_been_unreadable_for_too_long(rig, fault):
    rig.enroll(1)
    door, file = Door(rig, "gallery_timeout_s = 1"), rig.folder / "gallery.db"
    door.see("no_face")
    sound = file.read_bytes()
    with closing(sqlite3.connect(file, timeout=60)) as connection:
        if fault == "locked":
            connection.execute("BEGIN EXCLUSIVE")
        else:
            file.write_bytes(b"damaged " * 100)
        wait_for(lambda: "nobody is let in" in door.daemon.page("/readyz")[1])
        wait_for(lambda: door.daemon.metric("gallery_up") == 0)
        refusal = door.visit(1)
    assert [refusal[key] for key in ("outcome", "person", "candidates")] == ["error", None, []]
    assert "gallery has been unreadable for over 1 s" in refusal["reason"]
    if fault == "damaged":
        file.write_bytes(sound)
    wait_for(lambda: door.visit(1)["person"] == "sim-0001")


def test_a_frozen_sensor_is_down_in_the_metrics_and_the_status_alike(rig):
    door = Door(rig, "sensor_timeout_s = 3600")
    door.see("no_face")
    (sensor,) = door.daemon.children("sensor")
    with door.client("viewer") as viewer:
        sensor.suspend()
        wait_for(lambda: viewer.get("/api/status").json()["troubles"] == ["sensor door is down"])
        wait_for(lambda: door.daemon.metric("sensor_up") == 0)
        sensor.resume()
        door.daemon.logged("sensor door delivers frames again")
        wait_for(lambda: door.daemon.metric("sensor_up") and not viewer.get("/api/status").json()["troubles"])


def test_overload_falls_on_all_sensors_alike_and_a_frozen_worker_stops_none(rig):
    rig.configure(workers="pooled = 2\nlease_s = 3600")
    scans = rig.scans(frame_of(1, n, fault=SLOW) for n in range(10))
    daemon = rig.start("run", *["--replay", scans] * 3, "--fps", 50, "--loop")

    def counts(name):
        return [daemon.metric(name, sensor=f"replay-{n}") for n in (1, 2, 3)]

    wait_for(lambda: daemon.metric("workers", stage="matching") == 2 and min(counts("results_total")) >= 2)
    daemon.children("worker")[0].suspend()
    before = counts("results_total")
    wait_for(lambda: min(now - then for now, then in zip(counts("results_total"), before, strict=True)) >= 3)
    assert all(
        dropped > done for dropped, done in zip(counts("frames_dropped_total"), counts("results_total"), strict=True)
    )
