import time
from contextlib import closing
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from relief import frame_of
from rig import wait_for

from depthgate_daemon.broker.camera_health import CameraHealth
from depthgate_daemon.wire.directory import endpoint, socket_directory
from depthgate_daemon.wire.messages import Captured, Credit, SensorHello
from depthgate_daemon.wire.sockets import Link


@pytest.mark.parametrize("period", [1, 2, 3, 32, 200])
def test_a_camera_that_loops_is_frozen_even_after_a_restart_until_it_gives_new_frames(period):
    health = CameraHealth()
    new = [health.is_new(frame_of(1, shot % period).depth) for shot in range(period + 20)]
    assert new == [True] * period + [False] * 20 and "frozen" in health.fault
    health.reopened()
    assert not health.is_new(frame_of(1, 0).depth)
    assert health.is_new(frame_of(1, 1000).depth) and health.fault is None


@pytest.mark.parametrize("nothing", [np.zeros((48, 64), np.uint16), np.full((48, 64), np.nan, np.float32)])
def test_blank_frames_are_a_fault_only_if_there_has_been_nothing_else(nothing):
    health = CameraHealth()
    assert all(health.is_new(nothing) for _ in range(20)) and "blank" in health.fault
    assert all(health.is_new(depth) for depth in [frame_of(1).depth, *[nothing] * 20])
    assert health.fault is None and health.blank


def test_the_daemon_judges_a_camera_that_joins_by_its_frames_and_by_its_own_config(rig):
    rig.enroll(1)
    rig.configure('sensors = [{name = "front", external = true, card_required = true}]')
    daemon, numbers, credit = rig.start("run", "--json"), count(), 0
    with closing(Link(endpoint(socket_directory(rig.config), "sensors"))) as link:

        def send(frames):
            nonlocal credit
            for frame, number in zip(frames, numbers, strict=False):
                while number >= credit:
                    if (message := link.receive(0.2)[0]) is None:
                        link.send(SensorHello(name="side", kind="camera"))
                    credit = message.total if isinstance(message, Credit) else credit
                link.send(Captured(time_s=number / 10), frame.to_arrays())
                time.sleep(0.01)
            wait_for(lambda: daemon.metric("frames_in_total", sensor="side") == number + 1)
            return daemon.metric("sensor_up", sensor="side")

        assert send([replace(frame_of(None), depth=np.zeros((64, 64), np.uint16))] * 20) == 0
        daemon.logged("only blank frames")
        shots = count()
        wait_for(lambda: send([frame_of(1, next(shots))]) and daemon.records)
        assert (daemon.records[0]["person"], daemon.records[0]["hint"]) == (None, "show your card")
        assert send([frame_of(1, next(shots)), frame_of(1, next(shots))] * 15) == 0
        daemon.logged("is frozen")
        assert daemon.metric("alerts_total", kind="camera_fault") == 2
        assert daemon.metric("frames_dropped_total", sensor="side") >= 28
