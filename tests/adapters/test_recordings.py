import shutil
import struct
from dataclasses import astuple

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from adapters.scan_bytes import picture
from depthgate.errors import InputError
from depthgate.frame import Camera, Frame
from depthgate_adapters.formats import read_frame
from depthgate_adapters.recordings.kinect import raw_images
from depthgate_adapters.recordings.recorder import recording
from depthgate_adapters.sources import Capture, replay

DEPTH = (900 + np.arange(48).reshape(6, 8) * 37 % 200).astype(np.uint16)
DEPTH[2, 2:5] = 0
K = [400.0, 0, 3.5, 0, 410, 2.5, 0, 0, 1]
RECORDINGS = ["realsense_d435.bag", "realsense_d435_converted.db3", "azure_kinect_nfov.mkv"]


def facts(depth, row=240):
    return np.count_nonzero(depth), int(depth.sum()), depth[row, 320]


@pytest.mark.parametrize("name", RECORDINGS[:2])
def test_the_real_d435(test_data, name):
    captures = list(replay(test_data / "recordings" / name))
    assert [(c.number, *facts(c.frame.depth)) for c in captures] == [
        (169, 286_520, 357_542_766, 1536),
        (170, 286_603, 358_061_319, 1540),
    ]
    assert captures[0].frame.unit_mm == 1
    assert astuple(captures[0].frame.camera) == pytest.approx((390.431, 390.431, 331.388, 242.187), abs=1e-3)
    assert captures[1].timestamp_s - captures[0].timestamp_s == pytest.approx(1 / 6, abs=0.01)


def test_a_realsense_unit_that_is_not_millimetres(test_data):
    k = None
    for k, capture in enumerate(replay(test_data / "recordings" / "realsense_synthetic_100um.db3")):
        assert capture.frame.unit_mm == 0.1
        assert (capture.frame.depth[1:] == 5000 + k).all()
        assert_array_equal(capture.frame.depth[0], np.arange(640))
    assert k == 59


def test_the_real_azure_kinect(test_data):
    (raw,) = raw_images(test_data / "recordings" / RECORDINGS[2])
    assert raw.depth_mm.shape == (576, 640)
    assert facts(raw.depth_mm, 288) == (281_945, 380_924_829, 1939)
    assert astuple(raw.lens.camera) == pytest.approx((504.61, 504.73, 332.78, 348.83), abs=0.01)
    (capture,) = replay(test_data / "recordings" / RECORDINGS[2])
    # The rational model by hand, with the file's k1 to k6, for a pixel far from the middle.
    x, y = (100 - 332.78) / 504.61, (150 - 348.83) / 504.73
    r2 = x * x + y * y
    gain = np.polyval([-0.002652, -0.020971, 0.547940, 1], r2) / np.polyval([-0.013910, 0.086130, 0.889679, 1], r2)
    column, row = x * gain * 504.61 + 332.78, y * gain * 504.73 + 348.83
    assert [source[150, 100] for source in raw.lens.sources] == pytest.approx([column, row], abs=0.1)
    assert capture.frame.depth[150, 100] == pytest.approx(raw.depth_mm[round(row), round(column)], rel=0.005)


def test_the_real_organised_cloud_keeps_its_camera(test_data):
    frame = read_frame(test_data / "recordings" / "pcl_organized_640x480.pcd")
    depth = frame.depth_mm()
    assert (depth.size, np.isfinite(depth).sum()) == (307_200, 241_407)
    assert (np.nanmin(depth), np.nanmax(depth), frame.camera.fx) == pytest.approx((501, 2063, 525), abs=0.01)
    assert_array_equal(frame.to_input, np.eye(4))


