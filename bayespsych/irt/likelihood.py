"""People's likelihoods over a grid of theta, on plain arrays. The cost follows the responses given."""

from typing import TYPE_CHECKING

import numpy as np

from bayespsych.irt.curves import first_row
from bayespsych.irt.layout import Layout

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def incidence(present: np.ndarray) -> "csr_array":
    """A boolean ``(person, item)`` array as a sparse matrix of ones."""
    from scipy.sparse import csr_array

    starts = np.concatenate([[0], np.cumsum(np.count_nonzero(present, axis=1))])
    return csr_array((np.ones(starts[-1]), np.flatnonzero(present) % present.shape[1], starts), present.shape)


def indicators(layout: Layout, codes: np.ndarray) -> "csr_array":
    """A sparse ``(person, row)`` matrix with a one in the table's row of each response."""
    from scipy.sparse import csr_array

    present, starts = codes >= 0, first_row(layout)
    given = incidence(present)
    return csr_array(
        (given.data, starts[given.indices] + codes[present], given.indptr), (len(codes), starts[-1])
    )


def log_likelihood(layout: Layout, table: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each person's log-likelihood ``(..., person, node)`` from a table of log-probabilities."""
    columns = np.moveaxis(table, -2, 0)
    summed = indicators(layout, codes) @ columns.reshape(len(columns), -1)
    return np.moveaxis(summed.reshape(len(codes), *columns.shape[1:]), 0, -2)


def sum_score_likelihood(layout: Layout, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The possible sum scores, and their probabilities ``(..., score, node)`` by Lord and Wingersky."""
    from bayespsych.irt.scoring_loops import lord_wingersky

    lowest = np.array([min(points) for points in layout.points])
    gains = np.concatenate(layout.points) - np.repeat(lowest, layout.n_categories)
    # Points in halves or in tens are whole numbers of some unit.
    whole = np.round(gains * 1e6).astype(np.int64)
    unit = np.gcd.reduce(whole)
    columns = np.moveaxis(table, -2, 0)
    chances = np.exp(columns.reshape(len(columns), -1), order="C")
    # A score can be reached if it has a chance when all categories are alike. Ones never underflow.
    steps = (
        first_row(layout),
        whole // unit,
        np.maximum.reduceat(whole // unit, first_row(layout)[:-1]).cumsum(),
    )
    reached = lord_wingersky(np.ones((len(columns), 1)), *steps)[:, 0] > 0
    found = lord_wingersky(chances, *steps)[reached]
    scores = lowest.sum() + np.flatnonzero(reached) * (unit / 1e6)
    return scores, np.moveaxis(found.reshape(len(scores), *columns.shape[1:]), 0, -2)
