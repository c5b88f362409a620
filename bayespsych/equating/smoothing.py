"""Log-linear presmoothing: the smoothest distribution that keeps the first few moments."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from bayespsych.equating.functions import ScoreDistribution
from bayespsych.errors import ModelError

CROSS_DEGREE = 2
MOST_STEPS = 2000


def smoothed(group: ScoreDistribution, degree: int) -> ScoreDistribution:
    """Fit powers 1 to `degree` of the total and of any anchor, and the products of their powers 1 and 2."""
    shares = group.shares.reshape(-1, group.totals.size * group.anchors.size)
    centre = shares.mean(axis=0)
    try:
        terms = _terms(group, degree, centre)
        start = _maximum_likelihood(centre[None], terms, np.zeros(terms.shape[1]))
        fitted = softmax(_maximum_likelihood(shares, terms, start) @ terms.T, axis=1)
    except np.linalg.LinAlgError:
        raise ModelError(
            f"The scores are too sparse to smooth to degree {degree}. Give a lower smooth=, or a range of "
            "scores that they fill."
        ) from None
    return replace(group, shares=fitted.reshape(group.shares.shape))


def _terms(group: ScoreDistribution, degree: int, shares: np.ndarray) -> np.ndarray:
    """``(cell, term)``, uncorrelated under `shares`, since raw powers are all but collinear."""
    x, v = (grid.ravel() for grid in np.meshgrid(group.totals, group.anchors, indexing="ij"))
    x, v, powers = x - shares @ x, v - shares @ v, range(1, degree + 1)
    columns = [x**i for i in powers]
    if group.anchors.size > 1:
        columns += [v**j for j in powers]
        columns += [x**i * v**j for i in powers[:CROSS_DEGREE] for j in powers[:CROSS_DEGREE]]
    terms = np.column_stack(columns)
    terms -= shares @ terms
    return terms @ np.linalg.inv(np.linalg.qr(np.sqrt(shares)[:, None] * terms, mode="r"))


def _maximum_likelihood(shares: np.ndarray, terms: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Coefficients for each row of `shares`, by Newton's method. SciPy's solvers take one row at a time."""
    count, size = len(shares), terms.shape[1]
    wanted, products = shares @ terms, (terms[:, :, None] * terms[:, None, :]).reshape(len(terms), -1)
    beta, step = np.tile(start, (count, 1)), np.zeros((count, size))
    best, rows = np.full(count, -np.inf), np.arange(count)
    for _ in range(MOST_STEPS):
        trial = beta[rows] + step[rows]
        logits = trial @ terms.T
        top = logits.max(axis=1)
        fitted = np.exp(logits - top[:, None])
        total = fitted.sum(axis=1)
        likelihood = np.vecdot(trial, wanted[rows]) - top - np.log(total)
        rose = likelihood > best[rows] - 1e-11
        step[rows[~rose]] /= 2
        moved, fitted = rows[rose], fitted[rose] / total[rose, None]
        beta[moved], best[moved], means = trial[rose], likelihood[rose], fitted @ terms
        information = (fitted @ products).reshape(-1, size, size) - means[:, :, None] * means[:, None, :]
        error = wanted[moved] - means
        step[moved] = np.linalg.solve(information, error[..., None])[..., 0]
        if not len(rows := np.setdiff1d(rows, moved[np.abs(error).max(axis=1) < 1e-7])):
            return beta
    raise np.linalg.LinAlgError
