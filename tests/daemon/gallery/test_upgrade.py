"""What release cb4b2e4 stored opens whole. That release's own code, from git's history, writes it here."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hosts import postgres_server, shared_gallery_rigs

from depthgate_adapters.formats import read_frame
from depthgate_daemon import Gallery, load_config
from depthgate_daemon.gallery import activity, history, journal
from depthgate_daemon.gallery.backup import back_up, restore
from depthgate_daemon.gallery.database import in_memory, upgrade
from depthgate_daemon.gallery.merge import Fate
from depthgate_daemon.gallery.staff_csv import read_staff_list
from depthgate_daemon.gallery.staff_import import import_staff
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.web.tokens import Tokens

RELEASE = "cb4b2e4"
PASSPHRASE = "a passphrase"
CONFIG = """
gallery = "gallery.db"
key_file = "keys/master.key"
stranger_rate = 0.001
log.keep_days = 60
http.enabled = false
metrics.enabled = false
workers.pooled = 1
approach = {cool_down_s = 5, unknown_after_s = 2}

[[sensors]]
name = "door"
replay = "people/sim-0002"
fps = 5
zone = {near_mm = 300, far_mm = 1500}
"""
WRITER = """
import json, sys
from pathlib import Path
from typer.testing import CliRunner
import depthgate_daemon
from depthgate_daemon.cli.main import build_app

