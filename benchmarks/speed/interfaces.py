"""The same scan through each interface, against 1,000 people: at 640 x 480, and with ten times the pixels."""

from checkpoint import admin, checkpoint, clip, median_s, running, saved, seconds, settle, succeed  # isort: skip

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from line import Line
from rig import Rig, wait_for

from depthgate import Camera, Frame
from depthgate.simulation.sensors import SENSORS
from depthgate_daemon.wire.directory import endpoint, socket_directory
from depthgate_daemon.wire.messages import Captured, Credit, SensorHello
from depthgate_daemon.wire.sockets import Link

TIMES, BATCH = 30, 100
_USUAL = SENSORS["tof"]
SIZES = {
    "640 x 480": _USUAL,
    "2048 x 1536": replace(
        _USUAL, camera=Camera(3.2 * _USUAL.camera.fx, 3.2 * _USUAL.camera.fy, 1023.5, 767.5), shape=(1536, 2048)
    ),
}


def measure(unit_ms: float) -> Iterator[Line]:
    with checkpoint(1000) as rig:
        for size, sensor in SIZES.items():
            file = saved(rig, size, frames := clip(0, 1, sensor)) / "00000.png"
            for what, spent_s in (*_in_process(rig, frames[0], file), *_through_daemon(rig, frames[0], file)):
                yield Line(f"{size}: {what}", 1000 * spent_s, "ms")


def _in_process(rig: Rig, frame: Frame, file: Path) -> Iterator[tuple[str, float]]:
    with rig.gallery() as gallery:
        assert (result := gallery.identify(frame)).person == "sim-0001", result
        yield "the method alone", median(gallery.identify(frame).timings_ms["total"] for _ in range(TIMES)) / 1000
        yield "Gallery.identify, from an array", median_s(partial(gallery.identify, frame), TIMES)
        yield "Gallery.identify, from a PNG", median_s(partial(gallery.identify, file), TIMES)
    one_s, more_s = (seconds(partial(succeed, rig, "identify", "--json", *[file] * n)) for n in (1, 1 + BATCH))
    yield "depthgate identify, each further PNG", (more_s - one_s) / BATCH


def _through_daemon(rig: Rig, frame: Frame, file: Path) -> Iterator[tuple[str, float]]:
    with running(rig) as daemon, rig.subscribe() as records:
        settle(daemon)
        with closing(Link(endpoint(socket_directory(rig.config), "sensors"))) as link:
            link.send(SensorHello(name="scans", kind="ordered"))
            wait_for(lambda: isinstance(link.receive(1)[0], Credit))

            def round_trip() -> None:
                link.send(Captured(), frame.to_arrays())
                assert next(records)["person"] == "sim-0001"

            yield "ZeroMQ, from a sensor's array to a subscriber's record", median_s(round_trip, TIMES)

        sensor = rig.start("sensor", "--name", "door", "--replay", file, "--fps", 5, "--loop")
        wait_for(lambda: daemon.metric("results_total", sensor="door"))
        with admin(rig, daemon) as client:

            def view_s() -> float:
                """Of a frame that has not been drawn yet."""
                before = daemon.metric("results_total", sensor="door")
                wait_for(lambda: daemon.metric("results_total", sensor="door") > before)
                return seconds(partial(client.get, "/api/sensors/door/view"))

            yield "HTTP, the status", median_s(partial(client.get, "/api/status"), TIMES)
            yield "HTTP, the live view", median(view_s() for _ in range(7))
            card = {"sensor": "door", "person": "sim-0001"}
            yield "HTTP, a card", median_s(partial(client.post, "/api/verifications", json=card), TIMES)
        sensor.process.terminate()
