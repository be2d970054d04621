import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import f_oneway
from sklearn.mixture import GaussianMixture

from depthgate.geometry.grid import GRID_X_MM, GRID_Y_MM, OUTLINE
from depthgate.models import read_model
from depthgate.papers.occlusion.agreement import mask_agreement
from depthgate.papers.occlusion.graph_cut import NEIGHBOURS, minimum_cut
from depthgate.papers.occlusion.mixtures import MIN_VARIANCE_MM2, fit_mixtures
from depthgate.papers.thesis import detectors
from depthgate.papers.training.factorial import analyse_variance, best_setting


@given(st.integers(0, 10_000), st.sampled_from([(3, 3), (2, 5), (3, 4), (1, 6)]))
def test_the_cut_equals_brute_force(seed, shape):
    rng = np.random.default_rng(seed)
    to_occluder, to_face, links = rng.random(shape), rng.random(shape), rng.random((4, *shape)) * rng.random() / 2
    labels = np.array(list(itertools.product([False, True], repeat=shape[0] * shape[1]))).reshape(-1, *shape)
    energies = np.where(labels, to_face, to_occluder).sum(axis=(1, 2))
    for (down, right), weights in zip(NEIGHBOURS, links, strict=True):
        for r, c in np.ndindex(shape):
            if r + down < shape[0] and 0 <= c + right < shape[1]:
                energies += weights[r, c] * (labels[:, r, c] != labels[:, r + down, c + right])
    assert (minimum_cut(to_occluder, to_face, links) == labels[energies.argmin()]).all()


def test_pixelwise_em_agrees_with_scikit_learn_and_passes_over_gaps():
    rng = np.random.default_rng(0)
    depths = (rng.choice([-12, 0, 15], (900, 2)) + rng.normal(0, 1.5, (900, 2))).astype(np.float32)
    depths[:100, 1] = np.nan
    ours = fit_mixtures(depths)
    for cell, column in enumerate(depths.T):
        theirs = GaussianMixture(3, reg_covar=MIN_VARIANCE_MM2, random_state=0).fit(column[np.isfinite(column), None])
        order = theirs.means_.ravel().argsort()
        expected = [a.ravel()[order] for a in (theirs.weights_, theirs.means_, theirs.covariances_)]
        np.testing.assert_allclose(ours[..., cell], expected, atol=0.02)


@pytest.mark.parametrize("name", ["graph-cut-learned", "graph-cut-twice", "graph-cut", "gmm", "difference"])
def test_a_detector_finds_a_plate_and_leaves_the_face(name):
    model = read_model("thesis")
    detector, face = detectors(model)[name], model.part("cut")["mean_mm"]
    plate = OUTLINE & (GRID_X_MM < -10) & (GRID_Y_MM < 20)
    assert not detector.covered(face).any()
    assert mask_agreement(detector.covered(np.where(plate, np.float32(-45), face)), plate)[2] > 0.95


def test_analysis_of_variance_agrees_with_scipy_on_one_factor():
    responses = np.random.default_rng(0).normal(size=(4, 12)) + np.arange(4)[:, None] * 0.3
    assert analyse_variance(responses)[(0,)] == pytest.approx(f_oneway(*responses).pvalue)


def test_the_search_finds_the_peak_and_leaves_an_idle_factor_alone():
    levels = ((2, 3, 5, 8, 12), (3, 5, 7), (0.1, 0.5, 2, 9))
    a, _, c = np.log(np.meshgrid(*levels, indexing="ij"))
    noise = np.random.default_rng(1).normal(0, 0.1, (5, 1, 4, 10))
    responses = noise - ((a - np.log(4)) ** 2 + (c - np.log(1.5)) ** 2 / 4)[..., None]
    assert best_setting(levels, responses) == pytest.approx((4, 5, 1.5), rel=0.08)
