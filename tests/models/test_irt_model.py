"""The item response factory: its priors, its grid, and its agreement with the textbook model."""

import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import bayespsych as bp
from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.observed import likelihood_of
from bayespsych.irt.choice import choose_items
from bayespsych.irt.model import grid

pytestmark = pytest.mark.usefixtures("kept_normal")
MIXED = ["3pl", "3pl", "3pl", "2pl", "graded", "gpcm"]


@pytest.fixture(scope="module")
def mixed():
    return bp.simulate.irt(300, 6, MIXED, categories=4, seed=1)


def prior(model, names, draws=1500):
    values = pm.draw([model[name] for name in names], draws, random_seed=1, mode="FAST_COMPILE")
    return dict(zip(names, values, strict=True))


def test_the_pooled_priors_are_the_stated_ones_whatever_the_data(mixed):
    names = ["a", "d", "c", "log_a_mean", "log_a_sd", "d_mean", "d_sd", "logit_c_mean", "logit_c_sd"]
    draws = prior(bp.models.irt(mixed, dict(zip(mixed.items, MIXED, strict=True))), names)
    pooled = {"log_a": np.log(draws["a"]), "d": draws["d"], "logit_c": stats.logistic.ppf(draws["c"][:, :3])}
    for name, values in pooled.items():
        z = (values - draws[f"{name}_mean"][:, None]) / draws[f"{name}_sd"][:, None]
        assert stats.kstest(z.ravel(), "norm").pvalue > 0.001, name
    assert np.median(draws["log_a_sd"]) == pytest.approx(0.4, rel=0.05)
    assert np.median(draws["d_sd"]) == pytest.approx(1.2, rel=0.05)
    assert (draws["c"][:, 3:] == 0).all()


def test_options_set_the_prior_of_c_and_zero_fixes_it():
    data = bp.simulate.irt(200, 4, "3pl", seed=1)
    c = prior(bp.models.irt(data, "3pl", options={"item1": 2, "item2": 5, "item3": 0}), ["c"])["c"]
    assert c[:, :2].mean(axis=0) == pytest.approx([11 / 22, 5 / 22], abs=0.01)
    assert (c[:, 2] == 0).all()
    common = prior(bp.models.irt(data, "3pl", guessing="common", options=4), ["c"], 5)["c"]
    assert np.ptp(common, axis=1).max() == 0


def test_graded_thresholds_rise_and_b_is_their_mean(mixed):
    draws = prior(bp.models.irt(mixed, "graded"), ["threshold", "b"], 50)
    for item, steps in ((4, slice(4, 7)), (5, slice(7, 10))):
        assert (np.diff(draws["threshold"][:, steps]) > 0).all()
        assert draws["threshold"][:, steps].mean(axis=1) == pytest.approx(draws["b"][:, item])


def test_a_users_priors_replace_the_pooling_and_are_listed():
    chosen = {"a": pm.Uniform.dist(2, 3), "b": "Normal(5, 0.01)"}
    model = bp.models.irt(bp.datasets.load("lsat7"), "2pl", priors=chosen)
    draws = prior(model, ["a", "b"], 20)
    assert ((draws["a"] > 2) & (draws["a"] < 3)).all()
    assert draws["b"] == pytest.approx(5, abs=0.05)
    assert [(row.parameter, row.source) for row in model.specification.priors] == [
        ("a", "user"),
        ("b", "user"),
    ]


