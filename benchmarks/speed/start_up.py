"""How long the commands take to start, with 1,000 people enrolled."""

from checkpoint import checkpoint, clip, median_s, saved, seconds, succeed  # isort: skip

import statistics
import tempfile
from collections.abc import Iterator

from line import Line
from rig import Rig


def measure(unit_ms: float) -> Iterator[Line]:
    with checkpoint(1000) as rig:
        scans = saved(rig, "clip", clip(0)[:5])
        scan = scans / "00000.png"
        assert succeed(rig, "identify", scan, "--json").records[0]["person"] == "sim-0001"
        yield Line("depthgate --help", median_s(lambda: succeed(rig, "--help"), 5), "s", at_most=0.3)
        yield Line("one identify, 1,000 people", median_s(lambda: succeed(rig, "identify", scan), 5), "s", at_most=2)
        with tempfile.TemporaryDirectory() as rig.env["NUMBA_CACHE_DIR"]:
            first_s, second_s = (seconds(lambda: succeed(rig, "identify", scan)) for _ in range(2))
        del rig.env["NUMBA_CACHE_DIR"]
        yield Line("compiling everything, in the first command after an install", first_s - second_s, "s")
        live = [*["--replay", scans] * 4, "--fps", 30, "--loop"]
        for what, sensors in (("no sensor", []), ("four sensors", live)):
            ready_s = statistics.median(until_ready_s(rig, *sensors) for _ in range(3))
            yield Line(f"daemon ready, 1,000 people, {what}", ready_s, "s", at_most=5)


def until_ready_s(rig: Rig, *arguments: object) -> float:
    daemon = rig.start("run", *arguments)
    ready_s = seconds(lambda: daemon.logged("ready, with"))
    daemon.process.terminate()
    daemon.wait()
    return ready_s
