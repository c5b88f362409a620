"""Log-likelihoods of variance components, with every random effect integrated out.

Both kernels take the effects' variances and the grand mean, and return the value with its two gradients.
`reduction` prepares their data. They are plain loops, since each array expression would take as long to compile
as dozens of those.
"""

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.lapack import PLAIN, TRANSPOSED, helper, invert, multiply
from bayespsych.engine.backend.self_contained import SelfContained

# A term with no variance in some stratum keeps this much, which leaves every sum as it is.
LEAST_RATIO = 1e-30
LOG_2PI = np.log(2 * np.pi)

type Result = tuple[float, np.ndarray, np.ndarray]


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
def balanced(variance: np.ndarray, mean: np.ndarray, loadings: np.ndarray, sums: np.ndarray) -> Result:
    """Independent scaled chi-squares. See `reduction.Balanced` for the data."""
    value, d_variance, d_mean = 0.0, np.zeros(len(variance)), np.zeros(1)
    for s in range(len(sums)):
        expected, df, pull = 0.0, sums[s, 0], sums[s, 2] * (mean[0] - sums[s, 3])
        for e in range(len(variance)):
            expected += loadings[s, e] * variance[e]
        squares = (sums[s, 1] + pull * (mean[0] - sums[s, 3])) / expected
        value -= 0.5 * (df * (LOG_2PI + np.log(expected)) + squares)
        d_mean[0] -= pull / expected
        for e in range(len(variance)):
            d_variance[e] += 0.5 * (squares - df) / expected * loadings[s, e]
    return value, d_variance, d_mean


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=SelfContained)
def unbalanced(
    variance: np.ndarray,
    mean: np.ndarray,
    loadings: np.ndarray,
    strata: np.ndarray,
    groups: np.ndarray,
    base: np.ndarray,
    runs: np.ndarray,
    places: np.ndarray,
    products: np.ndarray,
    panels: np.ndarray,
    counts: np.ndarray,
    inner_loadings: np.ndarray,
    columns: np.ndarray,
    incidence: np.ndarray,
    crossed_terms: np.ndarray,
    layout: np.ndarray,
) -> Result:
    """Eliminate the lead term, then each block, then the crossed terms; the gradient retraces the steps.

    Variances enter as ratios to the stratum's residual, and `deviance` is -2 log-likelihood.
    See `reduction.Unbalanced` for the data.
    """
    lead, width, repeats, rows, n_terms = layout[0], layout[1], layout[2], layout[3], loadings.shape[1]
    solved, scratch = np.empty(len(base)), np.empty(layout[4])
    deviance, d_variance, d_mean = 0.0, np.zeros(len(variance)), np.zeros(1)
    for s in range(len(strata)):
        # `slope` is that of the deviance, in each log ratio.
        copies, ratio, slope = strata[s, 2], np.zeros(n_terms), np.zeros(n_terms)
        for t in range(n_terms):
            for e in range(len(variance)):
                ratio[t] += loadings[s, t, e] * variance[e]
        residual = ratio[n_terms - 1]
        for t in range(n_terms):
            ratio[t] = ratio[t] / residual + LEAST_RATIO
        # A lead level with n rows takes `taken` times the outer product of its column sums.
        log_det, taken, d_taken = 0.0, np.zeros(len(groups)), np.zeros(len(groups))
        for g in range(len(groups)):
            taken[g] = ratio[lead] / (1 + ratio[lead] * groups[g, 0])
            log_det += groups[g, 1] * np.log1p(ratio[lead] * groups[g, 0])
        inner, d_inner = np.zeros(len(inner_loadings)), np.zeros(len(inner_loadings))
        for i in range(len(inner)):
            for t in range(n_terms):
                inner[i] += inner_loadings[i, t] * ratio[t]

        gram = np.empty((width, width))
        _take_lead(gram.reshape(gram.size), base[: gram.size], runs, places, products, taken)
        for p in range(len(panels) - 1):
            at, block, level, column = _spans(panels, p)
            _take_lead(scratch, base[at], runs[(p + 1) * len(taken) :], places, products, taken)
            log_det += _eliminate_panel(
                scratch, solved[at], counts[block], inner[level], columns[column], gram
            )
        shift = mean[0] * np.sqrt(repeats) if s == 0 else 0.0
        crossed_det, squares, d_shift, d_gram = _eliminate_crossed(
            gram, incidence, crossed_terms, ratio, residual, shift, strata[s], slope
        )
        log_det += crossed_det + rows * (LOG_2PI + np.log(residual))
        deviance += copies * log_det + squares / residual
        if not np.isfinite(deviance):
            return -np.inf, d_variance, d_mean

        _retrace_lead(d_gram.reshape(gram.size), runs, places, products, d_taken)
        for p in range(len(panels) - 1):
            at, block, level, column = _spans(panels, p)
            own, d_own = inner[level], d_inner[level]
            _retrace_panel(scratch, solved[at], counts[block], own, columns[column], d_gram, copies, d_own)
            _retrace_lead(scratch, runs[(p + 1) * len(taken) :], places, products, d_taken)
        for g in range(len(groups)):
            size, count = groups[g, 0], groups[g, 1]
            slope[lead] += taken[g] * (d_taken[g] / (1 + ratio[lead] * size) + copies * count * size)
        slope[n_terms - 1] = copies * rows - squares / residual
        for t in range(n_terms):
            if t < n_terms - 1:
                for i in range(len(inner)):
                    slope[t] += d_inner[i] * inner_loadings[i, t] * ratio[t] / inner[i]
                slope[n_terms - 1] -= slope[t]
            for e in range(len(variance)):
                d_variance[e] -= 0.5 * slope[t] / (ratio[t] * residual) * loadings[s, t, e]
        if s == 0:
            d_mean[0] = -0.5 * d_shift * np.sqrt(repeats)
    return -0.5 * deviance, d_variance, d_mean


