"""Plots of equatings without IRT."""

from typing import Any

import numpy as np
import xarray as xr

from bayespsych.equating.conversion import side_by_side
from bayespsych.plots import style
from bayespsych.plots.style import GUIDE, POSTERIOR, styled


@styled
def equivalents(*draws: xr.DataArray, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """What equating adds to each score, and its standard error, from one or more results of `bayespsych.equate`.

    The first has its interval as a band. Scores that few people reach are hatched.
    """
    tables = side_by_side(draws, prob)
    axes = style.panels(axes, 2, size=(3.3, 3.0), sharex=True)
    for k, (name, table) in enumerate(tables.items()):
        axes[0].plot(table.index, table["median"] - table.index, **style.curve(k))
        axes[1].plot(table.index, table["sd"], label=name, **style.curve(k))
    first = next(iter(tables.values()))
    ends = (first[end] - first.index for end in ("lower", "upper"))
    axes[0].fill_between(first.index, *ends, color=POSTERIOR, alpha=0.2, linewidth=0)
    axes[0].axhline(0, color=GUIDE, linewidth=0.8)
    edges = np.repeat(first.index, 2) + np.tile([-0.5, 0.5], len(first))
    hatched = {"facecolor": "none", "edgecolor": "#cccccc", "hatch": "///", "linewidth": 0, "zorder": 0}
    for ax in axes:
        ax.fill_between(
            edges, 0, 1, np.repeat(first["sparse"], 2), transform=ax.get_xaxis_transform(), **hatched
        )
        ax.set(xlabel="Score on the new form", xlim=edges[[0, -1]])
        ax.xaxis.get_major_locator().set_params(integer=True)
    axes[0].set(
        ylabel="Equivalent less the score", title=f"With the {100 * prob:g}% interval of the solid line"
    )
    axes[1].set(ylabel="Standard error of equating", ylim=(0, None))
    axes[1].figure.legend(handles=list(axes[1].lines), loc="outside lower center", ncols=3, fontsize=8)
    return axes
