"""The integrals over several traits, against sums over a full product grid. Nothing is sampled."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from bayespsych.irt import curves
from bayespsych.irt.layout import Layout
from bayespsych.irt.model.over_traits import OverClusters, OverCorrelated
from bayespsych.irt.model.packing import People
from bayespsych.irt.model.population import CellDesign
from bayespsych.irt.model.values import Values
from bayespsych.irt.traits import marginals
from bayespsych.irt.traits.correlated import Correlated
from bayespsych.irt.traits.nested import Nested

FAMILIES = ("2pl", "3pl", "graded", "gpcm", "nominal", "2pl", "graded", "2pl")
LAYOUT = Layout(
    tuple(f"q{k}" for k in range(8)),
    FAMILIES,
    tuple((0.0, 1.0) if name.endswith("pl") else (0.0, 1.0, 2.0) for name in FAMILIES),
)
ITEMS = {
    "a": np.array([1.2, 1.6, 2.0, 0.8, 1.0, 0.6, 1.4, 1.8]),
    "intercept": np.array([0.3, -0.5, 1.5, -1.0, 0.4, -0.2, 0.5, 0.1, 1.0, 0.8, -0.9, -0.3]),
    "c": np.array([0, 0.2, 0, 0, 0, 0, 0, 0]),
    "distractor_slope": np.array([0, 0, 0, 0, 0, 0, 0.3, -0.3, 0, 0, 0, 0]),
}
NESTED = {"coefficients": np.array([0.0, 0.5]), "sd": np.array([1.0, 0.8])}
CLUSTERS, THREE = np.array([0, 0, 0, 1, 1, 1, -1, -1]), np.array([0, 0, 0, 1, 1, 1, 2, 2])
CASES = {
    "testlet": (CLUSTERS, NESTED | {"testlet_sd": np.array([0.9, 0.08])}),
    "bifactor": (CLUSTERS, NESTED | {"a_specific": np.array([1.0, 0.5, 1.4, -0.4, 0.8, 1.1, 0, 0])}),
    "correlated": (
        THREE,
        {
            "coefficients": np.array([[0, 0, 0], [0.5, -0.3, 0.2]]),
            "sd": np.array([[1, 1, 1], [0.8, 1.2, 1]]),
            "correlation": np.array([[1, 0.7, -0.3], [0.7, 1, -0.1], [-0.3, -0.1, 1]]),
        },
    ),
}
AXIS = np.linspace(-6.5, 6.5, 45)
POINTS = np.array(list(product(AXIS, repeat=3)))


def likelihood_of(kind, people=60):
    """Two groups with unequal weights, a fifth of the answers missing, and someone who gave none."""
    (trait, own), rng = CASES[kind], np.random.default_rng(1)
    parameters, nested = ITEMS | own, kind != "correlated"
    structure = (Nested if nested else Correlated)(LAYOUT, trait, trait.max() + 1)
    codes = structure.simulate(
        parameters, rng.normal(size=(people, 1)) + rng.normal(0, 0.6, (people, 3)), rng
    )
    codes[rng.random(codes.shape) < 0.2] = codes[0] = -1
    everyone = People(
        codes, rng.uniform(0.5, 1.5, people), np.arange(people) % 2, np.arange(2), CellDesign.own(2)
    )
    made = (OverClusters if nested else OverCorrelated)(structure, everyone, Values(LAYOUT, np.arange(8)))
    made.lay(parameters)
    return made, parameters


def brute_force(kind, people, parameters):
    """Each person's log joint density at the `POINTS`, times their volume. Nested traits end with the general one."""
    trait, logs = CASES[kind][0], np.zeros((len(people.codes), len(POINTS)))
    for item, rows in enumerate(curves.first_row(LAYOUT)[:-1]):
        theta = POINTS[:, trait[item]]
        if kind == "testlet" and trait[item] >= 0:
            theta = POINTS[:, 2] + parameters["testlet_sd"][trait[item]] * theta
        if kind == "bifactor" and trait[item] >= 0:
            theta = POINTS[:, 2] + parameters["a_specific"][item] / parameters["a"][item] * theta
        values, place = np.unique(theta, return_inverse=True)
        table = curves.log_probs(LAYOUT, {name: parameters[name] for name in ITEMS}, values)
        given = people.codes[:, item] >= 0
        logs[given] += table[rows + people.codes[given, item]][:, place]
    for cell, (mean, sd) in enumerate(zip(parameters["coefficients"], parameters["sd"], strict=True)):
        if kind != "correlated":
            mean, sd = [0, 0, mean], [1, 1, sd]
        covariance = np.outer(sd, sd) * parameters.get("correlation", np.eye(3))
        logs[people.cell == cell] += multivariate_normal(mean, covariance).logpdf(POINTS)
    return logs + 3 * np.log(AXIS[1] - AXIS[0])