@helper
def _spans(panels: np.ndarray, p: int) -> tuple[slice, slice, slice, slice]:
    a, b = panels[p], panels[p + 1]
    return slice(a[0], b[0]), slice(a[1], b[1]), slice(a[2], b[2]), slice(a[3], b[3])


@helper
def _take_lead(
    out: np.ndarray,
    base: np.ndarray,
    runs: np.ndarray,
    places: np.ndarray,
    products: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Start `out` with a region's cross-products, less what the lead term takes."""
    for k in range(len(base)):
        out[k] = base[k]
    for g in range(len(taken)):
        share = taken[g]
        for k in range(runs[g], runs[g + 1]):
            out[places[k]] -= share * products[k]


@helper
def _retrace_lead(
    d_out: np.ndarray, runs: np.ndarray, places: np.ndarray, products: np.ndarray, d_taken: np.ndarray
) -> None:
    for g in range(len(d_taken)):
        total = 0.0
        for k in range(runs[g], runs[g + 1]):
            total += d_out[places[k]] * products[k]
        d_taken[g] -= total


@helper
def _eliminate_panel(
    scratch: np.ndarray,
    solved: np.ndarray,
    counts: np.ndarray,
    variance: np.ndarray,
    columns: np.ndarray,
    gram: np.ndarray,
) -> float:
    """Take each block's E' inv(C) E from `gram`, and keep inv(C) and inv(C) E in `solved`.

    `scratch` starts with the panel. Returns the blocks' log determinant.
    """
    n, lanes, width, log_det = len(variance), len(counts), len(columns), 0.0
    panel, out = scratch[: len(solved)].reshape(n + width, n, lanes), solved.reshape(n + width, n, lanes)
    for i in range(n):
        for j in range(i + 1):
            precision = (i == j) / variance[i]
            for b in range(lanes):
                out[i, j, b] = out[j, i, b] = panel[j, i, b] + precision
    links, weights = panel[n:].reshape(width, n * lanes), out[n:].reshape(width, n * lanes)
    if lanes == 1:
        inverse = out[:n].reshape(n, n)
        log_det = counts[0] * invert(inverse)
        for i in range(n):
            log_det += counts[0] * np.log(variance[i])
        multiply(weights, links, inverse, PLAIN)
    else:
        log_det = _invert_blocks(out, counts, variance)
        for c in range(np.uint64(n), np.uint64(n + width)):
            for i in range(n):
                for b in range(lanes):
                    out[c, i, b] = out[i, 0, b] * panel[c, 0, b]
                for j in range(1, n):
                    for b in range(lanes):
                        out[c, i, b] += out[i, j, b] * panel[c, j, b]
    taken = np.empty((width, width))
    _symmetric_product(taken, links, weights)
    for i in range(width):
        for j in range(width):
            gram[columns[i], columns[j]] -= taken[i, j] if j < i else taken[j, i]
    return log_det


@helper
def _retrace_panel(
    scratch: np.ndarray,
    solved: np.ndarray,
    counts: np.ndarray,
    variance: np.ndarray,
    columns: np.ndarray,
    d_gram: np.ndarray,
    copies: int,
    d_variance: np.ndarray,
) -> None:
    """Start `scratch` with the deviance's derivatives in a panel, and give those in each log variance."""
    n, lanes, width = len(variance), len(counts), len(columns)
    d_panel, out = scratch[: len(solved)].reshape(n + width, n, lanes), solved.reshape(n + width, n, lanes)
    local = np.empty((width, width))
    for i in range(width):
        for j in range(width):
            local[i, j] = -2 * d_gram[columns[i], columns[j]]
    d_links, weights = d_panel[n:].reshape(width, n * lanes), out[n:].reshape(width, n * lanes)
    multiply(d_links, local, weights, PLAIN)
    if lanes == 1:
        multiply(d_panel[:n].reshape(n, n), d_links, weights, TRANSPOSED)
    for i in range(n):
        for j in range(i + 1):
            total = d_panel[j, i]
            if lanes > 1:
                for b in range(lanes):
                    total[b] = 0.0
                for c in range(np.uint64(n), np.uint64(n + width)):
                    for b in range(lanes):
                        total[b] += d_panel[c, i, b] * out[c, j, b]
            # An entry off the diagonal stands for its mirror image too.
            for b in range(lanes):
                total[b] = (2 * copies * counts[b] * out[i, j, b] - total[b]) * (0.5 if i == j else 1.0)
        for b in range(lanes):
            d_variance[i] += copies * counts[b] - d_panel[i, i, b] / variance[i]


@helper
def _invert_blocks(matrix: np.ndarray, counts: np.ndarray, variance: np.ndarray) -> float:
    """Invert positive definite matrices (row, column, block) in place by sweeping.

    Returns their log determinants, with that of `variance`, summed by `counts`.
    """
    n, lanes = len(variance), len(counts)
    log_det, factor = 0.0, np.empty(lanes)
    for k in range(n):
        for b in range(lanes):
            log_det += counts[b] * np.log(matrix[k, k, b] * variance[k])
            factor[b], matrix[k, k, b] = 1 / matrix[k, k, b], 1.0
        for j in range(n):
            for b in range(lanes):
                matrix[k, j, b] *= factor[b]
        for i in range(n):
            if i != k:
                for b in range(lanes):
                    factor[b], matrix[i, k, b] = matrix[i, k, b], 0.0
                for j in range(n):
                    for b in range(lanes):
                        matrix[i, j, b] -= factor[b] * matrix[k, j, b]
    return log_det


@helper
def _symmetric_product(out: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """The lower triangle of x y'. Tiles of 3 by 3 keep their sums in registers, and overlap at the edge."""
    n = len(x)
    for a in range(0, n, 3):
        b, c = a + (a + 1 < n), a + 2 * (a + 2 < n)
        for d in range(0, a + 1, 3):
            e, f = d + (d + 1 < n), d + 2 * (d + 2 < n)
            ad = ae = af = bd = be = bf = cd = ce = cf = 0.0
            for k in range(x.shape[1]):
                xa, xb, xc, yd, ye, yf = x[a, k], x[b, k], x[c, k], y[d, k], y[e, k], y[f, k]
                ad, ae, af = ad + xa * yd, ae + xa * ye, af + xa * yf
                bd, be, bf = bd + xb * yd, be + xb * ye, bf + xb * yf
                cd, ce, cf = cd + xc * yd, ce + xc * ye, cf + xc * yf
            out[a, d], out[a, e], out[a, f] = ad, ae, af
            out[b, d], out[b, e], out[b, f] = bd, be, bf
            out[c, d], out[c, e], out[c, f] = cd, ce, cf


@helper
def _summed(matrix: np.ndarray, sources: np.ndarray, targets: np.ndarray, size: int) -> np.ndarray:
    """Add each of the `sources` of a symmetric matrix to its target, as a row and as a column."""
    for _ in range(2):
        rows, turned = np.zeros((size, matrix.shape[1])), np.empty((matrix.shape[1], size))
        for p in range(len(sources)):
            source, target = matrix[sources[p]], rows[targets[p]]
            for k in range(len(source)):
                target[k] += source[k]
        for k in range(len(turned)):
            for i in range(size):
                turned[k, i] = rows[i, k]
        matrix = turned
    return matrix


@helper
def _eliminate_crossed(
    gram: np.ndarray,
    incidence: np.ndarray,
    terms: np.ndarray,
    ratio: np.ndarray,
    residual: float,
    shift: float,
    stratum: np.ndarray,
    slope: np.ndarray,
) -> tuple[float, float, float, np.ndarray]:
    """Solve for the crossed levels, given the Gram matrix of cells and scores with the blocks taken out.

    Returns the log determinant, the penalised sum of squares of the `stratum`'s score columns, and the
    deviance's derivatives in their mean `shift` and in `gram`. Adds to `slope`.
    """
    n, first, count, copies = len(terms), stratum[0], stratum[1] - stratum[0], stratum[2]
    size = incidence[1, -1] + 1
    sums, inverse = _summed(gram, incidence[0], incidence[1], size), np.empty((n, n))
    right, effects = np.empty((count, n)), np.empty((count, n))
    for i in range(n):
        for j in range(n):
            inverse[i, j] = sums[i, j]
        inverse[i, i] += 1 / ratio[terms[i]]
        # Level 0 is shared by every cell, so its column is what a shift of all scores moves.
        for y in range(count):
            right[y, i] = sums[first + y, i] - shift * sums[0, i]
    log_det, squares, d_shift = invert(inverse), 0.0, 0.0
    multiply(effects, right, inverse, PLAIN)

    # Each row of `left` combines the levels and a score column into that column's residuals.
    left, d_sums = np.zeros((count, size)), np.empty((size, size))
    for y in range(count):
        left[y, first + y], left[y, 0] = 1.0, -shift
        for i in range(n):
            left[y, i] -= effects[y, i]
            penalty = effects[y, i] * effects[y, i] / ratio[terms[i]]
            squares += penalty
            slope[terms[i]] -= penalty / residual
        for i in range(size):
            d_shift -= 2 * sums[0, i] * left[y, i] / residual
    multiply(d_sums, left, left, TRANSPOSED)
    for i in range(size):
        for j in range(size):
            squares += d_sums[i, j] * sums[i, j]
            d_sums[i, j] /= residual
    for i in range(n):
        for j in range(n):
            d_sums[i, j] += copies * inverse[i, j]
        log_det += np.log(ratio[terms[i]])
        slope[terms[i]] += copies * (1 - inverse[i, i] / ratio[terms[i]])
    return log_det, squares, d_shift, _summed(d_sums, incidence[1], incidence[0], len(gram))
