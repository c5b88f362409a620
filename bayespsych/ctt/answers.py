"""The answers that a reliability analysis can use, and the refusals of those that it cannot."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from bayespsych.ctt.likelihood import SufficientRows
from bayespsych.data import Responses, SurveyWeights
from bayespsych.data.grouping import answered
from bayespsych.data.traits import Traits
from bayespsych.data.weighting import population_weights
from bayespsych.errors import DataError, ModelError, listing, require_known

MODELS = ("congeneric", "tau-equivalent", "parallel")
FEWEST_PEOPLE = 3
# Past these, a fit would take hours.
MOST_ITEMS, MOST_ITEMS_WITH_GAPS = 1000, 300


def moments(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each item's weighted mean and SD. With equal weights, the variance divides by n - 1."""
    seen = ~np.isnan(scores)
    total, people = weights @ seen, seen[weights > 0].sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = weights @ np.nan_to_num(scores) / total
        return mean, np.sqrt(weights @ np.nan_to_num(scores - mean) ** 2 / total * people / (people - 1))


@dataclass(frozen=True, eq=False)
class Answers:
    """Standardised scores of the people who answered anything, on the items that vary."""

    # (person, item): (score - centre) / spread, NaN where missing. Working in these units keeps every result
    # the same when scores are rescaled or shifted.
    z: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    items: tuple[str, ...]
    # The people's positions in the data, and their clusters.
    rows: np.ndarray
    cluster: np.ndarray | None
    # Items with fewer than two different scores.
    set_aside: tuple[str, ...]
    # Of these people, with weights that average 1.
    survey: SurveyWeights | None = None

    @classmethod
    def of(cls, data: Responses) -> Self:
        """Set aside constant items and empty people, and refuse data that leave too little."""
        scores, names = data.scores.to_numpy(), np.array(data.items, dtype=object)
        weights, anything = population_weights(data), answered(data)
        counted = scores[weights > 0] if data.survey else scores
        varies = np.fmax.reduce(counted, initial=-np.inf) > np.fmin.reduce(counted, initial=np.inf)
        if (people := np.count_nonzero(weights * anything)) < FEWEST_PEOPLE:
            raise DataError(f"Reliability needs at least {FEWEST_PEOPLE} people with answers, not {people}.")
        if varies.sum() < 2:
            constant = f" Scores do not vary on {listing(names[~varies])}." if not varies.all() else ""
            raise DataError(
                f"Reliability needs at least 2 items whose scores vary, not {varies.sum()}.{constant} "
                "Name more with items=."
            )
        scores = scores[:, varies]
        rows = np.flatnonzero(~np.isnan(scores).all(axis=1))
        scores = np.ascontiguousarray(scores[rows])
        if scores.shape[1] > (MOST_ITEMS_WITH_GAPS if np.isnan(scores).any() else MOST_ITEMS):
            raise DataError(
                f"A scale may have {MOST_ITEMS:,} items, or {MOST_ITEMS_WITH_GAPS} if answers are missing, "
                f"and this one has {scores.shape[1]:,}. Choose fewer with items=, or use bp.fit_irt."
            )
        centre, spread = moments(scores, weights[rows])
        cluster = None if data.cluster is None else data.cluster.to_numpy()[rows]
        z = (scores - centre) / spread
        survey = data.survey and data.survey.scaled(anything).select(rows)
        return cls(z, centre, spread, tuple(names[varies]), rows, cluster, tuple(names[~varies]), survey)

    def among(self, people: np.ndarray) -> Self:
        """Some people's answers to the same items, in the same units."""
        cluster = None if self.cluster is None else self.cluster[people]
        if survey := self.survey and self.survey.select(people):
            if not (weight := survey.weight).any():
                raise DataError("Everyone there has a weight of zero.")
            survey = replace(survey, weight=weight / weight[weight > 0].mean())
        return replace(self, z=self.z[people], rows=self.rows[people], cluster=cluster, survey=survey)

    def on(self, own: np.ndarray) -> Self:
        """The same people's answers to some of the items."""
        items = tuple(compress(self.items, own))
        return replace(self, z=self.z[:, own], centre=self.centre[own], spread=self.spread[own], items=items)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.survey.weight.to_numpy() if self.survey else np.ones(len(self.z))

    @cached_property
    def seen(self) -> np.ndarray:
        """Which answers are not missing."""
        return ~np.isnan(self.z)

    @cached_property
    def sufficient(self) -> SufficientRows:
        """What the likelihood needs of the answers."""
        return SufficientRows.weighing(self.z)(self.weights)

    @cached_property
    def together(self) -> np.ndarray:
        """How many people answered each pair of items."""
        seen = self.seen[self.weights > 0].astype(float)
        return seen.T @ seen

    @cached_property
    def products(self) -> np.ndarray:
        """The mean product of each pair of items, which is about their correlation; 0 if never paired."""
        filled = np.where(self.seen, self.z, 0.0)
        together = (self.seen.T * self.weights) @ self.seen if self.survey else self.together
        return (filled.T * self.weights) @ filled / np.where(together, together, 1)

    @property
    def unpaired(self) -> np.ndarray:
        """The pairs of items that too few people share for their covariance to be estimated freely."""
        return (self.together < min(10, len(self.z) / 2)) & ~np.eye(len(self.items), dtype=bool)

    def require_identified(self, model: str, traits: Traits | None = None) -> None:
        """Refuse a design that cannot tell true scores from error under `model`."""
        from scipy.sparse.csgraph import connected_components, shortest_path

        require_known(model, MODELS, "model")
        if traits:
            return self._require_traits(model, traits)
        linked = (self.together > 0) & ~np.eye(len(self.items), dtype=bool)
        count, island = connected_components(linked, directed=False)
        if count > 1:
            islands = pd.Series(self.items).groupby(island).agg(lambda names: f"({listing(names, 6)})")
            raise DataError(
                f"Nobody answered items from two of these sets: {', '.join(islands.iloc[:8])}. Nothing shows "
                "that they measure the same thing. Analyse each set by itself, with items=."
            )
        # Free loadings need a cycle of an odd number of items, such as a triangle.
        odd = shortest_path(linked, unweighted=True, indices=0) % 2
        if model == "congeneric" and not (linked & (odd[:, None] == odd)).any():
            raise ModelError(
                f"The congeneric model needs three items answered together, and {listing(self.items, 6)} are "
                "only ever answered in pairs. Use model='tau-equivalent', which gives them one loading."
            )
        return None

    def _require_traits(self, model: str, traits: Traits) -> None:
        members = traits.members(self.items)
        # Like any factor, a general trait is fixed by three things that share nothing else.
        if traits.general and len(members) + np.sum(~members.any(axis=0)) < 3:
            raise ModelError(
                "A bifactor model needs three subscales, counting each item that is in none as one. With two, the "
                "data cannot say which is closer to the general trait. Use structure='correlated', which gives "
                "omega and added value too. Or leave one subscale out of traits=, so that its items define the "
                "general trait."
            )
        for name, own in zip(traits.names, members, strict=True):
            if traits.general and own.sum() < 3:
                raise ModelError(
                    f"In a bifactor model a trait needs 3 items whose scores vary, and {name!r} has 2. Leave it out "
                    "of traits=, and its items measure the general trait alone."
                )
            # The other traits tell a pair's loadings apart.
            self.on(own).require_identified(model if own.sum() > 2 else "tau-equivalent")
        reached = (self.seen[self.weights > 0] @ members.T).astype(float)
        if (both := reached.T @ reached).min() < FEWEST_PEOPLE:
            pair = np.array(traits.names)[list(np.unravel_index(both.argmin(), both.shape))]
            raise DataError(
                f"Only {both.min():.0f} people answered items of both {listing(pair)}, too few to relate them."
            )
        self.require_identified("tau-equivalent")
