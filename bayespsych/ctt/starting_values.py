"""Quick estimates, of one factor at a time. They start the sampler, and weight incomplete answers."""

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


def modes_by_trait(answers: Answers, members: np.ndarray) -> Mode:
    """Each item's estimates within its own trait, or among all the items if it has none."""
    found = np.empty((3, members.shape[1]))
    for own in members if members.any(axis=0).all() else [np.ones(members.shape[1], bool), *members]:
        found[:, own] = find_mode(answers if own.all() else answers.on(own))
    return Mode(*found)


def rough_correlation(answers: Answers, loading: np.ndarray) -> np.ndarray:
    """Of traits whose `loading` (trait, item) is known, by least squares."""
    found = (
        loading @ answers.products @ loading.T / (loading**2 @ (answers.together > 0) @ loading.T**2 + 1e-4)
    )
    return np.where(np.eye(len(found)), 1, found.clip(-0.9, 0.9))


def bifactor_start(answers: Answers, members: np.ndarray, mode: Mode) -> tuple[np.ndarray, np.ndarray]:
    """General and specific loadings, as if the general trait were all that the traits of the `mode` share."""
    sizes, axes = np.linalg.eigh(rough_correlation(answers, members * mode.loading))
    share = np.sqrt(np.clip((sizes[-1] - 1) / max(len(members) - 1, 1), 0.2, 0.8))
    side = np.copysign(1, axes[:, -1]) @ members
    side *= np.copysign(1, side * mode.loading @ answers.spread)
    general = mode.loading * np.where(side, share * side, 1)
    return general, mode.loading * np.sqrt(1 - share**2) * abs(side)
