"""The population as both likelihoods take it: rows of weights over the nodes.

A group whose people share a mean has one row. Otherwise it has rows at evenly spaced means, and a cell's
result is a cubic through those of its four nearest. So a shape costs no more for many cells than for a few.
"""

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.irt.population_loops import cubic, locate

FAST = {"reassoc", "contract", "nsz", "arcp"}
# Only a wild point in warm-up needs more in a group, and it is rejected.
MOST_ROWS = 2000
LOWEST = -230.0

type KnotArrays = tuple[np.ndarray, np.ndarray, np.ndarray]


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def lay_rows(
    mean: np.ndarray, group: np.ndarray, n_groups: int, step: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's mean, where each group's rows begin, and each cell's place among the rows. No rows if too many."""
    if len(mean) == n_groups:
        return mean.copy(), np.arange(n_groups + 1), np.arange(n_groups) * 1.0
    low, high, begin = np.full(n_groups, 1e300), np.full(n_groups, -1e300), np.zeros(n_groups + 1, np.int64)
    for cell, g in enumerate(group):
        low[g], high[g] = min(low[g], mean[cell] / step), max(high[g], mean[cell] / step)
    for g in range(n_groups):
        if not (high[g] - low[g] < MOST_ROWS and abs(low[g]) < 1e9):
            return np.empty(0), begin, np.empty(0)
        low[g] = np.floor(low[g]) - 1
        begin[g + 1] = begin[g] + int(high[g] - low[g]) + 3
    centre, place = np.empty(begin[-1]), np.empty(len(mean))
    for g in range(n_groups):
        for row in range(begin[g], begin[g + 1]):
            centre[row] = (low[g] + row - begin[g]) * step
    for cell, g in enumerate(group):
        place[cell] = min(max(begin[g] + mean[cell] / step - low[g], begin[g] + 1), begin[g + 1] - 2 - 1e-9)
    return centre, begin, place


@njit(cache=True, nogil=True, inline="always")
def blend(place: float) -> tuple[int, tuple[float, float, float, float], tuple[float, float, float, float]]:
    """The first of a place's four rows, their shares in it, and the derivatives of those in the place."""
    t = place - np.floor(place)
    a, b, c, d = t + 1, t, t - 1, t - 2
    shares = -b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6
    leans = (
        -(3 * t * t - 6 * t + 2) / 6,
        (3 * t * t - 4 * t - 1) / 2,
        -(3 * t * t - 2 * t - 2) / 2,
        (3 * t * t - 1) / 6,
    )
    return int(place) - 1, shares, leans


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def weigh_rows(
    centre: np.ndarray, begin: np.ndarray, sd: np.ndarray, knots: KnotArrays, theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weights ``(row, node)`` that sum to one, and their logarithms."""
    logs, weights, k = np.empty((len(centre), len(theta))), np.empty((len(centre), len(theta))), 0
    for g in range(len(sd)):
        xs, ys, slopes = knots[0][g], knots[1][g], knots[2][g]
        for row in range(begin[g], begin[g + 1]):
            top, mass = -1e300, 0.0
            for q in range(len(theta)):
                x = (theta[q] - centre[row]) / sd[g]
                logs[row, q] = -0.5 * x * x
                if len(xs):
                    k = locate(xs, x, k)
                    logs[row, q] = cubic(xs, ys, slopes, x, k)[0]
                top = max(top, logs[row, q])
            for q in range(len(theta)):
                weights[row, q] = np.exp(max(logs[row, q] - top, LOWEST))
                mass += weights[row, q]
            top += np.log(mass)
            for q in range(len(theta)):
                weights[row, q] /= mass
                logs[row, q] -= top
    return weights, logs


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def pull_rows(
    counts: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray,
    begin: np.ndarray,
    sd: np.ndarray,
    knots: KnotArrays,
    theta: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From the people expected at each ``(row, node)`` to the gradients in `centre`, `sd` and the `knots`."""
    d_centre, d_sd, k = np.zeros(len(centre)), np.zeros(len(sd)), 0
    d_x, d_y, d_slope = np.zeros(knots[0].shape), np.zeros(knots[0].shape), np.zeros(knots[0].shape)
    for g in range(len(sd)):
        xs, ys, slopes = knots[0][g], knots[1][g], knots[2][g]
        for row in range(begin[g], begin[g + 1]):
            people = 0.0
            for q in range(len(theta)):
                people += counts[row, q]
            for q in range(len(theta)):
                excess, x = counts[row, q] - people * weights[row, q], (theta[q] - centre[row]) / sd[g]
                fall = x
                if len(xs):
                    k = locate(xs, x, k)
                    width, fall = xs[k + 1] - xs[k], -cubic(xs, ys, slopes, x, k)[1]
                    t = (x - xs[k]) / width
                    # How the value moves with the upper knot's height and with each slope.
                    upper, left, right = t * t, t - t * t, 0.0
                    if 0 <= t <= 1:
                        upper, left, right = t * t * (3 - 2 * t), t * (1 - t) ** 2, t * t * (t - 1)
                    widening = left * slopes[k] + right * slopes[k + 1]
                    d_x[g, k] += excess * (fall * (1 - t) - widening)
                    d_x[g, k + 1] += excess * (fall * t + widening)
                    d_y[g, k] += excess * (1 - upper)
                    d_y[g, k + 1] += excess * upper
                    d_slope[g, k] += excess * left * width
                    d_slope[g, k + 1] += excess * right * width
                d_centre[row] += excess * fall / sd[g]
                d_sd[g] += excess * fall * x / sd[g]
    return d_centre, d_sd, d_x, d_y, d_slope
