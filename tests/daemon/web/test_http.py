import csv
import io
import json
import re
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from hosts import program
from rig import wait_for

from depthgate.errors import InputError
from depthgate.recogniser import Recogniser
from depthgate_daemon.supervision.daemon import Daemon
from depthgate_daemon.web.tokens import Tokens
from door import AWKWARD_NAMES, Door

QUICK = "approach = {unknown_after_s = 0.5, cool_down_s = 3600, alert_window_s = 3600}"


def enrolled(admin, name, **more):
    begun = admin.post("/api/enrolments", json={"name": name, "sensor": "door", "consent": "form 7"} | more)
    assert begun.status_code == 202, begun.text
    return lambda: admin.get(f"/api/enrolments/{begun.json()['id']}").json()


def ended(state):
    return wait_for(lambda: (now := state())["state"] in ("enrolled", "refused") and now)


def test_every_route_needs_a_token_and_every_change_an_admin_over_tls(rig):
    certificate = [
        "-keyout",
        "key.pem",
        "-out",
        "cert.pem",
        "-subj",
        "/CN=door",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run(
        [program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", *certificate], cwd=rig.folder, check=True
    )
    door = Door(rig, 'http.tls_cert = "cert.pem"\nhttp.tls_key = "key.pem"')
    trusted = ssl.create_default_context(cafile=rig.folder / "cert.pem")
    assert door.url.startswith("https://")
    with door.client(None, verify=trusted) as nobody:
        assert nobody.get("/api/status", headers={"Authorization": "Bearer"}).status_code == 401  # no token file yet
        viewer, admin, reader = (door.client(role, verify=trusted) for role in ("viewer", "admin", "card-reader"))
        with viewer, admin, reader:
            paths = viewer.get("/api/openapi.json").json()["paths"] | {"/api/openapi.json": ["get"]}
            routes = [(method, re.sub("{.*}", "door", path)) for path in paths for method in paths[path]]
            assert len(routes) >= 20
            for method, path in routes:
                assert nobody.request(method, path).status_code == 401
                assert nobody.request(method, path, headers={"Authorization": b"Bearer \xe9"}).status_code == 401
                answer = viewer.request(method, path, params={"sensor": "door"})
                assert answer.status_code in ((200, 404) if method == "get" else (403,))
                assert reader.request(method, path).status_code == (422 if path == "/api/verifications" else 403)
                assert admin.request(method, path).status_code in (200, 202, 404, 422)
            assert admin.post("/api/enrolments", content=b" " * 70_000).status_code == 413
            for body in (b"{", b"[" * 60_000, b'{"name": "\\ud800", "sensor": "door", "consent": "x"}', b"\xff"):
                refusal = admin.post("/api/enrolments", content=body, headers={"Content-Type": "application/json"})
                assert refusal.status_code in (400, 422) and isinstance(refusal.json()["detail"], str)
            assert viewer.get("/api/events.csv?since=31/12/2030").status_code == 422

            assert rig.run("token", "--viewer", "--new").out.strip() == Tokens(rig.config).token("viewer")
            assert (viewer.get("/api/status").status_code, admin.get("/api/status").status_code) == (401, 200)
        assert "default-src 'none'" in nobody.get("/").headers["Content-Security-Policy"]
    assert Tokens(rig.config).path.stat().st_mode & 0o777 == 0o600
    assert Tokens(rig.config).token("admin") not in door.daemon.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('http.host = "0.0.0.0"', "set tls_cert and tls_key"),
        ('http.tls_cert = "cert.pem"', "set both"),
        ('webhooks = [{url = "http://door.invalid/", secret_file = "s"}]', "https"),
        ('mqtt = {host = "localhost", topic = "a/#"}', "topic"),
    ],
)
def test_unsafe_settings_are_refused(rig, text, cause):
    rig.configure(text)
    with pytest.raises(InputError, match=cause):
        _ = rig.config


