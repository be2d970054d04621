"""The index of the enrolled, through changes and at large sizes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthgate import Recogniser
from depthgate.default.matching import identities
from depthgate.default.matching.identities import SEARCHED_WHOLE
from depthgate.template_index import TemplateIndex


@pytest.fixture(scope="module")
def seen(default_method, scan_of):
    """One person's template, and the evidence in another scan of them."""
    recogniser = Recogniser(default_method)
    probe = recogniser.observe(scan_of(0, 1).frame)
    return recogniser.prepare([scan_of(0).frame]).template, default_method.matcher.describe(probe)


def others(template, count):
    means = np.random.default_rng(0).standard_normal((count, len(template["mean"])), np.float32)
    return [
        template | {"mean": mean, "covariance": template["covariance"] * (1 + n % 3 / 4)}
        for n, mean in enumerate(means)
    ]


@given(st.sampled_from([1, 3, 130]), st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=12))
def test_scores_depend_on_who_is_enrolled_and_not_on_how_they_came_to_be(default_method, seen, first, changes):
    (template, evidence), matcher = seen, default_method.matcher
    spare, amended, fresh = others(template, first + len(changes)), TemplateIndex(matcher), TemplateIndex(matcher)
    for number in range(first):
        amended.put(str(number), spare.pop())
    index = amended.index()
    for number, stays in changes:
        amended.put(str(number), spare.pop()) if stays else amended.remove(str(number))
    amended.put("right", template)
    for person, each in amended.items():
        fresh.put(person, each)

    one, other = (matcher.score(evidence, each.index()) for each in (amended, fresh))
    order = [amended.places[person] for person in fresh.people]
    assert amended.index() is index and sorted(amended.people) == fresh.people
    assert one.values[order] == pytest.approx(other.values, abs=0.01)
    assert one.surprise[order] == pytest.approx(other.surprise, abs=0.01)


def test_a_removed_identity_is_gone_from_the_index(default_method, seen):
    index = default_method.matcher.index([*others(seen[0], 2), seen[0]])
    held = index.means
    index.withdraw(2)
    assert len(index.means) == 2 and not held[2].any()


def test_a_gallery_too_large_to_search_whole_gives_the_same_best_person(default_method, seen, scan_of, monkeypatch):
    recogniser, (template, evidence) = Recogniser(default_method), seen
    crowd = others(template, 2 * SEARCHED_WHOLE)
    recogniser.update({str(number): each for number, each in enumerate(crowd)})
    frame, matcher = scan_of(0, 1).frame, default_method.matcher
    assert recogniser.identify(frame).person is None
    recogniser.update({"right": template})
    best = recogniser.identify(frame).candidates[0]
    monkeypatch.setattr(identities, "SEARCHED_WHOLE", 3 * SEARCHED_WHOLE)
    exhaustive = matcher.score(evidence, recogniser.templates.index()).values.max()
    assert (best.person, best.score) == ("right", pytest.approx(exhaustive, abs=0.01))
