"""The marginal log-likelihood of families whose weighted sum score is sufficient for theta.

Among people who saw the same items and have the same prior SD (a *form*),

    log p(answers) = sum(intercepts passed) + h(sum(a k) + mean / sd^2) - mean^2 / (2 sd^2)

for one smooth function h. It is tabulated with its derivative at evenly spaced knots and interpolated by
a cubic. The gradient is that of the interpolation itself, so the two agree exactly.
"""

import numpy as np

from bayespsych.engine.backend.compile_cache import njit

FAST = {"reassoc", "contract", "nsz", "arcp"}
# Only a wild point in warm-up needs more, and it is rejected.
MOST_KNOTS = 50_000


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def sufficient_statistic(
    a: np.ndarray,
    intercept: np.ndarray,
    mean: np.ndarray,
    sd: np.ndarray,
    theta: np.ndarray,
    knot_spacing: np.ndarray,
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
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The value, and its gradients in `a` (item,), `intercept` (step,), `mean` (cell,) and `sd` (group,).

    `passed` counts the people who got past each step. Form f has the patterns from ``form_patterns[f]`` to
    ``form_patterns[f + 1]``, and the items marked in ``form_items[f]``. The rest are from `Patterns`.
    """
    n, delta = len(theta), knot_spacing[0]
    d_a, d_intercept, d_mean, d_sd = np.zeros(len(a)), passed.copy(), np.zeros(len(mean)), np.zeros(len(sd))
    value = 0.0
    for step in range(len(passed)):
        value += passed[step] * intercept[step]
    log_norm, at_least = _item_curves(a, intercept, theta, first_step)
    score, d_score = np.zeros(len(parent)), np.zeros(len(parent))
    for node in range(1, len(parent)):
        score[node] = score[parent[node]] + a[node_item[node]] * node_category[node] / delta
    taking = np.zeros((len(a), n))
    base, position = np.empty(n), np.empty(len(count))

    for form in range(len(form_group)):
        sigma = sd[form_group[form]]
        begin, end = np.uint64(form_patterns[form]), np.uint64(form_patterns[form + 1])
        to_knots = 1.0 / (sigma * sigma * delta)
        one_cell = cell[begin] == cell[end - np.uint64(1)]
        low, high = 1e300, -1e300
        for p in range(begin, end):
            s = mean[cell[p]] * to_knots
            for entry in range(np.uint64(offsets[p]), np.uint64(offsets[p + np.uint64(1)])):
                s += score[nodes[entry]]
            position[p] = s
            low, high = min(low, s), max(high, s)
        if not (high - low < MOST_KNOTS and abs(low) < 1e9):
            return -np.inf, d_a, d_intercept, d_mean, d_sd
        origin = np.floor(low)

        mass = spread = 0.0
        for q in range(n):
            base[q] = -0.5 * (theta[q] / sigma) ** 2
            mass += np.exp(base[q])
            spread += np.exp(base[q]) * theta[q] ** 2
        for item in range(len(a)):
            if form_items[form, item]:
                for q in range(n):
                    base[q] -= log_norm[item, q]
        h, slope, posterior = _tabulate(base, theta, origin, delta, int(high - origin) + 2)

        # Each interval's cubic in powers of t, and the people's sums of those powers.
        cubic, powers = np.empty((len(h) - 1, 4)), np.zeros((len(h) - 1, 4))
        for m in range(len(cubic)):
            rise, left, right = h[m + 1] - h[m], delta * slope[m], delta * slope[m + 1]
            cubic[m, 0], cubic[m, 1] = h[m], left
            cubic[m, 2], cubic[m, 3] = 3 * rise - 2 * left - right, left + right - 2 * rise
        people = pull = 0.0
        for p in range(begin, end):
            t, weight = position[p] - origin, count[p]
            m = min(np.uint64(t), np.uint64(len(cubic) - 1))
            t -= m
            powers[m, 0] += weight
            powers[m, 1] += weight * t
            powers[m, 2] += weight * t * t
            powers[m, 3] += weight * t * t * t
            rate = weight * (cubic[m, 1] + t * (2 * cubic[m, 2] + 3 * t * cubic[m, 3]))
            for entry in range(np.uint64(offsets[p]), np.uint64(offsets[p + np.uint64(1)])):
                d_score[nodes[entry]] += rate
            people += weight
            pull += rate
            last = p + np.uint64(1) == end
            if last or not (one_cell or cell[p + np.uint64(1)] == cell[p]):
                mu = mean[cell[p]]
                value -= people * (0.5 * (mu / sigma) ** 2 + np.log(mass))
                d_mean[cell[p]] += pull * to_knots - people * mu / sigma**2
                d_sd[form_group[form]] += people * (mu**2 - spread / mass) / sigma**3
                d_sd[form_group[form]] -= 2 * pull * mu * to_knots / sigma
                people = pull = 0.0

        d_base = np.zeros(n)
        d_h_above = d_slope_above = 0.0
        for m in range(len(h)):
            d_h, d_slope = d_h_above, d_slope_above
            if m < len(cubic):
                s0, s1, s2, s3 = powers[m, 0], powers[m, 1], powers[m, 2], powers[m, 3]
                value += cubic[m, 0] * s0 + cubic[m, 1] * s1 + cubic[m, 2] * s2 + cubic[m, 3] * s3
                d_h_above, d_slope_above = 3 * s2 - 2 * s3, delta * (s3 - s2)
                d_h += s0 - d_h_above
                d_slope += delta * (s1 - 2 * s2 + s3)
            d_h -= d_slope * slope[m]
            row = posterior[m]
            for q in range(n):
                d_base[q] += row[q] * (d_h + d_slope * theta[q])
        for q in range(n):
            d_sd[form_group[form]] += d_base[q] * theta[q] ** 2 / sigma**3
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
    return value, d_a, d_intercept, d_mean, d_sd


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
    base: np.ndarray, theta: np.ndarray, origin: float, delta: float, n_knots: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each knot s: ``h = log(sum(exp(base + s theta)))``, its derivative, and the terms' shares."""
    n = len(theta)
    h, slope, posterior = np.empty(n_knots), np.empty(n_knots), np.empty((n_knots, n))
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
    return h, slope, posterior
