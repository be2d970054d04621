import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthgate import Camera, Frame
from depthgate.errors import InputError
from depthgate.geometry.raster import grid_triangles, render
from depthgate.geometry.rigid import angle_between_deg, compose, fit_rigid, invert, rotation, transform

CAMERA = Camera(100, 100, 19.5, 14.5)
angles = st.floats(-170, 170)


@given(angles, angles, angles)
def test_a_rigid_fit_recovers_the_pose(yaw, pitch, roll):
    pose, points = compose(rotation(yaw, pitch, roll), (5, -7, 600)), np.random.default_rng(0).normal(0, 40, (9, 3))
    assert fit_rigid(points, transform(pose, points)) == pytest.approx(pose, abs=1e-6)
    assert invert(pose) @ pose == pytest.approx(np.eye(4), abs=1e-9)


def test_a_rigid_fit_never_mirrors():
    points = np.random.default_rng(0).normal(0, 40, (9, 3))
    assert np.linalg.det(fit_rigid(points, points * (-1, 1, 1))[:3, :3]) == pytest.approx(1)


def test_the_angle_between_poses():
    assert angle_between_deg(rotation(10), rotation(-25)) == pytest.approx(35)


@given(st.floats(-0.8, 0.8), st.floats(-0.8, 0.8))
def test_a_slanted_plane_is_drawn_in_perspective_and_hides_what_is_behind(dx, dy):
    y, x = np.mgrid[-300:301:600, -300:301:600].reshape(2, -1)
    near, far = np.column_stack([x, y, 600 + dx * x + dy * y]), np.column_stack([9 * x, 9 * y, 3000 + 0 * x])
    triangles = np.concatenate([grid_triangles(2, 2) + 4, grid_triangles(2, 2)])
    depth, owner = render(np.concatenate([near, far]), triangles, CAMERA, (30, 40))
    x, y, z = np.moveaxis(Frame(depth, CAMERA).points_mm(), -1, 0)
    assert z == pytest.approx(600 + dx * x + dy * y, abs=0.01)
    assert (owner >= 2).all()


def test_a_crop_keeps_its_points_in_place_and_blanks_the_background():
    depth = np.full((30, 40), 5000, np.uint16)
    depth[15, 22] = 30000
    frame = Frame(depth, CAMERA, unit_mm=0.1)
    crop = frame.crop_around(np.array([10.0, 0, 500]), 30)
    assert crop.points_mm()[0, 0] == pytest.approx(frame.points_mm()[8, 15])
    assert (crop.depth == 0).sum() == 1
    assert frame.depth[15, 22] == 30000


@pytest.mark.parametrize(
    ("depth", "unit_mm", "cause"),
    [
        (np.ones((4, 4), np.uint8), 1, "uint16 or float32"),
        (np.ones((0, 4), np.uint16), 1, "pixels"),
        (np.ones((4, 4), np.uint16), 0, "unit_mm"),
        (np.ones((4, 4), np.uint16), float("nan"), "unit_mm"),
    ],
)
def test_an_impossible_frame_is_refused_with_the_cause(depth, unit_mm, cause):
    with pytest.raises(InputError, match=cause):
        Frame(depth, CAMERA, unit_mm)
