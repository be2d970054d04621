"""What a guard, an installer and a security officer rely on. The cases share a daemon, which runs on UTC.

The site is in New York and the browser in Berlin, which change to summer time on different days.
"""

import csv
import re
import signal
import tempfile
from contextlib import closing, contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from browser import chromium, fill_enrolment, go, hold, sign_in, start_capture, tab
from playwright.sync_api import expect
from relief import frame_of
from rig import Rig, wait_for

from depthgate_daemon.gallery import journal
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.records import alert_record
from door import Door

SETTINGS = """time_zone = "America/New_York"
sensor_timeout_s = 600
log.keep_days = 36500
approach.enrolment_wait_s = 600
retries.free_failures = 100
"""
LONG_SENSOR = "north_wing_loading_dock_turnstile_number_seventeen_inner_side"
CUT_OFF = """() => [...document.querySelectorAll("main *, header *, dialog[open] *, #warnings *")]
    .filter((each) => each.checkVisibility() && each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.outerHTML.slice(0, 80))"""
NOT_REACHED = """() => {
    (window.reached ??= new Set()).add(document.activeElement);
    return [...document.querySelectorAll("#console main :is(button, input, select, a):not(:disabled)")]
        .filter((each) => each.checkVisibility() && !reached.has(each)).length;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        patch.setenv("XDG_RUNTIME_DIR", sockets)
        with closing(Rig(tmp_path_factory.mktemp("console"))) as rig:
            rig.env["TZ"] = "UTC"
            rig.enroll(1, 2)
            yield Door(rig, SETTINGS)


@pytest.fixture
def admin(door):
    with door.client("admin") as client:
        yield client


@pytest.fixture
def page(browser, door):
    with tab(browser) as opened:
        yield opened
    door.leave()


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def log(door, *records):
    with Store(door.rig.config.location) as store, store.database.transaction(write=True) as connection:
        journal.append(connection, records)


def names(admin, search):
    return [person["person"] for person in admin.get("/api/people", params={"search": search}).json()]


def test_a_view_names_only_whoever_is_in_it_and_nothing_stale_looks_live(door, page, admin):
    sign_in(page, door)
    verdict, picture, health = page.locator(".verdict"), page.locator("#sensors canvas"), page.locator("#health")
    door.show(1)
    expect(verdict).to_have_text("Recognisedsim-0001")
    expect(page.locator("#decisions time").first).to_have_text(re.compile(r"\d+ s ago\d{4}-\d\d-\d\d \d\d:"))
    with frozen(door.daemon.process):
        expect(health).to_have_text("No contact", timeout=10_000)
        expect(verdict).to_have_text("No contact")
        expect(picture).to_be_hidden()
        assert not re.search("identifying|1 of 1", page.locator("#page-live").inner_text())
    expect(picture).to_be_visible()
    expect(verdict).to_have_text("Recognisedsim-0001")
    late = admin.get("/api/status").json()
    page.route("**/api/status", lambda route: route.fulfill(json=late))  # as if each came late, and pictures did not
    door.show(50)
    expect(verdict).to_have_text("Not decided yet")
    page.unroute("**/api/status")
    expect(verdict).to_have_text("RefusedNot recognised · the face matches no enrolled person")
    with frozen(door.daemon.children("sensor")[0]):
        expect(verdict).to_have_text("No frames from this sensor", timeout=10_000)
        expect(page.locator("#troubles")).to_have_text(re.compile("Sensor door (is down|sends no frames)"))
        expect(picture).to_be_hidden()
        go(page, "Enrol")
        expect(page.locator("#enrol-hint")).to_have_text("No frames from this sensor")
        expect(page.locator("#enrol-view")).to_be_hidden()
        expect(page.locator("#enrol-start")).to_be_disabled()
    expect(health).to_have_text("Healthy")


def test_an_alert_stays_until_it_is_dismissed_and_changes_do_not_hide_decisions(door, page, admin):
    door.visit(2)
    sign_in(page, door)
    log(door, alert_record("door", "follower", "close behind"), *[alert_record("door", "unknown_card", "a card")] * 3)
    admin.post("/api/people.csv", content="name\n" + "\n".join(f"Visitor {number:03d}" for number in range(260)))
    follower = page.locator("#alerts .alert", has_text="Someone is following at door")
    expect(follower).to_be_visible()
    page.reload()
    expect(page.locator("#decisions")).to_contain_text("Recognised")
    go(page, "People")
    follower.get_by_role("button", name="Dismiss").click()
    page.reload()
    expect(page.locator("#alerts")).to_contain_text("3 times")
    expect(follower).to_be_hidden()

    page.get_by_label("Search people").fill("visitor")
    for first in range(1, 252, 50):
        expect(page.locator("#people-place")).to_contain_text(f"{first} to {min(first + 49, 260)} of 260")
        page.locator("#people-next").dispatch_event("click")
    expect(page.locator("#people-rows bdi").last).to_have_text("Visitor 259")


def test_whoever_waits_to_be_enrolled_is_not_refused_and_a_cut_network_does_not_mislead(door, page, admin):
    before = admin.get("/api/events?limit=1").json()[0]["seq"]
    sign_in(page, door, "Enrol")
    wait_for(lambda: admin.get("/api/status").json()["sensors"][0]["awaiting_enrolment"])
    for _ in range(3):
        door.leave()
        door.show(20)
        door.see("unknown", 25)
    fill_enrolment(page, "Cut Off")
    lost = []

    def lose_the_answers(route):
        answer = route.fetch()
        if answer.json()["state"] != "capturing" and len(lost) < 3:
            lost.append(page.locator("#enrol-result").inner_text())
            return route.abort()
        route.fulfill(response=answer)

    page.route("**/api/enrolments/*", lose_the_answers)
    start_capture(page)
    expect(page.locator("#enrol-result")).to_contain_text("Cut Off is enrolled.")
    assert "Waiting to learn whether they were enrolled" in lost[-1]
    assert admin.get(f"/api/events?after={before}&refusals=true").json() == []
    assert admin.get(f"/api/events?after={before}&type=alert").json() == []

    go(page, "Live")
    door.leave()
    wait_for(lambda: not admin.get("/api/status").json()["sensors"][0]["awaiting_enrolment"])
    door.show(51)
    wait_for(lambda: admin.get(f"/api/events?after={before}&refusals=true").json())


def test_enrolment_says_in_plain_words_why_the_door_would_refuse(door, page):
    sign_in(page, door, "Enrol")
    result = page.locator("#enrol-result")
    door.show(21)
    fill_enrolment(page, "Late", "2020-03-31")
    page.locator("#enrol-form").get_by_label("Consent record").fill(" ")
    start_capture(page)
    expect(result).to_have_text("Not enrolled: consent: say how the person consented")
    for expires in ("2020-03-31", ""):  # the second renews the face alone
        fill_enrolment(page, "Late", expires)
        start_capture(page)
        expect(result).to_contain_text("is stored, but the door refuses them: they expired on 2020-03-31.")
    fill_enrolment(page, "Alias")
    start_capture(page)
    expect(result).to_contain_text(re.compile("already enrolled as Late; .* allow the duplicate$"))


def test_a_capture_ends_with_a_cancel_its_page_or_its_sign_in(door, page, admin):
    def start():
        sign_in(page, door, "Enrol")
        fill_enrolment(page, "typed name")
        start_capture(page)

    def nobody_is_stored():
        door.show(22)
        wait_for(lambda: admin.get("/api/status").json()["sensors"][0]["mode"] == "identifying")
        door.leave()
        return names(admin, "typed") == []

    starting = hold(page, "**/api/enrolments")
    start()
    page.locator("#enrol-cancel").click()  # before the start has been answered
    starting().continue_()
    expect(page.locator("#enrol-result")).to_have_text("Not enrolled: cancelled")
    assert nobody_is_stored()
    for leave in (page.get_by_role("link", name="People").click, page.locator("#sign-out").click, page.close):
        start()
        expect(page.locator("#enrol-result")).to_contain_text("Captured 0")
        leave()
        assert nobody_is_stored()


def test_the_log_is_filtered_and_exported_in_the_sites_time_across_daylight_saving(door, page, admin):
    person = admin.post("/api/people", json={"name": "Night Owl", "credential": "009900"}).json()["id"]
    times = ["03-08T03:30", "03-09T03:30", "03-10T02:30", "03-10T03:30", "03-31T02:59", "03-31T12:00"]
    facts = {"type": "decision", "source": "yard", "reason": "recognised", "outcome": "match", "person": person}
    refusal = facts | {"outcome": "unsure", "reason": "too little", "person": None, "time": "2025-04-02T12:00+00:00"}
    log(door, *(facts | {"time": f"2025-{time}+00:00"} for time in times), refusal)
    sign_in(page, door, "Log")
    form, shown = page.locator("#log-filter"), page.locator("#log-rows time")
    expect(page.locator("#page-log")).to_contain_text("Times in America/New_York")
    form.get_by_label("Sensor").select_option("yard")
    for event in ("All refusals", "Refused: unsure"):
        form.get_by_label("Event").select_option(label=event)
        expect(page.locator("#log-rows .pill")).to_have_text(["Refused: unsure"])
    form.get_by_label("Event").select_option(label="Recognised")
    form.get_by_label("Each day from").fill("22:00")
    form.get_by_label("Each day until").fill("22:59")
    evenings = ["2025-03-30 22:59:00", "2025-03-09 22:30:00", "2025-03-08 22:30:00", "2025-03-07 22:30:00"]
    expect(shown).to_have_text(evenings)
    form.get_by_label("First day").fill("2025-03-08")
    form.get_by_label("Last day").fill("2025-03-09")
    expect(shown).to_have_text(evenings[1:3])
    page.reload()
    expect(shown).to_have_text(evenings[1:3])
    with page.expect_download() as export:
        page.get_by_role("button", name="Export CSV").click()
    with export.value.path().open(encoding="utf-8-sig") as file:
        rows = [(row["time"], row["time_zone"], row["credential"]) for row in csv.DictReader(file)]
    assert rows == [(time, "America/New_York", "'009900") for time in evenings[2:0:-1]]
    admin.delete(f"/api/people/{person}")
    expect(page.locator("#log-rows bdi")).to_have_text(["(erased)"] * 2)


def test_people_are_found_sorted_and_saved_with_the_keyboard_alone(door, page, admin):
    for name in ("Zoë Walker", "Émile García", "Fay Østby"):
        admin.post("/api/people", json={"name": name, "reference": f"kb-{name[0]}"})
    sign_in(page, door)
    shown, keys = page.locator("#people-rows bdi"), page.keyboard

    def tab_to(target):
        for _ in range(60):
            if target.evaluate("each => each === document.activeElement"):
                return
            keys.press("Tab")
        pytest.fail(f"{target} cannot be reached")

    tab_to(page.get_by_role("link", name="People"))
    keys.press("Enter")
    tab_to(page.get_by_label("Search people"))
    everyone = ["Émile García", "Fay Østby", "Zoë Walker"]
    for search, found in {
        "kb-": everyone,
        "garcia": everyone[:1],
        "ostby": everyone[1:2],
        "walker zoe": everyone[2:],
    }.items():
        keys.press("Control+a")
        keys.type(search)
        expect(shown).to_have_text(found)
    tab_to(edit := page.get_by_role("button", name="Edit Zoë Walker"))
    keys.press("Enter")
    page.locator("#edit").get_by_label("Expires").fill("2025-03-31")
    keys.press("Enter")
    expect(page.locator("#message")).to_have_text("Saved. The door refuses Zoë Walker: they expired on 2025-03-31.")
    expect(edit).to_be_focused()
    assert admin.get("/api/people/kb-Z").json()["expires"] == "2025-04-01T03:59:59+00:00"
    assert '"2025-03-31"' in admin.get("/api/people.csv").text
    page.get_by_label("Search people").fill("kb-")
    page.get_by_label("Standing").select_option(label="Expired")
    page.reload()
    expect(shown).to_have_text(["Zoë Walker"])
    page.get_by_label("Standing").select_option(label="Everyone")
    tab_to(page.get_by_role("button", name="Suspend Fay Østby"))
    keys.press("Enter")
    expect(page.get_by_role("button", name="Resume Fay Østby")).to_be_focused()


def test_an_error_goes_with_its_cause_and_a_slow_erasure_offers_no_false_cancel(door, page, admin):
    admin.post("/api/people", json={"name": "Slow Leaver"})
    sign_in(page, door, "People")
    problem = page.locator("#page-people .problem")
    page.context.set_offline(True)
    page.get_by_label("Search people").fill("leaver")
    expect(problem).to_have_text("The daemon did not answer. What is shown may be out of date.")
    page.context.set_offline(False)
    expect(problem).to_have_text("")
    page.get_by_role("button", name="Erase Slow Leaver").click()
    erasing, dialog = hold(page, "**/api/people/*"), page.locator("#erase")
    dialog.get_by_role("button", name="Erase").click()
    page.keyboard.press("Escape")
    expect(dialog).to_contain_text("can no longer be cancelled")
    expect(dialog.get_by_role("button", name="Cancel")).to_be_disabled()
    erasing().continue_()
    expect(page.locator("#message")).to_have_text("Erased.")
    expect(page.locator("#page-people h1")).to_be_focused()
    assert names(admin, "leaver") == []


def test_a_staff_list_is_checked_before_it_is_imported(door, page, admin):
    sign_in(page, door, "People")
    page.get_by_role("button", name="Import staff list").click()
    rows = b"name;card;expires\nListed One;'0077;2030-06-30\nListed Two;78;soon\n"
    page.get_by_label("CSV file").set_input_files({"name": "staff.csv", "mimeType": "text/csv", "buffer": rows})
    expect(page.locator("#import-rows li")).to_contain_text(["Line 3, Listed Two", "expires: 2030-06-30"])
    assert names(admin, "listed") == []
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#message")).to_contain_text("1 added, 0 changed, 0 unchanged, 1 left out")
    assert admin.get("/api/people/Listed One").json()["expires"] == "2030-07-01T03:59:59+00:00"


def test_a_viewer_gets_no_form_and_is_told_why_they_were_signed_out(door, page, admin):
    sign_in(page, door, "Operators")
    page.get_by_role("button", name="Issue a token").click()
    page.locator("#issue").get_by_label("Name").fill("night guard")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Revoke night guard")).to_be_visible()
    sign_in(page, door, "People", page.locator("#issued input").input_value())
    page.evaluate("location.hash = 'enrol'")
    expect(page.locator("#page-live")).to_be_visible()
    expect(page.locator("#enrol-form")).to_be_hidden()
    admin.delete("/api/operators/night guard")
    expect(page.locator("#sign-in")).to_contain_text("it may have been replaced or revoked")


def test_the_checks_show_rates_sensors_and_duplicates_until_one_is_erased(door, page, admin):
    door.visit(1)
    with door.rig.gallery() as gallery:
        gallery.enroll("Double", frame_of(2, 5), allow_duplicate=True)
    sign_in(page, door, "Checks")
    expect(page.locator("#sensor-rows")).to_contain_text(re.compile(r"\d+% of the last \d+Not known yet"))
    page.get_by_role("button", name="Work out the rates").click()
    page.get_by_role("button", name="Look for duplicates").click()
    expect(page.locator("#again-rows")).to_contain_text("only 1 scan", timeout=200_000)  # both run at low priority
    expect(page.locator("#finding-rows")).to_contain_text("Likely duplicateDouble and sim-0002", timeout=200_000)
    admin.delete("/api/people/Double")
    expect(page.locator("#finding-rows")).to_have_text("Nothing was found.")


@pytest.mark.parametrize(("width", "scheme"), [(390, "light"), (1280, "dark")])
def test_every_screen_fits_is_reached_by_tab_and_axe_finds_nothing_serious(door, page, width, scheme):
    def check():
        found = Axe().run(page).response["violations"]
        assert [
            (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        ] == []
        assert page.evaluate(CUT_OFF) == []

    def rename_the_sensor(route):
        status = route.fetch().json()
        route.fulfill(json=status | {"sensors": [*status["sensors"], status["sensors"][0] | {"name": LONG_SENSOR}]})

    door.visit(1)
    log(door, alert_record(LONG_SENSOR, "follower", "close behind"))
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto(door.url)
    check()
    page.route("**/api/status", rename_the_sensor)
    sign_in(page, door)
    expect(page.locator("#decisions .pill").first).to_be_in_viewport()
    page.evaluate("sessionStorage['people-filter'] = JSON.stringify({search: 'sim'})")
    page.reload()
    dialogs = {"People": ["Add a person", "Import staff list", "Erase sim-0001"], "Operators": ["Issue a token"]}
    for name in ("Live", "People", "Enrol", "Log", "Checks", "Operators"):
        go(page, name)
        expect(page.locator(f"#page-{name.lower()} :is(td, li)").first).to_be_visible()
        check()
        assert any(page.keyboard.press("Tab") or not page.evaluate(NOT_REACHED) for _ in range(80)), name
        for button in dialogs.get(name, []):
            page.get_by_role("button", name=button).click()
            check()
            page.keyboard.press("Escape")
    page.unroute_all(behavior="ignoreErrors")
