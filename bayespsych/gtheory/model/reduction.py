"""Reducing a G study's scores, once, to what its likelihood depends on.

Complete facets split the scores into strata. If facets remain, one of them cuts the rows into blocks.
Terms that hold that facet are inner, and the rest are crossed: they link blocks through the cells, which
are the levels of the largest crossed term. The inner term with most levels is the lead. Its levels never
overlap, so taking it out is linear in a few numbers, and the sums that they multiply are made once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayespsych.errors import ModelError, warn
from bayespsych.gtheory.model import kernels
from bayespsych.gtheory.model.blocks import BlockRows, PanelPlaces, cross_products
from bayespsych.gtheory.strata import Strata

# Work is counted as the sum of the cubed sizes of the matrices that one gradient inverts.
MOST_LINKED_LEVELS = 2000
SLOW_LINKED_LEVELS = 1000
MOST_PRODUCTS = 50_000_000


class Balanced(NamedTuple):
    """The data of `kernels.balanced`."""

    # (stratum, effect): takes the variances to each stratum's expected mean square.
    loadings: np.ndarray
    # (stratum, 4): its df, and a, b and c of its sum of squares, a + b (mean - c)².
    sums: np.ndarray


class Unbalanced(NamedTuple):
    """The data of `kernels.unbalanced`. `loadings` are those of `Strata`."""

    loadings: np.ndarray
    # (stratum, 3): the span of its score columns among the crossed levels, and how many columns they stand for.
    strata: np.ndarray
    # (size, 2): each number of rows that a lead level has, and how many have it.
    groups: np.ndarray
    # Cross-products, flat, in regions: the Gram matrix of cells and scores, then each panel. A panel is
    # an array (row, inner effect, block), so that loops over its blocks are vectorised. Its first rows are
    # a triangle of each block's matrix C of inner effects, and the rest their links E to cells and scores.
    base: np.ndarray
    # Summed products of lead levels' totals, with their places in their region. `runs` has the first
    # for each region and row of `groups`.
    runs: np.ndarray
    places: np.ndarray
    products: np.ndarray
    # (panel + 1, 4): where blocks that touch the same cells start in `base` and in the next three arrays.
    panels: np.ndarray
    # (block,): how many blocks of the data each one stands for.
    counts: np.ndarray
    # (inner effect, term): takes the terms' variances to those of each panel's inner effects. These are the
    # levels of inner terms but the lead, or one term's mean and contrasts, where the mean carries the
    # block's own effect.
    inner_loadings: np.ndarray
    # Each panel's columns of the Gram matrix.
    columns: np.ndarray
    # (2, pair): each cell with each of its crossed levels, and then each score column with a level of its own.
    incidence: np.ndarray
    # The term of each crossed level.
    crossed_terms: np.ndarray
    # The lead term, the Gram matrix's width, the scores in a row, the rows, and the size of the largest panel.
    layout: np.ndarray


def reduce(strata: Strata, centred: np.ndarray) -> tuple[Callable[..., Any], Balanced | Unbalanced]:
    """The kernel that suits the design, and its data, for scores with a mean of zero."""
    rotated = strata.rotate(centred)
    copies = np.bincount(strata.membership)
    if len(rotated) == 1:
        sums = np.zeros((len(copies), 4))
        sums[:, 0], sums[:, 1] = copies, np.bincount(strata.membership, rotated[0] ** 2)
        sums[0, 2] = len(centred)
        return kernels.balanced, Balanced(strata.loadings[:, 0].copy(), sums)
    # A stratum's columns matter only through their cross-products, which as many columns as rows can carry.
    parts = [rotated[:, strata.membership == s] for s in range(len(copies))]
    parts = [np.linalg.qr(part.T, mode="r").T if part.shape[1] > len(part) else part for part in parts]
    crossed, root, lead, others = _blocking(strata)
    block = strata.codes[root]
    cell, n_cells = strata.codes[crossed[-1]], strata.levels[crossed[-1]]
    scores = np.hstack(parts)
    width = n_cells + scores.shape[1]

    weight, count = np.ones(len(block)), np.ones(len(block), int)
    rows = BlockRows(block, cell, strata.codes[[lead, *others]], scores, weight, count)
    rows = rows.pooled() if others else rows
    frame = PanelPlaces.of(rows, others, root, len(strata.terms), n_cells, width)
    sizes, counts = np.unique(np.bincount(strata.codes[lead]), return_counts=True)
    if frame.size + np.minimum(counts * (sizes + scores.shape[1]) ** 2, width**2).sum() > MOST_PRODUCTS:
        raise ModelError(
            f"The gaps in these scores have so many patterns that they leave over {MOST_PRODUCTS:,} "
            "sums, which is the limit. Fit a sample of the targets, or use bp.classical.anova_components."
        )

    *offsets, n_levels = np.cumsum([0, *strata.levels[crossed]])
    ends = n_levels + np.cumsum([0, *(part.shape[1] for part in parts)])
    cell_levels = strata.codes[crossed][:, np.unique(cell, return_index=True)[1]].T + offsets
    sources = np.append(np.arange(n_cells).repeat(len(crossed)), np.arange(n_cells, width))
    data = (
        strata.loadings,
        np.column_stack([ends[:-1], ends[1:], copies]),
        np.column_stack([sizes, counts]).astype(float),
        *cross_products(rows, frame, sizes),
        frame.panels,
        frame.counts,
        frame.inner_loadings,
        frame.columns,
        np.array([sources, np.append(cell_levels, np.arange(n_levels, ends[-1]))]),
        np.repeat(crossed, strata.levels[crossed]),
        np.array(
            [lead, width, len(strata.membership), len(block), np.diff(frame.panels[:, 0]).max(initial=0)]
        ),
    )
    return kernels.unbalanced, Unbalanced(*map(np.ascontiguousarray, data))


def _blocking(strata: Strata) -> tuple[list[int], int, int, list[int]]:
    """The crossed terms, the blocks' term, the lead and the other inner terms, for the cheapest blocks."""
    choices = []
    for root in (t for t, term in enumerate(strata.terms) if len(term) == 1):
        crossed = [t for t, term in enumerate(strata.terms) if not strata.terms[root] <= term]
        crossed.sort(key=lambda t: len(strata.terms[t]))
        inner = [t for t in range(len(strata.terms) - 1) if t not in crossed]
        lead, *others = sorted(inner, key=lambda t: -strata.levels[t])
        block = strata.codes[root]
        firsts = [np.unique(strata.codes[t], return_index=True)[1] for t in others]
        sizes = np.bincount(block[np.concatenate([np.empty(0, int), *firsts])]).astype(float)
        work = float(strata.levels[crossed].sum()) ** 3 + (sizes**3).sum()
        choices.append((round(work ** (1 / 3)), (crossed, root, lead, others)))
    linked, best = min(choices, key=lambda choice: choice[0])
    advice = "Fewer levels of the second-largest facet, or fewer scattered gaps, would help."
    if linked > MOST_LINKED_LEVELS:
        raise ModelError(
            f"This unbalanced design links the equivalent of {linked:,} levels, and the limit is "
            f"{MOST_LINKED_LEVELS:,}. {advice} bp.classical.anova_components has no such limit."
        )
    if linked > SLOW_LINKED_LEVELS:
        warn(
            f"This unbalanced design links the equivalent of {linked:,} levels, so sampling is slow. {advice}"
        )
    return best
