"""The exponential family of monotone transformations, and what is done to scores before it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import exprel, ndtri

from bayespsych.errors import DataError, require_known

STANDARDIZATIONS = ("together", "each", "normal", "none")


def bend(x: Any, c: Any) -> Any:
    """Stretch the top of a scale (``c > 0``) or its bottom (``c < 0``), keeping every score's order.

    ``sign(c) * (exp(c x - c^2 / 2) - 1) / sqrt(exp(c^2) - 1)``, which is `x` at ``c = 0`` and keeps the mean
    and variance of a standard normal.

    Parameters
    ----------
    x : number, array, Series or DataArray
        Standardised scores: `bend` does not standardise them.
    c : number, array or DataArray
        A flat array of `c` with a flat array of `x` gives one row for each c. Other shapes broadcast.

    Examples
    --------
    >>> bend([-1.0, 0.0, 1.0], [0.0, 0.5]).round(2).tolist()
    [[-1.0, 0.0, 1.0], [-0.87, -0.22, 0.85]]
    """
    if not hasattr(x, "ndim"):
        x = np.asarray(x, dtype=float)
    if not hasattr(c, "dims"):
        c = np.asarray(c, dtype=float)
        if x.ndim == c.ndim == 1:
            x, c = np.asarray(x), c[:, None]
    # The same formula with c cancelled, so that it is exact at and near zero.
    return (x - c / 2) * exprel(c * (x - c / 2)) / np.sqrt(exprel(c**2))


def standardized(
    columns: Sequence[np.ndarray], how: str, paired: bool, weights: Sequence[np.ndarray] | None = None
) -> list[np.ndarray]:
    """Put columns of scores on the unit scale that `bend` expects.

    "together" is one linear transformation for all, by the mean of their means and the root of their mean
    variance. "each" is one for each column. "normal" replaces ranks by normal scores, within each column if
    the columns are `paired` variables, and over all of them if they are groups.
    """
    require_known(how, STANDARDIZATIONS, "standardization")
    if how == "none":
        return list(columns)
    each: list[Any] = list(weights) if weights else [None for _ in columns]
    if how == "normal":
        if paired:
            return [_normal_scores(x, w) for x, w in zip(columns, each, strict=True)]
        together = _normal_scores(np.concatenate(columns), np.concatenate(weights) if weights else None)
        return np.split(together, np.cumsum([len(x) for x in columns[:-1]]))
    means, variances = np.array([mean_and_variance(x, w) for x, w in zip(columns, each, strict=True)]).T
    if how == "together":
        means[:], variances[:] = means.mean(), variances.mean()
    if not variances.all():
        raise DataError("Scores that do not vary cannot be standardised. Check the columns that were given.")
    return [(x - mean) / np.sqrt(v) for x, mean, v in zip(columns, means, variances, strict=True)]


def mean_and_variance(x: np.ndarray, weight: np.ndarray | None) -> tuple[float, float]:
    """The variance divides by n - 1, or under a survey's weights by their sum."""
    mean = np.average(x, weights=weight)
    if not np.ptp(x):
        return mean, 0.0
    return mean, x.var(ddof=1) if weight is None else np.average((x - mean) ** 2, weights=weight)


def percentile_ranks(x: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """The percent of values below each one, with half of those that tie with it."""
    counts = np.bincount(position := np.unique(x, return_inverse=True)[1], weight)
    return 100 * (np.cumsum(counts) - counts / 2)[position] / counts.sum()


def _normal_scores(x: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    # Someone who has no weight may lie beyond everyone who has.
    return ndtri((percentile_ranks(x, weight) / 100).clip(1e-12, 1 - 1e-12))
