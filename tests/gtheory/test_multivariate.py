from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import bayespsych as bp
from bayespsych.cli import main
from bayespsych.gtheory.allocation import allocate
from bayespsych.gtheory.effects import draw_effects
from bayespsych.gtheory.model import stand_in
from bayespsych.gtheory.model.likelihood import Multivariate
from bayespsych.gtheory.model.multivariate import multivariate, reduce_variables
from bayespsych.gtheory.strata import stratify
from bayespsych.gtheory.universe import universe_weights
from tests import reference
from tests.gtheory.studies import SHAPES, given_the_others, same_level

NAMES = ["x", "y", "z"]
PAIR = ["variable", "other_variable"]


@st.composite
def studies(draw, names=NAMES):
    """With gaps in a random effect, and facet a's levels shared by all variables, by two of them, or by none."""
    design, seed = bp.Design(draw(st.sampled_from(SHAPES[:-2]))), draw(st.integers(0, 10**6))
    n = {facet: draw(st.integers(2, 3)) for facet in design.facets} | {"p": draw(st.sampled_from([3, 6]))}
    scores = bp.simulate.gstudy(design, n, dict.fromkeys(design.effects, 1.0), variables=names, seed=seed)
    scores["a"] += 10 * scores["variable"].map(
        dict(zip(NAMES, draw(st.sampled_from([(0, 0, 0), (0, 0, 1), (0, 1, 2)])), strict=True))
    )
    facets = sorted(draw(st.sampled_from(design.terms))) + draw(st.sampled_from([[], ["variable"]]))
    level = scores.groupby(facets).ngroup()
    kept = np.random.default_rng(seed).random(level.max() + 1)[level] >= draw(st.sampled_from([0.15, 0]))
    try:
        return allocate(
            scores[kept].sample(frac=1, random_state=seed),
            design,
            "score",
            "p",
            "variable" if names[1:] else None,
        )
    except bp.DataError:
        assume(False)


def parameters(allocation, seed):
    generator, count = np.random.default_rng(seed), len(allocation.variables)
    roots = generator.normal(size=(len(allocation.design.terms), count, count + 2))
    groups = np.array([allocation.groups(term) for term in allocation.design.terms])
    return roots @ roots.mT / 4 * (groups[:, :, None] == groups[:, None]), generator.normal(size=count)


def dense(table, design, names, components):
    """The covariance of a long table's rows."""
    own = table["variable"].map(names.index).to_numpy(int)
    return sum(
        same_level(table, t) * c[np.ix_(own, own)] for t, c in zip(design.terms, components, strict=True)
    )


@settings(max_examples=60)
@given(studies(), st.integers(0, 99))
def test_the_likelihood_its_gradient_and_each_targets_part_are_the_dense_normals(allocation, seed):
    components, mean = parameters(allocation, seed)
    table, design, names = allocation.ratings.facets, allocation.design, allocation.variables
    covariance, left = dense(table, design, names, components), allocation.scores - mean[allocation.slots()]
    data = reduce_variables(stratify(allocation), "p", allocation.scores)
    value, d_components, d_mean = multivariate(components.ravel(), mean, *data)
    assert value - len(left) * np.log(2 * np.pi) / 2 == pytest.approx(
        multivariate_normal.logpdf(left, cov=covariance)
    )

    precision, direction = np.linalg.inv(covariance), parameters(allocation, seed + 1)[0]
    slope = (
        (np.outer(precision @ left, precision @ left) - precision)
        * dense(table, design, names, direction)
        / 2
    )
    assert d_components @ direction.ravel() == pytest.approx(slope.sum(), abs=1e-6)
    np.testing.assert_allclose(d_mean, np.bincount(allocation.slots(), precision @ left), atol=1e-7)

    found = Multivariate(allocation, "p").pointwise({"covariance": components, "mean": mean})
    np.testing.assert_allclose(
        found, given_the_others(left, covariance, allocation.codes(design.measured("p")))
    )


