"""A recorded graph against PyTensor's own value and gradient."""

from functools import partial

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from pytensor.graph import RewriteDatabaseQuery
from pytensor.sparse import structured_dot
from scipy import sparse

import bayespsych as bp
from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.backend.points import PLAIN, evaluate_at
from bayespsych.engine.backend.recording import Recorder
from bayespsych.engine.prior_text import DISTRIBUTIONS
from bayespsych.engine.target import Target

INLINED = Mode("py", RewriteDatabaseQuery(["inline_symbolic_for_fusion"]))
KNOWN, TWICE = np.arange(12.0).reshape(3, 4) / 7 - 0.6, np.array([2, 0, 2])
UNARY = ["exp", "expm1", "tanh", "sinh", "cosh", "arcsinh", "sigmoid", "softplus", "abs", "erf", "erfc"]
UNARY += ["erfcx", "sin", "sqr", "neg", "floor", "sign"]
POSITIVE = ["log", "log1p", "sqrt", "gammaln", "reciprocal"]
# Of a vector (4,) and a matrix (3, 4).
RECORDED = {name: lambda x, y, name=name: getattr(pt, name)(3 * y) for name in UNARY}
RECORDED |= {name: lambda x, y, name=name: getattr(pt, name)(y**2 + 0.1) for name in POSITIVE}
RECORDED |= {
    "arithmetic": lambda x, y: (x + y) * x / (2 + y**2) - KNOWN + pt.mul(x, x[0], y) + pt.exp(x) ** y,
    "neutral": lambda x, y: (1 * x + 0) ** 1 / np.ones(4) - 0 + (0 - y) + x * x + pt.exp(x) + pt.exp(x),
    "log1mexp": lambda x, y: pt.log1mexp(-(y**2)),
    "clip": lambda x, y: pt.clip(y, -0.5, x**2) + pt.maximum(x, y) * pt.minimum(x, 0.2),
    "logic": lambda x, y: (
        pt.where((y > 0) & ~(x < 0) | pt.eq(KNOWN, -0.6), y, x) * (y <= x) + (y > 0).any(axis=0)
    ),
    "all": lambda x, y: (y > -1).all(axis=0) * x + (y > 0).sum(),
    "slices": lambda x, y: y[::-1, 1:].T.reshape((-1,))[2:6] * x + y[1, 2] + y.shape[0],
    "indices": lambda x, y: y[TWICE, TWICE] * x[TWICE] + y[KNOWN > 0].sum(),
    "joined": lambda x, y: (
        pt.concatenate([y, KNOWN, pt.stack([x, x**2])]) * pt.stack([x[0], 1.0, y[0, 0], x[0]])
    ),
    "filled": lambda x, y: (
        pt.broadcast_to(x, (3, 4)) + pt.zeros_like(y) + pt.repeat(x[:2], 2) + pt.ones_like(x)
    ),
    "set": lambda x, y: y[1].set(x)[[0, 2], 1:].set(2.0) * pt.as_tensor(KNOWN)[:, 0].set(x[1]),
    "added": lambda x, y: y[TWICE].inc(x)[1:].inc(y[:2]) + pt.zeros(3)[TWICE].inc(x[:3])[:, None],
    "sums": lambda x, y: y.sum(axis=0) * y.mean(axis=1, keepdims=True) + x.sum() + y[:0].sum(axis=0),
    "extremes": lambda x, y: y.max(axis=0) * y.min() + y.prod(axis=0),
    "running": lambda x, y: pt.cumsum(y, axis=0) + pt.cumsum(y)[1:].sum() * pt.cumsum(x),
    "softmax": lambda x, y: (
        pt.special.log_softmax(y, axis=0) + pt.logsumexp(x) + pt.special.softmax(y, axis=1)
    ),
    "products": lambda x, y: (
        y @ x + KNOWN @ x + (y @ KNOWN.T)[0] + (KNOWN[:, None, :] @ y[:, :, None]).ravel()
    ),
}
IN_PYTHON = {
    "cholesky": lambda x, y: pt.linalg.cholesky(y @ y.T + np.eye(3)) * x[0],
    "moving index": lambda x, y: x[pt.argmax(y, axis=1)] + x[pt.floor(x[0] ** 2).astype(int) % 4],
    "sparse": lambda x, y: structured_dot(sparse.csr_matrix(KNOWN.T), y),
    "sorted": lambda x, y: pt.sort(x) * pt.psi(y**2 + 1),
}


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.mark.parametrize("name", [*RECORDED, *IN_PYTHON])
def test_a_graph_gives_pytensors_value_and_gradient(name, monkeypatch):
    if name in RECORDED:
        monkeypatch.delattr(Recorder, "_in_python")
    inputs, rng = [pt.vector(), pt.matrix()], np.random.default_rng(0)
    output = (RECORDED | IN_PYTHON)[name](*inputs)
    cost = pt.sin(output.ravel() + pt.arange(output.size)).sum()
    gradients = pt.grad(cost, inputs, disconnected_inputs="ignore")
    plain = pytensor.function(inputs, [output, cost, *gradients], mode=INLINED, on_unused_input="ignore")
    start = [rng.normal(size=4), rng.normal(size=(3, 4))]
    density, points = LogDensity(cost, inputs, start), rng.normal(size=(3, 16))
    for point, found in zip(points, evaluate_at(inputs, start, [output], points)[0], strict=True):
        expected, value, *slopes = plain(point[:4], point[4:].reshape(3, 4))
        assert found == pytest.approx(expected)
        assert density(point)[0] == pytest.approx(value)
        assert density(point)[1] == pytest.approx(np.concatenate([slope.ravel() for slope in slopes]))


