"""The console in real Chromium, in another time zone than the site's."""

from contextlib import contextmanager

from hosts import program
from playwright.sync_api import expect, sync_playwright
from rig import wait_for

from depthgate_daemon.web.tokens import Tokens

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        yield browser
        browser.close()


@contextmanager
def tab(browser):
    """An error in one of its scripts fails the test."""
    faults, page = [], browser.new_page(timezone_id="Europe/Berlin", locale="en-GB")
    page.on("pageerror", lambda error: faults.append(error))
    yield page
    page.context.close()
    assert not faults


def sign_in(page, door, name="Live", token=None):
    page.goto("about:blank")
    page.goto(f"{door.url}#token={token or Tokens(door.rig.config).token('admin')}")
    expect(page.locator("#health")).to_have_text("Healthy")
    go(page, name)


def go(page, name):
    page.get_by_role("link", name=name).click()
    expect(page.locator(f"#page-{name.lower()}")).to_be_visible()


def hold(page, pattern):
    """Keeps the next such request from the daemon. Gives a function that waits for it, and gives its route."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return lambda: wait_for(lambda: page.wait_for_timeout(10) or held)[0]


def fill_enrolment(page, name, expires=""):
    form = page.locator("#enrol-form")
    form.get_by_label("Name", exact=True).fill(name)
    form.get_by_label("Consent record").fill("<b>signed</b>")
    form.get_by_label("Expires").fill(expires)


def start_capture(page):
    page.get_by_role("button", name="Start capture").click()
