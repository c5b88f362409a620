"""Pictures of a calibration's populations."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayespsych.draws import summarize
from bayespsych.irt.population import Population
from bayespsych.plots.style import (
    GUIDE,
    band,
    curve,
    intervals,
    label,
    one_axes,
    row_axes,
    styled,
)

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


@styled
def populations(fit: "IRTFit", *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """Each group's distribution of theta with its band, and beside a learned shape the normal that it replaces.

    Past six groups, each mean and the middle 80% of people.
    """
    groups, names, mean = fit.populations, fit.groups, fit.populations.mean
    if len(names) > 6:
        table, ax = summarize(mean, prob).sort_values("median", ascending=False), row_axes(ax, len(names))
        low, high = groups.point().sel(group=table.index.tolist()).quantile([0.1, 0.9]).T
        ax.hlines(range(len(table)), low, high, GUIDE, linewidth=6, alpha=0.3)
        intervals(ax, table)
        ax.set(xlabel="Theta", title=f"Means with {100 * prob:g}% intervals; grey holds 80% of a group")
        return ax
    theta, ax = np.linspace(*groups.point().span(3.2), 161), one_axes(ax, (6.4, 3.4))
    density = xr.DataArray(
        np.exp(groups.log_density(theta)), {"group": names, "theta": theta}, (*groups.dims, "theta")
    )
    for k, name in enumerate(names):
        band(ax, density.sel(group=name), prob=prob, **curve(k))
    lines, names = (
        list(ax.lines[-len(names) :]),
        [label(name) for name in names] if len(names) > 1 else ["Fitted"],
    )
    if not groups.normal:
        normal = Population.of(groups.point().mean, groups.point().sd)
        lines += ax.plot(theta, np.exp(normal.log_density(theta)).T, **curve(7))[:1]
        names += ["Normal"]
    ax.legend(lines, names)
    ax.set(
        xlabel="Theta",
        ylabel="Density",
        ylim=(0, None),
        title=f"The population model, with {100 * prob:g}% bands",
    )
    return ax
