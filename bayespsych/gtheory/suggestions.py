"""Finding the design that refused scores do have."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from bayespsych.data.ratings import Ratings
from bayespsych.errors import ModelError, listing
from bayespsych.gtheory.design import Design, Effect
from bayespsych.gtheory.notation import MOST_FACETS, write

if TYPE_CHECKING:
    from bayespsych.gtheory.allocation import Allocation

# The most columns outside the design that are tried as the facet that a design lacks.
MOST_UNUSED = 20
# A suggested design may drop a facet only if at most this share of its variance would pass for the target's.
MOST_HIDDEN = 0.1


def advice(declared: "Allocation", target: str) -> str:
    """A design close to the declared one that the scores fit, and that does not overstate g."""
    design, hiding = declared.design, list[str]()
    for found in _fitting(declared, target):
        dropped = [facet for facet in design.facets if facet not in found.facets]
        if unsafe := [f for f in dropped if _hidden(declared, found, f, target) > MOST_HIDDEN]:
            hiding = hiding or unsafe
            continue
        constant = [facet for facet in dropped if declared.levels(frozenset([facet])) == 1]
        caveat = f" Results without {listing(constant)} hold for that level alone." if constant else ""
        return f"{caveat} These data have the design {str(found)!r}."
    if not hiding:
        return ""
    return (
        f" Do not leave {listing(hiding)} out: its effects would count as differences in {target!r}, and g "
        f"would be too high. Each {target!r} needs several of its levels, or must share one with others."
    )


def _fitting(declared: "Allocation", target: str) -> Iterator[Design]:
    """Designs that the scores fit, the closest first, with an unused column if one is needed."""
    ratings, design = declared.ratings, declared.design
    unused = [str(name) for name in ratings.unused.columns[:MOST_UNUSED] if ratings.unused[name].min() >= 0]
    unused.sort(key=lambda name: ratings.unused[name].nunique())
    facets = ratings.facets.assign(**{name: ratings.unused[name].to_numpy() for name in unused})
    wider = replace(declared, ratings=Ratings(facets, ratings.scores))
    if wider.levels(design.terms[-1]) == len(facets):
        choices = [list(c) for k in range(len(design.facets), 1, -1) for c in combinations(design.facets, k)]
    else:
        extras = [*combinations(unused, 1), *combinations(unused[:5], 2), *combinations(unused[:4], 3)]
        choices = [[*design.facets, *extra] for extra in extras]
    for names in choices:
        if len(names) > MOST_FACETS or wider.levels(frozenset(names)) < len(facets):
            continue
        if target in design.facets and target not in names:
            continue
        try:
            found = Design(write(names, _nesting_found(wider, names, target)))
        except ModelError:
            continue
        if replace(wider, design=found).seen_from(target).misfit() is None:
            yield found


def _nesting_found(allocation: "Allocation", names: list[str], target: str) -> dict[str, frozenset[str]]:
    """The declared nesting, and that of each facet whose levels occur with only one level of another.

    The target is nested in nothing new, since what it is nested in counts as universe variance.
    """
    design, nesting = allocation.design, {}
    measured = design.closure([target]) if target in design.facets else frozenset()
    for facet in names:
        parents = design.nesting.get(facet, frozenset()).intersection(names)
        # One rater for each person is no nesting, if the same raters recur.
        alone = parents & measured and allocation.levels(parents | {facet}) == allocation.levels(parents)
        term = frozenset([facet]) if alone else parents | {facet}
        settled = (other for other in names if allocation.levels(term | {other}) == allocation.levels(term))
        nesting[facet] = parents if facet in measured else frozenset(settled) - {facet}
    return nesting


def _hidden(declared: "Allocation", found: Design, facet: str, target: str) -> float:
    """The share of a dropped facet's variance that would join the target's in the design `found`.

    A target's variance is how much more its own scores covary than others do, when all facets differ.
    """
    if target not in found.facets:
        return 0.0
    own, dropped = found.closure([target]), declared.design.closure([facet])
    others = [found.closure([other]) for other in found.facets if other not in own]

    def pairs(same: Effect, apart: list[Effect]) -> int:
        """How many pairs of scores share a level of `same` and of none of `apart`."""
        if apart:
            return pairs(same, apart[1:]) - pairs(same | apart[0], apart[1:])
        return int((np.bincount(declared.codes(same)) ** 2).sum())

    def sharing(same: Effect, apart: list[Effect]) -> float:
        return pairs(same | dropped, apart) / max(pairs(same, apart), 1)

    return sharing(own, others) - sharing(frozenset(), [own, *others])
