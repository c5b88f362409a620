"""The data against the model and its priors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.patches import Rectangle

from bayespsych.errors import require_known
from bayespsych.fits.sensitivity import SENSITIVE
from bayespsych.irt.checks.flags import ABERRANT
from bayespsych.irt.plots.panels import item_name, item_panels, item_rows, shared_labels
from bayespsych.plots.style import (
    FLAGGED,
    GUIDE,
    HATCHES,
    OBSERVED,
    POSTERIOR,
    dots,
    label,
    one_axes,
    panels,
    row_axes,
    styled,
)

if TYPE_CHECKING:
    from bayespsych.irt.checks.results import Checks
    from bayespsych.irt.fit.prior_checks import PriorPredictive

MOST_NAMES = 80


@styled
def item_fit(checks: "Checks", items: Sequence[str] | None = None, *, axes: Any = None) -> np.ndarray:
    """Observed mean scores (dots) against the model's prediction for the same people and its 95% range.

    People are binned by the theta that their other responses give. Items on the short list have diamonds.
    """
    items = [items] if isinstance(items, str) else list(checks.items.index if items is None else items)
    for item in items:
        require_known(item, checks.items.index, "item")
    ranges, along = checks.items.loc[items, ["lowest", "highest"]], checks.bins["theta"].agg(["min", "max"])
    grid = item_panels(axes, items, checks.labels, one_range=len(ranges.drop_duplicates()) == 1)
    for ax, (item, lowest, highest) in zip(grid, ranges.itertuples(), strict=True):
        ax.set_ylim(lowest - 0.04 * (highest - lowest), highest + 0.04 * (highest - lowest))
        ax.set_xlim(along["min"] - 0.2, along["max"] + 0.2)
        if checks.items.loc[item, "n"] == 0:
            continue
        bins, flagged = checks.bins.xs(item), checks.items.loc[item, "flagged"]
        theta, predicted, half = bins["theta"], bins["predicted"], 1.96 * bins["se"]
        ax.fill_between(theta, predicted - half, predicted + half, color=POSTERIOR, alpha=0.2, linewidth=0)
        ax.plot(theta, predicted, color=POSTERIOR, linewidth=1, marker="_" if len(bins) == 1 else None)
        dots(ax, theta, bins["observed"], flagged, size=3)
    shared_labels(grid, "Theta from other items", "Mean score")
    return grid


@styled
def sum_scores(checks: "Checks", *, ax: Axes | None = None) -> Axes:
    """The number of people at each sum score, against the replicates' median and 95% range."""
    ax = one_axes(ax, (6.4, 3.4))
    _counts(ax, checks.sum_scores, "Model")
    return ax


@styled
def item_rest(checks: "Checks", *, ax: Axes | None = None) -> Axes:
    """Each item's correlation with the rest, against the replicates' 95% range; a diamond if outside it."""
    table = checks.items
    ax, rows = row_axes(ax, len(table) + 1), np.arange(len(table))
    ranges = table["item_rest_lower"], table["item_rest_upper"]
    ax.hlines(rows, *ranges, color=POSTERIOR, alpha=0.35, linewidth=5)
    dots(ax, table["item_rest"], rows, ~table["item_rest"].between(*ranges))
    item_rows(ax, [item_name(item, checks.labels) for item in table.index])
    ax.set_xlabel("Item-rest correlation: observed (dot) and predicted (bar)")
    return ax


