import os
import socket
import subprocess

import pytest
from relief import RAISE, SLOW, frame_of
from rig import Rig, untimed, wait_for

PER_STAGE = "registration = 2\nocclusion = 1\nmatching = 1"


def mixed_scans(rig, count=60):
    faults = {3: SLOW, 11: RAISE}
    scans = rig.scans(frame_of(None if n % 7 == 6 else n % 5, n, fault=faults.get(n)) for n in range(count))
    (scans / "00020.png").write_bytes(b"not a picture")
    (scans / "00021.png").rename(scans / os.fsdecode(b"00021-\xff.png"))
    return scans


@pytest.mark.parametrize("workers", ["pooled = 2", PER_STAGE], ids=["pooled", "per-stage"])
def test_a_replay_gives_the_results_of_identify_in_order(rig, workers):
    rig.configure(workers=workers)
    rig.enroll(0, 1, 2)
    (rig.folder / "empty").mkdir()
    paths = [mixed_scans(rig), "absent", "empty", rig.scans([frame_of(2)], "more") / "00000.png"]
    expected = rig.run("identify", *paths, "--json").records
    daemon = rig.run("run", *(f"--replay={path}" for path in paths), "--json", "--exit-when-done")
    assert len(expected) == 63 and {r["outcome"] for r in expected} == {"match", "unknown", "no_face", "error"}
    assert untimed(daemon.records) == untimed(expected)
    assert list(daemon.records[0]["timings_ms"]) == ["registration", "occlusion", "matching", "total"]
    assert daemon.status == 1


def test_subscribers_get_everything_whenever_they_join_and_metrics_count_it(rig):
    rig.enroll(0, 1, 2)
    early = rig.start("watch", "--json", "--count", 250)
    early.logged("watching")
    daemon = rig.start("run", "--replay", mixed_scans(rig, 250), "--json")
    wait_for(lambda: len(daemon.records) == 250)
    with rig.subscribe() as late:
        assert [next(late) for _ in range(250)] == daemon.records
    assert early.wait().status == 0 and early.records == daemon.records

    faces = sum(record["nose_mm"] is not None for record in daemon.records)
    assert daemon.metric("stage_latency_seconds_count", stage="registration") == 248
    assert daemon.metric("stage_latency_seconds_bucket", stage="matching", le="+Inf") == faces
    assert daemon.metric("end_to_end_latency_seconds_count", sensor="replay") == 248
    counts = [daemon.metric(f"frames_{kind}_total") for kind in ("in", "dropped", "failed")]
    assert counts == [250, 0, 2]
    assert daemon.metric("results_total", outcome="match") == sum(bool(r["person"]) for r in daemon.records)

    with rig.gallery() as gallery:
        gallery.remove("sim-0001")
    wait_for(lambda: daemon.metric("gallery_people") == 2)
    with rig.subscribe() as later:
        assert "sim-0001" not in str([next(later) for _ in range(250)])


def test_a_subscriber_that_reads_only_after_the_daemon_has_gone_misses_nothing(rig):
    rig.enroll(1)
    scans = rig.scans(frame_of(1, n) for n in range(1500))
    with rig.subscribe() as idle:
        daemon = rig.run("run", "--replay", scans, "--json", "--exit-when-done", "--wait-for-subscribers", 1)
        assert daemon.status == 0 and len(daemon.records) == 1500
        assert list(idle) == daemon.records and idle.missed == 0


def test_a_reader_that_stalls_holds_the_replay_back_and_loses_nothing(rig):
    rig.enroll(1)
    scans = rig.scans(frame_of(1, n) for n in range(1000))
    daemon = rig.start("run", "--replay", scans, "--json", "--exit-when-done", stdout=subprocess.PIPE)
    wait_for(lambda: daemon.metric("frames_in_total") > 300)
    with rig.subscribe(timeout_s=0.5) as subscription, pytest.raises(TimeoutError):
        list(subscription)
    assert daemon.metric("frames_in_total") < 800
    assert len(daemon.process.communicate()[0].splitlines()) == 1000


def test_a_paced_replay_gives_one_decision_for_each_approach(rig):
    rig.enroll(1, 2)
    people = [1] * 25 + [None] * 40 + [1] * 25 + [7] * 25 + [2] * 25 + [None] * 40 + [8] * 25
    scans = rig.scans(frame_of(person, shot) for shot, person in enumerate(people))
    daemon = rig.run("run", "--replay", scans, "--fps", 40, "--json", "--exit-when-done")
    decided = [(record["type"], record["source"], record["outcome"], record["person"]) for record in daemon.records]
    outcomes = [("match", "sim-0001")] * 2 + [("unknown", None), ("match", "sim-0002"), ("unknown", None)]
    assert decided == [("decision", "replay", *outcome) for outcome in outcomes]
    assert daemon.status == 0


def test_daemons_keep_apart(rig):
    (rig.folder / "other").mkdir()
    other = Rig(rig.folder / "other")
    try:
        rig.enroll(1)
        other.enroll(2)
        scans = rig.scans([frame_of(1), frame_of(2)])
        for each in (rig, other):
            each.start("run", "--replay", scans).logged("ready")
        for each, people in ((rig, ["sim-0001", None]), (other, [None, "sim-0002"])):
            with each.subscribe() as subscription:
                assert [next(subscription)["person"] for _ in range(2)] == people
    finally:
        other.close()

    second = rig.run("run")
    assert second.status == 1 and "already running" in second.err
    beside = rig.run("run", "--replay", scans, "--exit-when-done", "--json")
    assert beside.status == 0 and len(beside.records) == 2


def test_mistakes_at_the_start_are_told_in_one_line(rig):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        taken = rig.run("run", "--metrics-port", busy.getsockname()[1])
    assert taken.status == 1 and "cannot serve metrics" in taken.err
    assert "there is no method 'nope'" in rig.run("run", "--method", "nope").err
    rig.configure('sensors = [{name = "door", camera = "nope"}]')
    wrong = rig.run("run")
    assert wrong.status == 1 and "sensor door: there is no camera kind 'nope'" in wrong.err
