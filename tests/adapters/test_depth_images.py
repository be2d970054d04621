import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from adapters.scan_bytes import exr, npy, picture
from depthgate.errors import InputError
from depthgate.frame import Camera
from depthgate_adapters.formats import read_frame
from depthgate_adapters.sources import replay

DEPTH = (800 + np.arange(600).reshape(20, 30)).astype(np.uint16)
CAMERA = {"unit_mm": 1, "fx": 500, "fy": 510}


@pytest.mark.parametrize(
    ("name", "data", "unit_mm"),
    [
        ("a.png", picture(DEPTH * 10), 0.1),
        ("a.TIF", picture(DEPTH, "TIFF"), 1),
        ("a.tiff", picture(DEPTH.astype(">u2"), "TIFF"), 1),
        ("a.tiff", picture(DEPTH / np.float32(1000), "TIFF"), 1000),
        ("a.npy", npy(np.asfortranarray(DEPTH / 1000)), 1000),
        ("a.npy", npy(DEPTH.astype(">i4")[..., None]), 1),
    ],
    ids=range(6),
)
def test_every_kind_gives_the_same_depth(save, name, data, unit_mm):
    save("camera.json", json.dumps(CAMERA | {"unit_mm": unit_mm}))
    frame = read_frame(save(name, data))
    assert_allclose(frame.depth_mm(), DEPTH, rtol=1e-6)
    assert frame.camera == Camera(500, 510, 14.5, 9.5)


def test_the_nearest_camera_file_applies(save, monkeypatch):
    save("camera.json", json.dumps(CAMERA))
    save("a/Camera.json", '\ufeff{"Unit_mm": "1", "FX": 400, "fy": 400, "cx": 3, "cy": null, "note": "mine"}\r\n')
    monkeypatch.chdir(save("a/b/c.png", picture(DEPTH)).parent)
    assert read_frame("c.png").camera == Camera(400, 400, 3, 9.5)


