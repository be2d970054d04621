"""RealSense cameras, through pyrealsense2.

The depth sensor is driven directly. The SDK's pipeline would block for 15 s without a camera, and again when it
tries to reconnect by itself.
"""

import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.ndimage import map_coordinates

from depthgate.errors import InputError
from depthgate.frame import Camera
from depthgate_adapters.cameras import CameraError, parse_options
from depthgate_adapters.cameras.realsense_tuning import RealSenseSettings, model_named, nearest_mm, tune
from depthgate_adapters.capture import Capture
from depthgate_adapters.lens import Lens

QUEUED_FRAMES = 2
LENS_STEP_PX = 8


def load_sdk() -> Any:
    try:
        import pyrealsense2
    except ImportError as error:
        fix = "install libusb-1.0-0 and libudev1" if ".so" in str(error) else "pip install pyrealsense2"
        if platform.machine() == "aarch64" and sys.version_info[:2] != (3, 12):
            fix += ", which on 64-bit ARM needs Python 3.12"
        raise InputError(f"the RealSense SDK cannot be loaded ({error}); {fix}") from error
    return pyrealsense2


def captures(options: Mapping[str, Any], context: Any = None) -> Iterator[Capture]:
    """`context` is an SDK context to look in. The default one sees USB cameras, and does not search the network."""
    settings, rs = parse_options(RealSenseSettings, options), load_sdk()
    try:
        context = context or _usb_context(rs)
        devices = [device for device in context.query_devices() if _depth_profiles(rs, device)]
        serials = [_info(device, rs.camera_info.serial_number) for device in devices]
        index = settings.choose_device("RealSense", serials)
        offers = sorted(_depth_profiles(rs, devices[index]), key=lambda offer: not offer[1].is_default())
        sensor, profile = offers[settings.choose_mode([(p.width(), p.height(), p.fps()) for _, p in offers])]
        model = model_named(_info(devices[index], rs.camera_info.name))
        tune(rs, sensor, model, settings)
        nearest = nearest_mm(rs, sensor, model, profile.get_intrinsics().fx)
        yield from _stream(rs, sensor, profile, f"realsense-{serials[index]}", settings.timeout_s, nearest)
    except RuntimeError as error:
        raise CameraError(f"the RealSense camera failed: {error}") from error


def _usb_context(rs: Any) -> Any:
    try:
        return rs.context({"dds": False})
    except TypeError:  # SDK 2.54 takes no settings, and has no network search to turn off
        return rs.context()


def _info(device: Any, field: Any) -> str:
    return device.get_info(field) if device.supports(field) else "unknown"


def _depth_profiles(rs: Any, device: Any) -> list[tuple[Any, Any]]:
    return [
        (sensor, profile.as_video_stream_profile())
        for sensor in device.query_sensors()
        for profile in sensor.get_stream_profiles()
        if profile.stream_type() == rs.stream.depth and profile.format() == rs.format.z16
    ]


def _stream(
    rs: Any, sensor: Any, profile: Any, name: str, timeout_s: float, nearest: float | None
) -> Iterator[Capture]:
    lens, queue = _lens(rs, profile.get_intrinsics()), rs.frame_queue(QUEUED_FRAMES)
    sensor_unit_m = sensor.get_option(rs.option.depth_units) if sensor.supports(rs.option.depth_units) else 0.0
    sensor.open(profile)
    try:
        sensor.start(queue)
        while True:
            arrived, frame = queue.try_wait_for_frame(round(1000 * timeout_s))
            if not arrived:
                raise CameraError(f"{name} sent no frame for {timeout_s:g} s; it is unplugged or has hung")
            # The SDK has few buffers, and a view would pin one: copy the pixels and let go.
            depth, time_s, number = np.array(frame.get_data()), frame.get_timestamp() / 1000, frame.get_frame_number()
            unit_m = (frame.is_depth_frame() and frame.as_depth_frame().get_units()) or sensor_unit_m
            del frame
            if not unit_m:
                raise CameraError(f"{name} does not tell its depth unit")
            yield Capture(name, lens.frame(depth, round(1000 * unit_m, 6)), None, time_s, number, nearest)
    finally:
        for release in (sensor.stop, sensor.close):
            with suppress(RuntimeError):  # an unplugged camera cannot be stopped
                release()


def _lens(rs: Any, intrinsics: Any) -> Lens:
    """The SDK knows its own distortion models: ask it on a coarse grid, and interpolate."""
    camera = Camera(intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy)
    if not any(intrinsics.coeffs):
        return Lens(camera)
    shape = intrinsics.height, intrinsics.width
    rows, columns = np.indices([side // LENS_STEP_PX + 2 for side in shape]) * LENS_STEP_PX
    rays = camera.unproject(columns, rows, np.ones(rows.shape)).tolist()
    coarse = np.array([[rs.rs2_project_point_to_pixel(intrinsics, ray) for ray in row] for row in rays], np.float32)
    places = np.indices(shape) / LENS_STEP_PX
    across, down = (map_coordinates(coarse[..., axis], places, order=1) for axis in (0, 1))
    return Lens(camera, (across, down))
