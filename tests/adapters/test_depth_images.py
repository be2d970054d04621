import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adapters.scan_bytes import npy, picture
from depthgate.errors import InputError
from depthgate.frame import Camera
from depthgate_adapters.formats import png, read_frame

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


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png_of(lines, rows=None):
    """From lines that are filtered already, with the stream split over two chunks."""
    header = struct.pack(">II5s", lines.shape[1] // 2, rows or len(lines), png.PLAIN_GREY_16)
    stream = zlib.compress(lines.tobytes())
    parts = (b"IHDR", header), (b"IDAT", stream[:5]), (b"IDAT", stream[5:]), (b"IEND", b"")
    return png.SIGNATURE + b"".join(chunk(*part) for part in parts)


@settings(deadline=None, derandomize=True, max_examples=150)
@given(st.integers(1, 12), st.integers(1, 40), st.sampled_from([2, 5, 256]), st.integers(0, 2**32))
def test_our_png_decoder_agrees_with_libpng_on_every_filter(rows, columns, levels, seed):
    rng = np.random.default_rng(seed)
    lines = rng.integers(0, levels, (rows, 1 + 2 * columns), np.uint8)
    lines[:, 0] = rng.integers(0, 5, rows)
    data = png_of(lines)
    assert_array_equal(png.decode(data), cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))


def test_our_png_decoder_leaves_whatever_is_damaged_or_unusual_to_libpng():
    lines = np.ones((4, 9), np.uint8)
    whole = png_of(lines)
    assert png.decode(whole) is not None
    others = [png_of(lines, rows=3), png_of(lines, rows=5), png_of(5 * lines), picture(lines), picture(DEPTH, "TIFF")]
    others += [whole[:place] for place in range(len(whole))]
    others += [whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :] for place in range(len(whole))]
    assert [data for data in others if png.decode(data) is not None] == []
