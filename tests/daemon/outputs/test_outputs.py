import getpass
import hmac
import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

from hosts import free_port, program
from jinja2 import StrictUndefined, Template
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.publish import single
from relief import frame_of
from rig import wait_for

from depthgate_daemon.outputs.delivery import PROBE_INTERVAL_S
from door import Door

SECRET = "a secret of some length"
QUICK = "approach = {unknown_after_s = 0.5, expires_after_s = 2, cool_down_s = 3600, alert_after_refusals = 2}\n"


def expire(record):
    wait_for(lambda: datetime.now(UTC) > datetime.fromisoformat(record["expires"]))


@contextmanager
def receiver(port, failures):
    """Gives the records that it has taken, each of which was signed rightly."""
    records = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            expected = hmac.digest(SECRET.encode(), f"{self.headers['Depthgate-Timestamp']}.".encode() + body, "sha256")
            assert self.headers["Depthgate-Signature"] == f"sha256={expected.hex()}"
            if (status := failures.pop() if failures else 204) == 204:
                records.append(json.loads(body))
            self.send_response(status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield records
        finally:
            server.shutdown()


class Mosquitto:
    def __init__(self, stack, folder, settings=""):
        self._stack, self._config, self.port = stack, folder / "mosquitto.conf", free_port()
        self._config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{settings}")

    def start(self):
        """Gives the messages of a subscriber to everything."""
        self.process = self._stack.enter_context(subprocess.Popen([program("mosquitto"), "-c", self._config]))
        self._stack.callback(self.process.kill)
        messages, client = [], Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe("#", 1)
        self.subscribed = subscribed = []
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda _client, _data, message: messages.append((message.topic, message.payload.decode()))
        client.reconnect_delay_set(0.05, 0.05)
        client.connect_async("127.0.0.1", self.port)
        client.loop_start()
        self._stack.callback(client.loop_stop)
        return messages


def test_a_webhook_that_was_down_gets_what_it_missed_but_never_as_live(rig):
    rig.enroll(1, 2, 3)
    (rig.folder / "secret").write_text(f"{SECRET}\r\n")
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        ports = deaf.getsockname()[1], free_port()
        hooks = ", ".join(f'{{url = "http://127.0.0.1:{port}/", secret_file = "secret"}}' for port in ports)
        door = Door(rig, f"{QUICK}webhooks = [{hooks}]")
        missed = [door.visit(1), door.visit(2)]
        assert door.daemon.metric("output_up", output="webhook 2") == 0
        with rig.gallery() as gallery:
            gallery.remove("sim-0002")
        expire(missed[1])
        wait_for(lambda: door.daemon.metric("gallery_people") == 2)

        with receiver(ports[1], failures=[503]) as records:
            assert door.visit(1)["repeat"]
            live = door.visit(3)
            wait_for(lambda: len(records) == 3)
    by_id = {record["id"]: record for record in records}
    assert (
        by_id[live["id"]] == live | {"candidates": []} and live["type"] == "decision" and live["person"] == "sim-0003"
    )
    assert by_id[missed[0]["id"]]["type"] == "expired_decision" and by_id[missed[0]["id"]]["person"] == "sim-0001"
    assert "sim-0002" not in str(by_id[missed[1]["id"]])


def test_mqtt_carries_decisions_alerts_and_availability_and_outlives_its_broker(rig):
    rig.enroll(1, 2)
    with ExitStack() as stack:
        broker = Mosquitto(stack, rig.folder)
        messages = broker.start()
        door = Door(rig, f'{QUICK}mqtt = {{host = "127.0.0.1", port = {broker.port}}}')
        wait_for(lambda: ("depthgate/status", "online") in messages)
        decisions = [door.visit(person) for person in (1, 7, 8)]
        wait_for(lambda: len(messages) == 5)
        assert messages[1:4] == [
            ("depthgate/door/decision", json.dumps(decision | {"candidates": []})) for decision in decisions
        ]
        assert messages[4][0] == "depthgate/door/alert"

        broker.process.kill()
        broker.process.wait()
        wait_for(lambda: door.daemon.metric("output_up", output="mqtt") == 0)
        expire(missed := door.visit(2))
        door.daemon.process.send_signal(signal.SIGSTOP)  # so that the subscriber is back first
        messages = broker.start()
        wait_for(lambda: broker.subscribed)
        door.daemon.process.send_signal(signal.SIGCONT)
        late = wait_for(lambda: [message for message in messages if missed["id"] in message[1]])
        assert [topic for topic, _ in late] == ["depthgate/door/expired_decision"]

        door.daemon.process.kill()
        wait_for(lambda: messages[-1] == ("depthgate/status", "offline"))


def test_a_broker_whose_acl_refuses_decisions_is_reported_until_it_takes_one(rig):
    rig.enroll(1, 2)
    (acl := rig.folder / "acl").write_text("topic read #\ntopic write depthgate/status\n")
    with ExitStack() as stack:
        broker = Mosquitto(stack, rig.folder, f"user {getpass.getuser()}\nacl_file {acl}\n")
        messages = broker.start()
        door = Door(rig, f'mqtt = {{host = "127.0.0.1", port = {broker.port}}}')
        wait_for(lambda: messages)
        door.visit(1)
        door.daemon.logged("mqtt is failing: .*depthgate/door/decision: Not authorized")
        time.sleep(PROBE_INTERVAL_S + 0.5)  # the connection is sound, and that must not clear it
        assert door.daemon.metric("output_up") == 0 and door.daemon.metric("records_missed_total", reader="mqtt") == 1
        acl.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: single("reloaded", hostname="127.0.0.1", port=broker.port) or messages[1:])
        decision = door.visit(2)
        wait_for(lambda: any(decision["id"] in payload for _, payload in messages))
        wait_for(lambda: door.daemon.metric("output_up") == 1)


