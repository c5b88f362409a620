"""PyMC's and ArviZ's own functions on the model of every factory. A new factory adds its row to `FACTORIES`."""

import logging
import warnings
from pathlib import Path

import arviz as az
import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest

import bayespsych as bp
from bayespsych.engine.observed import Pointwise, likelihood_of
from bayespsych.engine.target import checked_draws
from bayespsych.errors import silenced
from bayespsych.fits import for_arviz
from bayespsych.fits.constructs import part
from bayespsych.irt.model import refining
from tests.families import SLIPPING
from tests.kinds.cheap_draws import cheap_draws

pytestmark = [
    pytest.mark.usefixtures("kept_normal"),
    pytest.mark.filterwarnings("error"),
]
MIXED = ["3pl", "2pl", "2pl", "graded", "gpcm"]


def mixed(**options):
    data = bp.simulate.irt(60, 5, MIXED, categories=3, missing=0.2, seed=1)
    return bp.models.irt(data, dict(zip(data.items, MIXED, strict=True)), **options)


def ratings():
    return bp.simulate.irt(80, 6, "graded", categories=5, missing=0.1, seed=1)


def population():
    rng, table = np.random.default_rng(1), bp.simulate.irt(80, 5, seed=1).scores.to_pandas()
    x = np.where(rng.random(80) < 0.1, np.nan, rng.normal(size=80))
    table = table.assign(group=["x", "y"] * 40, school=np.arange(80) // 10, x=x)
    data = bp.read_responses(table, group="group", cluster="school", covariates=["x"])
    return bp.models.irt(data, "rasch", population="learned")


def explained():
    data = bp.simulate.irt(80, 5, seed=1)
    return bp.models.irt(data, SLIPPING, item_covariates=pd.DataFrame({"item": data.items, "x": range(5)}))


def nominal():
    table = bp.simulate.irt(80, 4, "gpcm", categories=3, seed=1).scores.to_pandas()
    return bp.models.irt(bp.read_responses(table.replace({0: "A", 1: "B", 2: "C"}), key="CCCC"), "nominal")


# Each gives a model, and says whether its rows are independent, so that their log-likelihoods sum to the total.
def several(structure):
    data = bp.simulate.traits(60, {"A": 3, "B": 3}, seed=1)
    return bp.models.irt(data, traits=data.traits, structure=structure)


FACTORIES = {
    "irt": (mixed, True),
    "irt-textbook": (lambda: mixed(marginal=False), True),
    "irt-population": (population, True),
    "irt-nominal": (nominal, True),
    "irt-item-covariates": (explained, True),
    "irt-correlated": (lambda: several("correlated"), True),
    "irt-testlet": (lambda: several("testlet"), True),
    "link": (lambda: bp.models.linking(bp.simulate.linked_forms(60, seed=1).forms), True),
    "gstudy": (
        lambda: bp.models.gstudy(bp.datasets.load("brennan3").iloc[3:], "person x item x occasion"),
        False,
    ),
    "facets": (lambda: bp.models.facets(bp.simulate.ratings(40, 4, seed=1).iloc[5:]), True),
    "gstudy-multivariate": (
        lambda: bp.models.gstudy(bp.datasets.load("brennan3").iloc[3:], "person x occasion", variable="item"),
        False,
    ),
    "ctt": (lambda: bp.models.true_score(ratings()), True),
    "ctt-correlated": (
        lambda: bp.models.true_score(ratings(), traits={"x": "*[12]", "y": "*[34]", "z": "*[56]"}),
        True,
    ),
    "ctt-bifactor": (
        lambda: bp.models.true_score(ratings(), traits={"x": "*[123]"}, structure="bifactor"),
        True,
    ),
    "two-scales": (
        lambda: bp.models.two_scales(
            ratings(), {"x": ["item1", "item2", "item3"], "y": ["item4", "item5", "item6"]}
        ),
        True,
    ),
}


def total_log_likelihood(model, idata):
    """The kernel's, at the first draw."""
    first = checked_draws(model, idata["posterior"].to_dataset())[0]
    total = likelihood_of(model)[1].total({name: pm.math.constant(value) for name, value in first.items()})
    return total.eval(mode="FAST_COMPILE")


@pytest.fixture(autouse=True)
def nothing_goes_wrong_quietly(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.mark.parametrize("name", FACTORIES)
def test_pymcs_verbs_work_on_a_pickled_copy_and_agree_with_the_fit(name):
    build, independent = FACTORIES[name]
    original = build()
    model = cloudpickle.loads(cloudpickle.dumps(original.copy()))
    (variable,), values = model.observed_RVs, likelihood_of(original)[1].values
    dims, quietly = model.named_vars_to_dims[variable.name], {"model": model, "progressbar": False}
    with cheap_draws(), silenced():
        idata = bp.sample(original, seed=1, draws=30, chains=2)
        fit = part(original.specification.construct, "fit").from_draws(idata, model)

    # Only the next test pays for numba. These few steps give no posterior.
    short = {"tune": 1, "draws": 2, "chains": 1, "nuts": {"max_treedepth": 1, "early_max_treedepth": 1}}
    with pytensor.config.change_flags(mode="FAST_COMPILE"), np.errstate(all="ignore"):
        theirs = pm.sample(
            nuts_sampler="pymc", random_seed=1, compute_convergence_checks=False, **short, **quietly
        )
        prior = pm.sample_prior_predictive(3, model=model, random_seed=1)["prior_predictive"]
        later = pm.sample_posterior_predictive(theirs, random_seed=1, **quietly)["posterior_predictive"]
        pointwise = pm.compute_log_likelihood(idata, **quietly)["log_likelihood"][variable.name]
    ours = fit.to_arviz(log_likelihood=True, posterior_predictive=True)

    # A fit leaves out whoever gave no response.
    seen = ~np.isnan(values).reshape(len(values), -1).all(axis=1)
    for tree, expected, groups in (
        (theirs, values, [prior, later]),
        (ours, values[seen], [ours["posterior_predictive"]]),
    ):
        np.testing.assert_array_equal(tree["observed_data"][variable.name], expected)
        for drawn in (group[variable.name] for group in groups):
            assert drawn.dims == ("chain", "draw", *dims)
            assert (np.isnan(drawn.to_numpy()) == np.isnan(expected)).all()
            assert not np.array_equal(drawn[0, 0], drawn[0, 1], equal_nan=True)

    assert pointwise.dims == ("chain", "draw", dims[0])
    if independent:
        assert pointwise[0, 0].sum() == pytest.approx(total_log_likelihood(model, idata), abs=0.02)
    # A fit integrates theta out even where its model did not.
    if "theta" not in model.named_vars:
        assert ours["log_likelihood"][variable.name].to_numpy() == pytest.approx(
            pointwise.to_numpy()[..., seen], abs=2e-3
        )
    with warnings.catch_warnings(action="ignore"):
        loo = az.loo(ours, reff=1.0)
        assert np.isfinite(az.loo(idata.isel({dims[0]: seen})).elpd)
        if fit.comparer:
            compared = bp.compare({"one": fit, "same": fit}).loc["one"]
            # ArviZ divides the people's variance by one fewer.
            found = [loo.elpd, loo.p, loo.se * np.sqrt(1 - 1 / seen.sum())]
            assert found == pytest.approx(list(compared[["elpd", "p_loo", "se"]]), abs=0.05)

    arrows = [line.split() for line in pm.model_to_graphviz(model).source.splitlines() if "->" in line]
    parents = {words[0] for words in arrows if words[-1] == variable.name}
    assert parents
    assert not parents & {"threshold", "d", "skewness"}


@pytest.mark.parametrize("name", ["irt", "link", "mixed-population", "stored-bank", "ctt"])
def test_a_fit_of_the_first_release_gets_the_log_likelihood_that_it_is_compared_by(name):
    fit = bp.load(Path(__file__).parents[1] / "fixtures" / f"{name}-format1.nc")
    ours = fit.to_arviz(log_likelihood=True)["log_likelihood"]["responses"].sum("person")
    theirs = sum(chunk.to_numpy() @ counts for chunk, counts in fit.comparer.log_likelihoods(fit))
    # The two integrate on their own nodes.
    assert np.sqrt(np.mean((ours.to_numpy() - theirs) ** 2)) < refining.TOLERANCE


def test_the_new_groups_keep_within_their_limit(monkeypatch):
    fit = bp.load(Path(__file__).parents[1] / "fixtures" / "irt-format1.nc")
    monkeypatch.setattr(for_arviz, "MOST_BYTES", 8 * 250 * 20)
    monkeypatch.setattr(for_arviz, "FEWEST_DRAWS", 10)
    with pytest.warns(bp.MeasurementWarning, match="thinned to 10 draws a chain"):
        tree = fit.to_arviz(log_likelihood=True)
    assert {tree[group].sizes["draw"] for group in ("posterior", "log_prior", "log_likelihood")} == {10}
    assert "log_likelihood" not in fit.idata.children
    with pytest.raises(bp.ModelError, match="Give draws=20 or fewer"):
        fit.to_arviz(log_likelihood=True, draws=40)


@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_pymcs_samplers_take_the_kernel_and_agree_with_ours(sampler, monkeypatch):
    model = bp.models.irt(bp.datasets.load("lsat7"), "rasch", priors={"b": "Normal(0, 2)"})
    monkeypatch.setattr(Pointwise, "perform", None)
    options = {
        "nuts_sampler": sampler,
        "tune": 300,
        "draws": 400,
        "chains": 1,
        "compute_convergence_checks": False,
    }
    theirs = bp.summarize(
        pm.sample(model=model, random_seed=1, progressbar=False, **options)["posterior"]["b"]
    )
    ours = bp.summarize(bp.sample(model, seed=1)["posterior"]["b"])
    assert ((theirs["mean"] - ours["mean"]).abs() < 0.35 * ours["sd"]).all()
