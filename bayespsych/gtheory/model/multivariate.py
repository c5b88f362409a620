"""The log-likelihood of a multivariate G study, with every random effect integrated out.

The covariance of a block of rows is linear in the components. Each stratum's mixed-model equations are linear in
the inverses of those covariances, and blocks of one pattern share theirs. A block is one target's rows, or one level of
a shared effect, whose inverse is its prior precision.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayespsych.bootstrap import indicators
from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.lapack import PLAIN, TRANSPOSED, helper, invert, multiply
from bayespsych.engine.backend.self_contained import SelfContained
from bayespsych.errors import ModelError
from bayespsych.gtheory.strata import Strata
from bayespsych.gtheory.targets import EqualBlocks, equal_blocks

MOST_SHARED_LEVELS = 1000


class BlockPatterns(NamedTuple):
    """The data of `multivariate`. A sparse matrix is its (2, entry) rows and columns, and its values."""

    # Each pattern's number of rows, and the number of blocks and columns that have it.
    sizes: np.ndarray
    counts: np.ndarray
    # From the components to the patterns' covariances.
    load_places: np.ndarray
    loads: np.ndarray
    # From their inverses to each stratum's equations: the matrix, the right-hand sides, and the sum of squares.
    sum_places: np.ndarray
    sums: np.ndarray
    # (stratum, 5): its shared levels, those with the means, its columns, those they stand for, and its sums' end.
    strata: np.ndarray

    @classmethod
    def of(cls, sizes: Any, counts: Any, loads: Any, sums: Any, strata: Any) -> "BlockPatterns":
        loads, sums = loads.tocoo(), sums.tocoo()
        first, second = (np.array(each.coords, np.uint32) for each in (loads, sums))
        return cls(
            np.array(sizes), np.array(counts, float), first, loads.data, second, sums.data, np.array(strata)
        )


def reduce_variables(strata: Strata, target: str, centred: np.ndarray) -> BlockPatterns:
    """For scores whose variables each have a mean of zero."""
    rotated, variables, count = strata.rotate(centred), strata.variables, strata.variables.max() + 1
    # With the target among the complete facets, the few rows that are left are one block.
    own = np.array([target in term or target in strata.complete for term in strata.terms])
    targets = list(equal_blocks(strata.codes[own], variables, count, strata.codes[-1]))
    sizes, counts, loads, sums, table = list[int](), list[int](), [], [], [(0,) * 5]
    for s, loadings in enumerate(strata.loadings):
        columns = rotated[:, strata.membership == s]
        copies = columns.shape[1]
        columns = np.linalg.qr(columns.T, mode="r").T if copies > len(columns) else columns
        shared = np.flatnonzero(~own & loadings.any(axis=1))
        slots = [np.unique(strata.codes[t] * count + variables, True, True)[1:] for t in shared]
        *offsets, n = np.cumsum([0, *(len(first) for first, _ in slots)])
        if n > MOST_SHARED_LEVELS:
            raise ModelError(
                f"Over all variables, targets share {n:,} levels, and the limit is {MOST_SHARED_LEVELS:,}. Use fewer "
                "variables or raters, or bp.classical.anova_components, which has no such limit."
            )
        means = indicators(variables, count)[:, : count * (s == 0)] * len(strata.membership) ** 0.5
        design = sparse.hstack(
            [*(indicators(slot, len(first)) for first, slot in slots), means], format="csr"
        )
        size, parts = design.shape[1], [(blocks, loadings[own], design, columns) for blocks in targets]
        for t, offset, (first, _) in zip(shared, offsets, slots, strict=True):
            prior = indicators(offset + np.arange(len(first)), size), np.zeros((len(first), columns.shape[1]))
            levels = equal_blocks(strata.codes[[t]][:, first], variables[first], count, first)
            parts += [(blocks, loadings[[t]], *prior) for blocks in levels]
        for blocks, terms, _, _ in parts:
            sizes += [blocks.rows.shape[1]] * (blocks.pattern.max() + 1)
            counts += list(copies * np.bincount(blocks.pattern))
            loads.append(blocks.loads @ sparse.kron(terms, sparse.eye_array(count**2), format="csr"))
        sums.append(sparse.hstack([_to_sums(blocks, *rest) for blocks, _, *rest in parts]))
        table.append((n, size, columns.shape[1], copies, table[-1][-1] + sums[-1].shape[0]))
    return BlockPatterns.of(sizes, counts, sparse.vstack(loads), sparse.block_diag(sums), table[1:])


def _to_sums(blocks: EqualBlocks, design: Any, columns: np.ndarray) -> Any:
    """The matrix from the blocks' inverses Q to their parts of Z'QZ, y'QZ and y'Qy."""
    (many, n), size, kinds = blocks.rows.shape, design.shape[1], blocks.pattern.max() + 1
    width = size + columns.shape[1]
    entries = sparse.hstack([design, sparse.csr_array(columns)], format="csr")[blocks.rows.ravel()].tocoo()
    block, row = np.divmod(entries.row.astype(int), n)
    # With a column for each pattern, row and entry, one product sums over the blocks of each pattern.
    places, shape = (
        np.array([block, (blocks.pattern[block] * n + row) * width + entries.col]),
        (many, kinds * n * width),
    )
    whole, left = (
        sparse.csr_array((entries.data[on], places[:, on]), shape) for on in (slice(None), entries.col < size)
    )
    product = (whole.T @ left).tocoo()
    (i, a), (j, b) = (np.divmod(each.astype(int), width) for each in product.coords)
    squares = np.zeros((kinds, n, n))
    np.add.at(squares, blocks.pattern, columns[blocks.rows] @ columns[blocks.rows].mT)
    linear = sparse.coo_array((product.data, (a * size + b, i * n + j % n)), (width * size, squares.size))
    return sparse.vstack([linear, sparse.coo_array(squares.reshape(1, -1))])


@njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=SelfContained)
def multivariate(
    components: np.ndarray,
    mean: np.ndarray,
    sizes: np.ndarray,
    counts: np.ndarray,
    load_places: np.ndarray,
    loads: np.ndarray,
    sum_places: np.ndarray,
    weights: np.ndarray,
    strata: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Of the flat symmetric `components`, less the term in 2 pi. See `BlockPatterns` for the data."""
    value, at, d_mean = 0.0, 0, np.zeros(len(mean))
    for n in sizes:
        at += n * n
    inverses = _product(components, load_places[0], load_places[1], loads, at)
    at = 0
    for p in range(len(sizes)):
        n = sizes[p]
        value -= 0.5 * counts[p] * invert(inverses[at : at + n * n].reshape(n, n))
        at += n * n
    # From here on, each array is overwritten by the derivatives of the value in it.
    sums, start = _product(inverses, sum_places[0], sum_places[1], weights, strata[-1, 4]), 0
    for s in range(len(strata)):
        end = strata[s, 4]
        value += _eliminate(
            sums[start : end - 1].reshape(strata[s, 1] + strata[s, 2], strata[s, 1]), strata[s], mean, d_mean
        )
        value -= 0.5 * sums[end - 1]
        sums[end - 1], start = -0.5, end
    slopes, at = _product(sums, sum_places[1], sum_places[0], weights, len(inverses)), 0
    for p in range(len(sizes)):
        n = sizes[p]
        inverse, slope = inverses[at : at + n * n].reshape(n, n), slopes[at : at + n * n].reshape(n, n)
        half = np.empty((n, n))
        multiply(half, slope, inverse, PLAIN)
        multiply(slope, inverse, half, PLAIN)
        for k in range(at, at + n * n):
            slopes[k] = -slopes[k] - 0.5 * counts[p] * inverses[k]
        at += n * n
    d_components = _product(slopes, load_places[1], load_places[0], loads, len(components))
    return value if np.isfinite(value) else -np.inf, d_components, d_mean


