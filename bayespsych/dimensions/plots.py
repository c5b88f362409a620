"""Plots of eigenvalues and of exploratory loadings."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayespsych.dimensions.exploration import SALIENT
from bayespsych.plots import style
from bayespsych.plots.style import GUIDE, POSTERIOR, styled


@styled
def scree(found: Any, *, ax: Axes | None = None) -> Axes:
    """The leading eigenvalues, against those that shuffled answers give."""
    table, ax = found.summary().head(max(12, found.factors + 4)), style.one_axes(ax, (6.4, 3.4))
    ax.plot(table["eigenvalue"], "o-", color=POSTERIOR, markerfacecolor="white", label="The items")
    ax.plot(table["eigenvalue"][table["suggested"]], "o", color=POSTERIOR, label="Suggested factors")
    ax.plot(table["chance"], "--", color=GUIDE, label="Shuffled answers, 95th percentile")
    ax.set(xlabel="Factor", ylabel="Eigenvalue", ylim=(min(0, table["eigenvalue"].min()), None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax


@styled
def loadings(found: Any, *, ax: Axes | None = None) -> Axes:
    """The rotated loadings, with the items sorted by factor. Those of 0.3 or more in size are written in."""
    table = found.item_table()[found.loadings.columns]
    ax = style.one_axes(ax, (min(3 + 0.6 * table.shape[1], 10), max(2.4, 0.8 + 0.19 * len(table))))
    shown = ax.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for row, column in np.argwhere(table.abs() >= SALIENT):
        value = table.iloc[row, column]
        colour = "white" if abs(value) > 0.6 else "black"
        ax.text(column, row, f"{value:.2f}", color=colour, fontsize=8, ha="center", va="center")
    ax.set_xticks(range(table.shape[1]), table.columns)
    ax.set_yticks(range(len(table)), [*map(style.label, table.index)], parse_math=False)
    ax.figure.colorbar(shown, ax=ax, shrink=0.8, label="Loading")
    return ax
