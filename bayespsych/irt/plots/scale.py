"""Plots of a reporting scale."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayespsych.draws import summarize
from bayespsych.irt.fit.reporting_scale import ReportingScale
from bayespsych.plots.style import (
    GUIDE,
    POSTERIOR,
    intervals,
    label,
    mark,
    one_axes,
    panels,
    row_axes,
    styled,
)

MOST_POINTS = 3000


@styled
def conversion(
    scale: ReportingScale,
    *,
    method: str | None = None,
    items: Sequence[str] | None = None,
    group: str | None = None,
    prob: float = 0.95,
    axes: Any = None,
) -> np.ndarray:
    """The scale score of each raw score with its interval, and the conditional SEM along the scale."""
    table = scale.conversion_table(method, items=items, group=group, prob=prob)
    left, right = axes = panels(axes, 2, size=(3.1, 2.6))
    left.fill_between(
        table.index, table["scale_lower"], table["scale_upper"], color=POSTERIOR, alpha=0.2, lw=0
    )
    left.plot(table.index, table["scale_score"], ".-", color=POSTERIOR)
    left.locator_params(axis="x", integer=True)
    right.plot(table["scale_score"], table["sem"], ".-", color=POSTERIOR)
    for name, cut in scale.rule.cuts.items():
        left.axhline(cut, color=GUIDE, linewidth=0.8)
        left.text(0.02, cut, label(name, 18), transform=left.get_yaxis_transform(), va="bottom", fontsize=8)
        right.axvline(cut, color=GUIDE, linewidth=0.8)
    left.set(xlabel="Raw score", ylabel="Scale score")
    right.set(xlabel="Scale score", ylabel="Conditional SEM", ylim=(0, 1.1 * table["sem"].max()))
    return axes


@styled
def levels(scale: ReportingScale, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The percent whose true scores are in each level, in everyone and in each group."""
    ax = _by_group(scale, lambda group: summarize(scale.percent_in_levels(group), prob), ax)
    ax.set(xlabel=f"Percent of the {'population' if scale.fit.data.survey else 'sample'}", xlim=(0, None))
    return ax


@styled
def classification(scale: ReportingScale, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Accuracy, consistency and kappa, in everyone and in each group."""
    names = ["accuracy", "consistency", "kappa"]
    ax = _by_group(scale, lambda group: summarize(scale.classification(group)[names], prob), ax)
    ax.set(xlabel="Agreement", xlim=(0, 1))
    return ax


@styled
def level_probabilities(scale: ReportingScale, *, ax: Axes | None = None) -> Axes:
    """The probability that a person's true score is in each level, against their reported score."""
    ax = one_axes(ax, (6.4, 3.4))
    table = (
        scale.scores()
        .dropna(subset=["scale_score", *["level"] * bool(scale.rule.cuts)])
        .sort_values("scale_score")
    )
    table = table.iloc[np.unique(np.linspace(0, len(table) - 1, MOST_POINTS).astype(int))]
    for k, level in enumerate(scale.rule.levels):
        ax.plot(table["scale_score"], table[f"p_{level}"], linestyle="", markersize=3, **mark(k))
    cuts = list(scale.rule.cuts.values())
    for cut in cuts:
        ax.axvline(cut, color=GUIDE, linewidth=0.8)
    # The dots are too dense for their shapes to show, so each level is named above its own scores.
    edges = [ax.get_xlim()[0], *cuts, ax.get_xlim()[1]]
    for level, ends in zip(scale.rule.levels, pairwise(edges), strict=True):
        ax.text(sum(ends) / 2, 1.04, label(level, 14), ha="center", fontsize=8)
    ax.set(xlabel="Reported score", ylabel="Probability of each true level", ylim=(-0.02, 1.12))
    return ax


def _by_group(scale: ReportingScale, table: Any, ax: Axes | None) -> Axes:
    """Intervals for everyone and for each group, side by side on each row."""
    tables: list[pd.DataFrame] = [table(group) for group in (None, *scale.groups)]
    ax = row_axes(ax, len(tables) * len(tables[0]))
    offsets = 0.7 * (np.arange(len(tables)) - (len(tables) - 1) / 2) / len(tables)
    for k, (each, offset) in enumerate(zip(tables, offsets, strict=True)):
        intervals(ax, each, offset=offset, **mark(k))
    if scale.groups:
        names = ["Everyone", *map(label, scale.groups)]
        ax.legend(ax.lines[-len(tables) :], names, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
