"""Other hosts, played by processes on the loopback address."""

import json
import socket
import stat
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import zmq
from hosts import free_port, key_for
from relief import frame_of
from rig import wait_for

from depthgate.errors import InputError
from depthgate_daemon import subscribe
from depthgate_daemon.wire.curve_keys import KeyFolder
from depthgate_daemon.wire.messages import (
    MAX_FRAME_BYTES,
    MAX_MESSAGE_BYTES,
    Admit,
    Captured,
    Credit,
    End,
    Opening,
    Records,
    SensorHello,
    Subscribe,
    encode,
)
from depthgate_daemon.wire.sockets import Link, Refused
from depthgate_daemon.wire.tcp import remote


@pytest.fixture
def address(rig):
    port = free_port(3)
    rig.configure(f'network = {{listen = "127.0.0.1", port = {port}, keys = "keys"}}', workers="pooled = 0")
    rig.enroll(1)
    return f"127.0.0.1:{port}"


def receive(link, kind):
    return wait_for(lambda: isinstance(message := link.receive(0.2)[0], kind) and message)


def test_all_three_kinds_of_client_join_with_keys_from_the_command(rig, address):
    assert "depthgate keys add" in rig.run("run").err
    for kind, name in (("sensor", "lobby"), ("worker", "rack 1"), ("subscriber", "door")):
        assert rig.run("keys", "add", kind, name).status == 0
    assert {stat.S_IMODE(file.stat().st_mode) for file in rig.folder.rglob("*.key")} == {0o600}
    assert [key["name"] for key in rig.run("keys", "list", "--json").records] == ["lobby", "rack 1", "door"]
    daemon = rig.start("run", "--json")
    rig.start("worker", "--connect", address, "--key", "rack 1.key")
    scans = rig.scans(frame_of(1 + n % 2, n) for n in range(20))
    assert rig.run("sensor", "--replay", scans, "--connect", address, "--key", "lobby.key").status == 0
    watcher = rig.run("watch", "--json", "--count", 20, "--connect", address, "--key", "door.key")
    assert [record["person"] for record in watcher.records] == ["sim-0001", None] * 10
    assert daemon.metric("results_total", sensor="lobby") == 20

    assert rig.run("keys", "revoke", "worker", "rack 1").status == 0
    wait_for(lambda: daemon.metric("messages_refused_total", socket="workers"))
    again = rig.run("worker", "--connect", address, "--key", "rack 1.key")
    assert again.status == 1 and "does not list the worker key 'rack 1'" in again.err


def test_wrong_keys_and_bad_messages_are_refused_counted_and_disturb_no_other_sensor(rig, address):
    keys = {role: remote(address, key_for(rig, role, role), role) for role in ("sensors", "workers", "results")}
    daemon = rig.start("run", "--replay", rig.scans(frame_of(1, n) for n in range(300)), "--json")
    rig.start("worker")
    wait_for(lambda: daemon.records)

    for role, other in (("workers", "results"), ("results", "sensors"), ("sensors", "workers")):
        with closing(Link(keys[role]._replace(key=keys[other].key))) as link, pytest.raises(Refused):
            receive(link, Records)
        wait_for(lambda role=role: daemon.metric("connections_refused_total", socket=role))
    before = daemon.metric("connections_refused_total", socket="results")
    with zmq.Context() as context, context.socket(zmq.DEALER) as plain:
        plain.linger = 0
        plain.connect(keys["results"].endpoint)
        plain.send_multipart(encode(Subscribe()))
        wait_for(lambda: daemon.metric("connections_refused_total", socket="results") > before)
        assert not plain.poll(100) and not daemon.metric("subscribers")

    with closing(Link(keys["sensors"])) as link:
        link.send(SensorHello(name="another door", kind="camera"))
        link.send(Credit(total=1))
        wait_for(lambda: daemon.metric("messages_refused_total", socket="sensors") == 2)
    with closing(Link(f"ipc://{daemon.logged('sockets in ([^,]+)')[1]}/workers")) as link:
        link.send(Captured(), {"depth": np.zeros(MAX_MESSAGE_BYTES + 1, np.uint8)})
        wait_for(lambda: daemon.metric("messages_refused_total", socket="workers") == 1)
        before = daemon.metric("connections_closed_total", socket="workers")
        link.send(Captured(), {"depth": np.zeros(MAX_FRAME_BYTES + 1, np.uint8)})
        wait_for(lambda: daemon.metric("connections_closed_total", socket="workers") > before)
    wait_for(lambda: len(daemon.records) == 300)
    assert {record["person"] for record in daemon.records} == {"sim-0001"}


