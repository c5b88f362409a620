"""Splitting scores into independent strata along the facets that are complete.

A facet is complete when every combination of the others that occurs has all of its levels. Its mean and
its contrasts are then independent, and each follows the design of the remaining facets. With every facet
complete, the strata are the rows of an ANOVA table.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product

import numpy as np

from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.design import Effect


@dataclass(frozen=True, eq=False)
class Strata:
    """The rotation from scores to strata, and each stratum's covariance."""

    complete: list[str]
    # (row, *complete facets): the position of each score. A row is a combination of the other facets.
    index: np.ndarray
    # The effects of those other facets, from the empty one, which all rows share, to their residual.
    terms: list[Effect]
    # (term, row): each row's level of each term.
    codes: np.ndarray
    # (row,): each row's variable, which is one more of the other facets in a multivariate study.
    variables: np.ndarray
    # (stratum, term, effect): takes the design's variance components to the variances of the terms.
    loadings: np.ndarray
    # The stratum of each column that `rotate` returns. Stratum 0 is column 0, which carries the mean.
    membership: np.ndarray

    @cached_property
    def levels(self) -> np.ndarray:
        """The number of levels of each term."""
        return self.codes.max(axis=1) + 1

    def rotate(self, scores: np.ndarray) -> np.ndarray:
        """Scores (..., score) as means and contrasts (..., row, column). Sums of squares are kept."""
        rotated = reflect(scores[..., self.index], len(self.complete))
        return rotated.reshape(*scores.shape[:-1], len(self.index), -1)


def reflect(values: np.ndarray, axes: int) -> np.ndarray:
    """Along each of the last `axes`, the Householder reflection that swaps the first value and the scaled mean."""
    for axis in range(-axes, 0):
        n = values.shape[axis]
        normal = np.eye(1, n)[0] - n**-0.5
        normal /= np.linalg.norm(normal)
        along = np.moveaxis(values, axis, -1)
        values = np.moveaxis(along - 2 * (along @ normal)[..., None] * normal, -1, axis)
    return values


def stratify(allocation: Allocation, keep: Collection[str] = ()) -> Strata:
    """Take out complete facets for as long as there are any, but for those to `keep`."""
    design = allocation.design
    index: np.ndarray = np.arange(len(allocation.scores))
    kept, complete = design.terms[-1], list[str]()
    while True:
        rows = index.reshape(len(index), -1)[:, 0]
        free = (facet for facet in design.primary(kept) if facet not in keep)
        facet = next((f for f in free if allocation.is_complete(f, kept)), None)
        if facet is None:
            break
        kept, complete = kept - {facet}, [facet, *complete]
        others = kept | allocation.by
        order = np.lexsort([allocation.codes(design.closure([facet]))[rows], allocation.codes(others)[rows]])
        index = index[order].reshape(allocation.levels(others), -1, *index.shape[1:])

    terms = [frozenset[str](), *(term for term in design.terms if term <= kept)]
    sizes = dict(zip(complete, index.shape[1:], strict=True))
    # Contrasts of a nested facet are alike whether its parents are averaged or contrasted.
    kinds = [design.closure(compress(complete, on)) - kept for on in product([0, 1], repeat=len(complete))]
    distinct = list(dict.fromkeys(kinds))
    kind_of = np.reshape([distinct.index(kind) for kind in kinds], (2,) * len(complete))
    membership = np.ravel(kind_of[np.ix_(*(np.minimum(np.arange(n), 1) for n in sizes.values()))])
    loadings = np.zeros((len(distinct), len(terms), len(design.terms)))
    for k, term in enumerate(design.terms):
        repeats = math.prod(n for facet, n in sizes.items() if facet not in term)
        loadings[[kind <= term for kind in distinct], terms.index(term & kept), k] = repeats
    codes = np.array([allocation.codes(term)[rows] for term in terms])
    return Strata(complete, index, terms, codes, allocation.slots()[rows], loadings, membership)
