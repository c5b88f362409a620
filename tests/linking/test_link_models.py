"""The models' graphs, evaluated at chosen points with no sampling."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytensor
import pytest

import bayespsych as bp
from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.target import Target
from bayespsych.irt.encoding import encode
from bayespsych.linking.fit.anchors import standardised_by
from tests.kinds.cheap_draws import cheap_draws
from tests.points import at_a_point

pytestmark = pytest.mark.usefixtures("kept_normal")


def brute_force(model, found):
    """The log-likelihood with each group's curves read where their drift in difficulty and slope puts theta."""
    spec = model.specification
    bank = bp.ItemBank.from_parameters(spec.setup.choice.layout, found)
    shifts, slopes = (spec.setup.versions.shifts(found, name) for name in ("drift", "slope_drift"))
    pivots, z, total = found.get("pivot", 0 * found["a"]), np.linspace(-7, 7, 141), 0
    for group in found["group"].values:
        theta = float(found["group_mean"].sel(group=group)) + float(found["group_sd"].sel(group=group)) * z
        scores = spec.data.scores[(spec.data.group == group).to_numpy()]
        likelihood = np.ones((len(scores), 1)) * np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
        for item in bank.items:
            shift, slope = (float(x.sel(group=group, item=item)) for x in (shifts, slopes))
            pivot = float(pivots.sel(item=item))
            chances = bank.select(item).probabilities(pivot + np.exp(slope) * (theta - pivot) - shift)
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
    for group, drifts in (("old", 0), ("new", 1)):
        drift, slope, pivot = (
            drifts * found[name].values[:, None] for name in ("drift", "slope_drift", "pivot")
        )
        theta = float(found["group_mean"].sel(group=group)) + float(found["group_sd"].sel(group=group)) * z
        codes = encode(data, layout)[(data.group == group).to_numpy()]
        read_at = pivot + np.exp(slope) * (theta - pivot) - drift
        chances = [bank.probabilities(read_at[k]).values[k, codes[:, k]] for k in range(3)]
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
    target = Target(model, model.specification.start)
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
