"""The marginal log-likelihood of families whose weighted sum score is sufficient for theta.

Among people who saw the same items (a *form*) and have one row of the population's weights,

    log p(answers) = sum(intercepts passed) + h(sum(a k))

for one smooth function h. It is tabulated with its derivative at evenly spaced knots and interpolated by
a cubic. The gradient is that of the interpolation itself, so the two agree exactly. A normal group needs
one row for any number of means, since a mean only adds mean / sd^2 to the sum and takes off mean^2 / (2 sd^2).
"""

from typing import Any

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.self_contained import SelfContained
from bayespsych.irt.model.kernels.prior_rows import FAST, blend, lay_rows, pull_rows, weigh_rows

# Only a wild point in warm-up needs more, over all of a form's rows, and it is rejected.
MOST_KNOTS = 50_000


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", pipeline_class=SelfContained)
def sufficient_statistic(
    a: np.ndarray,
    intercept: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray,
    knot_x: np.ndarray,
    knot_y: np.ndarray,
    knot_slope: np.ndarray,
    theta: np.ndarray,
    spacings: np.ndarray,
    first_step: np.ndarray,
    passed: np.ndarray,
    parent: np.ndarray,
    node_item: np.ndarray,
    node_category: np.ndarray,
    offsets: np.ndarray,
    nodes: np.ndarray,
    count: np.ndarray,
    cell: np.ndarray,
    form_patterns: np.ndarray,
    form_items: np.ndarray,
    form_group: np.ndarray,
    group: np.ndarray,
) -> tuple[Any, ...]:
    """The value, and its gradients in `a`, `intercept`, `mean` (cell,), `sd` (group,) and the knots.

    `spacings` are those of h and of the population's rows. `passed` counts the people who got past each step.
    Form f has the patterns from ``form_patterns[f]`` to ``form_patterns[f + 1]``, and the items marked in
    ``form_items[f]``. The rest are from `Patterns`.
    """
    n, delta, knots = len(theta), spacings[0], (knot_x, knot_y, knot_slope)
    d_a, d_intercept, d_mean = np.zeros(len(a)), passed.copy(), np.zeros(len(mean))
    rejected = -np.inf, d_a, d_intercept, d_mean, 0 * sd, 0 * knot_x, 0 * knot_x, 0 * knot_x
    one_cell = len(mean) == len(sd)
    tilted, blended = not (one_cell or knot_x.size), knot_x.size and not one_cell
    centre, first_row, place = lay_rows(0 * sd if tilted else mean, group, len(sd), spacings[1])
    if not len(centre):
        return rejected
    weights, log_weights = weigh_rows(centre, first_row, sd, knots, theta)
    value = 0.0
    for step in range(len(passed)):
        value += passed[step] * intercept[step]
    log_norm, at_least = _item_curves(a, intercept, theta, first_step)
    score, d_score = np.zeros(len(parent)), np.zeros(len(parent))
    for node in range(1, len(parent)):
        score[node] = score[parent[node]] + a[node_item[node]] * node_category[node] / delta
    taking, counts, d_tilt = np.zeros((len(a), n)), np.zeros(weights.shape), np.zeros(len(sd))
    base, position = np.empty(n), np.empty(len(count))

    for form, g in enumerate(form_group):
        begin, end = np.uint64(form_patterns[form]), np.uint64(form_patterns[form + 1])
        sigma, first, n_rows = sd[g], first_row[g], first_row[g + 1] - first_row[g]
        to_knots = 1.0 / (sigma * sigma * delta) if tilted else 0.0
        low, high = 1e300, -1e300
        for p in range(begin, end):
            s = mean[cell[p]] * to_knots
            for entry in range(np.uint64(offsets[p]), np.uint64(offsets[p + np.uint64(1)])):
                s += score[nodes[entry]]
            position[p] = s
            low, high = min(low, s), max(high, s)
        if not ((high - low) * n_rows < MOST_KNOTS and abs(low) < 1e9):
            return rejected
        origin = np.floor(low)
        size = int(high - origin) + 1

        base[:] = 0.0
        for item in range(len(a)):
            if form_items[form, item]:
                for q in range(n):
                    base[q] -= log_norm[item, q]
        # Each interval's cubic in powers of t, and the people's sums of those powers.
        cubic, powers = np.empty((n_rows * size, 4)), np.zeros((n_rows * size, 4))
        slope, posterior = np.empty((n_rows, size + 1)), np.empty((n_rows, size + 1, n))
        for row in range(n_rows):
            h = _tabulate(base + log_weights[first + row], theta, origin, delta, slope[row], posterior[row])
            for m in range(size):
                rise, left, right = h[m + 1] - h[m], delta * slope[row, m], delta * slope[row, m + 1]
                at = row * size + m
                cubic[at, 0], cubic[at, 1] = h[m], left
                cubic[at, 2], cubic[at, 3] = 3 * rise - 2 * left - right, left + right - 2 * rise

        for p in range(begin, end):
            t, weight, k = position[p] - origin, count[p], cell[p]
            m = min(np.int64(t), size - 1)
            t -= m
            if blended:
                row, shares, leans = blend(place[k])
                rate = 0.0
                for j in range(4):
                    at = np.uint64((row - first + j) * size + m)
                    rate += _tally(cubic, powers, at, t, weight * shares[j])
                    height = cubic[at, 0] + t * (cubic[at, 1] + t * (cubic[at, 2] + t * cubic[at, 3]))
                    d_mean[k] += weight * leans[j] * height / spacings[1]
            else:
                rate = _tally(cubic, powers, np.uint64(m), t, weight)
            if tilted:
                lean = mean[k] * to_knots * delta
                value -= 0.5 * weight * mean[k] * lean
                d_mean[k] += rate * to_knots - weight * lean
                d_tilt[g] += lean * (weight * mean[k] - 2 * rate / delta) / sigma
            for entry in range(np.uint64(offsets[p]), np.uint64(offsets[p + np.uint64(1)])):
                d_score[nodes[entry]] += rate

        d_base = np.zeros(n)
        for row in range(n_rows):
            own = slice(row * size, (row + 1) * size)
            base[:] = 0.0
            value += _untabulate(base, cubic[own], powers[own], slope[row], posterior[row], theta, delta)
            for q in range(n):
                counts[first + row, q] += base[q]
                d_base[q] += base[q]
        for item in range(len(a)):
            if form_items[form, item]:
                for q in range(n):
                    taking[item, q] += d_base[q]

    for node in range(len(parent) - 1, 0, -1):
        d_score[parent[node]] += d_score[node]
        d_a[node_item[node]] += d_score[node] * node_category[node] / delta
    for item in range(len(a)):
        for step in range(first_step[item], first_step[item + 1]):
            expected = moment = 0.0
            for q in range(n):
                expected += taking[item, q] * at_least[step, q]
                moment += taking[item, q] * at_least[step, q] * theta[q]
            d_intercept[step] -= expected
            d_a[item] -= moment
    d_centre, d_sd, d_x, d_y, d_slope = pull_rows(counts, weights, centre, first_row, sd, knots, theta)
    return value, d_a, d_intercept, d_centre if one_cell else d_mean, d_sd + d_tilt, d_x, d_y, d_slope


