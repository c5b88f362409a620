"""``pm.do`` and ``pm.observe`` on a factory's names, and what becomes of a copy of its model."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit

import bayespsych as bp
from bayespsych.draws import convergence
from bayespsych.engine.target import Target
from tests.kinds.cheap_draws import cheap_draws

pytestmark = pytest.mark.usefixtures("kept_normal")
QUICK = {"mode": "FAST_COMPILE"}
A, B, C = np.array([0.6, 1.0, 1.4, 2.0]), np.array([-1.0, 0.0, 0.5, 1.5]), np.array([0.0, 0.1, 0.2, 0.3])
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
WEIGHTS /= WEIGHTS.sum()


@pytest.fixture(scope="module")
def data():
    table = bp.simulate.irt(400, 4, seed=1).scores.to_pandas()
    return bp.read_responses(table.assign(group=["x", "y"] * 200), group="group")


def chances(mean, sd=1.0, a=A, b=B, c=0.0):
    """(node, item)"""
    return c + (1 - c) * expit(a * (mean + sd * NODES[:, None] - b))


def by_hand(data, means, **items):
    right, p = data.scores.to_numpy()[:, None, :], np.array([chances(mean, **items) for mean in means] * 200)
    return np.log(np.where(right == 1, p, 1 - p).prod(axis=2) @ WEIGHTS).sum()


def log_likelihoods(model):
    """As PyMC's samplers take it, and as ours does."""
    theirs = model.compile_fn(
        model.logp(model["responses"]), inputs=model.value_vars, on_unused_input="ignore", **QUICK
    )
    target = Target(model, {})
    start = {value.name: part for value, part in zip(model.value_vars, target._parts, strict=True)}
    return [theirs(start), target.at(target.start, [target.likelihood.total(target.parameters)])[0]]


def test_prior_prediction_gives_the_proportions_that_the_set_parameters_imply(data):
    values = {"a": A, "b": B, "c": C, "group_mean": [0.0, 1.0], "group_sd": [1.0, 0.5]}
    model = pm.do(bp.models.irt(data, "3pl"), values)
    drawn = pm.sample_prior_predictive(100, model=model, random_seed=1, compile_kwargs=QUICK)
    responses = drawn["prior_predictive"]["responses"].to_numpy()[0]
    for group, moments in enumerate([(0.0, 1.0), (1.0, 0.5)]):
        # Four standard errors of a proportion of 20,000.
        assert responses[:, group::2].mean(axis=(0, 1)) == pytest.approx(
            WEIGHTS @ chances(*moments, c=C), abs=0.014
        )


@pytest.mark.parametrize("verb", [pm.do, pm.observe])
@pytest.mark.parametrize("name", ["rasch", "3pl"])
def test_set_parameters_reach_the_likelihood_one_copy_after_another(data, name, verb):
    model, c = bp.models.irt(data, name).copy(), C * (name == "3pl")
    values = {"a": A, "b": B, "group_mean": [0.0, 0.5], "group_sd": [1.0, 1.0]} | (
        {"c": c} if c.any() else {}
    )
    for key, value in values.items():
        model = verb(model, {key: np.array(value)})
    assert log_likelihoods(model) == pytest.approx([by_hand(data, [0.0, 0.5], c=c)] * 2, abs=0.05)


def test_to_set_guessing_leaves_the_draws_of_the_other_parameters_as_they_were(data):
    model = bp.models.irt(data, "3pl")
    with cheap_draws():
        idata = bp.sample(model, seed=1, draws=5, chains=1)
    again = pm.sample_posterior_predictive(
        idata, pm.do(model, {"c": C}), sample_vars=["a", "b"], progressbar=False, compile_kwargs=QUICK
    )
    for name in "ab":
        assert again["posterior_predictive"][name].to_numpy() == pytest.approx(
            idata["posterior"][name].to_numpy()
        )


def test_to_observe_a_parameter_informs_what_lies_above_it_and_to_set_it_does_not(data):
    model = bp.models.irt(data, "rasch", priors={"b": "Normal(mu, 1)", "mu": "Normal(0, 2)"})
    precision = 4 + 1 / 4
    for verb, mean, sd in ((pm.observe, (B + 1).sum() / precision, precision**-0.5), (pm.do, 0.0, 2.0)):
        posterior = bp.sample(verb(model, {"b": B + 1}), seed=1, progress=False)["posterior"]
        assert posterior["mu"].mean() == pytest.approx(mean, abs=0.15 * sd)
        assert posterior["mu"].std() == pytest.approx(sd, rel=0.1)
        assert posterior["threshold"].mean(["chain", "draw"]).to_numpy() == pytest.approx(B + 1)