def test_a_revoked_subscriber_gets_no_more_even_if_it_keeps_quiet(rig, address):
    key = key_for(rig, "results", "door")
    daemon = rig.start("run", "--json")
    rig.start("worker")
    with closing(Link(remote(address, key, "results"))) as quiet, subscribe(connect=address, key=key) as asking:
        quiet.send(Subscribe())
        receive(quiet, Records)
        KeyFolder(rig.config.network).revoke("results", "door")
        asking._timeout_s = 0.6
        while not daemon.metric("messages_refused_total", socket="results"):
            with pytest.raises(TimeoutError):
                next(asking)
        rig.run("sensor", "--replay", rig.scans([frame_of(1)]))
        wait_for(lambda: daemon.records)
        assert quiet.receive(0.3)[0] is None


def test_a_replay_resumes_on_a_new_connection_even_at_its_end(rig, address):
    key = remote(address, key_for(rig, "sensors", "lobby"), "sensors")
    rig.start("run")
    rig.start("worker")
    with closing(Link(key)) as first, closing(Link(key)) as second, rig.subscribe() as subscription:
        first.send(SensorHello(name="lobby", kind="ordered", instance="one"))
        receive(first, Credit)
        first.send(Opening(file=7, frame=0))
        first.send(Captured(), frame_of(1).to_arrays())
        assert [record["person"] for record in islice(subscription, 1)] == ["sim-0001"]
        second.send(End(instance="one"))
        assert receive(second, Admit) == Admit(file=7, frame=1)


def test_a_cameras_frames_that_were_held_up_on_the_way_are_dropped(rig, address):
    key = remote(address, key_for(rig, "sensors", "lobby"), "sensors")
    daemon = rig.start("run")
    rig.start("worker")
    with closing(Link(key)) as link:
        link.send(SensorHello(name="lobby", kind="camera"))
        receive(link, Credit)
        link.send(Captured(), frame_of(None).to_arrays())
        wait_for(lambda: daemon.metric("results_total"))
        for _ in range(2):
            link.receive(2.5)
        for shot in range(3):
            link.send(Captured(), frame_of(1, shot).to_arrays())
        wait_for(lambda: daemon.metric("frames_dropped_total") == 3)
        assert daemon.metric("results_total") == 1


def test_mistakes_with_keys_and_addresses_are_named(rig, address):
    key = key_for(rig, "sensors", "lobby")
    key.write_text("\ufeff" + key.read_text().replace("\n", "\r\n"))
    assert remote("tcp://[::1]:7000/", key, "sensors").endpoint == "tcp://[::1]:7000"
    assert remote(" gate ", key, "sensors").endpoint == "tcp://gate:9480"
    for arguments, cause in (
        ((address, key, "workers"), "a sensor's key, not a worker's"),
        ((address, rig.config_file, "sensors"), "not the kind of key file"),
        (("gate:port", key, "sensors"), "HOST:PORT"),
        ((address, None, "sensors"), "go together"),
    ):
        with pytest.raises(InputError, match=cause):
            remote(*arguments)
    folder = KeyFolder(rig.config.network)
    for name, cause in (("../daemon", "a key's name"), ("lobby", "revoke it first")):
        with pytest.raises(InputError, match=cause):
            folder.add("sensors", name, rig.folder / "new.key")
    with pytest.raises(FileExistsError):
        folder.add("workers", "lobby", key)
    assert folder.allowed("workers") == {}
    assert folder.own().secret_key not in json.loads(key.read_text("utf-8-sig")).values()
    with socket.create_server(("127.0.0.1", rig.config.network.port + 2)):
        assert "three free ports" in rig.run("run").err
