"""Gaps between populations along ``group``: the first less the second."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtri

from bayespsych.draws import SAMPLE_DIMS, point
from bayespsych.irt.population import Population
from bayespsych.scale import Pliability
from bayespsych.scale.findings import PLAUSIBLE, bends, smallest_reversal
from bayespsych.scale.gaps import MOST_CUTS, as_cuts
from bayespsych.scale.statistics import READY


def gap(both: Population) -> xr.Dataset:
    """``d``, ``p_superior`` and ``v``."""
    first, second = (both.isel(group=k) for k in (0, 1))
    d = (first.mean - second.mean) / np.sqrt((first.sd**2 + second.sd**2) / 2)
    superior = d.copy(data=first.chance_above(second))
    return xr.Dataset({"d": d, "p_superior": superior, "v": np.sqrt(2) * ndtri(superior)})


def percent_above(both: Population, cuts: ArrayLike | None) -> xr.Dataset:
    """``percent_a``, ``percent_b`` and their ``gap``, by default along the whole range."""
    at = as_cuts(np.linspace(*both.point().span(3), MOST_CUTS) if cuts is None else cuts)
    percent = xr.DataArray(100 - 100 * both.cdf(at), {**both.mean.coords, "cut": at}, (*both.dims, "cut"))
    first, second = (percent.isel(group=k, drop=True) for k in (0, 1))
    return xr.Dataset(
        {"percent_a": first, "percent_b": second, "gap": first - second},
        attrs={"names": list(both.mean.get_index("group"))},
    )


def pliability(given: Population, limit: float = PLAUSIBLE) -> Pliability:
    """How the gap between two populations, or its change in four, fares as theta is bent."""
    unit = (given.sd**2).mean("group") ** 0.5
    standard = given.rescaled(1 / unit, -given.mean.mean("group") / unit)
    standard = standard.map(lambda draws: draws.transpose("group", *SAMPLE_DIMS, ...))

    def drawn(c: float) -> np.ndarray:
        # The mean and variance of the bent scores, less what the groups share.
        first, second = standard.cumulant(c), standard.cumulant(2 * c)
        level = np.exp(first) / c if c else standard.mean.to_numpy()
        variance = level**2 * np.expm1(second - 2 * first) if c else standard.sd.to_numpy() ** 2
        d = (level[::2] - level[1::2]) / np.sqrt((variance[::2] + variance[1::2]) / 2)
        return d[0] if len(d) == 1 else d[1] - d[0]

    grid = bends(limit)
    posterior = xr.DataArray(
        np.stack([*map(drawn, grid)], axis=-1), {**unit.coords, "c": grid}, (*SAMPLE_DIMS, "c")
    )
    title = READY["gap" if given.mean.sizes["group"] == 2 else "gap_change"].title
    reversal = smallest_reversal(lambda c: float(np.median(drawn(c))), 0.0)
    made = {"method": "population model", "standardize": "together"}
    return Pliability(title, point(posterior), posterior, reversal, 0.0, made)
