"""The default learns a shape where the data call for one."""

import numpy as np
import pandas as pd
import pytest

import bayespsych as bp
from tests import irt_fits, reference
from tests.kinds.cheap_draws import cheap_draws
from tests.points import at_a_point

QUIET = {"seed": 1, "progress": False}


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(1)
    return bp.simulate.irt(items=20, theta=(rng.gamma(4, size=5000) - 4) / 2, seed=rng)


@pytest.fixture(scope="module")
def fit(skewed):
    return bp.fit_irt(skewed, **QUIET)


def errors(fit, data):
    """Each slope's error in its posterior SDs."""
    table = fit.item_table()
    return (table["a"] - data.bank.a.values) / table["a_sd"]


def test_a_skewed_population_is_learned_and_its_slopes_are_right(fit, skewed):
    assert fit.diagnostics().ok
    skewness = fit.summary().loc["skewness[all]"]
    assert skewness["median"] == pytest.approx(1, abs=3 * skewness["sd"])
    assert (
        errors(fit, skewed).std() < 1.5 < errors(fit.refit(population="normal", progress=False), skewed).std()
    )
    assert fit.plausible_values(5).skew().mean() == pytest.approx(skewness["mean"], abs=0.1)
    assert "was learned: the evidence is over 1,000 to 1" in repr(fit)
    assert fit.check().ok


def test_the_crosscheck_holds_the_shape_and_shows_normal_theory(fit, skewed):
    table = fit.crosscheck()
    assert table["agrees"].all()
    textbook = bp.classical.marginal_ml(skewed).estimates["estimate"]
    assert table["normal_theory"].values == pytest.approx(textbook[table.index].values)


def test_a_saved_fit_keeps_its_shape(fit, skewed, tmp_path):
    some = skewed.select(people=slice(20))
    loaded = bp.load(fit.save(tmp_path / "fit.nc", people=False))
    pd.testing.assert_frame_equal(loaded.scores(some), fit.scores(some))
    assert not loaded.bank.population.normal


def test_a_small_ordinary_test_gets_the_textbook_answer():
    textbook = bp.fit_irt(bp.datasets.load("lsat7"), population="normal", **QUIET)
    default = bp.fit_irt(bp.datasets.load("lsat7"), **QUIET)
    pd.testing.assert_frame_equal(default.summary(), textbook.summary())
    assert "taken as normal: the evidence" in repr(default)


def test_the_evidence_is_that_of_the_learned_posterior():
    """By Savage and Dickey, it is the prior's density at zero over the posterior's."""
    rng = np.random.default_rng(1)
    data = bp.simulate.irt(1500, bp.simulate.item_bank(20, seed=rng), seed=rng)
    draws = bp.fit_irt(data, population="learned", **QUIET).posterior["shape"].values.reshape(-1, 4)
    mean, covariance = draws.mean(axis=0), np.cov(draws.T)

    def log_ratio(terms):
        centre, spread = mean[terms], covariance[np.ix_(terms, terms)]
        return (centre @ np.linalg.solve(spread, centre) + np.linalg.slogdet(spread / 0.25)[1]) / 2

    # All the terms against none; and the first or the second alone, by way of all against the other three.
    every = log_ratio([0, 1, 2, 3])
    expected = np.log(np.exp([every, every - log_ratio([1, 2, 3]), every - log_ratio([0, 2, 3])]).mean())
    assert bp.models.irt(data).specification.setup.shape_evidence == pytest.approx(expected, abs=0.7)


def test_a_large_bank_with_little_data_is_not_given_a_shape_unasked():
    model = bp.models.irt(bp.simulate.irt(600, 320, seen=40, seed=1))
    assert model.specification.setup.shape_evidence < 0
    assert "shape" not in model.named_vars


def test_options_that_contradict_are_refused_and_a_prior_for_the_shape_asks_for_one():
    data = irt_fits.responses("lsat7")
    with pytest.raises(bp.ModelError, match="Did you mean 'learned'"):
        bp.models.irt(data, population="learnt")
    with pytest.raises(bp.ModelError, match="Unknown prior 'shape'"):
        bp.models.irt(data, population="normal", priors={"shape": "Normal(0, 0.2)"})
    with cheap_draws():
        assert "skewness" in bp.models.irt(data, priors={"shape": "Normal(0, 0.2)"}).named_vars
        scaled = {"shape": "Normal(0, s)", "s": "HalfNormal(0.5)", "b": "Normal(m, 1)", "m": "Normal(0, 1)"}
        assert {"s", "m", "skewness"} <= set(bp.models.irt(data, "3pl", priors=scaled).named_vars)


def test_a_short_lower_tail_is_not_taken_for_guessing():
    rng = np.random.default_rng(1)
    data = bp.simulate.irt(items=20, model="3pl", theta=(rng.gamma(4, size=5000) - 4) / 2, seed=rng)
    model = bp.models.irt(data, "3pl")
    at_start = at_a_point(model, model.specification.start)
    # The normal model puts c near 0.43, and the joint mode has a skewness below -2.
    assert float(at_start["skewness"][0]) > 0.4
    assert float(at_start["c"].mean()) == pytest.approx(0.2, abs=0.12)


def test_negative_affect_is_not_normal_and_passes():
    data = bp.read_responses(reference.path("negative_affect"), id="person")
    fit = bp.fit_irt(data, "graded", **QUIET)
    assert fit.diagnostics().ok
    assert not fit.populations.normal
