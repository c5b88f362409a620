"""What the known columns of a table say of its gaps, if rows are roughly normal within groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# A group's covariances lean on the pooled ones by this many people, and one more for each column.
BORROWED = 10
MOST_STEPS, SETTLED = 200, 1e-4


class Gap(NamedTuple):
    """The `people` of one `group` who lack the same `terms`, and the `covariance` of what they lack."""

    people: np.ndarray
    group: int
    terms: np.ndarray
    covariance: np.ndarray


def steadied(covariances: np.ndarray, sizes: np.ndarray, *, alike: bool = False) -> np.ndarray:
    """Groups' covariances drawn towards the pooled ones, or made `alike`. All can be inverted."""
    pooled = np.average(covariances, axis=0, weights=sizes)
    pooled += np.diag(np.where(pooled.diagonal() > 0, pooled.diagonal(), 1.0)) / sizes.sum()
    own = (0.0 if alike else 1.0) * sizes / (sizes + BORROWED + len(pooled))
    return pooled + own[:, None, None] * (covariances - pooled)


def expected(x: np.ndarray, group: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, list[Gap]]:
    """Centred rows with each NaN at its mean given the rest of its row, and what that leaves unknown."""
    absent, precisions = np.isnan(x), np.linalg.inv(covariances)
    filled, gaps, rows = np.where(absent, 0.0, x), [], np.flatnonzero(absent.any(axis=1))
    keys = pd.DataFrame(np.packbits(absent[rows], axis=1)).assign(group=group[rows])
    for alike in keys.groupby(list(keys)).indices.values():
        people = rows[alike]
        terms, own = np.flatnonzero(absent[people[0]]), group[people[0]]
        precision = precisions[own, terms]
        covariance = np.linalg.inv(precision[:, terms])
        filled[people[:, None], terms] = -filled[people] @ precision.T @ covariance
        gaps.append(Gap(people, own, terms, covariance))
    return filled, gaps


def moments(
    x: np.ndarray, group: np.ndarray, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's weighted means and covariances by the EM algorithm, and the rows as it filled them, centred."""
    sizes, table = np.bincount(group), pd.DataFrame(x)
    members = [np.flatnonzero(group == k) for k in range(len(sizes))]
    weight = np.ones(len(x)) if weight is None else weight
    share = weight / np.bincount(group, weight).clip(1e-300)[group]

    def products(rows: np.ndarray) -> np.ndarray:
        return np.array([rows[own].T * share[own] @ rows[own] for own in members])

    total, known = (each.mul(weight, axis=0).groupby(group).sum() for each in (table, table.notna()))
    means = (total / known).fillna(table.mean()).to_numpy()
    filled = np.nan_to_num(x - means[group])
    covariances, spread = products(filled), np.maximum(np.nanstd(x, axis=0), 1e-100)
    # Groups start alike, so that one which lacks a whole column keeps the others' regression for it.
    for alike in (True, False)[: min(len(sizes), 2) * np.isnan(x).any()]:
        for _ in range(MOST_STEPS):
            filled, gaps = expected(x - means[group], group, steadied(covariances, sizes, alike=alike))
            move = np.array([share[own] @ filled[own] for own in members])
            means, filled, last = means + move, filled - move[group], covariances
            covariances = products(filled)
            for people, own, terms, covariance in gaps:
                covariances[own, terms[:, None], terms] += covariance * share[people].sum()
            if (
                max(abs(move / spread).max(), abs((covariances - last) / spread / spread[:, None]).max())
                < SETTLED
            ):
                break
    return means, covariances, filled