@pytest.mark.parametrize(
    ("pixels", "camera", "cause"),
    [
        (DEPTH, None, "no camera.json"),
        (DEPTH.astype(np.uint8), CAMERA, "8-bit"),
        (np.ones((20, 30, 3), np.uint8), CAMERA, "colour"),
        (DEPTH * 0, CAMERA, "no depth readings"),
        (DEPTH, CAMERA | {"unit_mm": 0}, "unit_mm"),
        (DEPTH, CAMERA | {"unit_mm": float("nan")}, "unit_mm"),
        (DEPTH, CAMERA | {"unit_mm": 0.001}, r"puts the scene 1\.\d+ mm away"),
        (DEPTH, CAMERA | {"unit_mm": 1000}, r"puts the scene 1,\d+ m away"),
        (DEPTH, CAMERA | {"unit_mm": "0,1"}, "unit_mm must be a number"),
        (DEPTH, CAMERA | {"unit_mm": True}, "unit_mm must be a number"),
        (DEPTH, CAMERA | {"fx": 0.9}, "in pixels"),
        (DEPTH, CAMERA | {"width": 640, "height": 480}, "describes 640 x 480"),
        (DEPTH, {"fx": 500}, "lacks unit_mm, fy"),
        (DEPTH, CAMERA | {"FX": 600}, "twice"),
        (DEPTH, [CAMERA], "one JSON object"),
        (DEPTH, CAMERA | {"rotate": 45}, "0, 90, 180 or 270"),
        (DEPTH, CAMERA | {"cx": 3, "ppx": 4}, "twice"),
        (DEPTH, {"intrinsic_matrix": [500, 0, 3]}, "camera matrix"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(save, pixels, camera, cause):
    if camera is not None:
        save("camera.json", json.dumps(camera))
    with pytest.raises(InputError, match=rf"scan\.png: .*{cause}"):
        read_frame(save("scan.png", picture(pixels)))


def test_one_flipped_bit_in_a_png_is_noticed(save):
    save("camera.json", json.dumps(CAMERA))
    data = picture(DEPTH)
    for place in range(data.index(b"IDAT") + 4, data.index(b"IEND") - 4):
        with pytest.raises(InputError, match="damaged"):
            read_frame(save("a.png", data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]))


ROS_YAML = """image_width: 30
image_height: 20
camera_name: depth
camera_matrix:
  rows: 3
  cols: 3
  data: [5e2, 0., 12, 0., 510, 7, 0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""
VIEWER_CSV = """Frame Info: \nType,Depth\nFormat,Z16\nFrame Number,77\nTimestamp (ms),1612.50\nResolution x,30
Resolution y,20\nBytes per pixel,2\n\nIntrinsic:,\nFx,500.000000\nFy,510.000000\nPPx,12.000000\nPPy,7.000000
Distorsion,Brown Conrady
"""
OFF_CENTRE = Camera(500, 510, 12, 7)


@pytest.mark.parametrize(
    ("name", "text", "steps_a_mm"),
    [
        ("camera.json", '{"width": 30, "height": 20, "intrinsic_matrix": [500,0,0,0,510,0,12,7,1]}', 1),
        ("intrinsic.json", '{"intrinsic_matrix": [500,0,0,0,510,0,12,7,1], "depth_scale": 10000}', 10),
        ("camera.json", '{"K": [[500,0,12],[0,510,7],[0,0,1]], "unit_mm": 0.1}', 10),
        ("camera.json", '{"fx": 500, "fy": 510, "ppx": 12, "ppy": 7, "depth_scale": 0.0001}', 10),
        ("camera.json", '{"fx": 500, "fy": 510, "ppx": 12, "ppy": 7, "model": "distortion.brown_conrady"}', 1),
        ("camera.yaml", ROS_YAML, 1),
        ("camera_info.yaml", "height: 20\nwidth: 30\nd: []\nk: [500, 0, 12, 0, 510, 7, 0, 0, 1]\n---\nheight: 2", 1),
    ],
)
def test_intrinsics_as_other_tools_write_them(save, name, text, steps_a_mm):
    save(name, text)
    frame = read_frame(save("depth/a.png", picture(DEPTH * steps_a_mm)))
    assert frame.camera == OFF_CENTRE
    assert_allclose(frame.depth_mm(), DEPTH, rtol=1e-6)


def test_intrinsics_as_open3d_itself_writes_them(save, tmp_path):
    import open3d

    intrinsics = open3d.camera.PinholeCameraIntrinsic(30, 20, 500, 510, 12, 7)
    open3d.io.write_pinhole_camera_intrinsic(str(tmp_path / "camera.json"), intrinsics)
    assert read_frame(save("a.png", picture(DEPTH))).camera == OFF_CENTRE


def test_ros_yaml_has_floats_in_metres_and_its_distortion_undone(save):
    save("camera.yml", ROS_YAML)
    path = save("a.npy", npy(DEPTH / 1000))
    assert_allclose(read_frame(path).depth_mm(), DEPTH, rtol=1e-6)
    save("camera.yml", ROS_YAML.replace("[0, 0, 0, 0, 0]", "[-150, 0, 0, 0, 0]"))
    assert read_frame(path).depth_mm()[0, 0] > DEPTH[0, 0] + 3


METRES = DEPTH / np.float32(1000)


@pytest.mark.parametrize(
    "channels",
    [
        {"Z": METRES},
        {"Y": METRES},
        dict.fromkeys("RGB", METRES) | {"A": METRES * 0 + 1},
        {"R": METRES * 2, "ViewLayer.Depth.Z": METRES},
    ],
)
@pytest.mark.parametrize("unit", [{}, {"unit_mm": 1}, {"unit_mm": 1000}])
def test_exr_is_in_metres(save, channels, unit):
    save("camera.json", json.dumps({"fx": 500, "fy": 510} | unit))
    assert_allclose(read_frame(save("a.exr", exr(**channels))).depth_mm(), DEPTH, rtol=1e-6)


def test_exr_skies_are_no_readings_and_colour_is_refused(save):
    save("camera.json", json.dumps(CAMERA))
    frame = read_frame(save("a.exr", exr(Z=np.where(DEPTH > 900, np.float32(1e10), METRES))))
    assert_allclose(frame.depth_mm(), np.where(DEPTH > 900, np.nan, DEPTH), rtol=1e-6)
    with pytest.raises(InputError, match="plainly depth"):
        read_frame(save("a.exr", exr(R=METRES, G=METRES * 2, B=METRES)))


def test_a_damaged_exr_prints_nothing_among_the_results(save, capfd):
    with pytest.raises(InputError, match="truncated"):
        read_frame(save("a.exr", exr(Z=METRES)[:-50]))
    assert not capfd.readouterr().out


def test_a_realsense_viewer_snapshot(save):
    path = save("me_Depth.raw", DEPTH.tobytes())
    with pytest.raises(InputError, match=r"no me_Depth_metadata\.csv"):
        read_frame(path)
    save("me_Depth_metadata.csv", VIEWER_CSV.replace("\n", "\r\n"))
    frame = read_frame(path)
    assert (frame.camera, frame.unit_mm) == (OFF_CENTRE, 1) and (frame.depth == DEPTH).all()
    save("camera.json", '{"unit_mm": 0.1}')
    assert read_frame(path).unit_mm == 0.1
    with pytest.raises(InputError, match="truncated"):
        read_frame(save(path.name, DEPTH.tobytes()[:-2]))
    save("me_Depth_metadata.csv", VIEWER_CSV.replace("Z16", "Y16"))
    with pytest.raises(InputError, match="depth is Z16"):
        read_frame(path)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_camera_gives_the_upright_ones_points(save, degrees):
    save("camera.json", json.dumps(CAMERA | {"cx": 12, "cy": 7}))
    path = save("a.png", picture(DEPTH))
    points = read_frame(path).points_mm()
    for _ in range(degrees // 90):
        points = np.rot90(points, -1)[..., [1, 0, 2]] * (-1, 1, 1)
    assert_allclose(next(replay(path, rotate=degrees)).frame.points_mm(), points)
    save("camera.json", json.dumps(CAMERA | {"cx": 12, "cy": 7, "rotate": degrees}))
    assert_allclose(read_frame(path).points_mm(), points)
