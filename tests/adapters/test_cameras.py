import sys
import time
from contextlib import closing
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

from depthgate import Recogniser
from depthgate.errors import InputError
from depthgate.frame import Camera, Frame
from depthgate.simulation.dataset import Plan, simulate
from depthgate.simulation.heads import load_heads
from depthgate_adapters.cameras import realsense, usb
from depthgate_adapters.cameras.settings import Settings
from depthgate_adapters.sources import CameraError, open_camera, replay

rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)
from adapters.software_realsense import COLUMNS, ROWS, SETTINGS, attached, counting, intrinsics, video_frame  # noqa: E402

PATIENT = {"timeout_s": 60}


@pytest.fixture
def context(monkeypatch):
    """The context that the adapter makes for itself, which must not search the network."""
    try:
        shared = rs.context({"dds": False, "device-mask": int(rs.product_line.sw_only)})
    except (TypeError, AttributeError):  # an older SDK
        shared = rs.context()

    def make(settings):
        assert settings == {"dds": False}
        return shared

    monkeypatch.setattr(rs, "context", make)
    return shared


def take(count, options=PATIENT, rotate=0):
    with closing(open_camera("realsense", options, rotate)) as captures:
        return list(islice(captures, count))


def test_frames_are_copies_with_the_devices_unit_intrinsics_and_clock(context):
    with attached(context) as sensor:
        captures = take(80)  # more than the SDK has buffers for
        assert not sensor.get_active_streams()
    for capture in captures:
        assert (capture.frame.depth == 5000 + capture.number).all()
        assert capture.timestamp_s == pytest.approx(1 + 0.04 * capture.number)
        assert (capture.frame.unit_mm, capture.frame.camera) == (0.1, Camera(60, 61, 31.5, 23.25))
    assert len({capture.number for capture in captures}) == 80


def test_a_frame_without_a_unit_takes_the_sensors(context):
    with attached(context, frame_unit_m=0):
        assert take(1)[0].frame.unit_mm == 0.25


def test_distortion_is_undone_as_the_sdk_describes_it(context):
    lens = (-0.2, 0.05, 0.01, 0, 0)
    pixels = [[float(column), float(row)] for row in range(ROWS) for column in range(COLUMNS)]
    slopes = np.array([rs.rs2_deproject_pixel_to_point(intrinsics(lens), pixel, 1)[0] for pixel in pixels])
    wall = np.round(10_000 / (1 - 0.3 * slopes)).astype(np.uint16).reshape(ROWS, COLUMNS)
    with attached(context, lambda _: wall, lens=intrinsics(lens)):
        points = take(1)[0].frame.points_mm()
    assert_allclose(points[..., 2] - 0.3 * points[..., 0], 1000, atol=0.7)


def test_a_camera_that_falls_silent_is_lost(context):
    with attached(context, lambda _: None), pytest.raises(CameraError, match="unplugged or has hung"):
        take(1, {"timeout_s": "0.2"})


def test_a_frozen_camera_is_lost_and_its_repeats_are_never_passed_on(context):
    seen = []
    with attached(context, lambda _: counting(0)), pytest.raises(CameraError, match="frozen"):
        seen.extend(open_camera("realsense", PATIENT))
    assert len(seen) == 1


def test_a_camera_with_nothing_in_range_is_not_frozen(context):
    with attached(context, lambda _: counting(0) * 0):
        assert len(take(40)) == 40


def test_choosing_among_cameras_and_modes(context):
    with pytest.raises(CameraError, match="no RealSense camera is attached"):
        take(1)
    with attached(context, serial="0111"), attached(context, serial="222"):
        with pytest.raises(InputError, match="set serial to one of"):
            take(1)
        with pytest.raises(CameraError, match="offers 64 x 48 at 30"):
            take(1, {"serial": "0111", "fps": 90})
        assert take(1, PATIENT | {"serial": 222, "width": "64"})[0].source == "realsense-222"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [4, 0.0001, 1, 150]),
        (
            {"preset": "High Accuracy", "unit_mm": "0.25", "projector": "false", "laser_power": 300},
            [3, 0.00025, 0, 300],
        ),
        ({"tune": False}, [0, 0.001, 0, 150]),
    ],
)
def test_a_d400_is_tuned_for_close_range_unless_told_otherwise(context, options, expected):
    with attached(context, model="D455", frame_unit_m=0) as sensor:
        (capture,) = take(1, PATIENT | options)
        assert [sensor.get_option(getattr(rs.option, name)) for name in SETTINGS] == pytest.approx(expected)
    assert capture.frame.unit_mm == pytest.approx(1000 * expected[1])
    assert capture.nearest_mm == pytest.approx(1.1 * 60 * 95 / 126)


@pytest.mark.parametrize(
    ("model", "option", "cause"),
    [
        ("D435", {"preset": "dense"}, "choose from"),
        ("D435", {"laser_power": 999}, "range"),
        (None, {"unit_mm": 1}, "no such"),
    ],
)
def test_a_setting_that_cannot_be_made_is_named(context, model, option, cause):
    with attached(context, model=model), pytest.raises(InputError, match=f"{next(iter(option))}.*{cause}"):
        take(1, option)


