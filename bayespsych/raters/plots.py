"""Plots of agreement, and of a many-facet fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayespsych.draws import point, summarize
from bayespsych.plots import style
from bayespsych.plots.style import FLAGGED, GUIDE, OBSERVED, POSTERIOR, styled

if TYPE_CHECKING:
    from bayespsych.raters.fit.facets import FacetsFit

# More levels than this go unlabelled, and more raters get no panel.
MOST_LABELS, MOST_PANELS, MOST_POINTS = 30, 20, 5000


def coefficient_names(draws: xr.Dataset) -> dict[str, str]:
    """The coefficients that say something at the draws' level, as the literature names them."""
    two, weighted = {n == 2 for n in draws.attrs["raters"]}, draws.attrs["weights"] != "unweighted"
    return {
        "exact": "Exact agreement",
        **({} if draws.attrs["level"] == "nominal" else {"adjacent": "Exact or adjacent"}),
        "kappa": "Kappa" if len(two) > 1 else "Cohen's kappa" if True in two else "Fleiss's kappa",
        "krippendorff": "Krippendorff's alpha",
        "gwet": f"Gwet's AC{1 + weighted}",
    }


@styled
def agreement(draws: xr.Dataset, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The coefficients of `bayespsych.agreement` with their intervals, for each item if there are several."""
    names = coefficient_names(draws)
    if "item" not in draws.dims:
        ax = style.row_axes(ax, len(names))
        style.intervals(ax, summarize(draws[list(names)], prob).rename(names))
    else:
        ax = style.row_axes(ax, 3 * draws.sizes["item"] + 2)
        for k, (name, offset) in enumerate(zip(names, np.linspace(-0.28, 0.28, len(names)), strict=True)):
            style.intervals(
                ax, summarize(draws[name], prob), offset=offset, label=names[name], **style.mark(k)
            )
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    ax.set(xlabel="Agreement", xlim=(min(0, ax.get_xlim()[0]), 1.02))
    return ax


@styled
def facet_map(fit: "FacetsFit", *, names: bool = True, axes: Any = None) -> np.ndarray:
    """People, raters, any other facets, criteria and steps on one scale. Higher is abler, more severe or harder."""
    from scipy.optimize import isotonic_regression

    columns = {facet: point(fit.effects(facet, names=names)).to_series() for facet in fit.options.ordered}
    columns[fit.options.item or "score"] = point(fit.posterior["b"]).to_series()
    titles = [*columns]
    places = [*columns.values()]
    if "category" in fit.posterior.dims:
        # Where an average criterion's score is as likely as the one below.
        steps = point(fit.posterior["tau"] + fit.posterior["b"].mean("criterion")).to_series()
        titles, places = [*titles, "steps"], [*places, steps.rename("to {}".format)]
    elif "tau" in fit.posterior:
        titles, places = [*titles, "steps"], [*places, point(fit.posterior["threshold"]).to_series()]
    grid = style.panels(axes, len(places) + 1, columns=len(places) + 1, size=(1.6, 5.2), sharey=True)
    theta = fit.scores()["theta"]
    low, high = pd.concat([theta, *places]).agg(["min", "max"]) + np.array([-0.4, 0.4])
    grid[0].hist(theta, np.linspace(low, high, 33), orientation="horizontal", color=POSTERIOR)
    grid[0].set(title="people", xlabel="Number", ylabel="Logits", ylim=(low, high))
    for ax, title, own in zip(grid[1:], titles, map(pd.Series.sort_values, places), strict=True):
        ax.axhline(0, color=GUIDE, linewidth=0.5)
        ax.set(title=style.label(title, 18), xlim=(0, 1), xticks=[])
        if len(own) > MOST_LABELS:
            ax.plot(0.1 + 0.8 * (0.618 * np.arange(len(own)) % 1), own, ".", color=OBSERVED)
            continue
        # Labels move as little as they must to clear each other.
        room = np.arange(len(own)) * (high - low) / (MOST_LABELS + 8)
        heights = isotonic_regression(own - room).x.clip(low + 0.2, high - 0.2 - room[-1]) + room
        ax.plot(np.full(len(own), 0.08), own, "o", color=OBSERVED, markersize=3)
        for (name, value), height in zip(own.items(), heights, strict=True):
            ax.plot([0.08, 0.27], [value, height], color=GUIDE, linewidth=0.5)
            ax.text(0.3, height, style.label(name, 16), fontsize=8, va="center")
    return grid


@styled
def severity(
    fit: "FacetsFit",
    facet: str | None = None,
    *,
    prob: float = 0.95,
    names: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Each rater's severity with its interval, the most severe at the top."""
    table = summarize(fit.effects(facet, names=names), prob).sort_values("median", ascending=False)
    ax = style.row_axes(ax, min(len(table), 2 * MOST_LABELS))
    style.intervals(ax, table)
    if len(table) > 2 * MOST_LABELS:
        ax.set_yticks([])
    ax.axvline(0, color=GUIDE, linewidth=0.8)
    ax.set(xlabel="Severity, in logits", ylabel=style.label(facet or fit.options.rater))
    return ax


@styled
def rater_fit(fit: "FacetsFit", *, names: bool = True, ax: Axes | None = None) -> Axes:
    """Each rater's infit against the spread of their scores. Those who deserve a look are labelled diamonds."""
    table, ax = fit.rater_fit(names=names), style.one_axes(ax)
    flagged = table["flag"] != ""
    ax.axhline(1, color=GUIDE, linewidth=0.8)
    ax.axvline(1, color=GUIDE, linewidth=0.8)
    style.dots(ax, table["spread"], table["infit"], flagged, size=5)
    for name, row in table[flagged].head(MOST_LABELS).iterrows():
        words, place = f"{style.label(name, 20)}: {row['flag']}", (row["spread"], row["infit"])
        ax.annotate(words, place, (0, 6), textcoords="offset points", color=FLAGGED, fontsize=8, ha="center")
    ax.update_datalim([(0.85, 0.8), (1.15, 1.2)])
    ax.margins(0.12)
    ax.set(xlabel="Spread of scores, over that expected (low is central)", ylabel="Infit (high is erratic)")
    return ax


@styled
def category_use(fit: "FacetsFit", *, names: bool = True, axes: Any = None) -> np.ndarray:
    """Each rater's shares of the scores, and those expected. Of many raters it shows the flagged and least usual."""
    table, shares = fit.rater_fit(names=names), 100 * fit.category_use(names=names)
    oddest = ((table["spread"] - 1).abs() + (table["flag"] != "")).nlargest(MOST_PANELS).index
    shown = table[table.index.isin(oddest)]
    grid = style.panels(axes, len(shown), sharex=True, sharey=True)
    for ax, (name, flag) in zip(grid, shown["flag"].items(), strict=True):
        own = shares.xs(name)
        ax.bar(
            own.index,
            own["observed"],
            0.8 * np.diff(own.index).min(),
            color=POSTERIOR,
            alpha=0.6,
            label="Given",
        )
        ax.plot(own["expected"], "o-", color=OBSERVED, markersize=3, linewidth=1, label="Expected")
        ax.set(title=style.label(name, 16) + f": {flag}" * bool(flag), xticks=own.index[:: len(own) // 8 + 1])
    if axes is None:
        grid[0].figure.supxlabel("Score", fontsize=9)
        grid[0].figure.supylabel("Percent", fontsize=9)
        grid[0].figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return grid


@styled
def fair_scores(fit: "FacetsFit", *, ax: Axes | None = None) -> Axes:
    """People's fair scores against the mean scores that they were given."""
    table, ax = fit.scores(), style.one_axes(ax, (5.0, 4.6))
    table = table.iloc[:: len(table) // MOST_POINTS + 1]
    ax.axline((table["observed"].mean(),) * 2, slope=1, color=GUIDE, linewidth=0.8)
    ax.plot(table["observed"], table["fair_score"], ".", color=POSTERIOR, alpha=0.5, rasterized=True)
    ax.set(xlabel="Mean score given", ylabel="Fair score")
    return ax
