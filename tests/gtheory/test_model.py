"""The factory's model under PyMC's own functions, and the stand-in that the sampler may follow."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import bayespsych as bp
from bayespsych.engine.observed import likelihood_of
from bayespsych.gtheory.model import stand_in
from tests.gtheory.studies import covariance, given_the_others

QUICK = {"mode": "FAST_COMPILE"}
DESIGN = bp.Design("person x rater")
SCORES = bp.simulate.gstudy(
    DESIGN,
    {"person": 12, "rater": 7},
    {"person": 1, "residual": 1},
    mean=3,
    each={"rater": 3},
    missing=0.1,
    seed=1,
)
Y, SD = SCORES["score"].to_numpy(), np.array([0.9, 0.4, 0.7])
DENSE = covariance(SCORES, DESIGN, SD**2)


@pytest.mark.parametrize("mode", ["FAST_COMPILE", None])
def test_the_density_is_the_joint_normal_and_not_the_sum_over_targets(mode):
    model = pm.do(bp.models.gstudy(SCORES, DESIGN), {"sd": SD, "mean": 2.5})
    assert model.compile_logp(mode=mode)({}) == pytest.approx(
        stats.multivariate_normal.logpdf(Y - 2.5, cov=DENSE)
    )


def test_each_targets_log_likelihood_is_given_the_others():
    draws = xr.Dataset({"sd": (("chain", "draw", "effect"), [[SD]]), "mean": (("chain", "draw"), [[2.5]])})
    idata = xr.DataTree.from_dict({"posterior": draws.assign_coords(chain=[0], draw=[0])})
    model = bp.models.gstudy(SCORES, DESIGN)
    found = pm.compute_log_likelihood(idata, model=model, compile_kwargs=QUICK, progressbar=False)
    by_person = found["log_likelihood"]["scores"][0, 0].sel(
        person=SCORES["person"].astype(str).unique().tolist()
    )
    np.testing.assert_allclose(by_person, given_the_others(Y - 2.5, DENSE, SCORES["person"].to_numpy()))


@pytest.mark.parametrize("setting", [{"sd": SD}, {"variance": SD**2}])
def test_simulated_scores_have_the_mean_and_covariance_that_are_set(setting):
    model = pm.do(bp.models.gstudy(SCORES, DESIGN), setting | {"mean": 2.5})
    drawn = pm.draw(model["scores"], 3000, random_seed=1, **QUICK)
    assert drawn.shape == (3000, 12, 3)
    # The data are in order of person, which is the order of the slots.
    drawn = drawn[:, ~np.isnan(drawn[0])]
    # Each mean has an error of 0.022, and each covariance one of at most 0.038.
    np.testing.assert_allclose(drawn.mean(axis=0), 2.5, atol=0.09)
    np.testing.assert_allclose(np.cov(drawn.T), DENSE, atol=0.16)


@pytest.mark.parametrize("priors", [{}, {"rater": "HalfNormal(s)"}], ids=["together", "apart"])
@pytest.mark.parametrize("name", ["sd", "variance"])
def test_to_observe_the_components_is_to_condition_on_them(name, priors):
    priors = {"sd": "HalfNormal(s)", "s": "Exponential(1)"} | priors
    model = bp.models.gstudy(SCORES, DESIGN, priors=priors)
    model = pm.observe(model, {name: SD if name == "sd" else SD**2, "mean": 2.5})
    model = pm.model.transform.conditioning.remove_value_transforms(model)
    logp = model.compile_fn(
        model.logp([model[name], model["scores"]]), inputs=[model.rvs_to_values[model["s"]]], **QUICK
    )
    jacobian = np.log(2 * SD).sum() * (name == "variance")
    expected = stats.halfnorm.logpdf(SD, scale=1.7).sum() - jacobian
    assert logp({"s": 1.7}) == pytest.approx(expected + stats.multivariate_normal.logpdf(Y - 2.5, cov=DENSE))


def test_with_the_components_set_the_mean_is_that_of_generalised_least_squares():
    model = pm.do(bp.models.gstudy(SCORES, DESIGN), {"sd": SD})
    mean, weights = bp.sample(model, seed=1)["posterior"]["mean"], np.linalg.inv(DENSE).sum(axis=0)
    assert float(mean.mean()) == pytest.approx(weights @ Y / weights.sum(), abs=0.1 * weights.sum() ** -0.5)
    assert float(mean.std()) == pytest.approx(weights.sum() ** -0.5, rel=0.07)


def test_other_scores_can_be_observed_in_the_same_design():
    model = bp.models.gstudy(SCORES, DESIGN)
    values, fixed = likelihood_of(model)[1].values, pm.do(model, {"sd": SD, "mean": 2.5})
    found = pm.observe(fixed, {"scores": 7 - values}).compile_logp(**QUICK)({})
    assert found == pytest.approx(stats.multivariate_normal.logpdf(4.5 - Y, cov=DENSE))
    with pytest.raises(bp.ModelError, match="NaN just where"):
        pm.observe(fixed, {"scores": np.nan_to_num(values)}).logp()


def test_a_dense_design_has_its_own_labels():
    scores = bp.datasets.load("brennan3")
    model = bp.models.gstudy(scores, "person x item x occasion")
    assert model.named_vars_to_dims["scores"] == ("person", "item_occasion")
    row = scores.iloc[13]
    at = (
        model.coords["person"].index(str(row["person"])),
        model.coords["item_occasion"].index(f"{row['item']}, {row['occasion']}"),
    )
    assert likelihood_of(model)[1].values[at] == row["score"]


@pytest.fixture(scope="module")
def linked():
    design, n = "person x rater x task", {"person": 80, "rater": 12, "task": 3}
    variances = {"person": 1, "rater": 0.2, "person x task": 0.3, "residual": 0.6}
    scores = bp.simulate.gstudy(design, n, variances, each={"rater": 2}, missing=0.15, seed=1)
    return bp.models.gstudy(scores, design)


def test_a_stand_in_gives_the_exact_posterior(linked, monkeypatch):
    monkeypatch.setattr(stand_in, "LEAST_WORK", 0)
    quick, exact = (bp.sample(linked, seed=1, stand_in=use)["posterior"] for use in (True, False))
    assert quick.attrs["stand_in_error"] < 0.1 and "stand_in" not in exact.attrs
    ours, theirs = (bp.summarize(each.to_dataset()[["sd", "mean"]]) for each in (quick, exact))
    # With about 3,000 effective draws on each side, a difference of means has an error of 0.026 SD.
    assert ((ours["mean"] - theirs["mean"]).abs() < 0.1 * theirs["sd"]).all()
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.12)


def test_a_poor_stand_in_gives_way_to_the_exact_likelihood(linked, monkeypatch):
    monkeypatch.setattr(stand_in, "LEAST_WORK", 0)
    monkeypatch.setattr(stand_in, "POINTS", (2,))
    assert "stand_in" not in bp.sample(linked, seed=1, draws=100, chains=2)["posterior"].attrs
