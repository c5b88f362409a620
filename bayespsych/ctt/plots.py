"""Plots of items and of reliability."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayespsych.ctt import distractors, spearman_brown
from bayespsych.data import Responses
from bayespsych.draws import point, summarize
from bayespsych.engine.matrices import by_pair
from bayespsych.errors import DataError, ModelError
from bayespsych.plots import style
from bayespsych.plots.style import FLAGGED, GUIDE, OBSERVED, POSTERIOR, styled

MOST_PANELS = 100
MOST_BARS = 12


@styled
def histograms(data: Responses, *, items: Any = None, axes: Any = None) -> np.ndarray:
    """A histogram of each item's scores, under its stem and with its categories' labels.

    Examples
    --------
    >>> import bayespsych as bp
    >>> len(histograms(bp.datasets.load("lsat7")))
    5
    """
    data = data.select(items=items)
    worded = bool(data.category_labels)
    grid = _item_panels(axes, len(data.items), (2.1, 2.9 if worded else 1.8))
    for ax, (item, counts) in zip(grid, data.score_counts.items(), strict=True):
        texts = data.category_labels.get(item, {})
        if len(counts) > MOST_BARS:
            ax.hist(counts.index, 20, weights=counts, color=POSTERIOR)
        elif len(counts):
            values = np.union1d(counts.index, list(texts))
            ax.bar(counts.index, counts, 0.8 * min(np.diff(values), default=1), color=POSTERIOR)
            ticks = [style.label(f"{value:g} {texts.get(value, '')}", 26) for value in values]
            ax.set_xticks(values, ticks, rotation=90 if texts else 0, parse_math=False)
        ax.set_title(style.label(_named(data, item), 26, 2), fontsize=9)
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    grid[0].set_ylabel("People, unweighted" if data.survey else "People")
    return grid


@styled
def options(data: Responses, *, items: Any = None, axes: Any = None) -> np.ndarray:
    """Each option's share, topped by its correlation with the rest score. The key is dark, a rival hatched."""
    table = distractors(data)
    table = table[table["item"].isin(data.select(items=items).items)]
    if table.empty:
        raise DataError("No item has options. Read multiple-choice answers with key=.")
    grid = _item_panels(axes, table["item"].nunique(), (2.2, 1.7))
    for ax, (item, rows) in zip(grid, table.groupby("item", sort=False), strict=True):
        colours = np.select([rows["keyed"], rows["flagged"]], [POSTERIOR, FLAGGED], "white")
        hatches = np.where(rows["flagged"], style.HATCHES[1], "")
        bars = ax.bar(range(len(rows)), rows["share"], color=colours, hatch=hatches, ec=OBSERVED, lw=0.6)
        figures = ["" if np.isnan(r) else f"{r:z.2f}".replace("0.", ".") for r in rows["rest_r"]]
        ax.bar_label(bars, figures, fontsize=7)
        ticks = [style.label(option.replace("(omitted)", "omit"), 5) for option in rows["option"]]
        ax.set_xticks(range(len(rows)), ticks, parse_math=False)
        ax.set(ylim=(0, 1.12), yticks=[0, 0.5, 1])
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set_title(style.label(_named(data, str(item)), 26, 2), fontsize=9)
    return grid


