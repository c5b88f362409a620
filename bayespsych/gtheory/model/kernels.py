"""Log-likelihoods of variance components, with every random effect integrated out.

Both kernels take the effects' SDs and the grand mean, and return the value with its two gradients.
`reduction` prepares their data.
"""

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.self_contained import SelfContained

vectorised = njit(
    cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy"
)
# Up to this many crossed levels, plain loops invert a triangle faster than LAPACK inverts the square.
SMALL_MATRIX = 400
# A panel with fewer blocks than this is too short for loops over them to gain from vectors.
FEW_BLOCKS = 8
# A term with no variance in some stratum keeps this much, which leaves every sum as it is.
LEAST_RATIO = 1e-30

type Result = tuple[float, np.ndarray, np.ndarray]
type Sums = tuple[np.ndarray, np.ndarray, np.ndarray]


@njit(cache=True, nogil=True)
def balanced(
    sd: np.ndarray, mean: np.ndarray, loadings: np.ndarray, df: np.ndarray, squares: np.ndarray
) -> Result:
    """Independent scaled chi-squares. Stratum 0 is the mean of centred scores, with one degree of freedom."""
    value, d_sd, d_mean = 0.0, np.zeros(len(sd)), np.zeros(1)
    for s in range(len(df)):
        expected = 0.0
        for e in range(len(sd)):
            expected += loadings[s, e] * sd[e] ** 2
        total = squares[s]
        if s == 0:
            total = df.sum() * mean[0] ** 2
            d_mean[0] = -df.sum() * mean[0] / expected
        value -= 0.5 * (df[s] * np.log(2 * np.pi * expected) + total / expected)
        for e in range(len(sd)):
            d_sd[e] += (total / expected - df[s]) / expected * loadings[s, e] * sd[e]
    return value, d_sd, d_mean


@njit(cache=True, nogil=True, pipeline_class=SelfContained)
def unbalanced(
    sd: np.ndarray,
    mean: np.ndarray,
    loadings: np.ndarray,
    strata: np.ndarray,
    levels: np.ndarray,
    groups: np.ndarray,
    base: np.ndarray,
    runs: np.ndarray,
    places: np.ndarray,
    products: np.ndarray,
    panels: np.ndarray,
    counts: np.ndarray,
    inner_loadings: np.ndarray,
    columns: np.ndarray,
    cell_levels: np.ndarray,
    crossed_terms: np.ndarray,
    layout: np.ndarray,
) -> Result:
    """Eliminate the lead term, then each block, then the crossed terms; the gradient retraces the steps.

    Variances enter as ratios to the stratum's residual, and `deviance` is -2 log-likelihood.
    See `reduction.Unbalanced` for the data.
    """
    lead, width, repeats = layout[0], layout[1], layout[2]
    rows = levels[-1]
    sums, solved = (runs, places, products), np.empty(len(base))
    scratch = np.empty(max([panels[p + 1, 0] - panels[p, 0] for p in range(len(panels) - 1)] + [0]))
    deviance, d_sd, d_mean = 0.0, np.zeros(len(sd)), np.zeros(1)
    for s in range(len(strata)):
        first, last, copies = strata[s, 0], strata[s, 1], strata[s, 2]
        variance = np.zeros(len(levels))
        for t in range(len(levels)):
            for e in range(len(sd)):
                variance[t] += loadings[s, t, e] * sd[e] ** 2
        residual = variance[-1]
        ratio = np.maximum(variance / residual, LEAST_RATIO)
        shift = mean[0] * np.sqrt(repeats) if s == 0 else 0.0

        # A lead level with n rows takes `taken` times the outer product of its column sums.
        taken = ratio[lead] / (1 + ratio[lead] * groups[:, 0])
        gram = np.empty((width, width))
        _take_lead(gram.reshape(-1), base[: gram.size], 0, sums, taken)
        inner = (inner_loadings * ratio).sum(axis=1)
        log_det = 0.0
        for p in range(len(panels) - 1):
            at, block, level, column = _spans(panels, p)
            _take_lead(scratch, base[at], p + 1, sums, taken)
            log_det += _eliminate_panel(
                scratch, solved[at], counts[block], inner[level], columns[column], gram
            )
        log_det += (groups[:, 1] * np.log1p(ratio[lead] * groups[:, 0])).sum()

        slope = np.zeros(len(levels))  # of the deviance, in each log ratio
        crossed_det, squares, d_shift, d_gram = _eliminate_crossed(
            gram, cell_levels, crossed_terms, ratio, residual, shift, first, last, copies, slope
        )
        if not np.isfinite(crossed_det):
            return -np.inf, d_sd, d_mean
        for t in crossed_terms:
            slope[t] += copies
        log_det += np.log(ratio)[crossed_terms].sum()
        deviance += (
            copies * (log_det + crossed_det + rows * np.log(2 * np.pi * residual)) + squares / residual
        )

        d_taken, d_inner = np.zeros(len(taken)), np.zeros(len(inner))
        _retrace_lead(d_gram.reshape(-1), 0, sums, d_taken)
        for p in range(len(panels) - 1):
            at, block, level, column = _spans(panels, p)
            _retrace_panel(
                scratch,
                solved[at],
                counts[block],
                inner[level],
                columns[column],
                d_gram,
                copies,
                d_inner[level],
            )
            _retrace_lead(scratch, p + 1, sums, d_taken)
        for i in range(len(inner)):
            for t in range(len(levels)):
                slope[t] += d_inner[i] * inner_loadings[i, t] * ratio[t] / inner[i]
        for g in range(len(taken)):
            size, count = groups[g, 0], groups[g, 1]
            slope[lead] += taken[g] * (d_taken[g] / (1 + ratio[lead] * size) + copies * count * size)
        slope[-1] = copies * rows - squares / residual - slope.sum()
        for t in range(len(levels)):
            for e in range(len(sd)):
                d_sd[e] -= slope[t] / (ratio[t] * residual) * loadings[s, t, e] * sd[e]
        if s == 0:
            d_mean[0] = -0.5 * d_shift * np.sqrt(repeats)
    return -0.5 * deviance, d_sd, d_mean


