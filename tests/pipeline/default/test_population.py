"""The population model, on identities drawn from Gaussians, where the right answers are known."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from depthgate.decision import decide, search_surprise
from depthgate.default.matching import identities
from depthgate.default.matching.gaussians import pack
from depthgate.default.matching.kinship import unevenness
from depthgate.default.matching.likelihood import IDENTITIES
from depthgate.default.matching.prior import Prior
from depthgate.default.training.prior import fit_prior
from depthgate.default.training.trials import Cell, Trial, margins
from depthgate.models import read_model

NOISE = np.linspace(0.02, 0.9, IDENTITIES, dtype=np.float32)


class Site:
    """People spread about one centre, mostly along a few directions of the site's own."""

    def __init__(self, seed, spread, habit=0.0):
        self.rng = rng = np.random.default_rng(seed)
        self.centre, self.spread = rng.normal(0, 1, IDENTITIES), spread
        self.habit = habit * rng.normal(0, 1, IDENTITIES)

    def person(self):
        return self.centre + self.rng.normal(0, self.spread**0.5, IDENTITIES)

    def view(self, person):
        return person + self.rng.normal(0, 0.6 * NOISE**0.5) + self.rng.normal() * self.habit

    def template(self, person, views=8):
        seen = np.array([self.view(person) for _ in range(views)], np.float32)
        unseen = NOISE / (2 + NOISE)
        departures = (seen - seen.mean(axis=0))[: views if views > 1 else 0].astype(np.float16)
        return {"mean": seen.mean(axis=0) * (1 - unseen), "covariance": pack(np.diag(unseen)), "views": departures}

    def evidence(self, person):
        return {"mean": self.view(person).astype(np.float32), "covariance": np.diag(NOISE), "totals": np.ones(2)}


def packaged_prior():
    return Prior.from_arrays(read_model("default").part("prior"))


def accepted(matcher, templates, probes, rate):
    index, names = matcher.index(templates), [str(place) for place in range(len(templates))]
    return [decide(matcher.score(probe, index), names, rate).person for probe in probes]


@pytest.mark.parametrize("people", [1, 5, 200])
@pytest.mark.parametrize("spread", [0.35, 1.0])
def test_strangers_keep_to_the_rate_and_the_enrolled_get_in(default_method, people, spread):
    site = Site(people, spread)
    enrolled = [site.person() for _ in range(people)]
    templates = [site.template(person) for person in enrolled]
    strangers = accepted(default_method.matcher, templates, (site.evidence(site.person()) for _ in range(400)), 0.02)
    assert sum(name is not None for name in strangers) <= binom.ppf(0.99, 400, 0.02)
    own = accepted(default_method.matcher, templates, map(site.evidence, enrolled), 0.001)
    assert np.mean([name == str(place) for place, name in enumerate(own)]) > 0.9


@pytest.mark.parametrize("few", [1, 3, 20])
def test_a_small_group_unlike_the_rest_does_not_let_its_strangers_in(default_method, few):
    most, minority = Site(1, 0.6), Site(2, 0.35)
    templates = [most.template(most.person()) for _ in range(200)]
    templates += [minority.template(minority.person()) for _ in range(few)]
    probes = (minority.evidence(minority.person()) for _ in range(300))
    assert sum(name is not None for name in accepted(default_method.matcher, templates, probes, 0.01)) <= 3


def test_how_one_person_varies_is_learned_from_the_others_views(default_method):
    matcher, site = default_method.matcher, Site(3, 0.15, habit=0.5)
    people = [site.person() for _ in range(100)]
    templates, probes = [site.template(person) for person in people], [site.evidence(person) for person in people]
    without = [template | {"views": template["views"][:0]} for template in templates]

    def worst(templates):
        index = matcher.index(templates)
        return np.quantile([search_surprise(matcher.score(probe, index), i) for i, probe in enumerate(probes)], 0.1)

    assert worst(templates) > worst(without) + math.log(100)