def rvl(depth):
    nibbles, previous, values = [], 0, depth.ravel().tolist()

    def put(value):
        while value >= 8:
            nibbles.append(value & 7 | 8)
            value >>= 3
        nibbles.append(value)

    while values:
        zeros = next((i for i, value in enumerate(values) if value), len(values))
        values = values[zeros:]
        run = values[: values.index(0)] if 0 in values else values
        put(zeros), put(len(run))
        for value in run:
            put(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
        values = values[len(run) :]
    digits = "".join(f"{nibble:x}" for nibble in nibbles) + "0" * 7
    words = [int(digits[at : at + 8], 16) for at in range(0, len(digits) - 7, 8)]
    return struct.pack(f"<II{len(words)}I", *depth.shape[::-1], *words)


def raw(pixels, encoding):
    """With a row's padding, which `step` must skip."""
    padded = np.zeros((pixels.shape[0], pixels.shape[1] + 1), pixels.dtype)
    padded[:, :-1] = pixels
    size = {"height": pixels.shape[0], "width": pixels.shape[1], "step": padded.strides[0]}
    order = int(pixels.dtype.byteorder == ">")
    return "Image", size | {"encoding": encoding, "is_bigendian": order, "data": padded.ravel().view(np.uint8)}


def compressed(form, data, a=0, b=0):
    return "CompressedImage", {"format": form, "data": np.frombuffer(struct.pack("<iff", 0, a, b) + data, np.uint8)}


def info(k=K, d=(0.0,) * 5, p=(0.0,) * 12, shape=(6, 8), binning=0, roi=(0, 0, 0, 0), model="plumb_bob"):
    matrices = {"k": np.array(k, float), "d": np.array(d, float), "r": np.eye(3).ravel(), "p": np.array(p, float)}
    layout = {"height": shape[0], "width": shape[1], "binning_x": binning, "binning_y": binning, "roi": roi}
    return "CameraInfo", matrices | layout | {"distortion_model": model}


def write_bag(path, topics, repeats=2):
    """A ROS 1 bag for a .bag name; otherwise a ROS 2 folder, of MCAP if its name says so."""
    old = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.LATEST)
    plugin = rosbag2.StoragePlugin["MCAP" if "mcap" in path.name else "SQLITE3"]
    with rosbag1.Writer(path) if old else rosbag2.Writer(path, version=9, storage_plugin=plugin) as writer:
        for topic, (kind, fields) in topics.items():
            kind, stamp = f"sensor_msgs/msg/{kind}", store.types["builtin_interfaces/msg/Time"](0, 0)
            fields = {key.upper() if old and len(key) == 1 else key: value for key, value in fields.items()}
            if "roi" in fields:
                fields["roi"] = store.types["sensor_msgs/msg/RegionOfInterest"](*fields["roi"], False)
            header = store.types["std_msgs/msg/Header"](*[0] * old, stamp, topic.split("/")[1])
            data = (store.serialize_ros1 if old else store.serialize_cdr)(store.types[kind](header, **fields), kind)
            connection = writer.add_connection(topic, kind, typestore=store)
            for i in range(repeats):
                writer.write(connection, 10**9 + i * 10**8, data)
    return path


with np.errstate(divide="ignore"):
    INVERSE = np.where(DEPTH > 0, np.round(20_000 / (DEPTH / 1000) - 100), 0).astype(np.uint16)
IMAGES = {
    "16UC1": raw(DEPTH, "16UC1"),
    "big-endian": raw(DEPTH.astype(">u2"), "16UC1"),
    "32FC1": raw(np.where(DEPTH > 0, DEPTH / 1000, np.inf).astype(np.float32), "32FC1"),
    "png": compressed("16UC1; compressedDepth", picture(DEPTH)),
    "inverse": compressed("32FC1; compressedDepth png", picture(INVERSE), 20_000, -100),
    "rvl": compressed("16UC1; compressedDepth rvl", rvl(DEPTH)),
}


@pytest.mark.parametrize(("container", "image"), list(zip(["a.bag", "sqlite", "mcap"] * 2, IMAGES, strict=True)))
def test_ros_depth_among_other_streams(tmp_path, container, image):
    topic = "/depth/image_raw" + "/compressedDepth" * (IMAGES[image][0] != "Image")
    others = {"/ir/image_raw": raw(DEPTH + 5, "16UC1"), "/aligned_depth_to_color/image_raw": raw(DEPTH + 9, "16UC1")}
    infos = {"/color/camera_info": info(np.multiply(K, 2)), "/depth/camera_info": info()}
    bag = write_bag(tmp_path / container, others | {topic: IMAGES[image]} | infos)
    for path in [bag, *bag.glob(f"{container}*")]:  # a ROS 2 bag's file can also be read without its folder
        captures = list(replay(path))
        assert [c.timestamp_s for c in captures] == [1, 1.1]
        assert_allclose(captures[0].frame.depth_mm(), np.where(DEPTH > 0, DEPTH, np.nan), atol=0.05)
        assert captures[0].frame.camera == Camera(400, 410, 3.5, 2.5)


def test_rectified_images_use_p_with_binning_and_roi(tmp_path):
    p = [800, 0, 107.5, 0, 0, 820, 55.5, 0, 0, 0, 1, 0]
    calibration = info(d=[0.3] * 5, p=p, shape=(480, 640), binning=2, roi=(100, 50, 12, 16))
    bag = write_bag(tmp_path / "a.bag", {"/d/image_rect": IMAGES["16UC1"], "/d/camera_info": calibration})
    frame = next(replay(bag)).frame
    assert frame.camera == Camera(400, 410, 3.5, 2.5)
    assert_array_equal(frame.depth, DEPTH)


def test_a_slanted_wall_through_a_distorting_lens_comes_out_flat(tmp_path):
    k, d = np.array([[90, 0, 39.5], [0, 90, 29.5], [0, 0, 1]]), np.array([-0.3, 0.05, 0.01, -0.02, 0])
    rays = cv2.undistortPoints(np.indices((60, 80))[::-1].reshape(2, -1).T[:, None] * 1.0, k, d).reshape(60, 80, 2)
    metres = (1 / (1 - 0.4 * rays[..., 0])).astype(np.float32)
    topics = {"/d/image": raw(metres, "32FC1"), "/d/camera_info": info(k.ravel(), d, shape=(60, 80))}
    points = next(replay(write_bag(tmp_path / "a.bag", topics))).frame.points_mm()
    assert_allclose(points[..., 2] - 0.4 * points[..., 0], 1000, atol=0.3)


