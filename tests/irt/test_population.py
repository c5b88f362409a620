"""A population's mathematics, and the scores that follow from a shape, without sampling."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import cumulative_simpson, simpson

import bayespsych as bp
from bayespsych.irt import gaps
from bayespsych.irt.population import Population
from bayespsych.irt.reporting.classification import level_tables
from bayespsych.irt.reporting.rule import Scale
from tests.models.test_marginal import plain_shape

SKEWED = [0.5, -0.2, 0.1, 0.15]
THETA = np.linspace(-12, 16, 5601)


def plain_density(beta, mean=0.0, sd=1.0):
    density = np.exp(plain_shape(np.array(beta))((THETA - mean) / sd))
    return density / simpson(density, x=THETA)


@given(st.lists(st.floats(-0.6, 0.6), min_size=4, max_size=4))
def test_any_shape_keeps_its_moments_and_its_functions_agree(beta):
    population = Population.of(1, 2, beta)
    theta = np.linspace(*population.span(7), 4001)
    density = np.exp(population.log_density(theta))
    assert [simpson(density * theta**k, x=theta) for k in range(3)] == pytest.approx([1, 1, 5], abs=1e-3)
    assert population.cdf(theta) == pytest.approx(cumulative_simpson(density, x=theta, initial=0), abs=1e-4)
    assert population.cdf(population.quantile([0.01, 0.4, 0.999])) == pytest.approx(
        [0.01, 0.4, 0.999], abs=1e-4
    )
    assert population.cumulant(0.2) == pytest.approx(
        np.log(simpson(density * np.exp(0.2 * theta), x=theta)), abs=2e-3
    )


def test_zeros_give_the_normal():
    flat = Population.of(1, 2, np.zeros(4))
    assert flat.log_density(THETA) == pytest.approx(stats.norm.logpdf(THETA, 1, 2), abs=1e-5)
    assert flat.cdf(THETA) == pytest.approx(stats.norm.cdf(THETA, 1, 2), abs=1e-6)


def test_cells_take_their_own_groups_shape_and_draw():
    shapes = xr.DataArray(
        np.random.default_rng(1).normal(0, 0.4, (3, 2, 4)), dims=("draw", "group", "cosine")
    )
    mean = xr.DataArray([0.0, 1.0], dims="group")
    cells = Population.of(mean, 1.0, shapes).members(np.array([1, 0, 1])).flat("cell")
    for cell, group in enumerate([1, 0, 1]):
        alone = Population.of(float(mean[group]), 1.0, shapes[2, group].values)
        assert cells.log_density(THETA)[cell, 2] == pytest.approx(alone.log_density(THETA))


@pytest.fixture(scope="module")
def bank():
    return bp.ItemBank(a=[0.8, 1.5, 1.1, 2.0], b=[-1, 0, 0.5, 1.5], D=1, mean=0.2, sd=1.3, shape=SKEWED)


@pytest.mark.parametrize("pattern", [[0, 0, 0, 0], [1, 0, 1, 0], [1, 1, 1, 1]])
def test_scores_follow_the_shape(bank, pattern):
    right = 1 / (1 + np.exp(-bank.a.values[:, None] * (THETA - bank.b.values[:, None])))
    likelihood = np.where(np.array(pattern)[:, None], right, 1 - right).prod(axis=0)
    posterior = likelihood * plain_density(SKEWED, 0.2, 1.3)
    posterior /= simpson(posterior, x=THETA)
    data = bp.Responses.from_array([pattern])
    found = bank.score(data).iloc[0]
    assert found["theta"] == pytest.approx(simpson(THETA * posterior, x=THETA), abs=1e-3)
    ends = np.interp([0.025, 0.975], cumulative_simpson(posterior, x=THETA, initial=0), THETA)
    assert [found["lower"], found["upper"]] == pytest.approx(ends, abs=3e-3)
    assert bank.score(data, "map")["theta"].iloc[0] == pytest.approx(THETA[posterior.argmax()], abs=0.01)


def test_simulated_people_give_the_score_table_the_equating_and_the_classification(bank):
    data = bp.simulate.irt(100_000, bank, seed=1)
    density = plain_density(SKEWED)
    assert data.theta.skew() == pytest.approx(simpson(THETA**3 * density, x=THETA), abs=0.05)
    totals = data.scores.sum("item").to_numpy()
    table = bank.score_table()
    assert table["proportion"].values == pytest.approx(
        np.bincount(totals.astype(int)) / len(totals), abs=0.005
    )
    assert table["theta"].values == pytest.approx(data.theta.groupby(totals).mean().values, abs=0.03)

    harder = bank.harder(xr.DataArray([1.0, 0, 1, 0], dims="item"))
    by_weights = bp.linking.observed_score_equating(bank, harder, THETA, plain_density(SKEWED, 0.2, 1.3))
    assert bp.linking.observed_score_equating(bank, harder).values == pytest.approx(
        by_weights.values, abs=1e-3
    )

    scale = Scale(slope=1, intercept=0, cuts={"High": 0.5})
    truth = level_tables(bank, scale, bank.population, np.ones((1, 4), bool), np.random.default_rng(1))[0, 0]
    seen = pd.crosstab(data.theta >= 0.5, bank.score(data)["theta"] >= 0.5, normalize=True)
    assert truth == pytest.approx(seen.values, abs=0.007)


def test_gaps_follow_the_shapes():
    shapes = xr.DataArray([[[SKEWED, [-0.4, 0.3, 0, 0]]]], dims=("chain", "draw", "group", "cosine"))
    both = Population.of(xr.DataArray([0.5, 0.0], {"group": ["a", "b"]}), 1.0, shapes)
    first, second = (
        plain_density(beta, mean) for beta, mean in zip(shapes.values[0, 0], (0.5, 0), strict=True)
    )
    below = cumulative_simpson(second, x=THETA, initial=0)
    assert gaps.gap(both)["p_superior"].item() == pytest.approx(simpson(first * below, x=THETA), abs=1e-3)
    assert gaps.percent_above(both, [1.0])["percent_b"].item() == pytest.approx(
        100 - 100 * np.interp(1, THETA, below), abs=0.05
    )
    bent = bp.bend(THETA - 0.25, 0.3)
    means = [simpson(bent * density, x=THETA) for density in (first, second)]
    variance = np.mean(
        [simpson((bent - m) ** 2 * d, x=THETA) for m, d in zip(means, (first, second), strict=True)]
    )
    found = gaps.pliability(both).estimate.sel(c=0.3)
    assert float(found) == pytest.approx((means[0] - means[1]) / variance**0.5, abs=2e-3)


def test_a_bank_file_carries_the_shape_and_one_without_it_is_normal(bank, tmp_path):
    data = bp.Responses.from_array([[1, 1, 1, 1]])
    pd.testing.assert_frame_equal(
        bp.ItemBank.read(bank.write(tmp_path / "b.csv")).score(data), bank.score(data)
    )
    assert bp.ItemBank.read(bank.to_frame().drop(columns="population_shape")).population.normal
    assert not bank.rescaled(2, 1).select(["item1"]).replace(mean=3).population.normal
