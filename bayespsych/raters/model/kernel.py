"""The marginal log-likelihood of sheets: each one's curve, moved by its severity, is a row for `block_tables`."""

from typing import Any

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.self_contained import SelfContained
from bayespsych.irt.model.kernels.block_tables import block_tables
from bayespsych.irt.model.kernels.prior_rows import FAST, blend

# The least tap, and the least share of its peak that a curve keeps, in logarithms.
NEGLIGIBLE, LOWEST_LOG = 1e-14, -200.0


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", pipeline_class=SelfContained)
def shifted_curves(
    logs: np.ndarray,
    taps: np.ndarray,
    shift: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray,
    knot_x: np.ndarray,
    knot_y: np.ndarray,
    knot_slope: np.ndarray,
    theta: np.ndarray,
    pairs: np.ndarray,
    parent: np.ndarray,
    answer: np.ndarray,
    leaves: np.ndarray,
    uses: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    count: np.ndarray,
    cell: np.ndarray,
    group: np.ndarray,
) -> tuple[Any, ...]:
    """The value, and its gradients in the curves' `logs` (kind, node), `taps`, `shift` and as of `block_tables`.

    The curves are on the nodes `theta` and equally many more at each end, beyond which a shift moves nothing. Any
    `taps` average them over halo. `pairs` has each row's kind and condition. The other data are those of
    `Patterns`, with a leaf for each row.
    """
    n, size, spacing = len(theta), logs.shape[1], theta[1] - theta[0]
    margin, reach = (size - n) // 2, 0
    while reach < len(taps) and abs(taps[reach]) > NEGLIGIBLE:
        reach += 1
    peak, curves = np.full(len(logs), -1e300), np.empty(logs.shape)
    plain, averaged = np.empty(logs.shape), np.zeros(logs.shape)
    for kind in range(len(logs)):
        for q in range(size):
            peak[kind] = max(peak[kind], logs[kind, q])
        for q in range(size):
            curves[kind, q] = logs[kind, q] - peak[kind]
        if reach:
            for q in range(size):
                plain[kind, q] = np.exp(max(curves[kind, q], LOWEST_LOG))
            for k in range(1 - reach, reach):
                _add(averaged[kind, max(k, 0) :], taps[abs(k)], plain[kind, max(-k, 0) :])
            for q in range(size):
                curves[kind, q] = np.log(averaged[kind, q])

    place, inside = np.ones(len(shift)), np.zeros(len(shift))
    for k in range(len(shift)):
        wanted = margin - shift[k] / spacing
        if wanted > 1:
            place[k] = min(wanted, 2 * margin - 2)
            inside[k] = wanted == place[k]

    table, level = np.empty((len(pairs), n)), 0.0
    for row in range(len(pairs)):
        first, (a, b, c, d), _ = blend(place[pairs[row, 1]])
        curve = curves[pairs[row, 0], first:]
        for q in range(n):
            table[row, q] = a * curve[q] + b * curve[q + 1] + c * curve[q + 2] + d * curve[q + 3]
        level += uses[row] * peak[pairs[row, 0]]

    value, counts, d_mean, d_sd, d_x, d_y, d_slope = block_tables(
        table, mean, sd, knot_x, knot_y, knot_slope, theta, np.ones(1),
        parent, answer, leaves, uses, offsets, rows, count, cell, group,
    )  # fmt: skip

    d_curves, d_shift = np.zeros(curves.shape), np.zeros(len(shift))
    for row in range(len(pairs)):
        kind, k, people = pairs[row, 0], pairs[row, 1], counts[row]
        first, shares, leans = blend(place[k])
        for j in range(4):
            _add(d_curves[kind, first + j :], shares[j], people)
            d_shift[k] -= inside[k] * leans[j] * _dot(curves[kind, first + j :], people) / spacing

    d_taps, pull = np.zeros(len(taps)), np.empty(size)
    for kind in range(len(logs) if reach else 0):
        for q in range(size):
            pull[q], d_curves[kind, q] = d_curves[kind, q] / averaged[kind, q], 0.0
        for k in range(1 - reach, reach):
            _add(d_curves[kind, max(-k, 0) :], taps[abs(k)], pull[max(k, 0) :])
            d_taps[abs(k)] += _dot(plain[kind, max(-k, 0) :], pull[max(k, 0) :])
        for q in range(size):
            d_curves[kind, q] *= plain[kind, q]
    return value + level, d_curves, d_taps, d_shift, d_mean, d_sd, d_x, d_y, d_slope


@njit(cache=True, nogil=True, fastmath=FAST, _nrt=False)
def _add(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for q in range(min(len(target), len(source))):
        target[q] += factor * source[q]


@njit(cache=True, nogil=True, fastmath=FAST, _nrt=False)
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for q in range(min(len(left), len(right))):
        total += left[q] * right[q]
    return total
