"""A sensor, the daemon, a worker and a subscriber, each in a network namespace of its own."""

from contextlib import ExitStack

import pytest
from hosts import Star, key_for
from relief import SLOW, frame_of
from rig import wait_for


@pytest.fixture
def star():
    with ExitStack() as stack:
        yield Star(stack, "sensor", "worker", "watch")


def test_cut_links_recover_with_one_result_each_and_no_removal_is_missed(star, rig):
    rig.configure('network = {listen = "0.0.0.0", keys = "keys"}', workers="pooled = 0\nlease_s = 3")
    rig.enroll(1, 2)
    scans = rig.scans(frame_of(2 if n >= 390 else 1, n, fault=None if n % 10 else SLOW) for n in range(400))
    sockets = {"sensor": "sensors", "worker": "workers", "watch": "results"}

    def join(role, *arguments):
        way = "--connect", star.hub_address[role], "--key", key_for(rig, sockets[role], role)
        return rig.start(role, *arguments, *way, prefix=star.inside(role))

    clients = {"sensor": join("sensor", "--replay", scans), "worker": join("worker")}
    watcher = join("watch", "--json", "--count", 400)
    daemon = rig.start("run", "--json", "--wait-for-subscribers", 1, prefix=star.inside("hub"))
    wait_for(lambda: watcher.records)
    star.cable("watch", "down")
    for role, client in clients.items():
        star.cable(role, "down")
        client.logged("lost the connection")
        if role == "worker":
            with rig.gallery() as gallery:
                gallery.remove("sim-0002")
        before = len(daemon.records)
        assert before < 370
        star.cable(role, "up")
        wait_for(lambda before=before: len(daemon.records) > before + 10)
    star.cable("watch", "up")
    assert clients["sensor"].wait().status == 0
    wait_for(lambda: len(daemon.records) >= 400)
    assert [record["source"] for record in daemon.records] == [str(scans / f"{n:05d}.png") for n in range(400)]
    assert [record["outcome"] for record in daemon.records] == ["match"] * 390 + ["unknown"] * 10
    assert watcher.wait().status == 0 and "lost the connection" in watcher.err
    assert [record["source"] for record in watcher.records] == [record["source"] for record in daemon.records]
