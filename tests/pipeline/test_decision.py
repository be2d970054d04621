import numpy as np
import pytest

from depthgate.decision import decide
from depthgate.results import Outcome, Result
from depthgate.stages import Scores
from depthgate_evaluation.calibration import calibrate


def outcome(surprises, claim=None, attainable=np.inf):
    scores = Scores(np.array(surprises, float), np.array(surprises, float), attainable)
    result = decide(scores, [str(i) for i in range(len(surprises))], 0.001, claim)
    assert (result.person is not None) == (result.outcome == Outcome.MATCH)
    assert Result.from_dict(result.to_dict()) == result
    return result.outcome


@pytest.mark.parametrize("people", [1, 5, 200])
def test_strangers_pass_at_no_more_than_the_set_rate_whatever_the_gallery(people):
    names, draws = [""] * people, np.random.default_rng(0).exponential(size=(4000, people))
    accepted = [decide(Scores(row, row), names, 0.02).outcome == Outcome.MATCH for row in draws]
    assert 0.002 < np.mean(accepted) < 0.027


def test_the_outcomes():
    assert outcome([12, 1]) == Outcome.MATCH
    assert outcome([12, 10]) == Outcome.UNSURE
    assert outcome([6, 0]) == Outcome.UNSURE
    assert outcome([0, 0]) == Outcome.UNKNOWN
    assert outcome([0, 0], attainable=3) == Outcome.UNSURE
    assert outcome([np.nan, 0]) != Outcome.MATCH


def test_a_claim_is_one_chance_and_fails_if_the_face_is_clearly_someone_else():
    assert outcome([7.5] + [0] * 99, claim=0) == Outcome.MATCH
    assert outcome([7.5] + [0] * 99) != Outcome.MATCH
    assert outcome([8, 20], claim=0) != Outcome.MATCH


def test_unknown_needs_evidence_against_everyone_where_the_matcher_can_give_it():
    def with_mismatch(*mismatch):
        return decide(Scores(np.zeros(2), np.zeros(2), 30, np.array(mismatch)), ["a", "b"], 0.001).outcome

    assert with_mismatch(9, 9) == Outcome.UNKNOWN
    assert with_mismatch(9, 1) == Outcome.UNSURE


def test_a_stranger_has_one_chance_for_each_peer():
    surprise, names = np.array([9.0] + [0] * 99), [""] * 100
    assert decide(Scores(surprise, surprise), names, 0.001).outcome == Outcome.UNSURE
    assert decide(Scores(surprise, surprise, peers=np.full(100, 3)), names, 0.001).outcome == Outcome.MATCH


class Drawn:
    """Strangers' surprises are what they claim to be, plus a bias."""

    def __init__(self, bias):
        self.bias, self.rng = bias, np.random.default_rng(0)

    def index(self, templates):
        return np.array([template["who"] for template in templates])

    def score(self, evidence, index):
        drawn = self.rng.exponential(size=len(index)) + self.bias + 11 * (index == evidence["who"])
        return Scores(drawn, drawn)


@pytest.mark.parametrize("bias", [-2.5, 2.5])
def test_calibration_takes_out_a_bias_and_errs_towards_caution(bias):
    templates = {f"{i:02d}": {"who": i} for i in range(60)}
    found = calibrate(Drawn(bias), templates, list(templates.items()) * 10, 0.01)
    assert -bias - 2 < found.shift < -bias
    assert found.after.strangers.share <= 0.01
    assert found.before.strangers.share > 0.01 or found.after.genuine.share > found.before.genuine.share
