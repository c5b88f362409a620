"""A prior whose arguments are random keeps its graph."""

import numpy as np
import pymc as pm
import pytest
from pytensor.graph.traversal import ancestors
from scipy import stats

import bayespsych as bp
from bayespsych.engine.backend.points import PLAIN

pytestmark = pytest.mark.usefixtures("kept_normal")
LSAT = bp.datasets.load("lsat7")
B = np.array([-2.0, -1.0, 0.0, 0.5, 1.0])


def irt(**priors):
    return bp.models.irt(LSAT, "2pl", priors=priors)


def hyperparameters():
    return pm.Normal("mu", 0, 2), pm.HalfNormal("s", 3)


def inside_the_users_model():
    with pm.Model() as outer:
        assert irt(b=pm.Normal.dist(*hyperparameters())) is outer
    return outer


def from_another_model():
    with pm.Model() as other:
        prior = pm.Normal.dist(*hyperparameters())
    model = irt(b=prior)
    assert list(other.named_vars) == ["mu", "s"]
    return model


def unnamed():
    return irt(b=pm.Normal.dist(pm.Normal.dist(0, 2), pm.HalfNormal.dist(3)))


def as_text():
    return irt(b="Normal(mu, s)", mu="Normal(0, 2)", s="HalfNormal(3)")


def from_its_own_table():
    return irt(**given(unnamed()))


def given(model):
    return {row.parameter: row.prior for row in model.specification.priors if row.source == "user"}


def log_prior(model, values):
    """The joint density of the named variables, at values on the sampler's scale."""
    density = model.logp([model[name] for name in values], jacobian=False)
    point = {model.rvs_to_values[model[name]]: value for name, value in values.items()}
    return density.eval(point, mode=PLAIN)


@pytest.mark.parametrize(
    "build", [inside_the_users_model, from_another_model, unnamed, as_text, from_its_own_table]
)
def test_every_way_of_writing_it_gives_the_hierarchical_density(build):
    model = build()
    mu, s, _ = given(model)
    assert given(model)["b"] == f"Normal({mu}, {s})"
    assert model.specification.additions(model) == []
    expected = (
        stats.norm(0, 2).logpdf(0.3) + stats.halfnorm(0, 3).logpdf(1.7) + stats.norm(0.3, 1.7).logpdf(B).sum()
    )
    assert log_prior(model, {mu: 0.3, s: np.log(1.7), "b_free": B}) == pytest.approx(expected)


def test_formulas_vectors_and_data_keep_their_graphs_and_are_not_rebuilt_from_text():
    with pm.Model():
        top = pm.Normal("top")
        centre, width = pm.Normal("centre", top, 1, shape=5), pm.Data("width", 1.0)
    model = irt(b=pm.Normal.dist(2 * centre, width))
    width.set_value(1.7)
    expected = (
        stats.norm.logpdf(0.3) + stats.norm(0.3).logpdf(B).sum() + stats.norm(2 * B, 1.7).logpdf(B).sum()
    )
    assert log_prior(model, {"top": 0.3, "centre": B, "b_free": B}) == pytest.approx(expected)
    with pytest.raises(bp.ModelError, match=r"'b' was Normal.*centre.*give the object"):
        irt(b=given(model)["b"])


def test_the_parts_of_a_mixture_are_not_hyperparameters():
    parts = [pm.Normal.dist(pm.Normal.dist(name="mu"), 1), pm.Normal.dist(0, 3)]
    model = irt(b=pm.Mixture.dist([0.5, 0.5], parts))
    assert list(given(model)) == ["mu", "b"]
    expected = stats.norm.logpdf(0.3) + np.log((stats.norm(0.3).pdf(B) + stats.norm(0, 3).pdf(B)) / 2).sum()
    assert log_prior(model, {"mu": 0.3, "b_free": B}) == pytest.approx(expected)


