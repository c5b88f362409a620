"""A survey's scores, and the population figures that they give."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtri

from bayespsych.data import SurveyWeights
from bayespsych.data.estimates import Replicated
from bayespsych.data.table import matching, several
from bayespsych.engine.backend.threads import one_blas_thread
from bayespsych.errors import DataError, ModelError, listing, warn
from bayespsych.files import PathLike
from bayespsych.methods import Plot
from bayespsych.scale import pliability
from bayespsych.scale.findings import PLAUSIBLE
from bayespsych.scale.gaps import as_cuts, gap_features, gap_values
from bayespsych.scale.reweighting import NO_VARIANCE, replicated
from bayespsych.scale.samples import Sample
from bayespsych.surveys import statistics
from bayespsych.surveys.domains import ByGroup, divided
from bayespsych.surveys.league import League
from bayespsych.surveys.variables import Variables, by_set

PERCENTILES = (5, 10, 25, 50, 75, 90, 95)


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """Scores or plausible values under a survey's design. Make one with `read_scores`.

    Each figure is design-based draws, in score points, whose median is the weighted estimate and whose SD is its
    standard error. All of one `Scores`'s draws are joint, so they can be added and subtracted. `classical` gives
    tables instead. ``by=`` takes one column or several, and each becomes a dim.

    Attributes
    ----------
    values : array (plausible value, person)
    survey : SurveyWeights
    rows : int array
        These people's positions in the table.
    columns, notes : tuple of str
        The columns of scores, and what reading skipped or assumed.
    """

    values: np.ndarray
    survey: SurveyWeights
    rows: np.ndarray
    variables: Variables
    columns: tuple[str, ...]
    notes: tuple[str, ...]
    draws: int
    seed: int
    tabled: bool = False

    @property
    def classical(self) -> Self:
        """The same scores, whose figures are tables: ``estimate``, ``se``, a 95% interval, the variance's parts, ``n``.

        Examples
        --------
        >>> scores = bp.read_scores(pd.DataFrame({"x": [400, 450, 500, 550]}), "x")
        >>> scores.classical.mean()[["estimate", "se"]].round(2).to_numpy().tolist()
        [[475.0, 32.27]]
        """
        return replace(self, tabled=True)

    def mean(self, by: Any = None) -> Any:
        """The mean.

        Examples
        --------
        >>> scores = bp.read_scores(bp.simulate.survey(seed=1), "pv*", survey=bp.Survey("weight", psu="school"))
        >>> scores.mean(by="female").dims
        ('chain', 'draw', 'female')
        """
        return self._result("mean", self._by(by, self._each(statistics.mean)))

    def sd(self, by: Any = None) -> Any:
        """The standard deviation, which divides by the sum of the weights."""
        return self._result("sd", self._by(by, self._each(statistics.sd)), ends=(0, None))

    def percentile(self, percents: ArrayLike = PERCENTILES, by: Any = None) -> Any:
        """The smallest scores whose cumulative weight reaches each of `percents`, along ``percentile``."""
        at = np.unique(np.asarray(percents))
        if not len(at) or at.dtype.kind not in "iuf" or not 0 < at[0] <= at[-1] < 100 or at[-1] < 1:
            raise ModelError(
                f"Percentiles lie between 0 and 100, such as [10, 50, 90]; these are {percents!r}."
            )
        found = self._by(by, self._each(partial(statistics.percentile, shares=at / 100)))
        return self._result("score", found, {"percentile": at})

    def percent_above(self, cuts: ArrayLike, by: Any = None) -> Any:
        """The percent of people at or above each of `cuts`, along ``cut``."""
        found = self._by(by, self._each(partial(statistics.percent_above, cuts=as_cuts(cuts))))
        return self._result("percent", found, {"cut": np.unique(np.asarray(cuts))}, (0, 100))

    def difference(self, column: str, a: Any, b: Any, by: Any = None) -> Any:
        """The mean of those whose `column` is `a`, less that of those whose is `b`."""
        statistic = partial(
            replicated, features=lambda *groups: [x[:, None] for x in groups], value=_difference
        )
        return self._result("difference", self._by(by, self._between(column, a, b, statistic)))

    def gap(self, column: str, a: Any, b: Any, by: Any = None) -> Any:
        """That difference as a Dataset of ``d``, ``p_superior`` and ``v``; see `bayespsych.gap`."""
        statistic = partial(replicated, features=gap_features, value=_gap)
        found = self._by(by, self._between(column, a, b, statistic))
        result = self._result("gap", found, {"statistic": ["d", "p_superior", "v"]})
        if self.tabled:
            return result
        return result.to_dataset("statistic").assign(p_superior=lambda gap: gap["p_superior"].clip(0, 1))

    def pliability(self, column: str, a: Any, b: Any, by: Any = None, *, limit: float = PLAUSIBLE) -> Any:
        """How that gap fares as the scale is bent; see `bayespsych.pliability`. With `by`, a dict by group."""
        found = {}
        for label, rows in divided(self.levels(by), len(self.rows)).items():
            groups = self.two_groups(column, a, b, rows).values()
            options: dict[str, Any] = {
                "survey": self.survey,
                "draws": self.draws,
                "seed": self.seed,
                "limit": limit,
            }
            found[label[0] if len(label) == 1 else label] = pliability(
                "gap", *groups, missing=[], plausible=True, **options
            )
        return found if several(by) else found[()]

    def regress(self, predictors: Any, by: Any = None) -> Any:
        """Weighted least squares, along ``term``: "intercept", each number, and "column=level" for text.

        Another scale's plausible values, such as ``"PV*READ"``, are one term, and predict set by set. People who
        lack a predictor are left out, with a warning.
        """
        terms, names = self.terms(predictors), several(predictors)
        sets = by_set(terms, self.columns)
        if not (complete := terms.notna().all(axis=1).to_numpy()).all():
            warn(
                f"Left out {(~complete).sum():,} of the {len(complete):,} people, who lack {' or '.join(names)}."
            )

        def statistic(rows: np.ndarray) -> tuple[Replicated, int]:
            if not len(rows := rows[complete[rows]]):
                raise DataError(f"Nobody has all of {listing(names)}.")
            own = [each.iloc[rows] for each in sets]
            return statistics.regression(self.survey.select(rows), self.values[:, rows], own), len(rows)

        return self._result("coefficient", self._by(by, statistic), {"term": ["intercept", *sets[0]]})

    def league(self, by: Any, *, prob: float = 0.95) -> League:
        """The groups of `by` in order of their means, and which of their differences are clear."""
        return League.of(self._by(by, self._each(statistics.mean)), prob)

    def select(self, people: Any = None, **levels: Any) -> Self:
        """Some people, such as ``select(CNT="AUT")``: by one value or several of any column, or by a boolean each."""
        every = self.variables.table.rows
        if isinstance(people, pd.Series) and not people.index.equals(every):
            if len(people) == len(every) and people.index.is_unique and every.isin(people.index).all():
                people = people.loc[every]
            elif not people.index.is_monotonic_increasing:
                raise DataError("These booleans are not indexed as the table is. Give an array in its order.")
        kept = np.ones(len(self.rows), bool) if people is None else np.asarray(people)
        if kept.dtype == bool and kept.shape == every.shape:
            kept = kept[self.rows]
        if kept.dtype != bool or kept.shape != self.rows.shape:
            raise DataError(
                "select takes a boolean for each row of the table, or columns' values as keywords."
            )
        for name, wanted in levels.items():
            chosen = [self.variables.level(name, value) for value in several(wanted)]
            kept = kept & np.isin(self.variables.levels(name).codes[self.rows], chosen)
        if kept.all():
            return self
        if kept.sum() < 2:
            raise DataError(f"That leaves {kept.sum()} people, and a figure needs two.")
        notes = (*self.notes, f"Only {kept.sum():,} of {len(kept):,} people were selected.")
        return replace(
            self,
            values=self.values[:, kept],
            survey=self.survey.select(kept),
            rows=self.rows[kept],
            notes=notes,
        )

    def levels(self, by: Any) -> dict[str, pd.Categorical]:
        """Each person's level of some columns."""
        names = dict.fromkeys(map(self.variables.table.spelling, several(by)))
        return {name: self.variables.levels(name)[self.rows] for name in names}

    def terms(self, predictors: Any) -> pd.DataFrame:
        """Each person's values of a regression's terms."""
        if not (names := matching(predictors, self.variables.table.columns, "predictor")):
            raise ModelError("A regression needs predictors, such as ['female', 'books'].")
        return pd.concat([self.variables.terms(name).iloc[self.rows] for name in names], axis=1)

    def two_groups(
        self, column: str, a: Any, b: Any, rows: np.ndarray | None = None
    ) -> dict[str, pd.DataFrame]:
        """The scores of two groups, by name, indexed as `survey` is."""
        members = self._members(column, a, b)(np.arange(len(self.rows)) if rows is None else rows)
        for name, own in members.items():
            if not self.survey.select(own).freedom:
                raise DataError(
                    f"There is no standard error for {name}, {NO_VARIANCE}. Merge it with another."
                )
        return {
            name: pd.DataFrame(self.values[:, own].T, self.survey.weight.index[own])
            for name, own in members.items()
        }

    @property
    def provenance(self) -> dict[str, Any]:
        """The source, a checksum of the scores and the design, and what was skipped or assumed."""
        digest = hashlib.sha256()
        for array in (np.ascontiguousarray(self.values), *self.survey.arrays()):
            digest.update(array)
        data = {"source": self.variables.table.name.strip("'\""), "checksum": digest.hexdigest()}
        return {
            "data": data
            | {"people": len(self.rows), "survey": self.survey.about, "recodes": list(self.notes)},
            "model": {"score": list(self.columns)},
            "sampler": {"method": "design-based", "draws": self.draws, "seed": self.seed},
        }

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML report.

        `options` are `by`, `percentiles`, `benchmarks`, `difference` (a column and two of its values), `regress`,
        `pliability` (for each group's gap) and `limit`, and those of `bayespsych.report.write_report`.
        """
        return resolve_name("bayespsych.surveys.report:write")(self, path, **options)

    def __repr__(self) -> str:
        what = f"{len(self.columns)} plausible values" if len(self.columns) > 1 else "Scores"
        head = f"{what} ({listing(self.columns, 3)}) of {len(self.rows):,} people, from {self.variables.table.name}"
        return "\n".join([head, f"Figures are design-based, from {self.survey.about}.", *self.notes])

    plot_means = Plot("surveys.plots:means")
    plot_percentiles = Plot("surveys.plots:percentiles")
    plot_benchmarks = Plot("surveys.plots:benchmarks")
    plot_difference = Plot("surveys.plots:difference")
    plot_regression = Plot("surveys.plots:regression")

    def _each(self, statistic: Callable[[SurveyWeights, np.ndarray], Replicated]) -> Callable[..., Any]:
        return lambda rows: (statistic(self.survey.select(rows), self.values[:, rows]), len(rows))

    def _members(self, column: str, a: Any, b: Any) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        """From some people's positions to those of each group among them."""
        ((column, levels),) = self.levels([column]).items()
        if len({*(chosen := [self.variables.level(column, value) for value in (a, b)])}) < 2:
            raise ModelError(f"A difference is between two groups, and {a!r} is named twice.")

        def members(rows: np.ndarray) -> dict[str, np.ndarray]:
            found = {f"{column}={levels.categories[k]}": rows[levels.codes[rows] == k] for k in chosen}
            if empty := [name for name, own in found.items() if not len(own)]:
                raise DataError(f"Nobody with a score has {empty[0]}.")
            return found

        return members

    def _between(
        self, column: str, a: Any, b: Any, statistic: Callable[..., Replicated]
    ) -> Callable[..., Any]:
        members = self._members(column, a, b)

        def between(rows: np.ndarray) -> tuple[Replicated, int]:
            samples = [
                Sample(name, [self.values[:, own]], None, own >= 0, self.survey, own)
                for name, own in members(rows).items()
            ]
            with np.errstate(divide="ignore", invalid="ignore"):
                return statistic(samples), sum(sample.size for sample in samples)

        return between

    # BLAS would round by the number of cores, and its threads only wait on products this small.
    @one_blas_thread()
    def _by(self, by: Any, statistic: Callable[[np.ndarray], Any]) -> ByGroup:
        return ByGroup.of(self.levels(by), len(self.rows), statistic)

    @one_blas_thread()
    def _result(
        self, name: str, found: ByGroup, coords: Mapping[str, Any] | None = None, ends: Any = None
    ) -> Any:
        if self.tabled:
            table = found.table(name, coords or {}, 0.95)
            return table.assign(**table[["lower", "upper"]].clip(*ends)) if ends else table
        draws: xr.DataArray = found.draws(name, coords or {}, self.draws, self.seed)
        about = {"method": f"design-based, from {self.survey.about}", "seed": self.seed}
        return (draws.clip(*ends) if ends else draws).assign_attrs(about)


def _difference(means: list[np.ndarray], _: Any) -> np.ndarray:
    return (means[0] - means[1])[:, 0]


def _gap(means: list[np.ndarray], squares: list[np.ndarray]) -> np.ndarray:
    d, p = gap_values(means, squares).T
    return np.column_stack([d, p, np.sqrt(2) * ndtri(p)])
