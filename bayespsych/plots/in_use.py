"""Plots of norms and of people's change, for any fit that has them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from bayespsych.data import Responses
from bayespsych.fits.change import VERDICTS
from bayespsych.plots.style import GUIDE, curve, label, mark, one_axes, styled

MOST_CURVES, MOST_POINTS = 8, 3000
SCORES = {"sum_score": "Raw score", "total": "Total score", "theta": "True score (theta)"}


@styled
def norms(fit: Any, by: str | Sequence[str] | None = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """The percentile rank of each score with its interval, for up to eight subgroups. `options` go to ``norms``."""
    return norm_curves(fit.norms(by, **options), ax=ax)


@styled
def norm_curves(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """`norms`, from its table."""
    ax, parts = one_axes(ax, (6.4, 3.6)), [("", table)]
    if table.index.nlevels > 1:
        groups = table.drop(index="", level="variable").groupby(["variable", "group"], sort=False)
        parts = [(f"{label(variable, 14)}: {label(group, 18)}", part) for (variable, group), part in groups]
    for k, (_, part) in enumerate(parts[:MOST_CURVES]):
        score, ends = part.index.get_level_values(-1), part.filter(like="percentile_rank_").to_numpy().T
        ax.fill_between(score, *ends, color=curve(k)["color"], alpha=0.2, linewidth=0)
        ax.plot(score, part["percentile_rank"], **curve(k))
    if table.index.nlevels > 1:
        title = f"The first {MOST_CURVES} of {len(parts)}" if len(parts) > MOST_CURVES else None
        ax.legend(
            ax.lines[-len(parts[:MOST_CURVES]) :], [name for name, _ in parts[:MOST_CURVES]], title=title
        )
    ax.set(xlabel=SCORES[table.index.names[-1]], ylabel="Percentile rank", ylim=(0, 100))
    return ax


@styled
def change(
    fit: Any, before: Responses, after: Responses, *, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Each person's score after against their score before, marked by whether the change is clear."""
    return change_points(fit.reliable_change(before, after, prob=prob), ax=ax)


@styled
def change_points(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """`change`, from its table."""
    ax, scaled = one_axes(ax, (5.6, 4.0)), "scale_" * ("scale_before" in table)
    counts, shown = table["verdict"].value_counts(), table.iloc[:: len(table) // MOST_POINTS + 1]
    looks: list[Any] = [mark(1) | {"marker": "v"}, {"color": GUIDE, "marker": "."}, mark(0) | {"marker": "^"}]
    for verdict, look in zip(VERDICTS, looks, strict=True):
        some = shown[shown["verdict"] == verdict]
        name = f"{verdict.capitalize()} ({counts[verdict]:,})"
        ax.plot(
            some[f"{scaled}before"], some[f"{scaled}after"], linestyle="", markersize=3.5, label=name, **look
        )
    middle = table[f"{scaled}before"].median()
    ax.axline((middle, middle), slope=1, color=GUIDE, linewidth=0.8)
    ax.set(xlabel="Score before", ylabel="Score after")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=1.5, reverse=True)
    return ax