@given(st.permutations(range(30)), st.sampled_from([12, 1024]))
def test_the_model_depends_on_who_is_enrolled_now_and_on_nothing_else(default_method, order, sample):
    """So every worker has the same one, and an erased person leaves no trace in it."""
    matcher, site = default_method.matcher, Site(4, 0.5)
    templates = [site.template(site.person()) for _ in range(30)]
    probe = site.evidence(site.person())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(identities, "SAMPLE", sample)
        index, held = matcher.index([templates[i] for i in order[:15]]), list(order[:15])
        for i in order[15:]:
            matcher.score(probe, index)
            index.append(templates[i])
            held.append(i)
        for erased in range(20, 30):
            matcher.score(probe, index)
            index.withdraw(place := held.index(erased))
            held[place] = held[-1]
            held.pop()
        fresh = matcher.score(probe, matcher.index(templates[:20]))
        assert matcher.score(probe, index).surprise == pytest.approx(fresh.surprise[held], abs=1e-3)


def test_a_close_knit_few_within_the_others_spread_get_in_and_their_strangers_do_not(default_method):
    most, minority = Site(5, 0.8), Site(6, 0.1)
    minority.centre = most.person()
    own = [minority.person() for _ in range(10)]
    templates = [*map(minority.template, own), *(most.template(most.person()) for _ in range(200))]
    probes = (minority.evidence(minority.person()) for _ in range(300))
    assert sum(name is not None for name in accepted(default_method.matcher, templates, probes, 0.01)) <= 3
    names = accepted(default_method.matcher, templates, map(minority.evidence, own), 0.01)
    assert np.mean([name == str(place) for place, name in enumerate(names)]) >= 0.9


@pytest.mark.parametrize("unseen", [0.3, 0.9])
def test_a_probe_meets_its_template_however_far_that_was_drawn_to_the_training_mean(unseen):
    """With little noise, the gain must undo the drawing, or the unusual people of a site would be refused."""
    site = Site(7, 1.0)
    people = np.array([site.person() for _ in range(60)], np.float32)
    covariance, views = pack(unseen * np.eye(IDENTITIES)), np.zeros((0, IDENTITIES))
    prior = replace(packaged_prior(), template_noise=1e-3, most_varied=2)
    templates = [{"mean": (1 - unseen) * person, "covariance": covariance, "views": views} for person in people]
    group = identities.Identities(templates, prior, IDENTITIES).population.main
    mean, _ = group.as_template(people[0], np.eye(IDENTITIES, dtype=np.float32))
    assert mean / (1 - unseen) == pytest.approx(people[0], abs=0.15)


@given(st.integers(0, 99), st.sampled_from([8, 28, IDENTITIES]))
def test_the_angles_between_people_show_in_how_few_ways_they_differ(seed, ways):
    departures = np.random.default_rng(seed).standard_normal((100, IDENTITIES)) * (np.arange(IDENTITIES) < ways)
    assert unevenness(departures - departures.mean(axis=0)) == pytest.approx(IDENTITIES / ways - 1, rel=0.2, abs=0.15)


def test_fitting_the_prior_brings_a_lax_one_back_to_the_stranger_rate():
    site = Site(8, 0.3)

    def cell():
        people = [site.person() for _ in range(20)]
        visitors = [*enumerate(people), *((None, site.person()) for _ in range(1000))]
        return Cell([Trial([*map(site.template, people)], [(at, site.evidence(each)) for at, each in visitors])], 1000)

    def passing(prior):
        outcomes = unseen.outcomes(prior)
        return (margins(outcomes.genuine, prior) > 0).mean(), (margins(outcomes.strangers, prior) > 0).sum()

    lax, unseen = replace(packaged_prior(), offset=20.0), cell()
    assert passing(lax)[1] > 100
    enrolled, strangers = passing(fit_prior(lax, [cell()], lambda *_: None))
    assert enrolled > 0.9
    assert strangers <= binom.ppf(0.999, 1000, 0.002)
