"""Which levels of each effect the scores fall in, and whether they fit the design."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data.ratings import Ratings, RatingsSource, read_ratings
from bayespsych.errors import DataError, listing
from bayespsych.gtheory.design import Design, Effect
from bayespsych.gtheory.suggestions import advice

# An effect is sparse when two targets share, on average, less than this fraction of its levels.
SPARSE_OVERLAP = 0.6


@dataclass(frozen=True)
class Weights:
    """Each component's fraction in the variance (`own`) and covariance (`shared`) of targets' mean scores."""

    own: list[float]
    shared: list[float]

    def is_sparse(self, effect: int) -> bool:
        """Whether targets mostly got different levels of the effect at this position."""
        return self.shared[effect] < SPARSE_OVERLAP * self.own[effect]


@dataclass(frozen=True, eq=False)
class Allocation:
    """Ratings seen through a design. A nested level is its label together with its parents'."""

    ratings: Ratings
    design: Design
    _codes: dict[Effect, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def scores(self) -> np.ndarray:
        return self.ratings.scores.to_numpy()

    def codes(self, term: Effect) -> np.ndarray:
        """Each score's level of an effect, numbered in order of first appearance."""
        if term not in self._codes:
            if len(term) > 1:
                last = frozenset([max(term)])
                keys = self.codes(term - last) * self.levels(last) + self.codes(last)
            else:
                keys = self.ratings.facets[min(term)] if term else np.zeros(len(self.scores))
            self._codes[term] = pd.factorize(keys)[0]
        return self._codes[term]

    def levels(self, term: Effect) -> int:
        """How many levels of an effect have a score."""
        return int(self.codes(term).max()) + 1

    def first_rows(self, term: Effect) -> np.ndarray:
        """The first score in each level of an effect."""
        return np.unique(self.codes(term), return_index=True)[1]

    def labels(self, term: Effect) -> pd.Index:
        """The labels of an effect's levels. Parents are added only where the labels would repeat."""
        rows = self.ratings.facets.iloc[self.first_rows(term)]
        named = self.design.primary(term)
        if rows.duplicated(named).any():
            named = [facet for facet in self.design.facets if facet in term]
        columns = [rows[facet].to_numpy() for facet in named]
        return pd.Index(map(", ".join, zip(*columns, strict=True)), dtype="str", name=", ".join(named))

    def is_complete(self, facet: str, term: Effect) -> bool:
        """Whether each combination of the other facets of `term` has all levels of `facet`, equally many."""
        parents = self.design.nesting[facet]
        within = np.bincount(self.codes(parents)[self.first_rows(parents | {facet})])
        return bool(np.ptp(within) == 0 and self.levels(term) == self.levels(term - {facet}) * within[0])

    def concentration(self, term: Effect, within: Effect) -> float:
        """The fraction of a component that is left in the mean score of a level of `within`, on average.

        With n equally used levels it is 1 / n.
        """
        return float((self._portions(term, within)[0] ** 2).sum() / self.levels(within))

    def _portions(self, term: Effect, within: Effect) -> tuple[np.ndarray, np.ndarray]:
        """Each level of `term` within each of `within`: its share of the scores there, and its code."""
        rows, totals = self.first_rows(term | within), np.bincount(self.codes(within))
        shares = np.bincount(self.codes(term | within)) / totals[self.codes(within)[rows]]
        return shares, self.codes(term)[rows]

    def weights(self, target: str) -> Weights:
        """What each component adds to the mean scores of `target`."""
        measured = self.design.measured(target)
        count = self.levels(measured)
        own, shared = [], []
        for term in self.design.terms:
            portions, codes = self._portions(term, measured)
            own.append(self.concentration(term, measured))
            overlap = ((np.bincount(codes, portions) ** 2).sum() / count - own[-1]) / (count - 1)
            shared.append(0.0 if term & measured else float(np.clip(overlap, 0, own[-1])))
        return Weights(own, shared)

    def sizes(self, target: str) -> dict[str, float]:
        """The effective number of levels of each facet behind one target's mean score."""
        measured = self.design.measured(target)
        return {
            facet: round(
                self.concentration(parents, measured) / self.concentration(parents | {facet}, measured), 9
            )
            for facet, parents in self.design.nesting.items()
            if facet not in measured
        }

    def seen_from(self, target: str) -> "Allocation":
        """The same scores, with a design that knows the facets of which each target has just one level."""
        design = self.design
        if target not in design.facets:
            return self
        measured, single = design.closure([target]), {}
        for owner in (facet for facet in design.facets if facet in measured):
            own = design.closure([owner])
            single[owner] = [
                facet
                for facet, parents in design.nesting.items()
                if facet not in measured
                and owner not in parents
                and self.levels(own | parents | {facet}) == self.levels(own)
            ]
        found = design.with_single({owner: facets for owner, facets in single.items() if facets})
        # With one score for each target, nothing would be left to tell it from error.
        usable = found.closure([target]) != found.terms[-1]
        return Allocation(self.ratings, found, self._codes) if usable else self

    def misfit(self) -> str | None:
        """Why some component of the design cannot be estimated from these scores, if one cannot."""
        design, whole = self.design, self.design.terms[-1]
        if self.levels(whole) < len(self.scores):
            codes = self.codes(whole)
            rows = self.ratings.facets[codes == np.bincount(codes).argmax()]
            cell = ", ".join(f"{facet} {rows[facet].iloc[0]!r}" for facet in design.facets)
            return (
                f"Rows {listing(rows.index, 4)} are all scores of {cell}. Repeats are never averaged: "
                "keep one, or add the facet that tells them apart."
            )
        for term in design.terms:
            for facet in design.primary(term):
                rest = term - {facet}
                if self.levels(term) > self.levels(rest):
                    continue
                if not rest:
                    return f"{facet!r} has one level, so its variance cannot be estimated."
                if len(rest) == 1 and self.levels(frozenset([facet])) == self.levels(rest):
                    return f"{min(rest)!r} and {facet!r} always vary together, so they are one facet."
                return (
                    f"Each {design.write(rest)!r} has one level of {facet!r}, so the effects "
                    f"{design.write(rest)!r} and {design.write(term)!r} cannot be told apart."
                )
        return None


def allocate(
    source: RatingsSource, design: Design | str, score: str = "score", target: str = "person", **reading: Any
) -> Allocation:
    """Read long scores and check them against a design. `reading` holds the keywords of `read_ratings`."""
    design = Design(design).written
    declared = Allocation(read_ratings(source, design.facets, score, **reading), design)
    allocation = declared.seen_from(target)
    if problem := allocation.misfit():
        raise DataError(
            f"The data do not fit the design {str(design)!r}. {problem}{advice(declared, target)}"
        )
    spread = np.ptp(allocation.scores)
    if spread == 0:
        raise DataError(
            f"Every value of {score!r} is {allocation.scores[0]:g}, so there is no variance to split."
        )
    if not 1e-100 < spread < 1e100:
        raise DataError(
            f"The values of {score!r} span {spread:g}, too extreme to be squared. Change their units."
        )
    return allocation
