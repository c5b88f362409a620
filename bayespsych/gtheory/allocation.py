"""Which levels of each effect the scores fall in, and whether they fit the design."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayespsych.data.ratings import Ratings, RatingsSource, read_ratings
from bayespsych.errors import DataError, ModelError, listing
from bayespsych.gtheory.design import Design, Effect
from bayespsych.gtheory.suggestions import advice

# An effect is sparse when two targets share, on average, less than this fraction of its levels.
SPARSE_OVERLAP = 0.6
MOST_VARIABLES = 12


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
    """Ratings seen through a design. A nested level is its label together with its parents'.

    In a multivariate study, the column `variable` says what each score is of. It is no facet of the design.
    """

    ratings: Ratings
    design: Design
    variable: str | None = None
    _codes: dict[Effect, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def scores(self) -> np.ndarray:
        return self.ratings.scores.to_numpy()

    @property
    def by(self) -> Effect:
        """The column of variables, if there is one, to join to an effect."""
        return frozenset([self.variable] if self.variable else [])

    @cached_property
    def variables(self) -> list[str]:
        """Their names. A study of one has that of the score."""
        return list(self.labels(self.by)) if self.variable else [str(self.ratings.scores.name)]

    @cached_property
    def parts(self) -> list["Allocation"]:
        """Each variable's own study."""
        if not self.variable:
            return [self]
        whole, picks = self.ratings, (self.slots() == k for k in range(len(self.variables)))
        return [Allocation(Ratings(whole.facets[own], whole.scores[own]), self.design) for own in picks]

    def slots(self, term: Effect = frozenset()) -> np.ndarray:
        """Each score's place in a flat array (level, variable) of an effect; by default, its variable."""
        return self.codes(term) * len(self.variables) + self.codes(self.by)

    def is_shared(self, term: Effect) -> bool:
        """Whether some level of an effect has scores of several variables."""
        return self.levels(term | self.by) > self.levels(term)

    def groups(self, term: Effect) -> np.ndarray:
        """A number for each variable, which is the same for those that an effect's levels link."""
        from scipy.sparse.csgraph import connected_components

        scored = sparse.csr_array((np.ones(len(self.scores)), (self.codes(term), self.slots())))
        return connected_components(scored.T @ scored)[1]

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
        named = [*self.design.primary(term - self.by), *term & self.by]
        if rows.duplicated(named).any():
            named = [facet for facet in (*self.design.facets, *self.by) if facet in term]
        columns = [rows[facet].to_numpy() for facet in named]
        return pd.Index(map(", ".join, zip(*columns, strict=True)), dtype="str", name=", ".join(named))

    def is_complete(self, facet: str, term: Effect) -> bool:
        """Whether each combination of the other facets of `term` has all levels of `facet`, equally many."""
        parents, term = self.design.nesting[facet], term | self.by
        parents = parents if self.is_shared(parents | {facet}) else parents | self.by
        within = np.bincount(self.codes(parents)[self.first_rows(parents | {facet})])
        return bool(np.ptp(within) == 0 and self.levels(term) == self.levels(term - {facet}) * within[0])

    def concentration(self, term: Effect, within: Effect) -> float:
        """The fraction of a component that is left in the mean score of a level of `within`, on average.

        With n equally used levels it is 1 / n.
        """
        return float((self._portions(term, within)[0] ** 2).sum() / self.levels(within))

    def _portions(self, term: Effect, within: Effect) -> tuple[np.ndarray, np.ndarray]:
        """Each level of `term` within each of `within`: its share of the scores there, and its first row."""
        rows, totals = self.first_rows(term | within), np.bincount(self.codes(within))
        shares = np.bincount(self.codes(term | within)) / totals[self.codes(within)[rows]]
        return shares, rows

    def fractions(self, target: str) -> tuple[np.ndarray, np.ndarray]:
        """The two parts of `Weights`, as arrays (effect, variable, variable)."""
        measured, count = self.design.measured(target), len(self.variables)

        def products(codes: np.ndarray, variables: np.ndarray, values: np.ndarray) -> np.ndarray:
            table = sparse.csr_array((values, (codes, variables)), (codes.max() + 1, count))
            return (table.T @ table).toarray()

        rows = self.first_rows(measured | self.by)
        both = products(self.codes(measured)[rows], self.slots()[rows], np.ones(len(rows)))
        own, shared = np.zeros((2, len(self.design.terms), count, count))
        for k, term in enumerate(self.design.terms):
            portions, rows = self._portions(term, measured | self.by)
            same = products(self.codes(term | measured)[rows], self.slots()[rows], portions)
            # Two variables that no target has together still have universe scores that covary.
            own[k] = np.where(both, same / both.clip(1), self.design.as_written(term) <= measured)
            if not term & measured:
                overlap = products(self.codes(term)[rows], self.slots()[rows], portions) - same
                shared[k] = np.clip(overlap / (np.outer(both.diagonal(), both.diagonal()) - both), 0, own[k])
        return own, shared

    def weights(self, target: str) -> Weights:
        """What each component adds to the mean scores of `target`, on average over any variables."""
        return Weights(*(each.diagonal(0, 1, 2).mean(axis=1).tolist() for each in self.fractions(target)))

    def sizes(self, target: str) -> dict[str, float]:
        """The effective number of levels of each facet behind one target's mean score."""
        if self.variable:
            return pd.DataFrame([part.sizes(target) for part in self.parts]).mean().to_dict()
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
        return replace(self, design=found) if usable else self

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
    source: RatingsSource,
    design: Design | str,
    score: str | Sequence[str] = "score",
    target: str = "person",
    variable: str | None = None,
    **reading: Any,
) -> Allocation:
    """Read long scores and check them against a design. `reading` holds the keywords of `read_ratings`."""
    design = Design(design).written
    if variable is None:
        return _fitted(Allocation(read_ratings(source, design.facets, score, **reading), design), target)
    if taken := [facet for facet in design.facets if facet in (variable, "variable", "other_variable")]:
        raise ModelError(
            f"With variable={variable!r}, the design cannot have a facet {taken[0]!r}. It is the design of each "
            "variable's scores, such as 'person x item'."
        )
    declared = Allocation(
        read_ratings(source, [*design.facets, variable], score, **reading), design, variable
    )
    if not 2 <= len(declared.variables) <= MOST_VARIABLES:
        raise DataError(
            f"variable= needs a column with 2 to {MOST_VARIABLES} labels, and {variable!r} has "
            f"{len(declared.variables):,}. Leave it out, or make it a facet of the design."
        )
    allocation = declared.seen_from(target)
    for name, part in zip(declared.variables, declared.parts, strict=True):
        found = _fitted(part, target, f" where {variable!r} is {name!r}").design
        if found != allocation.design:
            raise DataError(
                f"Each {target!r} has one level of {listing(found.single_facets)} where {variable!r} is {name!r}, "
                "but not the same one for every variable. Fit each variable's scores by themselves."
            )
    if allocation.groups(design.measured(target)).any():
        raise DataError(
            f"No {target!r} links some labels of {variable!r} to the others, so their universe scores have no "
            "correlation. Fit each variable's scores by themselves."
        )
    return allocation


def _fitted(declared: Allocation, target: str, where: str = "") -> Allocation:
    """One variable's scores as the target sees them, if they fit their design."""
    allocation, score = declared.seen_from(target), declared.ratings.scores.name
    if problem := allocation.misfit():
        raise DataError(
            f"The data{where} do not fit the design {str(declared.design)!r}. {problem}{advice(declared, target)}"
        )
    spread = np.ptp(allocation.scores)
    if spread == 0:
        raise DataError(
            f"Every value of {score!r}{where} is {allocation.scores[0]:g}, so there is no variance to split."
        )
    if not 1e-100 < spread < 1e100:
        raise DataError(
            f"The values of {score!r}{where} span {spread:g}, too extreme to be squared. Change their units."
        )
    return allocation
