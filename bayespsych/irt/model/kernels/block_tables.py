"""The marginal log-likelihood of any item family, by tables of block patterns against grid nodes.

A person's likelihood over the nodes is the product of one table row a block. Their normalised product,
added to the same rows of a second table and folded back along the tree, gives expected counts by answer
and node, which are the gradient with respect to the log-probabilities.
"""

from typing import Any

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.lanes import WIDTH, add, larger, load, spread, store, times, total
from bayespsych.engine.backend.self_contained import SelfContained
from bayespsych.irt.model.kernels.prior_rows import FAST, blend, lay_rows, pull_rows, weigh_rows

# Rows peak at 1, and a product starts at TOP. The two floors keep float32 out of its slow subnormal range
# and err by at most 1e-34 of TOP, so a person whose likelihood is under TRUSTED is done again in logs.
TOP, PRODUCT_FLOOR, ROW_FLOOR, TRUSTED = 1e35, 1e-3, 1e-34, 1e10
# float32 sums are emptied into float64 ones after this many people: those of a cell, and those of the rows.
BATCH, FLUSH_EVERY = 512, 16384


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", pipeline_class=SelfContained)
def block_tables(
    log_probs: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray,
    knot_x: np.ndarray,
    knot_y: np.ndarray,
    knot_slope: np.ndarray,
    theta: np.ndarray,
    spacings: np.ndarray,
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
    """The value, and its gradients in `log_probs` (answer, node), `mean` (cell,), `sd` (group,) and the knots.

    `theta` is equally spaced, in a multiple of WIDTH nodes, and the last of the `spacings` is that of the
    population's rows. The other data are those of `Patterns`.
    """
    n, knots, one_row = len(theta), (knot_x, knot_y, knot_slope), len(mean) == len(sd)
    centre, first_row, place = lay_rows(mean, group, len(sd), spacings[-1])
    if not len(centre):
        return -np.inf, 0 * log_probs, 0 * mean, 0 * sd, 0 * knot_x, 0 * knot_x, 0 * knot_x
    weights = weigh_rows(centre, first_row, sd, knots, theta)[0]
    # Each table starts on a cache line.
    table, tally = _aligned(len(leaves) * n), _aligned(len(leaves) * n)
    start, products, posterior = _aligned(n), _aligned(n), _aligned(n)
    log_peak = _fill(table, log_probs, parent, answer, leaves)
    expected = np.zeros((len(parent), n))
    logs = np.empty((0, n))
    prior, in_cell, exact = np.empty(n), np.zeros(n), np.empty(n)
    d_mean, d_weights = np.zeros(len(mean)), np.zeros(weights.shape)
    value = 0.0

    begin = 0
    while begin < len(count):
        k, end = cell[begin], begin + 1
        while end < len(count) and cell[end] == k and end % BATCH != 0:
            end += 1
        row, shares, leans = blend(place[k])
        if one_row:
            row, shares = np.int64(k), (1.0, 0.0, 0.0, 0.0)
        width = 1 if one_row else 4
        for q in range(n):
            prior[q] = 0.0
        for j in range(width):
            line, share = weights[row + j], shares[j]
            for q in range(n):
                prior[q] += share * line[q]
        for q in range(n):
            prior[q] = max(prior[q], PRODUCT_FLOOR / TOP)
            start[q] = TOP * prior[q]
        while begin < end:
            gained, begin = _people(
                table, tally, start, products, posterior, offsets, rows, count, begin, end
            )
            value += gained
            if begin < end:
                if len(logs) == 0:
                    logs = _log_tree(log_probs, parent, answer)
                first, last = offsets[begin], offsets[begin + 1]
                value += count[begin] * _in_logs(exact, prior, logs, log_peak, leaves, rows, first, last)
                for q in range(n):
                    in_cell[q] += count[begin] * exact[q]
                for entry in range(first, last):
                    for q in range(n):
                        expected[leaves[rows[entry]], q] += count[begin] * exact[q]
                begin += 1

        for q in range(n):
            in_cell[q] = (in_cell[q] + posterior[q]) / prior[q]
        for j in range(width):
            line, d_line, share, along = weights[row + j], d_weights[row + j], shares[j], 0.0
            for q in range(n):
                d_line[q] += share * in_cell[q]
                along += line[q] * in_cell[q]
            d_mean[k] += leans[j] * along / spacings[-1]
        for q in range(n):
            in_cell[q] = posterior[q] = 0.0
        if end == len(count) or end % FLUSH_EVERY == 0:
            for row in range(len(leaves)):
                node, at = np.uint64(leaves[row]), np.uint64(row * n)
                for q in range(np.uint64(n)):
                    expected[node, q] += tally[at + q]
                    tally[at + q] = 0.0

    # Every row was divided by its peak.
    for row in range(len(leaves)):
        value += uses[row] * log_peak[row]
    d_centre, d_sd, d_x, d_y, d_slope = pull_rows(
        d_weights * weights, weights, centre, first_row, sd, knots, theta
    )
    counts = _fold(expected, parent, answer, len(log_probs))
    return value, counts, d_centre if one_row else d_mean, d_sd, d_x, d_y, d_slope


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", _nrt=False)
def _people(
    table: np.ndarray,
    tally: np.ndarray,
    start: np.ndarray,
    products: np.ndarray,
    posterior: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    count: np.ndarray,
    begin: int,
    end: int,
) -> tuple[float, int]:
    """The inner loop. It returns its log-likelihood and the pattern at which it stopped, untrusted or `end`."""
    n, floor = len(start), spread(PRODUCT_FLOOR)
    value, running = 0.0, 1.0
    for p in range(np.uint64(begin), np.uint64(end)):
        first, last = np.uint64(offsets[p]), np.uint64(offsets[p + np.uint64(1)])
        sums, q = spread(0.0), 0
        # Three vectors at a time keep the multipliers busy, and find each row once.
        while q + 3 * WIDTH <= n:
            x, y, z = load(start, q), load(start, q + WIDTH), load(start, q + 2 * WIDTH)
            for entry in range(first, last):
                at = np.intp(rows[entry]) * n + q
                x = larger(times(x, load(table, at)), floor)
                y = larger(times(y, load(table, at + WIDTH)), floor)
                z = larger(times(z, load(table, at + 2 * WIDTH)), floor)
            store(products, q, x)
            store(products, q + WIDTH, y)
            store(products, q + 2 * WIDTH, z)
            sums, q = add(add(sums, x), add(y, z)), q + 3 * WIDTH
        while q < n:
            x = load(start, q)
            for entry in range(first, last):
                x = larger(times(x, load(table, np.intp(rows[entry]) * n + q)), floor)
            store(products, q, x)
            sums, q = add(sums, x), q + WIDTH
        likelihood = total(sums)
        if not likelihood > TRUSTED:
            return value + np.log(running), np.intp(p)

        if count[p] == 1.0:
            # One logarithm serves many people.
            running *= likelihood * (1.0 / TOP)
            if running < 1e-250:
                value, running = value + np.log(running), 1.0
        else:
            value += count[p] * np.log(likelihood * (1.0 / TOP))
        weight, q = spread(np.float32(count[p]) / likelihood), 0
        while q + 3 * WIDTH <= n:
            x = times(load(products, q), weight)
            y = times(load(products, q + WIDTH), weight)
            z = times(load(products, q + 2 * WIDTH), weight)
            _add_to(posterior, q, x)
            _add_to(posterior, q + WIDTH, y)
            _add_to(posterior, q + 2 * WIDTH, z)
            for entry in range(first, last):
                at = np.intp(rows[entry]) * n + q
                _add_to(tally, at, x)
                _add_to(tally, at + WIDTH, y)
                _add_to(tally, at + 2 * WIDTH, z)
            q += 3 * WIDTH
        while q < n:
            x = times(load(products, q), weight)
            _add_to(posterior, q, x)
            for entry in range(first, last):
                _add_to(tally, np.intp(rows[entry]) * n + q, x)
            q += WIDTH
    return value + np.log(running), end


@njit(cache=True, nogil=True, inline="always")
def _add_to(array: np.ndarray, offset: int, lanes: Any) -> None:
    store(array, offset, add(load(array, offset), lanes))


@njit(cache=True, nogil=True, inline="always")
def _aligned(size: int) -> np.ndarray:
    room = np.zeros(size + WIDTH, np.float32)
    skip = (64 - np.intp(room.ctypes.data) % 64) % 64 // 4
    return room[skip : skip + size]


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _fill(
    table: np.ndarray, log_probs: np.ndarray, parent: np.ndarray, answer: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """Each leaf's likelihood over the nodes, divided by its peak, whose logarithm is returned."""
    n = log_probs.shape[1]
    probs = np.empty(log_probs.shape)
    for k in range(len(probs)):
        for q in range(n):
            probs[k, q] = np.exp(log_probs[k, q])
    tree = np.empty((len(parent), n))
    for q in range(n):
        tree[0, q] = 1.0
    for node in range(1, len(parent)):
        above, step = np.uint64(parent[node]), np.uint64(answer[node])
        for q in range(n):
            tree[node, q] = tree[above, q] * probs[step, q]
    log_peak = np.empty(len(leaves))
    # The bits of positive floats order as integers do, and an integer maximum vectorises.
    bits = tree.view(np.int64)
    for row in range(len(leaves)):
        leaf, at, top = np.uint64(leaves[row]), np.uint64(row * n), 0
        for q in range(n):
            top = max(top, bits[leaf, q])
        peak = max(np.int64(top).view(np.float64), 1e-250)
        log_peak[row] = np.log(peak)
        for q in range(np.uint64(n)):
            table[at + q] = max(tree[leaf, q] / peak, ROW_FLOOR)
    return log_peak


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _log_tree(log_probs: np.ndarray, parent: np.ndarray, answer: np.ndarray) -> np.ndarray:
    logs = np.zeros((len(parent), log_probs.shape[1]))
    for node in range(1, len(parent)):
        for q in range(logs.shape[1]):
            logs[node, q] = logs[parent[node], q] + log_probs[answer[node], q]
    return logs


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _in_logs(
    posterior: np.ndarray,
    prior: np.ndarray,
    logs: np.ndarray,
    log_peak: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    first: int,
    last: int,
) -> float:
    """One person's posterior, and their log-likelihood less their rows' peaks, where nothing underflows."""
    for q in range(len(prior)):
        posterior[q] = np.log(prior[q] + 1e-300)
    peaks = 0.0
    for entry in range(first, last):
        peaks += log_peak[rows[entry]]
        row = logs[leaves[rows[entry]]]
        for q in range(len(prior)):
            posterior[q] += row[q]
    top, mass = -1e300, 0.0
    for q in range(len(prior)):
        top = max(top, posterior[q])
    for q in range(len(prior)):
        posterior[q] = np.exp(posterior[q] - top)
        mass += posterior[q]
    for q in range(len(prior)):
        posterior[q] /= mass
    return top + np.log(mass) - peaks


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _fold(expected: np.ndarray, parent: np.ndarray, answer: np.ndarray, n_answers: int) -> np.ndarray:
    """Expected counts by answer and node, from those by leaf."""
    counts = np.zeros((n_answers, expected.shape[1]))
    for node in range(len(parent) - 1, 0, -1):
        above, step = np.uint64(parent[node]), np.uint64(answer[node])
        for q in range(expected.shape[1]):
            counts[step, q] += expected[node, q]
        if above:
            for q in range(expected.shape[1]):
                expected[above, q] += expected[node, q]
    return counts
