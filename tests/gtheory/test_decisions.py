import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayespsych as bp
from bayespsych.gtheory import dstudy, planning
from bayespsych.gtheory.allocation import Weights
from bayespsych.gtheory.decisions import as_allocated, intraclass, phi_at_cut
from tests import reference
from tests.gtheory.studies import covariance, small_studies

LESSONS = bp.Design("(lesson : teacher) x rater")
VARIANCES = {"teacher": 4.0, "rater": 1.0, "lesson": 3.0, "teacher x rater": 2.0, "residual": 6.0}


def lessons(n, **options):
    return dstudy(VARIANCES, LESSONS, n, target="teacher", **options)


@pytest.mark.parametrize(
    ("options", "universe", "relative", "absolute"),
    [
        ({}, 4, 1 + 1 + 1, 3.5),
        ({"fixed": "rater"}, 5, 2, 2),
        ({"fixed": ["lesson"]}, 5, 2, 2.5),
        ({"design": "(lesson x rater) : teacher"}, 4, 3.5, 3.5),
        ({"design": "rater : lesson : teacher"}, 4, 1 + 9 / 6, 2.5),
    ],
)
def test_three_lessons_and_two_raters_by_hand(options, universe, relative, absolute):
    result = lessons({"lesson": 3, "rater": 2}, **options)
    expected = [
        universe,
        relative**0.5,
        absolute**0.5,
        universe / (universe + relative),
        universe / (universe + absolute),
    ]
    np.testing.assert_allclose(result.to_dataarray(), expected)


def test_groups_that_hold_the_target_belong_to_the_universe():
    variances = {"school": 1, "item": 5, "person": 2, "school x item": 1, "residual": 3}
    result = dstudy(variances, "(person : school) x item", {"item": 4})
    np.testing.assert_allclose([result["universe_variance"], result["g"]], [3, 0.75])
    with pytest.raises(bp.ModelError, match="object of measurement"):
        dstudy(variances, "(person : school) x item", {"item": 4, "school": 9})


def test_lists_become_dims_in_the_order_given_and_sizes_may_be_fractional():
    result = lessons({"rater": [1, 1.5], "lesson": range(1, 4)})
    assert result["universe_variance"].dims == ("rater", "lesson")
    assert result["g"].sel(rater=1.5, lesson=2) == pytest.approx(4 / (4 + 3 / 2 + 2 / 1.5 + 6 / 3))


def test_phi_at_a_cut_is_phi_at_the_mean_and_rises_away_from_it():
    np.testing.assert_allclose(
        phi_at_cut(lessons({"lesson": 3, "rater": 2}), 10, [10, 12]), [4 / 7.5, 8 / 11.5]
    )


@given(small_studies(), st.integers(0, 99))
def test_errors_as_collected_are_the_variances_of_mean_scores_and_their_differences(allocation, seed):
    design, scores = allocation.design, allocation.ratings.facets
    if design.nesting["p"]:
        return
    variances = np.random.default_rng(seed).uniform(0, 2, len(design.terms))
    result = as_allocated(
        dict(zip(design.effects, variances, strict=True)), design, allocation.weights("p"), "p"
    )
    averaging = (scores["p"].to_numpy() == scores["p"].unique().to_numpy()[:, None]).astype(float)
    averaging /= averaging.sum(axis=1, keepdims=True)
    errors = (
        averaging @ covariance(scores, design, variances * [t != {"p"} for t in design.terms]) @ averaging.T
    )
    own, shared = np.diag(errors).mean(), errors[np.triu_indices(len(errors), 1)].mean()
    np.testing.assert_allclose(
        [result["absolute_sem"] ** 2, result["relative_sem"] ** 2], [own, own - shared]
    )
    assert result["phi"] <= result["g"]


