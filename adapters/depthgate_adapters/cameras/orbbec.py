"""Orbbec cameras, through pyorbbecsdk2. Untested on hardware: the SDK has no software device."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from depthgate.errors import InputError
from depthgate.frame import Camera
from depthgate_adapters.cameras import CameraError, parse_options
from depthgate_adapters.cameras.settings import Settings
from depthgate_adapters.capture import Capture
from depthgate_adapters.lens import Lens

INSTALL = "pip install --no-deps pyorbbecsdk2"
FEMTO_NEAREST_MM = {(576, 640): 500.0, (288, 320): 500.0, (1024, 1024): 250.0, (512, 512): 250.0}
"""By rows and columns: the narrow and the wide modes of a Femto Bolt or Mega."""
# Left to itself the SDK searches the network for cameras, writes ./Log and prints on standard output.
SDK_CONFIG = """<?xml version="1.0" encoding="UTF-8"?>
<Config>
  <ConfigStandardVersion>1.1</ConfigStandardVersion>
  <Log><FileLogLevel>5</FileLogLevel><ConsoleLogLevel>5</ConsoleLogLevel></Log>
  <Device><EnumerateNetDevice>false</EnumerateNetDevice></Device>
</Config>
"""


def load_sdk() -> Any:
    """On import the SDK prints a line, which must stay out of a command's JSON."""
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        import pyorbbecsdk
    except ImportError as error:
        raise InputError(f"the Orbbec SDK cannot be loaded ({error}); {INSTALL}") from error
    finally:
        os.dup2(output, 1)
        os.close(output)
    return pyorbbecsdk


def captures(options: Mapping[str, Any]) -> Iterator[Capture]:
    settings, ob = parse_options(Settings, options), load_sdk()
    try:
        with tempfile.TemporaryDirectory() as folder:
            (config := Path(folder, "orbbec.xml")).write_text(SDK_CONFIG)
            context = ob.Context(str(config))
        devices = context.query_devices()
        serials = [devices.get_device_serial_number_by_index(i) for i in range(devices.get_count())]
        index = settings.choose_device("Orbbec", serials)
        yield from _stream(ob, devices.get_device_by_index(index), f"orbbec-{serials[index]}", settings)
    except (RuntimeError, ob.OBError) as error:
        raise CameraError(f"the Orbbec camera failed: {error}") from error


def _stream(ob: Any, device: Any, name: str, settings: Settings) -> Iterator[Capture]:
    mirror = ob.OBPropertyID.OB_PROP_DEPTH_MIRROR_BOOL
    if device.is_property_supported(mirror, ob.OBPermissionType.PERMISSION_READ_WRITE):
        device.set_bool_property(mirror, False)
    pipeline, config = ob.Pipeline(device), ob.Config()
    listing = pipeline.get_stream_profile_list(ob.OBSensorType.DEPTH_SENSOR)  # the default comes first
    profiles = [listing.get_stream_profile_by_index(i).as_video_stream_profile() for i in range(listing.get_count())]
    profile = profiles[settings.choose_mode([(p.get_width(), p.get_height(), p.get_fps()) for p in profiles])]
    shape, k, d = (profile.get_height(), profile.get_width()), profile.get_intrinsic(), profile.get_distortion()
    lens = Lens.of(Camera(k.fx, k.fy, k.cx, k.cy), shape, [d.k1, d.k2, d.p1, d.p2, d.k3, d.k4, d.k5, d.k6])
    config.enable_stream(profile)
    pipeline.start(config)
    try:
        while (frames := pipeline.wait_for_frames(round(1000 * settings.timeout_s))) is not None:
            frame = frames.get_depth_frame()
            if frame is not None and frame.get_data_size() == 2 * shape[0] * shape[1]:
                depth = np.frombuffer(frame.get_data().tobytes(), "<u2").reshape(shape).copy()
                unit_mm = round(frame.get_depth_scale(), 6)  # unlike RealSense's, it is in millimetres
                time_s, number = frame.get_timestamp_us() / 1e6, frame.get_index()
                capture = Capture(name, lens.frame(depth, unit_mm), None, time_s, number, FEMTO_NEAREST_MM.get(shape))
                del frame, frames
                yield capture
        raise CameraError(f"{name} sent no frame for {settings.timeout_s:g} s; it is unplugged or has hung")
    finally:
        with suppress(RuntimeError, ob.OBError):  # an unplugged camera cannot be stopped
            pipeline.stop()
