import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from relief import frame_of
from typer.testing import CliRunner

from depthgate.errors import EnrolmentError, InputError
from depthgate_daemon.cli.main import build_app
from depthgate_daemon.config import LogConfig
from depthgate_daemon.errors import Conflict
from depthgate_daemon.gallery import history, log_query
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.supervision.event_log import EventLog
from door import AWKWARD_NAMES


def typed(rig, *arguments):
    result = CliRunner().invoke(
        build_app(), [*map(str, arguments), "--config", str(rig.config_file)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def test_details_are_set_kept_and_obeyed(rig):
    scan = rig.scans([frame_of(1)]) / "00000.png"
    typed(rig, "enroll", "first", scan, "--credential", " 0042 ", "--consent", "form 7", "--expires", "2999-01-01")
    with rig.gallery() as gallery:
        gallery.enroll("first", frame_of(1, 2))
        for old, new in zip(["first", *AWKWARD_NAMES], AWKWARD_NAMES, strict=False):
            assert new in typed(rig, "gallery", "rename", old, new)
            assert gallery.identify(scan).person == new
        shown = json.loads(typed(rig, "gallery", "show", new, "--json"))
        assert [shown[key] for key in ("credential", "consent", "scans", "expired")] == ["0042", "form 7", 2, False]

        typed(rig, "gallery", "set", new, "--expires", "2020-01-01")
        assert [gallery.identify(scan).person, gallery.verify(new, scan).reason] == [None, "the enrolment has expired"]
        typed(rig, "gallery", "set", new, "--expires", datetime.now().date())  # through the end of that day
        assert json.loads(typed(rig, "gallery", "rebuild", "--json"))["rebuilt"] == 1
        assert gallery.identify(scan).person == new

        with pytest.raises(InputError, match="write a date as"):
            gallery.enroll("second", frame_of(2), expires="01/02/2030")
        with pytest.raises(Conflict, match="credential"):
            gallery.enroll("second", frame_of(2), credential="0042")
        with pytest.raises(EnrolmentError, match=f"already enrolled as {new}"):
            gallery.enroll("second", frame_of(1, 3))
        gallery.enroll("second", frame_of(1, 3), allow_duplicate=True)
        with pytest.raises(Conflict, match="name"):
            typed(rig, "gallery", "rename", "second", new.upper())
    table = list(csv.DictReader(io.StringIO(typed(rig, "gallery", "log", "--csv", "--search", "0042"))))
    assert [row["type"] for row in table][:8] == ["enrolment"] * 2 + ["amendment"] * 6 and table[0]["person"] == new


@pytest.mark.parametrize("most_ids", [0, 1000])
def test_a_search_of_the_log_finds_the_same_however_many_people_fit(rig, monkeypatch, most_ids):
    monkeypatch.setattr(log_query, "MOST_IDS_IN_SQL", most_ids)
    rig.enroll(10, 20, 11, 12, 21)
    with Store(rig.config.location) as store:
        found = history.read_page(store, history.Query(search="SIM-001"), 2)
        assert [entry["person"] for entry in found] == ["sim-0012", "sim-0011"]
        assert [entry["person"] for entry in history.read_all(store, history.Query(search="-002"))][-1] == "sim-0021"


def test_the_log_drops_what_is_older_than_its_period_and_never_names_the_erased(rig):
    rig.enroll(1)
    with Store(rig.config.location) as store:
        person = store.get("sim-0001")
        store.remove(person.id)
        for ages_days in ((31, 29), ()):  # pruned at the next start
            recorder = EventLog(store, LogConfig(keep_days=30), Metrics())
            for age in ages_days:
                time = (datetime.now(UTC) - timedelta(days=age)).isoformat()
                recorder.offer({"type": "decision", "time": time, "person": person.id, "reason": f"{age} days"})
            recorder.close()
        entries = list(history.read_all(store, history.Query()))
    assert [(entry["reason"], entry["erased"]) for entry in entries] == [
        (r, True) for r in ("enrolled", "erased", "29 days")
    ]
    assert person.id.encode() not in rig.config.location.database.read_bytes()
