"""Covariates with gaps, each group's own coefficients, and the shrinking of many."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayespsych as bp
from bayespsych.data.covariates import Regressors
from bayespsych.data.gaps import expected, moments
from bayespsych.engine.observed import likelihood_of
from bayespsych.engine.priors import Priors
from bayespsych.engine.target import Target
from bayespsych.irt.model.population import population_tensors
from bayespsych.irt.model.strata import MOST_IN_A_GROUP, GapStrata
from bayespsych.irt.population_model import cell_populations
from tests.kinds.cheap_draws import cheap_draws
from tests.points import at_a_point

CORRELATED = 0.5 + 0.5 * np.eye(3)
pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")


def pupils(people=240, model="2pl", **changes):
    """Two groups, in which every fifth lacks a number and every seventh a text."""
    rng, row = np.random.default_rng(1), np.arange(people)
    table = pd.DataFrame(
        {"age": rng.normal(120, 6, people), "home": rng.choice(["city", "farm", "town"], people)}
    )
    table = table.mask(np.column_stack([row % 5 == 0, row % 7 == 0]))
    theta = np.nan_to_num(table["age"] / 6 - 20) + (table["home"] == "farm").to_numpy()
    columns = {"group": np.array(["x", "y"])[row % 2], "covariates": table}
    return bp.simulate.irt(items=6, model=model, theta=theta, seed=1, **columns | changes)


def test_em_agrees_with_the_closed_form_for_one_incomplete_column():
    x = np.random.default_rng(1).multivariate_normal([1, 2, 3], CORRELATED, 20_000)
    seen = x[:, 1] > 1.5
    weights = np.linalg.lstsq(np.column_stack([np.ones(seen.sum()), x[seen, 1:]]), x[seen, 0])[0]
    x[~seen, 0] = np.nan
    means, covariances, _ = moments(x, np.zeros(len(x), int))
    assert means[0, 0] == pytest.approx(weights[0] + x[:, 1:].mean(axis=0) @ weights[1:], abs=2e-3)
    assert covariances[0, 0, 1:] == pytest.approx(np.cov(x[:, 1:].T) @ weights[1:], abs=2e-3)


def test_a_covariates_distribution_survives_gaps_that_follow_the_responses():
    rng = np.random.default_rng(1)
    x = rng.normal(size=20_000)
    scores = bp.simulate.irt(items=15, theta=0.7 * x + 0.71 * rng.normal(size=len(x)), seed=1).scores.values
    seen = np.where(scores.sum(axis=1) > np.quantile(scores.sum(axis=1), 0.2), x, np.nan)
    coding = Regressors.of(bp.Responses.from_array(scores, covariates={"x": seen}), np.zeros(len(x), int))
    assert np.nanmean(seen) > 0.2
    assert (coding.centres[0][0], coding.covariances[0][0][0]) == pytest.approx((0, 1), abs=0.04)


def test_a_group_that_was_not_asked_borrows_the_others_regression():
    x, group = (
        np.random.default_rng(1).multivariate_normal(np.zeros(3), CORRELATED, 8000),
        np.arange(8000) % 2,
    )
    x[group == 1, 0] = np.nan
    assert moments(x, group)[1][1] == pytest.approx(CORRELATED, abs=0.08)


def test_a_gap_gives_the_prior_of_the_conditional_normal():
    coding = Regressors([("u", None), ("v", None)], {}, [[1.0, 2.0]], [[[4.0, 1.0], [1.0, 1.0]]], [10**9])
    table = pd.DataFrame({"u": [3, np.nan, np.nan], "v": [3, 3, np.nan]})
    data = bp.Responses.from_array(np.eye(3), covariates=table)
    with pm.Model() as model:
        population_tensors(
            pupils(group=None, covariates=pd.DataFrame(np.eye(240)[:, :2], columns=["u", "v"])),
            Priors(None),
            start := {},
        )
    found = at_a_point(model, start)
    found["beta"][:], found["covariate_offset"][:], found["residual_sd"][:] = [0.5, 0.2], 0, 1
    priors, cell = cell_populations(found, data, coding)
    assert priors.mean.values[cell] == pytest.approx([1.2, 0.7, 0])
    assert priors.sd.values[cell] ** 2 == pytest.approx([1, 1 + 0.25 * 3, 1 + 1 + 0.2 + 0.04])


@pytest.mark.parametrize("population", ["normal", "learned"])
@pytest.mark.parametrize("family", ["2pl", "3pl"])
def test_the_likelihood_is_that_of_each_persons_own_prior(family, population, monkeypatch, kept_normal):
    monkeypatch.setattr("bayespsych.irt.model.strata.TOLERANCE", 1e-9)
    monkeypatch.setattr("bayespsych.irt.population_model.DILUTIONS", 10**6)
    data = pupils(model=family)
    model = bp.models.irt(data, family, population=population)
    # The grid was laid for the start, and sampling would refine it for a point like this one.
    grid = likelihood_of(model)[1].grid
    grid.theta, grid.spacings = np.linspace(-9, 9, 160), grid.spacings / 2
    setup, found = model.specification.setup, at_a_point(model, model.specification.start)
    priors, cell = cell_populations(found, data, setup.covariates)
    theta = np.linspace(-9, 9, 721)
    chances = bp.ItemBank.from_parameters(setup.choice.layout, found).probabilities(theta).values
    likelihood = chances[np.arange(6), data.scores.values.astype(int)].prod(axis=1)
    exact = np.log((priors.weights(theta)[cell] * likelihood).sum(axis=1)).sum()
    assert len(np.unique(priors.sd)) == 8
    assert float(found["responses"]) == pytest.approx(exact, abs=0.03)


def test_many_patterns_make_few_strata_and_keep_the_gap_that_matters_apart():
    rng, group = np.random.default_rng(1), np.arange(4000) % 2
    x = rng.normal(size=(4000, 12))
    table = pd.DataFrame(x).add_prefix("x").mask(rng.random(x.shape) < 0.1)
    data = bp.simulate.irt(4000, 5, seed=1, group=group, covariates=table)
    filled, gaps = Regressors.of(data, group).matrix(data, group)
    strata = GapStrata.of(filled, gaps, group, x[:, 0] + rng.normal(size=4000))
    assert len(gaps) > 300 > 2 * MOST_IN_A_GROUP >= len(strata.group)
    assert (strata.group[strata.stratum] == group).all()
    assert strata.covariance[strata.stratum, 0, 0] == pytest.approx(
        table["x0"].isna().to_numpy(float), abs=0.1
    )


def test_gaps_stay_apart_where_the_groups_effects_cancel():
    x, group = np.tile([-1.0, 1.0], 1000)[:, None], np.repeat([0, 1], 1000)
    scores, lost = np.where(group, x[:, 0], -x[:, 0]), np.arange(2000) % 10 < 2
    filled, gaps = expected(np.where(lost[:, None], np.nan, x), group, np.ones((2, 1, 1)))
    strata = GapStrata.of(filled, gaps, group, scores)
    assert strata.covariance[strata.stratum, 0, 0] == pytest.approx(1.0 * lost)


def test_what_is_unknown_of_a_whole_cluster_is_left_to_its_effect():
    rng, school = np.random.default_rng(1), np.arange(240) // 10
    wealth = rng.normal(size=24)[school]
    table = {"wealth": np.where(school < 5, np.nan, wealth), "books": wealth + rng.normal(size=240)}
    data, group = pupils(group=None, cluster=school, covariates=table), np.zeros(240, int)
    x, gaps = Regressors.of(data, group).matrix(data, group)
    assert gaps == []
    assert np.ptp(x[school < 5, 0]) == 0


def test_a_group_takes_the_average_where_a_term_hardly_varies_in_it():
    row = np.arange(240)
    flag = np.where(row % 3 == 0, row < 6, row % 2)
    with cheap_draws():
        fit = bp.fit_irt(
            pupils(group=row % 3, covariates={"flag": flag.astype(float)}), progress=False, draws=50
        )
    own, beta = fit.posterior["group_beta"].values[..., 0], fit.posterior["beta"].values[..., 0]
    assert own[..., 0] == pytest.approx(beta)
    assert own[..., 1:].mean(axis=-1) == pytest.approx(beta)
    assert fit.summary().filter(like="group_beta", axis=0).index.tolist() == [
        "group_beta[1, flag]",
        "group_beta[2, flag]",
    ]


def test_a_form_that_left_a_covariate_blank_is_linked_and_counted(tmp_path):
    forms = bp.simulate.linked_forms(60, anchors=3, unique=1, seed=1).forms
    homes = {"2012": ["city", "farm"] * 30, "2013": np.full(60, np.nan)}
    forms = {
        year: replace(form, covariates=pd.DataFrame({"home": homes[year]})) for year, form in forms.items()
    }
    with cheap_draws():
        fit = bp.load(bp.fit_link(forms, progress=False, draws=50).save(tmp_path / "fit.nc"))
    assert "missing for 60 of 120 people (home: 60)" in " ".join(fit.notes())
    assert fit.provenance["setup"]["covariates"]["missing"]["by_covariate"] == {"home": 60}
    assert fit.plausible_values(2).notna().all(axis=None)


def test_a_users_prior_replaces_the_learned_scale():
    data = pupils(covariates=pd.DataFrame(np.random.default_rng(1).normal(size=(240, 8))).add_prefix("x"))
    model = bp.models.irt(data, population="normal", priors={"beta": "Normal(0, 0.001)"})
    assert "beta_scale" in bp.models.irt(data, population="normal").named_vars
    assert "beta_scale" not in model.named_vars
    assert abs(pm.draw(model["beta"], 20, random_seed=1, mode="FAST_COMPILE")).max() < 0.01


def test_a_fit_recovers_each_groups_effect_among_many_covariates_with_gaps():
    rng, group = np.random.default_rng(1), np.arange(3000) % 2
    x = rng.normal(size=(3000, 12))
    x[:, 1] = 0.6 * x[:, 0] + 0.8 * x[:, 1]
    own = np.array([0.4, -0.1])
    theta = 0.5 * x[:, 0] + own[group] * x[:, 2] + np.sqrt(0.75 - own[group] ** 2) * rng.normal(size=3000)
    scores = bp.simulate.irt(items=12, theta=theta, seed=rng).scores.values
    lost = rng.random(3000) < np.where(scores.sum(axis=1) < np.median(scores.sum(axis=1)), 0.45, 0.02)
    table = pd.DataFrame(x).add_prefix("x").assign(x0=np.where(lost, np.nan, x[:, 0]))
    fit = bp.fit_irt(
        bp.Responses.from_array(scores, group=group, covariates=table),
        population="normal",
        seed=1,
        progress=False,
    )
    assert fit.diagnostics().ok
    truth = pd.Series({"beta[x0]": 0.5, "beta[x1]": 0, "group_beta[0, x2]": 0.4, "group_beta[1, x2]": -0.1})
    found = fit.summary()
    assert (abs(found["median"] - truth) / found["sd"]).dropna().lt(3).sum() == 4
    # Even with theta known, least squares would err by this much on the covariates that have no effect.
    assert np.sqrt((found.loc[[f"beta[x{k}]" for k in range(3, 12)], "median"] ** 2).mean()) < 0.8 / np.sqrt(
        3000
    )
    values = fit.plausible_values(10).to_numpy()
    for k in (0, 1):
        slopes = [np.polyfit(x[group == k, 2], y[group == k], 1)[0].mean() for y in (values, theta)]
        assert slopes[0] == pytest.approx(slopes[1], abs=0.05)


def test_a_spike_between_the_nodes_gains_nothing_from_gaps_that_follow_the_score():
    rng = np.random.default_rng(1)
    girl = rng.integers(0, 2, 1000)
    scores = bp.simulate.irt(
        items=12, theta=0.6 * (girl - 0.5) + rng.normal(0, 0.95, 1000), seed=rng
    ).score_array()
    total = scores.sum(axis=1) + rng.normal(size=1000)
    known = {"girl": np.where(total < np.quantile(total, 0.3), np.nan, girl)}
    model = bp.models.irt(bp.Responses.from_array(scores, covariates=known), population="learned")
    target = Target(model, model.specification.start | {"beta_standard": np.array([0.3])})
    points = np.tile(target.start, (3000, 1))
    assert model.free_RVs[-1].name == "shape"
    points[0, -4:], points[1:, -4:] = 0, rng.uniform(1, 3, (2999, 4))
    normal, *spiked = target.at(points, [target.likelihood.total(target.parameters)])[0]
    assert max(spiked) < normal
    assert target.likelihood.problems(target.parameters_at(points[:12]))