def test_intraclass_correlations_of_the_anova_components_match_r():
    expected = reference.expected("g_shrout_fleiss")
    components = dict(
        zip(["person", "rater", "residual"], expected["variance_components"]["anova"], strict=True)
    )
    weights = Weights(own=[0.25, 1, 0.25], shared=[0.25, 0, 0])
    found = intraclass(components, bp.Design("rater x person"), weights, "person")
    np.testing.assert_allclose(
        found[expected["icc"]["type"]].to_dataarray(), expected["icc"]["value"], atol=1e-6
    )


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        ({"lesson": 0, "rater": 1}, {}, "above zero"),
        ({"lesson": np.nan, "rater": 1}, {}, "finite"),
        ({"lesson": "2", "rater": 1}, {}, "finite"),
        ({"lesson": [], "rater": 1}, {}, "finite"),
        ({"lessons": 2, "rater": 1}, {}, "Did you mean 'lesson'"),
        ({"lesson": 2}, {}, "needs a size for 'rater'"),
        ([2, 1], {}, "must map"),
        ({"lesson": range(1, 10**12), "rater": 1}, {}, "limit"),
        ({"lesson": range(1, 100), "rater": range(1, 100)}, {}, "limit is 2,500"),
        ({"lesson": 2, "rater": 1}, {"fixed": ["lesson", "rater"]}, "no error is left"),
        ({"lesson": 2, "rater": 1}, {"fixed": "teacher"}, "object of measurement"),
        (
            {"lesson": 2, "rater": 1},
            {"fixed": "rater", "design": "rater : lesson : teacher"},
            "cannot be fixed",
        ),
        ({"lesson": 2, "rater": 1}, {"design": "teacher x lesson x rater"}, "not less"),
        ({"lesson": 2, "rater": 1}, {"design": "lesson : teacher : rater"}, "nests the target"),
        ({"lesson": 2}, {"design": "lesson : teacher"}, "G study's facets"),
    ],
)
def test_a_plan_that_the_study_cannot_speak_to_is_refused(n, options, message):
    with pytest.raises(bp.ModelError, match=message):
        lessons(n, **options)


def search(n, cost=None, assurance=0.9, **goal):
    """Ten draws in which only the teachers' variance differs: 1 to 10."""
    draws = np.tile([0.0, 1, 3, 2, 6], (10, 1))
    draws[:, 0] = np.arange(1, 11)
    components = xr.DataArray(draws, {"effect": list(LESSONS.effects)}, ("draw", "effect"))
    priced = planning.pricing(cost, list(n), ["lesson", "rater"])
    return planning.cheapest(
        components, LESSONS, n, cost=priced, goal=goal, assurance=assurance, target="teacher"
    )


@pytest.mark.parametrize(
    "cost", [lambda rater, lesson: 7 * lesson + 2 * lesson * rater, {"lesson": 7, "rater x lesson": 2}]
)
@pytest.mark.parametrize(("assurance", "least_variance"), [(0.9, 2), (0.5, 6)])
def test_cheapest_equals_a_search_by_hand(cost, assurance, least_variance):
    sizes = range(1, 31)
    price, lesson, rater = min(
        (7 * a + 2 * a * b, a, b)
        for a in sizes
        for b in sizes
        if least_variance / (least_variance + 3 / a + 3 / b + 6 / a / b) >= 0.71
    )
    plan = search({"rater": sizes, "lesson": sizes}, cost, assurance, phi=0.71)
    assert (plan.n, plan.cost, plan.probability) == ({"rater": rater, "lesson": lesson}, price, assurance)


@pytest.mark.parametrize("g", [0.7, 0.99])
def test_cheapest_says_when_no_design_qualifies_and_names_the_closest(g):
    plan = search({"lesson": [1, 4, 2], "rater": 2}, g=g)
    assert not plan and plan.n is None
    assert repr(plan).startswith("No design") and "lesson = 4" in repr(plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "phi=0.8"),
        ({"phi": 80}, "between 0 and 1"),
        ({"phi": 0.8, "cost": lambda raters: 1}, "named after the facets"),
        ({"phi": 0.8, "cost": lambda rater: np.nan}, "finite"),
        ({"phi": 0.8, "cost": {"judge": 1}}, "Unknown facet"),
    ],
)
def test_a_bad_search_is_refused(options, message):
    with pytest.raises(bp.ModelError, match=message):
        search({"lesson": [1, 4], "rater": 2}, **options)