@styled
def reliability(
    fit: Any,
    *,
    trait: str | None = None,
    goal: float | None = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The posterior densities of alpha and the omegas, of the total or of one `trait`, with a line at any `goal`."""
    draws = fit.reliability(trait)
    ax = _densities(
        ax, {name.replace("_", " "): draws[name] for name in draws if name not in ("sem", "ecv")}, prob
    )
    if goal is not None:
        ax.axvline(goal, color=GUIDE, linestyle="--")
    ax.set_xlabel(f"Reliability of {style.label(trait or 'the total')}, with items as the replications")
    return ax


@styled
def correlation(fit: Any, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The posterior densities of two scales' correlation, with and without measurement error."""
    draws = fit.association()
    ax = _densities(ax, {"true scores": draws["correlation"], "totals": draws["observed_correlation"]}, prob)
    ax.set_xlabel("Correlation of {} and {}".format(*map(style.label, fit.options.scales)))
    return ax


@styled
def item_statistics(fit: Any, *, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """Each item's loading, item-rest correlation and alpha without it, with a line at the scale's alpha."""
    draws = fit.item_statistics()
    loading = "Standardised loading" + ("\n(rejected model)" if fit.misfit else "")
    titles = {"standardized_loading": loading}
    if "standardized_specific" in draws:
        titles = {
            "standardized_loading": f"{loading},\ngeneral trait",
            "standardized_specific": "Its own trait",
        }
    titles["item_rest"] = "Item-rest correlation"
    if draws["alpha_if_dropped"].notnull().any():
        titles["alpha_if_dropped"] = "Alpha without the item"
    size = (3.0 if fit.data.labels else 2.5, max(1.6, 0.19 * draws.sizes["item"]))
    grid = style.panels(axes, len(titles), size=size, sharey=True)
    for ax, (name, title) in zip(grid, titles.items(), strict=True):
        style.intervals(ax, summarize(draws[name], prob).rename(lambda item: _named(fit.data, item)))
        if name == "alpha_if_dropped":
            own = (
                fit.item_table()["trait"] if "correlation" in fit.posterior else [None] * draws.sizes["item"]
            )
            alpha = {trait: float(point(fit.reliability(trait)["alpha"])) for trait in set(own)}
            rows = np.arange(len(own))
            ax.vlines([alpha[trait] for trait in own], rows - 0.5, rows + 0.5, color=GUIDE, linewidth=1)
        else:
            ax.axvline(0, color=GUIDE, linewidth=0.8)
        ax.set_title(title)
    return grid


@styled
def length(fit: Any, *, goal: float | None = None, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Omega against the number of items by Spearman-Brown, with a line at any `goal`.

    A model that its check rejects is refused.
    """
    omega, k = fit.reliability()["omega"], fit.posterior.sizes["item"]
    items = np.unique(np.linspace(1, 4 * k, 80).round())
    planned = spearman_brown(omega, items / k).assign_coords(factor=items)
    ax = style.one_axes(ax, (6.4, 3.4))
    style.band(ax, planned, prob=prob)
    ax.plot(k, point(omega), "o", color=OBSERVED, label=f"The present {k} items")
    if goal is not None:
        ax.axhline(goal, color=GUIDE, linestyle="--", label=f"Goal, {goal:g}")
    ax.set(xlabel="Items like the present ones", ylabel="Omega", ylim=(0, 1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="lower right")
    return ax


@styled
def true_scores(fit: Any, *, trait: str | None = None, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """True scores and their intervals against the totals of people who answered every item."""
    table = fit.true_scores(prob, trait=trait).dropna().sort_values("total")
    if table.empty:
        raise DataError("Nobody answered every item, so there are no totals to plot. See fit.true_scores().")
    table = table.iloc[np.linspace(0, len(table) - 1, min(len(table), 1000)).astype(int)]
    ax = style.one_axes(ax)
    ax.vlines(
        table["total"], table["lower"], table["upper"], color="#B8D7EA", label=f"{100 * prob:g}% interval"
    )
    ax.plot(table["total"], table["true_score"], ".", color=POSTERIOR, markersize=3, label="True score")
    ends = table["total"].iloc[[0, -1]]
    ax.plot(ends, ends, color=GUIDE, linestyle="--", label="No shrinkage")
    ax.set(xlabel="Observed total", ylabel="True total" + (", from a rejected model" if fit.misfit else ""))
    ax.legend()
    return ax


@styled
def residuals(fit: Any, *, ax: Axes | None = None) -> Axes:
    """The correlations that the model leaves over. A dot marks a flagged pair."""
    pairs, items = fit.check().pairs, fit.posterior.get_index("item")
    side = min(3.5 + 0.12 * len(items), 10)
    ax = style.one_axes(ax, (side + 1.2, side))
    column, row = (items.get_indexer(pairs.index.get_level_values(level)) for level in (0, 1))
    matrix = np.full((len(items), len(items)), np.nan)
    matrix[row, column] = pairs["residual"]
    limit = max(0.2, pairs["residual"].abs().max())
    shown = ax.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    ax.plot(column[pairs["flagged"]], row[pairs["flagged"]], ".", color=OBSERVED)
    step = len(items) // 60 + 1
    ticks = [style.label(item, 16) for item in items[::step]]
    ax.set_xticks(range(0, len(items), step), ticks, rotation=90, parse_math=False)
    ax.set_yticks(range(0, len(items), step), ticks, parse_math=False)
    ax.figure.colorbar(shown, ax=ax, shrink=0.8, label="Observed less expected correlation")
    return ax


@styled
def groups(fit: Any, *, trait: str | None = None, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """Alpha, the SEM and the SD of the total in each group."""
    draws = fit.by_group(trait)
    titles = {"alpha": "Alpha", "sem": "Standard error of measurement", "total_sd": "SD of the total"}
    grid = style.panels(axes, 3, size=(2.5, max(1.2, 0.22 * draws.sizes["group"])), sharey=True)
    for ax, (name, title) in zip(grid, titles.items(), strict=True):
        style.intervals(ax, summarize(draws[name], prob))
        ax.set_title(title)
        ax.xaxis.set_major_locator(MaxNLocator(4))
    grid[0].set_ylabel(style.label(fit.data.group.name))
    return grid


@styled
def scales(fit: Any, *, goal: float | None = None, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Each subscale's alpha and omega, and in a bifactor model the part of omega that is its own."""
    draws = fit.scales()
    names = [name for name in ("alpha", "omega", "omega_specific") if name in draws]
    ax = _side_by_side(ax, {name.replace("_", " ").capitalize(): draws[name] for name in names}, prob)
    if goal is not None:
        ax.axvline(goal, color=GUIDE, linestyle="--")
    ax.set_xlabel("Reliability, with items as the replications")
    return ax


@styled
def correlations(fit: Any, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The correlation of each pair of subscales, with and without measurement error."""
    if (draws := fit.scales()).sizes["trait"] < 2:
        raise ModelError("A correlation needs two subscales in traits=.")
    ax = _side_by_side(
        ax,
        {"True scores": by_pair(draws["correlation"]), "Totals": by_pair(draws["observed_correlation"])},
        prob,
    )
    ax.axvline(0, color=GUIDE, linewidth=0.8)
    ax.set_xlabel("Correlation")
    return ax


@styled
def added_value(fit: Any, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """How well each subscale's true score is predicted by its subscore, by the total, and by both."""
    draws = fit.added_value()
    ax = _side_by_side(
        ax, {f"From {name}": draws[f"prmse_{name}"] for name in ("subscore", "total", "both")}, prob
    )
    ax.set_xlabel("Share of the true score's variance that is predicted (PRMSE)")
    return ax


@styled
def invariance(found: Any, *, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """Each item's difference in intercept and in loading from the reference group."""
    draws, titles = found.draws, {"intercept_shift": "Intercept", "loading_shift": "Loading"}
    groups = draws.get_index("group")
    height = max(1.8, min(draws.sizes["item"] * (0.12 + 0.08 * len(groups)), 30))
    grid = style.panels(axes, 2, size=(3.2, height), sharey=True)
    for ax, (name, title) in zip(grid, titles.items(), strict=True):
        for k, group in enumerate(groups):
            offset, table = (
                0.8 * ((k + 0.5) / len(groups) - 0.5),
                summarize(draws[name].sel(group=group), prob),
            )
            style.intervals(ax, table, offset=offset, label=style.label(group), **style.mark(k))
        ax.axvline(0, color=GUIDE, linewidth=0.8)
        ax.set(title=title, xlabel=f"Difference from {style.label(found.reference, 16)}, in points")
    grid[-1].legend(title=style.label(found.variable), loc="upper left", bbox_to_anchor=(1, 1))
    return grid


@styled
def invariance_by(
    fit: Any, by: str | None = None, *, reference: Any = None, prob: float = 0.95, axes: Any = None
) -> np.ndarray:
    """The items' differences that ``fit.invariance`` finds."""
    return invariance(fit.invariance(by, reference=reference), prob=prob, axes=axes)


def _side_by_side(ax: Axes | None, draws: dict[str, xr.DataArray], prob: float) -> Axes:
    """Several quantities' intervals, on a row for each of the labels that they share."""
    tables = [summarize(values, prob) for values in draws.values()]
    ax = style.one_axes(ax, (6.4, max(2.2, 1 + 0.14 * len(tables) * len(tables[0]))))
    for k, (name, values) in enumerate(draws.items()):
        label = name + " (rejected model)" * ("misfit" in values.attrs)
        style.intervals(ax, tables[k], offset=0.22 * (k - (len(draws) - 1) / 2), label=label, **style.mark(k))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(draws), handlelength=1, columnspacing=1)
    return ax


def _named(data: Responses, item: str) -> str:
    return f"{item}: {data.labels[item]}" if item in data.labels else item


def _item_panels(axes: Any, count: int, size: tuple[float, float]) -> np.ndarray:
    if count > MOST_PANELS:
        raise ModelError(
            f"{count} items are too many for one figure. Choose up to {MOST_PANELS} with items=."
        )
    return style.panels(axes, count, size=size)


def _densities(ax: Axes | None, draws: dict[str, xr.DataArray], prob: float) -> Axes:
    from scipy.stats import gaussian_kde

    ax = style.one_axes(ax, (6.4, 3.2))
    for k, (name, values) in enumerate(draws.items()):
        row, flat = summarize(values, prob).iloc[0], values.to_numpy().ravel()
        # A few far draws, as with a handful of people, would flatten the picture.
        flat = flat[abs(flat - row["median"]) <= 2 * (row["upper"] - row["lower"])]
        x = np.linspace(flat.min(), flat.max(), 300)
        density = gaussian_kde(flat)(x) if np.ptp(flat) else np.ones_like(x)
        text = f"{name} {row['median']:.2f} ({row['lower']:.2f} to {row['upper']:.2f})"
        text += ", from a rejected model" if "misfit" in values.attrs else ""
        (line,) = ax.plot(x, density, label=text, **style.curve(k))
        inside = (x >= row["lower"]) & (x <= row["upper"])
        ax.fill_between(x[inside], density[inside], color=line.get_color(), alpha=0.2, linewidth=0)
    ax.set(yticks=[], ylabel="Posterior density", ylim=(0, 1.35 * ax.get_ylim()[1]))
    ax.legend(title=f"Median ({100 * prob:g}% interval)", loc="upper left", alignment="left")
    return ax
