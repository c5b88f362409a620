"""The prior and the parameters of a correlation matrix."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayespsych as bp
from bayespsych.engine.backend.points import evaluate_at
from bayespsych.engine.backend.recording import Recorder
from bayespsych.engine.correlations import correlation_matrix, correlation_start
from bayespsych.engine.priors import Priors
from bayespsych.engine.target import Target


def built(size):
    with pm.Model() as model:
        matrix = correlation_matrix(Priors(None), list("ABCD"[:size]))
    z = model["correlation_z"]
    return model, lambda points: evaluate_at([z], [points[0]], [matrix], points)[0]


@pytest.mark.parametrize(("size", "volume"), [(2, 2), (3, np.pi**2 / 2), (4, 32 * np.pi**2 / 27)])
def test_the_prior_is_flat_on_correlation_matrices(size, volume, monkeypatch):
    monkeypatch.delattr(Recorder, "_in_python")
    model, matrices = built(size)
    first, second = np.triu_indices(size, 1)
    point, steps = np.random.default_rng(0).normal(size=len(first)), 1e-6 * np.eye(len(first))
    jacobian = (matrices(point + steps) - matrices(point - steps))[:, first, second] / 2e-6
    density = Target(model, {}).exact()(point)[0]
    assert density - np.linalg.slogdet(jacobian)[1] == pytest.approx(-np.log(volume), abs=1e-6)


def test_prior_draws_give_every_pair_the_same_margin():
    model, matrices = built(4)
    drawn = matrices(pm.draw(model["correlation_z"], 2000, random_seed=1, mode="FAST_COMPILE"))
    for pair in zip(*np.triu_indices(4, 1), strict=True):
        assert stats.kstest(drawn[:, *pair], stats.beta(2, 2, -1, 2).cdf).pvalue > 0.001


def test_the_start_gives_back_a_valid_estimate():
    estimate = np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])
    start = correlation_start(Priors(None), estimate)["correlation_z"]
    assert built(3)[1](start[None])[0] == pytest.approx(estimate)


def test_the_uniform_prior_has_uniform_correlations_in_its_draws_and_its_density():
    with pm.Model(coords={"effect": ["one", "other"]}) as model:
        pm.Deterministic("r", correlation_matrix(Priors(None), list("abcd"), ["effect"], uniform=True))
    drawn = pm.draw(model["r"], 600, random_seed=1, mode="FAST_COMPILE")
    sampled = bp.sample(model, seed=1, target_accept=0.95)["posterior"]["r"].to_numpy()[:, ::10]
    for matrices in (drawn, sampled):
        for pair in matrices.reshape(-1, 4, 4)[:, *np.triu_indices(4, 1)].T:
            assert stats.kstest(pair, stats.uniform(-1, 2).cdf).pvalue > 0.001