@helper
def _product(
    x: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, size: int
) -> np.ndarray:
    out = np.zeros(size)
    for k in range(len(values)):
        out[rows[k]] += values[k] * x[columns[k]]
    return out


@helper
def _eliminate(sums: np.ndarray, stratum: np.ndarray, mean: np.ndarray, d_mean: np.ndarray) -> float:
    """What integrating out a stratum's shared levels adds to the value. The means follow those in its `sums`."""
    n, size, count, copies = stratum[0], stratum[1], stratum[2], stratum[3]
    value, effects, inverse = 0.0, np.zeros((count, size)), np.empty((n, n))
    for i in range(n):
        for j in range(n):
            inverse[i, j] = sums[i, j]
    if n:
        value = -0.5 * copies * invert(inverse)
    for y in range(count):
        for j in range(n, size):
            effects[y, j] = mean[j - n]
        for i in range(n):
            right = sums[size + y, i]
            for j in range(n, size):
                right -= sums[i, j] * mean[j - n]
            for j in range(n):
                effects[y, j] += right * inverse[i, j]
        for i in range(size):
            fitted, right = 0.0, sums[size + y, i]
            for j in range(size):
                fitted += sums[i, j] * effects[y, j]
            value += effects[y, i] * (right - 0.5 * fitted)
            sums[size + y, i] = effects[y, i]
            if i >= n:
                d_mean[i - n] += right - fitted
    if size:
        multiply(sums[:size], effects, effects, TRANSPOSED)
    for i in range(size):
        for j in range(size):
            sums[i, j] = -0.5 * (sums[i, j] + (copies * inverse[i, j] if i < n and j < n else 0.0))
    return value
