"""How long the console's pages and searches take, with 100,000 generated people and a million generated log entries.

python benchmarks/console_speed.py FOLDER

The gallery (1 GB) is made in FOLDER unless it is there. Each person has been changed once, and none has a face.
"""

import json
import random
import statistics
import sys
import time
import uuid
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright
from sqlalchemy import insert

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/daemon/support"))


from hosts import program
from rig import Rig, wait_for

from depthgate.results import Candidate, Outcome, Result
from depthgate.tracking import Decision
from depthgate_daemon.gallery import journal
from depthgate_daemon.gallery.people import new_person
from depthgate_daemon.gallery.schema import events
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.records import decision_record
from depthgate_daemon.web.tokens import Tokens
from door import Door

PEOPLE, ENTRIES, BATCH = 100_000, 1_000_000, 20_000
SYLLABLES = ["an", "bé", "çi", "do", "ël", "fa", "gø", "hu", "ís", "jo", "ka", "łu", "mi", "ño", "or", "pe", "ru", "sa"]
REQUESTS = [
    *("people?limit=50", "people?offset=99950&limit=50", "people?search=a&limit=50", "people?search=lu beci&limit=50"),
    *("people?standing=expired&limit=50", "people?standing=suspended&search=o&limit=50", "status", "events/sensors"),
    *("events", "events?at_sensors=true&limit=40", "events?type=alert", "events?outcome=error", "events?refusals=true"),
    *("events?source=gate-3&outcome=error", "events?until=2001-01-01", "events?daily_from=22:00&daily_until=06:00"),
    *("events?daily_from=03:00&daily_until=03:00&refusals=true&source=gate-2", "events?search=a", "events?search=gate"),
    *("events?search=a&outcome=error", "events?search=E004242", "events?search=lubeci", "events?search=nobody"),
    *("events?search=lube&outcome=error", "events?search=lube&refusals=true", "events?search=E0&source=gate-1"),
]


def generate(store: Store) -> None:
    rng, began = random.Random(0), datetime.now(UTC) - timedelta(days=29)

    def word() -> str:
        return "".join(rng.choices(SYLLABLES, k=3)).title()

    added = [(None, replace(new_person(f"{word()} {word()}"), reference=f"E{n:06d}")) for n in range(PEOPLE)]
    store.amend_all(added, store.change(), "generated")
    expiries = rng.choices(["2020-01-01T00:00:00+00:00", "2999-01-01T00:00:00+00:00"], [1, 20], k=PEOPLE)
    changed = [(each, replace(each, expires=end)) for each, end in zip(store.people(), expiries, strict=True)]
    store.amend_all(changed, store.change(), "generated")
    people = list(store.versions().items())
    result = Result(Outcome.MATCH, "recognised", "id", (Candidate("id", 1.0),), timings_ms={"total": 20.0})
    record = decision_record(Decision(result, 0, 1, 8), "", valid_s=5, replayed=False, repeat=False, request=None)
    body = {key: value for key, value in record.items() if key not in journal.NOT_KEPT}

    def entry(number: int) -> dict[str, object]:
        moment, known = began + timedelta(days=28) * number / ENTRIES, rng.random() < 0.95
        person_id, change = rng.choice(people) if known else (None, None)
        facts = {"source": f"gate-{number % 8}", "outcome": "match" if known else "unknown"}
        own = {"id": uuid.uuid4().hex, "time": moment.isoformat(), "person": known, "claimed": False}
        row = {"seq": first + number, "time_ms": journal.milliseconds(moment), "kind": "decision"}
        return row | facts | {"person_id": person_id, "person_change": change, "body": json.dumps(body | facts | own)}

    first = time.time_ns() // 1_000_000 + 4 * PEOPLE
    with store.database.transaction(write=True) as connection:
        connection.exec_driver_sql("PRAGMA cache_size = -500000")
        for start in range(0, ENTRIES - 2 * PEOPLE, BATCH):
            connection.execute(insert(events), [entry(number) for number in range(start, start + BATCH)])


def milliseconds(act, *arguments) -> float:
    began_s = time.perf_counter()
    act(*arguments)
    return 1000 * (time.perf_counter() - began_s)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with closing(Rig(folder)) as rig:
        if not rig.config.location.exists():
            with Store(rig.config.location) as store:
                generate(store)
        door = Door(rig, 'time_zone = "Europe/Berlin"')
        door.daemon.logged("ready, with")
        with door.client("admin") as admin:
            wait_for(lambda: admin.get("/api/status").json()["sensors"][0]["up"])
            for path in ("people?search=a&limit=50", "events?search=a"):
                print(f"{milliseconds(admin.get, f'/api/{path}'):5.0f} ms  {path}, straight after the start")
            for path in REQUESTS:
                spent = [milliseconds(lambda p: admin.get(f"/api/{p}").raise_for_status(), path) for _ in range(3)]
                print(f"{statistics.median(spent):5.0f} ms  {path}")
            for suspended, path in ((True, "people?search=lu&limit=50"), (False, "events?search=lubeci")):
                admin.patch("/api/people/E000001", json={"suspended": suspended}).raise_for_status()
                print(f"{milliseconds(admin.get, f'/api/{path}'):5.0f} ms  {path}, after a change")
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"]).new_page()
            page.goto(f"{door.url}#token={Tokens(rig.config).token('admin')}")
            page.wait_for_selector("#decisions li")
            for name in ("people", "log"):
                print(f"{page.evaluate(UNTIL_SHOWN, name):5.0f} ms  the {name} page in Chromium, until it is drawn")


UNTIL_SHOWN = """async (name) => {
  const began = performance.now();
  location.hash = name;
  while (document.querySelectorAll(`#${name}-rows tr`).length < 50) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - began;
}"""

if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
