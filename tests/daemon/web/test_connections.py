import socket
from contextlib import ExitStack, suppress

from rig import PATIENCE_S, wait_for

from depthgate_daemon.web.connections import MAX_CONNECTIONS
from door import Door


def test_card_checks_go_through_idle_connections_and_unknown_cards_are_logged_and_slowed(rig):
    rig.enroll(1)
    door = Door(rig)
    door.see("no_face")
    with ExitStack() as stack, door.client("card-reader") as reader, door.client("admin") as admin:
        address = reader.base_url.host, reader.base_url.port
        idle = [stack.enter_context(socket.create_connection(address, PATIENCE_S)) for _ in range(MAX_CONNECTIONS + 50)]
        for connection in idle[-100:]:
            connection.sendall(b"GET /api/status HTTP/1.1\r\nHost: ")
        assert reader.post("/api/verifications", json={"sensor": "door", "person": "sim-0001"}).status_code == 202
        with suppress(ConnectionResetError):
            assert idle[0].recv(1) == b""
        assert door.visit(1)["person"] == "sim-0001"

        answers = [reader.post("/api/verifications", json={"sensor": "door", "credential": n}) for n in range(50)]
        assert [answer.status_code for answer in answers[:5]] == [404] * 5
        assert any(answer.status_code == 429 and int(answer.headers["Retry-After"]) > 0 for answer in answers)
        assert door.daemon.metric("unknown_cards_total") == 50

        def logged():
            alerts = admin.get("/api/events", params={"type": "alert"}).json()
            counts = [alert["reason"].split()[0] for alert in alerts if alert["alert"] == "unknown_card"]
            return sum(1 if count == "a" else int(count) for count in counts)

        wait_for(lambda: logged() == 50)
        with suppress(ConnectionResetError):
            assert idle[-1].recv(1) == b""  # at its time limit
