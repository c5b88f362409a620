"""Pictures of a link."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayespsych.draws import summarize
from bayespsych.errors import ModelError, require_known
from bayespsych.fits.base import people_of
from bayespsych.irt.plots.dif import flagged_intervals, interval_of, one_group, slope_ratios
from bayespsych.irt.population import Population
from bayespsych.linking.classical import delta_plot
from bayespsych.linking.fit import forms
from bayespsych.plots.in_use import change_points
from bayespsych.plots.style import (
    COLOURS,
    FLAGGED,
    GUIDE,
    HATCHES,
    OBSERVED,
    POSTERIOR,
    band,
    curve,
    dots,
    intervals,
    label,
    one_axes,
    panels,
    row_axes,
    styled,
)

if TYPE_CHECKING:
    from bayespsych.linking.fit.growth import GrowthFit
    from bayespsych.linking.fit.link import LinkFit

SOURCE_FILLS: dict[str, dict[str, Any]] = {
    source: {"color": COLOURS[k], "hatch": HATCHES[k]}
    for k, source in enumerate(("students", "anchors", "schools", "calibration"))
}
SOURCE_FILLS["sampling"] = SOURCE_FILLS["students"]


@styled
def trend(fit: "LinkFit", *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Each group's mean less the reference's, with its interval, in the groups' order."""
    groups, reference = list(fit.versions.groups), fit.versions.reference
    table = summarize(fit.trend(), prob).reindex(groups)
    ax, x = one_axes(ax, (max(4.2, min(1.5 + 0.5 * len(groups), 12)), 3.4)), np.arange(len(groups))
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    ax.vlines(x, table["lower"], table["upper"], color=POSTERIOR)
    ax.plot(x, table["median"], "o", color=POSTERIOR)
    ax.plot(groups.index(reference), 0, "o", color=OBSERVED, fillstyle="none")
    ax.set_xticks(x, [label(name, 16) for name in groups], rotation=90 * (len(groups) > 8), parse_math=False)
    ax.set(xlim=(-0.5, len(groups) - 0.5), ylabel=f"Mean theta less that of {label(reference, 16)}")
    ax.set_title(f"Trend, with {100 * prob:g}% intervals")
    return ax


@styled
def error_budget(fit: "LinkFit", *, ax: Axes | None = None) -> Axes:
    """Each trend's variance as a bar, divided by source."""
    names = list(fit.trend().get_index("group"))
    variances = pd.DataFrame({name: fit.error_budget(name)["variance"] for name in names}).T
    ax, left, rows = one_axes(ax, (6.4, 1.6 + 0.35 * len(names))), np.zeros(len(names)), np.arange(len(names))
    totals = variances.sum(axis=1)
    for source, part in variances.items():
        bars = ax.barh(rows, part, 0.7, left, label=source, edgecolor="white", **SOURCE_FILLS[source])
        shares = [
            f"{x / total:.0%}" if x > 0.06 * totals.max() else ""
            for x, total in zip(part, totals, strict=True)
        ]
        ax.bar_label(bars, shares, label_type="center", bbox={"color": "white", "pad": 1})
        left += part.to_numpy()
    ax.set_yticks(rows, [f"{label(n)}\nSD {total**0.5:.3f}" for n, total in totals.items()], parse_math=False)
    ax.set(xlabel="Variance of the trend", ylim=(len(names) - 0.5, -0.5))
    ax.legend(ncols=4, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.2)
    return ax


