"""Plots of a G study and its D studies."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayespsych.draws import SAMPLE_DIMS, summarize
from bayespsych.errors import ModelError, require_known
from bayespsych.gtheory.composites import CompositeWeights
from bayespsych.gtheory.design import Design
from bayespsych.gtheory.planning import usual_grid
from bayespsych.plots import errors, style
from bayespsych.plots.style import styled

if TYPE_CHECKING:
    from bayespsych.gtheory.fit.study import GStudyFit

MOST_LABELLED = 60
TITLES = {
    "g": "g (relative decisions)",
    "phi": "phi (absolute decisions)",
    "relative_sem": "Relative SEM",
    "absolute_sem": "Absolute SEM",
    "universe_variance": "Universe variance",
}


@styled
def components(
    fit: "GStudyFit",
    *,
    share: bool = True,
    weights: CompositeWeights = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Each effect's share of the variance of a score, or with ``share=False`` the variance itself.

    A multivariate study has a mark for each variable, unless `weights` ask for a composite.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> ax = fit.plot_components()
    """
    draws = fit.shares(weights) if share else fit.components(weights)
    names = draws.indexes.get("variable", [])
    ax = style.row_axes(ax, draws.sizes["effect"] * max(len(names), 1) + 3)
    if len(names):
        for k, name in enumerate(names):
            table, offset = summarize(draws.sel(variable=name), prob), 0.8 * (k + 0.5) / len(names) - 0.4
            style.intervals(ax, table, offset=offset, label=style.label(name), **style.mark(k))
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    else:
        style.intervals(ax, summarize(draws, prob))
    ax.set_xlim(left=0)
    what = "Share of the variance of one score" if share else "Variance component"
    ax.set_xlabel(f"{what} (median and {100 * prob:g}% interval)")
    if share:
        ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


@styled
def correlations(fit: "GStudyFit", *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The correlation of each two variables' universe scores, with its interval.

    Examples
    --------
    >>> import bayespsych as bp
    >>> scores = bp.datasets.load("brennan3")
    >>> ax = bp.fit_gstudy(scores, "person x item", variable="occasion", seed=1, progress=False).plot_correlations()
    """
    table = summarize(fit.correlations(), prob)
    ax = style.row_axes(ax, len(table) + 3)
    style.intervals(ax, table)
    ax.axvline(0, color=style.GUIDE, linewidth=0.8, zorder=0)
    ax.set(xlim=(-1, 1), xlabel=f"Correlation of universe scores (median and {100 * prob:g}% interval)")
    return ax


@styled
def dstudy(
    fit: "GStudyFit",
    n: Mapping[str, Any] | None = None,
    *,
    fixed: str | Sequence[str] = (),
    design: Design | str | None = None,
    weights: CompositeWeights = None,
    show: str | Sequence[str] = ("g", "phi"),
    goal: float | None = None,
    prob: float = 0.95,
    axes: Any = None,
) -> np.ndarray:
    """D-study curves with bands, in a panel for each quantity of `show`.

    Of the one or two facets for which `n` lists sizes, the one with more runs along the axis, and the
    other gives the curves. `goal` marks a value on the panels of g and phi.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> axes = fit.plot_dstudy({"rater": range(1, 9)}, goal=0.8)
    """
    names = [show] if isinstance(show, str) else list(show)
    for name in names:
        require_known(name, TITLES, "quantity in show=")
    result = fit.dstudy(usual_grid(fit.sizes, fixed) if n is None else n, fixed, design, weights=weights)
    if not can_plot(result):
        raise ModelError(
            f"A D-study plot needs a list of sizes in n= for one facet, and at most {len(style.COLOURS)} "
            "sizes for one other."
        )
    varied = _varied(result)
    result = result.squeeze([f for f in fit.sizes if f in result.dims and f not in varied]).sortby(varied)
    along, *by = varied
    curves = [result.isel({by[0]: k}) for k in range(result[by[0]].size)] if by else [result]
    held = [f"{style.label(f)} = {float(result[f]):.3g}" for f in fit.sizes if f not in varied]
    panels = style.panels(axes, len(names), columns=2, size=(3.4, 2.9))
    for ax, name in zip(panels, names, strict=True):
        for k, curve in enumerate(curves):
            text = f"{float(curve[by[0]]):.3g}" if by else None
            style.band(ax, curve[name], prob=prob, markersize=4, label=text, **style.mark(k))
        for band in ax.collections[-len(curves) :]:
            band.set_alpha(0.2 / len(curves) ** 0.5)
        ax.set_title(TITLES[name])
        ax.set_xlabel(f"Levels of {style.label(along)}" + (f" (with {', '.join(held)})" if held else ""))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_ylim(0, 1 if name in ("g", "phi") else None)
        if goal is not None and name in ("g", "phi"):
            ax.axhline(goal, color=style.OBSERVED, linestyle="--", linewidth=0.8)
    if by:
        panels[0].legend(title=f"Levels of {style.label(by[0])}", ncols=4, columnspacing=1, handlelength=1.4)
    return panels


def can_plot(result: xr.Dataset) -> bool:
    """Whether a D study varies one facet, or two of which one has few enough sizes for a colour each."""
    varied = _varied(result)
    return len(varied) == 1 or (len(varied) == 2 and result.sizes[varied[1]] <= len(style.COLOURS))


def _varied(result: xr.Dataset) -> list[str]:
    facets = [str(dim) for dim, size in result["g"].sizes.items() if size > 1 and dim not in SAMPLE_DIMS]
    return sorted(facets, key=lambda facet: -result.sizes[facet])


@styled
def severity(fit: "GStudyFit", facet: str = "rater", *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Each rater's severity with its interval, the most severe first.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> ax = fit.plot_severity("rater")
    """
    table = fit.severity(facet, prob).sort_values("median", ascending=False)
    ax = style.row_axes(ax, min(len(table), MOST_LABELLED))
    style.intervals(ax, table)
    if len(table) > MOST_LABELLED:
        ax.set_yticks([])
    ax.axvline(0, color=style.GUIDE, linewidth=0.8, zorder=0)
    ax.set(
        xlabel=f"Score points below the average {style.label(facet)}",
        ylabel=style.label(table.index.name, 40),
    )
    return ax


@styled
def conditional_sem(
    fit: "GStudyFit",
    *,
    fixed: str | Sequence[str] = (),
    weights: CompositeWeights = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The standard error of measurement at each universe score, with a band.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> ax = fit.plot_conditional_sem()
    """
    return errors.sem_curve(partial(fit.conditional_sem, fixed=fixed, weights=weights), prob, ax)


@styled
def universe_scores(
    fit: "GStudyFit",
    *,
    fixed: str | Sequence[str] = (),
    weights: CompositeWeights = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Each target's universe score and interval against its observed mean.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> ax = fit.plot_universe_scores()
    """
    table, ax = fit.universe_scores(prob, fixed=fixed, weights=weights).dropna(), style.one_axes(ax)
    faint = min(0.5, 4 / len(table) ** 0.5)
    ax.vlines(table["observed"], table["lower"], table["upper"], alpha=faint, linewidth=0.8, rasterized=True)
    ax.plot(table["observed"], table["median"], "o", color=style.POSTERIOR, markersize=3, rasterized=True)
    middle = float(table["observed"].mean())
    ax.axline((middle, middle), slope=1, color=style.GUIDE, linewidth=0.8, zorder=0)
    ax.set(xlabel="Observed mean score", ylabel=f"Universe score (median and {100 * prob:g}% interval)")
    return ax
