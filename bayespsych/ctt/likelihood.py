"""The Gaussian likelihood of independent factors, which are integrated out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayespsych.data.patterns import distinct
from bayespsych.engine.backend.compile_cache import njit

# In units of an item's variance. It bounds the likelihood when one item copies another.
ERROR_FLOOR = 1e-4


class SufficientRows(NamedTuple):
    """Rows that have the same weighted counts, sums and cross-products as the people of each missingness pattern.

    A row's residual is ``values - ones * mean`` on the items that its pattern has `seen`. The rows of a pattern
    stop at its entry of `ends`, and stand for its `counts` of people.
    """

    values: np.ndarray
    ones: np.ndarray
    seen: np.ndarray
    counts: np.ndarray
    ends: np.ndarray

    @classmethod
    def weighing(cls, scores: np.ndarray) -> Callable[[np.ndarray], "SufficientRows"]:
        """The rows as a function of people's weights. A pattern has at most one more than there are items."""
        patterns, which, sizes = distinct(~np.isnan(scores))
        order, most = np.argsort(which, kind="stable"), scores.shape[1] + 1
        plain, starts = np.insert(np.nan_to_num(scores[order]), 0, 1, axis=1), sizes.cumsum() - sizes
        kept, ends = np.arange(len(plain)) - starts.repeat(sizes) < most, sizes.clip(max=most).cumsum()

        def weighed(weights: np.ndarray) -> "SufficientRows":
            rows = plain * np.sqrt(weights[order, None])
            for start, size in zip(starts[sizes > most], sizes[sizes > most], strict=True):
                people = rows[start : start + size]
                squares, axes = np.linalg.eigh(people.T @ people)
                people[:most] = (axes * np.sqrt(squares.clip(0))).T
            values = np.ascontiguousarray(rows[kept, 1:])
            return cls(values, rows[kept, 0], patterns.astype(float), np.bincount(which, weights), ends)

        return weighed


def gradient(point: np.ndarray, rows: SufficientRows) -> np.ndarray:
    """That of `factor_likelihood`, in rows of means, of each factor's loadings, and of log error variances."""
    error = np.exp(point[-1])
    _, d_mean, d_loading, d_error = factor_likelihood(point[0], point[1:-1], error, *rows)
    return np.vstack([d_mean, d_loading, d_error * error])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def factor_likelihood(
    mean: np.ndarray,
    loading: np.ndarray,
    error: np.ndarray,
    values: np.ndarray,
    ones: np.ndarray,
    seen: np.ndarray,
    counts: np.ndarray,
    ends: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The log-likelihood of `SufficientRows`, less its constant, and the gradient in the first three arguments.

    `loading` is (factor, item), and `error` holds variances. By Woodbury's identity, the cost is linear in the items.
    """
    m, k = loading.shape
    weight = np.empty((m, k))
    for a in range(m):
        for j in range(k):
            weight[a, j] = loading[a, j] / error[j]
    # Per item, over rows: people, residuals, squares, and the expected products with the factors.
    people, total, squares, residual = np.zeros(k), np.zeros(k), np.zeros(k), np.zeros(k)
    true, cross, moments = np.zeros((m, k)), np.zeros((m, k)), np.zeros((m * m, k))
    # The factors' covariance given a pattern's answers, and their expected products in that pattern.
    given, products, projection, score = np.zeros((m, m)), np.zeros((m, m)), np.zeros(m), np.zeros(m)
    value, start = 0.0, 0
    for p in range(len(seen)):
        for a in range(m):
            for b in range(a + 1):
                gain = 1.0 if a == b else 0.0
                for j in range(k):
                    gain += seen[p, j] * weight[a, j] * loading[b, j]
                given[a, b] = given[b, a] = gain
                products[a, b] = 0.0
        determinant = 1.0
        # Gauss and Jordan's inversion in place, since LAPACK's call costs more than so small a matrix.
        for a in range(m):
            pivot, given[a, a] = given[a, a], 1.0
            determinant *= pivot
            for c in range(m):
                given[a, c] /= pivot
            for b in range(m):
                if b != a:
                    times, given[b, a] = given[b, a], 0.0
                    for c in range(m):
                        given[b, c] -= times * given[a, c]
        value -= 0.5 * counts[p] * np.log(determinant)
        for row in range(start, ends[p]):
            one = ones[row]
            for j in range(k):
                residual[j] = (values[row, j] - one * mean[j]) * seen[p, j]
            for j in range(k):
                total[j] += one * residual[j]
                squares[j] += residual[j] * residual[j]
            for a in range(m):
                along = 0.0
                for j in range(k):
                    along += residual[j] * weight[a, j]
                projection[a] = along
            for a in range(m):
                f = 0.0
                for b in range(m):
                    f += given[a, b] * projection[b]
                score[a] = f
                value += 0.5 * f * projection[a]
                for b in range(a + 1):
                    products[a, b] += f * score[b]
                for j in range(k):
                    true[a, j] += one * f * seen[p, j]
                    cross[a, j] += f * residual[j]
        start = ends[p]
        for j in range(k):
            people[j] += counts[p] * seen[p, j]
        for a in range(m):
            for b in range(a + 1):
                product = products[a, b] + counts[p] * given[a, b]
                for j in range(k):
                    moments[a * m + b, j] += product * seen[p, j]
    for j in range(k):
        value -= 0.5 * (people[j] * np.log(error[j]) + squares[j] / error[j])
        for a in range(m):
            fitted = 0.0
            for b in range(m):
                fitted += moments[max(a, b) * m + min(a, b), j] * loading[b, j]
            total[j] -= loading[a, j] * true[a, j]
            squares[j] -= loading[a, j] * (2 * cross[a, j] - fitted)
            cross[a, j] = (cross[a, j] - fitted) / error[j]
        total[j] /= error[j]
        squares[j] = 0.5 * (squares[j] / error[j] - people[j]) / error[j]
    return value, total, cross, squares
