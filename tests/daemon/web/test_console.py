"""The console in real Chromium, with the real method."""

import csv
import json
from contextlib import closing

import numpy as np
import pytest
from browser import chromium, fill_enrolment, start_capture, tab
from playwright.sync_api import expect
from rig import Rig

from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import dress, facing_camera, render_scene
from depthgate.simulation.sensors import SENSORS
from depthgate_daemon.web.tokens import Tokens
from door import AWKWARD_NAMES

NAME = " ".join(AWKWARD_NAMES[1::-1] + AWKWARD_NAMES[2:])
TINTED = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .some((value, at, all) => at % 4 == 1 && value > all[at - 1] + 60)"""


@pytest.fixture
def page():
    with chromium() as browser, tab(browser) as opened:
        yield opened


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
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    page.goto(url)
    page.get_by_label("Token", exact=True).fill("wrong")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("That is not this daemon's token.")).to_be_visible()
    page.get_by_label("Token", exact=True).fill(Tokens(rig.config).token("admin"))
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#health")).to_have_text("Healthy")

    page.get_by_role("link", name="Enrol").click()
    fill_enrolment(page, NAME)
    start_capture(page)
    expect(page.locator("#enrol-steps [aria-current]")).to_have_text("Nod")
    expect(page.locator("#enrol-quality")).to_contain_text("Quality so far")
    expect(page.locator("#enrol-result")).to_contain_text(f"{NAME} is enrolled. Quality: ")

    page.get_by_role("link", name="Live").click()
    latest = page.locator("#decisions li").first
    expect(latest).to_contain_text(f"Recognised{NAME}")
    expect(page.locator("#sensors canvas")).to_have_attribute("width", str(walk[0].depth.shape[1]))
    assert page.locator("#sensors canvas").evaluate(TINTED)

    page.get_by_role("link", name="Log").click()
    page.get_by_label("Search the log").fill("ΖΩΉ")
    page.locator("#log-filter").get_by_label("Event").select_option(label="Recognised")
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
    assert page.locator("#console main :is(img, b)").count() == 0
    page.get_by_role("button", name="Erase").click()
    page.locator("#erase").get_by_role("button", name="Erase").click()
    expect(page.get_by_text("Nobody is enrolled yet.")).to_be_visible()
    page.get_by_role("link", name="Live").click()
    expect(latest).to_contain_text("Refused")
    expect(page.locator("#decisions li").nth(1)).to_contain_text("(erased)")

    page.goto(f"{url}#token={Tokens(rig.config).token('viewer')}")
    expect(page.locator("#role")).to_have_text("shared viewer")
    expect(page.get_by_role("link", name="Enrol")).to_be_hidden()
    assert "token" not in page.url
    assert all(request.removeprefix("blob:").startswith(url) for request in requests)
