"""Reliability put to work. Each function takes numbers or draws, and gives back the same kind."""

from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from bayespsych.errors import ModelError, warn

type Numbers = Any  # A number, an array, a Series or a DataArray of draws.


def spearman_brown(reliability: Numbers, factor: Numbers) -> Numbers:
    """The reliability of a test made `factor` times as long with items like its own.

    Parameters
    ----------
    reliability : number or draws
    factor : number or list
        2 doubles the test and 0.5 halves it. With draws, a list becomes the dim ``factor``.

    Examples
    --------
    >>> round(spearman_brown(0.81415596, 2), 8)
    0.89755895
    """
    reliability = _reliability(_for_planning(reliability))
    factor = _positive(_along(factor, "factor", reliability), "factor")
    return factor * reliability / (1 + (factor - 1) * reliability)


def length_needed(reliability: Numbers, goal: Numbers, *, items: float = 1) -> Numbers:
    """How long a test must be to reach a `goal` reliability: the inverse of `spearman_brown`.

    Parameters
    ----------
    reliability : number or draws
    goal : number or list
    items : number
        The present number of items, to get a number of items. The default gives a multiple of the length.

    Examples
    --------
    >>> round(length_needed(0.6, 0.9, items=10))
    60
    """
    reliability = _reliability(_for_planning(reliability))
    goal = _along(goal, "goal", reliability)
    if not np.all((goal > 0) & (goal < 1)):
        raise ModelError("goal must lie between 0 and 1, such as 0.8. No length reaches 1.")
    if np.ndim(reliability) == 0 and reliability == 0:
        raise ModelError("No length brings a test whose reliability is 0 to the goal.")
    with np.errstate(divide="ignore"):
        return _positive(items, "items") * goal * (1 - reliability) / (reliability * (1 - goal))


def require_goal(goal: float, name: str = "goal") -> None:
    """Refuse a goal that is no reliability. `name` is what the user calls it, such as "--goal"."""
    if not isinstance(goal, Real) or not 0 <= float(goal) <= 1:
        raise ModelError(f"{name} must be a reliability between 0 and 1, not {goal!r}.")


def sem(reliability: Numbers, *, sd: Numbers) -> Numbers:
    """The standard error of measurement of scores whose standard deviation is `sd`.

    Examples
    --------
    >>> round(sem(0.91, sd=15), 6)
    4.5
    """
    return _positive(sd, "sd") * (1 - _reliability(reliability)) ** 0.5


def reliability_in_population(reliability: Numbers, *, sd: Numbers, new_sd: Numbers) -> Numbers:
    """The reliability where scores have `new_sd` instead of `sd`, if the error variance stays the same.

    Examples
    --------
    >>> round(reliability_in_population(0.9, sd=10, new_sd=5), 6)
    0.6
    """
    error = sem(_for_planning(reliability), sd=sd) ** 2
    new_sd = _positive(_along(new_sd, "new_sd", error), "new_sd")
    result = 1 - error / new_sd**2
    if np.ndim(result) == 0 and result < 0:
        raise ModelError(
            f"new_sd={new_sd:g} is below the standard error of measurement, {error**0.5:g}, "
            "so the error variance cannot be the same in that population."
        )
    return _reliability(result, "the reliability in the new population")


def kelley(score: Numbers, reliability: Numbers, *, mean: Numbers) -> Numbers:
    """Kelley's estimate of a true score: the `score` shrunk toward the population's `mean`.

    With draws of `reliability`, a list or Series of scores becomes a dim. The result varies only with the
    uncertainty in the reliability; `CTTFit.true_scores` gives intervals for true scores themselves.

    Examples
    --------
    >>> kelley(130, 0.75, mean=100)
    122.5
    """
    reliability = _reliability(reliability)
    return reliability * _along(score, "score", reliability) + (1 - reliability) * mean


def disattenuate(correlation: Numbers, reliability_x: Numbers, reliability_y: Numbers = 1.0) -> Numbers:
    """The correlation of true scores, by Spearman's formula.

    The formula can leave [-1, 1], and then it warns. `bayespsych.fit_two_scales` cannot.

    Examples
    --------
    >>> round(disattenuate(0.4, 0.8, 0.8), 6)
    0.5
    """
    if np.any(abs(correlation) > 1):
        raise ModelError("correlation must lie between -1 and 1.")
    both = _positive(reliability_x, "reliability_x"), _positive(reliability_y, "reliability_y")
    result = correlation / (_reliability(both[0]) * _reliability(both[1])) ** 0.5
    if np.any(abs(result) > 1):
        warn(
            "The corrected correlation goes beyond 1, so a reliability is too low for these data. "
            "bp.fit_two_scales estimates all three together, and stays within bounds."
        )
    return result


def disattenuate_slope(slope: Numbers, reliability_x: Numbers) -> Numbers:
    """The slope on the true score of the only predictor. Error in the outcome does not bias a slope.

    Examples
    --------
    >>> disattenuate_slope(0.4, 0.8)
    0.5
    """
    return slope / _reliability(_positive(reliability_x, "reliability_x"))


def _along(values: Numbers, name: str, other: Numbers) -> Numbers:
    """A list of values as its own dim when it meets draws, so that it is never paired with them."""
    if np.ndim(values) == 0 or isinstance(values, xr.DataArray):
        return values
    if not isinstance(other, xr.DataArray):
        return np.asarray(values, dtype=float) if isinstance(values, list | tuple | range) else values
    if hasattr(values, "to_xarray"):
        return values.to_xarray()
    return xr.DataArray(np.asarray(values, dtype=float), {name: list(values)})


def _positive(values: Numbers, name: str) -> Numbers:
    values = _along(values, name, None)
    if np.any(values <= 0):
        raise ModelError(f"{name} must be above 0, but it goes down to {float(np.nanmin(values)):g}.")
    return values


def _misfit(values: Numbers) -> str:
    """Why the model behind some draws was rejected, if it was."""
    return str(getattr(values, "attrs", {}).get("misfit", ""))


def _for_planning(reliability: Numbers) -> Numbers:
    if misfit := _misfit(reliability):
        raise ModelError(
            f"Nothing is planned from a model that its check rejects. {misfit} Split or mend the scale, or "
            "plan from fit.reliability()['alpha'], which needs no model. To go on regardless, give the "
            "draws' .drop_attrs()."
        )
    return reliability


def _reliability(values: Numbers, name: str = "reliability") -> Numbers:
    """Refuse what is no reliability. A posterior whose tail is negative has that tail taken as zero."""
    if isinstance(values, xr.Dataset):
        raise ModelError("Choose one coefficient, as in fit.reliability()['omega'].")
    if misfit := _misfit(values):
        warn(f"This reliability rests on a model that its check rejects. {misfit}")
    values = _along(values, name, None)
    if np.any(values > 1):
        raise ModelError(f"{name} cannot exceed 1, but it reaches {float(np.nanmax(values)):g}.")
    if np.all(values < 0):
        raise ModelError(f"{name} is negative. Look for an item that needs reverse=.")
    if np.any(values < 0):
        warn(f"{float(np.mean(values < 0)):.1%} of the values of {name} are negative, and count as zero.")
        return np.maximum(values, 0)
    return values
