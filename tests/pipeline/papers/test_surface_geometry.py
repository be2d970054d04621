import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthgate.frame import Camera, Frame
from depthgate.geometry.grid import REFERENCE_LANDMARKS_MM
from depthgate.geometry.rigid import compose, rotation, transform
from depthgate.papers.geometry.cleaning import clean, fill_holes
from depthgate.papers.geometry.curvature import Curvature, weighted_shape_index
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.geometry.patches import ADAPTIVE_CELLS, ADAPTIVE_MODELS, LANDMARK_PATCHES, REGIONS
from depthgate.papers.geometry.range_image import FACE
from depthgate.papers.registration.adaptive import NO_MODEL, select_model
from depthgate.papers.training.average import procrustes, warp

Y, X = np.mgrid[-20:20.1:0.5, -20:20.1:0.5]
INNER = np.s_[3:-3, 3:-3]


@pytest.mark.parametrize(
    ("z", "minimum", "maximum", "index"),
    [
        (-np.sqrt(50**2 - X**2 - Y**2), -0.02, -0.02, 1.0),
        (np.sqrt(50**2 - X**2 - Y**2), 0.02, 0.02, 0.0),
        (-np.sqrt(40**2 - (0.6 * X + 0.8 * Y) ** 2), -0.025, 0.0, 0.75),
        (np.sqrt(40**2 - X**2), 0.0, 0.025, 0.25),
    ],
    ids=["cap", "cup", "slanted ridge", "rut"],
)
def test_curvatures_of_known_shapes_hold_everywhere(z, minimum, maximum, index):
    found = Curvature.of(z, 0.5)
    np.testing.assert_allclose(found.minimum[INNER], minimum, atol=1e-4)
    np.testing.assert_allclose(found.maximum[INNER], maximum, atol=1e-4)
    np.testing.assert_allclose(found.gaussian[INNER], minimum * maximum, atol=1e-5)
    np.testing.assert_allclose(found.shape_index[INNER], index, atol=2e-3)
    np.testing.assert_allclose(found.curvedness[INNER], np.hypot(minimum, maximum) / 2**0.5, atol=1e-4)


def test_a_saddle_is_half_way():
    found = Curvature.of((X**2 - Y**2) / 100, 0.5)
    assert (found.shape_index[40, 40], found.gaussian[40, 40]) == pytest.approx((0.5, -(0.02**2)))


def test_the_weighted_shape_index_keeps_only_what_is_convex():
    dome = np.sqrt(50**2 - X**2 - Y**2).astype(np.float32)
    assert weighted_shape_index(-dome, 0.5, 1)[40, 40] == pytest.approx(0.02, rel=0.02)
    assert weighted_shape_index(dome, 0.5, 1)[40, 40] == 0


def test_cleaning_removes_spikes_and_pinholes_but_keeps_a_step():
    depth = np.full((40, 40), 600, np.uint16)
    depth[:, 20:], depth[10, 10], depth[30, 10] = 700, 560, 0
    cleaned = clean(Frame(depth, Camera(400, 400, 20, 20)), 600).depth
    np.testing.assert_allclose(cleaned, np.where(np.arange(40) < 20, 600, 700) + np.zeros((40, 1)), atol=0.01)


def test_a_hole_is_filled_and_a_shadow_is_not():
    z = np.zeros((20, 20), np.float32)
    z[:, 12:], z[:, 11], z[5:7, 4:6] = 80, np.nan, np.nan
    filled = fill_holes(z)
    assert (filled[:, :11] == 0).all()
    assert np.isnan(filled[:, 11]).all()


def test_resampling_undoes_a_pose():
    y, x = np.mgrid[-120:120:1.5, -120:120:1.5]
    pose = compose(rotation(20, -10, 5), (30, -20, 800))
    z = FACE.resample(transform(pose, np.dstack([x, y, x**2 / 300 + y / 10])), pose)
    cells = FACE.points_mm(z)
    np.testing.assert_allclose(z, cells[..., 0] ** 2 / 300 + cells[..., 1] / 10, atol=0.02)


@given(st.integers(0, 1000))
def test_gappy_pca_recovers_a_vector_of_its_subspace(seed):
    rng = np.random.default_rng(seed)
    pca = GappyPca(rng.normal(size=40), np.linalg.qr(rng.normal(size=(40, 5)))[0], np.zeros(5))
    whole = pca.mean + pca.basis @ rng.normal(size=5)
    gapped = np.where(rng.permutation(40) < 20, np.nan, whole)
    np.testing.assert_allclose(pca.reconstruct(gapped), whole, atol=1e-8)
    noisy = gapped + rng.normal(size=40)
    assert (pca.complete(noisy) == noisy).sum() == 20


def test_gappy_pca_learns_from_rows_with_gaps():
    rng = np.random.default_rng(0)
    rows = 10 * rng.normal(size=(200, 3)) @ rng.normal(size=(3, 60))
    pca = GappyPca.fit(np.where(rng.random(rows.shape) < 0.05, np.nan, rows), 3, 0.1)
    assert np.abs(pca.complete(np.where(np.arange(60) < 30, np.nan, rows[0])) - rows[0]).mean() < 0.1 * rows.std()


def test_procrustes_removes_pose_and_the_spline_meets_its_landmarks():
    moved = [transform(compose(rotation(a, -a, a / 2), (a, 5, 900)), REFERENCE_LANDMARKS_MM) for a in (-30, 0, 25)]
    np.testing.assert_allclose(procrustes(np.array(moved)), [REFERENCE_LANDMARKS_MM] * 3, atol=1e-8)
    source = REFERENCE_LANDMARKS_MM + np.random.default_rng(0).normal(0, 3, (16, 3))
    np.testing.assert_allclose(warp(source[None], source, REFERENCE_LANDMARKS_MM)[0], REFERENCE_LANDMARKS_MM, atol=1e-6)


def test_the_layouts_have_the_thesis_counts_and_are_symmetrical():
    for masks, count in ((REGIONS, 40), (ADAPTIVE_CELLS, 17)):
        assert len({mask.tobytes() for mask in masks}) == count
        assert {mask.tobytes() for mask in masks} == {mask[:, ::-1].tobytes() for mask in masks}


@pytest.mark.parametrize(
    ("invalid", "expected"),
    [
        ((), ("nose", "eye left", "eye right", "mouth")),
        (("nose", "nose lower", "nose left", "nose right", "mouth"), ("nose upper", "eye left", "eye right")),
        (("nose", "nose right", "nose upper", "eye right"), ("nose left", "eye left", "mouth")),
        (tuple(LANDMARK_PATCHES), None),
    ],
)
def test_the_largest_valid_model_is_selected(invalid, expected):
    chosen = select_model(np.array([-0.1 if name in invalid else 0.1 for name in LANDMARK_PATCHES]))
    assert chosen == (NO_MODEL if expected is None else ADAPTIVE_MODELS.index(expected))
