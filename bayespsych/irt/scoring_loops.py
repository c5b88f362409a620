"""The compiled loops of scoring.

They are plain loops, because numba takes longer to compile one ``max()`` or slice assignment than a page of these.
"""

from typing import TYPE_CHECKING

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.irt.population_loops import Packed, log_densities

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SOUND, COARSE, NARROW = 0, 1, 2  # Verdicts on a grid
NEGLIGIBLE = 20.0  # The fall in log density beyond which a node is left out

loop = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, fastmath={"contract"})
# Called only from other loops.
inner = njit(error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True, fastmath={"contract"})


def rows_of(given: "csr_array") -> tuple[np.ndarray, np.ndarray]:
    """`starts` and `rows`, such that person p's rows of a table are ``rows[starts[p]:starts[p + 1]]``."""
    return given.indptr.astype(np.int64), given.indices.astype(np.int64)


@loop
def lord_wingersky(
    chances: np.ndarray, first_row: np.ndarray, gains: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """The probability of each sum of gains ``(sum, column)``, adding one item's rows at a time.

    `most` is the highest sum after each item.
    """
    columns, top = chances.shape[1], 0
    before, after = np.empty((most[-1] + 1, columns)), np.empty((most[-1] + 1, columns))
    _fill(before[0], 1.0)
    for item in range(len(most)):
        for total in range(most[item] + 1):
            _fill(after[total], 0.0)
        for row in range(first_row[item], first_row[item + 1]):
            for total in range(top + 1):
                source, target, chance = before[total], after[total + gains[row]], chances[row]
                for column in range(columns):
                    target[column] += source[column] * chance[column]
        before, after, top = after, before, most[item]
    return before


@loop
def integrate(
    table: np.ndarray,
    central: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    prior: Packed,
    central_prior: Packed,
    cell: np.ndarray,
    nodes: np.ndarray,
    levels: np.ndarray,
    cuts: np.ndarray,
    marginal: bool,
    verdict: np.ndarray,
    found: np.ndarray,
) -> None:
    """Each person's posterior under each draw of the items, on the nodes where it has any mass.

    `table` holds log-probabilities ``(row, node * draw)``, and `central` their mean ``(row, node)``. See
    `rows_of` for person p's rows. Their prior is row ``cell[p]`` of `prior`.

    Fills each person's `verdict` on the grid and, where that is SOUND, `found`: the log marginal likelihood of
    each draw, or the pooled posterior's mean, variance, variance between draws, quantiles at `levels` and
    probabilities below `cuts`.
    """
    people, size, draws = len(cell), len(nodes), prior.mean.shape[1]
    rough, work, density = np.empty(size), np.empty(size * draws), np.empty(size)
    peak, mass, moment = np.empty(draws), np.empty(draws), np.empty(draws)
    for person in range(people):
        own = rows[starts[person] : starts[person + 1]]
        log_densities(rough, central_prior, cell[person], nodes)
        _add_rows(rough, central, own, np.int64(0))
        verdict[person], low, high = _window(rough)
        while verdict[person] == SOUND:
            width = high - low
            log_densities(work, prior, cell[person], nodes[low:high])
            _add_rows(work[: width * draws], table, own, low * draws)
            if _contained(work[: width * draws], peak):
                break
            if width == size:
                verdict[person] = NARROW
            low, high = max(low - width // 4 - 1, 0), min(high + width // 4 + 1, size)
        if verdict[person] != SOUND:
            continue

        width, x = high - low, nodes[low:high]
        _fill(mass, 0.0)
        _fill(moment, 0.0)
        for k in range(width):
            line, node = work[k * draws : (k + 1) * draws], x[k]
            for s in range(draws):
                line[s] = _exp(line[s] - peak[s])
            for s in range(draws):
                mass[s] += line[s]
                moment[s] += line[s] * node
        if marginal:
            for s in range(draws):
                found[person, s] = peak[s] + np.log(mass[s] * (x[1] - x[0]))
            continue
        eap, between, variance = 0.0, 0.0, 0.0
        for s in range(draws):
            moment[s] /= mass[s]
            mass[s] = 1 / (mass[s] * draws)
            eap += moment[s]
        eap /= draws
        for s in range(draws):
            between += (moment[s] - eap) * (moment[s] - eap) / draws
        for k in range(width):
            line, total = work[k * draws : (k + 1) * draws], 0.0
            for s in range(draws):
                total += line[s] * mass[s]
            density[k] = total
            variance += total * (x[k] - eap) * (x[k] - eap)
        found[person, 0], found[person, 1], found[person, 2] = eap, variance, between
        _distribution(density[:width], x, levels, cuts, found[person, 3:])


@loop
def draw_thetas(
    table: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    prior: Packed,
    cell: np.ndarray,
    order: np.ndarray,
    chance: np.ndarray,
    windows: np.ndarray,
) -> np.ndarray:
    """Invert each person's posterior distribution, taking its logarithm as linear between nodes."""
    found, shared, held = np.empty(len(cell)), np.empty(len(nodes)), -1
    work, heights, below = np.empty(len(nodes)), np.empty(len(nodes)), np.empty(len(nodes))
    # People are taken cell by cell, since a learned shape's density costs more than their answers do.
    for person in order:
        if cell[person] != held:
            held = cell[person]
            log_densities(shared, prior, held, nodes)
        own = rows[starts[person] : starts[person + 1]]
        low, width = _near_peak(work, heights, shared, table, own, windows[person], 0.8 * NEGLIGIBLE)
        for k in range(width - 1):
            rise = work[k + 1] - work[k]
            below[k] = (heights[k + 1] - heights[k]) / rise if abs(rise) > 1e-6 else heights[k + 1]
        total = 0.0
        for k in range(width - 1):
            total += below[k]
        left, k = chance[person] * total, 0
        while k < width - 2 and left >= below[k]:
            left, k = left - below[k], k + 1
        share, rise = left / below[k] if left < below[k] else 1.0, work[k + 1] - work[k]
        along = np.log1p(share * np.expm1(rise)) / rise if 1e-6 < abs(rise) < 30 else share
        found[person] = nodes[low + k] + along * (nodes[1] - nodes[0])
    return found


@loop
def add_changes(
    mass: np.ndarray,
    table: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    later_starts: np.ndarray,
    later_rows: np.ndarray,
    own: np.ndarray,
    joint: np.ndarray,
    windows: np.ndarray,
) -> None:
    """Add to `mass` ``(person, lag)`` each person's posterior of the nodes by which they rose, under one table.

    `own` is the log of the prior's factor for each sitting, and `joint` is its factor for each lag.
    """
    size = len(own)
    work, first, second, density = np.empty(size), np.empty(size), np.empty(size), np.empty(2 * size)
    # The prior draws a large change back, into the tails of both sittings.
    fall = 1.4 * NEGLIGIBLE
    for person in range(len(mass)):
        before = rows[starts[person] : starts[person + 1]]
        after = later_rows[later_starts[person] : later_starts[person + 1]]
        low, width = _near_peak(work, first, own, table, before, windows[person, 0], fall)
        later_low, later_width = _near_peak(work, second, own, table, after, windows[person, 1], fall)
        lags, least = width + later_width - 1, size + later_low - low - width
        _fill(density[:lags], 0.0)
        for j in range(width):
            height, line = first[width - 1 - j], density[j:]
            for k in range(later_width):
                line[k] += height * second[k]
        total, prior, line = 0.0, joint[least:], mass[person, least:]
        for k in range(lags):
            density[k] *= prior[k]
            total += density[k]
        for k in range(lags):
            line[k] += density[k] / total


@inner
def _near_peak(
    logs: np.ndarray,
    heights: np.ndarray,
    prior: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray,
    window: np.ndarray,
    fall: float,
) -> tuple[int, int]:
    """One posterior's `logs` and `heights` over its peak's, on a stretch of nodes: its first, and their number.

    The stretch is the `window` that an earlier draw left, if the log density has dropped by `fall` at its ends.
    Otherwise every node is tried, and the window is set anew with room to spare.
    """
    low, high, size, peak = window[0], window[1], len(prior), 0.0
    while True:
        line, own = logs[: high - low], prior[low:]
        for k in range(len(line)):
            line[k] = own[k]
        _add_rows(line, table, rows, low)
        peak = _highest(line)
        if (low == 0 or line[0] < peak - fall) and (high == size or line[-1] < peak - fall):
            break
        low, high = 0, size
    if high - low == size:
        low, high = _above(logs, peak - 1.5 * fall)
        window[0], window[1] = low, high
        for k in range(high - low):
            logs[k] = logs[low + k]
    for k in range(high - low):
        heights[k] = _exp(logs[k] - peak)
    return low, high - low


@inner
def _fill(values: np.ndarray, value: float) -> None:
    for k in range(len(values)):
        values[k] = value


@inner
def _highest(values: np.ndarray) -> float:
    peak = values[0]
    for k in range(len(values)):
        peak = values[k] if values[k] > peak else peak
    return peak


@inner
def _above(values: np.ndarray, level: float) -> tuple[int, int]:
    """The ends of the slice that holds all values above `level`, and one more on each side."""
    low, high = 0, len(values) - 1
    while low + 1 < high and values[low + 1] < level:
        low += 1
    while high - 1 > low and values[high - 1] < level:
        high -= 1
    return low, high + 1


@inner
def _add_rows(total: np.ndarray, table: np.ndarray, rows: np.ndarray, offset: int) -> None:
    """Add a stretch of some rows to `total`, four at a time, which saves three stores in four."""
    end, whole = offset + len(total), len(rows) // 4 * 4
    for j in range(0, whole, 4):
        p, q = table[rows[j], offset:end], table[rows[j + 1], offset:end]
        r, s = table[rows[j + 2], offset:end], table[rows[j + 3], offset:end]
        for k in range(len(total)):
            total[k] += (p[k] + q[k]) + (r[k] + s[k])
    for j in range(whole, len(rows)):
        p = table[rows[j], offset:end]
        for k in range(len(total)):
            total[k] += p[k]


@inner
def _window(log_density: np.ndarray) -> tuple[int, int, int]:
    """Whether the grid can carry this density, and the nodes that matter."""
    peak = _highest(log_density)
    if log_density[0] > peak - NEGLIGIBLE or log_density[-1] > peak - NEGLIGIBLE:
        return NARROW, 0, 0
    low, high = _above(log_density, peak - NEGLIGIBLE)
    for k in range(low + 1, high - 1):
        # A second difference of -1 is a spacing of one SD, where the trapezoid rule is good to 1e-8.
        bend = log_density[k - 1] - 2 * log_density[k] + log_density[k + 1]
        if bend < -1 and log_density[k] > peak - NEGLIGIBLE / 2:
            return COARSE, 0, 0
    return SOUND, low, high


@inner
def _contained(log_density: np.ndarray, peak: np.ndarray) -> bool:
    """Find each draw's peak along ``(node * draw)``, and whether every draw has died away at both ends."""
    draws = len(peak)
    _fill(peak, -1e300)
    for k in range(len(log_density) // draws):
        line = log_density[k * draws :]
        for s in range(draws):
            peak[s] = line[s] if line[s] > peak[s] else peak[s]
    for s in range(draws):
        level = peak[s] - 0.7 * NEGLIGIBLE
        if log_density[s] >= level or log_density[s - draws] >= level:
            return False
    return True


@inner
def _exp(x: float) -> float:
    """``exp(x)`` for x <= 0, within 2e-14. Unlike the library's, it compiles to vector instructions."""
    y = (x if x > -40.0 else -40.0) / 64
    tail = 1 / 120 + y * (1 / 720 + y * (1 / 5040 + y * (1 / 40320 + y / 362880)))
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * tail))))
    for _ in range(6):
        y *= y
    return y


