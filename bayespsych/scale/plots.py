"""Plots of gaps and their pliability."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayespsych.draws import point, summarize
from bayespsych.plots import style
from bayespsych.plots.style import FLAGGED, GUIDE, OBSERVED, POSTERIOR, styled
from bayespsych.scale import Pliability, UnitPliability, bend
from bayespsych.scale.findings import PLAUSIBLE

BEND_AXIS = "Bend c (positive stretches the top of the scale)"


@styled
def gap(draws: xr.Dataset, *, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """The intervals of d and V, and of P, from `bayespsych.gap` or ``fit.gap``."""
    axes = style.panels(axes, 2, size=(3.0, 1.2))
    table = summarize(draws, prob).rename({"v": "V", "p_superior": "P"})
    shown = [(["d", "V"], 0.0, "Gap in SDs"), (["P"], 0.5, "P(first group scores higher)")]
    for ax, (rows, null, title) in zip(axes, shown, strict=True):
        style.intervals(ax, table.loc[rows])
        ax.axvline(null, color=GUIDE, linewidth=0.8)
        ax.set_xlabel(title)
    return axes


@styled
def percent_above(
    draws: xr.Dataset, *, names: tuple[str, str] | None = None, prob: float = 0.95, axes: Any = None
) -> np.ndarray:
    """Each group's percent at or above a cut, and their gap, from ``percent_above``."""
    axes = style.panels(axes, 2, size=(3.1, 2.6), sharex=True)
    for k, variable in enumerate(("percent_a", "percent_b")):
        style.band(axes[0], draws[variable], prob=prob, **style.curve(k))
    axes[0].legend(axes[0].lines[-2:], _names(draws, names))
    style.band(axes[1], draws["gap"], prob=prob, color=OBSERVED)
    axes[1].axhline(0, color=GUIDE, linewidth=0.8)
    axes[0].set(xlabel="Cut", ylabel="Percent at or above the cut")
    axes[1].set(xlabel="Cut", ylabel="Gap in percentage points")
    return axes


@styled
def dominance(draws: xr.Dataset, *, names: tuple[str, str] | None = None, ax: Axes | None = None) -> Axes:
    """One group's percent above each cut against the other's, from ``percent_above``.

    No transformation of the scale changes this curve. It stays on one side of the diagonal if a group
    dominates.
    """
    ax = style.one_axes(ax, (4.2, 4.0))
    b, a = (np.r_[100, point(draws[name]), 0] for name in ("percent_b", "percent_a"))
    ax.axline((0, 0), slope=1, color=GUIDE, linewidth=0.8)
    ax.fill_between(b, a, b, color=POSTERIOR, alpha=0.2, linewidth=0)
    ax.plot(b, a, color=POSTERIOR)
    ax.set(xlim=(0, 100), ylim=(0, 100), aspect="equal")
    first, second = _names(draws, names)
    ax.set_xlabel(f"Percent of {second} at or above a cut")
    ax.set_ylabel(f"Percent of {first} at or above it")
    return ax


@styled
def bends(*, limit: float = PLAUSIBLE, ax: Axes | None = None) -> Axes:
    """The transformations that count as plausible."""
    ax = style.one_axes(ax, (4.6, 3.6))
    x = np.linspace(-2.5, 2.5, 101)
    for c, k in zip(limit * np.array([1, 0.5, 0, -0.5, -1]), [1, 4, 0, 2, 3], strict=True):
        ax.plot(x, bend(x, c), label=f"c = {c:g}", **style.curve(k))
    ax.set(xlabel="Standardised score", ylabel="Bent score")
    ax.legend()
    return ax


@styled
def pliability(result: Pliability | UnitPliability, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """A result along the plausible bends; for districts or schools, one extreme against the other."""
    if isinstance(result, UnitPliability):
        return _extremes(result, style.one_axes(ax, (4.8, 4.4)))
    ax = style.one_axes(ax, (6.0, 3.4))
    if result.draws is None:
        ax.plot(result.estimate["c"], result.estimate, color=POSTERIOR)
    else:
        style.band(ax, result.draws, prob=prob)
    ax.axhline(result.null, color=GUIDE, linewidth=0.8)
    ax.axvline(0, color=GUIDE, linewidth=0.8, linestyle=":")
    if result.reversal is not None and not result.robust:
        ax.plot(
            result.reversal, result.null, "o", color=FLAGGED, label=f"Reverses at c = {result.reversal:z.2f}"
        )
        ax.legend()
    ax.set(xlabel=BEND_AXIS, ylabel=_heading(result.title))
    return ax


@styled
def ranks(result: UnitPliability, *, ax: Axes | None = None) -> Axes:
    """The best and worst rank that a plausible bend gives each district or school."""
    ax = style.one_axes(ax, (6.0, 4.0))
    table = result.table()
    ax.vlines(table["rank"], table["best_rank"], table["worst_rank"], color=POSTERIOR, linewidth=1)
    ax.plot(table["rank"], table["rank"], ".", color=OBSERVED, markersize=3)
    ax.set(xlabel="Rank on the scale as given (1 is the highest)", ylabel="Ranks under the plausible bends")
    ax.invert_yaxis()
    return ax


def _extremes(result: UnitPliability, ax: Axes) -> Axes:
    low, high = result.estimate[0], result.estimate[-1]
    crosses = result.reversal.notna().to_numpy()
    ax.axline((result.null, result.null), slope=1, color=GUIDE, linewidth=0.8)
    ax.plot(low[~crosses], high[~crosses], "o", color=POSTERIOR, markersize=3)
    if crosses.any():
        ax.plot(
            low[crosses], high[crosses], "s", color=FLAGGED, markersize=3, label=f"Crosses {result.null:g}"
        )
        ax.legend()
    ax.set(xlabel=f"At c = {float(low['c']):g}", ylabel=f"At c = {float(high['c']):g}")
    ax.set_title(f"{_heading(result.title)}: r = {result.correlation:.2f}")
    return ax


def _names(draws: xr.Dataset, names: tuple[str, str] | None) -> list[str]:
    return [
        style.label(name) for name in names or draws.attrs.get("names", ("the first group", "the second"))
    ]


def _heading(title: str) -> str:
    return style.label(title[0].upper() + title[1:], 45)
