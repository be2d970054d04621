"""Meshes, grids and clouds as frames: on a shape whose depth is known exactly, and then on faces."""

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from adapters import scan_bytes
from depthgate import Outcome, Recogniser
from depthgate.frame import Camera, Frame
from depthgate.geometry.raster import render
from depthgate.geometry.rigid import angle_between_deg, rotation, transform
from depthgate.geometry.surface import Surface
from depthgate.geometry.views import Scene, mesh_of_grid
from depthgate.simulation.dataset import Plan, simulate
from depthgate.simulation.heads import load_heads
from depthgate_adapters.faces import find_face
from depthgate_adapters.formats import read_frame
from depthgate_adapters.formats.orientation import UNITS, Y_UP, best_view

HALF_TURN = np.array([1, -1, -1])


@pytest.mark.parametrize(("count", "copies"), [(10_000, 1), (10_000, 6), (150_000, 1)])
def test_a_random_cloud_has_no_holes_and_its_back_does_not_show(count, copies):
    directions = np.random.default_rng(0).normal(size=(count, 3))
    ball = 100 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    frame = Scene(Surface(np.tile(ball, (copies, 1)) / 1000)).view(Y_UP, 1000)
    rows, columns = np.indices(frame.depth.shape)
    slopes = np.linalg.norm(frame.camera.unproject(columns, rows, np.ones(rows.shape))[..., :2], axis=-1)
    points = transform(frame.to_input, frame.points_mm()[slopes < 0.07])
    assert len(points) > 3000 and (points[:, 2] > 0).all()
    assert_allclose(np.linalg.norm(points, axis=1), 100, atol=0.3)


def test_a_grid_is_not_bridged_across_a_step():
    y, x = np.mgrid[:100, :100] * 2.0
    grid = np.dstack([x, -y, np.where(x < 40, 80.0, 0)])
    frame = Scene(Surface(grid.reshape(-1, 3), grid=(100, 100))).view(rotation(10) @ Y_UP, 1)
    heights = transform(frame.to_input, frame.points_mm())[..., 2]
    assert set(np.round(heights[np.isfinite(heights)])) == {0, 80}


@pytest.fixture(scope="module")
def meshes(test_data):
    return {path.stem: trimesh.load(path, process=False) for path in sorted(test_data.glob("meshes/*.ply"))}


@pytest.fixture(scope="module")
def gate(test_data):
    """The two real scans, enrolled from their PLY files, and where their noses are."""
    recogniser, noses = Recogniser(), {}
    frames = {path.stem: read_frame(path) for path in test_data.glob("meshes/*.ply")}
    for name, frame in frames.items():
        recogniser.enroll(name, [frame])
        noses[name] = np.array(recogniser.identify(frame).nose_mm)
    return recogniser, noses


def assert_matched(gate, frame, name, nose_mm):
    result = gate[0].identify(frame)
    assert (result.outcome, result.person) == (Outcome.MATCH, name)
    assert np.linalg.norm(np.subtract(result.nose_mm, nose_mm)) < 3
    assert np.linalg.det(frame.to_input) == pytest.approx(1)


def scanned(mesh, nose_mm):
    """As a scanner 1.2 m before the nose sees it, in its camera's frame; and the shift back to the file's origin."""
    camera, shift = Camera(800, 800, 79.5, 99.5), nose_mm * HALF_TURN - (0, 0, 1200)
    return Frame(render(mesh.vertices * HALF_TURN - shift, mesh.faces, camera, (200, 160))[0], camera), shift


@pytest.mark.parametrize("name", ["menpo-james", "meshmonk-demoface"])
@pytest.mark.parametrize("unit_mm", [1, 1000], ids=["mm", "m"])
@pytest.mark.parametrize("y_up", [True, False], ids=["y-up", "y-down"])
def test_a_real_scan_is_matched_from_every_format(save, meshes, gate, name, unit_mm, y_up):
    """The origin is at the head in half of the cases, and at the scanner in the other half."""
    mesh, nose = meshes[name], gate[1][name]
    frame, shift = scanned(mesh, nose)
    origin = shift if y_up == (unit_mm == 1) else 0

    def on_file_axes(camera_points):
        return (camera_points + origin) * (HALF_TURN if y_up else 1)

    points = on_file_axes(mesh.vertices * HALF_TURN - shift) / unit_mm
    files = scan_bytes.mesh_files(points, mesh.faces) | scan_bytes.cloud_files(points)
    for file, data in (files | scan_bytes.grid_files(on_file_axes(frame.points_mm()) / unit_mm)).items():
        assert_matched(gate, read_frame(save(file, data)), name, on_file_axes(np.array([0, 0, 1200])))
    save("camera.json", f'{{"unit_mm": {unit_mm}, "fx": 800, "fy": 800}}')
    save("png/camera.json", '{"unit_mm": 0.1, "fx": 800, "fy": 800}')
    images = {
        "a.npy": scan_bytes.npy(frame.depth / unit_mm),
        "a.tif": scan_bytes.picture(frame.depth / unit_mm, "TIFF"),
    }
    images["png/a.png"] = scan_bytes.picture(np.nan_to_num(frame.depth * 10).round().astype(np.uint16))
    for file, data in images.items():
        assert_matched(gate, read_frame(save(file, data)), name, (0, 0, 1200))


