"""The models' graphs, evaluated at chosen points with no sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr

import bayespsych as bp
from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.priors import Priors
from bayespsych.engine.sampling import Target
from bayespsych.irt.encoding import encode
from bayespsych.irt.model.population import population_tensors
from bayespsych.irt.population_model import cell_populations
from bayespsych.linking.fit.anchors import standardised_by
from tests.kinds.cheap_draws import cheap_draws


def at_a_point(model, start, extra=None):
    """Every named variable near the starting point, as a Dataset with no draws."""
    generator, values = np.random.default_rng(0), []
    for rv in model.free_RVs:
        shape = [len(model.coords[dim]) for dim in model.named_vars_to_dims.get(rv.name) or ()]
        value = np.broadcast_to(start.get(rv.name, 0.4), shape)
        values.append(value + (generator.normal(0, 0.5, shape) if (value == 0).all() else 0.05 * value))
    outputs = {v.name: v for v in (*model.free_RVs, *model.deterministics, *model.potentials)} | (extra or {})
    function = pytensor.function(model.free_RVs, list(outputs.values()), mode=PLAIN, on_unused_input="ignore")
    found = xr.Dataset(
        {
            name: (model.named_vars_to_dims.get(name) or [f"{name}_dim"] * np.ndim(value), value)
            for name, value in zip(outputs, function(*values), strict=True)
        }
    )
    return found.assign_coords({dim: list(labels) for dim, labels in model.coords.items()})


def brute_force(model, found):
    """The log-likelihood with each group's curves read at theta less their drift."""
    spec = model.specification
    bank = bp.ItemBank.from_parameters(spec.setup.choice.layout, found)
    shifts, z, total = spec.setup.versions.shifts(found), np.linspace(-7, 7, 141), 0
    for group in found["group"].values:
        theta = float(found["group_mean"].sel(group=group)) + float(found["group_sd"].sel(group=group)) * z
        scores = spec.data.scores[(spec.data.group == group).to_numpy()]
        likelihood = np.ones((len(scores), 1)) * np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
        for item in bank.items:
            chances = bank.select(item).probabilities(theta - float(shifts.sel(group=group, item=item)))
            given = scores.sel(item=item).values
            likelihood[~np.isnan(given)] *= chances.values[0][given[~np.isnan(given)].astype(int)]
        total += np.log(likelihood.sum(axis=1)).sum()
    return total


@pytest.mark.parametrize(
    ("name", "chain"), [("rasch", True), ("3pl", False), ("graded", True), ("gpcm", False)]
)
def test_the_likelihood_is_that_of_shifted_curves(name, chain):
    means = {"c": 0.0, "a": 0.3, "b": 0.5}
    forms = bp.simulate.linked_forms(
        60, means=means, anchors=3, unique=2, chain=chain, model=name, seed=1
    ).forms
    model = bp.models.linking(forms, name, reference="a")
    drift = np.linspace(-2, 2, len(model.coords["version"]))
    found = at_a_point(model, model.specification.start | {"drift_raw": drift})
    assert model.coords["group"] == ("c", "a", "b")
    assert float(found["drift"].std()) > 0.05
    assert float(found["responses"]) == pytest.approx(brute_force(model, found), abs=0.02)


def test_a_nominal_items_curves_keep_their_shape_under_drift_and_a_change_of_scale():
    chosen = np.random.default_rng(1).choice(list("ABCD"), (80, 3))
    table = pd.DataFrame(chosen, columns=list("uvw")).assign(year=np.repeat(["old", "new"], 40))
    data = bp.read_responses(table, group="year", key=dict.fromkeys("uvw", "D"))
    model = bp.models.linking(data, "nominal", reference="old")
    found = at_a_point(model, model.specification.start | {"drift_raw": np.array([-2.0, 1.0, 2.0])})
    layout, z = model.specification.setup.choice.layout, np.linspace(-7, 7, 141)
    bank = bp.ItemBank.from_parameters(layout, found)
    assert bank.rescaled(2, 1).probabilities(2 * z + 1).values == pytest.approx(bank.probabilities(z).values)
    total = 0
    for group, drift in (("old", np.zeros(3)), ("new", found["drift"].values)):
        theta = float(found["group_mean"].sel(group=group)) + float(found["group_sd"].sel(group=group)) * z
        codes = encode(data, layout)[(data.group == group).to_numpy()]
        chances = [bank.probabilities(theta - drift[k]).values[k, codes[:, k]] for k in range(3)]
        total += np.log(np.average(np.prod(chances, axis=0), axis=1, weights=np.exp(-(z**2) / 2))).sum()
    assert float(found["responses"]) == pytest.approx(total, abs=0.02)


@pytest.mark.parametrize("name", ["1pl", "3pl"])
def test_a_banks_items_are_held(name):
    simulated = bp.simulate.linked_forms(80, anchors=4, unique=3, model=name, seed=1)
    bank = simulated.forms["2012"].bank
    model = bp.models.linking(simulated.forms["2013"], name, bank=bank)
    found = at_a_point(model, model.specification.start)
    anchors = list(bank.items[:4])
    for parameter in "abc":
        held = getattr(bank, parameter).sel(item=anchors).values
        assert found[parameter].sel(item=anchors).values == pytest.approx(held)
    assert (np.ptp(found["a"].values) < 1e-12) == (name == "1pl")
    assert float(found["responses"]) == pytest.approx(brute_force(model, found), abs=0.02)


