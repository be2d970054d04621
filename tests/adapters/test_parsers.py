import gzip
import json
import re
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from adapters import scan_bytes
from depthgate.errors import InputError
from depthgate_adapters.formats import parse_scan
from depthgate_adapters.formats.text import numbers

GRID = scan_bytes.bump()
POINTS, TRIANGLES = scan_bytes.small_mesh()
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 2, 2.0]])
SQUARE_TRIANGLES = [[0, 1, 2], [0, 2, 3], [1, 2, 4]]


@pytest.mark.parametrize("name", scan_bytes.grid_files(GRID))
def test_a_grid_comes_out_top_row_first(save, name):
    surface = parse_scan(save(name, scan_bytes.grid_files(GRID)[name]))
    assert surface.grid == (12, 15)
    assert_allclose(surface.points, GRID.reshape(-1, 3), atol=1e-5)


@pytest.mark.parametrize("name", scan_bytes.mesh_files(POINTS, TRIANGLES))
def test_a_mesh_keeps_its_triangles(save, name):
    surface = parse_scan(save(name.upper(), scan_bytes.mesh_files(POINTS, TRIANGLES)[name]))
    assert_allclose(surface.points[surface.triangles], POINTS[TRIANGLES], atol=1e-4)


@pytest.mark.parametrize("name", scan_bytes.cloud_files(POINTS))
def test_a_cloud_keeps_its_points(save, name):
    surface = parse_scan(save(name, scan_bytes.cloud_files(POINTS)[name]))
    assert surface.triangles is None and surface.grid is None
    assert_allclose(surface.points, POINTS, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options"), [("ply", {}), ("ply", {"encoding": "ascii"}), ("obj", {}), ("stl", {}), ("stl_ascii", {})]
)
def test_what_trimesh_writes(save, kind, options):
    mesh = trimesh.Trimesh(POINTS, TRIANGLES, vertex_colors=np.full((len(POINTS), 3), 9), process=False)
    surface = parse_scan(save(f"a.{kind[:3]}", mesh.export(file_type=kind, **options)))
    assert_allclose(surface.points[surface.triangles], POINTS[TRIANGLES], atol=1e-4)


def test_bnt_takes_its_marker_from_the_header_in_any_coordinate(save):
    grid = GRID.copy()
    grid[5, 5, 2] = np.nan
    surface = parse_scan(save("a.bnt", scan_bytes.bnt(grid, background=-1234.5)))
    assert np.flatnonzero(np.isnan(surface.points).any(axis=1)).tolist() == [0, 52, 80]


def test_bnt_with_more_points_than_sixteen_bits_count(save):
    assert parse_scan(save("a.bnt", scan_bytes.bnt(scan_bytes.bump(300, 260)))).grid == (300, 260)


@pytest.mark.parametrize("style", [{"invalid": "0"}, {"number": "{:E}"}, {"gap": "  "}, {"newline": " \r\n"}])
def test_abs_as_converters_write_it(save, style):
    surface = parse_scan(save("a.abs", scan_bytes.abs_text(GRID, **style)))
    assert_allclose(surface.points, GRID.reshape(-1, 3), atol=1e-4)


def test_abs_drops_a_marker_whose_flag_says_valid(save):
    grid = GRID.copy()
    grid[5, 5, 1] = -999999
    assert np.isnan(parse_scan(save("a.abs", scan_bytes.abs_text(grid))).points[80]).all()


def test_gzip_goes_by_content(save):
    text = scan_bytes.abs_text(GRID)
    assert parse_scan(save("unzipped.abs.gz", text)).grid == parse_scan(save("a.abs", gzip.compress(text))).grid
    assert len(parse_scan(save("a.wrl", gzip.compress(scan_bytes.wrl(POINTS, TRIANGLES)))).points) == len(POINTS)


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_with_quads_among_triangles(save, form):
    surface = parse_scan(save("a.ply", scan_bytes.ply(SQUARE, [(0, 1, 2, 3), (1, 2, 4)], form)))
    assert surface.triangles.tolist() == SQUARE_TRIANGLES


