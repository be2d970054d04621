import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from adapters.scan_bytes import npy, picture
from depthgate.errors import InputError
from depthgate.frame import Camera
from depthgate_adapters.formats import read_frame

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
