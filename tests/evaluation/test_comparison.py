import numpy as np
import pytest
from scipy.stats import binomtest

from depthgate_evaluation.comparison import holm, least_people, paired_test

PEOPLE = np.repeat(np.arange(40), 10)


def runs(rng, gain):
    """Two methods' hits. Each suits some people more than others, so one person's probes are far from independent."""
    ease = rng.normal(1, 1, 40) + rng.normal(0, 1, (2, 40)) + [[gain], [0]]
    return ease[:, PEOPLE] + rng.normal(0, 0.7, (2, len(PEOPLE))) > 0


def test_a_known_difference_is_found():
    rng = np.random.default_rng(0)
    tests = [paired_test(*runs(rng, 1.5), PEOPLE) for _ in range(10)]
    assert all(test["p_value"] < 0.05 and test["interval"][0] > 0 for test in tests)


def test_equal_methods_differ_only_by_chance_where_a_test_by_probe_is_fooled():
    rng = np.random.default_rng(1)
    pairs = [runs(rng, 0) for _ in range(40)]
    by_person = [paired_test(a, b, PEOPLE)["p_value"] < 0.05 for a, b in pairs]
    by_probe = [binomtest(int((a & ~b).sum()), int((a ^ b).sum())).pvalue < 0.05 for a, b in pairs]
    assert sum(by_person) <= 4 < 8 <= sum(by_probe)


def test_few_people_get_the_exact_chance():
    people = np.repeat(np.arange(6), 50)
    assert paired_test(people >= 0, people < 0, people)["p_value"] == pytest.approx(2 / 2**6)
    assert paired_test(people == 0, people < 0, people)["p_value"] == 1
    assert (least_people(2), least_people(3)) == (6, 7)


def test_holm():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