def test_obj_with_everything_that_exporters_add(save):
    text = (
        "\ufeffmtllib a.mtl\r\no head\r\nv 0 0 0 .5 .5 .5\r\n  v\t1 0 0\r\nvt 0 0\r\nvn 0 0 1\r\nv 1e0 1. -0\r\n"
        "v 0 1 0 # note\r\nf 1/1/1 2//1 \\\r\n 3/1 4\r\nv 2 2 +2\r\ns off\r\nf -4 -3 -1"
    )
    surface = parse_scan(save("a.obj", text))
    assert_array_equal(surface.points, SQUARE)
    assert surface.triangles.tolist() == SQUARE_TRIANGLES


TEXT_FILES = {
    name: data
    for name, data in scan_bytes.samples().items()
    if name in ("mesh.wrl", "text.ply", "mesh.obj", "text.stl", "cloud-ascii.pcd", "grid.abs")
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_decimal_commas_and_utf_16_are_named(save, name):
    text = TEXT_FILES[name].decode()
    commas = re.sub(r"(?<!V2)(?<!ascii 1)(?<!v0)(?<!VERSION 0)\.(?=[0-9])", ",", text)
    with pytest.raises(InputError, match=r"line \d+ has a decimal comma"):
        parse_scan(save(name, commas))
    for encoding in ("utf-16", "utf-16-le", "utf-16-be"):
        with pytest.raises(InputError, match="UTF-16"):
            parse_scan(save(name, text.encode(encoding)))


@pytest.mark.parametrize("name", TEXT_FILES)
@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
def test_any_line_ends_and_none_after_the_last(save, name, line_end):
    clean = parse_scan(save(name, TEXT_FILES[name]))
    surface = parse_scan(save(name, TEXT_FILES[name].rstrip().replace(b"\n", line_end)))
    assert_array_equal(surface.points, clean.points)
    assert_array_equal(surface.triangles, clean.triangles)


def test_obj_with_unused_vertices_and_no_final_line_end(save):
    for count in range(40, len(TRIANGLES), 7):
        assert len(parse_scan(save("a.obj", scan_bytes.obj(POINTS, TRIANGLES[:count]).rstrip())).triangles) == count


def test_a_binary_pcd_with_cr_line_ends_whose_first_byte_is_a_line_feed(save):
    header, body = scan_bytes.pcd(POINTS).split(b"binary\n")
    surface = parse_scan(save("a.pcd", header.replace(b"\n", b"\r") + b"binary\r\n" + body[1:]))
    assert_allclose(surface.points, POINTS, atol=1e-4)


def test_an_abs_longer_than_one_piece_keeps_its_numbers_and_line_count(save):
    grid = scan_bytes.bump(150, 200)
    text = scan_bytes.abs_text(grid)
    assert_allclose(parse_scan(save("a.abs.gz", gzip.compress(text))).points, grid.reshape(-1, 3), atol=1e-5)
    with pytest.raises(InputError, match="line 7 has 'x'"):
        parse_scan(save("a.abs", text.rpartition(b" ")[0] + b" x"))


def two_part_scene():
    pose = trimesh.transformations.rotation_matrix(0.5, (1, 2, 3), (9, 0, 0))
    scene, half = trimesh.Scene(), len(TRIANGLES) // 2
    scene.add_geometry(trimesh.Trimesh(POINTS, TRIANGLES[:half], process=False))
    moved = trimesh.transform_points(POINTS, np.linalg.inv(pose))
    scene.add_geometry(trimesh.Trimesh(moved, TRIANGLES[half:], process=False), transform=pose)
    return scene


@pytest.mark.parametrize("form", ["glb", "gltf", "embedded"])
def test_gltf_with_its_nodes_transforms(save, form):
    scene = two_part_scene()
    if form == "glb":
        path = save("a.GLB", scene.export(file_type="glb"))
    else:
        files = trimesh.exchange.gltf.export_gltf(scene, embed_buffers=form == "embedded")
        path = {name: save(name, data) for name, data in files.items()}["model.gltf"]
    surface = parse_scan(path)
    centres = [
        np.sort(corners.mean(axis=1), axis=0) for corners in (surface.points[surface.triangles], POINTS[TRIANGLES])
    ]
    assert_allclose(*centres, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "without compression"),
        ({"buffers": [{"uri": "../other.bin", "byteLength": 4}]}, "not a file in its folder"),
        ({"buffers": [{"uri": "absent.bin", "byteLength": 4}]}, "absent.bin"),
        ({"accessors": [{"count": 10**12, "type": "VEC3", "componentType": 5126}]}, "the limit"),
    ],
)
def test_a_gltf_that_cannot_be_read_says_why(save, change, cause):
    document = json.loads(trimesh.exchange.gltf.export_gltf(two_part_scene(), embed_buffers=True)["model.gltf"])
    save("other.bin")
    with pytest.raises(InputError, match=cause):
        parse_scan(save("in/a.gltf", json.dumps(document | change)))


