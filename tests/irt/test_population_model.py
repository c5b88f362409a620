"""Groups, covariates and clusters in the model's graph, with no sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest

import bayespsych as bp
from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.priors import Priors
from bayespsych.irt.model.population import population_tensors
from bayespsych.irt.population_model import cell_populations
from tests.points import at_a_point

pytestmark = pytest.mark.usefixtures("kept_normal")


def pupils(**changes):
    generator = np.random.default_rng(1)
    columns = {
        "group": np.tile(["10", "9"], 60),
        "cluster": np.repeat(list("pqrstu"), 20),
        "covariates": {"age": generator.normal(120, 6, 120), "home": generator.choice(["city", "farm"], 120)},
    }
    return bp.Responses.from_array(generator.integers(0, 2, (120, 4)), **columns | changes)


def population_at_a_point(data, **options):
    with pm.Model() as model:
        people = population_tensors(data, Priors(None), start := {}, **options)
    return people, at_a_point(
        model, start, {"mean": people.design.means(people.coefficients), "sd": people.sd}
    )


@pytest.mark.parametrize("cluster", [None, np.repeat(list("pqrstu"), 20), np.arange(120) % 12])
def test_group_moments_describe_whole_groups_and_the_fit_recovers_each_prior(cluster):
    data = pupils(cluster=cluster)
    people, found = population_at_a_point(data)
    assert found["group"].values.tolist() == ["9", "10"]
    assert (float(found["group_mean"][0]), float(found["group_sd"][0])) == pytest.approx((0, 1))
    x = np.column_stack([data.covariates["age"], data.covariates["home"] == "farm"])
    slopes = found["group_beta"].sel(group=data.group.to_numpy()).values
    explained = pd.Series((x * slopes).sum(axis=1)).groupby(data.group.to_numpy()).var(ddof=0)[["9", "10"]]
    rest = found["sd"].values ** 2 / (1 - np.asarray(found.get("icc", 0)))
    assert explained.to_numpy() + rest == pytest.approx(found["group_sd"].values ** 2)

    priors, cell = cell_populations(found, data, people.covariates)
    assert priors.mean.values[cell] == pytest.approx(found["mean"].values[people.cell])
    assert priors.sd.values[cell] == pytest.approx(found["sd"].values[people.group[people.cell]])
    strangers, _ = cell_populations(found, replace(data, cluster=None), people.covariates)
    assert np.unique(strangers.sd) == pytest.approx(np.sort(np.sqrt(rest)))


def test_a_covariates_sampling_error_is_clustered_and_shared_by_groups_in_the_same_schools():
    means = np.array([-2.0, -1, 0, 0, 1, 2])
    with pm.Model() as model:
        population_tensors(pupils(covariates={"wealth": np.repeat(means, 20)}), Priors(None), {})
    offset = pytensor.function(
        [model["group_beta"], model["covariate_error"]], model["covariate_offset"], mode=PLAIN
    )
    root = np.column_stack([offset(np.ones((2, 1)), error[:, None]) for error in np.eye(2)])
    assert root @ root.T == pytest.approx(np.full((2, 2), means.var(ddof=1) / 6))


def test_a_covariates_units_change_only_its_coefficient():
    age = pupils().covariates["age"].to_numpy()
    _, months = population_at_a_point(pupils(covariates={"age": age}, cluster=None))
    _, moved = population_at_a_point(pupils(covariates={"age": 1000 * age + 1e6}, cluster=None))
    assert moved["mean"].values == pytest.approx(months["mean"].values)
    assert 1000 * moved["beta"].values == pytest.approx(months["beta"].values)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"covariates": {"age": np.full(120, np.nan)}}, "'age' is missing for everyone"),
        ({"covariates": {"age": np.r_[np.inf, np.arange(119)]}}, "'age' is infinite"),
        ({"covariates": {"year": np.r_[np.nan, 2, np.tile([1, 2], 59)]}}, "'year' follows from the groups"),
        (
            {"covariates": {"x": np.r_[np.full(20, np.nan), 20:120], "y": 2.0 * np.arange(120)}},
            "'y' follows from",
        ),
        ({"covariates": {"age": np.ones(120)}}, "does not vary"),
        ({"covariates": {"year": np.tile([1, 2], 60)}}, "'year' follows from the groups"),
        ({"covariates": {"x": np.arange(120), "y": 2.0 * np.arange(120)}}, "'y' follows from"),
        ({"covariates": {"name": [f"n{k}" for k in range(120)]}}, "cluster="),
        ({"cluster": np.tile(["p", "q"], 60)}, "one cluster"),
        ({"cluster": np.arange(120)}, "nothing is clustered"),
    ],
)
def test_populations_that_cannot_be_estimated(changes, message):
    with pytest.raises(bp.DataError, match=message):
        bp.models.irt(pupils(**changes), "2pl")


def test_groups_with_no_common_item_are_refused_by_both_factories():
    scores = pupils().scores.values.copy()
    scores[::2, :2] = scores[1::2, 2:] = np.nan
    data = bp.Responses.from_array(scores, group=["u", "v"] * 60)
    for factory in (bp.models.irt, bp.models.linking):
        with pytest.raises(bp.DataError, match="islands of groups: 'u'; 'v'"):
            factory(data, "2pl")
