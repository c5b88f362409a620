"""Pictures of several traits."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from bayespsych.draws import summarize
from bayespsych.irt.fit import traits
from bayespsych.irt.plots import groups
from bayespsych.plots.style import FLAGGED, GUIDE, POSTERIOR, intervals, label, panels, row_axes, styled

if TYPE_CHECKING:
    from bayespsych.irt.fit.traits import TraitsFit

MEANINGS = {
    "correlated": "Correlation",
    "testlet": "SD of people's effects on the testlet, in units of theta",
    "bifactor": "Slope",
}
MOST_PANELS = 12


@styled
def relations(fit: "TraitsFit", *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Each pair's correlation, each testlet's SD, or each item's general and specific slopes, with intervals."""
    table, structure = summarize(traits.relations(fit), prob), fit.options.structure
    ax = row_axes(ax, round(len(table) * (1.5 if structure == "bifactor" else 1)))
    ax.axvline(0, color=GUIDE, linewidth=0.8)
    if structure == "bifactor":
        intervals(ax, summarize(fit.posterior["a"], prob).loc[table.index], offset=-0.17, label="General")
        owner = fit.item_table()["trait"]
        table.index = [f"{label(item, 22)} ({label(owner[item], 14)})" for item in table.index]
        intervals(ax, table, color=FLAGGED, offset=0.17, marker="D", label="Specific")
        ax.legend(ncols=2, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.0)
    else:
        intervals(ax, table)
    ax.set_xlabel(f"{MEANINGS[structure]}, with {100 * prob:g}% intervals")
    if structure == "correlated":
        ax.set_xlim(-1, 1)
    return ax


@styled
def reliability(fit: "TraitsFit", *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The reliability of each trait's score, with its interval."""
    ax = row_axes(ax, len(fit.traits))
    intervals(ax, summarize(fit.reliability(fit.traits), prob))
    ax.set(xlim=(0, 1), xlabel=f"Reliability, with {100 * prob:g}% intervals")
    return ax


@styled
def distributions(fit: "TraitsFit", *, axes: Any = None) -> np.ndarray:
    """A histogram of the EAPs of each trait, up to twelve."""
    names = fit.traits[:MOST_PANELS]
    grid, table = panels(axes, len(names), columns=3, size=(2.6, 2.1), sharex=True), fit.scores(trait=names)
    for ax, name in zip(grid, names, strict=True):
        ax.hist(table[f"{name}_theta"].dropna(), 30, color=POSTERIOR, edgecolor="white", linewidth=0.4)
        ax.set(title=label(name), xlabel="EAP", ylabel="People" + ", unweighted" * bool(fit.data.survey))
    return grid


@styled
def populations(fit: "TraitsFit", *, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """Each group's distribution of the general trait, or of each correlated trait."""
    names = fit.traits if fit.options.structure == "correlated" else fit.traits[:1]
    grid = panels(axes, len(names), columns=2, size=(4.0, max(2.5, 0.8 + 0.19 * len(fit.groups))))
    for ax, name in zip(grid, names, strict=True):
        groups.populations(traits.population_of(fit, name), prob=prob, ax=ax).set_title(label(name))
    return grid
