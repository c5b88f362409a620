"""True and universe scores stay within a bounded scale, and their error follows the score."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayespsych as bp
from bayespsych.ctt.fit.true_scores import estimates
from bayespsych.fits.bounds import Bounds, TrueScores
from tests import cases

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")
ITEMS, A, B = 10, 4.0, 1.5


@pytest.fixture(scope="module")
def binomial():
    """Each total of a beta-binomial population as often as it occurs, with Kelley's estimates."""
    counts = np.round(20_000 * stats.betabinom.pmf(np.arange(ITEMS + 1), ITEMS, A, B)).astype(int)
    totals, true = np.repeat(np.arange(ITEMS + 1), counts), stats.beta(A, B, scale=ITEMS)
    reliability = ITEMS / (ITEMS + A + B)
    mean = true.mean() + reliability * (totals - true.mean())
    variance, error = true.var() * (1 - reliability), true.var() * (1 / reliability - 1)
    return totals, TrueScores(mean, np.full(len(mean), variance), Bounds(0, ITEMS, 1, True, True), error)


def test_binomial_error_gives_the_exact_beta_posterior(binomial):
    totals, found = binomial
    exact = stats.beta(A + totals, B + ITEMS - totals, scale=ITEMS).interval(0.9)
    assert found.within_bounds(0.9)[["lower", "upper"]].to_numpy() == pytest.approx(
        np.array(exact).T, abs=0.01
    )


def test_binomial_error_gives_lords_conditional_sem(binomial):
    sem = binomial[1].conditional_sem(xr.DataArray(binomial[1].error ** 0.5), None, "true_score")
    true = np.arange(ITEMS + 1)
    assert sem.values == pytest.approx(np.sqrt(true * (ITEMS - true) / ITEMS), abs=0.005)
    with pytest.raises(bp.ModelError, match="from 0 to 10"):
        binomial[1].conditional_sem(sem, [11], "true_score")


@given(st.lists(st.floats(-2, 12), min_size=3, max_size=20), st.floats(1e-6, 30), st.floats(1e-6, 30))
def test_every_interval_is_ordered_and_inside_the_scale(means, variance, error):
    mean = np.array([*means, 5.0, *(10 - np.array(means))])
    found = TrueScores(mean, np.full(len(mean), variance), Bounds(0, 10, 1, True, True), error)
    table = found.within_bounds(0.95).assign(low=0.0, high=10.0)[["low", "lower", "median", "upper", "high"]]
    assert (np.diff(table) >= 0).all()


def test_only_ratings_and_piles_make_an_end():
    normal = np.random.default_rng(1).normal(size=500)
    assert Bounds.of(normal)[3:] == Bounds.of(normal[:5])[3:] == (False, False)
    assert Bounds.of(normal.clip(-1))[3:] == (True, False)
    assert Bounds.of(normal.round())[2:] == (1, True, True)


def covered_at_each_end(table, observed, truth):
    covered = truth.between(table["lower"], table["upper"])
    low, high = observed.quantile([0.2, 0.8])
    return pd.Series([covered[observed <= low].mean(), covered[observed >= high].mean()])


def test_a_symptom_scale_with_a_floor():
    fit = bp.fit_ctt(bp.read_responses(cases.path("floor.csv"), items="q*"), seed=1, progress=False)
    table = fit.true_scores()
    truth = pd.read_csv(cases.path("floor.csv"))["true_total"].set_axis(table.index)
    assert covered_at_each_end(table, table["total"], truth).between(0.9, 0.99).all()
    assert table["lower"].min() >= 0 and table["upper"].max() <= 27
    assert (table["upper"] - table["lower"]).mean() < 3.92 * np.sqrt(estimates(fit).variance).mean()
    clinical = table["total"] >= 10
    errors = (table["total"] - truth)[clinical] / fit.conditional_sem(truth[clinical]).median(
        ["chain", "draw"]
    )
    assert errors.std() == pytest.approx(1, abs=0.2)


def test_binary_scores_in_a_g_study():
    rng = np.random.default_rng(1)
    truth = pd.Series(rng.beta(3, 1, 2000), np.arange(1, 2001).astype(str))
    scores = bp.simulate.gstudy("item : person", {"person": 2000, "item": 8}, {})
    scores["score"] = (rng.random(len(scores)) < truth.to_numpy()[scores["person"] - 1]).astype(int)
    table = bp.fit_gstudy(scores, "item : person", seed=1, progress=False).universe_scores()
    assert covered_at_each_end(table, table["observed"], truth).between(0.9, 0.99).all()
    assert table["lower"].min() >= 0 and table["upper"].max() <= 1
    lord = np.sqrt(table["mean"] * (1 - table["mean"]) / 8)
    assert table["conditional_sem"].values == pytest.approx(lord.values, rel=0.05)
