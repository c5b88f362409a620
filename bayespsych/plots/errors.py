"""The error of measurement along a scale of raw scores."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayespsych.plots import style


@style.styled
def conditional_sem(fit: Any, *, prob: float = 0.95, ax: Axes | None = None) -> Axes:
    """The standard error of measurement at each true score, with a band.

    Examples
    --------
    >>> import bayespsych as bp
    >>> ax = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False).plot_conditional_sem()
    """
    return sem_curve(fit.conditional_sem, prob, ax)


def sem_curve(sem: Callable[..., xr.DataArray], prob: float, ax: Axes | None) -> Axes:
    """`sem` gives draws at some scores, or by default at a few from one end of the scale to the other."""
    dim, scores = [*sem().indexes.items()][-1]
    ax = style.one_axes(ax, (6.4, 3.4))
    style.band(ax, sem(np.linspace(scores[0], scores[-1], 121)), prob=prob)
    ax.set(xlabel=dim.replace("_", " ").capitalize(), ylabel="Standard error of measurement", ylim=(0, None))
    return ax