def test_several_depth_streams_need_a_choice(tmp_path):
    topics = {"/left/depth": IMAGES["16UC1"], "/right/depth": raw(DEPTH + 1, "16UC1"), "/right/camera_info": info()}
    bag = write_bag(tmp_path / "a.bag", topics)
    assert "--topic: /left/depth, /right/depth" in next(replay(bag)).error
    assert "record /left/camera_info" in next(replay(bag, topic="/left/depth")).error
    assert_array_equal(next(replay(bag, topic="right/depth")).frame.depth, DEPTH + 1)


@pytest.mark.parametrize(
    ("image", "calibration", "cause"),
    [
        (raw(DEPTH, "yuv422"), info(), "no depth images"),
        (IMAGES["16UC1"], info(k=[0] * 9), "not calibrated"),
        (IMAGES["16UC1"], info(shape=(480, 640)), "describes 640 x 480"),
        (IMAGES["16UC1"], info(d=[0.5], model="fov"), "'fov'"),
        (("Image", IMAGES["16UC1"][1] | {"height": 4 * 10**9}), info(), "truncated"),
        (compressed("16UC1; compressedDepth rvl", rvl(DEPTH)[:-8]), info(), "truncated"),
        (compressed("16UC1; compressedDepth rvl", b"\xff" * 20), info(), "limit"),
        (compressed("16UC1; compressedDepth png", picture(DEPTH)[:60]), info(), "truncated"),
    ],
)
def test_a_bag_that_cannot_be_used_says_why(tmp_path, image, calibration, cause):
    (capture,) = replay(write_bag(tmp_path / "a.bag", {"/d/image": image, "/d/camera_info": calibration}, repeats=1))
    assert "a.bag" in capture.error and cause in capture.error


@pytest.mark.parametrize("name", [*RECORDINGS, "a.mcap"])
def test_damaged_recordings(test_data, tmp_path, save, name):
    source = test_data / "recordings" / name
    if name == "a.mcap":
        source = write_bag(tmp_path / "mcap", {"/d/image": IMAGES["16UC1"], "/d/camera_info": info()}) / "mcap.mcap"
    data = source.read_bytes()
    cuts = [(data[: int(share * len(data))], "truncated") for share in (0.01, 0.5, 0.95)]
    for content, cause in [(b"", "empty"), (picture(DEPTH), "mislabelled"), *cuts]:
        last = list(replay(save(name, content)))[-1]
        assert last.frame is None and name in last.error and cause in last.error.replace(str(tmp_path), "")


def test_recording_keeps_depth_cameras_and_times_even_after_a_fault(tmp_path):
    frames = [Frame(DEPTH, Camera(400, 410, 3, 2)), Frame(DEPTH[:4] * 8, Camera(500, 500, 1, 1), 0.125)]
    with pytest.raises(RuntimeError), recording(tmp_path / "a.mcap") as add:
        for frame, time_s in zip(frames, (7, 7.25), strict=True):
            add(Capture("door", frame, timestamp_s=time_s))
        raise RuntimeError("unplugged")
    assert [(p.name, p.stat().st_mode & 0o777) for p in tmp_path.iterdir()] == [("a.mcap", 0o600)]
    captures = list(replay(shutil.copy(tmp_path / "a.mcap", tmp_path / "moved.mcap")))
    assert captures[1].timestamp_s - captures[0].timestamp_s == pytest.approx(0.25, abs=1e-5)
    for capture, frame in zip(captures, frames, strict=True):
        assert_allclose(capture.frame.points_mm(), frame.points_mm(), rtol=1e-6)
    with pytest.raises(InputError, match="exists already"), recording(tmp_path / "a.mcap"):
        pass


@pytest.mark.parametrize(("name", "count"), [("realsense_sdk_2.56.bag", 5), ("ros_png_compressed.bag", 1)])
def test_bags_from_the_makers_tools(test_data, name, count):
    frames = [capture.frame for capture in replay(test_data / "refused" / name)]
    assert [frame.depth.shape for frame in frames] == [(240, 320)] * count
    assert all(abs(np.median(frame.depth_mm()) - 600) < 10 for frame in frames)


@pytest.mark.parametrize("form", ["16UC1; png compressed ", "mono16; png compressed mono16", "png"])
def test_lossless_depth_on_the_compressed_transport(tmp_path, form):
    image = "CompressedImage", {"format": form, "data": np.frombuffer(picture(DEPTH), np.uint8)}
    jpeg = "CompressedImage", {"format": "16UC1; jpeg compressed ", "data": np.zeros(99, np.uint8)}
    topics = {"/depth/image_raw/compressed": image, "/depth/image_raw/compressedDepth": IMAGES["inverse"]}
    bag = write_bag(tmp_path / "a.bag", topics | {"/other/depth/compressed": jpeg, "/depth/camera_info": info()})
    assert_array_equal(next(replay(bag)).frame.depth, DEPTH)
