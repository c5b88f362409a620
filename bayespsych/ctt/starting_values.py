"""A quick one-factor estimate. It starts the sampler, and weights incomplete answers."""

from typing import NamedTuple

import numpy as np

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.likelihood import ERROR_FLOOR, Rows, factor_likelihood


class Mode(NamedTuple):
    """Standardised means, loadings and error variances."""

    mean: np.ndarray
    loading: np.ndarray
    error: np.ndarray


def find_mode(answers: Answers, rows: Rows) -> Mode:
    """Maximise the congeneric likelihood, lightly penalised so that a maximum always exists."""
    from scipy.optimize import minimize

    k, n = len(answers.items), len(answers.z)

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        mean, loading, log_sd = x.reshape(3, k)
        sd = np.exp(log_sd)
        value, d_mean, d_loading, d_error, _ = factor_likelihood(
            mean, loading, sd**2 + ERROR_FLOOR, np.zeros(1), *rows, np.zeros(k)
        )
        value += np.sum(2 * (log_sd - sd) - loading**2 / (2 * k))
        gradient = [d_mean, d_loading - loading / k, 2 * (sd**2 * d_error + 1 - sd)]
        return -value / n, -np.concatenate(gradient) / n

    sizes, axes = np.linalg.eigh(answers.products)
    start = np.concatenate([np.zeros(k), 0.9 * np.sqrt(sizes[-1]) * axes[:, -1], np.full(k, -0.3)])
    bounds = [(None, None)] * (2 * k) + [(-8, 3)] * k
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12)
    mean, loading, log_sd = found.x.reshape(3, k)
    # The true score points the way that the total does.
    sign = 1 if loading @ answers.spread >= 0 else -1
    return Mode(mean, sign * loading, np.exp(2 * log_sd) + ERROR_FLOOR)


def curvature(mode: Mode, rows: Rows) -> np.ndarray:
    """The information about means, loadings and log error variances, with a weak prior on each."""
    k, step = len(mode.mean), 1e-5
    centre = np.concatenate([mode.mean, mode.loading, np.log(mode.error)])

    def gradient(x: np.ndarray) -> np.ndarray:
        mean, loading, error = x[:k], x[k : 2 * k], np.exp(x[2 * k :])
        slopes = factor_likelihood(mean, loading, error, np.zeros(1), *rows, np.zeros(k))
        return np.concatenate([slopes[1], slopes[2], slopes[3] * error])

    hessian = np.array([gradient(centre + h) - gradient(centre - h) for h in step * np.eye(3 * k)])
    sizes, axes = np.linalg.eigh(-(hessian + hessian.T) / (4 * step))
    return (axes * (sizes.clip(0) + 1 / k)) @ axes.T
