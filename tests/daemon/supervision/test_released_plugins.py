"""Plug-ins written from the first release's manual still run."""

import os
from pathlib import Path

import numpy as np
from rig import wait_for

from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.simulation.scene import dress, facing_camera, render_scene
from depthgate.simulation.sensors import SENSORS

PLUGINS = Path(__file__).parents[1] / "support/released_plugins"
PLACE = np.array([0, 0, 600.0])


def test_the_manuals_matcher_scores_the_manuals_camera_in_a_daemon(rig):
    rng, sensor = np.random.default_rng(0), SENSORS["tof"].window(PLACE, 230)

    def film(number, count):
        figure = dress(draw_person(load_heads(), 3, number), np.random.default_rng(1)), facing_camera(PLACE, 0)
        return [render_scene([figure], sensor, rng)[0] for _ in range(count)]

    rig.env["PYTHONPATH"] += f"{os.pathsep}{PLUGINS}"
    method = "--method", "default:matcher=mine"
    for number in (0, 1):
        folder = rig.scans(frames := film(number, 1), f"person {number}", frames[0].camera)
        assert rig.run("enroll", f"person {number}", folder, "--allow-duplicate", *method).status == 0
    frames = film(1, 20)
    np.savez(rig.folder / "port", depth=[frame.depth_mm() for frame in frames], camera=frames[0].camera.as_array())
    rig.configure('sensors = [{name = "door", camera = "acme", options = {port = "port.npz"}}]')
    daemon = rig.start("run", "--json", *method)
    decision = wait_for(lambda: daemon.records)[0]
    assert [candidate["person"] for candidate in decision["candidates"]] == ["person 1", "person 0"]
    assert decision["type"] == "decision" and decision["person"] is None  # its surprise is always zero
    daemon.logged("the camera sent no frame")
