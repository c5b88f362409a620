"""The compiled integrals over correlated traits, each item on one.

A person's likelihood is a product of one curve for each trait. Expectation propagation (Minka, 2001) puts a normal
factor, or site, in the place of each, chosen in turn so that the trait's mean and variance are those that the true
curve gives. That takes only sums over one trait at a time. Where it settles, the gradient of its log-likelihood is
that of each curve under its own trait's posterior.
"""

from typing import Any

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.exponential import exponential
from bayespsych.engine.backend.lanes import WIDTH, add, larger, load, spread, store, times
from bayespsych.engine.backend.self_contained import SelfContained

FAST = {"reassoc", "contract", "arcp", "nsz"}
# People go side by side, this many at a time.
ABREAST = 4 * WIDTH
# The rows of a trait's float32 workspace: three that describe the normal, and four results.
CENTRE, SLOPE, BEND, PEAK, MASS, FIRST, SECOND = range(7)


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", pipeline_class=SelfContained)
def propagate(
    log_probs: np.ndarray,
    mean: np.ndarray,
    covariance: np.ndarray,
    theta: np.ndarray,
    sweeps: np.ndarray,
    starts: np.ndarray,
    answers: np.ndarray,
    taken: np.ndarray,
    count: np.ndarray,
    cell: np.ndarray,
    kept: np.ndarray,
    marginals: np.ndarray,
) -> tuple[Any, ...]:
    """The log-likelihood, and its gradients in `log_probs` (row, node) and in each cell's `mean` and `covariance`.

    The data are those of `TraitAnswers`, with each person's `count` and `cell`. Unless they have no rows, `kept` gets
    each person's log-likelihood, posterior mean and covariance, and `marginals` (person, trait, node) is filled.
    """
    n, traits, spacing = len(theta), mean.shape[1], theta[1] - theta[0]
    curves, tally = summed(log_probs, starts, answers), np.zeros((len(starts) - 1, n), np.float32)
    logs, tilted = np.empty((traits, n, ABREAST), np.float32), np.empty((traits, n, ABREAST), np.float32)
    work, masses = np.empty((7, ABREAST), np.float32), np.empty((traits, ABREAST))
    m, v = np.empty((traits, ABREAST)), np.empty((traits, traits, ABREAST))
    # A site is exp(shift theta - precision theta^2 / 2).
    shift, precision, column = np.empty(m.shape), np.empty(m.shape), np.empty(m.shape)
    exponent, factor, move, shrink = (
        np.empty(ABREAST),
        np.empty(ABREAST),
        np.empty(ABREAST),
        np.empty(ABREAST),
    )
    value, d_mean, d_covariance = 0.0, np.zeros(mean.shape), np.zeros(covariance.shape)

    for begin in range(0, len(count), ABREAST):
        for b in range(ABREAST):
            p = min(begin + b, len(count) - 1)
            exponent[b], factor[b] = traits * np.log(spacing / np.sqrt(2 * np.pi)), 1.0
            for k in range(traits):
                m[k, b], shift[k, b], precision[k, b] = mean[cell[p], k], 0.0, 0.0
                for j in range(traits):
                    v[k, j, b] = covariance[cell[p], k, j]
                pattern = np.uint64(taken[p, k])
                for q in range(n):
                    logs[k, q, b] = curves[pattern, q]

        for sweep in range(sweeps[0]):
            for k in range(traits):
                for b in range(ABREAST):
                    work[CENTRE, b] = -m[k, b]
                    work[SLOPE, b] = precision[k, b] * m[k, b] - shift[k, b]
                    work[BEND, b] = (precision[k, b] - 1 / v[k, k, b]) / 2
                _tilt(logs, tilted, k, theta, work)
                for b in range(ABREAST):
                    old, before, masses[k, b] = m[k, b], 1 / v[k, k, b], work[MASS, b]
                    step = work[FIRST, b] / masses[k, b]
                    variance = max(work[SECOND, b] / masses[k, b] - step**2, spacing**2 / 50)
                    new, after = old + step, 1 / variance
                    if sweep < sweeps[0] - 1:
                        exponent[b] += (new**2 * after - old**2 * before) / 2
                        factor[b] *= variance * before
                    else:
                        exponent[b] += work[PEAK, b] + old * (precision[k, b] * old / 2 - shift[k, b])
                        factor[b] *= masses[k, b] ** 2 * before
                    shift[k, b] += new * after - old * before
                    precision[k, b] += after - before
                    move[b], shrink[b] = step * before, (variance * before - 1) * before
                for i in range(traits):
                    for b in range(ABREAST):
                        column[i, b] = v[k, i, b]
                for i in range(traits):
                    for b in range(ABREAST):
                        m[i, b] += move[b] * column[i, b]
                    for j in range(traits):
                        for b in range(ABREAST):
                            v[i, j, b] += shrink[b] * column[i, b] * column[j, b]

        for b in range(min(ABREAST, len(count) - begin)):
            p, own = begin + b, exponent[b] + np.log(factor[b]) / 2
            value += count[p] * own
            for k in range(traits):
                pull = shift[k, b] - precision[k, b] * m[k, b]
                d_mean[cell[p], k] += count[p] * pull
                d_covariance[cell[p], k, k] -= count[p] * precision[k, b] / 2
                for j in range(traits):
                    both = pull * (shift[j, b] - precision[j, b] * m[j, b])
                    both += precision[k, b] * v[k, j, b] * precision[j, b]
                    d_covariance[cell[p], k, j] += count[p] * both / 2
                pattern, weight = np.uint64(taken[p, k]), np.float32(count[p] / masses[k, b])
                for q in range(n):
                    tally[pattern, q] += weight * tilted[k, q, b]
                if len(kept):
                    kept[p, 0], kept[p, 1 + k] = own, m[k, b]
                    for j in range(traits):
                        kept[p, 1 + traits * (k + 1) + j] = v[k, j, b]
                    for q in range(n):
                        marginals[p, k, q] = tilted[k, q, b] / masses[k, b]

    counts = np.zeros(log_probs.shape)
    for each in range(len(tally)):
        for entry in range(starts[each], starts[each + 1]):
            row = np.uint64(answers[entry])
            for q in range(n):
                counts[row, q] += tally[each, q]
    return value, counts, d_mean, d_covariance


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def summed(log_probs: np.ndarray, starts: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Each pattern's log-likelihood over the nodes."""
    n = log_probs.shape[1]
    table, curves = log_probs.astype(np.float32), np.empty((len(starts) - 1, n), np.float32)
    for pattern in range(len(curves)):
        for q in range(0, n, WIDTH):
            x = spread(0.0)
            for entry in range(starts[pattern], starts[pattern + 1]):
                x = add(x, load(table, answers[entry] * n + q))
            store(curves, pattern * n + q, x)
    return curves


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy", _nrt=False)
def _tilt(logs: np.ndarray, tilted: np.ndarray, k: int, theta: np.ndarray, work: np.ndarray) -> None:
    """Trait k's curve times a normal, over its peak; and the sums of that and of its moments about the centre."""
    for b in range(0, ABREAST, WIDTH):
        centre, slope = load(work, CENTRE * ABREAST + b), load(work, SLOPE * ABREAST + b)
        bend, peak, start = load(work, BEND * ABREAST + b), spread(-1e30), k * len(theta) * ABREAST + b
        for q in range(len(theta)):
            d = add(spread(theta[q]), centre)
            x = add(load(logs, start + q * ABREAST), times(d, add(slope, times(d, bend))))
            store(tilted, start + q * ABREAST, x)
            peak = larger(x, peak)
        less, mass, first, second = times(peak, spread(-1.0)), spread(0.0), spread(0.0), spread(0.0)
        for q in range(len(theta)):
            d = add(spread(theta[q]), centre)
            x = exponential(larger(add(load(tilted, start + q * ABREAST), less), spread(-50.0)))
            store(tilted, start + q * ABREAST, x)
            mass, first, second = add(mass, x), add(first, times(x, d)), add(second, times(times(x, d), d))
        store(work, PEAK * ABREAST + b, peak)
        store(work, MASS * ABREAST + b, mass)
        store(work, FIRST * ABREAST + b, first)
        store(work, SECOND * ABREAST + b, second)


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def log_densities(
    curves: np.ndarray,
    theta: np.ndarray,
    taken: np.ndarray,
    centre: np.ndarray,
    root: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    points: np.ndarray,
    block: np.ndarray,
) -> np.ndarray:
    """Each person's likelihood times the kernel of their prior, in logs, at ``centre + root @ point``.

    The `points` are ``(block, trait, point)``, and each person takes one `block`. Curves are cubics between nodes.
    """
    _, traits, size = points.shape
    found, x = np.zeros((len(taken), size)), np.empty((traits, size))
    for p in range(len(taken)):
        own, offsets = found[p], points[block[p]]
        for k in range(traits):
            for i in range(size):
                x[k, i] = centre[p, k] - mean[p, k]
            for j in range(k + 1):
                weight = root[p, k, j]
                for i in range(size):
                    x[k, i] += weight * offsets[j, i]
            for j in range(k + 1):
                weight = precision[p, k, j] / (2 if j == k else 1)
                for i in range(size):
                    own[i] -= weight * x[k, i] * x[j, i]
            curve, origin, scale = curves[taken[p, k]], theta[0] - mean[p, k], 1 / (theta[1] - theta[0])
            for i in range(size):
                place = min(max((x[k, i] - origin) * scale, 1.0), len(theta) - 2.001)
                q = np.uint64(place - 1)
                t, y0, y1 = place - 1 - q, np.float64(curve[q]), np.float64(curve[q + np.uint64(1)])
                y2, y3 = np.float64(curve[q + np.uint64(2)]), np.float64(curve[q + np.uint64(3)])
                bend = (y0 - 2 * y1 + y2) / 2 + (t + 1) * (y3 - y0 + 3 * (y1 - y2)) / 6
                own[i] += y1 + t * (y2 - y1 + (t - 1) * bend)
    return found
