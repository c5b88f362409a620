"""One-factor models by maximum likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayespsych.ctt.answers import MODELS
from bayespsych.data import Responses, require_responses
from bayespsych.data.weighting import population_weights
from bayespsych.errors import DataError, ModelError, listing, require_known, warn

# The smallest error variance, as a share of the item's. An estimate that rests there is a Heywood case.
SMALLEST_ERROR = 1e-4


class WeightedScores(NamedTuple):
    scores: pd.DataFrame
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class FactorAnalysis:
    """A maximum-likelihood one-factor solution.

    Attributes
    ----------
    items : DataFrame
        ``mean``, ``loading``, ``error_variance`` and ``standardized_loading``.
    omega, omega_standardized : float
        The reliability of the sum of the items, and of the standardised items.
    loglik : float
    n_parameters, n : int
    """

    items: pd.DataFrame
    omega: float
    omega_standardized: float
    loglik: float
    n_parameters: int
    n: int


def omega(data: Responses, *, missing: str = "listwise", standardized: bool = False) -> float:
    """McDonald's omega, from the congeneric `factor_analysis`. A miskeyed item lowers it.

    Examples
    --------
    >>> import bayespsych as bp
    >>> round(bp.classical.omega(bp.datasets.load("lsat7")), 2)
    0.46
    """
    solution = factor_analysis(data, missing=missing)
    return solution.omega_standardized if standardized else solution.omega


def factor_analysis(
    data: Responses, model: str = "congeneric", *, missing: str = "listwise"
) -> FactorAnalysis:
    """Fit a one-factor Gaussian model with free item means, by maximum likelihood.

    Parameters
    ----------
    data : Responses
    model : {"congeneric", "tau-equivalent", "parallel"}
    missing : {"listwise", "fiml"}
        "fiml" (full information) uses everyone who answered anything.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.classical.factor_analysis(bp.datasets.load("lsat7"), "parallel").n_parameters
    7
    """
    from scipy.optimize import minimize

    require_known(model, MODELS, "model")
    scores, people = varying_items(data, missing, ("listwise", "fiml"))
    n, k = scores.shape
    if model == "congeneric" and k < 3:
        raise ModelError("The congeneric model needs three items. Use model='tau-equivalent'.")
    centre, sd = scores.mean().to_numpy(), scores.std().to_numpy()
    x, weights = _weighted_points((scores.to_numpy() - centre) / sd, people)
    seen, x = (~np.isnan(x)).astype(float), np.nan_to_num(x)
    # These matrices spread the free parameters over the standardised items.
    tied = (sd.mean() / sd)[:, None]
    to_loading = np.eye(k) if model == "congeneric" else tied
    to_error = tied**2 if model == "parallel" else np.eye(k)
    cuts = [k, k + to_loading.shape[1]]

    def unpack(free: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mean, loading, error = np.split(free, cuts)
        return mean, to_loading @ loading, to_error @ error

    def deviance(free: np.ndarray) -> tuple[float, np.ndarray]:
        mean, loading, error = unpack(free)
        residual, precision = (x - mean) * seen, seen / error
        variance = 1 / (1 + precision @ loading**2)
        factor = variance * ((residual * precision) @ loading)
        solved = (residual - np.outer(factor, loading)) * precision
        each = seen @ np.log(2 * np.pi * error) - np.log(variance) + np.sum(residual * solved, axis=1)
        leverage = weights * variance @ precision
        d_loading = 2 * (leverage * loading - weights * factor @ solved)
        d_error = weights @ (precision - solved**2) - leverage * loading**2 / error
        gradient = np.concatenate([-2 * weights @ solved, d_loading @ to_loading, d_error @ to_error])
        return weights @ each / n, gradient / n

    sizes, axes = np.linalg.eigh(x.T * weights @ x / n)
    first = 0.9 * np.sqrt(sizes[-1]) * axes[:, -1] if model == "congeneric" else [0.5 / tied.max()]
    start = np.concatenate([np.zeros(k), first, np.full(to_error.shape[1], 0.5)])
    bounds = [(None, None)] * cuts[1] + [(SMALLEST_ERROR, None)] * to_error.shape[1]
    found = minimize(deviance, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-13)
    mean, loading, error = unpack(found.x)
    if (error <= SMALLEST_ERROR).any():
        warn(
            f"Maximum likelihood gives {listing(scores.columns[error <= SMALLEST_ERROR])} no error variance "
            "(a Heywood case), so its omega is doubtful."
        )
    loading = loading * (1 if loading @ sd >= 0 else -1)
    error = np.where(error <= SMALLEST_ERROR, 0, error)
    standardized = loading / np.sqrt(loading**2 + error)
    items = {
        "mean": centre + sd * mean,
        "loading": sd * loading,
        "error_variance": sd**2 * error,
        "standardized_loading": standardized,
    }
    return FactorAnalysis(
        pd.DataFrame(items, scores.columns),
        omega=_omega(items["loading"], items["error_variance"]),
        omega_standardized=_omega(standardized, 1 - standardized**2),
        loglik=float(-n * found.fun / 2 - people @ scores.notna().to_numpy() @ np.log(sd)),
        n_parameters=len(start),
        n=n,
    )


def varying_items(data: Responses, missing: str, choices: Sequence[str] = ("listwise",)) -> WeightedScores:
    """The scores that a textbook estimator uses: no constant item, and under "listwise" no gap."""
    require_responses(data)
    require_known(missing, choices, "treatment of missing answers (missing=)")
    weights = pd.Series(population_weights(data.scored()), data.people)
    everything = data.scored().scores.to_pandas()[weights > 0]
    if everything.notna().any(axis=1).sum() < 2:
        raise DataError("Reliability needs at least 2 people with answers.")
    scores = everything.loc[:, everything.max() > everything.min()].dropna(how="all")
    if missing == "listwise" and scores.shape[1] > 1:
        scores = scores.dropna()
        if len(scores) < 2:
            raise DataError(
                f"{'Only one person' if len(scores) else 'Nobody'} answered every item, so there is no "
                "listwise estimate. bp.fit_ctt fits a model that uses everyone who answered anything."
            )
        scores = scores.loc[:, scores.max() > scores.min()]
    aside = everything.columns.difference(scores.columns, sort=False)
    if scores.shape[1] < 2:
        constant = f" Scores do not vary on {listing(aside)}." if len(aside) else ""
        raise DataError(f"Reliability needs at least 2 items whose scores vary (items=).{constant}")
    if len(aside):
        warn(f"Set aside {listing(aside)}: the scores do not vary among the people used.")
    return WeightedScores(scores, weights[scores.index].to_numpy())


def _weighted_points(z: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace many complete rows by two points on each principal axis, with the same mean and covariance."""
    whole, k = ~np.isnan(z).any(axis=1), z.shape[1]
    if whole.sum() <= 2 * k:
        return z, people
    sizes, axes = np.linalg.eigh(np.cov(z[whole].T, bias=True, aweights=people[whole]))
    arms = (axes * np.sqrt(k * sizes.clip(0))).T
    points = np.average(z[whole], axis=0, weights=people[whole]) + np.vstack([arms, -arms])
    weights = np.concatenate([np.full(2 * k, people[whole].sum() / (2 * k)), people[~whole]])
    return np.vstack([points, z[~whole]]), weights


def _omega(loading: np.ndarray, error: np.ndarray) -> float:
    return float(loading.sum() ** 2 / (loading.sum() ** 2 + error.sum()))
