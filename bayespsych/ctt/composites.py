"""Adding items up."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from bayespsych.ctt.answers import moments
from bayespsych.data import Responses, require_responses
from bayespsych.data.ranges import shared_range
from bayespsych.data.weighting import population_weights
from bayespsych.errors import DataError, ModelError, listing, require_known, warn

KINDS = ("sum", "standardized", "range")


def composite(
    data: Responses,
    kind: str = "sum",
    *,
    to: tuple[float, float] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    min_items: int | None = None,
) -> pd.Series:
    """Each person's total.

    Parameters
    ----------
    data : Responses
    kind : {"sum", "standardized", "range"}
        Add the scores as they are, as z-scores, or after mapping each item's range onto one range.
    to : (lowest, highest), optional
        For "range", the common range. By default it is the widest item's.
    ranges : mapping of item to (lowest, highest), optional
        For "range", items' own ranges. Others take their declared range, else the observed one. An item that
        stops short of the items like it must be listed.
    min_items : int, optional
        Prorate from this many answers: a missing item counts as its mean plus the person's average distance
        from the means. By default a total needs every item, and is otherwise NaN.

    Returns
    -------
    Series
        For "range", ``attrs["ranges"]`` records the range that each item was taken to have.

    Examples
    --------
    >>> import bayespsych as bp
    >>> data = bp.Responses.from_array([[1, 1], [4, 6], [2, 3]], items=["four", "six"])
    >>> bp.ctt.composite(data, "range", ranges={"four": (1, 4)}).round(2).tolist()
    [2.0, 12.0, 5.67]
    """
    require_responses(data)
    require_known(kind, KINDS, "kind of composite")
    if kind != "range" and (to is not None or ranges is not None):
        raise ModelError("to= and ranges= belong to kind='range'.")
    data = data.scored()
    scores = data.scores.to_pandas()
    if unanswered := list(scores.columns[scores.count() == 0]):
        raise DataError(f"Nobody answered {listing(unanswered)}. Leave them out with items=.")
    record, weights = {}, population_weights(data)
    if kind == "standardized":
        if constant := list(scores.columns[scores.max() == scores.min()]):
            warn(f"Set aside {listing(constant)}: scores that do not vary cannot be standardised.")
        mean, sd = moments(scores.to_numpy(), weights)
        scores = ((scores - mean) / sd).drop(columns=constant)
    elif kind == "range":
        record["ranges"] = _ranges(data, ranges or {})
        lowest, highest = pd.DataFrame(record["ranges"]).to_numpy()
        bottom, top = to or max(record["ranges"].values(), key=lambda ends: ends[1] - ends[0])
        if not bottom < top:
            raise ModelError(f"to must be (lowest, highest), not {to!r}.")
        scores = bottom + (top - bottom) * (scores - lowest) / (highest - lowest)

    k, answered = scores.shape[1], scores.count(axis=1)
    if min_items is not None and not 1 <= min_items <= k:
        raise ModelError(f"min_items must lie between 1 and the {k} items, not {min_items}.")
    mean, _ = moments(scores.to_numpy(), weights)
    prorated = mean.sum() + k * (scores - mean).mean(axis=1)
    total = scores.sum(axis=1).where(answered == k, prorated).where(answered >= (min_items or max(k, 1)))
    if min_items is None and (partial := int(answered.between(1, k - 1).sum())):
        warn(f"{partial:,} people lack some answers, so their totals are NaN. min_items= prorates them.")
    total.attrs.update(record)
    return total.rename(kind)


def _ranges(data: Responses, given: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    for item in given:
        require_known(item, data.items, "item in ranges=", DataError)
    observed = {item: (tally.index[0], tally.index[-1]) for item, tally in data.score_counts.items()}
    shared, coding, found = Counter(observed.values()), data.coding, {}
    for item, own in observed.items():
        if item in given:
            lowest, highest = given[item]
        elif item in coding.cuts or item in coding.key or item in coding.categories:
            values = data.select(items=[item]).category_values()[item]
            lowest, highest = values[0], values[-1]
        elif item in coding.reverse:
            lowest, highest = coding.reverse[item]
        else:
            lowest, highest = shared_range(own, shared)
            # One short item may have a scale of its own, or an end that nobody chose. Only the user knows.
            if (lowest, highest) != own:
                raise DataError(
                    f"Item {item!r} has scores from {own[0]:g} to {own[1]:g}, and others from {lowest:g} to "
                    f"{highest:g}. Give its range, as in ranges={{{item!r}: ({own[0]:g}, {own[1]:g})}}."
                )
        if not (lowest <= own[0] and own[1] <= highest and lowest < highest):
            raise DataError(
                f"Item {item!r} has scores from {own[0]:g} to {own[1]:g}, which cannot be mapped from the "
                f"range {lowest:g} to {highest:g}. Give its range in ranges=."
            )
        found[item] = (float(lowest), float(highest))
    return found
