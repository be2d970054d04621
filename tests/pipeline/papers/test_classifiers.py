from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.stats import norm
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.matching import fisherfaces, fusion, score_normalisation
from depthgate.papers.matching.covariances import SPREAD, region_covariances, sigma_points
from depthgate.papers.matching.depth_difference import DepthDifference
from depthgate.papers.matching.fisherfaces import FaceSpace, Fisherfaces, learn_subspace
from depthgate.papers.matching.regions import Regions
from depthgate.papers.matching.supervectors import RELEVANCE, Background, Normaliser
from depthgate.papers.training.supervectors import fit_normaliser

CELLS, COMPONENTS = 600, 12
MASKS = np.array([np.arange(CELLS) < CELLS, np.arange(CELLS) < 400, np.arange(CELLS) >= 250])


@cache
def space():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    faces = (rng.normal(size=(30, COMPONENTS))[people] + rng.normal(0, 0.5, (150, COMPONENTS))) * np.linspace(9, 2, 12)
    basis = np.linalg.qr(rng.normal(size=(CELLS, COMPONENTS)))[0]
    pca = GappyPca(np.zeros(CELLS), basis.astype(np.float32), np.zeros(COMPONENTS))
    return FaceSpace(pca, (faces - faces.mean(axis=0)).astype(np.float32), people)


def draw(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=CELLS), rng.normal(size=(CELLS, 7)), rng.random(CELLS) < 0.6


def literal(w, lda, mask, probe, gallery):
    w_m = np.diag(mask) @ w
    w_perp = w_m @ np.linalg.inv(sqrtm(w_m.T @ w_m).real)  # 7.7
    y = lda.T @ (w_perp.T @ (mask * probe))  # 7.8
    big_y = lda.T @ (w_perp.T @ gallery)  # 7.9
    return [1 - y @ y_k / (np.linalg.norm(y) * np.linalg.norm(y_k)) for y_k in big_y.T]  # 7.10


@given(st.integers(0, 1000), st.sampled_from(["global", "regional", "masked"]))
def test_masked_projection_equals_equations_7_7_to_7_10(seed, training):
    probe, gallery, visible = draw(seed)
    found = Fisherfaces(space(), Regions(MASKS), training=training).distances(np.where(visible, probe, np.nan), gallery)
    for region, distances in zip(MASKS, found, strict=True):
        trained_on = {"global": MASKS[0], "regional": region, "masked": region & visible}[training]
        basis = space().pca.basis * trained_on[:, None]
        mix, lda = learn_subspace(space(), basis.T @ basis, (COMPONENTS, COMPONENTS))
        expected = literal(basis @ mix, lda, (region & visible).astype(float), probe, gallery)
        np.testing.assert_allclose(distances, expected, atol=1e-4)


def test_a_regional_subspace_is_scikit_learns_pca_and_lda_of_that_region(monkeypatch):
    monkeypatch.setattr(fisherfaces, "SHRINKAGE", 0.0)
    basis = space().pca.basis[MASKS[1]].astype(np.float64)
    faces = space().faces @ basis.T
    mix, lda = learn_subspace(space(), basis.T @ basis, (8, 3))
    theirs = LinearDiscriminantAnalysis(n_components=3).fit_transform(PCA(8).fit_transform(faces), space().people)
    for ours, expected in zip((faces @ basis @ mix @ lda).T, theirs.T, strict=True):
        assert abs(np.corrcoef(ours, expected)[0, 1]) > 0.99


def test_gappy_fisherfaces_match_a_face_of_the_subspace_exactly():
    gallery = space().pca.basis @ space().faces[::25].T
    probe = np.where(draw(0)[2], gallery[:, 2], np.nan)
    gappy, standard = (
        Fisherfaces(space(), Regions(MASKS[:1]), gaps).distances(probe, gallery)[0] for gaps in ("gappy", "standard")
    )
    assert gappy[2] < 1e-5 < standard[2]


@pytest.mark.parametrize("kind", ["fisherfaces", "depth"])
def test_a_small_motion_changes_no_distance(kind):
    probe, gallery, visible = draw(1)
    probe[~visible], motions = np.nan, np.random.default_rng(2).normal(0, 5, (CELLS, 6)).astype(np.float32)
    regions = Regions(MASKS)
    classifier = (
        DepthDifference(regions, motions) if kind == "depth" else Fisherfaces(space(), regions, motions=motions)
    )
    moved = classifier.distances(probe + motions @ np.ones(6), gallery)
    np.testing.assert_allclose(moved, classifier.distances(probe, gallery), atol=5e-3)


def test_depth_difference_is_equation_5_3_and_drops_a_hidden_region():
    probe, gallery, _ = draw(0)
    probe[260:] = np.nan
    found = DepthDifference(Regions(MASKS)).distances(probe, gallery)
    np.testing.assert_allclose(found, [np.abs(gallery[:260] - probe[:260, None]).mean(axis=0)] * 2)


