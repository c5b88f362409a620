"""Gaps between a calibration's groups, in its population model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import xarray as xr
from numpy.typing import ArrayLike

from bayespsych.errors import ModelError, require_known
from bayespsych.irt import gaps
from bayespsych.irt.population import Population
from bayespsych.scale import Pliability
from bayespsych.scale.findings import PLAUSIBLE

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
    return gaps.gap(_populations(fit, [a, b]))


def percent_above(fit: "IRTFit", a: str, b: str, cuts: ArrayLike | None = None) -> xr.Dataset:
    """Two groups' percent of true scores above each cut on theta, by default along the whole range.

    Returns
    -------
    Dataset
        Draws of ``percent_a``, ``percent_b`` and ``gap`` along ``cut``.
    """
    return gaps.percent_above(_populations(fit, [a, b]), cuts)


def pliability(fit: "IRTFit", *groups: str, limit: float = PLAUSIBLE) -> Pliability:
    """How a gap between groups, or a change in one, fares as theta is bent.

    `groups` are ``a, b`` or ``a_before, b_before, a_after, b_after``.
    See `bayespsych.pliability`, which also takes this fit's plausible values.
    """
    if len(groups) not in (2, 4):
        raise ModelError(f"Name two groups for a gap, or four for a change in one; {len(groups)} were named.")
    return gaps.pliability(_populations(fit, groups), limit)


def _populations(fit: "IRTFit", names: Sequence[str]) -> Population:
    chosen = [str(name) for name in names]
    if len(fit.groups) < 2:
        raise ModelError("This fit has one population. Read the data with group=, and fit them again.")
    for name in chosen:
        require_known(name, fit.groups, "group")
    if any(a == b for a, b in zip(chosen[::2], chosen[1::2], strict=True)):
        raise ModelError("A gap is between two different groups, and one is named twice.")
    return fit.populations.sel(group=chosen)
