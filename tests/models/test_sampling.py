"""The density and the sampler, on models with known answers."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats

import bayespsych as bp
from bayespsych.draws import TOTAL_LOG_LIKELIHOOD
from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.priors import Priors, constant
from bayespsych.fits.diagnostics import diagnose


def normal_means(y, priors=None):
    """Each y ~ Normal(mean, 1) with mean ~ Normal(0, 2), beside an unrelated scalar with a half-normal prior."""
    with pm.Model(coords={"row": range(len(y))}) as model:
        chosen = Priors(priors)
        mean = chosen.variable("mean", "Normal(0, 2)", "", dims="row")
        spread = chosen.variable("spread", "HalfNormal(3)", "", support="positive")
        chosen.table()
        pm.Deterministic("twice", 2 * spread)
        pm.Potential("y", -((constant(y) - mean) ** 2).sum() / 2)
    return model


def density_of(y):
    model = normal_means(y)
    return LogDensity(pt.add(*(t.sum() for t in model.logp(sum=False))), model.value_vars, [y, np.zeros(())])


def test_the_density_and_its_gradient_match_the_closed_form():
    rng = np.random.default_rng(0)
    for size in (1, 3, 7):
        y, point = rng.normal(size=size), rng.normal(size=size + 1)
        density = density_of(y)
        mean, spread = point[:-1], np.exp(point[-1])
        value, gradient = density(point)
        prior = stats.norm(0, 2).logpdf(mean).sum() + stats.halfnorm(scale=3).logpdf(spread) + point[-1]
        assert value == pytest.approx(prior - ((y - mean) ** 2).sum() / 2)
        assert gradient == pytest.approx([*(y - mean - mean / 4), 1 - spread**2 / 9])


def test_a_seed_gives_the_same_draws_when_compiling_and_from_the_cache(tmp_path):
    script = """
import bayespsych as bp
model = bp.models.linking(bp.simulate.linked_forms(1500, anchors=10, unique=3, seed=1).forms, drift=False)
print(float(bp.sample(model, seed=1, draws=100, chains=1, progress=False)["posterior"]["a"].sum()))
"""
    cache = {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}", "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        float(subprocess.check_output([sys.executable, "-c", script], env=os.environ | cache))
        for _ in range(2)
    )
    assert first == second


def test_a_change_of_coordinates_follows_the_chain_rule():
    rng = np.random.default_rng(0)
    density, centre, basis, z = (
        density_of(np.ones(2)),
        rng.normal(size=3),
        rng.normal(size=(3, 3)).astype(np.float32),
        np.ones(3),
    )
    value, gradient = density(centre + z @ basis)
    density.rebase(centre, basis)
    assert density(z)[0] == pytest.approx(value)
    assert density(z)[1] == pytest.approx(basis @ gradient)


def test_draws_match_the_closed_form_and_do_not_depend_on_the_cores():
    y = np.array([-3.0, 0.5, 4.0])
    idata = bp.sample(normal_means(y), seed=1, progress=False)
    posterior = idata["posterior"].to_dataset()
    table = bp.summarize(posterior)
    assert diagnose(idata).ok
    assert table["mean"].iloc[:3].to_numpy() == pytest.approx(0.8 * y, abs=0.06)
    assert table["sd"].iloc[:3].to_numpy() == pytest.approx(np.sqrt(0.8), abs=0.06)
    assert table.loc["twice", "mean"] == pytest.approx(2 * stats.halfnorm(scale=3).mean(), abs=0.35)
    likelihood = -((y - posterior["mean"].to_numpy()) ** 2).sum(axis=-1) / 2
    assert idata["sample_stats"][TOTAL_LOG_LIKELIHOOD].to_numpy() == pytest.approx(likelihood)
    assert (
        bp.sample(normal_means(y), seed=1, progress=False, cores=1)["posterior"]
        .to_dataset()
        .equals(posterior)
    )


@pytest.mark.parametrize(
    ("verdicts", "thinning"),
    [
        ([(1.005, 900)], 1),
        ([(1.2, 20)], 1),
        ([(1.02, 900), (1.005, 900)], 2),
        ([(1.005, 300), (1.005, 900)], 2),
        ([(1.02, 300)] * 3, 4),
    ],
)
def test_only_a_narrow_miss_is_lengthened_and_it_keeps_its_draws(monkeypatch, verdicts, thinning):
    model, verdicts = normal_means(np.zeros(2)), iter(verdicts)
    first = bp.sample(model, seed=1, progress=False)["posterior"]["mean"]
    monkeypatch.setattr(
        "bayespsych.engine.sampling.convergence",
        lambda _: pd.DataFrame([next(verdicts)], columns=["rhat", "ess_bulk"]),
    )
    posterior = bp.sample(model, seed=1, progress=False)["posterior"]
    assert posterior.attrs["thinning"] == thinning
    parts = np.split(posterior["mean"].to_numpy(), thinning, axis=1)
    assert np.array_equal(parts[0], first[:, ::thinning])
    assert len({part.tobytes() for part in parts}) == thinning


def test_diagnostics_fail_on_chains_that_disagree_and_on_divergences():
    idata = bp.sample(normal_means(np.zeros(2)), seed=1, progress=False)
    idata["posterior"] = idata["posterior"].to_dataset().rename(mean="level")
    idata["posterior"]["level"][0, :, 1] += 1
    idata["sample_stats"]["diverging"][0, :3] = True
    found = diagnose(idata)
    assert not found.ok
    assert found.divergences == 3
    assert "'level[1]'" in repr(found)
    assert "'level[0]'" not in repr(found)
    people = diagnose(xr.DataTree.from_dict({"posterior": idata["posterior"].dataset.rename(row="person")}))
    assert "on 'level'." in repr(people)
    assert "level[1]" in people.table.index


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"means": "Normal(0, 1)"}, "Did you mean 'mean'"),
        ({"mean": "Gaussian(0, 1)"}, "Unknown distribution"),
        ({"mean": "Normal(0, sd=1)"}, "'sigma'"),
        ({"mean": "Normal(0, open('x'))"}, "plain numbers"),
        ({"mean": "Normal(0, None)"}, "plain numbers"),
        ({"mean": "Normal([0, 1, 2], 1)"}, "one for each row"),
        ({"spread": pm.HalfNormal.dist([1, 2])}, "Give one number"),
        ({"mean": 3}, "must be text"),
        ({"spread": "Normal(1, 1)"}, "reaches outside"),
        ({"spread": pm.Uniform.dist(-1, 1)}, "reaches outside"),
        ({"mean": "Normal(0, -1)"}, "must be positive"),
    ],
)
def test_a_bad_prior_is_refused_with_its_cause(priors, message):
    with pytest.raises(bp.ModelError, match=message):
        bp.sample(normal_means(np.zeros(2), priors), progress=False)


@pytest.mark.parametrize("setting", [{"draws": 0}, {"chains": 1.5}, {"seed": -1}, {"target_accept": 1}])
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(bp.ModelError, match=next(iter(setting))):
        bp.sample(normal_means(np.zeros(2)), **setting)
