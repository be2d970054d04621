import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyeer.eer_stats import calculate_roc, get_eer_values
from scipy.stats import binomtest

from depthgate.papers.occlusion.agreement import mask_agreement
from depthgate_evaluation.rates import Tradeoff, interval
from depthgate_evaluation.results import Results


@given(st.integers(0, 10_000), st.sampled_from([1, 9]), st.floats(0.5, 6))
def test_the_equal_error_rate_and_the_curve_equal_pyeers(seed, decimals, gap):
    rng = np.random.default_rng(seed)
    genuine, impostor = rng.normal(gap, 1, 60).round(decimals), rng.normal(0, 1, 400).round(decimals)
    thresholds, fmr, fnmr = calculate_roc(genuine, impostor)
    ours = Tradeoff.of(genuine, impostor)
    np.testing.assert_allclose(ours.errors(thresholds), (fmr, fnmr))
    assert ours.equal_error_rate() == pytest.approx(get_eer_values(fmr, fnmr)[3])


def test_an_operating_point_never_admits_more_than_asked():
    rates = Tradeoff.of(np.array([98.0, 98.5, 99.5, -np.inf]), np.arange(100.0))
    assert [rates.accepted_at(share) for share in (0.001, 0.01, 0.02)] == [0.25, 0.5, 0.75]


def test_the_interval_is_wilsons_and_widens_when_failures_cluster():
    hits = np.arange(200) >= 40
    wilson = binomtest(160, 200).proportion_ci(method="wilson")
    assert interval(hits, np.arange(200)) == pytest.approx(tuple(wilson), abs=1e-3)
    assert np.ptp(interval(hits, np.arange(200) // 20)) > 3 * np.ptp(tuple(wilson))


def test_mask_agreement():
    cells = np.arange(200)
    assert mask_agreement(cells < 50, (cells >= 10) & (cells < 110)) == pytest.approx((0.8, 0.4, 0.64 / 1.2))
    assert np.isnan(mask_agreement(cells < 50, cells < 0)).all()


def test_failures_and_ties_are_misses_and_people_not_enrolled_are_only_strangers():
    lost = -np.inf
    trials = {
        "scores": np.array([[9, 1], [2, 2], [lost, lost], [1, 3], [4, 0]], np.float32),
        "stranger_score": np.array([1, 2, lost, 1, 4], np.float32),
        "accepted": np.array([0, -1, -1, -1, 0]),
        "stranger_accepted": np.array([-1, -1, -1, -1, 0]),
    }
    people, conditions = np.array([*"aabbc"]), np.array([*"xyxyx"])
    summary = Results(people, conditions, np.full((5, 5), np.nan), np.array([*"ab"]), trials).summary()
    assert (summary["probes"], summary["probes_not_enrolled"], summary["cmc"]) == (5, 1, [0.5, 0.75])
    assert (summary["rank1"], summary["dir_at_1pct_fpir"]) == (0.5, 0.25)
    assert summary["decisions"] == {
        "genuine_accepted": 0.25,
        "misidentified": 0,
        "strangers": 4,
        "strangers_accepted": 1,
    }