@settings(max_examples=40)
@given(st.one_of(studies(), studies(NAMES[:1])), st.integers(0, 99), st.booleans())
def test_universe_scores_are_the_dense_normals_also_with_a_fixed_facet(allocation, seed, fix):
    design, measured = allocation.design, allocation.design.measured("p")
    assume(not design.single)
    outermost = [f for f in design.facets if f not in measured and design.nesting[f] <= measured]
    fixed = frozenset(outermost[:fix] if len(design.facets) - len(measured) > 1 else ())
    # A level that has others nested in it counts by their number.
    assume(not any(fixed & parents for parents in design.nesting.values()))
    (components, mean), names = parameters(allocation, seed), allocation.variables
    table = allocation.ratings.facets.assign(variable=np.array(names)[allocation.slots()])
    composite = np.array([0.5, -1, 2])[: len(names)]

    # Every cell over which a universe score averages, as further rows of the table.
    cells = []
    for k, (name, weight) in enumerate(zip(names, composite, strict=True)):
        grid = table[sorted(measured)].drop_duplicates().assign(variable=name)
        grid["target"] = range(len(grid))
        for facet in fixed:
            own, groups = sorted(design.closure([facet])), allocation.groups(design.closure([facet]))
            levels = table.loc[groups[allocation.slots()] == groups[k], own].drop_duplicates()
            grid = grid.merge(levels, "inner" if design.nesting[facet] else "cross")
        cells.append(grid.assign(weight=weight / grid.groupby("target")["target"].transform("size")))
    assume(all(each["target"].nunique() == allocation.levels(measured) for each in cells))
    cells = pd.concat(cells, ignore_index=True)
    averaging = pd.get_dummies(cells["target"]).to_numpy().T * cells["weight"].to_numpy()
    inside = np.array([term <= measured | fixed for term in design.terms])[:, None, None]
    joint = dense(pd.concat([cells, table]), design, names, components * inside)
    links, prior = (
        averaging @ joint[: len(cells), len(cells) :],
        averaging @ joint[: len(cells), : len(cells)] @ averaging.T,
    )
    gains = np.linalg.solve(dense(table, design, names, components), links.T).T

    weights = universe_weights(allocation, measured, fixed, composite)
    (draws,) = draw_effects(
        allocation, "p", weights, components[None], mean[None], 1000, np.random.default_rng(seed)
    )
    np.testing.assert_allclose(
        draws.mean(axis=0), gains @ (allocation.scores - mean[allocation.slots()]), atol=1e-8
    )
    # An SD from 1,000 draws has a relative error of 0.022.
    np.testing.assert_allclose(draws.std(axis=0), np.diag(prior - gains @ links.T) ** 0.5, rtol=0.11)


@cache
def long_form(name):
    wide = pd.read_csv(reference.path(name))
    if name == "bfi":
        key = pd.read_csv(reference.path(name).with_name("key.csv")).set_index("item")
        table = wide[["person", *key.index]].dropna().melt("person", var_name="item", value_name="score")
        turned = table["item"].map(key["reversed"]) == 1
        return table.assign(scale=table["item"].str[0], score=table["score"].mask(turned, 7 - table["score"]))
    table = wide.drop(columns=["gender", "anger"]).melt("person", var_name="item", value_name="score")
    parts = table["item"].str.lower().str.extract("(s.)(want|do)(.*)")
    return table.assign(item=parts[0] + parts[2], scale=parts[1])


@pytest.mark.parametrize(("name", "key"), [("verbal_aggression", "want_do"), ("bfi", "five_scales")])
def test_the_reference_sets(name, key):
    scores = long_form(name)
    expected = pd.read_json(
        reference.path(name).with_name("expected_multivariate_g.json"), precise_float=True
    )[key]
    matrices = np.array([expected[effect] for effect in ("person", "condition", "residual")])
    found = bp.classical.anova_components(scores, "person x item", variable="scale")
    np.testing.assert_allclose(found, matrices.ravel(), atol=1e-6)
    composite = [expected["composite"][part] for part in ("e_rho2", "phi")]
    for n in (None, {"item": expected["n_conditions"][0]}):
        textbook = bp.classical.anova_dstudy(scores, "person x item", n, variable="scale")
        np.testing.assert_allclose(textbook[["g", "phi"]].to_dataarray(), composite, atol=1e-6)

    fit = bp.fit_gstudy(scores, "person x item", variable="scale", seed=1, progress=False)
    assert fit.diagnostics().ok and fit.crosscheck()["agrees"].all()
    assert fit.posterior["correlation"].dims[2:] == tuple(PAIR)
    for draws, values in [
        (fit.dstudy()["g"], composite[0]),
        (fit.posterior["correlation"], np.ravel(expected["universe_correlations"])),
        (fit.by_variable()["g"], expected["by_variable"]["e_rho2"]),
    ]:
        table = bp.summarize(draws)
        assert ((table["lower"] <= values) & (values <= table["upper"])).all()


