"""Each target's universe score, as a weighted sum of effects."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.design import Effect


def universe_weights(
    allocation: Allocation, measured: Effect, fixed: Effect, composite: np.ndarray
) -> dict[Effect, Any]:
    """A matrix (target, level and variable) for each effect that is made of the `measured` and `fixed` facets.

    A score is averaged over all of the study's levels of the fixed facets, also those that its target lacks.
    """
    design, count, targets = allocation.design.written, len(composite), allocation.levels(measured)
    # Columns are numbers, which no other name can clash with.
    place = {facet: k for k, facet in enumerate(design.facets)}
    codes = pd.DataFrame({k: allocation.codes(frozenset([facet])) for facet, k in place.items()})

    def columns(facets: Effect) -> list[int]:
        return sorted(place[facet] for facet in facets)

    def averaged(grid: pd.DataFrame, facet: str, variable: int) -> pd.DataFrame:
        """With a row for each level of the facet. Levels count alike, or by how many are nested in them."""
        own, parents = design.closure([facet]), columns(design.nesting[facet])
        inside = design.closure(other for other in design.facets if facet in design.closure([other]))
        groups = allocation.groups(own)
        rows = codes[groups[allocation.slots()] == groups[variable]]
        sizes = rows[columns(inside)].drop_duplicates().groupby(columns(own)).size()
        share = sizes / (sizes.groupby(parents).transform("sum") if parents else sizes.sum())
        grid = grid.merge(share.reset_index(name="share"), "inner" if parents else "cross", parents or None)
        grid["weight"] *= grid.pop("share")
        return grid

    found = {}
    for term in allocation.design.terms:
        if not (facets := allocation.design.as_written(term)) <= measured | fixed:
            continue
        levels, parts = allocation.levels(term), []
        known = codes.iloc[allocation.first_rows(term)][columns(facets)].assign(level=range(levels))
        for variable in np.flatnonzero(composite).tolist():
            grid = codes.iloc[allocation.first_rows(measured)][columns(measured)]
            grid = grid.assign(target=range(targets), weight=1.0)
            for facet in sorted(facets & fixed, key=lambda facet: (len(design.nesting[facet]), facet)):
                grid = averaged(grid, facet, variable)
            grid = grid.merge(known, "left", columns(facets))
            # One further level stands for all of a target's that have no score.
            unseen = (grid["weight"] ** 2)[grid["level"].isna()].groupby(grid["target"]).sum() ** 0.5
            further = unseen.reset_index().assign(level=levels + unseen.index.to_numpy())
            both = pd.concat([grid.dropna(), further])
            parts.append(
                [composite[variable] * both["weight"], both["target"], both["level"] * count + variable]
            )
        weight, target, slot = np.hstack(parts)
        width = max(levels, int(slot.max()) // count + 1) * count
        found[term] = sparse.csr_array((weight, (target.astype(int), slot.astype(int))), (targets, width))
    return found