@njit(cache=True, nogil=True, inline="always")
def _tally(cubic: np.ndarray, powers: np.ndarray, at: Any, t: float, weight: float) -> float:
    """Count people at `t` in one interval, and give the slope of their log-likelihood there."""
    powers[at, 0] += weight
    powers[at, 1] += weight * t
    powers[at, 2] += weight * t * t
    powers[at, 3] += weight * t * t * t
    return weight * (cubic[at, 1] + t * (2 * cubic[at, 2] + 3 * t * cubic[at, 3]))


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _untabulate(
    counts: np.ndarray,
    cubic: np.ndarray,
    powers: np.ndarray,
    slope: np.ndarray,
    posterior: np.ndarray,
    theta: np.ndarray,
    delta: float,
) -> float:
    """The people's sum of h. It adds those expected at each node to `counts`."""
    value = d_h_above = d_slope_above = 0.0
    for m in range(len(slope)):
        d_h, d_slope = d_h_above, d_slope_above
        if m < len(cubic):
            s0, s1, s2, s3 = powers[m, 0], powers[m, 1], powers[m, 2], powers[m, 3]
            value += cubic[m, 0] * s0 + cubic[m, 1] * s1 + cubic[m, 2] * s2 + cubic[m, 3] * s3
            d_h_above, d_slope_above = 3 * s2 - 2 * s3, delta * (s3 - s2)
            d_h += s0 - d_h_above
            d_slope += delta * (s1 - 2 * s2 + s3)
        d_h -= d_slope * slope[m]
        row = posterior[m]
        for q in range(len(theta)):
            counts[q] += row[q] * (d_h + d_slope * theta[q])
    return value


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _item_curves(
    a: np.ndarray, intercept: np.ndarray, theta: np.ndarray, first_step: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's log normaliser, and each step's probability of being passed, over the nodes."""
    n = len(theta)
    log_norm, at_least = np.empty((len(a), n)), np.empty((len(intercept), n))
    for item in range(len(a)):
        first, last = first_step[item], first_step[item + 1]
        lowest = a[item] * theta[0] + intercept[first]
        if last - first == 1 and abs(lowest) + abs(a[item]) * (theta[-1] - theta[0]) < 600:
            # On an even grid a binary item's odds are a geometric series.
            odds, ratio = np.exp(lowest), np.exp(a[item] * (theta[1] - theta[0]))
            for q in range(n):
                log_norm[item, q] = np.log(1.0 + odds)
                at_least[first, q] = odds / (1.0 + odds)
                odds *= ratio
            continue
        for q in range(n):
            logit = top = tail = 0.0
            for step in range(first, last):
                logit += a[item] * theta[q] + intercept[step]
                at_least[step, q] = logit
                top = max(top, logit)
            for step in range(last - 1, first - 1, -1):
                tail += np.exp(at_least[step, q] - top)
                at_least[step, q] = tail
            norm = tail + np.exp(-top)
            log_norm[item, q] = top + np.log(norm)
            for step in range(first, last):
                at_least[step, q] /= norm
    return log_norm, at_least


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _tabulate(
    base: np.ndarray, theta: np.ndarray, origin: float, delta: float, slope: np.ndarray, posterior: np.ndarray
) -> np.ndarray:
    """``h = log(sum(exp(base + s theta)))`` at each knot s. It fills in h's `slope` and the terms' shares."""
    n_knots, n = posterior.shape
    h = np.empty(n_knots)
    growth, terms = np.empty(n), np.empty(n)
    for q in range(n):
        growth[q] = np.exp(delta * theta[q])
    # From knot to knot each term grows by a fixed factor. It is worked out afresh before it could overflow,
    # and before a term that had underflowed could matter.
    afresh = max(int(300.0 / (delta * (theta[-1] - theta[0]))), 1)
    top = 0.0
    for m in range(n_knots):
        if m % afresh == 0:
            top = -1e300
            for q in range(n):
                terms[q] = base[q] + (origin + m) * delta * theta[q]
                top = max(top, terms[q])
            for q in range(n):
                terms[q] = np.exp(max(terms[q] - top, -400.0))
        mass = moment = 0.0
        for q in range(n):
            mass += terms[q]
            moment += terms[q] * theta[q]
        h[m], slope[m] = top + np.log(mass), moment / mass
        row = posterior[m]
        for q in range(n):
            row[q] = terms[q] / mass
            terms[q] *= growth[q]
    return h
