"""What the gallery does after an enrolment: growing templates, erasing the expired, and estimating its rates."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from relief import Stages, frame_of
from rig import wait_for
from sqlalchemy import update

from depthgate.enrolment_trials import rate_of
from depthgate.stages import Scores
from depthgate_daemon.gallery import growth, history, journal
from depthgate_daemon.gallery.enrolment import EnrolmentRequest
from depthgate_daemon.gallery.lapsed import erase_lapsed
from depthgate_daemon.gallery.people import Details
from depthgate_daemon.gallery.schema import state
from depthgate_daemon.gallery.store import Store
from door import Door


def changed(frame, by_mm):
    """The face, so much further away."""
    return replace(frame, depth=np.where(frame.depth < 1000, frame.depth + by_mm, frame.depth).astype(np.uint16))


@pytest.fixture
def uncovered(monkeypatch):
    monkeypatch.setattr(Stages, "mask", lambda _, face: face)


def grow(gallery, store, frame):
    return growth.grow(store, gallery._recogniser, gallery._current, store.get("sim-0001"), frame, "door")


def test_growth_is_bounded_keeps_the_enrolment_and_can_be_undone(rig, monkeypatch, uncovered):
    rig.enroll(1, 2)
    with rig.gallery() as gallery, Store(rig.config.location) as store:
        enrolled, before = list(store.crops(store.get("sim-0001"))), gallery.identify(frame_of(1)).candidates
        assert grow(gallery, store, frame_of(2)) is None
        assert grow(gallery, store, changed(frame_of(1), 1)).grown_scans == 1
        assert grow(gallery, store, frame_of(1, 1)) is None  # too soon
        monkeypatch.setattr(growth, "INTERVAL", timedelta(0))
        for shot in range(12):
            person = grow(gallery, store, changed(frame_of(1, shot), 3))
        assert (person.scans, person.grown_scans) == (9, 8) and list(store.crops(person))[:1] == enrolled
        # The grown template would take this view, but the enrolment alone would not: so it cannot drift.
        assert gallery.verify("sim-0001", drifted := changed(frame_of(1), 7)).person == "sim-0001"
        assert grow(gallery, store, drifted) is None
        assert len(history.read_page(store, history.Query(type="growth"))) == 13

        assert "removed 8 of 9" in rig.run("gallery", "ungrow", "--all").out
        assert list(store.crops(store.get("sim-0001"))) == enrolled
        assert gallery.identify(frame_of(1)).candidates == before


def test_a_covered_view_teaches_nothing(rig):
    rig.enroll(1)  # an eighth of each of these faces is covered
    with rig.gallery() as gallery, Store(rig.config.location) as store:
        assert grow(gallery, store, frame_of(1)) is None


def test_a_daemon_grows_only_after_a_card_and_reports_its_rates(rig):
    (rig.folder / "sitecustomize.py").write_text(
        "import sys\nif 'run' in sys.orig_argv:\n    from depthgate import enrolment\n"
        "    enrolment.MOST_COVERED_TO_LEARN = 0.2"
    )
    rig.env["PYTHONPATH"] += f":{rig.folder}"
    rig.enroll(1, 2)
    door = Door(rig, "people.grow_templates = true\napproach = {unknown_after_s = 0.5, cool_down_s = 0}")
    with door.client("admin") as admin:
        assert door.visit(2)["person"] == "sim-0002"
        for face in (7, 1):
            admin.post("/api/verifications", json={"sensor": "door", "person": "sim-0001"})
            door.visit(face)
        entry, *others = wait_for(lambda: admin.get("/api/events?type=growth").json())
        assert (entry["person"], entry["via"], others) == ("sim-0001", "daemon", [])
        assert admin.get("/api/report").json()["state"] == "none"
        assert admin.post("/api/report").status_code == 202
        done = wait_for(lambda: (now := admin.get("/api/report").json())["state"] != "running" and now)
        assert done["state"] == "done", done
        (sensor,) = done["report"]["sensors"]
        assert (sensor["refused_with_card"]["count"], sensor["refused_with_card"]["trials"]) == (1, 2)
        admin.delete("/api/people/sim-0002")
        assert [each["person"] for each in admin.get("/api/report").json()["report"]["enrol_again"]] == ["sim-0001"]
        assert admin.delete("/api/people/sim-0001/grown-scans").json()["scans"] == 1
    text = rig.run("gallery", "report").out
    assert "At sensor door" in text and "flatter" in text and "sim-0001: they have only 1 scan" in text


def test_the_report_finds_twins_and_unsteady_people_and_leaves_the_gallery_as_it_was(rig):
    with rig.gallery() as gallery:
        for number in range(10):
            gallery.enroll(f"sim-{number}", *(frame_of(number, shot) for shot in range(4)))
        sound = gallery.report()
        assert (sound.refused.count, sound.refused.trials, sound.strangers_let_in.count) == (0, 40, 0)
        assert sound.enrol_again == [] and sound.refused.high > 0.25  # ten people show little
        gallery.enroll("twin", *(frame_of(0, shot) for shot in range(4, 8)), allow_duplicate=True)
        before, found = gallery.identify(frame_of(3)).candidates, gallery.report()
        assert {each.person for each in found.enrol_again} == {"sim-0", "twin"}
        assert (found.refused.count, found.refused_with_card.count) == (8, 0)
        assert gallery.identify(frame_of(3)).candidates == before
        assert gallery.report(seconds=0).sampled < 3


def test_the_report_counts_strangers_whom_a_careless_matcher_lets_in(rig, monkeypatch):
    rig.enroll(*range(5))
    monkeypatch.setattr(Stages, "score", lambda _, __, index: Scores(*[50.0 * (np.arange(len(index)) == 0)] * 2))
    with rig.gallery() as gallery:
        assert gallery.report().strangers_let_in.rate == 1


def test_intervals_hold_when_some_people_are_always_refused():
    rng = np.random.default_rng(0)
    rates = [rate_of([(4 * int(hard), 4) for hard in rng.random(50) < 0.1]) for _ in range(300)]
    assert np.mean([rate.low <= 0.1 <= rate.high for rate in rates]) >= 0.93
    assert rate_of([(0, 1)] * 3700).high == pytest.approx(0.001, rel=0.01) and rate_of([]) is None


def test_the_expired_are_erased_but_not_for_a_typing_slip_or_a_wrong_clock(rig, monkeypatch):
    def on_day(days, log_days):
        monkeypatch.setattr(time, "time", lambda: began_s + days * 86_400)
        with store.database.transaction(write=True) as connection:
            connection.execute(update(state).values(log_clock_ms=round(1000 * (began_s + log_days * 86_400))))
        erase_lapsed(store, seen, 30)
        return [person.name for person in store.people()]

    with Store(rig.config.location) as store:
        began_s, soon = time.time(), (datetime.now(UTC) + timedelta(days=10)).isoformat()
        seen = [
            store.add(name, Details(expires=day))
            for name, day in zip("abcd", ("2003-01-01", soon, soon, ""), strict=True)
        ]
        store.amend("c", Details(expires="never"))  # since the daemon last looked
        assert on_day(1, 1) == on_day(400, 2) == list("abcd")
        assert (on_day(31, 31), on_day(41, 41)) == (list("bcd"), list("cd"))
        (last,) = history.read_page(store, history.Query(), 1)
        assert (last["reason"], last["via"], last["person"]) == ("erased 30 days after expiry", "daemon", None)


def test_a_daemon_erases_the_expired(rig, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(time, "time_ns", lambda: int((time.time() - 3 * 86_400) * 1e9))
        with Store(rig.config.location) as store:
            store.add("gone", Details(expires="2020-01-01"))
    with Store(rig.config.location) as store:
        store.add("stays", Details(expires="2020-01-01"))
        with store.database.transaction(write=True) as connection:
            connection.execute(update(state).values(log_clock_ms=journal.milliseconds(datetime.now(UTC))))
        rig.configure("people.erase_after_expiry_days = 2")
        rig.start("run", "--workers", 0).logged("erased 1 who expired")
        assert [person.name for person in store.people()] == ["stays"]


def test_quality_falls_as_the_gallery_grows_and_a_poor_template_is_to_be_enrolled_again(rig, monkeypatch):
    score = Stages.score
    monkeypatch.setattr(Stages, "score", lambda *arguments: replace(score(*arguments), attainable=attainable))
    with rig.gallery() as gallery:
        attainable = 18.0
        grades = [gallery.submit(EnrolmentRequest(str(n)), [frame_of(n)]).quality.grade for n in range(2)]
        attainable = 10.0
        assert grades == ["good", "fair"] and "too little" in gallery.report().enrol_again[0].reasons[0]
