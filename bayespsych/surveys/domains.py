"""A statistic in each group of some columns, as a table of estimates or as draws."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayespsych.data.estimates import Replicated, tailed
from bayespsych.data.weights import positions_by
from bayespsych.draws import SAMPLE_DIMS, tails
from bayespsych.errors import DataError, listing, warn
from bayespsych.scale.reweighting import NO_VARIANCE

MOST_CELLS = 20_000
EVERYONE = "Everyone"


def divided(levels: Mapping[str, pd.Categorical], people: int) -> dict[tuple[Any, ...], np.ndarray]:
    """The positions of the people in each combination of levels that occurs. Those who lack one are left out."""
    if not levels:
        return {(): np.arange(people)}
    codes, shape = (
        np.array([each.codes for each in levels.values()]),
        [len(each.categories) for each in levels.values()],
    )
    if np.prod(shape, dtype=float) > MOST_CELLS:
        raise DataError(f"{listing(levels)} make over {MOST_CELLS:,} groups. Name fewer columns in by=.")
    if not len(known := np.flatnonzero((codes >= 0).all(axis=0))):
        raise DataError(f"Nobody with a score has a value of {listing(levels)}.")
    if len(known) < people:
        warn(f"Left out {people - len(known):,} of the {people:,} people, who lack {' or '.join(levels)}.")
    cells = positions_by(np.ravel_multi_index(tuple(codes[:, known]), shape))
    labels = pd.MultiIndex.from_product([each.categories for each in levels.values()])
    return {label: known[rows] for label, rows in zip(labels, cells, strict=False) if len(rows)}


@dataclass(frozen=True, eq=False)
class ByGroup:
    """A statistic's `figures` and the `sizes` of the groups, by the labels of the columns `by`."""

    by: dict[str, pd.Index]
    figures: dict[tuple[Any, ...], Replicated]
    sizes: dict[tuple[Any, ...], int]

    @classmethod
    def of(
        cls, levels: Mapping[str, pd.Categorical], people: int, statistic: Callable[[np.ndarray], Any]
    ) -> Self:
        """`statistic` takes a group's positions, and gives its figure and the number of people behind that."""
        figures, sizes, refused = {}, {}, {}
        for label, rows in divided(levels, people).items():
            try:
                figures[label], sizes[label] = statistic(rows)
            except DataError as error:
                refused[named(label)] = error
        if not figures:
            raise next(iter(refused.values()))
        if refused:
            warn(
                f"There is no estimate for {listing(refused, 6)}. In the first: {next(iter(refused.values()))}"
            )
        if lone := [named(label) for label, figure in figures.items() if not figure.freedom]:
            if not levels:
                raise DataError(
                    f"This rests on a group {NO_VARIANCE}, so it has no standard error. Merge groups."
                )
            warn(
                f"There is no standard error for {listing(lone, 6)} of {listing(levels)}: each rests on a group "
                f"{NO_VARIANCE}. Their draws are NaN, and `.classical` has their estimates."
            )
        return cls(
            {name: each.remove_unused_categories().categories for name, each in levels.items()},
            figures,
            sizes,
        )

    def _dims(self, taken: Mapping[str, Any]) -> list[str]:
        return [f"{name}_" if name in (*SAMPLE_DIMS, *taken) else name for name in self.by]

    def table(self, name: str, coords: Mapping[str, Any], prob: float) -> pd.DataFrame:
        """The estimates, with standard errors, intervals and the two parts of the variance."""
        z, rows = ndtri(tails(prob)[1]), []
        for label, figure in self.figures.items():
            reach, estimate = tailed(z, figure.freedom) * figure.se, figure.estimate
            columns = [estimate, figure.se, estimate - reach, estimate + reach]
            columns += [
                figure.sampling_variance,
                figure.imputation_variance,
                np.full(estimate.shape, self.sizes[label]),
            ]
            rows.append(np.column_stack([np.ravel(column) for column in columns]))
        inner = [(x,) for labels in coords.values() for x in labels] or [()]
        keys = [(*label, *rest) or (name,) for label in self.figures for rest in inner]
        index = pd.MultiIndex.from_tuples(keys, names=[*self._dims(coords), *coords] or None)
        names = ["estimate", "se", "lower", "upper", "sampling_variance", "imputation_variance", "n"]
        table = pd.DataFrame(
            np.vstack(rows), index if index.nlevels > 1 else index.get_level_values(0), names
        )
        return table.astype({"n": int})

    def draws(self, name: str, coords: Mapping[str, Any], count: int, seed: int) -> xr.DataArray:
        """With a dim for each column, and NaN for a combination that has no estimate or no standard error."""
        axes = list(self.by.values())
        values = np.full((1, count, *map(len, axes), *map(len, coords.values())), np.nan)
        for label, figure in self.figures.items():
            place = (axis.get_loc(level) for axis, level in zip(axes, label, strict=True))
            values[0, :, *place] = figure.draws(count, seed)  # type: ignore[index]
        labels = {"chain": [0], "draw": np.arange(count)} | dict(
            zip(self._dims(coords), map(list, axes), strict=True)
        )
        return xr.DataArray(values, {**labels, **coords}, [*labels, *coords], name)


def named(label: tuple[Any, ...]) -> str:
    """A group's levels as one name."""
    return " / ".join(map(str, label))
