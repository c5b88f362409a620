from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.draws import TOTAL_LOG_LIKELIHOOD
from bayespsych.fits.sensitivity import prior_sensitivity
from tests import irt_fits


def normal_mean(prior_sd, estimate, se):
    """A fit's draws of a normal mean, under a normal prior at zero."""
    variance = 1 / (prior_sd**-2 + se**-2)
    draws = np.random.default_rng(1).normal(estimate * variance / se**2, variance**0.5, (4, 2000))
    posterior = xr.Dataset({"mu": (("chain", "draw"), draws)})
    mu = posterior["mu"]
    stats = xr.Dataset(
        {"log_prior": -((mu / prior_sd) ** 2) / 2, TOTAL_LOG_LIKELIHOOD: -(((mu - estimate) / se) ** 2) / 2}
    )
    return SimpleNamespace(posterior=posterior, idata=xr.DataTree.from_dict({"sample_stats": stats}))


@pytest.mark.parametrize(
    ("prior_sd", "se", "diagnosis"),
    [(10, 0.3, "the data decide"), (0.1, 10, "the prior dominates"), (1, 1, "prior and data both matter")],
)
def test_sensitivity_of_a_normal_mean(prior_sd, se, diagnosis):
    row = prior_sensitivity(normal_mean(prior_sd, 3, se)).loc["mu"]
    variance = 1 / (prior_sd**-2 + se**-2)
    assert row["diagnosis"] == diagnosis
    assert row["pull"] == pytest.approx(-3 * variance**1.5 / (se * prior_sd) ** 2, abs=0.06)


def test_pooling_pulls_the_flat_items_of_sat12_up_the_most():
    table = irt_fits.fit("sat12").prior_sensitivity("a")
    assert set(table["pull"].nlargest(2).index) == {"a[item12]", "a[item32]"}


def test_draws_without_log_densities_are_refused():
    fit = normal_mean(1, 0, 1)
    fit.idata = xr.DataTree()
    with pytest.raises(bp.ModelError, match=r"bayespsych\.sample"):
        prior_sensitivity(fit)


def test_prior_draws_follow_the_stated_pooled_prior():
    found = bp.prior_predictive(bp.models.irt(bp.datasets.load("lsat7"), "2pl"), draws=400, seed=1)
    log_a = np.log(found.bank.a)
    # The mean is Normal(0, 0.7), and the SD is LogNormal(log 0.4, 0.4), whose mean square is 0.16 exp(0.32).
    assert float(log_a.mean()) == pytest.approx(0, abs=0.12)
    assert float(log_a.var("item", ddof=1).mean()) == pytest.approx(0.16 * np.exp(0.32), rel=0.2)
    assert found.summary()["inside"].all()
    assert len(found.plot()) == 3


def test_a_prior_that_expects_a_hard_test_is_seen_to_miss_an_easy_one():
    found = irt_fits.fit("lsat7").prior_predictive(
        priors={"a": "Uniform(0.01, 0.02)", "d": "Normal(-2, 0.01)"}
    )
    row = found.summary().loc["mean item mean"]
    assert row["predicted"] == pytest.approx(1 / (1 + np.exp(2)), abs=0.005)
    assert row["observed"] == pytest.approx(float(irt_fits.responses("lsat7").scores.mean()), abs=1e-6)
    assert not row["inside"]


def test_a_prior_check_leaves_out_an_item_that_was_set_aside():
    scores = np.column_stack([np.random.default_rng(1).integers(1, 5, (60, 3)), np.full(60, np.nan)])
    found = bp.prior_predictive(bp.models.irt(bp.data.Responses.from_array(scores)), draws=20, seed=1)
    assert found.observed["item_mean"].to_numpy() == pytest.approx((scores[:, :3].mean(axis=0) - 1) / 3)
