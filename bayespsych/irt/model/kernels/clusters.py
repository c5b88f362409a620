"""The marginal log-likelihood under a general trait and clusters of items.

A cluster's pattern of answers has a curve over the table's nodes. A weighted sum of shifted windows on that curve
integrates out the cluster's own trait, and leaves one row over the general trait, which `block_tables` takes as
it would a single answer's.
"""

from typing import Any

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.exponential import exponential
from bayespsych.engine.backend.lanes import WIDTH, add, larger, load, spread, store, times, total
from bayespsych.engine.backend.self_contained import SelfContained
from bayespsych.irt.model.kernels.block_tables import block_tables
from bayespsych.irt.model.kernels.prior_rows import FAST

# Three such factors stay out of float32's slow subnormal range.
LOWEST_LOG, NEGLIGIBLE = -45.0, 1e-9


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", pipeline_class=SelfContained)
def clusters(
    log_probs: np.ndarray,
    taps: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray,
    knot_x: np.ndarray,
    knot_y: np.ndarray,
    knot_slope: np.ndarray,
    theta: np.ndarray,
    spacings: np.ndarray,
    starts: np.ndarray,
    answers: np.ndarray,
    owner: np.ndarray,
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
    """The value, and its gradients in `log_probs`, in the windows' weights `taps` and as of `block_tables`.

    A table with more nodes than `theta` has one whole window for each tap. Otherwise the windows are one node
    apart, and the middle one is `theta` itself. Pattern p has the rows ``answers[starts[p]:starts[p + 1]]``, and
    the taps of its `owner`.
    """
    n, size = len(theta), log_probs.shape[1]
    stride, margin = (n, 0) if size > n else (1, taps.shape[1] // 2)
    table, tally = log_probs.astype(np.float32), np.zeros(log_probs.shape, np.float32)
    curve, shares = np.zeros(size + 2 * margin, np.float32), np.zeros(size + 2 * margin, np.float32)
    sums, logs = np.empty((len(owner), n), np.float32), np.empty((len(owner), n))
    for p in range(len(owner)):
        peak = _curve(curve, margin, table, answers, starts[p], starts[p + 1], shares)
        _integrate(sums[p], curve, taps[owner[p]], stride)
        for q in range(n):
            logs[p, q] = np.float64(np.log(sums[p, q])) + peak

    value, counts, d_mean, d_sd, d_x, d_y, d_slope = block_tables(
        logs, mean, sd, knot_x, knot_y, knot_slope, theta, spacings,
        parent, answer, leaves, uses, offsets, rows, count, cell, group,
    )  # fmt: skip

    d_taps, pull = np.zeros(taps.shape), np.empty(n, np.float32)
    for p in range(len(owner)):
        _curve(curve, margin, table, answers, starts[p], starts[p + 1], shares)
        for q in range(n):
            ratio = counts[p, q] / sums[p, q]
            pull[q] = ratio if abs(ratio) > NEGLIGIBLE else 0.0
        _pull_back(shares, d_taps[owner[p]], pull, curve, taps[owner[p]], stride)
        for entry in range(starts[p], starts[p + 1]):
            for t in range(0, size, WIDTH):
                at = answers[entry] * size + t
                store(tally, at, add(load(tally, at), load(shares, margin + t)))
    return value, tally.astype(np.float64), d_taps, d_mean, d_sd, d_x, d_y, d_slope


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", _nrt=False)
def _integrate(sums: np.ndarray, curve: np.ndarray, taps: np.ndarray, stride: int) -> None:
    for q in range(0, len(sums), WIDTH):
        found = spread(1e-30)
        for s in range(len(taps)):
            if taps[s] > NEGLIGIBLE:
                found = add(found, times(spread(taps[s]), load(curve, s * stride + q)))
        store(sums, q, found)


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", _nrt=False)
def _pull_back(
    shares: np.ndarray, d_taps: np.ndarray, pull: np.ndarray, curve: np.ndarray, taps: np.ndarray, stride: int
) -> None:
    """From the gradient in the sums, `pull`, to the people expected at each node of the curve, and to `d_taps`."""
    for t in range(len(shares)):
        shares[t] = 0.0
    for s in range(len(taps)):
        if taps[s] > NEGLIGIBLE:
            found = spread(0.0)
            for q in range(0, len(pull), WIDTH):
                at = s * stride + q
                x = times(load(pull, q), load(curve, at))
                store(shares, at, add(load(shares, at), times(spread(taps[s]), x)))
                found = add(found, x)
            d_taps[s] += total(found)


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", _nrt=False)
def _curve(
    curve: np.ndarray,
    margin: int,
    table: np.ndarray,
    answers: np.ndarray,
    first: int,
    last: int,
    scratch: np.ndarray,
) -> float:
    """Fill in a pattern's likelihood, divided by its peak, whose logarithm is returned."""
    size, top = table.shape[1], spread(-1e30)
    for t in range(0, size, WIDTH):
        x = spread(0.0)
        for entry in range(first, last):
            x = add(x, load(table, answers[entry] * size + t))
        store(curve, margin + t, x)
        top = larger(x, top)
    store(scratch, 0, top)
    peak = scratch[0]
    for lane in range(WIDTH):
        peak = max(peak, scratch[lane])
    for t in range(margin, margin + size, WIDTH):
        store(curve, t, exponential(larger(add(load(curve, t), spread(-peak)), spread(LOWEST_LOG))))
    return peak
