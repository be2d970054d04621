import os
from pathlib import Path

import psutil
import pytest
from rig import Rig, wait_for

pytest.importorskip("pyrealsense2", exc_type=ImportError)
TESTS = Path(__file__).parents[1]


def test_the_daemon_restarts_a_realsense_that_is_absent_unplugged_frozen_or_hung(tmp_path, save):
    """The camera is the SDK's software device, plugged in through an entry point."""
    save("plug/software-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: software\nVersion: 1\n")
    save("plug/software-1.dist-info/entry_points.txt", "[depthgate.cameras]\nsoftware = software_realsense\n")
    faults = ["absent", "unplugged", "frozen", "hung"]
    script, log, rig = save("script.txt", "\n".join(faults)), save("script.log", ""), Rig(tmp_path)
    rig.env["PYTHONPATH"] += os.pathsep + os.pathsep.join([str(tmp_path / "plug"), str(TESTS / "adapters")])
    rig.configure(f'sensor_timeout_s = 4\n[[sensors]]\nname = "door"\ncamera = "software"\noptions.script = "{script}"')
    try:
        daemon = rig.start("run")
        for cause in ("no RealSense camera is attached", "unplugged or has hung", "frozen", "has sent nothing"):
            daemon.logged(cause)
        wait_for(lambda: "none" in log.read_text() and daemon.metric("sensor_up", sensor="door"))
        starts = [line.split() for line in log.read_text().splitlines()]
        assert [fault for fault, _ in starts[:5]] == [*faults, "none"]
        assert not any(psutil.pid_exists(int(pid)) for _, pid in starts[:4])
        daemon.process.terminate()
        assert daemon.wait().status == 0
    finally:
        rig.close()