@pytest.fixture(scope="module", params=CASES)
def case(request):
    likelihood, parameters = likelihood_of(request.param)
    return likelihood, parameters, brute_force(request.param, likelihood.people, parameters)


def test_each_persons_likelihood_and_the_weighted_total(case):
    likelihood, parameters, logs = case
    exact, approximate = logsumexp(logs, axis=1), isinstance(likelihood, OverCorrelated)
    pointwise = likelihood.pointwise(parameters)
    np.testing.assert_allclose(pointwise, exact, atol=0.01 if approximate else 2e-4)
    assert likelihood.evaluate(parameters)[0] == pytest.approx(
        likelihood.people.weights @ pointwise, abs=2e-3
    )
    if approximate:
        structure, prior = likelihood.structure, likelihood.prior(parameters)
        found = structure.exact(parameters, structure.answers(likelihood.people.codes), prior, 8192, 0)
        np.testing.assert_allclose(found, exact, atol=5e-4)


def test_the_gradient_is_that_of_the_value(case):
    likelihood, parameters, _ = case
    gradients, rng = likelihood.evaluate(parameters)[1], np.random.default_rng(2)
    for name, values in parameters.items():
        step = 4e-3 * rng.normal(size=values.shape) * (values != 0)
        above, below = (parameters | {name: values + sign * step} for sign in (1, -1))
        changes = map(np.subtract, likelihood.inputs(np, above), likelihood.inputs(np, below))
        expected = likelihood.evaluate(above)[0] - likelihood.evaluate(below)[0]
        found = sum((x * y).sum() for x, y in zip(gradients, changes, strict=True))
        assert found == pytest.approx(expected, rel=0.01, abs=1e-4), name


def test_posteriors_of_every_trait_and_joint_draws(case):
    likelihood, parameters, logs = case
    weights = np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
    mean, prior, codes = weights @ POINTS, likelihood.prior(parameters), likelihood.people.codes
    structure = likelihood.structure.laid(parameters, prior, 6.5, np.ones((1, 8)), 1.2)
    positions = [0, 1, 2 if isinstance(structure, Correlated) else -1]
    for k, chances in zip(
        positions, structure.marginals(parameters, structure.answers(codes), prior, positions), strict=True
    ):
        found = marginals.moments(chances, structure.nodes(k))
        np.testing.assert_allclose(
            found, [mean[:, k], weights @ POINTS[:, k] ** 2 - mean[:, k] ** 2], atol=0.015
        )

    copies, structure = np.full(3000, 7), structure.laid(parameters, prior, 6.5, np.ones((1, 8)), 3)
    drawn = structure.draw(
        parameters, structure.answers(codes[copies]), prior.among(copies), np.random.default_rng(3)
    )
    np.testing.assert_allclose(drawn.mean(axis=0), mean[7], atol=4 / np.sqrt(3000))
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(POINTS.T, aweights=weights[7], ddof=0), atol=0.08)


def test_quantiles_of_a_skewed_density_from_few_nodes():
    nodes = np.linspace(-4, 16, 41)
    found = marginals.quantiles(np.exp(-nodes - np.exp(-nodes))[None], nodes, [0.025, 0.975])
    np.testing.assert_allclose(found[0], -np.log(-np.log([0.025, 0.975])), atol=0.003)


def scattered(parameters, size, names):
    rng = np.random.default_rng(4)
    draws = [
        {n: x * np.exp(size * rng.normal(size=x.shape) * (n in names)) for n, x in parameters.items()}
        for _ in range(12)
    ]
    return [
        x | {"correlation": np.eye(3) + np.triu(x["correlation"], 1) + np.triu(x["correlation"], 1).T}
        if "correlation" in x
        else x
        for x in draws
    ]


def test_a_coarse_grid_is_found_and_refined():
    likelihood, parameters = likelihood_of("testlet", 2000)
    steep = scattered(parameters | {"a": 6 * parameters["a"]}, 0.05, ["a", "testlet_sd"])
    assert not likelihood.problems(scattered(parameters, 0.05, ["a", "testlet_sd"]))
    assert "steepest item is 'q2'" in likelihood.problems(steep)[0]
    assert likelihood.refine(steep) and not likelihood.problems(steep)


def test_the_error_of_propagation_is_found_and_corrected():
    likelihood, parameters = likelihood_of("correlated", 3000)
    close = {"correlation": np.full((3, 3), 0.8) + 0.2 * np.eye(3), "a": 1.5 * parameters["a"]}
    draws = scattered(parameters | close, 0.025, ["a", "correlation"])
    assert likelihood.problems(draws)
    assert likelihood.refine(draws) and not likelihood.problems(draws)