def test_variables_with_their_own_items_each_have_their_own_size():
    scores = long_form("bfi").query("scale in ['A', 'C'] and item != 'A1' and person < 300")
    c = (
        bp.classical.anova_components(scores, "person x item", variable="scale")
        .to_xarray()
        .sel(effect=["person", "residual"])
    )
    w = np.array([2, -1])
    for n, sizes in [
        (None, [4, 5]),
        ({}, [4, 5]),
        ({"item": {"C": 9, "A": 2}}, [2, 9]),
        ({"item": 3}, [3, 3]),
    ]:
        found = bp.classical.anova_dstudy(
            scores, "person x item", n, variable="scale", weights={"A": 2, "C": -1}
        )
        universe, error = w @ c[0].values @ w, w**2 @ (c[1].values.diagonal() / sizes)
        assert found["g"] == pytest.approx(universe / (universe + error))


def test_classical_covariances_are_unbiased_with_gaps():
    truth = {
        "person": [[1, 0.6], [0.6, 1]],
        "rater": [[0.3, -0.2], [-0.2, 0.3]],
        "residual": [[1, 0.4], [0.4, 1]],
    }
    options = {"variables": NAMES[:2], "each": {"rater": 3}, "missing": 0.25, "mean": [0, 9]}
    draws = [
        bp.classical.anova_components(
            bp.simulate.gstudy("person x rater", {"person": 300, "rater": 40}, truth, seed=seed, **options),
            "person x rater",
            variable="variable",
        ).sort_index(level=PAIR, sort_remaining=False)
        for seed in range(30)
    ]
    table = pd.concat(draws, axis=1)
    expected = [truth[effect][NAMES.index(one)][NAMES.index(other)] for effect, one, other in table.index]
    assert ((table.mean(axis=1) - expected).abs() < 3.5 * table.sem(axis=1)).all()


@pytest.fixture(scope="module")
def rubric():
    truth = {
        "person": [[1, 0.5], [0.5, 1]],
        "rater": [[0.2, 0.1], [0.1, 0.2]],
        "residual": [[0.5, 0.3], [0.3, 0.5]],
    }
    n, options = {"person": 150, "rater": 8}, {"each": {"rater": 2}, "missing": 0.05, "mean": [3, 30]}
    return bp.simulate.gstudy("person x rater", n, truth, variables=NAMES[:2], seed=1, **options)


def test_the_model_has_the_dense_density_in_the_scores_units(rubric):
    scores = rubric.head(40).assign(
        score=lambda table: table["score"] * np.where(table["variable"] == "x", 1, 7)
    )
    allocation = allocate(scores, "person x rater", variable="variable")
    (components, mean), model = (
        parameters(allocation, 1),
        bp.models.gstudy(scores, "person x rater", variable="variable"),
    )
    model = pm.do(model, {"covariance": components, "mean": mean})
    covariance = dense(allocation.ratings.facets, allocation.design, allocation.variables, components)
    expected = multivariate_normal.logpdf(allocation.scores, mean[allocation.slots()], covariance)
    assert model.logp([model["scores"]]).eval(mode="FAST_COMPILE") == pytest.approx(expected)


def test_the_command_plans_a_composite(rubric, tmp_path):
    rubric.to_csv(tmp_path / "in.csv", index=False)
    words = [
        "gstudy",
        str(tmp_path / "in.csv"),
        "--design",
        "person x rater",
        "--variable",
        "variable",
        "--seed",
        "1",
    ]
    words += [
        "--weights",
        "x=1",
        "y=3",
        "--n",
        "rater=1,2,3,4,6",
        "--g",
        "0.8",
        "--out",
        str(tmp_path / "out"),
    ]
    assert main(words) == 0
    fit, table = (
        bp.load(tmp_path / "out" / "fit.nc"),
        pd.read_csv(tmp_path / "out" / "dstudy.csv", index_col=0),
    )
    # The simulated universe variance is 13, and a single rater's error 6.8.
    assert table.loc[2, "g_lower"] < 13 / (13 + 3.4) < table.loc[2, "g_upper"]
    correlation = pd.read_csv(tmp_path / "out" / "correlations.csv").iloc[0]
    assert correlation["correlation_lower"] < 0.5 < correlation["correlation_upper"]
    plan = fit.cheapest({"rater": [1, 2, 3, 4, 6]}, g=0.8, weights={"x": 1, "y": 3})
    assert plan.probability == float((fit.dstudy(plan.n, weights={"x": 1, "y": 3})["g"] >= 0.8).mean()) >= 0.9
    scores = pd.read_csv(tmp_path / "out" / "universe_scores.csv")
    np.testing.assert_allclose(scores["mean"], scores["x_mean"] + 3 * scores["y_mean"], atol=0.01)
    assert "1 for x and 3 for y" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_composite_of_nested_raters_on_fixed_tasks_has_brennans_coefficients():
    design, w = bp.Design("person x (rater : task)"), np.array([2, -0.5])
    truth = {effect: [[1, 0.1 * k], [0.1 * k, 1]] for k, effect in enumerate(design.effects, 1)}
    scores = bp.simulate.gstudy(
        design, {"person": 30, "task": 3, "rater": 4}, truth, variables=NAMES[:2], seed=1
    )
    fit = bp.fit_gstudy(scores, design, variable="variable", seed=1, progress=False)
    person, _, rater, person_task, residual = np.moveaxis(
        w @ fit.posterior["covariance"].to_numpy() @ w, -1, 0
    )
    for n, raters in ((None, 12), ({"rater": 2}, 6)):
        found, universe = fit.dstudy(n, "task", weights={"x": 2, "y": -0.5}), person + person_task / 3
        np.testing.assert_allclose(found["g"], universe / (universe + residual / raters))
        np.testing.assert_allclose(found["phi"], universe / (universe + (residual + rater) / raters))