def test_vrml_with_comments_quads_and_texture_points(save):
    text = """#VRML V2.0 utf8 # point [ 9 9 9 ]
    WorldInfo { title "a # } [ title" }
    DEF 3d Shape { appearance Appearance { texture ImageTexture { url [ "a.png" ] } } geometry IndexedFaceSet {
      texCoord TextureCoordinate { point [ 0 0, 1 1 ] }
      coordIndex[0,1,2,3,-1, # a quad
        1 2 4]
      coord DEF all Coordinate{point[0 0 0,1 0 0, 1e0 1 0 # note
        0 1 0, 2 2 2,]} solid FALSE } }"""
    surface = parse_scan(save("a.wrl", text))
    assert_array_equal(surface.points, SQUARE)
    assert surface.triangles.tolist() == SQUARE_TRIANGLES


@pytest.mark.parametrize(
    "text",
    [
        """#VRML V2.0 utf8
        Transform { children [ Transform { scale 2 2 2 children Shape { geometry IndexedFaceSet {
          coord Coordinate { point [ 1 0 0, 0 1 0, 0 0 1 ] } coordIndex [ 0 1 2 -1 ] } } } ]
          rotation 0 0 1 1.5707963 translation 10 0 0 }""",
        """#VRML V1.0 ascii
        Separator { Separator { Translation { translation 99 99 99 } }
          MatrixTransform { matrix 1 0 0 0 0 1 0 0 0 0 1 0 10 0 0 1 }
          Transform { rotation 0 0 1 1.5707963 scaleFactor 2 2 2 }
          Coordinate3 { point [ 1 0 0, 0 1 0, 0 0 1 ] } IndexedFaceSet { coordIndex [ 0, 1, 2, -1 ] } }""",
    ],
)
def test_vrml_transforms_are_applied(save, text):
    assert_allclose(parse_scan(save("a.wrl", text)).points, [[10, 2, 0], [8, 0, 0], [10, 0, 2]], atol=1e-6)


def test_binary_stl_with_padding(save):
    data = b"\0" * 80 + struct.pack("<I12fH", 1, *range(12), 0) + b"\0\0"
    assert parse_scan(save("a.stl", data)).points.tolist() == [[3, 4, 5], [6, 7, 8], [9, 10, 11]]


@given(st.lists(st.floats(-1e30, 1e30).filter(lambda x: not 0 < abs(x) < 1e-30)), st.sampled_from(["r", "f", "E", "g"]))
def test_numbers_agree_with_python(values, style):
    words = [repr(x) if style == "r" else format(x, style) for x in values]
    assert_allclose(numbers(" ,\r\n".join(words).encode()), [float(word) for word in words], rtol=1e-14)


@given(st.lists(st.sampled_from(["0", "1", "10", "-999999.000000", "-999999.000001", "1234567", "12345678", "1" * 16])))
def test_repeated_words_are_told_from_near_repeats(words):
    assert numbers(" ".join(words * 3).encode()).tolist() == [float(word) for word in words * 3]


@pytest.mark.parametrize("word", ["1.2.3", "1e", "--1", "0x10", "1-2", ".", "one", "\xff"])
def test_what_is_not_a_number_is_named_with_its_line(word):
    with pytest.raises(InputError, match="line 2 has"):
        numbers(f"1 2\n3 {word} 4".encode())
