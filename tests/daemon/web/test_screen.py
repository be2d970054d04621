"""The screen for the person at the door, in real Chromium."""

import pytest
import relief
from hosts import program
from inline_door import InlineDoor
from playwright.sync_api import expect, sync_playwright
from relief import frame_of
from rig import PATIENCE_S

from depthgate_daemon.broker.screens import Screen, Screens
from depthgate_daemon.records import panel_record
from depthgate_daemon.web.tokens import Tokens
from door import Door

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def test_the_page_follows_the_door_on_a_token_that_reads_nothing_else(rig):
    rig.enroll(1)
    door, tokens = Door(rig, "approach.unknown_after_s = 0.5"), Tokens(rig.config)
    _, token = tokens.add("front screen", "screen", "door")
    with sync_playwright() as playwright, door.client(None) as client:
        page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page()

        def shows(text):
            expect(page.get_by_role("heading")).to_have_text(text, timeout=1000 * PATIENCE_S)

        page.goto(f"{door.url}screen.html#{token}")
        shows("Look at the camera")
        assert token not in page.url
        page.reload()
        door.show(1)
        shows("Recognised")
        client.headers["Authorization"] = f"Bearer {token}"
        assert client.get("/api/screen").json() == {"state": "decided", "hint": None, "outcome": "recognised"}
        for path in ("screen?sensor=side", "status", "people", "events", "sensors/door/view", "openapi.json"):
            assert client.get(f"/api/{path}").status_code == 403, path
        door.show(7)
        shows("No entry")
        tokens.revoke("front screen")
        shows("Not set up")
        door.daemon.process.terminate()
        shows("Out of service")


class Watched(InlineDoor):
    def __init__(self, **settings):
        super().__init__(relief.load(None), settings=settings)
        self.screens, self._noted, self.stream.up = Screens(), 0, True
        self.enroll("1", [frame_of(1)])

    def after(self, person, frames):
        self.show(frame_of(person, shot) for shot in range(frames))
        for record in self.records[self._noted :]:
            self.screens.note(record)
        self._noted = len(self.records)
        return self.screens.screen(self.stream)


@pytest.mark.parametrize(("answer", "shown"), [("granted", "granted"), ("denied", "refused"), ("not_sent", "refused")])
def test_the_panels_answer_is_shown_but_never_to_the_next_person(answer, shown):
    door = Watched()
    assert door.after(1, 3) == Screen("decided", None, "recognised")
    door.screens.note(panel := panel_record(door.decisions[0], answer, ""))
    assert door.after(1, 1).outcome == shown
    assert door.after(7, 3) == Screen("looking")
    assert door.after(7, 25).outcome == "refused"
    door.screens.note(panel | {"outcome": "granted"})
    assert door.after(7, 1).outcome == "refused"


def test_someone_without_a_card_is_asked_for_it_and_someone_barred_is_told_no_more_than_a_stranger():
    door = Watched(sensors=[{"name": "door", "external": True, "card_required": True}])
    assert door.after(1, 3) == Screen("looking", "show your card")
    door.amend("1", suspended=True)
    door.stream.verify("1")
    assert door.after(1, 0).state == "looking" and door.after(1, 3) == Screen("decided", None, "refused")


def test_whoever_waits_to_be_enrolled_is_not_shown_the_last_persons_outcome():
    door = Watched()
    assert door.after(1, 3).outcome == "recognised"
    door.stream.await_enrolment(60)
    assert door.after(7, 30) == Screen("looking") and len(door.decisions) == 1
