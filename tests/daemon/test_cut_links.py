"""A sensor, the daemon and a worker, each in a network namespace of its own."""

from contextlib import ExitStack

import pytest
from hosts import Star, key_for
from relief import frame_of
from rig import wait_for


@pytest.fixture
def star():
    with ExitStack() as stack:
        yield Star(stack, "sensor", "worker")


def test_cut_links_recover_with_one_result_each_and_no_removal_is_missed(star, rig):
    rig.configure('network = {listen = "0.0.0.0", keys = "keys"}', workers="pooled = 0\nlease_s = 3")
    rig.enroll(1, 2)
    scans = rig.scans(frame_of(2 if n >= 590 else 1, n) for n in range(600))

    def join(role, *arguments):
        way = "--connect", star.hub_address[role], "--key", key_for(rig, f"{role}s", role)
        return rig.start(role, *arguments, *way, prefix=star.inside(role))

    clients = {"sensor": join("sensor", "--replay", scans), "worker": join("worker")}
    daemon = rig.start("run", "--json", prefix=star.inside("hub"))
    with rig.subscribe() as subscription:
        next(subscription)
    for role, client in clients.items():
        star.cable(role, "down")
        client.logged("lost the connection")
        if role == "worker":
            with rig.gallery() as gallery:
                gallery.remove("sim-0002")
        before = len(daemon.records)
        assert before < 580
        star.cable(role, "up")
        wait_for(lambda before=before: len(daemon.records) > before + 10)
    assert clients["sensor"].wait().status == 0
    wait_for(lambda: len(daemon.records) >= 600)
    assert [record["source"] for record in daemon.records] == [str(scans / f"{n:05d}.png") for n in range(600)]
    assert [record["outcome"] for record in daemon.records] == ["match"] * 590 + ["unknown"] * 10