def test_a_card_makes_the_next_decision_one_to_one(rig):
    rig.enroll(1, 2)
    door = Door(rig, "approach = {unknown_after_s = 0.5, card_wait_s = 2}", ", card_required = true")
    with door.client("admin") as admin, door.client("card-reader") as reader:

        def card(**holder):
            return reader.post("/api/verifications", json={"sensor": "door"} | holder)

        first, second = admin.get("/api/people").json()
        assert admin.patch(f"/api/people/{first['id']}", json={"credential": 4711}).json()["credential"] == "4711"
        assert admin.patch(f"/api/people/{second['id']}", json={"credential": "4711"}).status_code == 409
        door.show(1)
        assert door.decision()["hint"] == "show your card"
        accepted = card(credential="4711").json()  # they are standing there already
        assert "sim-0001" not in str(accepted)
        decision = door.decision()
        assert [decision[key] for key in ("person", "claimed", "credential")] == ["sim-0001", "sim-0001", "4711"]
        assert decision["request"] == accepted["request"]

        door.show(2)  # a swap: the card is spent, and does not pass on
        assert [(decision := door.decision())["person"], decision["claimed"], decision["request"]] == [None] * 3
        card(person="sim-0001")
        assert [(decision := door.decision())["person"], decision["claimed"]] == [None, "sim-0001"]

        admin.patch(f"/api/people/{second['id']}", json={"expires": "2020-01-01"})
        card(person="sim-0002")
        assert [(decision := door.decision())["person"], decision["reason"]] == [None, "the enrolment has expired"]

        door.leave()
        request = card(person="sim-0001").json()["request"]
        assert [(decision := door.decision())["outcome"], decision["request"]] == ["no_face", request]
        refusals = card(credential="1"), card(person="sim-0001", sensor="side"), card()
        assert [refusal.status_code for refusal in refusals] == [404, 404, 422]
    assert len(door.daemon.records) == 6


def test_enrolment_the_log_and_erasure_with_awkward_names(rig):
    door = Door(rig, QUICK)
    with door.client("admin") as admin, rig.subscribe(alerts=True, expired=True) as subscription:
        door.see("no_face")
        waiting = enrolled(admin, "nobody")
        assert waiting()["hint"] == "look at the camera"
        assert admin.post("/api/enrolments", json={"name": "a", "sensor": "door", "consent": "b"}).status_code == 409
        admin.delete(f"/api/enrolments/{waiting()['id']}")
        assert ended(waiting)["reason"] == "cancelled"
        wait_for(lambda: admin.get("/api/status").json()["sensors"][0]["mode"] == "identifying")

        for number, name in enumerate(AWKWARD_NAMES):
            state = enrolled(admin, name, credential=f"card-{number}")
            door.show(number)
            assert ended(state)["state"] == "enrolled" and door.decision()["person"] == name
            door.leave()
        state = enrolled(admin, "again")
        door.show(3)
        assert f"already enrolled as {AWKWARD_NAMES[3]}" in ended(state)["reason"]
        assert door.decision()["repeat"]
        door.leave()
        assert [door.visit(stranger)["outcome"] for stranger in (7, 8, 9)] == ["unknown"] * 3
        assert next(record for record in subscription if record["type"] == "alert")["alert"] == "refusals"

        entries = wait_for(lambda: (found := admin.get("/api/events?after=0").json())[-1]["type"] == "alert" and found)
        assert [entry["id"] for entry in entries if entry["type"] == "decision"] == [
            r["id"] for r in door.daemon.records
        ]
        caught_up = admin.get(f"/api/events?after={entries[-3]['seq']}").json()
        assert [entry["id"] for entry in caught_up] == [entry["id"] for entry in entries[-2:]]
        assert {entry["person"] for entry in admin.get("/api/events", params={"search": "%_"}).json()} == {
            AWKWARD_NAMES[2]
        }
        table = csv.DictReader(io.StringIO(admin.get("/api/events.csv?type=enrolment").content.decode("utf-8-sig")))
        assert [row["person"] for row in table] == [f"'{n}" if n[0] == "=" else n for n in AWKWARD_NAMES]

        page = admin.get("/api/people", params={"search": "CARD-", "offset": 1, "limit": 2})
        assert [person["person"] for person in page.json()] == sorted(AWKWARD_NAMES, key=str.casefold)[1:3]
        assert page.headers["X-Total-Count"] == "4"
        assert [person["credential"] for person in admin.get("/api/people?search=ΖΩΉ").json()] == ["card-3"]

        gone = next(person for person in admin.get("/api/people").json() if person["person"] == AWKWARD_NAMES[3])
        assert any(gone["id"].encode() in file.read_bytes() for file in rig.folder.glob("gallery*"))
        assert admin.delete(f"/api/people/{gone['id']}").status_code == 204
        assert admin.get("/api/status").json()["people"] == 3
        assert door.visit(3)["outcome"] == "unknown"
    door.daemon.process.terminate()
    assert door.daemon.wait().status == 0

    entries = rig.run("gallery", "log", "--json").records
    assert [entry["type"] for entry in entries if entry["erased"]] == ["enrolment", "decision", "decision", "removal"]
    assert entries[-1]["outcome"] == "unknown" and gone["person"] not in json.dumps(entries, ensure_ascii=False)
    traces = [gone["id"], gone["person"], json.dumps(gone["person"])[1:-1], gone["credential"]]
    for file in {*rig.folder.iterdir()} - {rig.folder / "0.out"}:  # which is what `--json` was asked to print
        assert not [trace for trace in traces if trace.encode() in file.read_bytes()], file


