"""The marginal log-likelihood under a general trait and clusters of items.

A cluster's pattern of answers has a curve over the table's nodes. A weighted sum of shifted windows on that curve
integrates out the cluster's own trait, and leaves one row over the general trait, which `block_tables` takes as
it would a single answer's. Patterns are many and their halves are few, so a curve is the product of two halves'.
"""

from typing import Any

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.exponential import exponential
from bayespsych.engine.backend.lanes import WIDTH, add, larger, load, spread, store, times, total
from bayespsych.engine.backend.self_contained import SelfContained
from bayespsych.irt.model.kernels.block_tables import block_tables
from bayespsych.irt.model.kernels.prior_rows import FAST

# Two halves, or a curve and two negligible factors, stay out of float32's slow subnormal range.
LOWEST_LOG, LOWEST, NEGLIGIBLE = -43.0, 3e-20, 1e-9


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
    head: np.ndarray,
    tail: np.ndarray,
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
    apart, and the middle one is `theta` itself. Half h has the rows ``answers[starts[h]:starts[h + 1]]``.
    A pattern has a `head`, which its neighbours often share, one of the first few halves as its `tail`, and the taps
    of its `owner`.
    """
    n, size = len(theta), log_probs.shape[1]
    stride, margin = (n, 0) if size > n else (1, taps.shape[1] // 2)
    table, tally = log_probs.astype(np.float32), np.zeros(log_probs.shape, np.float32)
    curve, shares = np.zeros(size + 2 * margin, np.float32), np.zeros(size + 2 * margin, np.float32)
    sums, logs = np.empty((len(owner), n), np.float32), np.empty((len(owner), n))
    # Every tail's curve, and last that of the head in hand.
    last = tail.max() + 1
    halves, peaks = np.empty((last + 1, size), np.float32), np.empty(last + 1)
    for h in range(last):
        peaks[h] = _curve(halves[h], table, answers[starts[h] : starts[h + 1]], shares)
    for p in range(len(owner)):
        if p == 0 or head[p] != head[p - 1]:
            peaks[last] = _curve(halves[last], table, answers[starts[head[p]] : starts[head[p] + 1]], shares)
        _multiply(curve, margin, halves, last, tail[p])
        _integrate(sums[p], curve, taps[owner[p]], stride)
        for q in range(n):
            logs[p, q] = np.float64(np.log(sums[p, q])) + peaks[last] + peaks[tail[p]]

    value, counts, d_mean, d_sd, d_x, d_y, d_slope = block_tables(
        logs, mean, sd, knot_x, knot_y, knot_slope, theta, spacings,
        parent, answer, leaves, uses, offsets, rows, count, cell, group,
    )  # fmt: skip

    d_taps, pull, held = np.zeros(taps.shape), np.empty(n, np.float32), np.zeros(halves.shape, np.float32)
    for p in range(len(owner)):
        if p == 0 or head[p] != head[p - 1]:
            _curve(halves[last], table, answers[starts[head[p]] : starts[head[p] + 1]], shares)
        _multiply(curve, margin, halves, last, tail[p])
        for q in range(n):
            ratio = counts[p, q] / sums[p, q]
            pull[q] = ratio if abs(ratio) > NEGLIGIBLE else 0.0
        _pull_back(shares, d_taps[owner[p]], pull, curve, taps[owner[p]], stride)
        _add(held, last, shares, margin)
        _add(held, tail[p], shares, margin)
        if p == len(owner) - 1 or head[p] != head[p + 1]:
            for entry in range(starts[head[p]], starts[head[p] + 1]):
                _add(tally, answers[entry], held, last * size)
            for t in range(size):
                held[last, t] = 0.0
    for h in range(last):
        for entry in range(starts[h], starts[h + 1]):
            _add(tally, answers[entry], held, h * size)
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
def _add(table: np.ndarray, row: int, source: np.ndarray, start: int) -> None:
    size = table.shape[1]
    for t in range(0, size, WIDTH):
        store(table, row * size + t, add(load(table, row * size + t), load(source, start + t)))


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", _nrt=False)
def _multiply(curve: np.ndarray, margin: int, halves: np.ndarray, head: int, tail: int) -> None:
    size = halves.shape[1]
    for t in range(0, size, WIDTH):
        x = times(load(halves, head * size + t), load(halves, tail * size + t))
        store(curve, margin + t, larger(x, spread(LOWEST)))


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", _nrt=False)
def _curve(curve: np.ndarray, table: np.ndarray, answers: np.ndarray, scratch: np.ndarray) -> float:
    """Fill in the likelihood of some answers, divided by its peak, whose logarithm is returned."""
    size, top = table.shape[1], spread(-1e30)
    for t in range(0, size, WIDTH):
        x = spread(0.0)
        for entry in range(len(answers)):
            x = add(x, load(table, answers[entry] * size + t))
        store(curve, t, x)
        top = larger(x, top)
    store(scratch, 0, top)
    peak = scratch[0]
    for lane in range(WIDTH):
        peak = max(peak, scratch[lane])
    for t in range(0, size, WIDTH):
        store(curve, t, exponential(larger(add(load(curve, t), spread(-peak)), spread(LOWEST_LOG))))
    return peak
