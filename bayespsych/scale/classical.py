"""Point estimates of gaps and residuals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayespsych.errors import DataError
from bayespsych.scale.samples import group_samples, imputations, lined_up, paired_sample


def gap(scores_a: Any, scores_b: Any, **reading: Any) -> pd.Series:
    """The textbook gaps between two groups, a minus b.

    Parameters
    ----------
    scores_a, scores_b : array, Series or DataFrame
        Scores, or tables of plausible values, over which the estimates are averaged.
    **reading
        ``missing``, ``plausible`` and ``survey``, as in `bayespsych.gap`.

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
    rows, samples = [], group_samples({"scores_a": scores_a, "scores_b": scores_b}, **reading)
    u, w = (np.ones(each.size) if each.weight is None else each.weight for each in samples)
    ddof = int(samples[0].survey is None)
    for a, b in imputations(samples):
        if not np.ptp(a) and not np.ptp(b):
            raise DataError("The scores do not vary within either group, so a gap has no unit.")
        variances, order = [np.cov(a, aweights=u, ddof=ddof), np.cov(b, aweights=w, ddof=ddof)], np.argsort(b)
        below = np.r_[0, np.cumsum(w[order])]
        beaten = sum(below[np.searchsorted(b[order], a, side)] for side in ("left", "right")) / 2
        p = np.average(beaten / below[-1], weights=u)
        difference = np.average(a, weights=u) - np.average(b, weights=w)
        d = difference / np.sqrt(np.mean(variances))
        d_pooled = difference / np.sqrt(np.average(variances, weights=[u.sum() - ddof, w.sum() - ddof]))
        rows.append({"d": d, "d_pooled": d_pooled, "p_superior": p, "v": np.sqrt(2) * ndtri(p)})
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
    if sample.survey is not None:
        raise DataError(
            "Mean residuals cannot follow a survey's design. Give survey=False to describe the sample."
        )
    residuals = []
    for y, *xs in imputations([sample]):
        design = np.column_stack([np.ones(len(y)), *(x - x.mean() for x in xs)])
        residuals.append(y - design @ np.linalg.lstsq(design, y)[0])
    units = units[sample.kept]
    averaged = pd.Series(np.mean(residuals, axis=0), units.index)
    return averaged.groupby(units).agg(n="size", mean_residual="mean")
