"""A quick one-factor estimate. It starts the sampler, and weights incomplete answers."""

from typing import NamedTuple

import numpy as np

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.likelihood import ERROR_FLOOR, factor_likelihood


class Mode(NamedTuple):
    """Standardised means, loadings and error variances."""

    mean: np.ndarray
    loading: np.ndarray
    error: np.ndarray


def find_mode(answers: Answers) -> Mode:
    """Maximise the congeneric likelihood, lightly penalised so that a maximum always exists."""
    from scipy.optimize import minimize

    k, n = len(answers.items), len(answers.z)

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        mean, loading, log_sd = x.reshape(3, k)
        sd = np.exp(log_sd)
        value, d_mean, (d_loading,), d_error = factor_likelihood(
            mean, loading[None], sd**2 + ERROR_FLOOR, *answers.sufficient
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
