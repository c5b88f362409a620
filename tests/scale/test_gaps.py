import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import bayespsych as bp
from tests import reference

pytestmark = pytest.mark.filterwarnings("ignore:Left out|There are only|The groups' scores do not overlap")

RNG = np.random.default_rng(7)
A, B = RNG.normal(0.5, 1, 300), RNG.normal(0, 1, 200)


@pytest.mark.parametrize(
    ("name", "key", "score", "group", "first", "second"),
    [
        ("star", "gap_math_g3_white_minus_black", "math_g3", "ethnicity", "W", "B"),
        ("star", "gap_math_g3_no_free_lunch_minus_free_lunch", "math_g3", "free_lunch", 0, 1),
        ("chem97", "gap_score_female_minus_male", "score", "gender", "F", "M"),
    ],
)
def test_gaps_match_r(name, key, score, group, first, second):
    table, expected = pd.read_csv(reference.path(name)), reference.expected(name)[key]
    a, b = (table.loc[table[group] == label, score] for label in (first, second))
    wanted = [expected[k] for k in ("d_equal_weights", "d_pooled_by_n", "auc", "v")]
    np.testing.assert_allclose(bp.classical.gap(a, b), wanted, atol=1e-6, rtol=0)
    draws = bp.gap(a, b, draws=400, seed=1)
    posterior = bp.summarize(draws)
    assert draws.attrs["n"] == expected["n"]
    # The Monte Carlo error of a median of 400 draws is 0.06 SD.
    assert (abs(posterior["median"] - np.delete(wanted, 1)) < 0.25 * posterior["sd"]).all()
    assert bp.pliability("gap", a, b, draws=1).estimate.sel(c=0) == pytest.approx(wanted[0], abs=1e-6)


scores = st.lists(st.integers(-8, 8), min_size=3, max_size=25).filter(lambda x: len(set(x)) > 1)


@given(scores, scores, st.lists(st.floats(0.01, 100), min_size=17, max_size=17))
def test_p_and_v_never_change_under_a_monotone_transformation(a, b, steps):
    moved = [np.cumsum(steps)[np.add(x, 8)] for x in (a, b)]
    before, after = (bp.gap(*pair, missing=[], draws=20, seed=1) for pair in ((a, b), moved))
    before_point, after_point = (bp.classical.gap(*pair, missing=[]) for pair in ((a, b), moved))
    for name in ("p_superior", "v"):
        np.testing.assert_array_equal(before[name], after[name])
        assert before_point[name] == after_point[name]


@given(scores, scores)
def test_p_is_the_share_of_pairs_and_the_difference_of_mean_ranks(a, b):
    p, ranks = bp.classical.gap(a, b)["p_superior"], pd.Series(a + b).rank()
    assert p == pytest.approx((np.sign(np.subtract.outer(a, b)).mean() + 1) / 2)
    assert p == pytest.approx((ranks[: len(a)].mean() - ranks[len(a) :].mean()) / len(ranks) + 0.5)


@pytest.mark.parametrize("n", [200, 5000])
def test_the_sd_of_d_is_its_standard_error(n):
    quantiles = norm.ppf((np.arange(n) + 0.5) / n)
    table = bp.summarize(bp.gap(quantiles + 0.5, quantiles, seed=1))
    assert table.loc["d", "sd"] == pytest.approx(np.sqrt(2 / n + 0.5**2 / (4 * n)), rel=0.06)
    assert table.loc["v", "median"] == pytest.approx(0.5, abs=0.1 * table.loc["v", "sd"])


def test_d_is_not_inflated_in_a_small_sample():
    x = norm.ppf((np.arange(6) + 0.5) / 6)
    draws = bp.gap(x + 2 * x.std(ddof=1), x, seed=1)["d"]
    assert abs(draws.median() - 2) < 0.25 * draws.std()


def test_copies_of_people_in_clusters_add_no_information():
    clusters = [np.repeat(np.arange(300), 9), 300 + np.repeat(np.arange(200), 9)]
    copied = bp.gap(np.repeat(A, 9), np.repeat(B, 9), cluster=clusters, seed=1)
    assert float(copied["d"].std()) == pytest.approx(float(bp.gap(A, B, seed=2)["d"].std()), rel=0.08)


def test_a_cluster_that_holds_both_groups_has_one_weight():
    table = pd.DataFrame({"score": np.r_[A, A], "school": np.tile(np.arange(300) % 30, 2)})
    draws = bp.gap(table["score"][:300], table["score"][300:], cluster=table["school"][::-1], seed=1)
    np.testing.assert_allclose(draws["d"], 0, atol=1e-12)


def test_units_change_nothing_and_a_seed_is_recorded():
    first = bp.gap(A, B, draws=50)
    again = bp.gap(1000 * A + 1e9, 1000 * B + 1e9, draws=50, seed=first.attrs["seed"])
    np.testing.assert_allclose(first.to_dataarray(), again.to_dataarray(), atol=1e-7)