@vectorised
def _spans(panels: np.ndarray, p: int) -> tuple[slice, slice, slice, slice]:
    a, b = panels[p], panels[p + 1]
    return slice(a[0], b[0]), slice(a[1], b[1]), slice(a[2], b[2]), slice(a[3], b[3])


@vectorised
def _take_lead(out: np.ndarray, base: np.ndarray, region: int, sums: Sums, taken: np.ndarray) -> None:
    """Start `out` with a region's cross-products, less what the lead term takes."""
    runs, places, products = sums
    for k in range(len(base)):
        out[k] = base[k]
    for g in range(len(taken)):
        run, share = region * len(taken) + g, taken[g]
        for k in range(runs[run], runs[run + 1]):
            out[places[k]] -= share * products[k]


@vectorised
def _retrace_lead(d_out: np.ndarray, region: int, sums: Sums, d_taken: np.ndarray) -> None:
    runs, places, products = sums
    for g in range(len(d_taken)):
        run, total = region * len(d_taken) + g, 0.0
        for k in range(runs[run], runs[run + 1]):
            total += d_out[places[k]] * products[k]
        d_taken[g] -= total


@vectorised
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
    n, lanes, width = len(variance), len(counts), len(columns)
    panel, out = scratch[: len(solved)].reshape(-1, n, lanes), solved.reshape(-1, n, lanes)
    inverse, links, weights = out[:n], panel[n:], out[n:]
    for i in range(n):
        for j in range(n):
            low, high, precision = min(i, j), max(i, j), (i == j) / variance[i]
            for b in range(lanes):
                inverse[i, j, b] = panel[low, high, b] + precision
    log_det = _invert_blocks(inverse, counts, variance)
    if lanes < FEW_BLOCKS <= n:
        for b in range(lanes):
            weights[:, :, b] = np.dot(links[:, :, b].copy(), inverse[:, :, b].copy())
    else:
        for c in range(width):
            for i in range(n):
                for b in range(lanes):
                    weights[c, i, b] = inverse[i, 0, b] * links[c, 0, b]
                for j in range(1, n):
                    for b in range(lanes):
                        weights[c, i, b] += inverse[i, j, b] * links[c, j, b]
    taken = _symmetric_product(links.reshape(width, -1), weights.reshape(width, -1))
    for i in range(width):
        for j in range(width):
            gram[columns[i], columns[j]] -= taken[max(i, j), min(i, j)]
    return log_det


@vectorised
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
    d_panel, out = scratch[: len(solved)].reshape(-1, n, lanes), solved.reshape(-1, n, lanes)
    inverse, weights, d_links = out[:n], out[n:], d_panel[n:]
    local = np.empty((width, width))
    for i in range(width):
        for j in range(width):
            local[i, j] = -2 * d_gram[columns[i], columns[j]]
    np.dot(local, weights.reshape(width, -1), d_links.reshape(width, -1))
    total = np.empty(lanes)
    for i in range(n):
        for j in range(i + 1):
            for b in range(lanes):
                total[b] = 2 * copies * counts[b] * inverse[i, j, b]
            for c in range(width):
                for b in range(lanes):
                    total[b] -= d_links[c, i, b] * weights[c, j, b]
            # An entry off the diagonal stands for its mirror image too.
            for b in range(lanes):
                d_panel[j, i, b] = total[b] * (0.5 if i == j else 1.0)
        for b in range(lanes):
            d_variance[i] += copies * counts[b] - d_panel[i, i, b] / variance[i]


@vectorised
def _invert_blocks(matrix: np.ndarray, counts: np.ndarray, variance: np.ndarray) -> float:
    """Invert positive definite matrices (row, column, block) in place by sweeping.

    Returns their log determinants, with that of `variance`, summed by `counts`.
    """
    n, _, lanes = matrix.shape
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