@pytest.mark.parametrize(
    "priors", [None, {"d": "Normal(d_mean, d_sd)", "d_mean": "Normal(0, 1)", "d_sd": "HalfNormal(1)"}]
)
def test_an_observed_parameter_has_the_density_of_its_stated_prior(data, priors):
    model = pm.observe(bp.models.irt(data, "2pl", priors=priors), {"a": A, "b": B})
    point = model.initial_point() | {"d_mean": np.array(0.3), "d_sd_log__": np.log(np.array(1.5))}
    point |= {"log_a_mean": np.array(0.1), "log_a_sd_log__": np.log(np.array(0.4))}
    terms = model.logp([model["a"], model["b"]], sum=False)
    found = model.compile_fn(terms, inputs=model.value_vars, on_unused_input="ignore", **QUICK)(point)
    assert found[0] == pytest.approx(stats.lognorm.logpdf(A, 0.4, scale=np.exp(0.1)).sum())
    assert found[1] == pytest.approx((stats.norm.logpdf(-A * B, 0.3, 1.5) + np.log(A)).sum())


def test_what_is_cut_off_is_held_so_that_the_rest_mixes_and_predicts():
    model = pm.do(bp.models.irt(bp.simulate.irt(1000, 4, "3pl", seed=1), "3pl"), {"c": C})
    idata = bp.sample(model, seed=1, draws=500, chains=2)
    assert np.ptp(idata["posterior"]["logit_c_mean"].to_numpy()) == 0
    assert convergence(idata["posterior"].to_dataset())["ess_bulk"].min() > 200
    few = idata.isel(draw=[0, 1])
    again = pm.sample_posterior_predictive(
        few, model, sample_vars=["b"], progressbar=False, compile_kwargs=QUICK
    )
    assert again["posterior_predictive"]["b"].to_numpy() == pytest.approx(few["posterior"]["b"].to_numpy())


def test_a_covariates_effect_can_be_set_and_the_residual_follows():
    table = bp.simulate.irt(200, 4, seed=1).scores.to_pandas().assign(x=np.tile([-1.0, 1.0], 100))
    model = pm.do(bp.models.irt(bp.read_responses(table, covariates=["x"])), {"beta": [0.6]})
    assert pm.draw(model["residual_sd"], **QUICK) == pytest.approx(0.8, abs=0.003)
    with pytest.raises(bp.ModelError, match="'group_sd' is only derived"):
        bp.sample(pm.do(model, {"group_sd": [2.0]}))


@pytest.mark.parametrize("name", ["threshold", "d", "c", "skewness"])
def test_a_derived_name_is_refused(data, name):
    model = bp.models.irt(data, "2pl", population="learned").copy()
    value = np.zeros(2 if name == "skewness" else 4)
    refusal = pytest.raises(bp.ModelError, match=f"'{name}' is only derived.* Set 'a', 'b', 'group_mean'")
    for changed in (pm.do(model, {name: value}), pm.observe(model, {name: value})):
        for sampler in (bp.sample, lambda each: pm.sample(model=each)):
            with refusal:
                sampler(changed)
    with refusal:
        pm.sample_prior_predictive(model=pm.do(model, {name: value}))


def test_guessing_cannot_be_given_to_an_item_that_has_none(data):
    model = pm.do(bp.models.irt(data, "3pl", options={"item4": 0}), {"c": C})
    with pytest.raises(bp.ModelError, match="c must stay 0"):
        bp.sample(model)
    with pytest.raises(bp.ModelError, match="c must stay 0"):
        pm.sample_prior_predictive(2, model=model, compile_kwargs=QUICK)


def test_a_copy_makes_a_fit_unless_something_in_it_is_set(data):
    model = bp.models.irt(data, "2pl")
    idata = bp.sample(model, seed=1, progress=False)
    assert bp.IRTFit.from_draws(idata, model.copy()).options == model.specification.options
    flipped = 1 - data.scores.to_numpy().astype("float32")
    for verb, name, value in (
        (pm.do, "b", B),
        (pm.observe, "a", A),
        (pm.do, "d_sd", 1.0),
        (pm.observe, "responses", flipped),
    ):
        with pytest.raises(bp.ModelError, match=f"'{name}' is set by pm.do or pm.observe"):
            bp.IRTFit.from_draws(idata, verb(model, {name: value}))
    with cheap_draws(), pytest.raises(bp.ModelError, match="The draws lack 'b'"):
        bp.IRTFit.from_draws(bp.sample(pm.do(model, {"b": B}), draws=5), model)
