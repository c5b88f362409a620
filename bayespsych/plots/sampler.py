"""Trace and forest plots, for any kind of fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayespsych.draws import summarize, tails
from bayespsych.errors import ModelError
from bayespsych.fits.base import Fit
from bayespsych.fits.scalars import scalar_draws
from bayespsych.plots.style import OBSERVED, POSTERIOR, curve, label, panels, row_axes, styled

MOST_PANELS = 120
MOST_ROWS = 600


@styled
def trace(
    fit: Fit, names: str | Sequence[str] | None = None, *, most: int = 12, axes: Any = None
) -> np.ndarray:
    """Each chain's path, with divergences marked along the bottom.

    Parameters
    ----------
    fit : Fit
    names : list of str, optional
        Variables, such as "a", or their elements, such as "a[item1]". By default, the `most` parameters
        with the fewest effective draws.
    most : int
    axes : array of Axes, optional

    Examples
    --------
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> len(fit.plot_trace(["a"]))
    5
    """
    if names is None:
        names = list(fit.diagnostics().table.sort_values("ess_bulk", na_position="first").index[:most])
    draws = _at_most(MOST_PANELS, fit, names)
    grid = panels(axes, draws.sizes["parameter"], columns=3, size=(3.0, 1.4), gaps=(0.65, 0.34), sharex=True)
    stats: Any = fit.idata["sample_stats"] if "sample_stats" in fit.idata.children else {}
    steps = draws["draw"].to_numpy()
    diverged = steps[stats["diverging"].any("chain").to_numpy()] if "diverging" in stats else []
    for ax, name, chains in zip(
        grid, draws["parameter"].values, draws.values.transpose(2, 0, 1), strict=True
    ):
        for k, chain in enumerate(chains):
            ax.plot(steps, chain, linewidth=0.4, alpha=0.7, **curve(k))
        if len(diverged):
            ax.vlines(diverged, 0, 0.08, OBSERVED, linewidth=0.8, transform=ax.get_xaxis_transform())
        ax.set_title(label(name, 40))
    for ax in grid[-3:]:
        ax.set_xlabel("Draw")
    return grid


@styled
def forest(
    fit: Fit, names: str | Sequence[str] | None = None, *, prob: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Each parameter's median, with its central half (thick) and its interval (thin).

    Parameters
    ----------
    fit : Fit
    names : list of str, optional
        Variables or their elements. By default, the variables that the fit's summary shows.
    prob : float
    ax : Axes, optional

    Examples
    --------
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.plot_forest(["b"]).get_xlabel()
    'Median and 95% interval'
    """
    tails(prob)
    draws = _at_most(MOST_ROWS, fit, _headline(fit) if names is None else names)
    rows = np.arange(draws.sizes["parameter"])
    ax = row_axes(ax, len(rows))
    for share, width in ((prob, 1), (min(0.5, prob), 3)):
        table = summarize(draws, share)
        ax.hlines(rows, table["lower"], table["upper"], color=POSTERIOR, linewidth=width)
    ax.scatter(table["median"], rows, 14, "white", edgecolors=POSTERIOR, zorder=3)
    ax.set_yticks(rows, [label(name, 40) for name in draws["parameter"].values], parse_math=False)
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"Median and {100 * prob:g}% interval")
    return ax


def _headline(fit: Fit) -> list[str] | None:
    index = fit.summary().index
    shown = {
        str(key).split("[")[0] for level in range(index.nlevels) for key in index.get_level_values(level)
    }
    return [str(name) for name in fit.posterior.data_vars if name in shown] or None


def _at_most(limit: int, fit: Fit, names: str | Sequence[str] | None) -> xr.DataArray:
    draws = scalar_draws(fit.posterior, names)
    if draws.sizes["parameter"] > limit:
        raise ModelError(
            f"{draws.sizes['parameter']} parameters are too many for one figure; the limit is {limit}. "
            f"Name fewer, such as [{str(draws['parameter'].values[0])!r}]."
        )
    return draws