@vectorised
def _symmetric_product(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The lower triangle of x y'. Tiles of 3 by 3 keep their sums in registers, and overlap at the edge."""
    n = len(x)
    out = np.empty((n, n))
    for a in range(0, n, 3):
        b, c = min(a + 1, n - 1), min(a + 2, n - 1)
        for d in range(0, a + 1, 3):
            e, f = min(d + 1, n - 1), min(d + 2, n - 1)
            ad = ae = af = bd = be = bf = cd = ce = cf = 0.0
            for k in range(x.shape[1]):
                ad, ae, af = ad + x[a, k] * y[d, k], ae + x[a, k] * y[e, k], af + x[a, k] * y[f, k]
                bd, be, bf = bd + x[b, k] * y[d, k], be + x[b, k] * y[e, k], bf + x[b, k] * y[f, k]
                cd, ce, cf = cd + x[c, k] * y[d, k], ce + x[c, k] * y[e, k], cf + x[c, k] * y[f, k]
            out[a, d], out[a, e], out[a, f] = ad, ae, af
            out[b, d], out[b, e], out[b, f] = bd, be, bf
            out[c, d], out[c, e], out[c, f] = cd, ce, cf
    return out


@vectorised
def _invert(matrix: np.ndarray) -> tuple[float, np.ndarray]:
    """The log determinant and inverse of a positive definite matrix."""
    n, lower = len(matrix), np.linalg.cholesky(matrix)
    log_det = 2 * np.log(np.diag(lower)).sum()
    if n > SMALL_MATRIX:
        return log_det, np.ascontiguousarray(np.linalg.inv(matrix))
    root, row = np.zeros((n, n)), np.zeros(n)
    for i in range(n):
        row[i] = 1.0
        for k in range(i):
            factor = lower[i, k]
            for j in range(k + 1):
                row[j] -= factor * root[k, j]
        scale = 1 / lower[i, i]
        for j in range(i + 1):
            root[i, j], row[j] = row[j] * scale, 0.0
    return log_det, np.dot(root.T, root)


@vectorised
def _to_levels(matrix: np.ndarray, cell_levels: np.ndarray, n: int) -> np.ndarray:
    """Sum the cells' rows into each of `n` crossed levels."""
    out = np.zeros((n, matrix.shape[1]))
    for a in range(len(cell_levels)):
        for t in range(cell_levels.shape[1]):
            level = cell_levels[a, t]
            for k in range(matrix.shape[1]):
                out[level, k] += matrix[a, k]
    return out


@vectorised
def _to_cells(matrix: np.ndarray, cell_levels: np.ndarray) -> np.ndarray:
    """Sum the crossed levels' rows into each cell."""
    out = np.zeros((len(cell_levels), matrix.shape[1]))
    for a in range(len(cell_levels)):
        for t in range(cell_levels.shape[1]):
            level = cell_levels[a, t]
            for k in range(matrix.shape[1]):
                out[a, k] += matrix[level, k]
    return out


@njit(cache=True, nogil=True, error_model="numpy")
def _eliminate_crossed(
    gram: np.ndarray,
    cell_levels: np.ndarray,
    terms: np.ndarray,
    ratio: np.ndarray,
    residual: float,
    shift: float,
    first: int,
    last: int,
    copies: int,
    slope: np.ndarray,
) -> tuple[float, float, float, np.ndarray]:
    """Solve for the crossed levels, given the Gram matrix of cells and scores with the blocks taken out.

    Returns the log determinant, the penalised sum of squares of score columns `first` to `last`, and the
    deviance's derivatives in their mean `shift` and in `gram`. Adds to `slope`.
    """
    cells, n = len(cell_levels), len(terms)
    d_gram = np.zeros(gram.shape)
    sums = _to_levels(gram, cell_levels, n)
    equations = _to_levels(sums.T.copy(), cell_levels, n)
    # Level 0 is shared by every cell, so its column is what a shift of all scores moves.
    right = sums[:, first:last] - shift * equations[:, :1]
    for i in range(n):
        equations[i, i] += 1 / ratio[terms[i]]
    try:
        log_det, inverse = _invert(equations)
    except Exception:
        return np.nan, 0.0, 0.0, d_gram
    effects = np.dot(inverse, right)

    squares, d_shift = 0.0, 0.0
    spread = _to_cells(_to_cells(inverse, cell_levels).T.copy(), cell_levels)
    fitted = _to_cells(effects, cell_levels).T.copy() + shift
    together = np.dot(fitted.T, fitted)
    for a in range(cells):
        for b in range(cells):
            d_gram[a, b] = copies * spread[a, b] + together[a, b] * (1 / residual)
            squares += gram[a, b] * together[a, b]
    for y in range(first, last):
        d_gram[y, y] = 1 / residual
        squares += gram[y, y]
        for a in range(cells):
            d_gram[a, y] = d_gram[y, a] = -fitted[y - first, a] / residual
            squares -= 2 * fitted[y - first, a] * gram[a, y]
            d_shift += 2 * (sums[0, a] * fitted[y - first, a] - gram[a, y]) / residual
    for i in range(n):
        penalty = 0.0
        for y in range(last - first):
            penalty += effects[i, y] ** 2 / ratio[terms[i]]
        squares += penalty
        slope[terms[i]] -= copies * inverse[i, i] / ratio[terms[i]] + penalty / residual
    return log_det, squares, d_shift, d_gram
