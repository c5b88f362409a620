"""A trend's variance, by source."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import point


def error_budget(
    trend: xr.DataArray,
    posterior: xr.Dataset,
    people: Mapping[str, int],
    drift: Sequence[xr.DataArray],
    schools: Sequence[xr.DataArray],
    standardised_by: str | None,
) -> pd.DataFrame:
    """Split the variance of one trend's draws.

    Anchors and schools get what knowing their effects would remove, found by regression over the draws.
    Students get the variance of the groups' mean true scores. Calibration is the rest.

    Parameters
    ----------
    people : mapping
        The size of each sampled group that the trend compares.
    drift, schools : sequences of draws
        Weighted means of the anchors' drift and of the clusters' effects. Empty if the model has none.
    standardised_by : str or None
        The group whose sampled SD is the unit of theta.
    """
    typical = point(posterior[[name for name in ("group_sd", "residual_sd", "icc") if name in posterior]])
    typical = typical.sel(group=list(people))
    n = xr.DataArray(list(people.values()), dims="group")
    whole = typical["group_sd"] ** 2
    between = typical["residual_sd"] ** 2 * typical["icc"] / (1 - typical["icc"]) if schools else 0
    students = float(((whole - between) / n).sum())
    if standardised_by is not None:
        students += float(point(trend)) ** 2 / (2 * people[standardised_by])

    total, without_drift = _unexplained(trend, []), _unexplained(trend, drift)
    parts = {"students": students}
    if schools:
        # Covariates' share of the students' variance comes in with the schools' regressors.
        counted = float(((whole - between - typical["residual_sd"] ** 2) / n).sum())
        parts["schools"] = without_drift - _unexplained(trend, [*drift, *schools]) - counted
    parts["calibration"] = without_drift - sum(parts.values())
    parts["anchors"] = total - without_drift
    return _table(parts, total)


def design_budget(trend: xr.DataArray, drift: Sequence[xr.DataArray]) -> pd.DataFrame:
    """The same under a survey, whose replicates take students, schools and calibration together."""
    total, without_drift = _unexplained(trend, []), _unexplained(trend, drift)
    return _table({"sampling": without_drift, "anchors": total - without_drift}, total)


def _table(parts: Mapping[str, float], total: float) -> pd.DataFrame:
    # Monte Carlo error can leave a small part just below zero.
    share = pd.Series(parts).clip(lower=0).rename_axis("source")
    share /= share.sum()
    return pd.DataFrame({"variance": total * share, "sd": np.sqrt(total * share), "share": share})


def _unexplained(draws: xr.DataArray, given: Sequence[xr.DataArray]) -> float:
    columns = [array.transpose(*draws.dims).to_numpy().ravel() for array in (draws, *given)]
    design = np.column_stack([np.ones(draws.size), *columns[1:]])
    weights, _, rank, _ = np.linalg.lstsq(design, columns[0])
    return float(((columns[0] - design @ weights) ** 2).sum() / max(draws.size - rank, 1))