def test_a_capture_ends_with_its_operator_and_the_status_tells_of_lost_people_and_keys(rig):
    rig.enroll(9)
    (rig.folder / "model.json").write_text('{"blind_to": 9}')
    door = Door(rig, f'{QUICK}\nmodel = "model.json"')

    def sensor_is_free():
        return admin.get("/api/status").json()["sensors"][0]["mode"] == "identifying"

    with door.client("admin") as admin:
        door.see("no_face")
        state = enrolled(admin, "unattended", attended=True)
        door.show(1)  # a passer-by gives every view, and nobody asks again
        wait_for(sensor_is_free)
        assert state()["reason"] == "whoever began it is no longer there"
        door.leave()
        state = enrolled(admin, "signed out")
        admin.headers["Authorization"] = f"Bearer {Tokens(rig.config).token('admin', new=True)}"
        door.show(1)
        assert "token" in ended(state)["reason"]
        wait_for(sensor_is_free)
        assert ended(enrolled(admin, "attended", attended=True))["state"] == "enrolled"

        people = admin.get("/api/people").json()
        assert [(each["person"], bool(each["unusable"])) for each in people] == [
            ("attended", False),
            ("sim-0009", True),
        ]
        assert admin.get("/api/status").json()["people_unusable"] == 1
        rig.config.location.key_file.rename(rig.folder / "moved.key")
        wait_for(lambda: "master key" in str(admin.get("/api/status").json()["troubles"]))
        wait_for(lambda: door.daemon.metric("gallery_key_up") == 0)
        assert "could not start again" in door.daemon.err
        (rig.folder / "moved.key").rename(rig.config.location.key_file)
        wait_for(lambda: door.daemon.metric("gallery_key_up") == 1)
        entry = admin.get("/api/openapi.json").json()["components"]["schemas"]["Entry"]["properties"]
        assert {"follower", "alert", "expires"} <= entry.keys() and "candidates" not in entry


def test_whoever_is_removed_leaves_the_index_that_enrolments_search(rig, monkeypatch):
    """The daemon runs in this process, so that its memory can be searched."""

    def held(person_id):
        return any(person_id in index.templates for index in indexes)

    def noted_index(*arguments):
        indexes.append(Recogniser(*arguments))
        return indexes[-1]

    rig.enroll(1)
    (scene := rig.folder / "scene").write_text("null")
    rig.configure(f'http.port = 0\nsensors = [{{name = "door", camera = "flaky", options = {{scene = "{scene}"}}}}]')
    indexes = []
    monkeypatch.setattr("depthgate_daemon.broker.enrolment.Recogniser", noted_index)
    monkeypatch.setenv("PYTHONPATH", rig.env["PYTHONPATH"])
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    headers = {"Authorization": f"Bearer {Tokens(rig.config).token('admin')}"}

    def enrol_and_remove(daemon):
        try:
            with httpx.Client(base_url=daemon.console_url, headers=headers, timeout=60, trust_env=False) as admin:
                wait_for(lambda: admin.get("/api/status").json()["sensors"][0]["up"])
                (person,) = admin.get("/api/people").json()
                enrolled(admin, "another")
            wait_for(lambda: held(person["id"]))
            assert rig.run("gallery", "remove", person["id"]).status == 0
            wait_for(lambda: not held(person["id"]))
        finally:
            daemon.stop()

    with Daemon(rig.config, lambda _: None) as daemon, ThreadPoolExecutor(1) as thread:
        user = thread.submit(enrol_and_remove, daemon)
        daemon.run()
        user.result()


def test_two_daemons_with_the_usual_port_both_serve(rig):
    urls = [
        rig.start("run", "--gallery", name, "--workers", 0).logged(r"console at (\S+);")[1] for name in ("a.db", "b.db")
    ]
    assert urls[0] != urls[1] and all(httpx.get(url, trust_env=False, timeout=60).is_success for url in urls)
