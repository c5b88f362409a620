"""The density of each target's scores given everyone else's, which is what cross-validation needs.

Effects that hold the target are its own. The others are shared, and add up to one value in each cell, which is a
combination of their levels. With W the covariance of a target's own effects and S the posterior covariance of its
cells, its block of the scores' precision is inv(W) - inv(W) S inv(W).
"""

from typing import NamedTuple

import numpy as np

from bayespsych.errors import ModelError
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.strata import stratify

MOST_CELLS, MOST_PAIRS = 3000, 20_000_000


class TargetBatch(NamedTuple):
    """The targets with one number of rows. Those of a kind have the same cells, and the same pattern."""

    targets: np.ndarray
    # (target, row)
    rows: np.ndarray
    kind: np.ndarray
    # (kind, row)
    cells: np.ndarray
    pattern: np.ndarray
    # (pattern, row, row, term): whether two rows share a level of each of the target's own terms.
    alike: np.ndarray


class GivenTheOthers:
    """A function of the variances and the mean, with a log density for each target."""

    def __init__(self, allocation: Allocation, target: str) -> None:
        self._strata = strata = stratify(allocation, keep=[target])
        self._own = np.array([target in term for term in strata.terms])
        self._scores, self._ones = strata.rotate(
            np.array([allocation.scores, np.ones(len(allocation.scores))])
        )
        owner, shared = strata.codes[self._own][0], strata.codes[~self._own]
        _, first, self._cell = np.unique(shared, return_index=True, return_inverse=True, axis=1)
        sizes = np.bincount(owner)
        if len(first) > MOST_CELLS or (sizes**2).sum() > MOST_PAIRS:
            raise ModelError(
                f"Each {target!r}'s likelihood given the others needs at most {MOST_CELLS:,} combinations of the "
                f"other facets, and {MOST_PAIRS:,} pairs of scores within targets. This design has "
                f"{len(first):,} and {(sizes**2).sum():,}. Use a sample of the scores."
            )
        self._shared_alike = _alike(shared[:, first].T)
        order, starts = np.lexsort([self._cell, owner]), np.cumsum(sizes) - sizes
        self._batches = []
        for size in np.unique(sizes):
            targets = np.flatnonzero(sizes == size)
            rows = order[starts[targets, None] + np.arange(size)]
            alike = _alike(strata.codes[self._own].T[rows])
            # Each row is described by the first with which it shares a level.
            _, example, pattern = np.unique(
                alike.argmax(axis=2), return_index=True, return_inverse=True, axis=0
            )
            kinds, kind = np.unique(np.column_stack([pattern, self._cell[rows]]), return_inverse=True, axis=0)
            self._batches.append(TargetBatch(targets, rows, kind, kinds[:, 1:], kinds[:, 0], alike[example]))
        self._count = len(sizes)

    def __call__(self, variances: np.ndarray, mean: np.ndarray) -> np.ndarray:
        deviations, membership = self._scores - mean * self._ones, self._strata.membership
        parts = [
            self._in_stratum(loadings @ variances, deviations[:, membership == stratum])
            for stratum, loadings in enumerate(self._strata.loadings)
        ]
        return np.sum(parts, axis=0)

    def _in_stratum(self, variances: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        prior, copies = self._shared_alike @ variances[~self._own], deviations.shape[1]
        size, weighted = len(prior), np.empty_like(deviations)
        information, precisions = np.zeros(size**2), []
        for batch in self._batches:
            precisions.append(own := np.linalg.inv(batch.alike @ variances[self._own])[batch.pattern])
            pairs = batch.cells[:, :, None] * size + batch.cells[:, None, :]
            np.add.at(information, pairs.ravel(), (own * np.bincount(batch.kind)[:, None, None]).ravel())
            weighted[batch.rows] = own[batch.kind] @ deviations[batch.rows]
        posterior = np.linalg.solve(np.eye(size) + prior @ information.reshape(size, size), prior)
        totals = np.column_stack([np.bincount(self._cell, column) for column in weighted.T])
        left = deviations - (posterior @ totals)[self._cell]

        densities = np.empty(self._count)
        for batch, own in zip(self._batches, precisions, strict=True):
            precision = own - own @ posterior[batch.cells[:, :, None], batch.cells[:, None, :]] @ own
            slopes = own[batch.kind] @ left[batch.rows]
            squares = np.einsum("trc,trc->t", slopes, np.linalg.solve(precision[batch.kind], slopes))
            log_det = np.linalg.slogdet(precision / (2 * np.pi))[1][batch.kind]
            densities[batch.targets] = (copies * log_det - squares) / 2
        return densities


def _alike(codes: np.ndarray) -> np.ndarray:
    """From (..., row, term), whether each pair of rows has the same code: (..., row, row, term)."""
    return codes[..., :, None, :] == codes[..., None, :, :]
