"""Named operators, the staff list and the log of refusals, through a running daemon's API."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from rig import wait_for

from depthgate_daemon.errors import DaemonError
from depthgate_daemon.web.tokens import Tokens
from door import Door


def test_each_token_has_its_role_and_its_name_in_the_log_which_says_who_was_refused(rig):
    def bearing(token, **more):
        return {"Authorization": f"Bearer {token}"} | more

    def card():
        assert anyone.post("/api/verifications", json=swipe, headers=reader).status_code == 202
        return door.decision()

    rig.enroll(1)
    secret = rig.run("operators", "add", "day shift", "--role", "admin").out.strip()
    door = Door(rig, "approach = {unknown_after_s = 0.5}")
    with door.client(None) as admin, door.client(None) as anyone:
        admin.headers.update(bearing(secret))
        assert admin.get("/api/status").json()["operator"] == "day shift"
        reader, screen = (
            bearing(admin.post("/api/operators", json={"name": name, "role": role, "sensor": "door"}).json()["token"])
            for name, role in (("reader/1", "card-reader"), ("screen", "screen"))
        )
        paths = admin.get("/api/openapi.json").json()["paths"]
        for path in paths.keys() - {"/api/screen"}:
            assert {anyone.request(method, path, headers=screen).status_code for method in paths[path]} == {403}
        swipe = {"sensor": "door", "credential": "009900"}
        assert anyone.post("/api/verifications", json=swipe | {"sensor": "side"}, headers=reader).status_code == 403
        for body, status in (({"name": "SCREEN", "role": "viewer"}, 409), ({"name": "x", "role": "screen"}, 422)):
            assert admin.post("/api/operators", json=body).status_code == status

        rows = "name,reference,card\nsim-0001,E1,009900\n" + "".join(f"sim-{n},F{n},{n}\n" for n in range(9000, 13000))
        dry = admin.post("/api/people.csv?dry_run=true", content=rows).json()
        assert admin.post("/api/people.csv", content=rows).json()["counts"] == dry["counts"]
        assert dry["counts"] == {"added": 4000, "changed": 1, "unchanged": 0, "error": 0}
        assert admin.post("/api/people.csv", content=admin.get("/api/people.csv").content).json()["rows"] == []
        assert admin.post("/api/people.csv", content=b"name\n\xe9").status_code == 422
        assert admin.post("/api/people", json={"name": "sim-0001"}).status_code == 409
        assert admin.post("/api/people", json={"name": "sim-0001", "reference": "E2"}).json()["standing"] == "no_face"
        assert admin.get("/api/people?standing=active").headers["X-Total-Count"] == "1"
        assert admin.get("/api/status").json()["people_unusable"] == 0

        admin.patch("/api/people/E1", json={"suspended": True}, headers={"Sec-Fetch-Site": "same-origin"})
        (change,) = admin.get("/api/events?limit=1").json()
        assert (change["by"], change["via"]) == ("day shift", "console")
        assert change["changes"] == {"suspended": {"before": False, "after": True}}
        assert door.visit(1)["person"] is None
        admin.patch("/api/people/E1", json={"suspended": False})
        door.show(2)
        door.decision()
        assert card()["person"] is None
        door.leave()
        door.show(1)
        door.decision()
        assert card()["person"] == "sim-0001"
        person = wait_for(lambda: (now := admin.get("/api/people/E1").json())["card_attempts"] == 2 and now)
        assert person["card_refusals"] == 1 and person["last_seen"] is not None
        refusals = admin.get("/api/events?refusals=true&search=sim-0001&source=door&after=0").json()
        assert [(each.get("refused"), each["claimed"], each["person"], each["reason"]) for each in refusals] == [
            ("sim-0001", None, None, "the enrolment is suspended"),
            (None, "sim-0001", None, "not the claimed person"),
        ]
        admin.delete("/api/people/E1")
        assert "sim-0001" not in admin.get("/api/events.csv?source=door").text
        assert person["id"].encode() not in rig.config.location.database.read_bytes()

        assert admin.delete("/api/operators/reader/1").status_code == 204
        assert anyone.post("/api/verifications", json=swipe, headers=reader).status_code == 401
        assert [each["name"] for each in admin.get("/api/operators").json()] == ["day shift", "screen"]
        assert admin.get("/api/events?type=operator").json()[0]["reason"].startswith("token revoked: reader/1")
        assert rig.run("operators", "revoke", "Day Shift").status == 0
        assert admin.get("/api/status").status_code == 401
    assert secret not in Tokens(rig.config).path.read_text() + door.daemon.err


def test_simultaneous_changes_lose_no_token_and_a_shared_one_can_be_revoked(rig):
    tokens = Tokens(rig.config)
    shared = tokens.token("admin")
    with ThreadPoolExecutor(8) as threads:
        issued = list(threads.map(lambda number: Tokens(rig.config).add(f"guard {number}", "viewer"), range(16)))
    tokens.revoke("shared admin")
    assert all(tokens.holder_of(secret) == operator for operator, secret in issued)
    assert tokens.holder_of(shared) is None and tokens.token("admin") != shared
    tokens.path.write_text("{}")
    with pytest.raises(DaemonError, match="not a depthgate token file"):
        tokens.holder_of("")