def test_a_replay_reaches_no_door_output_unless_its_entry_says_so(rig):
    rig.enroll(1)
    (rig.folder / "secret").write_text(SECRET)
    walk, port = rig.scans(frame_of(1, shot) for shot in range(6)), free_port()
    hook = f'webhooks = [{{url = "http://127.0.0.1:{port}/", secret_file = "secret"}}]'
    replay = f'replay = "{walk}", fps = 3'
    with receiver(port, failures=[]) as records:
        rig.configure(f'{hook}\nsensors = [{{name = "door", camera = "realsense", card_required = true}}]')
        assert rig.run("run", "--replay", walk, "--fps", 3, "--json", "--exit-when-done").records[0]["person"]
        assert records == []

        rig.configure(f'{hook}\nsensors = [{{name = "a", {replay}}}, {{name = "b", {replay}, outputs = true}}]')
        daemon = rig.start("run", "--json")
        assert rig.run("sensor", "--name", "joined", "--replay", walk, "--fps", 3).status == 0
        wait_for(lambda: len(daemon.records) == 3)
        daemon.process.terminate()
        assert all(record["person"] for record in daemon.wait().records)
    assert [(record["source"], record["replayed"]) for record in records] == [("b", True)]


def rendered(template, payload):
    return Template(template, undefined=StrictUndefined).render(value_json=json.loads(payload))


def test_home_assistant_is_told_of_each_sensor_again_after_its_broker_restarts(rig):
    rig.enroll(1)
    with ExitStack() as stack:
        broker = Mosquitto(stack, rig.folder)
        messages = broker.start()
        door = Door(rig, f'mqtt = {{host = "127.0.0.1", port = {broker.port}, home_assistant = true}}')
        wait_for(lambda: ("depthgate/sensors", '{"door": "online"}') in messages)
        door.visit(1)
        decision = wait_for(lambda: dict(messages).get("depthgate/door/decision"))
        configs = {topic: payload for topic, payload in messages if topic.startswith("homeassistant/")}
        entities = {topic.split("/")[3]: json.loads(payload) for topic, payload in configs.items()}
        assert entities.keys() == {"decision", "alert", "camera"}
        assert entities["decision"]["state_topic"] == "depthgate/door/decision"
        event = json.loads(rendered(entities["decision"]["value_template"], decision))
        assert event["event_type"] == "match" in entities["decision"]["event_types"]
        assert event["person"] == "sim-0001" and "credential" not in event
        available = entities["decision"]["availability"][1]["value_template"]
        assert [rendered(available, states) for states in ('{"door": "online"}', "{}")] == ["online", "offline"]

        broker.process.kill()
        broker.process.wait()
        messages = broker.start()
        wait_for(lambda: configs.items() <= dict(messages).items())
        door.daemon.children("sensor")[0].suspend()
        wait_for(lambda: ("depthgate/sensors", '{"door": "offline"}') in messages)
