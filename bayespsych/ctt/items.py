"""Knowing the items, before any model."""

import numpy as np
import pandas as pd

from bayespsych.ctt.answers import moments
from bayespsych.data import Responses, require_responses
from bayespsych.data.weighting import population_weights

OMITTED = "(omitted)"
OPTION_COLUMNS = ["item", "option", "keyed", "n", "share", "rest_r", "total_r", "key", "key_r", "flagged"]


def describe(data: Responses) -> pd.DataFrame:
    """By item: ``n``, ``missing``, ``mean``, ``sd``, ``min`` and ``max`` of the scores, then any ``label``.

    Under a survey, the mean and the SD are weighted.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.ctt.describe(bp.datasets.load("lsat7"))["mean"].tolist()
    [0.828, 0.658, 0.772, 0.606, 0.843]
    """
    require_responses(data)
    scores = data.scores.to_pandas()
    mean, sd = moments(scores.to_numpy(), population_weights(data))
    table = pd.DataFrame({"n": scores.count(), "missing": scores.isna().sum(), "mean": mean})
    table = table.assign(sd=sd, min=scores.min(), max=scores.max())
    return table.assign(label=[data.labels.get(item, "") for item in data.items]) if data.labels else table


def missingness(data: Responses) -> pd.DataFrame:
    """The number and share of ``people`` who lack each number of items, in the sample and unweighted.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.ctt.missingness(bp.datasets.load("lsat7"))["people"].to_dict()
    {0: 1000}
    """
    require_responses(data)
    people = data.scores.to_pandas().isna().sum(axis=1).value_counts().sort_index()
    return pd.DataFrame({"people": people, "share": people / people.sum()}).rename_axis("items_missing")


def distractors(data: Responses) -> pd.DataFrame:
    """How often each option of each keyed item was chosen, and by whom.

    Returns
    -------
    DataFrame
        A row for each ``item`` and ``option``, and one for omissions that were scored wrong. It has no rows
        if no item has a key. ``keyed`` marks a right option, and ``n`` and ``share`` count among those who
        were given the item. ``rest_r`` and ``total_r`` correlate choosing the option with the score on the
        other items and on all; with missing answers, that score is the mean of the centred answers.
        ``key`` and ``key_r`` repeat the item's key and its own ``rest_r``. A wrong option is ``flagged`` if
        its ``rest_r`` is above the key's and two standard errors above zero. Under a survey, all but
        ``n`` are weighted.

    Examples
    --------
    >>> import bayespsych as bp, pandas as pd
    >>> frame = pd.DataFrame({"q1": list("AABC"), "q2": list("BBAB")})
    >>> bp.ctt.distractors(bp.read_responses(frame, key={"q1": "A", "q2": "B"}))["share"].tolist()
    [0.5, 0.25, 0.25, 0.25, 0.75]
    """
    require_responses(data)
    if data.choices is None:
        return pd.DataFrame(columns=OPTION_COLUMNS).astype({"keyed": bool, "flagged": bool})
    scores = data.scores.to_pandas()
    weights = population_weights(data)
    centred = scores - moments(scores.to_numpy(), weights)[0]
    total, answered = centred.sum(axis=1).to_numpy(), scores.count(axis=1).to_numpy()
    rows = []
    for item in data.choices.get_index("item"):
        given = scores[item].notna().to_numpy() & (weights > 0)
        w = weights[given] / weights[given].sum()
        chosen, own = data.choices.sel(item=item).to_numpy()[given], centred[item].to_numpy()[given]
        whole, others = total[given] / answered[given], answered[given] - 1
        rest = (total[given] - own) / np.where(others, others, np.nan)
        key = data.coding.key[item]
        key_r = _correlation(own, rest, w)
        for option in [*data.coding.options[item], *([""] if (chosen == "").any() else [])]:
            chose = chosen == option
            r = _correlation(chose, rest, w)
            clear = r > 2 * np.sqrt(w @ w) and not r <= key_r
            counts = [int(chose.sum()), w @ chose if given.any() else np.nan]
            verdict = [" or ".join(key), key_r, bool(clear and option and option not in key)]
            rows.append(
                [item, option or OMITTED, option in key, *counts, r, _correlation(chose, whole, w), *verdict]
            )
    table = pd.DataFrame(rows, columns=OPTION_COLUMNS)
    return table.assign(label=[data.labels.get(item, "") for item in table["item"]]) if data.labels else table


def _correlation(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    x, y, weights = (each[~np.isnan(y)].astype(float) for each in (x, y, weights))
    if not (len(x) and np.ptp(x) and np.ptp(y)):
        return np.nan
    covariance = np.cov(x, y, aweights=weights)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
