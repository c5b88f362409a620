import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import brentq
from scipy.stats import norm

import bayespsych as bp
from bayespsych.irt import gaps
from bayespsych.irt.population import Population
from tests import reference

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

Z = norm.ppf((np.arange(20_000) + 0.5) / 20_000)


def lognormal_gap(c, mean_a, sd_a, mean_b, sd_b):
    levels = np.exp([c * mean_a + (c * sd_a) ** 2 / 2, c * mean_b + (c * sd_b) ** 2 / 2])
    variances = levels**2 * np.expm1([(c * sd_a) ** 2, (c * sd_b) ** 2])
    return np.sign(c) * (levels[0] - levels[1]) / np.sqrt(variances.mean())


def populations(means, sds):
    return [
        xr.DataArray(np.reshape(x, (1, 1, -1)), dims=["chain", "draw", "group"]).assign_coords(
            group=range(len(x))
        )
        for x in (means, sds)
    ]


def test_a_gap_of_one_becomes_893():
    for result in (
        bp.pliability(bp.gap, 250 + 50 * (Z + 0.5), 250 + 50 * (Z - 0.5), draws=5),
        gaps.pliability(Population.of(*populations([275.0, 225.0], [50.0, 50.0]))),
    ):
        np.testing.assert_allclose(result.estimate.sel(c=[-0.5, 0, 0.5]), [0.893, 1, 0.893], atol=1e-3)
        assert result.range == pytest.approx((0.893, 1), abs=1e-3)
        assert result.reversal is None
        assert "between 0.89 and 1.00" in result.sentence


def test_the_bend_that_reverses_a_change_in_gap_is_found():
    means, sds = np.array([0.4, -0.4, 0.45, -0.45]), np.array([1.1, 0.9, 0.85, 1.15])
    m, s = np.array([means, sds]) / np.sqrt((sds**2).mean())
    known = brentq(
        lambda c: lognormal_gap(c, m[2], s[2], m[3], s[3]) - lognormal_gap(c, m[0], s[0], m[1], s[1]), 0.01, 1
    )
    result = bp.pliability(
        "gap_change", *(mean + sd * Z for mean, sd in zip(means, sds, strict=True)), draws=50
    )
    assert result.reversal == pytest.approx(known, abs=0.01)
    assert not result.robust
    assert f"c = {known:.2f} changes its sign" in result.sentence
    assert gaps.pliability(Population.of(*populations(means, sds))).reversal == pytest.approx(known, abs=1e-5)


@pytest.mark.parametrize("known", [-0.31, 0.8])
def test_any_function_can_be_followed(known):
    # Bent normals have equal means where mean + c sd^2 / 2 is equal.
    a, b = np.sqrt(1.2) * Z, 0.2 * known + np.sqrt(0.8) * Z
    for statistic in (lambda x, y: x.mean() - y.mean(), lambda x, y: x.mean() > y.mean()):
        result = bp.pliability(statistic, a, b)
        assert result.reversal == pytest.approx(known, abs=0.01)
        assert result.robust == (abs(known) > 0.5)


def test_bent_normals_correlate_as_the_formula_says():
    x, noise = (grid.ravel() for grid in np.meshgrid(*[norm.ppf((np.arange(250) + 0.5) / 250)] * 2))
    result = bp.pliability("correlation", 10 * x, 500 + 0.6 * x + 0.8 * noise, draws=200, seed=1)
    assert result.estimate.sel(c=0.5) == pytest.approx(np.expm1(0.25 * 0.6) / np.expm1(0.25), abs=0.003)
    assert result.table().loc[0, "sd"] == pytest.approx((1 - 0.6**2) / 250, rel=0.15)