@pytest.mark.parametrize("size", [1, 7, 500])
def test_every_loop_agrees_with_numpy_on_long_arrays_and_odd_values(size):
    rng, x = np.random.default_rng(0), pt.vector()
    points = rng.choice([np.nan, np.inf, -np.inf, 0.0, *rng.normal(size=12)], (4, size))
    formulas = [
        lambda xp, x, name=name: getattr(xp, name)(x) for name in ("isnan", "isinf", "exp", "log1p", "tanh")
    ]
    formulas += [
        lambda xp, x: x > x[::-1],
        lambda xp, x: x[0] <= x,
        lambda xp, x: ~(x < 0) | (x > -1) & (x < 1),
    ]
    found = evaluate_at([x], [points[0]], [formula(pt, x) for formula in formulas], points)
    with np.errstate(all="ignore"):
        for formula, values in zip(formulas, found, strict=True):
            np.testing.assert_allclose(values, [formula(np, point) for point in points])


def test_the_branch_that_a_switch_leaves_may_be_undefined():
    x = pt.vector()
    density = LogDensity(pt.where(x > 0, pt.sqrt(x), 3 * x).sum(), [x], [np.ones(2)])
    value, gradient = density(np.array([4.0, -1.0]))
    assert (value, *gradient) == (-1, 0.25, 3)


def test_a_parameter_out_of_range_or_a_failing_op_gives_no_density():
    x = pt.scalar()
    for graph in (pm.logp(pm.Normal.dist(0, x), 1.0), pt.linalg.cholesky(x * np.eye(2)).sum()):
        density = LogDensity(graph, [x], [np.ones(())])
        assert np.isfinite(density([2.0])[0]) and density([-2.0])[0] == -np.inf


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_every_prior_that_text_can_name_has_pymcs_density(name):
    with pm.Model() as model:
        first, second = pm.LogNormal("first"), pm.LogNormal("second")
        arguments = {"Uniform": (-first, second), "StudentT": (first,)}.get(name, (first, second))
        keywords = {"TruncatedNormal": {"lower": 0.0}, "StudentT": {"sigma": second}}.get(name, {})
        one = name in ("Exponential", "HalfCauchy", "HalfNormal")
        DISTRIBUTIONS[name]("x", *arguments[: 1 if one else 2], **keywords, shape=2)
    point = np.array([0.3, -0.2, 0.5, 0.8])
    logp = model.logp()
    plain = pytensor.function(model.value_vars, [logp, *pt.grad(logp, model.value_vars)], mode=PLAIN)
    value, *gradients = plain(point[0], point[1], point[2:])
    found = Target(model, {}).exact()(point)
    assert found[0] == pytest.approx(value) and found[1] == pytest.approx(np.hstack(gradients))


