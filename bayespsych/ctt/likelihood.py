"""The Gaussian likelihood of one scale, or of two correlated scales, with true scores integrated out."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from bayespsych.data.patterns import distinct
from bayespsych.engine.backend.compile_cache import njit

# In units of an item's variance. It bounds the likelihood when one item copies another.
ERROR_FLOOR = 1e-4


class SufficientRows(NamedTuple):
    """Rows that have the same counts, sums and cross-products as the people, in each missingness pattern.

    A row's residual is ``values - ones * mean`` where `seen` is 1. It stands for `counts` people in the
    determinant. A person is a row with ``ones = counts = 1``.
    """

    values: np.ndarray
    seen: np.ndarray
    ones: np.ndarray
    counts: np.ndarray

    @classmethod
    def of_people(cls, scores: np.ndarray) -> Self:
        """One row for each person."""
        seen, ones = ~np.isnan(scores), np.ones(len(scores))
        return cls(np.where(seen, scores, 0.0), seen.astype(float), ones, ones)

    @classmethod
    def compressed(cls, scores: np.ndarray) -> Self:
        """At most one row more than there are items, for each pattern of missingness."""
        patterns, which, counts = distinct(~np.isnan(scores))
        common = counts > scores.shape[1] + 1
        blocks = [cls.of_people(scores[~common[which]])]
        for index in np.flatnonzero(common):
            seen = patterns[index]
            answers = scores[which == index][:, seen]
            mean = answers.mean(axis=0)
            answers -= mean
            squares, axes = np.linalg.eigh(answers.T @ answers)
            first = np.eye(1, len(mean) + 1)[0]
            values = np.zeros((len(first), len(seen)))
            values[0, seen] = np.sqrt(len(answers)) * mean
            values[1:, seen] = (axes * np.sqrt(squares.clip(0))).T
            everywhere = np.tile(seen.astype(float), (len(first), 1))
            blocks.append(cls(values, everywhere, np.sqrt(len(answers)) * first, len(answers) * first))
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))


def gradient(point: np.ndarray, rows: Iterable[np.ndarray], second: np.ndarray) -> np.ndarray:
    """That of `factor_likelihood`, in one vector of means, loadings, log error variances and the correlation."""
    mean, loading, log_error = point[:-1].reshape(3, -1)
    error = np.exp(log_error)
    _, d_mean, d_loading, d_error, d_rho = factor_likelihood(mean, loading, error, point[-1:], *rows, second)
    return np.concatenate([d_mean, d_loading, d_error * error, d_rho])


@njit(cache=True, nogil=True, fastmath=True)
def factor_likelihood(
    mean: np.ndarray,
    loading: np.ndarray,
    error: np.ndarray,
    correlation: np.ndarray,
    values: np.ndarray,
    seen: np.ndarray,
    ones: np.ndarray,
    counts: np.ndarray,
    second: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The log-likelihood of `SufficientRows`, less its constant, and the gradient in the first four arguments.

    `error` holds variances. `second` is 1 for the items of a second scale, whose true score has
    ``correlation[0]`` with the first's. Woodbury's identity makes each row's cost linear in the items.
    """
    k = len(mean)
    rho = correlation[0]
    apart = 1 - rho * rho
    weight2 = second * loading / error
    weight1 = loading / error - weight2
    gain1, gain2 = weight1 * loading, weight2 * loading
    # Per item, over rows: people, residuals, squares, and the expected products with the true score.
    people, total, squares = np.zeros(k), np.zeros(k), np.zeros(k)
    true, cross, true_squares = np.zeros(k), np.zeros(k), np.zeros(k)
    residual = np.empty(k)
    value = d_rho = 0.0
    for row in range(len(values)):
        one, count = ones[row], counts[row]
        h1 = h2 = t1 = t2 = 0.0
        for j in range(k):
            residual[j] = values[row, j] - one * mean[j] * seen[row, j]
            h1 += seen[row, j] * gain1[j]
            h2 += seen[row, j] * gain2[j]
            t1 += residual[j] * weight1[j]
            t2 += residual[j] * weight2[j]
        determinant = 1 + h1 + h2 + apart * h1 * h2
        var1, var2, cov = (1 + apart * h2) / determinant, (1 + apart * h1) / determinant, rho / determinant
        f1, f2 = var1 * t1 + cov * t2, var2 * t2 + cov * t1
        value += 0.5 * (t1 * f1 + t2 * f2 - count * np.log(determinant))
        d_rho += count * cov * h1 * h2 + (t1 - h1 * f1) * (t2 - h2 * f2)
        square1, square2 = f1 * f1 + count * var1, f2 * f2 + count * var2
        for j in range(k):
            people[j] += count * seen[row, j]
            total[j] += one * residual[j]
            squares[j] += residual[j] * residual[j]
        for j in range(k):
            f = f1 + second[j] * (f2 - f1)
            true[j] += one * f * seen[row, j]
            cross[j] += f * residual[j]
            true_squares[j] += (square1 + second[j] * (square2 - square1)) * seen[row, j]
    value -= 0.5 * np.sum(people * np.log(error) + squares / error)
    unexplained = squares - 2 * loading * cross + loading * loading * true_squares
    return (
        value,
        (total - loading * true) / error,
        (cross - loading * true_squares) / error,
        0.5 * (unexplained / error - people) / error,
        np.array([d_rho]),
    )