def test_fusion_rules_on_a_worked_example():
    distances = np.array([[1, 2, 3, 5, 9], [4, 1, 4.2, 4.4, 5], [3, 4, 2.9, 8, 9]])
    np.testing.assert_allclose(fusion.confidence(distances), [1 / 2, 3 / 3.2, 0.1 / 1.1])
    np.testing.assert_allclose(np.exp(-3 * fusion.product(distances)), distances.prod(axis=0))
    np.testing.assert_allclose(np.exp(-fusion.modified_product(distances)), distances[1])
    assert -3 * fusion.total(distances)[0] == pytest.approx(3 / 4 + 0.1 / 6.1)
    assert fusion.committee(distances).tolist() == [1, 1, 1, 0, 0]
    assert np.argsort(-fusion.modified_committee(distances))[:3].tolist() == [1, 0, 2]


def test_region_covariances_equal_numpys_on_the_cells_with_a_reading():
    features = np.random.default_rng(0).normal(size=(5, 5, 3))
    features[1, 2] = np.nan
    means, covariances = region_covariances(features, 5, stride=2)
    known = features.reshape(-1, 3)[np.isfinite(features[..., 0]).ravel()]
    np.testing.assert_allclose(means, [known.mean(axis=0)])
    np.testing.assert_allclose(covariances, [np.cov(known.T)])


@given(st.integers(0, 1000), st.integers(2, 6))
def test_sigma_points_carry_the_mean_and_the_covariance(seed, size):
    rng = np.random.default_rng(seed)
    mean, covariance = rng.normal(size=size), np.cov(rng.normal(size=(size, 20)))
    points = sigma_points(mean[None], covariance[None]).reshape(2 * size + 1, size)
    np.testing.assert_allclose([points[0], points.mean(axis=0)], [mean, mean], atol=1e-12)
    np.testing.assert_allclose((points - mean).T @ (points - mean) / (2 * SPREAD), covariance, atol=1e-7)


def test_sigma_points_of_a_diagonal_covariance():
    points = sigma_points(np.array([[1.0, 2.0]]), np.array([np.diag([2.0, 8.0])]))
    np.testing.assert_allclose(points, [[1, 2, 3, 2, 1, 6, -1, 2, 1, -2]], atol=1e-6)


def test_map_adaptation_follows_reynolds():
    weights, means, deviations = np.array([0.3, 0.6, 0.1]), np.array([0.0, 2.0, 90.0]), np.array([1.0, 0.5, 1.0])
    background = Background(np.zeros(1), np.eye(1), weights, means[:, None], deviations[:, None] ** 2)
    points = np.array([[-0.5], [0.8], [1.4], [2.5], [3.0]])
    shares = weights * norm.pdf(points, means, deviations)
    shares = (shares / shares.sum(axis=1, keepdims=True))[:, :2]
    alpha = shares.sum(axis=0) / (shares.sum(axis=0) + RELEVANCE)
    expected = (1 - alpha) * means[:2] + alpha * (shares * points).sum(axis=0) / shares.sum(axis=0)
    np.testing.assert_allclose(background.supervector(background.statistics(points)), [*expected, 90], atol=1e-8)


def test_ranks_interpolate_between_quantiles():
    normaliser = Normaliser(np.array([[0.0] * 4, [1.0] * 4, [11.0] * 4]), np.empty(0), np.empty(0))
    np.testing.assert_allclose(normaliser.ranked(np.array([-5, 0.5, 6, 99])), [-0.5, -0.25, 0.25, 0.5])


def test_wccn_takes_away_what_varies_within_a_person():
    rng, people = np.random.default_rng(0), np.repeat(np.arange(20), 4)
    vectors = rng.normal(size=(20, 200))[people] + rng.normal(0, 3, (80, 1)) * rng.normal(size=200)
    normaliser, ranked = fit_normaliser(vectors + rng.normal(0, 0.2, vectors.shape), people)

    def hits(rows):
        alike = np.corrcoef(rows) - 2 * np.eye(len(rows))
        return (alike[people[:, None] == people].reshape(80, 4) > 0.5).sum()

    assert hits(normaliser.whitened(ranked)) > 1.5 * hits(ranked)


@pytest.mark.parametrize("enrolled", [1, 5, 100])
@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (2, 1.2), (7, 1.3)])
def test_strangers_stay_out_when_the_site_is_unlike_the_cohort(enrolled, shift, spread):
    draws = np.random.default_rng(0).normal(shift, spread, (1500, enrolled))
    admitted = sum(
        score_normalisation.SURFACES.judge(scores, 1).surprise.max() >= np.log(enrolled / 0.001) for scores in draws
    )
    assert admitted <= 2


def test_a_large_gallery_lowers_the_bar_and_a_sliver_of_face_never_reaches_it():
    others = np.random.default_rng(0).normal(size=99)
    judge = score_normalisation.SURFACES.judge
    assert judge(np.r_[8.0, others], 1).surprise[0] > np.log(100 / 0.001)
    assert max(judge(np.r_[8.0], 1).surprise[0], judge(np.r_[8.0], 1).attainable) < np.log(1000)
    assert not judge(np.r_[30.0, others], visible=0.2).surprise.any()
