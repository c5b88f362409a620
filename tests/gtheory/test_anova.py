from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bayespsych as bp
from tests import cases, reference
from tests.gtheory.studies import DESIGNS, long

X = [(1, 2, 1), (2, 2, 3), (3, 4, 3), (4, 3, 5), (5, 5, 4)]


@pytest.mark.parametrize("name", DESIGNS)
def test_components_and_table_match_r(name):
    expected, table = reference.expected(name), bp.classical.anova_table(reference.path(name), DESIGNS[name])
    np.testing.assert_allclose(table["variance"], expected["variance_components"]["anova"], rtol=0, atol=1e-6)
    for column in ("df", "ss", "ms") if expected["balanced"] else ():
        np.testing.assert_allclose(table[column], expected["anova_table"][column], rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", DESIGNS)
def test_d_studies_match_r(name):
    for case in reference.expected(name)["d_studies"]:
        design = "(rater : person) x criterion" if case["nested_in_person"] else None
        ours = bp.classical.anova_dstudy(
            reference.path(name), DESIGNS[name], case["n"], fixed=case["fixed"], design=design
        )
        found = [
            ours["universe_variance"],
            ours["relative_sem"] ** 2,
            ours["absolute_sem"] ** 2,
            ours["g"],
            ours["phi"],
        ]
        keys = ["universe_variance", "relative_error", "absolute_error", "e_rho2", "phi"]
        np.testing.assert_allclose(found, [case["anova"][key] for key in keys], rtol=0, atol=1e-6)


def test_unequal_subtests_as_collected_give_the_published_coefficients():
    expected = reference.expected("g_rajaratnam")["d_studies"][0]["anova"]
    for n in (None, {}):
        ours = bp.classical.anova_dstudy(reference.path("g_rajaratnam"), DESIGNS["g_rajaratnam"], n)
        np.testing.assert_allclose([ours["g"], ours["phi"]], [expected["e_rho2"], expected["phi"]], atol=1e-6)


def test_intraclass_correlations_and_their_intervals_match_r():
    expected, ours = (
        reference.expected("g_shrout_fleiss")["icc"],
        bp.classical.icc(bp.datasets.load("shrout_fleiss")),
    )
    assert list(ours.index) == expected["type"]
    np.testing.assert_allclose(
        ours.T, [expected[key] for key in ("value", "lower_95", "upper_95")], atol=1e-6
    )


def test_g_is_alpha_for_person_by_item():
    assert float(bp.classical.anova_dstudy(long(X), "person x item")["g"]) == pytest.approx(
        0.892405, abs=1e-6
    )
    data = bp.datasets.load("lsat7")
    assert float(bp.classical.anova_dstudy(data, "person x item")["g"]) == pytest.approx(
        bp.classical.alpha(data)
    )


def test_a_negative_component_stays_negative():
    scores = long([(1, 2), (2, 1), (4, 5), (5, 4)])
    components = bp.classical.anova_components(scores, "person x item")
    assert components.to_dict() == pytest.approx({"person": 8 / 3, "item": -1 / 6, "residual": 2 / 3})
    assert float(bp.classical.anova_dstudy(scores, "person x item")["g"]) == pytest.approx(8 / 9)


@pytest.mark.parametrize(("factor", "shift"), [(1000, 0), (1, 10**6)])
def test_units_change_no_coefficient(factor, shift):
    moved = long(np.array(X) * factor + shift)
    assert float(bp.classical.anova_dstudy(moved, "person x item")["g"]) == pytest.approx(0.892405, abs=1e-6)


def test_anova_recovers_the_simulated_components_of_a_sparse_nested_design():
    design, n = "(lesson : person) x rater", {"person": 4000, "lesson": 3, "rater": 1500}
    variances = {"person": 1.0, "rater": 0.3, "lesson : person": 0.5, "person x rater": 0.2, "residual": 0.8}
    scores = bp.simulate.gstudy(design, n, variances, each={"rater": 3}, missing=0.2, seed=1)
    assert len(scores) == pytest.approx(0.8 * 36_000, rel=0.01)
    # The least certain is the person's, with an error of about 0.03.
    assert bp.classical.anova_components(scores, design).to_dict() == pytest.approx(variances, abs=0.09)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (0.1, 0.7), (1000, 1e6)])
def test_perfect_agreement_has_intraclass_correlations_of_one(unit, origin):
    scores = pd.read_csv(cases.path("perfect_agreement.csv"))
    scores["score"] = origin + unit * scores["score"]
    np.testing.assert_allclose(bp.classical.icc(scores), np.ones((6, 3)), rtol=1e-12)
    assert bp.classical.anova_components(scores, "person x rater").tolist()[1:] == [0, 0]
    assert float(bp.classical.anova_dstudy(scores, "person x rater")["phi"]) == 1
    with pytest.raises(bp.DataError, match="residual variance is zero"):
        bp.models.gstudy(scores, "person x rater")


@pytest.mark.filterwarnings("error")
def test_raters_who_differ_by_a_constant_are_consistent_but_do_not_agree():
    table = bp.classical.icc(long([(1, 2), (2, 3), (3, 4)]), "person x item")
    np.testing.assert_allclose(table.loc[["ICC3", "ICC3k"]], 1)
    assert table.loc["ICC2", "value"] == pytest.approx(1 / 1.5) and table.notna().all(axis=None)


@pytest.mark.filterwarnings("error")
@given(st.integers(2, 4).flatmap(lambda n: arrays(int, (n, 2), elements=st.integers(1, 3))))
@settings(max_examples=150)
def test_tiny_tables_give_ordered_limits_or_our_own_error(rows):
    with suppress(bp.ModelError, bp.DataError):
        assert 0 <= bp.classical.anova_dstudy(long(rows), "person x item")["g"] <= 1
    with suppress(bp.DataError):
        table = bp.classical.icc(long(rows), "person x item")
        assert ((table["lower"] <= table["upper"]) & (table["upper"] <= 1) & (table["value"] <= 1)).all()