def test_composite_priors_have_pymcs_density():
    with pm.Model() as model:
        scale = pm.HalfNormal("scale")
        seen = pm.Normal("seen", 0, scale, observed=[0.4, 1.0])
        pm.Truncated("cut", pm.Logistic.dist(seen.sum(), scale), lower=-scale)
        pm.CustomDist("derived", scale, dist=lambda scale, size: 2 + scale * pm.Laplace.dist(0, 1, size=size))
        weights = pm.Dirichlet("weights", [1.0, 2.0])
        means = pm.Normal(
            "means", 0, scale, transform=pm.distributions.transforms.ordered, initval=[-1, 1], shape=2
        )
        pm.Mixture("mixed", weights, pm.Normal.dist(means, scale))
        pm.ZeroSumNormal("contrast", scale, shape=3)
        pm.Potential("pull", -(scale**2))
    target = Target(model, {})
    point = np.linspace(-0.7, 0.9, target.size)
    expected = pytensor.function(model.value_vars, model.logp(), mode="FAST_COMPILE")
    value = target.exact()(point)[0]
    assert value == pytest.approx(expected(*target.at(point, model.value_vars)))


def factories():
    lsat, ratings = bp.datasets.load("lsat7"), bp.datasets.load("shrout_fleiss")
    kinds = ["3pl", "graded", "gpcm", "2pl"] * 2
    mixed = bp.simulate.irt(200, 8, kinds, categories=4, seed=1)
    two = bp.simulate.traits(100, {"A": 3, "B": 3}, "graded", categories=3, seed=1)
    forms = bp.simulate.linked_forms(100, anchors=4, unique=2, seed=1).forms
    return {
        "mixed": lambda: bp.models.irt(
            mixed, dict(zip(mixed.items, kinds, strict=True)), population="learned"
        ),
        **{
            structure: partial(bp.models.irt, two, "graded", traits=two.traits, structure=structure)
            for structure in ("correlated", "testlet", "bifactor")
        },
        "link": lambda: bp.models.linking(forms),
        "true score": lambda: bp.models.true_score(lsat),
        "correlated": lambda: bp.models.true_score(
            mixed, traits={"a": "*[123]", "b": "*[456]", "c": "*[78]"}
        ),
        "bifactor": lambda: bp.models.true_score(lsat, traits={"a": "*[345]"}, structure="bifactor"),
        "two scales": lambda: bp.models.two_scales(lsat, {"x": "*[12]", "y": "*[345]"}, "parallel"),
        "facets": lambda: bp.models.facets(bp.simulate.ratings(40, 4, seed=1), population="learned"),
        "G study": lambda: bp.models.gstudy(ratings, "person x rater"),
        "G study, multivariate": lambda: bp.models.gstudy(
            bp.datasets.load("brennan3").iloc[1:], "person x occasion", variable="item"
        ),
    }


@pytest.mark.parametrize("name", factories())
def test_a_factorys_model_has_pymcs_density_and_needs_no_python(name, monkeypatch, kept_normal):
    monkeypatch.delattr(Recorder, "_in_python")
    model = factories()[name]()
    target = Target(model, model.specification.start)
    point = target.start + np.random.default_rng(0).normal(0, 0.1, target.size)
    # A G study's rows are dependent, and only a rewrite turns their sum into the joint density.
    logp, mode = model.logp(), "FAST_COMPILE" if name.startswith("G study") else PLAIN
    plain = pytensor.function(model.value_vars, [logp, *pt.grad(logp, model.value_vars)], mode=mode)
    value, *gradients = plain(*target.at(point, model.value_vars))
    found = target.exact()(point)
    assert found[0] == pytest.approx(value, abs=1e-3)
    assert found[1] == pytest.approx(np.concatenate([x.ravel() for x in gradients]), abs=1e-4)
