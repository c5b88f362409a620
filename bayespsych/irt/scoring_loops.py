"""The compiled loops of scoring."""

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.irt.population_loops import Packed, log_densities

SOUND, COARSE, NARROW = 0, 1, 2  # Verdicts on a grid
NEGLIGIBLE = 20.0  # The fall in log density beyond which a node is left out


@njit(cache=True, nogil=True)
def lord_wingersky(chances: np.ndarray, first_row: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The probability of each sum of gains ``(sum, column)``, adding one item's rows at a time."""
    most = 0
    for item in range(len(first_row) - 1):
        most += gains[first_row[item] : first_row[item + 1]].max()
    columns = chances.shape[1]
    before, after = np.ones((most + 1, columns)), np.zeros((most + 1, columns))
    top = 0
    for item in range(len(first_row) - 1):
        reach = top + gains[first_row[item] : first_row[item + 1]].max()
        after[: reach + 1] = 0.0
        for row in range(first_row[item], first_row[item + 1]):
            for total in range(top + 1):
                source, target, chance = before[total], after[total + gains[row]], chances[row]
                for column in range(columns):
                    target[column] += source[column] * chance[column]
        before, after, top = after, before, reach
    return before


@njit(cache=True, nogil=True, fastmath={"contract"})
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
) -> tuple[np.ndarray, np.ndarray]:
    """Each person's posterior under each draw of the items, on the nodes where it has any mass.

    `table` holds log-probabilities ``(row, node * draw)``, and `central` their mean ``(row, node)``. Person
    p's rows are ``rows[starts[p]:starts[p + 1]]``, and their prior is row ``cell[p]`` of `prior`.

    Returns each person's verdict on the grid and, where that is SOUND, either the log marginal likelihood of
    each draw, or the pooled posterior's mean, variance, variance between draws, quantiles at `levels` and
    probabilities below `cuts`.
    """
    people, size, draws = len(cell), len(nodes), prior.mean.shape[1]
    verdict = np.zeros(people, np.int8)
    found = np.zeros((people, draws if marginal else 3 + len(levels) + len(cuts)))
    rough, work, density = np.empty(size), np.empty(size * draws), np.empty(size)
    peak, mass, moment = np.empty(draws), np.empty(draws), np.empty(draws)
    for person in range(people):
        own = rows[starts[person] : starts[person + 1]]
        log_densities(rough, central_prior, cell[person], nodes)
        _add_rows(rough, central, own, 0)
        verdict[person], low, high = _window(rough)
        while verdict[person] == SOUND:
            width = high - low
            log_densities(work, prior, cell[person], nodes[low:high])
            _add_rows(work[: width * draws], table, own, low * draws)
            if _contained(work[: width * draws].reshape(width, draws), peak):
                break
            if width == size:
                verdict[person] = NARROW
            low, high = max(low - width // 4 - 1, 0), min(high + width // 4 + 1, size)
        if verdict[person] != SOUND:
            continue

        width, x = high - low, nodes[low:high]
        weights = work[: width * draws].reshape(width, draws)
        mass[:], moment[:] = 0.0, 0.0
        for k in range(width):
            line, node = weights[k], x[k]
            for s in range(draws):
                line[s] = _exp(line[s] - peak[s])
            for s in range(draws):
                mass[s] += line[s]
                moment[s] += line[s] * node
        if marginal:
            for s in range(draws):
                found[person, s] = peak[s] + np.log(mass[s] * (x[1] - x[0]))
            continue
        for s in range(draws):
            moment[s] /= mass[s]
            mass[s] = 1 / (mass[s] * draws)
        eap, variance = moment.mean(), 0.0
        for k in range(width):
            line, total = weights[k], 0.0
            for s in range(draws):
                total += line[s] * mass[s]
            density[k] = total
            variance += total * (x[k] - eap) ** 2
        found[person, 0], found[person, 1], found[person, 2] = eap, variance, moment.var()
        _distribution(density[:width], x, levels, cuts, found[person, 3:])
    return verdict, found


@njit(cache=True, nogil=True)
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


@njit(cache=True, nogil=True)
def _window(log_density: np.ndarray) -> tuple[int, int, int]:
    """Whether the grid can carry this density, and the nodes that matter."""
    peak, low, high = log_density.max(), 0, len(log_density) - 1
    if max(log_density[low], log_density[high]) > peak - NEGLIGIBLE:
        return NARROW, 0, 0
    while log_density[low + 1] < peak - NEGLIGIBLE:
        low += 1
    while log_density[high - 1] < peak - NEGLIGIBLE:
        high -= 1
    for k in range(low + 1, high):
        # A second difference of -1 is a spacing of one SD, where the trapezoid rule is good to 1e-8.
        bend = log_density[k - 1] - 2 * log_density[k] + log_density[k + 1]
        if bend < -1 and log_density[k] > peak - NEGLIGIBLE / 2:
            return COARSE, 0, 0
    return SOUND, low, high + 1


@njit(cache=True, nogil=True)
def _contained(log_density: np.ndarray, peak: np.ndarray) -> bool:
    """Find each draw's peak, and whether every draw has died away at both ends."""
    peak[:] = -1e300
    for line in log_density:
        for s in range(len(peak)):
            peak[s] = line[s] if line[s] > peak[s] else peak[s]
    edge = -np.inf
    for s in range(len(peak)):
        edge = max(edge, max(log_density[0, s], log_density[-1, s]) - peak[s])
    return edge < -0.7 * NEGLIGIBLE


@njit(cache=True, nogil=True, inline="always")
def _exp(x: float) -> float:
    """``exp(x)`` for x <= 0, within 2e-14. Unlike the library's, it compiles to vector instructions."""
    y = (x if x > -40.0 else -40.0) / 64
    tail = 1 / 120 + y * (1 / 720 + y * (1 / 5040 + y * (1 / 40320 + y / 362880)))
    y = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * tail))))
    for _ in range(6):
        y *= y
    return y


@njit(cache=True, nogil=True)
def _distribution(
    density: np.ndarray, x: np.ndarray, levels: np.ndarray, cuts: np.ndarray, found: np.ndarray
) -> None:
    """Quantiles and then probabilities, from a cubic through the log density, which is exact for a normal."""
    logs, below, spacing = np.log(density), np.zeros(len(x)), x[1] - x[0]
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


@njit(cache=True, nogil=True)
def _between(logs: np.ndarray, k: int, t: float) -> float:
    """The density a fraction `t` of the way from node k to the next."""
    first = min(max(k - 1, 0), len(logs) - 4)
    u = t + k - first
    p, q, r, s = logs[first], logs[first + 1], logs[first + 2], logs[first + 3]
    return np.exp(p + u * (q - p + (u - 1) / 2 * (r - 2 * q + p + (u - 2) / 3 * (s - 3 * r + 3 * q - p))))