@pytest.mark.parametrize("name", ["menpo-james", "meshmonk-demoface"])
@pytest.mark.parametrize("angles", [(180, 0, 0), (0, 0, 180), (0, 90, 0), (90, 0, 0), (0, 0, 90), (40, 15, -10)])
def test_a_real_scan_in_centimetres_facing_any_way(meshes, gate, name, angles):
    turn = rotation(*angles)
    view = best_view(Surface(meshes[name].vertices @ turn.T / 10, np.array(meshes[name].faces, np.int32)))
    assert view.unit_mm == 10
    assert_matched(gate, view.frame, name, turn @ gate[1][name])


@pytest.mark.parametrize("name", ["menpo-james", "meshmonk-demoface"])
@pytest.mark.parametrize("unit_mm", UNITS)
def test_a_real_scan_turned_at_random_in_any_unit(meshes, gate, name, unit_mm):
    for number, turn in enumerate(Rotation.random(4, int(unit_mm)).as_matrix()):
        triangles = np.array(meshes[name].faces, np.int32) if number else None
        view = best_view(Surface(meshes[name].vertices @ turn.T / unit_mm, triangles))
        assert view.unit_mm == unit_mm
        assert_matched(gate, view.frame, name, turn @ gate[1][name])


@pytest.mark.parametrize("name", ["person4-y-up.obj", "person4-z-up.obj"])
def test_a_real_head_with_either_axis_up(test_data, name):
    recogniser = Recogniser()
    recogniser.enroll("four", [read_frame(test_data / "real-faces/person4/26.png")])
    result = recogniser.identify(read_frame(test_data / "refused" / name))
    assert result.person == "four" and result.occluded < 0.15


@pytest.mark.parametrize("radius_mm", [50, 65, 80])
def test_a_tight_crop_is_not_turned_on_edge(test_data, radius_mm):
    for path in sorted(test_data.glob("real-faces/*/26.png")):
        frame = read_frame(path)
        face = find_face(frame)
        grid = frame.points_mm() - face.nose_mm
        grid[np.linalg.norm(grid, axis=-1) > radius_mm] = np.nan
        view = best_view(Surface(grid.reshape(-1, 3) * HALF_TURN, mesh_of_grid(grid, 20)))
        found = view.frame.to_input @ (face.pose if view.face is None else view.face.pose)
        assert angle_between_deg(found, Y_UP @ face.pose[:3, :3]) < 15


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_an_organised_cloud_from_a_turned_camera_is_set_upright(test_data, degrees):
    upright = read_frame(test_data / "real-faces/person1/26.png")
    turned = upright.rotated(degrees)
    view = best_view(Surface(turned.points_mm().reshape(-1, 3), grid=turned.depth.shape))
    assert_allclose(view.frame.depth_mm(), upright.depth_mm())
    in_file = rotation(roll_deg=degrees) @ find_face(upright).nose_mm
    assert_allclose(transform(view.frame.to_input, view.face.nose_mm), in_file, atol=0.5)


@pytest.mark.parametrize("unit_mm", [1, 10, 1000])
def test_a_simulated_person_in_a_shuffled_cloud_of_a_room(unit_mm):
    scan = next(simulate(load_heads(), Plan(people=1, whole_frames=True, seed=3)))
    points = scan.frame.points_mm()[scan.frame.depth > 0]
    view = best_view(Surface(np.random.default_rng(0).permutation(points) * HALF_TURN / unit_mm))
    assert view.unit_mm == unit_mm and 500 <= view.face.nose_mm[2] <= 1600
    nose = transform(view.frame.to_input, view.face.nose_mm)
    assert np.linalg.norm(nose - scan.truth.landmarks_mm["nose_tip"] * HALF_TURN) < 6


@pytest.mark.parametrize("name", ["capture0001.png", "capture0004.png"])
def test_a_room_is_not_turned_until_something_looks_like_a_face(test_data, name):
    frame = read_frame(test_data / "no-faces" / name)
    points = frame.points_mm()[::3, ::3].reshape(-1, 3)
    assert_allclose(best_view(Surface(points / 1000)).frame.to_input[:3, :3], np.eye(3))


@pytest.mark.parametrize("upside_down", [False, True])
def test_a_masked_simulated_face_is_not_turned_on_its_head(upside_down):
    """Upside down, a mask can pass for a forehead."""
    plan = Plan(people=6, probes=1, gallery=0, occluders=("mask", "scarf"), occluded_share=1, seed=11)
    signs = HALF_TURN * ((-1, -1, 1) if upside_down else 1)
    for scan in simulate(load_heads(), plan):
        nose = scan.truth.landmarks_mm["nose_tip"]
        grid = (scan.frame.crop_around(nose, 130).points_mm() - nose) * signs
        view = best_view(Surface(grid.reshape(-1, 3), mesh_of_grid(grid, 12)))
        assert np.linalg.norm(transform(view.frame.to_input, view.face.nose_mm)) < 15
