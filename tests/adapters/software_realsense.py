"""A RealSense that exists only in the real SDK's software device, and that can be made to fail.

As a camera plug-in it takes `script`, a file with a line for each start: how that start goes wrong.
"""

import ctypes
import os
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyrealsense2 as rs

from depthgate_adapters.cameras import realsense

ROWS, COLUMNS = 48, 64
FRAMES_HAVE_UNITS = hasattr(rs.software_video_frame, "depth_units")  # not in SDK 2.54
SETTINGS = {
    "visual_preset": (0, 6, 1, 0),
    "depth_units": (0, 0.01, 2**-40, 0.001),  # SDK 2.54 wants an exact multiple of the step
    "emitter_enabled": (0, 2, 1, 0),
    "laser_power": (0, 360, 30, 150),
}


def intrinsics(coefficients=(0,) * 5):
    values = rs.intrinsics()
    values.width, values.height, values.fx, values.fy, values.ppx, values.ppy = COLUMNS, ROWS, 60, 61, 31.5, 23.25
    values.model, values.coeffs = rs.distortion.brown_conrady, list(coefficients)
    return values


def counting(number):
    return np.full((ROWS, COLUMNS), 5000 + number, np.uint16)


def video_frame(profile, pixels, number, unit_m):
    frame = rs.software_video_frame()
    frame.pixels, frame.bpp, frame.stride, frame.profile = pixels, 2, pixels.strides[0], profile
    frame.timestamp, frame.domain = 1000.0 + 40 * number, rs.timestamp_domain.hardware_clock
    frame.frame_number = number
    if FRAMES_HAVE_UNITS:
        frame.depth_units = unit_m
    return frame


@contextmanager
def attached(context, images=counting, serial="0123", frame_unit_m=0.0001, lens=None, model=None, modes=()):
    """While the sensor is open, it sends `images(0)`, `images(1)` and so on, until one is None.

    A `model` has a D400's settings. `modes` are (width, height, fps), listed before its default one.
    """
    lens = lens or intrinsics()
    device, stream, done = rs.software_device(), rs.video_stream(), threading.Event()
    device.register_info(rs.camera_info.serial_number, serial)
    sensor = device.add_sensor("Depth")
    stream.type, stream.fmt, stream.bpp, stream.intrinsics = rs.stream.depth, rs.format.z16, 2, lens
    for stream.uid, (stream.width, stream.height, stream.fps) in enumerate([*modes, (lens.width, lens.height, 30)]):
        profile = sensor.add_video_stream(stream, stream.uid == len(modes)).as_video_stream_profile()
    if model is None:
        sensor.add_read_only_option(
            rs.option.depth_units, 0.00025 if FRAMES_HAVE_UNITS or not frame_unit_m else frame_unit_m
        )
    else:
        device.register_info(rs.camera_info.name, f"Intel RealSense {model}")
        for name, (least, most, step, usual) in SETTINGS.items():
            allowed = rs.option_range()
            allowed.min, allowed.max, allowed.step, allowed.default = least, most, step, usual
            sensor.add_option(getattr(rs.option, name), allowed, True)
    arrivals = []  # the context lists a software device only while its arrival is kept
    context.set_devices_changed_callback(lambda change: arrivals.append(change.get_new_devices()))
    device.add_to(context)
    context.set_devices_changed_callback(lambda change: None)

    def send():
        number = 0
        while not done.wait(0.005):
            if sensor.get_active_streams() and (pixels := images(number)) is not None:
                sensor.on_video_frame(video_frame(profile, pixels, number, frame_unit_m))
                number += 1

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    try:
        yield sensor
    finally:
        done.set()
        thread.join()


def captures(options):
    script = Path(options["script"])
    fault, *rest = script.read_text().splitlines() or ["none"]
    script.write_text("\n".join(rest))
    with script.with_suffix(".log").open("a") as log:
        print(fault, os.getpid(), file=log)
    context = realsense._usb_context(rs)
    if fault == "absent":
        yield from realsense.captures({}, context)
    faulty = {"unplugged": lambda n: counting(n) if n < 30 else None, "frozen": lambda n: counting(min(n, 30))}
    with attached(context, faulty.get(fault, counting)):
        for capture in realsense.captures({"timeout_s": 1 if fault == "unplugged" else 60}, context):
            if fault == "hung" and capture.number > 10:
                ctypes.PyDLL(None).sleep(600)  # as a driver would: holding the interpreter's lock
            yield capture