@inner
def _distribution(
    density: np.ndarray, x: np.ndarray, levels: np.ndarray, cuts: np.ndarray, found: np.ndarray
) -> None:
    """Quantiles and then probabilities, from a cubic through the log density, which is exact for a normal."""
    logs, below, spacing = np.empty(len(x)), np.empty(len(x)), x[1] - x[0]
    for k in range(len(x)):
        logs[k] = np.log(density[k])
    below[0] = 0.0
    for k in range(len(x) - 1):
        below[k + 1] = below[k] + (density[k] + 4 * _between(logs, k, 0.5) + density[k + 1]) / 6
    for j in range(len(levels)):
        target, k = levels[j] * below[-1], 0
        while k < len(x) - 2 and below[k + 1] < target:
            k += 1
        t = (target - below[k]) / (below[k + 1] - below[k])
        for _ in range(3):
            height = _between(logs, k, t)
            area = t * (density[k] + 4 * _between(logs, k, t / 2) + height) / 6
            t = min(max(t - (below[k] + area - target) / height, 0.0), 1.0)
        found[j] = x[k] + t * spacing
    for j in range(len(cuts)):
        position = min(max((cuts[j] - x[0]) / spacing, 0.0), len(x) - 1.0)
        k = min(int(position), len(x) - 2)
        t = position - k
        area = t * (density[k] + 4 * _between(logs, k, t / 2) + _between(logs, k, t)) / 6
        found[len(levels) + j] = min((below[k] + area) / below[-1], 1.0)


@inner
def _between(logs: np.ndarray, k: int, t: float) -> float:
    """The density a fraction `t` of the way from node k to the next."""
    first = min(max(k - 1, 0), len(logs) - 4)
    u = t + k - first
    p, q, r, s = logs[first], logs[first + 1], logs[first + 2], logs[first + 3]
    return np.exp(p + u * (q - p + (u - 1) / 2 * (r - 2 * q + p + (u - 2) / 3 * (s - 3 * r + 3 * q - p))))