@pytest.mark.parametrize(
    ("model", "binary", "polytomous", "shared", "unit"),
    [
        ("rasch", "2pl", "gpcm", True, True),
        ("pcm", "2pl", "gpcm", True, True),
        ("1pl", "2pl", "gpcm", True, False),
        ("2PL", "2pl", "gpcm", False, False),
        ("3pl", "3pl", "gpcm", False, False),
        ("graded", "2pl", "graded", False, False),
    ],
)
def test_a_models_name_gives_each_item_the_matching_family(mixed, model, binary, polytomous, shared, unit):
    design = choose_items(mixed, model)
    assert design.layout.families == (binary,) * 4 + (polytomous,) * 2
    assert (all(design.shares_slope), design.unit_slope) == (shared, unit)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "4pl"}, "Choose from"),
        ({"model": {"item1": "2pl"}}, "Name every item"),
        ({"model": "2pl", "options": 4}, "describe the 3PL"),
        ({"model": "3pl", "options": 1}, "0 for a short answer"),
        ({"model": "nominal"}, "key="),
        ({"model": "2pl", "priors": {"c": "Beta(5, 17)"}}, "Unknown prior 'c'"),
    ],
)
def test_a_model_that_cannot_be_built_is_refused(mixed, arguments, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.models.irt(mixed, **arguments)


def test_the_textbook_likelihood_of_a_mixed_test_follows_the_banks_curves():
    data = bp.simulate.irt(40, 6, MIXED, categories=3, missing=0.2, seed=1)
    model = bp.models.irt(data, dict(zip(data.items, MIXED, strict=True)), marginal=False)
    truth = {name: data.bank.parameters[name].to_numpy() for name in ("a", "intercept", "c")}
    parameters = truth | {"theta": data.theta.to_numpy()}
    likelihood = likelihood_of(model)[1]
    curves = data.bank.probabilities(data.theta.to_numpy()).transpose("theta", "item", "category").to_numpy()
    person, item = np.nonzero(~np.isnan(data.scores.to_numpy()))
    expected = np.log(curves[person, item, data.scores.to_numpy()[person, item].astype(int)]).sum()
    total = likelihood.total({name: pt.constant(value) for name, value in parameters.items()})
    assert total.eval(mode=PLAIN) == pytest.approx(expected)
    assert likelihood.pointwise(parameters).sum() == pytest.approx(expected)


def test_the_marginal_and_textbook_models_agree_within_monte_carlo_error():
    data = bp.simulate.irt(150, 6, seed=1)
    means, errors, sds = [], [], []
    for marginal in (True, False):
        posterior = bp.sample(bp.models.irt(data, marginal=marginal), seed=1, progress=False)["posterior"]
        draws = np.concatenate([np.moveaxis(posterior[name].to_numpy(), -1, 0) for name in ("a", "d")])
        means.append(draws.mean(axis=(1, 2)))
        sds.append(draws.std(axis=(1, 2)))
        errors.append(array_stats.mcse(draws))
    assert (np.abs(means[0] - means[1]) < 4 * np.hypot(*errors)).all()
    assert sds[0] == pytest.approx(sds[1], rel=0.12)


def coarse_model(data):
    model = bp.models.irt(data)
    likelihood_of(model)[1].grid.theta = np.linspace(-3, 3, 5)
    return model


def test_a_coarse_grid_is_refined_until_it_no_longer_moves_the_posterior():
    data = bp.simulate.irt(500, 12, seed=1)
    model = coarse_model(data)
    refined = bp.IRTFit.from_draws(bp.sample(model, seed=1, progress=False), model)
    assert refined.diagnostics().ok
    ours, plain = (
        bp.summarize(refined.posterior["a"]),
        bp.summarize(bp.fit_irt(data, seed=2, progress=False).posterior["a"]),
    )
    assert ((ours["mean"] - plain["mean"]).abs() < 0.15 * plain["sd"]).all()


def test_a_grid_that_cannot_be_made_fine_enough_fails_the_diagnostics_and_names_the_steep_item(monkeypatch):
    monkeypatch.setattr(grid, "MOST_NODES", 8)
    bank = bp.ItemBank(a=[4.0, *[1.0] * 9], b=np.zeros(10), D=1)
    data = bp.simulate.irt(2000, bank, seed=1)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        fit = bp.fit_irt(data, seed=1, draws=100, chains=2, progress=False)
    assert f"The steepest item is {bank.items[0]!r}" in repr(fit.diagnostics())
    assert any("A finer grid" in str(warning.message) for warning in raised)


def test_an_extended_model_still_makes_a_fit():
    model = bp.models.irt(bp.datasets.load("lsat7"))
    with model:
        pm.Deterministic("hardest", model["b"].max())
    fit = bp.IRTFit.from_draws(bp.sample(model, seed=1, progress=False), model)
    assert fit.posterior["hardest"].to_numpy() == pytest.approx(fit.posterior["b"].max("item").to_numpy())
    assert "additions" not in fit.provenance


def test_terms_added_to_a_model_are_named_in_its_report(tmp_path):
    model = bp.models.irt(bp.datasets.load("lsat7"))
    idata = bp.sample(model, seed=1, progress=False)
    with model:
        pm.Potential("penalty", 0 * model["a"].sum())
    report = bp.IRTFit.from_draws(idata, model).report(tmp_path / "report.html", checks=False)
    assert "The model was extended with penalty" in report.read_text()


def test_an_interrupted_or_foreign_trace_makes_no_fit():
    model = bp.models.irt(bp.datasets.load("lsat7"))
    idata = bp.sample(model, seed=1, draws=10, progress=False)
    with pytest.raises(bp.ModelError, match="other 'item' labels"):
        bp.IRTFit.from_draws(idata, bp.models.irt(bp.simulate.irt(50, list("abcde"), seed=1)))
    idata["posterior"]["d_raw"][0, 5:] = np.nan
    with pytest.raises(bp.ModelError, match="interrupted"):
        bp.IRTFit.from_draws(idata, model)
