"""The point values of the coefficients of agreement."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data.ratings import RatingsSource
from bayespsych.raters.pairs import COEFFICIENTS, Pairable, read_pairs


def agreement(
    source: RatingsSource,
    target: str = "person",
    rater: str = "rater",
    score: str | Sequence[str] = "score",
    level: str = "ordinal",
    *,
    item: str | None = None,
    weights: Any = None,
    **reading: Any,
) -> pd.Series | pd.DataFrame:
    """The coefficients of `bayespsych.agreement`, which has the same arguments, from the textbook formulas.

    With `item` they are a table with a row for each.

    Examples
    --------
    >>> marks = pd.DataFrame({"ann": list("aabbb"), "bob": list("abbbb")})
    >>> bp.classical.agreement(marks, score=["ann", "bob"], level="nominal").round(3).to_dict()
    {'exact': 0.8, 'adjacent': 0.8, 'kappa': 0.545, 'krippendorff': 0.571, 'gwet': 0.655}
    """
    pairable = read_pairs(source, target, rater, score, level, item, weights, **reading)[1]
    rows = [_coefficients(own, level) for own in pairable.values()]
    table = pd.DataFrame(rows, pd.Index(pairable, name="item"), COEFFICIENTS)
    return table if item else table.iloc[0].rename("classical")


def _coefficients(own: Pairable, level: str) -> list[Any]:
    size, target = len(own.values), pd.factorize(own.target)[0]
    counts = np.bincount(target * size + own.category, minlength=(target.max() + 1) * size).reshape(-1, size)
    raters, totals = counts.sum(axis=1), counts.sum(axis=0)

    def observed(credit: np.ndarray) -> float:
        return (((counts @ credit - 1) * counts).sum(axis=1) / (raters * (raters - 1))).mean()

    shares = first = second = (counts / raters[:, None]).mean(axis=0)
    if len(two := np.unique(own.rater)) == 2:
        first, second = (np.bincount(own.category[own.rater == r], minlength=size) / len(counts) for r in two)
    by_chance = first @ own.credit @ second, own.credit.sum() * (shares @ (1 - shares)) / (size * (size - 1))

    places = totals.cumsum() - totals / 2 if level == "ordinal" else own.values
    distance = 1 - np.eye(size) if level == "nominal" else np.subtract.outer(places, places) ** 2
    within = ((counts @ distance * counts).sum(axis=1) / (raters - 1)).sum()
    with np.errstate(invalid="ignore"):
        alpha = 1 - (totals.sum() - 1) * within / (totals @ distance @ totals)
        kappa, gwet = ((observed(own.credit) - chance) / (1 - chance) for chance in by_chance)
    return [observed(np.eye(size)), observed(own.adjacent * 1.0), kappa, alpha, gwet]
