import gzip
import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adapters import scan_bytes
from depthgate.errors import InputError
from depthgate_adapters.formats import parse_scan, read_frame

SAMPLES = scan_bytes.samples()
BILLIONS = b"4000000000"


def error_of(path):
    with pytest.raises(InputError) as caught:
        read_frame(path)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value).removeprefix(str(path))


@pytest.mark.parametrize("name", SAMPLES)
def test_empty(save, name):
    assert "empty" in error_of(save(name, b""))


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("share", [0.003, 0.27, 0.5, 0.9])
def test_truncated(save, name, share):
    data = SAMPLES[name][: max(3, int(share * len(SAMPLES[name])))]
    if name.endswith(".obj"):  # it states no counts, so a cut at the very end of a line cannot be seen
        data = data.rstrip()[:-1]
    assert "truncated" in error_of(save(name, data))


@pytest.mark.parametrize("name", SAMPLES)
def test_mislabelled(save, name):
    suffix = name.split(".")[1]
    for other, data in {**SAMPLES, "a.html": b"<!DOCTYPE html><p>Not found", "a.txt": b"some words\n" * 30}.items():
        if other.split(".")[1] != suffix:
            message = error_of(save(name, data))
            assert "mislabelled" in message or " not a" in message or "it claims" in message, (other, message)


@pytest.mark.parametrize("suffix", ["vvd", "CDM", "cam"])
def test_minolta_formats_are_refused_with_advice(save, suffix):
    assert "export the scan as VRML, OBJ or STL" in error_of(save(f"a.{suffix}"))


def test_missing(tmp_path):
    assert "No such file" in error_of(tmp_path / "a.ply")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.obj", b"v 0 0 0\nf 1 2 3\n", "a face uses a vertex"),
        ("a.obj", b"v 0 0 0\nf 1 1 -2\n", "a face uses a vertex"),
        ("a.obj", b"# Vertices: 9\nv 0 0 0\n", "truncated"),
        ("a.ply", scan_bytes.ply(np.ones((3, 3)), [(0, 1, 3)]), "a face uses a vertex"),
        ("a.ply", scan_bytes.ply(np.full((200, 3), np.nan)), "empty"),
        ("a.ply", scan_bytes.ply(np.ones((200, 3))), "one place"),
        ("a.ply", scan_bytes.ply(scan_bytes.small_mesh()[0] * 1e4), "no face or room"),
        ("a.bnt", scan_bytes.bnt(scan_bytes.bump() * np.nan), "empty"),
        ("a.wrl", b"#VRML V2.0 utf8\n" + b"Group { " * 100, "nest deeper"),
        ("a.wrl", b"#VRML V2.0 utf8\nDEF a Group { } Group { children [ USE a USE a ] }", "USE"),
        ("a.npy", scan_bytes.npy(np.array([{}])), "object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged(save, name, data, cause):
    assert cause in error_of(save(name, data))


def huge_png():
    header = b"IHDR" + struct.pack(">II5B", 60_000, 60_000, 16, 0, 0, 0, 0)
    return SAMPLES["depth.png"][:12] + header + struct.pack(">I", zlib.crc32(header)) + SAMPLES["depth.png"][33:]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_huge_claims_and_bombs_are_refused_within_two_gigabytes(save):
    three_gigabytes = gzip.compress(b"0 " * 2**23) * 192
    files = {
        "a.bnt": struct.pack("<HHdHI", 65535, 65535, 0, 0, 2**32 - 1),
        "a.abs": b"100000 rows\n100000 columns\npixels (flag X Y Z):\n1",
        "a.ply": SAMPLES["mesh.ply"].replace(b"vertex 180", b"vertex " + BILLIONS),
        "faces.ply": SAMPLES["mesh.ply"].replace(b"face 308", b"face " + BILLIONS),
        "a.stl": b"\0" * 80 + struct.pack("<I", 2**32 - 1) + b"\0" * 50,
        "a.pcd": SAMPLES["cloud-binary_compressed.pcd"].replace(b" 180\n", b" " + BILLIONS + b"\n"),
        "a.npy": SAMPLES["depth.npy"].replace(b"(20, 30), }      ", b"(99999, 99999), }"),
        "a.png": huge_png(),
        "bomb.abs.gz": gzip.compress(b"480 rows\n640 columns\npixels (flag X Y Z):\n") + three_gigabytes,
        "widest.abs.gz": gzip.compress(b"2400 rows\n2400 columns\npixels (flag X Y Z):\n") + three_gigabytes,
        "headless.abs.gz": three_gigabytes,
        "bomb.wrl": gzip.compress(b"#VRML V2.0 utf8\n") + three_gigabytes,
    }
    script = """if True:
        import json, resource, sys
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
        from depthgate_adapters.sources import replay
        print(json.dumps([next(replay(path)).error for path in sys.argv[1:]]))"""
    paths = [save(name, data) for name, data in files.items()]
    errors = json.loads(subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, check=True).stdout)
    for name, error in zip(files, errors, strict=True):
        assert name in error
        assert (
            "inflates" if "bomb" in name or "widest" in name else "not an .abs" if "less" in name else "claims"
        ) in error


TOKENS = [
    b"-1",
    b"0",
    BILLIONS,
    b"1e999",
    b"nan",
    b"\xff\xff\xff\xff",
    b"\0",
    b"\n",
    b" ",
    b"[",
    b"}",
    b'"',
    b"#",
    b"\\",
]
EDITS = st.tuples(st.integers(0, 320) | st.integers(0, 10**6), st.integers(0, 8), st.sampled_from(TOKENS) | st.binary())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(edits=st.lists(EDITS, min_size=1, max_size=3))
def test_fuzzed_files_are_read_safely_or_refused(save, name, edits):
    data = bytearray(SAMPLES[name])
    for place, length, insert in edits:
        data[place % len(data) : place % len(data) + length] = insert
    try:
        content = parse_scan(save(name, bytes(data)))
    except InputError as error:
        assert name in str(error)
    else:  # the rasteriser trusts the indices
        if (triangles := getattr(content, "triangles", None)) is not None:
            assert triangles.min() >= 0 and triangles.max() < len(content.points)