def test_a_frame_rate_alone_keeps_the_default_size():
    modes = [
        (848, 480, 30),
        (1280, 720, 15),
        (1280, 720, 30),
        (848, 480, 15),
        (640, 360, 90),
        (848, 100, 90),
        (640, 480, 6),
    ]
    assert [modes[Settings(fps=fps).choose_mode(modes)] for fps in (15, 90)] == [(848, 480, 15), (640, 360, 90)]
    assert modes[Settings(width=1280).choose_mode(modes)] == (1280, 720, 30)


@pytest.mark.parametrize(
    ("make", "device", "cause"),
    [
        ("RealSense", ("8086", "0b64", "Intel(R) RealSense(TM) 515"), "L515 is attached.*2.54.2"),
        ("RealSense", ("8086", "0b07", "Intel(R) RealSense(TM) Depth Camera 435"), "435 is attached.*udev"),
        ("RealSense", ("8086", "0aaa", "Bluetooth"), "no RealSense camera is attached"),
        ("Orbbec", ("2bc5", "0403", "ORBBEC Depth Sensor"), "is attached.*older models"),
        ("Orbbec", ("2bc5", "066b", "Femto Bolt"), "Femto Bolt is attached.*udev"),
    ],
)
def test_a_camera_that_the_sdk_does_not_list_is_not_blamed_on_its_cable(
    save, tmp_path, monkeypatch, make, device, cause
):
    for name, text in zip(("idVendor", "idProduct", "product"), device, strict=True):
        save(f"2-1/{name}", text + "\n")
    monkeypatch.setattr(usb, "DEVICES", tmp_path)
    with pytest.raises(CameraError, match=cause):
        Settings().choose_device(make, [])


def test_what_the_sdk_records_is_read_back(tmp_path):
    """Its older versions write a ROS 1 bag, and its newer ones a ROS 2 database."""
    path = tmp_path / ("a.db3" if hasattr(rs.context, "convert_bag_to_db3") else "a.bag")
    device, stream = rs.software_device(), rs.video_stream()
    sensor = device.add_sensor("Stereo Module")
    stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
    stream.width, stream.height, stream.intrinsics = COLUMNS, ROWS, intrinsics()
    profile = sensor.add_video_stream(stream).as_video_stream_profile()
    sensor.add_read_only_option(rs.option.depth_units, 0.0001)
    recorder = rs.recorder(str(path), device)
    sensor.open(profile)
    sensor.start(rs.frame_queue(10))
    for number in range(5):
        sensor.on_video_frame(video_frame(profile, counting(number), number, 0.0001))
        time.sleep(0.05)
    sensor.stop()
    sensor.close()
    del recorder
    frames = [capture.frame for capture in replay(path)]
    assert [frame.depth[0, 0] for frame in frames] == [5000 + number for number in range(5)]
    assert (frames[0].unit_mm, frames[0].camera) == (0.1, Camera(60, 61, 31.5, 23.25))


def test_a_camera_mounted_sideways_gives_the_upright_ones_results(context):
    scans = list(simulate(load_heads(), Plan(people=2, probes=1, occluded_share=0, expressions=("neutral",))))
    recogniser = Recogniser()
    for scan in scans[::2]:
        recogniser.enroll(scan.person, [scan.frame])
    for number, degrees in enumerate((0, 90, 180, 270)):
        scan = scans[1 + 2 * (number % 2)]
        camera, pixels = scan.frame.camera, np.rot90(scan.frame.depth, degrees // 90).copy()
        lens = intrinsics()
        lens.height, lens.width = pixels.shape
        lens.fx, lens.fy, lens.ppx, lens.ppy = Frame(scan.frame.depth, camera).rotated(-degrees % 360).camera.as_array()
        serial = str(degrees)
        with attached(context, lambda _, p=pixels: p, serial, scan.frame.unit_mm / 1000, lens, "D435"):
            turned = recogniser.identify(
                take(1, PATIENT | {"serial": serial, "unit_mm": scan.frame.unit_mm}, degrees)[0].frame
            )
        upright = recogniser.identify(scan.frame)
        assert (turned.outcome, turned.person) == (upright.outcome, upright.person)
        assert turned.candidates[0].person == scan.person
        assert turned.candidates[0].score == pytest.approx(upright.candidates[0].score, abs=0.05)
        assert turned.nose_mm == pytest.approx(upright.nose_mm, abs=0.2)


def test_wrong_names_are_named():
    with pytest.raises(InputError, match="choose from realsense, orbbec, simulated"):
        next(open_camera("kinect"))
    with pytest.raises(InputError, match="camera option fsp"):
        next(realsense.captures({"fsp": 30}))


@pytest.mark.parametrize(("kind", "module"), [("realsense", "pyrealsense2"), ("orbbec", "pyorbbecsdk")])
def test_a_missing_sdk_says_how_to_install_it(monkeypatch, kind, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match="pip install"):
        next(open_camera(kind))