def factories():
    items, ratings = LSAT.items, bp.datasets.load("shrout_fleiss")
    halves = {"x": LSAT.select(people=slice(0, None, 2)), "y": LSAT.select(people=slice(1, None, 2))}
    return {
        "irt": lambda priors: bp.models.irt(LSAT, "3pl", priors=priors),
        "link": lambda priors: bp.models.linking(halves, anchors="all", priors=priors),
        "ctt": lambda priors: bp.models.true_score(LSAT, priors=priors),
        "two-scales": lambda priors: bp.models.two_scales(
            LSAT, {"x": items[:3], "y": items[3:]}, "tau-equivalent", priors=priors
        ),
        "gstudy": lambda priors: bp.models.gstudy(ratings, "person x rater", priors=priors),
    }


@pytest.mark.parametrize("construct", factories())
def test_every_prior_of_every_construct_can_have_a_hyperparameter(construct):
    build = factories()[construct]
    names = [row.parameter for row in build({}).specification.priors if row.source != "fixed"]
    for name in names:
        with pm.Model():
            weight = pm.Gamma("weight", 4, 2)
            # A Beta lies within every parameter's range.
            model = build({name: pm.Beta.dist(weight, 2)})
        assert given(model) == {"weight": "Gamma(4.0, 2.0)", name: "Beta(weight, 2.0)"}
        others = [rv for rv in model.free_RVs if rv is not weight]
        assert model.rvs_to_values[weight] in set(ancestors([model.logp(others)]))


def test_a_random_bound_is_judged_by_its_whole_range():
    assert "a" in given(irt(a="Uniform(low, 5)", low="Beta(1, 1)"))
    with pytest.raises(bp.ModelError, match="reaches outside"):
        irt(a="Uniform(low, 5)", low="Normal(1, 0.01)")


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"b": "Normal(mu, 1)"}, "priors of their own"),
        ({"b": "Normal(mu, 1)", "mu": "Normal(mu, 1)"}, "depend on itself"),
        ({"b": "Normal(log_a_mean, 1)", "log_a_mean": "Normal(0, 1)"}, "Give it another"),
        ({"a": pm.LogNormal.dist(pm.Normal.dist(name="d_mean"), 1)}, "Give it another"),
        ({"a": "Gamma(2, beta)", "beta": "Gamma(2, 1)"}, "Give it another"),
        ({"b": 2 * pm.Normal.dist()}, r"can be its arguments: pm.Normal.dist\(mu, s\)"),
        ({"b": pm.Normal.dist(2 * pm.Normal.dist(shape=3), 1)}, "one for each item"),
    ],
)
def test_what_cannot_be_kept_is_refused(priors, message):
    with pytest.raises(bp.ModelError, match=message):
        irt(**priors)


def test_a_users_model_holds_one_construct_and_its_other_terms_are_recorded():
    with pm.Model():
        mu, s = hyperparameters()
        earlier = pm.Normal("earlier", mu, 1, observed=[0.2, 0.4])
        model = irt(b=pm.Normal.dist(mu, s))
        with pytest.raises(bp.ModelError, match="after the block"):
            irt()
    assert model.specification.additions(model) == ["earlier"]
    with pytest.raises(bp.ModelError, match="observed"):
        irt(b=pm.Normal.dist(earlier[0], 1))


def test_hyperparameters_are_sampled_saved_and_used_again(tmp_path):
    with pm.Model():
        prior = pm.Normal.dist(*hyperparameters())
        fit = bp.fit_irt(LSAT, "2pl", priors={"b": prior}, seed=1, progress=False)
    fit = bp.load(fit.save(tmp_path / "fit.nc"))
    draws = fit.posterior
    # Given b and s, mu is normal by conjugacy.
    precision = 1 / 4 + 5 / draws["s"] ** 2
    z = (draws["mu"] - draws["b"].sum("item") / draws["s"] ** 2 / precision) * precision**0.5
    assert (float(z.mean()), float(z.std())) == pytest.approx((0, 1), abs=0.1)
    assert fit.priors.loc[["mu", "s", "b"], "prior"].tolist() == [
        "Normal(0.0, 2.0)",
        "HalfNormal(3.0)",
        "Normal(mu, s)",
    ]
    # Before the data, items' difficulties are alike through mu: their correlation is 4 / (4 + 9).
    before = fit.prior_predictive(draws=400).bank.b.to_numpy().reshape(-1, 5)
    assert np.corrcoef(before.T)[np.triu_indices(5, 1)].mean() == pytest.approx(4 / 13, abs=0.12)