@styled
def dependence(checks: "Checks", *, ax: Axes | None = None) -> Axes:
    """Each pair's odds ratio over the predicted one. Flagged pairs are boxed, and unseen ones grey."""
    items = checks.items.index
    first, second = (items.get_indexer(checks.pairs.index.get_level_values(k)) for k in (0, 1))
    ratios = np.full((len(items), len(items)), np.nan)
    ratios[first, second] = ratios[second, first] = checks.pairs["ratio"]
    side = float(np.clip(2.4 + 0.125 * len(items), 3.4, 11))
    ax = one_axes(ax, (side + (2.6 if checks.labels else 1.0), side))
    image = ax.imshow(
        ratios, colormaps["RdBu_r"].with_extremes(bad="#cccccc"), LogNorm(1 / 4, 4), interpolation="nearest"
    )
    for row, column in np.column_stack([first, second])[checks.pairs["flagged"]]:
        for corner in ((row - 0.5, column - 0.5), (column - 0.5, row - 0.5)):
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="black", linewidth=0.9))
    named = range(0, len(items), -(-len(items) // MOST_NAMES))
    ax.set_xticks(named, [label(items[k], 16) for k in named], rotation=90, fontsize=7, parse_math=False)
    ax.set_yticks(
        named, [label(item_name(items[k], checks.labels), 36) for k in named], fontsize=7, parse_math=False
    )
    bar = ax.figure.colorbar(
        image, ax=ax, shrink=0.6, extend="both", label="Odds ratio: observed / predicted"
    )
    bar.set_ticks([1 / 4, 1 / 2, 1, 2, 4], labels=["1/4", "1/2", "1", "2", "4"])
    bar.minorticks_off()
    return ax


@styled
def person_fit(checks: "Checks", *, ax: Axes | None = None) -> Axes:
    """The distribution of lz*, with the people in the model's lowest 1% hatched."""
    people = checks.people.dropna()
    ax = one_axes(ax, (6.4, 3.2))
    parts = [people["lz"][~people["flagged"]], people["lz"][people["flagged"]]]
    ax.hist(parts, 50, stacked=True, color=[POSTERIOR, FLAGGED], hatch=HATCHES[:2], ec="white", linewidth=0.4)
    title = f"{len(parts[1]):,} of {len(people):,} people are aberrant, where {ABERRANT:.0%} are expected"
    ax.set(title=title, xlabel="Person fit, lz* (low is aberrant)", ylabel="People")
    return ax


@styled
def prior_predictive(prior: "PriorPredictive", *, axes: Any = None) -> np.ndarray:
    """What the priors alone expect of item means, item-rest correlations and sum scores, beside the data."""
    grid = panels(axes, 3, size=(2.9, 2.6))
    names = {"item_mean": "Item mean, as a share of its range", "item_rest": "Item-rest correlation"}
    for ax, (name, title) in zip(grid, names.items(), strict=False):
        ax.hist(prior.replicated[name].to_numpy().ravel(), 30, density=True, color=POSTERIOR, alpha=0.35)
        ax.vlines(prior.observed[name], 0, 0.1 * ax.get_ylim()[1], color=OBSERVED, linewidth=0.8)
        ax.set(xlabel=title, yticks=[])
    grid[0].set_title("Priors (bars) and the data (ticks)")
    _counts(grid[2], prior.sum_scores, "Priors")
    return grid


@styled
def sensitivity(table: pd.DataFrame, *, most: int = 30, ax: Axes | None = None) -> Axes:
    """The `most` parameters that depend most on the priors, with their sensitivity to the likelihood."""
    table = table.nlargest(most, "prior")
    ax, rows = row_axes(ax, len(table) + 2), np.arange(len(table))
    ax.axvline(SENSITIVE, color=GUIDE, linestyle=":")
    ax.plot(table["prior"], rows, "o", color=FLAGGED, markersize=4, label="Prior")
    ax.plot(
        table["likelihood"], rows, "o", color=POSTERIOR, markersize=4, fillstyle="none", label="Likelihood"
    )
    item_rows(ax, list(table.index))
    ax.set(xlim=(0, None), xlabel="Power-scaling sensitivity")
    ax.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.0)
    return ax


def _counts(ax: Axes, table: pd.DataFrame, source: str) -> None:
    ax.bar(table.index, table["upper"] - table["lower"], 1.0, table["lower"], color=POSTERIOR, alpha=0.25)
    ax.step(table.index, table["predicted"], where="mid", color=POSTERIOR, linewidth=1, label=source)
    ax.plot(table.index, table["observed"], "o", color=OBSERVED, markersize=3, label="Observed")
    ax.set(xlabel="Sum score", ylabel="People", ylim=(0, 1.18 * table.max(axis=None)))
    ax.locator_params(axis="x", integer=True)
    ax.legend(ncols=2, loc="upper left", borderaxespad=0.0)
