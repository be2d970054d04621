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
    assert [rates.accepted_at(share) for share in (0.001, 0.01, 0.015, 0.02)] == [None, 0.5, 0.5, 0.75]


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
    trials |= {"decision_score": trials["scores"].max(axis=1), "stranger_decision_score": trials["stranger_score"]}
    people, conditions = np.array([*"aabbc"]), np.array([*"xyxyx"])
    summary = Results(people, conditions, np.full((5, 5), np.nan), np.array([*"ab"]), trials).summary()
    assert (summary["probes"], summary["probes_not_enrolled"], summary["cmc"]) == (5, 1, [0.5, 0.75])
    assert (summary["rank1"], summary["misses"], summary["stranger_searches"]) == (0.5, 2, 4)
    assert summary["decisions"] == {
        "genuine_accepted": 0.25,
        "misidentified": 0,
        "strangers": 4,
        "strangers_accepted": 1,
    }


def results_of(probes, people, rng):
    """A matcher whose scores drift from probe to probe, under a rule that corrects for that."""
    owners, drift = np.arange(probes) % people, rng.normal(0, 5, probes)
    scores = rng.normal(0, 1, (probes, people)) + drift[:, None]
    others = np.where(owners[:, None] == np.arange(people), -np.inf, scores).max(axis=1)
    scores[np.arange(probes), owners] += 6
    decision, stranger = scores.max(axis=1) - drift, others - drift
    trials = {
        "scores": scores,
        "decision_score": decision,
        "accepted": np.where(decision > 5, scores.argmax(axis=1), -1),
    }
    trials |= {"stranger_score": others, "stranger_decision_score": stranger, "stranger_accepted": np.full(probes, -1)}
    names = np.arange(people).astype(str)
    return Results(names[owners], np.full(probes, ""), np.full((probes, 5), np.nan), names, trials)


@pytest.mark.parametrize(("probes", "people", "identified", "verified"), [
    (32, 12, False, False), (99, 11, False, False), (100, 10, True, False),
    (50, 21, False, True), (100, 11, True, True),
])  # fmt: skip
def test_a_rate_is_null_without_the_trials_to_measure_it(probes, people, identified, verified):
    summary = results_of(probes, people, np.random.default_rng(0)).summary()
    assert [summary[key] is not None for key in ("dir_at_1pct_fpir", "dir_interval")] == [identified] * 2
    assert [summary[key] is not None for key in ("vr_at_0.1pct_far", "vr_interval")] == [verified] * 2


@given(st.integers(0, 10_000))
def test_the_best_case_is_never_below_what_the_rule_accepts(seed):
    summary = results_of(200, 10, np.random.default_rng(seed)).summary()
    assert summary["rank1"] >= summary["dir_at_1pct_fpir"] >= summary["decisions"]["genuine_accepted"] > 0.6