@pytest.mark.parametrize(
    ("name", "outcome", "prior", "unit"),
    [("star", "math_g3", "math_g2", "school"), ("chem97", "score", "gcse", "district")],
)
def test_regressions_and_residuals_match_r(name, outcome, prior, unit):
    table, expected = (
        pd.read_csv(reference.path(name)),
        pd.read_csv(reference.path(name, f"{unit}_residuals.csv")),
    )
    columns = table[outcome], table[prior]
    textbook = bp.classical.mean_residuals(*columns, by=table[unit])
    bent = bp.pliability("residuals", *columns, by=table[unit]).table()
    for found, column in ((textbook, "mean_residual"), (bent, "estimate")):
        assert list(found.index) == list(expected[unit])
        assert list(found["n"]) == list(expected["n"])
        np.testing.assert_allclose(found[column], expected["mean_residual"], atol=1e-6, rtol=0)
    slope = bp.pliability("regression", *columns, draws=5).estimate.sel(c=0)
    assert slope == pytest.approx(reference.expected(name)["ols"]["coefficients"][prior], abs=1e-6)


@pytest.fixture(scope="module")
def pupils():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"prior": rng.normal(50, 10, 1200), "arm": rng.choice(["control", "small"], 1200)})
    table["school"] = rng.choice([f"s{k}" for k in range(12)], 1200)
    return table.assign(score=0.7 * table["prior"] + 2 * (table["arm"] == "small") + rng.normal(0, 5, 1200))


def bent_by_hand(column, c):
    return column.std() * bp.bend((column - column.mean()) / column.std(), c)


def test_a_covariates_coefficient_is_that_of_least_squares_with_its_standard_error(pupils):
    result = bp.pliability(
        "regression",
        pupils["score"],
        pupils["prior"][::-1],
        covariates=pupils["arm"],
        term="arm_small",
        seed=1,
    )
    design = np.column_stack([np.ones(1200), bent_by_hand(pupils["prior"], 0.25), pupils["arm"] == "small"])
    coefficients, squares, *_ = np.linalg.lstsq(design, bent_by_hand(pupils["score"], 0.25))
    row = result.table().loc[0.25]
    assert row["estimate"] == pytest.approx(coefficients[2])
    assert row["sd"] == pytest.approx(
        np.sqrt(squares[0] / 1197 * np.linalg.inv(design.T @ design)[2, 2]), rel=0.06
    )


def test_residual_ranks_are_mean_percentile_ranks(pupils):
    result = bp.pliability("residual_ranks", pupils["score"], pupils["prior"], by=pupils["school"])
    y, x = (bent_by_hand(pupils[name], -0.5) for name in ("score", "prior"))
    wanted = (((y - np.polyval(np.polyfit(x, y, 1), x)).rank() - 0.5) / 12).groupby(pupils["school"]).mean()
    np.testing.assert_allclose(result.estimate.sel(c=-0.5), wanted)
    np.testing.assert_array_equal(result.ranks.sel(c=-0.5), wanted.rank(ascending=False))
    table = result.table()
    assert (table["reversal"].notna() == ((table["lowest"] < 50) & (table["highest"] > 50))).all()


def test_after_normalising_the_given_scale_does_not_matter(pupils):
    results = [
        bp.pliability("residuals", y, pupils["prior"], by=pupils["school"], standardize="normal").estimate
        for y in (pupils["score"], np.exp(pupils["score"] / 10))
    ]
    np.testing.assert_allclose(*results)


def difference(a, b):
    return a.mean() - b.mean()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("gapp", Z, Z), {}, "Did you mean 'gap'"),
        ((Z, Z), {}, "comes first"),
        (("gap_change", Z, Z), {}, "a_before"),
        (("residuals", Z, Z), {}, "needs by="),
        (("gap", Z, Z), {"by": Z}, "by= does not apply"),
        (("gap", Z, Z), {"limit": 0}, "limit="),
        (("correlation", Z, Z[1:]), {}, "19,999 rows"),
        (("correlation", Z, 0 * Z), {}, "do not vary"),
        (("regression", Z**3, Z, 2 * Z), {}, "follows from"),
        (("regression", Z, Z > 0), {}, "two values"),
        ((difference, np.r_[np.nan, Z], np.r_[Z, np.nan]), {}, "paired=True"),
        ((difference, Z, 500 + 100 * Z), {}, "different scales"),
        ((lambda x: np.nan, Z), {}, "not a finite number"),
    ],
)
def test_what_cannot_be_answered_is_refused(arguments, options, message):
    with pytest.raises((bp.DataError, bp.ModelError), match=message):
        bp.pliability(*arguments, **options)
