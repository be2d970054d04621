"""The camera of the first release's manual, as printed there."""

import acme

from depthgate import Camera, Frame
from depthgate_adapters.sources import CameraError, Capture


def captures(options):
    with acme.open(options.get("port")) as device:
        camera = Camera(device.fx, device.fy, device.cx, device.cy)
        while image := device.read(timeout_s=5):
            yield Capture("acme", Frame(image.pixels.copy(), camera, unit_mm=1), timestamp_s=image.time_s)
    raise CameraError("the camera sent no frame")