@styled
def anchors(fit: "LinkFit", *, group: str | None = None, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """Each anchor's drift in one group, the last by default, and beside it the trend without that anchor."""
    table, group = one_group(fit.anchors(prob), group)
    sloped = "slope_drift" in fit.posterior
    axes = panels(axes, 2 + sloped, size=(3.2, max(2.2, 0.8 + 0.19 * len(table))), sharey=True)
    whole = summarize(fit.trend(), prob).loc[group]
    axes[0].axvline(0, color=GUIDE, linewidth=0.8)
    axes[-1].axvspan(whole["lower"], whole["upper"], color=GUIDE, alpha=0.2, linewidth=0)
    axes[-1].axvline(whole["median"], color=GUIDE, linewidth=0.8)
    flagged_intervals(axes[0], table, table["flagged"] & (table.get("kind") != "non-uniform"))
    flagged_intervals(axes[-1], interval_of(table, "trend_without"), table["flagged"])
    if sloped:
        slope_ratios(axes[1], table)
    axes[0].set(title=f"Drift in {label(group)}", xlabel="Shift in difficulty (positive is harder)")
    axes[-1].set(title="Trend without the anchor", xlabel="Trend (grey: with every anchor)")
    return axes


@styled
def delta(fit: "LinkFit", *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """Angoff's delta plot of a group, the last by default, against the one that it is linked through."""
    versions = fit.versions
    group = versions.groups[np.flatnonzero(versions.away.any(axis=1))[-1]] if group is None else str(group)
    require_known(group, [name for name in versions.groups if name != versions.reference], "group")
    base = versions.parent(group)
    if versions.banked and base == versions.reference:
        raise ModelError("A delta plot needs both groups' responses, and a bank has none. Use plot_anchors.")
    table = delta_plot(people_of(fit, "a delta plot").select(items=list(fit.layout.items)), base, group)
    ax, centre = one_axes(ax, (4.6, 4.4)), table["reference"].mean()
    slope, intercept = table.attrs["slope"], table.attrs["intercept"]
    ax.axline((centre, centre), slope=1, color=GUIDE, linewidth=0.8, linestyle=":", label="equal difficulty")
    ax.axline((centre, intercept + slope * centre), slope=slope, color=GUIDE, label="the anchors' line")
    dots(ax, table["reference"], table["focal"], table["outlier"], color=POSTERIOR, size=4)
    _name(ax, table[table["outlier"]], "reference", "focal")
    ax.set(xlabel=f"Delta in {label(base)} (higher is harder)", ylabel=f"Delta in {label(group)}")
    ax.set_title("Delta plot")
    ax.set_aspect("equal", "datalim")
    ax.legend(loc="lower right")
    return ax


@styled
def methods(fit: "LinkFit", *, group: str | None = None, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """One group's trend, the last by default, under this model and each classical link."""
    table, group = one_group(fit.compare_methods(prob), group)
    ax = row_axes(ax, len(table))
    ax.axvspan(*table.loc["concurrent", ["lower", "upper"]], color=GUIDE, alpha=0.2, linewidth=0)
    intervals(ax, table, label=f"posterior median and {100 * prob:g}% interval")
    ax.plot(
        table["point"].iloc[1:], np.arange(1, len(table)), "x", color=OBSERVED, label="from point estimates"
    )
    ax.set_xlabel(f"Trend of {label(group)}")
    ax.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.2)
    return ax


@styled
def equating(
    fit: "LinkFit",
    *,
    new: forms.Form = None,
    base: forms.Form = None,
    prob: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """The points that equating adds to each sum score of the new form."""
    tables = {method: fit.equate(new, base, method) for method in ("true-score", "observed-score")}
    own, onto = (
        f"the form of {label(form.group, 16)}" if form.items is None else "the named items"
        for form in forms.named(fit, new, base)
    )
    ax = one_axes(ax)
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    for k, (method, draws) in enumerate(tables.items()):
        band(ax, draws - draws["sum_score"], prob=prob, label=method, **curve(k))
    ax.set_xlabel(f"Sum score on {own}")
    ax.set_ylabel(f"Equivalent on {onto}, less the score")
    ax.set_title(f"Equating, with {100 * prob:g}% intervals")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.legend()
    return ax


def _name(ax: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    for name, row in rows.iterrows():
        ax.annotate(label(name), (row[x], row[y]), (5, 3), textcoords="offset points", color=FLAGGED)


@styled
def gains(
    fit: "GrowthFit",
    before: str | None = None,
    after: str | None = None,
    *,
    prob: float = 0.95,
    axes: Any = None,
) -> np.ndarray:
    """Each person's scores in two waves, and their estimated gains beside the distribution of true gains."""
    table, true = fit.gains(before, after, prob=prob), fit.true_gains(before, after)
    grid, groups = panels(axes, 2, size=(4.4, 3.2)), Population.of(true["mean"], true["sd"])
    change_points(table, ax=grid[0])
    theta = np.linspace(*groups.point().span(3.5), 121)
    density = xr.DataArray(np.exp(groups.log_density(theta)), {"theta": theta}, (*groups.dims, "theta"))
    grid[1].hist(table["change"].dropna(), 30, density=True, color=GUIDE, alpha=0.5, label="Estimated gains")
    band(grid[1], density, prob=prob, label="True gains")
    grid[1].axvline(0, color=OBSERVED, linewidth=0.8)
    grid[1].set(xlabel="Gain in theta", ylabel="Density")
    grid[1].legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.0)
    return grid
