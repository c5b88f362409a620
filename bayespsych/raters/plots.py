"""Plots of agreement, and of a many-facet fit."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayespsych.draws import summarize
from bayespsych.plots import style
from bayespsych.plots.style import styled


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
