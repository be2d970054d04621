"""Killing a daemon while it enrols."""

import json
import random
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count
from threading import Thread

from relief import frame_of
from rig import alive, wait_for

from depthgate_daemon.web.tokens import Tokens


def kill_during_enrolments(rig, turns):
    """It gives the names that were acknowledged, and how many kills broke into a transaction."""
    rig.configure("http.port = 0")
    scans = rig.scans(frame_of(1, shot) for shot in range(20))
    journal, chance = rig.folder / "gallery.db-journal", random.Random(1)
    acknowledged, torn = [], 0
    for turn in range(turns):
        daemon = rig.start("run", "--replay", scans, "--fps", 30, "--loop")
        wait_for(lambda daemon=daemon: daemon.metric("results_total"))
        children, names = daemon.children(), (f"sim-{turn}-{number}" for number in count())
        goal = len(acknowledged) + 1
        client = Thread(target=_enrol, args=[rig, daemon, names, acknowledged])
        client.start()
        wait_for(lambda goal=goal: len(acknowledged) >= goal)
        if turn % 2:
            time.sleep(chance.random())
        else:
            while not journal.exists() and client.is_alive():
                time.sleep(0.0005)
            time.sleep(chance.uniform(0, 0.004))
        daemon.process.kill()
        daemon.wait()
        client.join()
        torn += journal.exists()
        assert len(children) == 2
        wait_for(lambda children=children: not any(map(alive, children)))
        with rig.gallery() as gallery:
            assert [gallery.verify(name, frame_of(1)).person for name in acknowledged] == acknowledged
    return acknowledged, torn


def _enrol(rig, daemon, names, acknowledged):
    port = int(daemon.logged(r"console at \S+:(\d+)")[1])
    headers = {"Authorization": f"Bearer {Tokens(rig.config).token('admin')}", "Content-Type": "application/json"}
    with suppress(ConnectionError, HTTPException), closing(HTTPConnection("127.0.0.1", port)) as connection:

        def call(method, path, body=None):
            connection.request(method, f"/api/enrolments{path}", body and json.dumps(body), headers)
            return json.load(connection.getresponse())

        for name in names:
            job = call("POST", "", {"name": name, "sensor": "replay", "consent": "simulated", "allow_duplicate": True})
            while job.get("state") in ("capturing", "storing"):
                time.sleep(0.02)
                job = call("GET", f"/{job['id']}")
            if job.get("state") == "enrolled":
                acknowledged.append(name)
            else:
                time.sleep(0.05)  # the sensor is not yet free