def test_plausible_values_follow_rubins_rule():
    shifts = np.array([-0.2, -0.1, 0.0, 0.1, 0.2])
    a, b = pd.DataFrame(A[:, None] + shifts).add_prefix("pv"), pd.DataFrame({f"pv{k}": B for k in range(5)})
    between = shifts.var(ddof=1) / ((A.var(ddof=1) + B.var(ddof=1)) / 2)
    within = float(bp.gap(A, B, seed=1)["d"].var())
    assert float(bp.gap(a, b, seed=1)["d"].var()) == pytest.approx(within + (1 + 1 / 5) * between, rel=0.1)


def test_percent_above_counts_those_at_the_cut_and_depends_on_it():
    draws = bp.scale.percent_above([1, 2, 3, 4] * 100, [1, 1, 2, 3] * 100, seed=1).mean(["chain", "draw"])
    assert draws["cut"].values.tolist() == [2, 3, 4]
    np.testing.assert_allclose(draws["percent_a"], [75, 50, 25], atol=0.2)
    z = norm.ppf((np.arange(1000) + 0.5) / 1000)
    cuts = np.array([-2.0, 0.0, 1.0])
    found = bp.scale.percent_above(z + 0.5, z - 0.5, cuts, seed=1)["gap"].mean(["chain", "draw"])
    np.testing.assert_allclose(found, 100 * (norm.cdf(cuts + 0.5) - norm.cdf(cuts - 0.5)), atol=0.3)


def test_dominance_holds_for_a_shift_and_fails_where_distributions_cross():
    shifted = bp.scale.dominance(B, B + 1, names=("old", "new"), seed=1)
    assert (shifted.holds, shifted.higher, shifted.shortfall) == (True, "new", 0)
    # With two scores, dominance is a higher pass rate.
    passes = bp.scale.dominance([0] * 190 + [1] * 210, [0] * 210 + [1] * 190, seed=1)
    assert passes.probability == pytest.approx(norm.cdf(0.05 / np.sqrt(2 * 0.25 / 400)), abs=0.02)
    crossing = bp.scale.dominance([0] * 20 + [3] * 80, [1] * 50 + [2] * 50, seed=1)
    assert (crossing.holds, crossing.higher, crossing.probability, crossing.cut) == (
        False,
        "the first group",
        0,
        1,
    )
    assert crossing.shortfall == pytest.approx(20)
    assert not bp.scale.dominance(B, B, seed=1)


def test_eaps_are_refused_as_a_table_and_as_a_column():
    data = bp.simulate.irt(100, 8, seed=1)
    table, first = data.bank.score(data), np.arange(100) < 50
    for eaps in (table, table["theta"], 250 + 50 * table["theta"], pd.Series(A[:100], name="EAP_math")):
        with pytest.raises(bp.DataError, match=r"shrunk.*fit\.gap"):
            bp.gap(eaps[first], eaps[~first])
    unshrunk = data.bank.score(data, "wle")["theta"]
    assert bp.gap(unshrunk[first], unshrunk[~first], draws=5).attrs["n"] == [50, 50]
    with pytest.warns(bp.MeasurementWarning, match="holds EAPs"):
        bp.gap(pd.Series(A, name="theta"), B, draws=5)


def test_missing_scores_are_counted_and_codes_must_be_declared():
    with pytest.raises(bp.DataError, match=r"missing=\[-99\]"):
        bp.gap(np.r_[A, -99], B)
    with pytest.warns(bp.MeasurementWarning, match="Left out 2 of the 302"):
        draws = bp.gap(np.r_[A, -99, np.nan], B, missing=[-99], draws=20, seed=1)
    assert draws.attrs["missing"] == [2, 0]
    np.testing.assert_array_equal(draws["d"], bp.gap(A, B, draws=20, seed=1)["d"])
    assert bp.gap(np.r_[A, -99], B, missing=[], draws=5).attrs["n"] == [301, 200]


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        ([1.0], B, {}, "At least two"),
        ([], B, {}, "At least two"),
        (["high", 2, 3], B, {}, "'high'"),
        ([1, 2, np.inf], B, {}, "finite"),
        ([1, 1, 1], [2, 2, 2], {}, "do not vary"),
        (A.reshape(-1, 3), B, {}, "plausible=True"),
        (A, B, {"cluster": np.arange(500)}, "2 arrays"),
        (A, B, {"cluster": [np.arange(299), np.arange(200)]}, "299 rows"),
        (A, B, {"cluster": [np.zeros(300), np.arange(200)]}, "one cluster"),
        (A, B, {"cluster": [np.r_[np.nan, 1:300], np.arange(200)]}, "missing for 1"),
        (pd.Series(A), pd.Series(B), {"cluster": pd.Series(range(300))}, "share index labels"),
    ],
)
def test_unusable_scores_are_refused(a, b, options, message):
    with pytest.raises(bp.DataError, match=message):
        bp.gap(a, b, **options)


def test_a_group_typed_two_ways_is_refused_and_not_left_out():
    table = pd.DataFrame({"x": range(100, 140), "sex": ["Girls", "Boys"] * 19 + ["girls", "Boys"]})
    with pytest.raises(bp.DataError, match="girls"):
        bp.scale.study_gap(table, "x", "sex", groups=["Girls", "Boys"])
