"""What the event log remembers, and for how long."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from relief import frame_of

from depthgate_daemon.gallery import history, journal, log_query
from depthgate_daemon.gallery.people import Details
from depthgate_daemon.gallery.store import Store

DAY = timedelta(days=1)


def decide(store, person, reason, at=None):
    record = {"type": "decision", "time": (at or datetime.now(UTC)).isoformat(), "person": person, "reason": reason}
    with store.database.transaction(write=True) as connection:
        journal.append(connection, [record])


def decisions(store, search=None):
    entries = history.read_all(store, history.Query(type="decision", search=search))
    return [(entry["reason"], entry["person"], entry["credential"]) for entry in entries]


@pytest.mark.parametrize("most_ids", [0, 1000])
def test_an_entry_keeps_the_card_of_its_time_until_its_person_is_erased(rig, monkeypatch, most_ids):
    monkeypatch.setattr(log_query, "MOST_IDS_IN_SQL", most_ids)
    with rig.gallery() as gallery, Store(rig.config.location) as store:
        first = gallery.enroll("first", frame_of(1), credential="card-A")
        decide(store, first.id, "early")
        made = datetime.now(UTC)
        time.sleep(0.005)
        store.amend("first", Details(name="renamed", credential="card-B"))
        decide(store, first.id, "queued", made)
        gallery.enroll("renamed", frame_of(1, 1))  # which gives them a new key
        time.sleep(0.005)
        decide(store, first.id, "late")
        decide(store, gallery.enroll("second", frame_of(2), credential="card-A").id, "reissued")

        early, reissued = [(r, "renamed", "card-A") for r in ("early", "queued")], ("reissued", "second", "card-A")
        assert decisions(store, "card-a") == [*early, reissued]
        assert decisions(store, "card-b") == [("late", "renamed", "card-B")]
        assert len(decisions(store, "renamed")) == 3
        assert next(history.read_all(store, history.Query()))["former_name"] == "first"
        gallery.remove("renamed")
        assert decisions(store, "card-") == [reissued] and store.former() == []
        assert decisions(store)[0] == ("early", None, None)


def test_a_clock_that_jumps_erases_nothing_and_a_long_shutdown_is_caught_up(rig, monkeypatch):
    def prune(at):
        monkeypatch.setattr(time, "time_ns", lambda: int(at.timestamp() * 1e9))
        with store.database.transaction(write=True) as connection:
            journal.prune(connection, at - 30 * DAY)
        return [reason for reason, *_ in decisions(store)]

    now = datetime.now(UTC)
    with Store(rig.config.location) as store:
        prune(now)
        for age in (31, 29, 1):
            decide(store, None, age, now - age * DAY)
        assert prune(now) == [29, 1]
        for wrong in (now + 40 * DAY, now + 40 * DAY + DAY / 100, now - 20_000 * DAY, now + 4000 * DAY, now):
            assert prune(wrong) == [29, 1]
        kept = [prune(now + (40 + hours / 24) * DAY) for hours in range(0, 24 * 16, 12)]
    assert (kept[0], kept[4], kept[-1]) == ([29, 1], [1], [])
