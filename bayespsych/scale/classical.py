"""Point estimates of gaps and residuals."""

from typing import Any

import numpy as np
import pandas as pd

from bayespsych.errors import DataError
from bayespsych.scale.samples import group_samples, imputations, lined_up, paired_sample


def gap(scores_a: Any, scores_b: Any, **reading: Any) -> pd.Series:
    """The textbook gaps between two groups, a minus b.

    Parameters
    ----------
    scores_a, scores_b : array, Series or DataFrame
        Scores, or tables of plausible values, over which the estimates are averaged.
    **reading
        ``missing`` and ``plausible``, as in `bayespsych.gap`.

    Returns
    -------
    Series
        ``d`` with the groups' variances weighted equally, ``d_pooled`` with them weighted by size (Cohen's),
        ``p_superior`` from the rank sum, and ``v``.

    Examples
    --------
    >>> float(gap([2, 3, 4], [1, 2, 3])["d"])
    1.0
    """
    from scipy.stats import norm, rankdata

    rows = []
    for a, b in imputations(group_samples({"scores_a": scores_a, "scores_b": scores_b}, **reading)):
        if not np.ptp(a) and not np.ptp(b):
            raise DataError("The scores do not vary within either group, so a gap has no unit.")
        n_a, n_b, variances = len(a), len(b), [a.var(ddof=1), b.var(ddof=1)]
        p = (rankdata(np.concatenate([a, b]))[:n_a].sum() - n_a * (n_a + 1) / 2) / (n_a * n_b)
        d = (a.mean() - b.mean()) / np.sqrt(np.mean(variances))
        d_pooled = (a.mean() - b.mean()) / np.sqrt(np.average(variances, weights=[n_a - 1, n_b - 1]))
        rows.append({"d": d, "d_pooled": d_pooled, "p_superior": p, "v": np.sqrt(2) * norm.ppf(p)})
    return pd.DataFrame(rows).mean()


def mean_residuals(outcome: Any, *priors: Any, by: Any, **reading: Any) -> pd.DataFrame:
    """Each district's or school's mean residual from a least-squares regression on prior scores.

    Parameters
    ----------
    outcome, *priors : array or Series
        People who lack one are left out, with a warning.
    by : array or Series
        Each person's unit.
    **reading
        ``missing`` and ``plausible``, as in `bayespsych.gap`.

    Returns
    -------
    DataFrame
        ``n`` and ``mean_residual`` by unit.

    Examples
    --------
    >>> mean_residuals([1, 2, 3, 4], [0, 1, 0, 1], by=list("aabb"))["mean_residual"].round(6).tolist()
    [-1.0, 1.0]
    """
    units = pd.Series(np.asarray(lined_up(by, outcome, "by=")), name="unit")
    columns = {"outcome": outcome} | {f"prior {k + 1}": prior for k, prior in enumerate(priors)}
    sample = paired_sample(columns, beside=units.to_frame(), **reading)
    residuals = []
    for y, *xs in imputations([sample]):
        design = np.column_stack([np.ones(len(y)), *(x - x.mean() for x in xs)])
        residuals.append(y - design @ np.linalg.lstsq(design, y)[0])
    units = units[sample.kept]
    averaged = pd.Series(np.mean(residuals, axis=0), units.index)
    return averaged.groupby(units).agg(n="size", mean_residual="mean")