def test_given_the_components_the_means_have_their_normal_posterior(rubric):
    allocation = allocate(rubric, "person x rater", variable="variable")
    components, ones = parameters(allocation, 1)[0], np.eye(2)[allocation.slots()]
    covariance = dense(allocation.ratings.facets, allocation.design, allocation.variables, components)
    weights = np.linalg.solve(covariance, ones).T
    expected = np.linalg.inv(weights @ ones)
    model = pm.do(bp.models.gstudy(rubric, "person x rater", variable="variable"), {"covariance": components})
    drawn = bp.sample(model, seed=1, stand_in=False)["posterior"]["mean"].to_numpy().reshape(-1, 2)
    standard = (drawn - expected @ weights @ allocation.scores) @ np.linalg.cholesky(weights @ ones)
    # Each has an error of about 0.025.
    np.testing.assert_allclose([standard.mean(axis=0), *np.cov(standard.T)], np.eye(3, 2, -1), atol=0.1)


def test_a_stand_in_for_scattered_gaps_gives_the_exact_posterior(monkeypatch):
    monkeypatch.setattr(stand_in, "LEAST_WORK", 0)
    truth = {"person": [[1, 0.5], [0.5, 1]], "rater": 0.2, "residual": 0.6}
    n = {"person": 150, "rater": 4}
    scores = bp.simulate.gstudy("person x rater", n, truth, variables=NAMES[:2], missing=0.05, seed=1)
    model = bp.models.gstudy(scores, "person x rater", variable="variable")
    quick, exact = (bp.sample(model, seed=1, stand_in=use)["posterior"] for use in (True, False))
    assert quick.attrs["stand_in_error"] < 0.1
    ours, theirs = (
        bp.summarize(each.to_dataset()[["sd", "correlation_z", "mean"]]) for each in (quick, exact)
    )
    # With about 2,000 effective draws on each side, a difference of means has an error of 0.03 SD.
    assert ((ours["mean"] - theirs["mean"]).abs() < 0.12 * theirs["sd"]).all()


def test_what_has_no_answer_is_refused(rubric):
    def build(scores, design="person x rater"):
        return bp.models.gstudy(scores, design, variable="variable")

    total = rubric.groupby(["person", "rater"], as_index=False)["score"].sum().assign(variable="total")
    for scores, words in [
        (pd.concat([rubric, total]), "as a total"),
        (rubric.query("variable == 'x'"), "2 to 12 labels"),
        (rubric.assign(person=rubric["person"].astype(str) + rubric["variable"]), "no correlation"),
        (rubric.query("variable == 'x' or rater == 1"), "where 'variable' is 'y'"),
    ]:
        with pytest.raises(bp.DataError, match=words):
            build(scores)
    with pytest.raises(bp.ModelError, match="cannot have a facet"):
        build(rubric, "person x rater x variable")
    for options, words in [
        ({"weights": {"w": 1}}, "variable in weights="),
        ({"weights": {"x": 0}}, "other than zero"),
        ({"weights": [1, 2]}, "weights="),
        ({"n": {"rater": {"x": 1, "y": 2}}}, "only if none shares"),
    ]:
        with pytest.raises(bp.ModelError, match=words):
            bp.classical.anova_dstudy(rubric, "person x rater", variable="variable", **options)
    with pytest.raises(bp.ModelError, match="for a multivariate"):
        bp.classical.anova_dstudy(rubric.query("variable == 'x'"), "person x rater", weights="x")
