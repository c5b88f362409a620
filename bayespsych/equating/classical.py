"""The textbook values: each equating function at the observed distributions."""

from typing import Any

import pandas as pd

from bayespsych.equating.design import ScoreRange, checked_design


def equate(
    new: Any,
    base: Any,
    method: str,
    *,
    anchor: Any = None,
    weight: float = 1,
    external: bool = False,
    smooth: int | None = None,
    score_range: ScoreRange = None,
    base_range: ScoreRange = None,
    anchor_range: ScoreRange = None,
) -> pd.Series:
    """The base form's equivalent of each score on the new form. Variances divide by n.

    Parameters
    ----------
    new, base, method, anchor, weight, external, smooth, score_range, base_range, anchor_range
        As in `bayespsych.equate`.

    Returns
    -------
    Series
        By ``score``, neither rounded nor cut to the base form's range.

    Examples
    --------
    >>> equate([0, 1, 2], [1, 3, 5], "linear").round(6).tolist()
    [1.0, 3.0, 5.0]
    """
    ranges = score_range, base_range, anchor_range
    design = checked_design(new, base, method, anchor, weight, external, smooth, ranges)
    scores = pd.Index(design.groups[0].totals.astype(int), name="score")
    return pd.Series(design.equivalents(), scores, name="equivalent")
