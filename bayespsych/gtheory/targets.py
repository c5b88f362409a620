"""The scores' covariance, taken target by target.

Effects that hold the target are its own. The others are shared, and add up to one value in each cell, which is a
combination of their levels. With W the covariance of a target's own effects and S the posterior covariance of its
cells, its block of the scores' precision is inv(W) - inv(W) S inv(W).

Components are arrays (effect or term, variable, variable), also where there is just one variable.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayespsych.errors import ModelError
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.strata import stratify

MOST_CELLS, MOST_PAIRS = 3000, 20_000_000


class EqualBlocks(NamedTuple):
    """The blocks that have one number of rows. Those of one `pattern` have the same covariance."""

    owners: np.ndarray
    # (block, row)
    rows: np.ndarray
    pattern: np.ndarray
    # Takes the terms' flat components to the flat covariances (pattern, row, row).
    loads: Any


def equal_blocks(
    codes: np.ndarray, variables: np.ndarray, count: int, cells: np.ndarray
) -> Iterator[EqualBlocks]:
    """Cut rows into blocks by the first of their `codes` (term, row). Each has one of `count` variables."""
    sizes = np.bincount(codes[0])
    if (pairs := (sizes**2).sum()) > MOST_PAIRS:
        raise ModelError(
            f"This takes every pair of a target's scores. There are {pairs:,}, and the limit is {MOST_PAIRS:,}. "
            "Use a sample of the scores."
        )
    order, starts = np.lexsort([cells, variables, codes[0]]), np.cumsum(sizes) - sizes
    for size in np.unique(sizes):
        owners = np.flatnonzero(sizes == size)
        rows = order[starts[owners, None] + np.arange(size)]
        alike = _alike(codes.T[rows])
        # Each row is described by its variable, and the first row with which it shares each level.
        described = np.dstack([alike.argmax(axis=2), variables[rows]])
        _, first, pattern = np.unique(described, return_index=True, return_inverse=True, axis=0)
        yield EqualBlocks(owners, rows, pattern, _loads(alike[first], variables[rows[first]], count))


def _alike(codes: np.ndarray) -> np.ndarray:
    """From (block, row, term), whether each pair of rows has the same code: (block, row, row, term)."""
    return codes[:, :, None] == codes[:, None]


def _loads(alike: np.ndarray, variables: np.ndarray, count: int) -> Any:
    block, i, j, term = np.nonzero(alike)
    entries = np.ravel_multi_index((block, i, j), alike.shape[:3])
    components = (term * count + variables[block, i]) * count + variables[block, j]
    shape = alike[..., 0].size, alike.shape[-1] * count**2
    return sparse.csr_array((np.ones(len(block)), (entries, components)), shape)


class ByTarget:
    """The inverse of the scores' covariance, within `strata` that keep the target."""

    def __init__(self, allocation: Allocation, target: str) -> None:
        self.strata = strata = stratify(allocation, keep=[target])
        self._own, count = np.array([target in term for term in strata.terms]), len(allocation.variables)
        self._scores, self._ones = strata.rotate(np.array([allocation.scores, np.ones(strata.index.size)]))
        shared = np.vstack([strata.codes[~self._own], strata.variables])
        cells, self._cell = np.unique(shared, return_inverse=True, axis=1)
        self._size = cells.shape[1]
        if self._size > MOST_CELLS:
            raise ModelError(
                f"This takes every combination of the levels that are shared by {target!r}. There are "
                f"{self._size:,}, and the limit is {MOST_CELLS:,}. Use a sample of the scores."
            )
        self._prior = _loads(_alike(cells[:-1].T[None]), cells[-1:], count)
        self._totals = sparse.csr_array((np.ones(len(self._cell)), (self._cell, np.arange(len(self._cell)))))
        self._blocks = list(equal_blocks(strata.codes[self._own], strata.variables, count, self._cell))
        cells_of = (self._cell[blocks.rows] for blocks in self._blocks)
        self._pairs = [cell[:, :, None] * self._size + cell[:, None] for cell in cells_of]

    def given_the_others(self, components: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """The log density of each target's scores given everyone else's, which is what cross-validation needs."""
        deviations = self._scores - mean[self.strata.variables, None] * self._ones
        densities = np.zeros(sum(len(blocks.owners) for blocks in self._blocks))
        for stratum, loadings in enumerate(self.strata.loadings):
            columns = deviations[:, self.strata.membership == stratum]
            inverses, posterior = self._factors(np.tensordot(loadings, components, 1))
            solved = self._solved(inverses, posterior, columns)
            for blocks, pairs, own in zip(self._blocks, self._pairs, inverses, strict=True):
                precision, slopes = own - own @ posterior.ravel()[pairs] @ own, solved[blocks.rows]
                squares = np.einsum("trc,trc->t", slopes, np.linalg.solve(precision, slopes))
                log_det = np.linalg.slogdet(precision / (2 * np.pi))[1]
                densities[blocks.owners] += (columns.shape[1] * log_det - squares) / 2
        return densities

    def solve(self, components: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Multiply `columns` by the inverse of their covariance in a stratum with these terms' `components`."""
        return self._solved(*self._factors(components), columns)

    def _factors(self, components: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each target's inv(W), and the S of all cells."""
        size, own = self._size, components[self._own].ravel()
        information, inverses = np.zeros(size**2), []
        for blocks, pairs in zip(self._blocks, self._pairs, strict=True):
            inverses.append(np.linalg.inv((blocks.loads @ own).reshape(-1, *pairs.shape[1:]))[blocks.pattern])
            np.add.at(information, pairs.ravel(), inverses[-1].ravel())
        prior = (self._prior @ components[~self._own].ravel()).reshape(size, size)
        return inverses, np.linalg.solve(np.eye(size) + prior @ information.reshape(size, size), prior)

    def _solved(self, inverses: list[np.ndarray], posterior: np.ndarray, columns: np.ndarray) -> np.ndarray:
        def weighted(values: np.ndarray) -> np.ndarray:
            out = np.empty_like(values)
            for blocks, own in zip(self._blocks, inverses, strict=True):
                out[blocks.rows] = own @ values[blocks.rows]
            return out

        return weighted(columns - (posterior @ (self._totals @ weighted(columns)))[self._cell])
