"""A scale's norms, and people's change in its true total."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayespsych.ctt.fit import likelihoods, posterior
from bayespsych.ctt.fit.true_scores import estimates
from bayespsych.data import Responses
from bayespsych.draws import point, tails
from bayespsych.errors import DataError, ModelError, listing
from bayespsych.fits import change
from bayespsych.fits.base import generator
from bayespsych.fits.bounds import MOST_CATEGORIES
from bayespsych.fits.norms import norm_table
from bayespsych.fits.small_groups import FEWEST

if TYPE_CHECKING:
    from bayespsych.ctt.fit.one_scale import CTTFit

MOST_ROWS = 300


def norms(fit: "CTTFit", by: str | Sequence[str] | None = None, *, prob: float = 0.95) -> pd.DataFrame:
    """The percentile rank of each total, among the fit's people who answered every item.

    The arguments and the intervals are those of `bayespsych.IRTFit.norms`.

    Returns
    -------
    DataFrame
        By ``total``: the ``percentile_rank`` with its ``_lower`` and ``_upper`` ends, and the ``people`` behind
        them. Totals that have no steps, or very many, are given at 101 values.

    Examples
    --------
    >>> fit = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False)
    >>> fit.norms()["percentile_rank"].round(2).tolist()
    [0.6, 3.2, 10.9, 26.85, 53.15, 84.6]
    """
    _require_one(fit, "norms")
    totals = likelihoods.modelled(fit, "a table of norms").scores.to_numpy().sum(axis=1)
    if (people := np.isfinite(totals).sum()) < FEWEST:
        raise DataError(f"Norms of totals need people who answered every item, not {people}. Use bp.fit_irt.")
    low, high, step, *_ = estimates(fit).bounds
    if high - low <= MOST_ROWS * step:
        scores = np.union1d(
            np.arange(low, high + step / 2, step).round(6), totals[np.isfinite(totals)].round(6)
        )
    else:
        scores = np.linspace(np.nanmin(totals), np.nanmax(totals), 101)
    index = pd.Index(pd.to_numeric(scores, downcast="integer"), name="total")
    return norm_table(totals[:, None], pd.DataFrame(index=index), fit.data, by, prob, generator(fit))


def reliable_change(
    fit: "CTTFit", before: Responses, after: Responses, *, prob: float = 0.95
) -> pd.DataFrame:
    """The probability that each person's true total rose or fell between two sittings.

    The error is alpha's SEM at the person's own level, and leaves out how people vary from day to day. People are
    matched by ID. Someone with blanks is compared on the items that they answered both times.

    Returns
    -------
    DataFrame
        As from `bayespsych.IRTFit.reliable_change`, in points of the total. ``before`` and ``after`` are the
        totals, scaled up to the whole scale where there are blanks.

    Examples
    --------
    >>> fit = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False)
    >>> before, after = (bp.Responses.from_array([[score] * 5]) for score in (0, 1))
    >>> bool(fit.reliable_change(before, after)["p_rose"].iloc[0] > 0.9)
    True
    """
    _require_one(fit, "reliable_change")
    change.require_same_people(before, after)
    true, items = estimates(fit), point(posterior.parameters(fit)).to_pandas()
    first, second = _scores(fit, before, items.index), _scores(fit, after, items.index)
    table = change.paired(*(each.sum(axis=1, min_count=1) for each in (first, second)))
    first, second = first.reindex(table.index), second.reindex(table.index)
    shared = (first + second).notna().astype(float)
    share = (shared @ items["loading"] / items["loading"].sum()).where(lambda share: share > 0)
    table.loc[share.isna() & (table["reason"] == ""), "reason"] = "no items in common"
    for name, scores in {"before": first, "after": second}.items():
        above = (scores - items["item_mean"]).mul(shared).sum(axis=1) / share
        table[name] = (items["item_mean"].sum() + above).round(9)

    spread, error = true.spread + true.average(true.variance), float((fit.reliability()["sem"] ** 2).mean())
    error = error * (shared @ items["error_sd"] ** 2 / (items["error_sd"] ** 2).sum()) / share**2
    # Had nothing changed, both totals would estimate one true score, and the error is judged there.
    level = (table["before"] + table["after"]) / 2 - true.average(true.mean)
    level = true.average(true.mean) + level * spread / (spread + error / 2)
    noise, prior = 2 * error * true.relative_sem(level.to_numpy()) ** 2, change.CHANGE_SD**2 * spread
    mean, sd = (
        (table["after"] - table["before"]) * prior / (prior + noise),
        (noise * prior / (prior + noise)) ** 0.5,
    )
    margin = ndtri(tails(prob)[1]) * sd
    found = {"change": mean, "sd": sd, "lower": mean - margin, "upper": mean + margin}
    return change.with_verdict(table.assign(**found, p_rose=ndtr(mean / sd.clip(1e-12))), prob)


def _require_one(fit: "CTTFit", what: str) -> None:
    if fit.options.traits:
        raise ModelError(
            f"{what}() is for one scale. Fit the total or a subscale without traits=, choosing its items=."
        )


def _scores(fit: "CTTFit", data: Responses, items: pd.Index) -> pd.DataFrame:
    """A sitting's scores on the modelled `items`, under the fit's key and reversals."""
    data = data.scored()
    if unknown := [item for item in data.items if item not in fit.data.items]:
        raise DataError(f"The fit has no item {listing(unknown)}. Choose the columns with items=.")
    scores = data.recoded(fit.data.coding).scores.to_pandas().reindex(columns=items)
    rated = {
        item: seen.index for item in items if len(seen := fit.data.score_counts[item]) <= MOST_CATEGORIES
    }
    values = np.concatenate([[], *rated.values()])
    for item in rated:
        stray = scores[item][(scores[item] < values.min()) | (scores[item] > values.max())]
        if len(stray):
            raise DataError(
                f"Person {stray.index[0]!r} scores {stray.iloc[0]:g} on item {item!r}, and the fit's items run "
                f"from {values.min():g} to {values.max():g}. If that is a code, declare it with missing= or wrong=."
            )
    return scores