def typed(line, *more):
    result = CliRunner().invoke(build_app(), [*line.split(), *more], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout

def records(line):
    return [json.loads(each) for each in typed(f"{line} --config door.toml --json").splitlines()]

if __name__ == "__main__":
    assert depthgate_daemon.__file__.startswith(sys.argv[1])
    typed("simulate people --people 4 --probes 0 --gallery-scans 4 --jobs 1")
    records("enroll --from people --consent simulated")
    records("gallery set sim-0002 --credential 0042")
    records("gallery set sim-0003 --expires 2020-01-01")
    records("run --exit-when-done")
    records("gallery backup older.backup")
    records("gallery remove sim-0004")
    records("gallery backup gate.backup")
    typed("gallery restore gate.backup --gallery", sys.argv[2])
    token = typed("token --config door.toml").strip()
    Path("told.json").write_text(json.dumps([records("gallery list"), records("gallery log"), token]))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder with its files, a PostgreSQL gallery, and what it said that they hold."""
    code, folder = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("site")
    packages = ["pipeline", "adapters", "daemon"]
    archive = subprocess.check_output(["git", "archive", RELEASE, *packages], cwd=Path(__file__).parents[3])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(code)
    (folder / "door.toml").write_text(CONFIG)
    (code / "writer.py").write_text(WRITER)
    with ExitStack() as stack:
        sockets = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("XDG_RUNTIME_DIR", sockets)
        server = stack.enter_context(postgres_server())
        rigs = stack.enter_context(shared_gallery_rigs(server, tmp_path_factory.mktemp("hosts")))
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join(str(code / package) for package in packages),
            "DEPTHGATE_PASSPHRASE": PASSPHRASE,
            "NUMBA_OPT": "0",  # it compiles afresh, for a few dozen scans
        }
        url = rigs[0].config.location.database
        subprocess.run([sys.executable, code / "writer.py", code, url], cwd=folder, env=env, check=True)
        yield folder, url, *json.loads((folder / "told.json").read_text())


def as_released(record, released):
    return {key: record[key] for key in released}


def assert_whole(config, folder, people, log):
    with Gallery(config=config) as gallery, Store(config.location) as store:
        assert [
            as_released(now.to_record(), then) for now, then in zip(gallery.people(), people, strict=True)
        ] == people
        assert gallery.unusable() == {}
        for person in gallery.people():
            assert len(store.crops(person)) == 4
            result = gallery.verify(
                person.name, *map(read_frame, sorted((folder / "people" / person.name).glob("??.png")))
            )
            assert result.person == (None if person.expired else person.name)
        assert {record["last_seen"] for record in store.records(store.people(), "default")} == {None}  # a replay
        entries = [entry for entry in history.read_all(store, history.Query()) if entry["type"] != "restore"]
    # The release showed a card on the one entry from before it was issued.
    expected = [
        each | {"credential": None} if (each["type"], each["person"]) == ("enrolment", "sim-0002") else each
        for each in log
    ]
    for entry, then in zip(entries, expected, strict=True):
        assert as_released(entry, then) | {"stale": None} == then | {"stale": None}
    assert ("match", "sim-0002", "0042") in [(e.get("outcome"), e["person"], e["credential"]) for e in entries]


def assert_takes_a_staff_list(config):
    with Store(config.location) as store:
        rows = "name,reference,card\nsim-0002,E1,'0042\nsim-0002,E2,'0043\nnewcomer,E3,7\n"
        report = import_staff(store, read_staff_list(rows))
        assert [row.action for row in report.rows] == ["changed", "added", "added"]
        assert (store.get("E1").scans, store.get("E2").scans) == (4, 0)
        import_staff(store, read_staff_list("name,reference,card\nsim-0002,E1,'0043\nsim-0002,E2,'0042\n"))
        holder, now = store.find(credential="0043").id, datetime.now(UTC).isoformat(timespec="seconds")
        card = {"type": "decision", "time": now, "reason": "", "claimed": holder, "frames": 2}
        with store.database.transaction(write=True) as connection:
            journal.append(
                connection, [card | {"outcome": "unknown", "person": None, "refused": who} for who in (holder, None)]
            )
        assert store.activity()[holder] == (now, 2, 1)
        assert [each["refused"] for each in history.read_page(store, history.Query(refusals=True), 2)] == [
            None,
            "sim-0002",
        ]


def test_its_gallery_log_config_and_tokens_open_whole_and_its_erasures_stand(released, tmp_path):
    folder, _, people, log, token = released
    shutil.copytree(folder, site := tmp_path / "site")
    config = load_config(site / "door.toml")
    assert (config.log.keep_days, config.approach.cool_down_s, config.sensors[0].zone.far_mm) == (60, 5, 1500)
    assert_whole(config, folder, people, log)
    assert Tokens(config).holder_of(token).role == "admin"
    report = restore(config.location, site / "older.backup", PASSPHRASE, replace=True)
    assert (report.people, list(report.fates)) == (3, [Fate.STAYS_ERASED])
    assert back_up(config.location, site / "older.backup", PASSPHRASE) == 3
    assert_takes_a_staff_list(config)
    Tokens(config).add("guard", "viewer")
    assert Tokens(config).token("admin") == token


def test_its_postgresql_gallery_opens_whole(released):
    folder, url, people, log, _ = released
    assert_whole(load_config(gallery=url), folder, people, log)
    assert_takes_a_staff_list(load_config(gallery=url))


def test_its_backup_restores_whole_on_a_clean_install(released, tmp_path):
    folder, _, people, log, _ = released
    config = load_config(gallery=str(tmp_path / "new.db"))
    assert restore(config.location, folder / "gate.backup", PASSPHRASE).people == 3
    assert_whole(config, folder, people, log)
    assert restore(config.location, folder / "older.backup", PASSPHRASE, replace=True).people == 3


def test_activity_is_counted_from_its_log():
    entries = [
        ("match", "a", None, False),
        ("match", "a", "a", False),
        ("unknown", None, "a", False),
        ("match", "a", "a", True),
    ]
    with in_memory() as connection:
        upgrade(connection, "0001")
        connection.exec_driver_sql("INSERT INTO people VALUES ('a', x'01', x'02', x'03', x'04', 1, NULL)")
        for seq, (outcome, person, claimed, replayed) in enumerate(entries, 1):
            row = seq, 1000 * seq, outcome, person, claimed, json.dumps({"replayed": replayed})
            connection.exec_driver_sql("INSERT INTO events VALUES (?, ?, 'decision', 'door', ?, ?, ?, ?)", row)
        upgrade(connection)
        assert activity.read(connection, None) == {"a": ("1970-01-01T00:00:02+00:00", 2, 1)}
