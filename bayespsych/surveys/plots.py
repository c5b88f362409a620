"""Plots of a survey's figures. Lines are 95% intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayespsych.plots import style
from bayespsych.plots.style import FLAGGED, GUIDE, POSTERIOR, styled
from bayespsych.surveys.domains import EVERYONE, named
from bayespsych.surveys.league import League
from bayespsych.surveys.scores import PERCENTILES, Scores


@styled
def estimates(
    table: pd.DataFrame,
    title: str,
    *,
    series: str | None = None,
    null: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A table of `Scores.classical`, with a row for each group and a marker for each level of `series`."""
    parts = {None: table} if series is None else dict(list(table.groupby(level=series, sort=False)))
    ax = style.row_axes(ax, len(table) // len(parts) + 2 * (series is not None))
    for k, (level, part) in enumerate(parts.items()):
        names = part.index.to_frame(index=False).drop(columns=series or [])
        labels = [named(row) or EVERYONE for row in names.to_numpy(object)]
        shown = part.rename(columns={"estimate": "median"}).set_axis(labels)
        style.intervals(ax, shown, label=None if level is None else f"{level:g}", **style.mark(k))
    if series is not None:
        ax.legend(title=series.capitalize(), loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    if null is not None:
        ax.axvline(null, color=GUIDE, linewidth=0.8)
    ax.set(xlabel=style.label(title, 60), ylabel=style.label(named(tuple(filter(None, names.columns))), 40))
    ax.grid(axis="y", color="#eeeeee")
    return ax


@styled
def coefficients(table: pd.DataFrame, *, axes: Any = None) -> np.ndarray:
    """A table of `Scores.classical.regress`, without the intercept. By groups, each term has a panel."""
    table, title = table[table.index.get_level_values("term") != "intercept"], "Coefficient, in score points"
    if table.index.nlevels == 1:
        return np.array([estimates(table, title, null=0, ax=None if axes is None else np.ravel(axes)[0])])
    terms = table.index.unique("term")
    size = (2.2, max(1.4, 0.6 + 0.17 * len(table) / len(terms)))
    axes = style.panels(axes, len(terms), columns=3, size=size, sharey=True)
    for ax, term in zip(axes, terms, strict=True):
        estimates(table.xs(term, level="term"), "Score points", null=0, ax=ax).set(
            title=style.label(term), ylabel=""
        )
    return axes


@styled
def league(league: League, *, ax: Axes | None = None) -> Axes:
    """The groups' means, from the highest down. Intervals that overlap can still hide a clear difference."""
    table = league.table.rename(columns={"mean": "estimate", "mean_lower": "lower", "mean_upper": "upper"})
    return estimates(table, "Mean score", ax=ax)


@styled
def differences(league: League, *, ax: Axes | None = None) -> Axes:
    """For every pair of groups, whether the row's mean is clearly above or below the column's."""
    labels, side = (
        [style.label(name, 20) for name in league.table.index],
        min(1.6 + 0.3 * len(league.table), 11),
    )
    ax, cell = style.one_axes(ax, (max(side, 4.8), side + 0.5)), 72 * (side - 1.4) / len(labels)
    sign = np.sign(league.differences.to_numpy()) * league.clear.to_numpy() + 2 * np.eye(len(labels))
    looks = [
        (1, "^", POSTERIOR, "Row is higher"),
        (0, ".", GUIDE, "Not clear"),
        (-1, "v", FLAGGED, "Row is lower"),
    ]
    for value, marker, color, name in looks:
        row, column = np.nonzero(sign == value)
        ax.plot(
            column, row, marker, color=color, markersize=min(0.6 * cell, 8), markeredgewidth=0, label=name
        )
    ax.set_xticks(range(len(labels)), labels, rotation=90, fontsize=min(0.9 * cell, 9))
    ax.set_yticks(range(len(labels)), labels, fontsize=min(0.9 * cell, 9))
    ax.set(xlim=(-0.7, len(labels) - 0.3), ylim=(len(labels) - 0.3, -0.7), aspect="equal")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, handlelength=1, columnspacing=1)
    return ax


@styled
def means(scores: Scores, by: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each group's mean."""
    return estimates(scores.classical.mean(by), "Mean score", ax=ax)


@styled
def percentiles(
    scores: Scores, percents: Any = PERCENTILES, by: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Each group's percentiles."""
    return estimates(scores.classical.percentile(percents, by), "Score", series="percentile", ax=ax)


@styled
def benchmarks(scores: Scores, cuts: Any, by: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each group's percent at or above each cut."""
    return estimates(
        scores.classical.percent_above(cuts, by), "Percent at or above the cut", series="cut", ax=ax
    )


@styled
def difference(
    scores: Scores, column: str, a: Any, b: Any, by: Any = None, *, ax: Axes | None = None
) -> Axes:
    """A difference of means, in each group."""
    table = scores.classical.difference(column, a, b, by)
    return estimates(table, f"{column}={a} less {column}={b}, in score points", null=0, ax=ax)


@styled
def regression(scores: Scores, predictors: Any, by: Any = None, *, axes: Any = None) -> np.ndarray:
    """A regression's coefficients."""
    return coefficients(scores.classical.regress(predictors, by), axes=axes)
