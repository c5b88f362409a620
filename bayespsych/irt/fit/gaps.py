"""Gaps between a calibration's groups, in its population model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import ndtri

from bayespsych.draws import SAMPLE_DIMS, point
from bayespsych.errors import ModelError, require_known
from bayespsych.irt.population import Population
from bayespsych.scale import Pliability
from bayespsych.scale.findings import PLAUSIBLE, bends, smallest_reversal
from bayespsych.scale.gaps import MOST_CUTS, as_cuts
from bayespsych.scale.statistics import READY

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit


def gap(fit: "IRTFit", a: str, b: str) -> xr.Dataset:
    """The gap between two groups, a minus b, in the fit's population model.

    Returns
    -------
    Dataset
        Draws of ``d``, ``p_superior`` and ``v``, as from `bayespsych.gap`. Between normal groups, V
        equals d.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.simulate.irt(400, 10, group=["a", "b"] * 200, seed=1)
    >>> list(bp.fit_irt(data, "2pl", seed=1, progress=False).gap("a", "b"))
    ['d', 'p_superior', 'v']
    """
    first, second = (_populations(fit, [a, b]).isel(group=k) for k in (0, 1))
    d = (first.mean - second.mean) / np.sqrt((first.sd**2 + second.sd**2) / 2)
    superior = d.copy(data=first.chance_above(second))
    return xr.Dataset({"d": d, "p_superior": superior, "v": np.sqrt(2) * ndtri(superior)})


def percent_above(fit: "IRTFit", a: str, b: str, cuts: ArrayLike | None = None) -> xr.Dataset:
    """Two groups' percent of true scores above each cut on theta, by default along the whole range.

    Returns
    -------
    Dataset
        Draws of ``percent_a``, ``percent_b`` and ``gap`` along ``cut``.
    """
    both = _populations(fit, [a, b])
    at = as_cuts(np.linspace(*both.point().span(3), MOST_CUTS) if cuts is None else cuts)
    percent = xr.DataArray(100 - 100 * both.cdf(at), {**both.mean.coords, "cut": at}, (*both.dims, "cut"))
    first, second = (percent.isel(group=k, drop=True) for k in (0, 1))
    return xr.Dataset(
        {"percent_a": first, "percent_b": second, "gap": first - second}, attrs={"names": [str(a), str(b)]}
    )


def pliability(fit: "IRTFit", *groups: str, limit: float = PLAUSIBLE) -> Pliability:
    """How a gap between groups, or a change in one, fares as theta is bent.

    `groups` are ``a, b`` or ``a_before, b_before, a_after, b_after``.
    See `bayespsych.pliability`, which also takes this fit's plausible values.
    """
    if len(groups) not in (2, 4):
        raise ModelError(f"Name two groups for a gap, or four for a change in one; {len(groups)} were named.")
    given = _populations(fit, groups)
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
    title = READY["gap" if len(groups) == 2 else "gap_change"].title
    reversal = smallest_reversal(lambda c: float(np.median(drawn(c))), 0.0)
    made = {"method": "population model", "standardize": "together"}
    return Pliability(title, point(posterior), posterior, reversal, 0.0, made)


def _populations(fit: "IRTFit", names: Sequence[str]) -> Population:
    chosen = [str(name) for name in names]
    if len(fit.groups) < 2:
        raise ModelError("This fit has one population. Read the data with group=, and fit them again.")
    for name in chosen:
        require_known(name, fit.groups, "group")
    if any(a == b for a, b in zip(chosen[::2], chosen[1::2], strict=True)):
        raise ModelError("A gap is between two different groups, and one is named twice.")
    return fit.populations.sel(group=chosen)
