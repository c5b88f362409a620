"""A `Population` inside compiled code. A shape with no knots is the normal."""

from typing import NamedTuple

import numpy as np

from bayespsych.engine.backend.compile_cache import njit

LOG_ROOT_TWO_PI = 0.9189385332046727


class Packed(NamedTuple):
    """Populations ``(cell, draw)``, each with the `row` of its shape among the `Knots` ``(row, knot)``."""

    mean: np.ndarray
    inverse_sd: np.ndarray
    log_sd: np.ndarray
    row: np.ndarray
    x: np.ndarray
    log_density: np.ndarray
    slope: np.ndarray


@njit(cache=True, nogil=True, inline="always")
def locate(xs: np.ndarray, x: float, k: int) -> int:
    """The interval of `xs` that holds `x`, or the nearest, searching from interval `k`."""
    while k < len(xs) - 2 and xs[k + 1] < x:
        k += 1
    while k > 0 and xs[k] > x:
        k -= 1
    return k


@njit(cache=True, nogil=True, inline="always")
def cubic(xs: np.ndarray, ys: np.ndarray, slopes: np.ndarray, x: float, k: int) -> tuple[float, float]:
    """The value and slope of the cubic that joins knots k and k + 1.

    Beyond the ends it goes on as a parabola, which is exact in a normal tail.
    """
    width = xs[k + 1] - xs[k]
    t, rise, left, right = (x - xs[k]) / width, ys[k + 1] - ys[k], width * slopes[k], width * slopes[k + 1]
    third = left + right - 2 * rise if 0 <= t <= 1 else 0.0
    second = rise - left - third
    return ys[k] + t * (left + t * (second + t * third)), (left + t * (2 * second + 3 * t * third)) / width


@njit(cache=True, nogil=True)
def interpolated(
    xs: np.ndarray, ys: np.ndarray, slopes: np.ndarray, row: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """Each `row`'s curve at its own line of `at`."""
    found, k = np.empty(at.shape), 0
    for line, r in enumerate(row):
        for q in range(at.shape[1]):
            k = locate(xs[r], at[line, q], k)
            found[line, q] = cubic(xs[r], ys[r], slopes[r], at[line, q], k)[0]
    return found


@njit(cache=True, nogil=True, fastmath={"contract"})
def log_densities(found: np.ndarray, population: Packed, cell: int, nodes: np.ndarray) -> None:
    """Fill `found` ``(node * draw)`` with one cell's log density under each draw."""
    mean, inverse_sd, log_sd = population.mean[cell], population.inverse_sd[cell], population.log_sd[cell]
    draws, k = len(mean), 0
    if population.x.size:
        for s, r in enumerate(population.row[cell]):
            xs, ys, slopes = population.x[r], population.log_density[r], population.slope[r]
            for q in range(len(nodes)):
                x = (nodes[q] - mean[s]) * inverse_sd[s]
                k = locate(xs, x, k)
                found[q * draws + s] = cubic(xs, ys, slopes, x, k)[0] - log_sd[s]
        return
    for q in range(len(nodes)):
        line, node = found[q * draws : (q + 1) * draws], nodes[q]
        for s in range(draws):
            z = (node - mean[s]) * inverse_sd[s]
            line[s] = -0.5 * z * z - log_sd[s] - LOG_ROOT_TWO_PI
