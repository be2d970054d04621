"""The console in real Chromium, with the real method."""

import csv
import json
from contextlib import closing

import numpy as np
import pytest
from hosts import program
from playwright.sync_api import expect, sync_playwright
from rig import Rig, wait_for

from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import dress, facing_camera, render_scene
from depthgate.simulation.sensors import SENSORS
from depthgate_daemon.web.tokens import Tokens
from door import AWKWARD_NAMES, Door

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
NAME = " ".join(AWKWARD_NAMES[1::-1] + AWKWARD_NAMES[2:])
TINTED = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .some((value, at, all) => at % 4 == 1 && value > all[at - 1] + 60)"""


@pytest.fixture
def page():
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        yield browser.new_page()
        browser.close()


@pytest.fixture
def rig(tmp_path, private_sockets):
    with closing(Rig(tmp_path, "default")) as made:
        yield made


def test_sign_in_enrol_be_recognised_be_removed_and_be_refused(rig, page):
    figure, rng = dress(draw_person(load_heads(), 3), np.random.default_rng(0)), np.random.default_rng(1)
    sensor = SENSORS["tof"].window(place_mm := np.array([0, 0, 600.0]), 180)
    walk = [render_scene([(figure, facing_camera(place_mm, yaw))], sensor, rng)[0] for yaw in (-6, -2, 3, 7, 2, -3)]
    rig.configure('http.port = 0\nsensors = [{name = "door", replay = "scans", fps = 4, loop = true}]')
    (rig.scans(walk) / "camera.json").write_text(json.dumps({"unit_mm": walk[0].unit_mm, **vars(walk[0].camera)}))
    url = rig.start("run").logged(r"console at (\S+);")[1]
    faults, requests = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requests.append(request.url))

    page.goto(url)
    page.get_by_label("Token").fill("wrong")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("That is not this daemon's token.")).to_be_visible()
    page.get_by_label("Token").fill(Tokens(rig.config).token("admin"))
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#health")).to_have_text("Healthy")

    page.get_by_role("link", name="Enrol").click()
    form = page.locator("#enrol-form")
    form.get_by_label("Name", exact=True).fill(NAME)
    form.get_by_label("Consent record").fill("<b>signed</b>")
    page.get_by_role("button", name="Start capture").click()
    expect(page.locator("#enrol-result")).to_contain_text(f"{NAME} is enrolled. Quality: ")

    page.get_by_role("link", name="Live").click()
    latest = page.locator("#decisions li").first
    expect(latest).to_contain_text(f"Recognised{NAME}")
    expect(page.locator("#sensors canvas")).to_have_attribute("width", str(walk[0].depth.shape[1]))
    assert page.locator("#sensors canvas").evaluate(TINTED)

    page.get_by_role("link", name="Log").click()
    page.get_by_label("Search the log").fill("ΖΩΉ")
    page.get_by_label("Outcome").select_option("match")
    expect(page.locator("#log-rows bdi")).to_have_text([NAME])
    with page.expect_download() as export:
        page.get_by_role("button", name="Export CSV").click()
    with export.value.path().open(encoding="utf-8-sig") as file:
        assert [row["person"] for row in csv.DictReader(file)] == [f"'{NAME}"]

    page.get_by_role("link", name="People").click()
    page.get_by_role("button", name="Edit").click()
    page.locator("#edit").get_by_label("Expires").fill("2999-12-31")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#people-rows")).to_contain_text("2999-12-31")
    assert page.locator("main img, main b").count() == 0
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Erase").click()
    expect(page.get_by_text("Nobody is enrolled yet.")).to_be_visible()
    page.get_by_role("link", name="Live").click()
    expect(latest).to_contain_text("Refused")
    expect(page.locator("#decisions li").nth(1)).to_contain_text("(erased)")

    page.goto(f"{url}#token={Tokens(rig.config).token('viewer')}")
    expect(page.locator("#role")).to_have_text("viewer")
    expect(page.get_by_role("link", name="Enrol")).to_be_hidden()
    assert "token" not in page.url and not faults
    assert all(request.removeprefix("blob:").startswith(url) for request in requests)


def test_a_capture_ends_with_a_cancel_its_page_or_its_sign_in(tmp_path, private_sockets, page):
    def mode():
        return admin.get("/api/status").json()["sensors"][0]["mode"]

    def start():
        page.goto(f"{door.url}#token={Tokens(rig.config).token('admin')}")
        page.get_by_role("link", name="Enrol").click()
        page.locator("#enrol-form").get_by_label("Name", exact=True).fill("typed name")
        page.locator("#enrol-form").get_by_label("Consent record").fill("signed")
        expect(page.locator("#enrol-form select")).to_have_value("door")
        page.get_by_role("button", name="Start capture").click()

    def nobody_is_stored():
        door.show(1)
        wait_for(lambda: mode() == "identifying")
        door.leave()
        return admin.get("/api/people").json() == []

    with closing(rig := Rig(tmp_path)), (door := Door(rig, "approach.enrolment_wait_s = 600")).client("admin") as admin:
        door.see("no_face")
        held = []
        page.route("**/api/enrolments", lambda route: held.append(route), times=1)
        start()
        page.locator("#enrol-cancel").click()  # before the start has been answered
        wait_for(lambda: page.wait_for_timeout(10) or held)[0].continue_()
        expect(page.locator("#enrol-result")).to_have_text("Not enrolled: cancelled")
        assert nobody_is_stored()
        for leave in (page.get_by_role("link", name="People").click, page.locator("#sign-out").click, page.close):
            page.goto("about:blank")
            start()
            expect(page.locator("#enrol-result")).to_contain_text("Captured 0")
            leave()
            assert nobody_is_stored()
