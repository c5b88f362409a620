import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import bayespsych as bp
from tests import reference

NAN = np.nan
responses = bp.Responses.from_array


def assert_matches(data, expected, missing="listwise"):
    assert bp.classical.alpha(data, missing=missing) == pytest.approx(expected["alpha_raw"], abs=1e-6)
    standardized = bp.classical.alpha(data, missing=missing, standardized=True)
    assert standardized == pytest.approx(expected["alpha_std"], abs=1e-6)
    items = pd.DataFrame(expected["items"]).set_index("item")
    table = bp.classical.item_analysis(data, missing=missing)
    np.testing.assert_allclose(table.loc[items.index, items.columns], items, atol=1e-6, rtol=0)
    if missing == "listwise":
        assert bp.classical.sem(data) == pytest.approx(expected["sem"], abs=1e-6)
        assert bp.classical.alpha_interval(data) == pytest.approx(expected["alpha_feldt_95"], abs=1e-6)


@pytest.mark.parametrize("scale", "ACENO")
def test_bfi_scales_match_psych(bfi, scale):
    data, expected = bfi(scale), reference.expected("bfi")["ctt"][scale]
    assert_matches(data, expected["listwise"])
    assert_matches(data, expected["pairwise"], "pairwise")
    solution, expected = bp.classical.factor_analysis(data), expected["one_factor_ml_listwise"]
    assert bp.classical.omega(data) == pytest.approx(expected["omega_total_raw"], abs=1e-3)
    assert solution.omega_standardized == pytest.approx(expected["omega_total_std"], abs=1e-3)
    np.testing.assert_allclose(
        solution.items["standardized_loading"], expected["items"]["loading_std"], atol=1e-3
    )


def test_unreversed_scale_matches_psych(bfi):
    assert_matches(bfi("A", reverse=False), reference.expected("bfi")["ctt_A_not_reversed"])


def test_binary_sets_match_psych(sat12):
    aggression = bp.read_responses(reference.path("verbal_aggression"), items="S*").cut(1)
    for name, data in {
        "sat12": sat12,
        "lsat7": bp.datasets.load("lsat7"),
        "verbal_aggression": aggression,
    }.items():
        assert_matches(data, reference.expected(name)["ctt"]["listwise"])


def test_interitem_covariance_leaves_the_item_out(table_x):
    covariance = np.cov(table_x.T)
    table = bp.classical.item_analysis(responses(table_x))
    np.testing.assert_allclose(table["interitem_cov"], covariance[[1, 0, 0], [2, 2, 1]])


def test_constant_item_is_set_aside_by_name(table_x):
    data = responses(np.column_stack([table_x, np.full(5, 3)]))
    with pytest.warns(bp.MeasurementWarning, match="'item4'"):
        assert bp.classical.alpha(data) == pytest.approx(0.892405, abs=1e-6)


def test_declared_code_is_missing(table_x):
    table_x[-1, 0] = -99
    data = bp.read_responses(pd.DataFrame(table_x, columns=list("abc")), missing=[-99])
    assert bp.classical.alpha(data) == pytest.approx(0.857143, abs=1e-6)


def test_reversed_item_is_named_and_not_flipped(table_x):
    table_x[:, 2] = 6 - table_x[:, 2]
    with pytest.warns(bp.MeasurementWarning, match="reversed.*'item3'"):
        assert bp.classical.alpha(responses(table_x)) == pytest.approx(-0.9)


@pytest.mark.parametrize("missing", ["listwise", "pairwise"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1000, 0), (1, 1e6), (1e-9, 0), (0.5, 0)])
def test_units_and_empty_people_change_nothing(table_x, missing, scale, shift):
    data = responses(np.vstack([table_x * scale + shift, [NAN] * 3]))
    assert bp.classical.alpha(data, missing=missing) == pytest.approx(0.892405, abs=1e-6)


def test_impossible_pairwise_covariances_are_refused():
    data = responses([[1, 1], [5, 5], [3, NAN], [3, NAN], [NAN, 3], [NAN, 3]])
    with pytest.raises(bp.DataError, match=r"alpha would be 1\.5"):
        bp.classical.alpha(data, missing="pairwise")


def test_listwise_points_booklets_to_the_model():
    data = responses([[1, 2, NAN], [2, 3, NAN], [NAN, 1, 2], [NAN, 4, 3], [1, NAN, 1], [4, NAN, 5]])
    with pytest.raises(bp.DataError, match="fit_ctt"):
        bp.classical.alpha(data)


@pytest.mark.parametrize("scores", [[[1], [2], [3]], [[1, 2, 3]], [[1, 5], [2, 4], [3, 3]]])
def test_one_item_one_person_or_a_constant_total_is_refused(scores):
    with pytest.raises(bp.DataError):
        bp.classical.alpha(responses(scores))


@given(st.integers(2, 9), st.integers(0, 1000))
def test_mean_of_all_splits_is_alpha(items, seed):
    data = bp.simulate.questionnaire(30, [0.7] * items, seed=seed)
    assert bp.classical.random_splits(data).mean() == pytest.approx(bp.classical.alpha(data))


def test_equal_halves_give_rulons_coefficient():
    data = bp.simulate.questionnaire(50, [0.7] * 4, seed=1)
    x = data.scores.to_numpy()
    rulon = 1 - np.var(x @ [1, -1, -1, 1]) / np.var(x.sum(axis=1))
    assert bp.classical.split_half(data, ["q1", "q4"]) == pytest.approx(rulon)


def test_parallel_omega_is_alpha(table_x):
    assert bp.classical.factor_analysis(responses(table_x), "parallel").omega == pytest.approx(
        0.892405, abs=1e-5
    )


def test_full_information_loglik_is_the_normal_density():
    data = bp.simulate.questionnaire(60, [0.8, 0.7, 0.6, 0.5], missing=0.1, seed=2)
    solution = bp.classical.factor_analysis(data, missing="fiml")
    mean, loading, error = solution.items[["mean", "loading", "error_variance"]].to_numpy().T
    covariance = np.outer(loading, loading) + np.diag(error)
    expected = sum(
        multivariate_normal.logpdf(row[seen], mean[seen], covariance[np.ix_(seen, seen)])
        for row, seen in zip(data.scores.values, data.scores.notnull().values, strict=True)
    )
    assert solution.loglik == pytest.approx(expected)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_items_without_error_have_a_reliability_of_one(table_x):
    data = bp.Responses.from_array(table_x[:, :1] + np.arange(3))
    assert bp.classical.alpha_interval(data) == pytest.approx((1, 1))
    assert bp.classical.sem(data) == pytest.approx(0, abs=1e-6)
    with pytest.warns(bp.MeasurementWarning, match="no error variance"):
        assert bp.classical.omega(data) == 1
