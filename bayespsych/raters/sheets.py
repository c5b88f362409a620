"""The many-facet model's arithmetic, for NumPy and PyTensor alike.

A *sheet* is all that one rater gives one person, and is the testlet. Slopes are equal, so only a sheet's total bears
on theta, and severity only moves that total's curve along the scale. The halo is therefore integrated out of a few
curves, however many raters and people there are.
"""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from bayespsych.bootstrap import indicators
from bayespsych.data.patterns import distinct
from bayespsych.data.ratings import Ratings
from bayespsych.errors import DataError, listing
from bayespsych.irt import curves
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.layout import Layout
from bayespsych.irt.nodes import normal_taps
from bayespsych.raters.design import criteria
from bayespsych.raters.options import FacetsOptions

# ``threshold`` by step, ``severity`` by level, and any ``halo_sd``.
type FacetValues = Mapping[str, Any]

# Products of two such factors stay out of the slow subnormal range.
LOWEST_LOG = -200.0


class Scoresheets:
    """Ratings, given as each one's `person`, `criterion`, `level` of every facet (raters first) and category `code`.

    Attributes
    ----------
    sheet, item : int arrays (rating,)
        An item is a criterion at the levels of any facets that vary within sheets. `items` is their layout.
    owner, rater, condition, row : int arrays (sheet,)
        A condition is the levels of the other facets.
    codes : int array (sheet, item)
    forms, kinds, rows : int arrays
        The distinct sets of items; pairs of a form and a total; and pairs of a kind and a condition.
    """

    def __init__(
        self, layout: Layout, person: np.ndarray, criterion: np.ndarray, level: np.ndarray, code: np.ndarray
    ) -> None:
        self.layout, self.person, self.criterion = layout, person, criterion
        self.level, self.code = level, code
        pairs, self.sheet, _ = distinct(np.column_stack([person, level[:, 0]]))
        self.owner, self.rater = pairs.T
        first = level[np.unique(self.sheet, return_index=True)[1]]
        steady = (level == first[self.sheet]).all(axis=0)
        self._conditions, self.condition, _ = distinct(first[:, steady])
        items, self.item, _ = distinct(np.column_stack([criterion, level[:, ~steady]]))
        self.items, self._steps = layout.take(items[:, 0])
        self._step_levels = items[self.items.step_item, 1:]
        self.codes = np.full((len(pairs), len(items)), -1, np.int8)
        self.codes[self.sheet, self.item] = code
        self.forms, self._form, _ = distinct(self.codes >= 0)
        self.kinds, kind, _ = distinct(np.column_stack([self._form, self.codes.clip(0).sum(axis=1)]))
        self.rows, self.row, _ = distinct(np.column_stack([kind, self.condition]))
        # By person: the rows that they have, and how often they passed each step.
        people = indicators(person, person.max() + 1).T
        self.given = (
            indicators(self.owner, people.shape[0]).T @ indicators(self.row, len(self.rows))
        ).tocsr()
        rating, step = np.nonzero(np.arange(code.max()) < code[:, None])
        steps = indicators(self.items.first_step[self.item[rating]] + step, len(self._steps))
        self.passed = people[:, rating] @ steps

    @classmethod
    def of(cls, ratings: Ratings, options: FacetsOptions, layout: Layout, levels: pd.Index) -> Self:
        """People are numbered as they first appear. Refuses a criterion, level or score that the fit lacks."""

        def positions(known: pd.Index, labels: pd.Series, name: str) -> np.ndarray:
            if ((found := known.get_indexer(pd.Index(labels))) < 0).any():
                raise DataError(
                    f"The fit has no {name} {listing(labels[found < 0].unique(), 5)}. Fit again with it."
                )
            return found

        facets, labels = (levels.get_level_values(k) for k in (0, 1))
        level = [
            np.flatnonzero(facets == name)[positions(labels[facets == name], ratings.facets[name], name)]
            for name in options.ordered
        ]
        criterion = positions(pd.Index(layout.items), criteria(ratings, options), "criterion")
        matches = padded_points(layout, np.nan)[criterion] == ratings.scores.to_numpy()[:, None]
        if len(stray := ratings.scores[~matches.any(axis=1)]):
            raise DataError(
                f"Row {stray.index[0]} has the score {stray.iloc[0]:g}, which the fit's rubric lacks."
            )
        person = pd.factorize(ratings.facets[options.person])[0]
        return cls(layout, person, criterion, np.column_stack(level), matches.argmax(axis=1))

    def parameters(self, values: FacetValues) -> dict[str, Any]:
        """Those of the `items`, before any shift."""
        harder = sum(values["severity"][level] for level in self._step_levels.T)
        return {"a": np.ones(len(self.items.items)), "intercept": -values["threshold"][self._steps] - harder}

    def shifts(self, values: FacetValues) -> Any:
        """How much harder each condition makes every item."""
        return sum(values["severity"][level] for level in self._conditions.T)

    def curves(self, xp: Any, values: FacetValues, lattice: np.ndarray) -> Any:
        """Each kind's log-likelihood at values of theta plus halo, less the sum of the intercepts that were passed."""
        parameters, (form, total) = self.parameters(values), self.kinds.T
        lowest: Any = sum(
            (1.0 * self.forms[:, block.items]) @ block.log_probs(xp, lattice, parameters)[:, 0]
            for block in self.items.blocks()
        )
        return lowest[form] + np.outer(total, lattice)

    def table(self, values: FacetValues, low: float, high: float) -> Callable[[np.ndarray], np.ndarray]:
        """A function for the `curves`, averaged over halo, by ``(row, node)`` at any theta from `low` to `high`."""
        from scipy.interpolate import CubicSpline

        shift, spacing, margin = self.shifts(values), self.spacing(values) / 2, self.margin(values)
        lattice = np.linspace(
            low - margin, high + margin, min(int((high - low + 2 * margin) / spacing), 1000) + 2
        )
        logs = self.curves(np, values, lattice)
        if "halo_sd" in values:
            peak = logs.max(axis=1, keepdims=True)
            logs = peak + np.log(np.exp((logs - peak).clip(LOWEST_LOG)) @ blur(values["halo_sd"], lattice))
        spline = CubicSpline(lattice, logs, axis=1)
        return lambda theta: spline((theta - shift[:, None]).clip(*lattice[[0, -1]]))[*self.rows.T]

    def margin(self, values: FacetValues) -> float:
        """How far beyond theta the `curves` are needed."""
        return np.abs(self.shifts(values)).max() + 4 * values.get("halo_sd", 0.0)

    def spacing(self, values: FacetValues, prior_sd: float | None = None) -> float:
        """One that resolves every sheet's curve and, given a prior's SD, everyone's posterior."""
        parameters = self.parameters(values)
        theta = np.linspace(-parameters["intercept"].max() - 1, 1 - parameters["intercept"].min(), 33)
        information = (self.forms @ curves.information(self.items, parameters, theta)).max(axis=1)
        spacing = min(0.75 / np.sqrt(information.max()), 0.55)
        if prior_sd is None:
            return spacing
        precision = np.bincount(
            self.owner, 1 / (1 / information + values.get("halo_sd", 0.0) ** 2)[self._form]
        )
        return min(spacing, 1.2 / np.sqrt(precision.max() + prior_sd**-2))

    def simulate(self, values: FacetValues, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """New codes from people of this `theta`."""
        halo = values.get("halo_sd", 0.0) * rng.standard_normal(len(self.owner))
        at = theta[self.person] + halo[self.sheet] - values["severity"][self.level].sum(axis=1)
        steps = np.full((len(self.layout.items), self.layout.n_categories.max()), np.inf)
        steps[self.layout.step_item, self.layout.step_number] = values["threshold"]
        return drawn_categories(at[:, None] - steps[self.criterion, 1:], rng)


def drawn_categories(log_odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random codes, from the log odds ``(rating, step)`` of each category against the one before."""
    logits = np.pad(log_odds.cumsum(axis=1), [(0, 0), (1, 0)])
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def blur(sd: float, lattice: np.ndarray) -> np.ndarray:
    """The matrix that averages a function on a lattice over a normal effect."""
    place = np.arange(len(lattice))
    return halo_taps(np, sd, lattice)[np.abs(place[:, None] - place)]


def halo_taps(xp: Any, sd: Any, lattice: np.ndarray) -> Any:
    """A normal's weights at each distance on a lattice, from zero."""
    return normal_taps(xp, sd / (lattice[1] - lattice[0]), len(lattice) - 1)[len(lattice) - 1 :]
