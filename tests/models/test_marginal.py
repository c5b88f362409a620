"""The compiled kernels against a plain NumPy likelihood."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.integrate import cumulative_simpson
from scipy.interpolate import CubicSpline
from scipy.special import expit, logsumexp, ndtr, softmax

from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.observed import likelihood_of
from bayespsych.irt.layout import Layout
from bayespsych.irt.model.marginal import marginal_likelihood
from bayespsych.irt.model.population import CellDesign, PopulationTensors
from bayespsych.irt.model.terms import ItemTensors

THETA = np.linspace(-12, 12, 1201)


def plain_probabilities(family, a, intercept, c, theta):
    """(category, node), from the textbook formulas and not from the families' code."""
    logit = a * theta + intercept[:, None]
    if family == "gpcm":
        return softmax(np.vstack([0 * theta, np.cumsum(logit, axis=0)]), axis=0)
    if family == "graded":
        return -np.diff(np.vstack([1 + 0 * theta, expit(logit), 0 * theta]), axis=0)
    return np.vstack([(1 - c) * expit(-logit), c + (1 - c) * expit(logit)])


def plain_shape(beta):
    """The log density of a standardised shape, from its definition on a fine grid."""
    z, j = np.linspace(-40, 40, 16_001), np.arange(1, 5)[:, None]
    log_rise = beta @ (-np.cos(np.pi * j * ndtr(z / 1.2)) / j)
    x, weights = cumulative_simpson(np.exp(log_rise), x=z, initial=0), softmax(-(z**2) / 2)
    x -= weights @ x
    return CubicSpline(x / np.sqrt(weights @ x**2), -(z**2) / 2 - log_rise)


def plain_log_likelihood(layout, codes, cell, group, values, theta=THETA):
    mean, sd = values["mean"][cell, None], values["sd"][group[cell], None]
    total = -0.5 * ((theta - mean) / sd) ** 2
    if "shape" in values:
        for g, beta in enumerate(values["shape"].reshape(-1, 4)):
            own = group[cell] == g
            total[own] = plain_shape(beta)((theta - mean[own]) / sd[own])
    total -= logsumexp(total, axis=1, keepdims=True)
    for j, family in enumerate(layout.families):
        c = values["c"][j] if family == "3pl" else 0.0
        steps = values["intercept"][layout.step_item == j]
        probabilities = plain_probabilities(family, values["a"][j], steps, c, theta)
        total += np.log(np.vstack([np.maximum(probabilities, 1e-300), 1 + 0 * theta]))[codes[:, j]]
    return logsumexp(total, axis=1).sum()


def case(kinds, people=400, missing=0.0, booklets=1, groups=1, cells=1, equal=False, aberrant=False):
    rng = np.random.default_rng(0)
    layout = Layout(
        tuple(f"q{j}" for j in range(len(kinds))),
        tuple(family for family, _ in kinds),
        tuple(tuple(range(k)) for _, k in kinds),
    )
    values = {
        "a": np.full(len(kinds), 1.2) if equal else rng.lognormal(0.1, 0.3, len(kinds)),
        "intercept": np.concatenate([-np.sort(rng.normal(0, 1.2, k - 1)) for _, k in kinds]),
        "c": rng.uniform(0.05, 0.3, len(kinds)),
        "mean": rng.normal(0, 0.5, groups * cells),
        "sd": rng.uniform(0.8, 1.3, groups),
    }
    cell, group = rng.integers(groups * cells, size=people), np.repeat(np.arange(groups), cells)
    theta = rng.normal(values["mean"][cell], values["sd"][group[cell]])
    codes = np.empty((people, len(kinds)), np.int8)
    for j, (family, _) in enumerate(kinds):
        c = values["c"][j] if family == "3pl" else 0.0
        p = plain_probabilities(family, values["a"][j], values["intercept"][layout.step_item == j], c, theta)
        codes[:, j] = (rng.random(people) > np.cumsum(p, axis=0)[:-1]).sum(axis=0)
    if aberrant:
        codes[:5] = np.arange(len(kinds)) < len(kinds) / 2
    codes[rng.random(codes.shape) < missing] = -1
    if booklets > 1:
        codes[np.arange(people)[:, None] % booklets == np.arange(len(kinds)) % booklets] = -1
    codes[-1] = -1
    return layout, codes, cell, group, values, equal


BINARY, MIXED = [("2pl", 2)] * 14, [("2pl", 2), ("gpcm", 3), ("gpcm", 5)] * 3
EVERY = [("3pl", 2), ("graded", 4), ("2pl", 2), ("gpcm", 3), ("graded", 3)] * 2
CASES = {
    "2pl": ("sufficient_statistic", dict(kinds=BINARY)),
    "shared slope": ("sufficient_statistic", dict(kinds=MIXED, equal=True, groups=2, booklets=2)),
    "booklets and groups": ("sufficient_statistic", dict(kinds=MIXED, booklets=3, groups=2)),
    "regression": ("sufficient_statistic", dict(kinds=MIXED, groups=2, cells=40)),
    "long": ("sufficient_statistic", dict(kinds=BINARY * 30, people=40, aberrant=True)),
    "scattered": ("block_tables", dict(kinds=BINARY, missing=0.3)),
    "sparse": ("block_tables", dict(kinds=BINARY * 8, missing=0.9)),
    "every family": ("block_tables", dict(kinds=EVERY, missing=0.1, groups=2, cells=30)),
    "underflow": ("block_tables", dict(kinds=BINARY * 30, people=40, missing=0.1, aberrant=True)),
}


@pytest.mark.parametrize("shaped", [False, True], ids=["normal", "shaped"])
@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient_match_a_plain_likelihood(name, shaped):
    kernel, arguments = CASES[name]
    layout, codes, cell, group, values, equal = case(**arguments)
    rough = {"shape": np.random.default_rng(2).normal(0, 0.25, (len(values["sd"]), 4))} if shaped else {}
    values |= {key: value.ravel() for key, value in rough.items()}
    tensors = {key: pt.dvector(key) for key in values}
    with pm.Model(coords={"person": range(len(codes)), "item": layout.items}) as model:
        beta, design = tensors["shape"].reshape((-1, 4)) if shaped else None, CellDesign.own(len(group))
        people = PopulationTensors(
            tensors["mean"], design, tensors["sd"], cell, group, "", "", None, shape=beta, rough=rough
        )
        source = np.arange(len(layout.items))
        marginal_likelihood(
            ItemTensors(layout, tensors, values), codes, people, source=source, equal_slopes=equal
        )
    _, likelihood, parameters = likelihood_of(model)
    value = likelihood.total(parameters)
    assert likelihood.everyone.kernel.__name__ == kernel
    by_person = pm.logp(model["responses"], likelihood.values)
    inputs = list(tensors.values())
    outputs = [value, by_person, *pt.grad(value, inputs, disconnected_inputs="ignore")]
    found, each, *gradients = pytensor.function(inputs, outputs, mode=PLAIN, on_unused_input="ignore")(
        *values.values()
    )

    assert found == pytest.approx(plain_log_likelihood(layout, codes, cell, group, values), abs=0.01)
    assert each.sum() == pytest.approx(found, abs=0.01)
    rng = np.random.default_rng(1)
    for (key, at), gradient in zip(values.items(), gradients, strict=True):
        direction = np.ones(len(at)) if equal and key == "a" else rng.normal(size=len(at))
        below, above = (
            plain_log_likelihood(layout, codes, cell, group, values | {key: at + step * direction})
            for step in (-1e-5, 1e-5)
        )
        assert gradient @ direction == pytest.approx((above - below) / 2e-5, rel=1e-3, abs=0.02), key
