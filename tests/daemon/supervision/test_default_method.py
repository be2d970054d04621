"""The real method, through the commands that users type."""

import csv

import pytest
from rig import Rig, untimed

from depthgate_daemon.runtime.compiling import NOTICE

PER_STAGE = "registration = 1\nocclusion = 1\nmatching = 1"


@pytest.fixture
def rig(tmp_path, private_sockets):
    made = Rig(tmp_path, "default")
    yield made
    made.close()


def test_real_faces_replay_equals_identify_with_pooled_and_per_stage_workers(rig, test_data):
    faces, empty = test_data / "real-faces", test_data / "no-faces"
    assert rig.run("enroll", "--from", faces / "manifest.csv").status == 0
    expected = rig.run("identify", faces, empty, "--json").records
    with (faces / "manifest.csv").open() as manifest:
        rows = {str(faces / row["file"]): row for row in csv.DictReader(manifest)}
    assert len(rows) == 324 and {record["source"] for record in expected[:324]} == set(rows)
    assert [record["outcome"] for record in expected[324:]] == ["no_face"] * 6
    enrolled = [record for record in expected[:324] if rows[record["source"]]["role"] == "gallery"]
    assert [record["candidates"][0]["person"] for record in enrolled] == [f"person{n}" for n in range(1, 7)]

    for workers in ("pooled = 2", PER_STAGE):
        rig.configure(workers=workers)
        watcher = rig.start("watch", "--json")
        replays = "--replay", faces, "--replay", empty
        daemon = rig.run("run", *replays, "--json", "--exit-when-done", "--wait-for-subscribers", 1)
        assert daemon.status == 0 and untimed(daemon.records) == untimed(expected)
        assert watcher.wait().status == 0 and watcher.records == daemon.records


def test_the_demo_decides_once_for_each_visitor_and_leaves_nothing_behind(rig):
    (scratch := rig.folder / "tmp").mkdir()
    rig.env["TMPDIR"] = str(scratch)
    demo = rig.run("demo", "--visits", 4, "--people", 4, "--metrics-port", 0, "--json")
    assert demo.status == 0 and "simulated" in demo.err
    truths = [record["simulated"] for record in demo.records]
    assert [(truth["visit"], truth["enrolled"]) for truth in truths] == [(0, True), (1, True), (2, True), (3, False)]
    named = [(record["person"], record["simulated"]) for record in demo.records if record["person"]]
    assert all(person == truth["person"] for person, truth in named)
    assert any(truth["occluders"] for _, truth in named)
    assert not list(scratch.glob("depthgate*")) and not (rig.folder / "gallery.db").exists()


def test_a_fresh_install_compiles_once_and_before_it_is_ready(rig, tmp_path):
    assert rig.run("simulate", "meshes", "--people", 1, "--probes", 0, "--format", "ply").status == 0
    rig.env["NUMBA_CACHE_DIR"] = str(tmp_path / "compiled")
    first = rig.run("run", "--replay", "meshes", "--workers", 2, "--exit-when-done")
    assert first.status == 0 and first.err.count(NOTICE) == 1
    assert first.err.index(NOTICE) < first.err.index("ready, with")
    compiled = sorted((tmp_path / "compiled").rglob("*.nbc"))
    for command in ("simulate scans --people 1 --format abs", "enroll --from scans", "demo --visits 1 --people 1"):
        later = rig.run(*command.split())
        assert later.status == 0 and NOTICE not in later.err
    assert sorted((tmp_path / "compiled").rglob("*.nbc")) == compiled