def test_new_data_take_the_banks_key():
    bank = bp.ItemBank(a=1, b=[0, 1], items=["u", "v"], D=1)
    bank = bank.replace(coding=bp.data.Coding(key={"u": ("2",)}, options={"u": ("1", "2", "3")}))
    table = pd.DataFrame({"u": [1, 2, 3, 2], "v": [0, 1, 1, 0], "w": [1, 1, 0, 0]})
    data = bp.models.linking(bp.read_responses(table), bank=bank).specification.data
    assert data.scores.sel(item="u").values.tolist() == [0, 1, 0, 1]
    with pytest.raises(bp.DataError, match="another key"):
        bp.models.linking(bp.read_responses(table, key={"u": 3}), bank=bank)
    with pytest.raises(bp.DataError, match="islands"):
        bp.models.linking(bp.read_responses(table.add_prefix("new_")), bank=bank)


def test_the_drift_transform_inverts_and_has_the_right_jacobian():
    model = bp.models.linking(bp.simulate.linked_forms(50, seed=1).forms)
    transform = model.rvs_to_transforms[model["drift_raw"]]
    z, scale = pytensor.tensor.vector(), pytensor.tensor.scalar()
    drift = transform.backward(z, scale)
    outputs = [drift, transform.forward(drift, scale), transform.log_jac_det(z, scale)]
    function, points = pytensor.function([z, scale], outputs, mode=PLAIN), np.array([-40, -2, 0, 0.5, 9.0])
    for size in (0.01, 1.0, 30.0):
        _, back, log_slope = function(points, size)
        slope = (function(points + 1e-6, size)[0] - function(points - 1e-6, size)[0]) / 2e-6
        assert back == pytest.approx(points)
        assert np.exp(log_slope) == pytest.approx(slope, rel=1e-5)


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
    return people, at_a_point(model, start, {"mean": people.mean, "sd": people.sd})


@pytest.mark.parametrize("cluster", [None, np.repeat(list("pqrstu"), 20), np.arange(120) % 12])
def test_group_moments_describe_whole_groups_and_the_fit_recovers_each_prior(cluster):
    data = pupils(cluster=cluster)
    people, found = population_at_a_point(data)
    assert found["group"].values.tolist() == ["9", "10"]
    assert (float(found["group_mean"][0]), float(found["group_sd"][0])) == pytest.approx((0, 1))
    x = np.column_stack([data.covariates["age"], data.covariates["home"] == "farm"])
    explained = pd.Series(x @ found["beta"].values).groupby(data.group.to_numpy()).var(ddof=0)[["9", "10"]]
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
        [model["beta"], model["covariate_error"]], model["covariate_offset"], mode=PLAIN
    )
    root = np.column_stack([offset([1.0], error[:, None]) for error in np.eye(2)])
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
        ({"covariates": {"age": np.r_[np.nan, np.arange(119)]}}, "'age' is missing for 1 people"),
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


def test_mistaken_arguments():
    forms = bp.simulate.linked_forms(30, seed=1).forms
    with pytest.raises(bp.ModelError, match="Choose from '2012', '2013'"):
        bp.models.linking(forms, reference="2011")
    with pytest.raises(bp.ModelError, match="drift_scale"):
        bp.models.linking(forms, drift=0.1)
    with pytest.raises(bp.DataError, match="two groups"):
        bp.models.linking({"2012": forms["2012"]})
    with pytest.raises(bp.DataError, match="group="):
        bp.models.linking(forms["2012"])


def unsampled_fit(model):
    """A fit whose draws lie around the starting point."""
    target = Target(model, model.specification.start, False)
    points = target.start + np.random.default_rng(0).normal(0, 0.05, (2, 60, target.size))
    with pytest.warns(bp.MeasurementWarning):
        return bp.LinkFit.from_draws(target.trace(points, {"lp": np.zeros((2, 60))}), model)


def test_rasch_items_beside_others_set_the_unit_and_cost_no_degree_of_freedom():
    data = bp.linking.join(bp.simulate.linked_forms(200, anchors=5, unique=0, seed=1).forms, "all")
    mixed = dict(zip(data.items, ["rasch", "rasch", "2pl", "2pl", "2pl"], strict=True))
    assert standardised_by(unsampled_fit(bp.models.linking(data, "2pl"))) == "2012"
    fit = unsampled_fit(bp.models.linking(data, mixed, drift=False))
    assert standardised_by(fit) is None
    found = replace(fit, setup=replace(fit.setup, versions=None)).check(replicates=100).items["s_x2_df"]
    assert (found - bp.classical.s_x2(data, fit.bank)["df"]).tolist() == [1, 1, 0, 0, 0]


def test_a_form_alone_gets_only_the_priors_that_its_items_use():
    forms = bp.simulate.linked_forms(60, anchors=3, unique=1, seed=1).forms
    model = dict.fromkeys(bp.linking.join(forms).items, "2pl") | {forms["2013"].items[-1]: "3pl"}
    fit = unsampled_fit(bp.models.linking(forms, model, priors={"c": "Beta(5, 17)", "d": "Normal(0, 2)"}))
    with cheap_draws(), pytest.warns(bp.MeasurementWarning):
        own = {
            name: set(alone.priors.query("source == 'user'").index)
            for name, alone in fit.separate_fits.items()
        }
    assert own == {"2012": {"d"}, "2013": {"c", "d"}}
