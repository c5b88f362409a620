"""Draws of the coefficients that need no factor model: alpha and its relatives."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from bayespsych.bootstrap import Bootstrap
from bayespsych.ctt.answers import Answers
from bayespsych.ctt.variances import sum_variances
from bayespsych.draws import SAMPLE_DIMS
from bayespsych.errors import DataError

# Keeps a logarithm finite when leaving out one person makes a coefficient perfect.
TINY = 1e-9
# Chosen by simulation: so few people often lack the extreme ones who would show a variance's uncertainty.
FEW_PEOPLE = 30


def internal_consistency(answers: Answers, bootstrap: Bootstrap) -> xr.Dataset:
    """Draws of ``alpha``, ``sem``, ``total_sd``, and by item of ``item_rest`` and ``alpha_if_dropped``."""
    k = len(answers.items)
    variances = sum_variances(answers, np.vstack([np.ones(k), np.eye(k), 1 - np.eye(k)]), bootstrap)
    total, item, rest = np.split(variances, [1, k + 1], axis=1)
    summed = item.sum(axis=1, keepdims=True)
    if total[0, 0] <= TINY * summed[0, 0]:
        raise DataError(
            "The total score does not vary, because the items cancel out, so it has no reliability. "
            "Reverse the negatively worded items with reverse=, or leave some out with items=."
        )
    if total[0, 0] > (k + TINY) * summed[0, 0]:
        raise DataError(
            "The people who answered different items differ so much that alpha would exceed 1. "
            "Leave out the items that few people answered, with items=."
        )
    share = _log_unreliability(summed, total, k)
    logs, n = bootstrap.draws(share)[..., 0], len(answers.z)
    sem = np.exp(bootstrap.draws(share + np.log(total.clip(TINY * total[0]))) / 2)[..., 0]
    dropped = _log_unreliability(summed - item, rest, k - 1) if k > 2 else np.full_like(rest, np.nan)
    totals = np.nan_to_num(answers.z) @ answers.spread
    skew = abs(np.mean((totals - totals.mean()) ** 3)) / totals.std() ** 3
    weight = min(FEW_PEOPLE / n, 1) * min(abs(np.nanmean(answers.z**3)), 1)

    def guarded(draws: np.ndarray, variance: float) -> np.ndarray:
        """Stretched by the `weight` towards the interval that a `variance` gives, where that is wider."""
        lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1))
        lacking = (variance * (2 * stdtrit(n - 1, 0.975) / (upper - lower).clip(TINY)) ** 2 - 1).clip(0)
        return median + np.sqrt(1 + weight * lacking) * (draws - median)

    # Of log(1 - alpha) for normal items, and of the log of the SD for totals with a gamma's tails.
    of_alpha, of_sd = 2 * k / (k - 1) / (n - 1), (2 + 1.5 * skew**2) / (4 * n)
    by_item = (*SAMPLE_DIMS, "item")
    return xr.Dataset(
        {
            "alpha": (SAMPLE_DIMS, 1 - np.exp(guarded(logs, of_alpha))),
            "sem": (SAMPLE_DIMS, sem),
            "total_sd": (SAMPLE_DIMS, np.exp(guarded(np.log(sem) - logs / 2, of_sd))),
            "item_rest": (by_item, correlation(item, rest, total, bootstrap)),
            "alpha_if_dropped": (by_item, 1 - np.exp(guarded(bootstrap.draws(dropped), of_alpha))),
        },
        {"item": list(answers.items)},
    )


def split_halves(answers: Answers, halves: Sequence[np.ndarray], bootstrap: Bootstrap) -> np.ndarray:
    """Draws (chain, draw, split) of Raju's coefficient. Each of `halves` marks the items of one half."""
    k = len(answers.items)
    variances = sum_variances(answers, np.vstack([np.ones(k), np.where(halves, 1, -1)]), bootstrap)
    variances = variances.clip(TINY * variances[0, 0])
    rulon = 1 - np.exp(bootstrap.draws(np.log(variances[:, 1:] / variances[:, :1])))
    share = np.mean(halves, axis=1)
    return rulon / (4 * share * (1 - share))


def totals_association(answers: Answers, second: np.ndarray, bootstrap: Bootstrap) -> xr.Dataset:
    """Draws of the ``correlation`` of two totals, and the ``slope`` of the second on the first."""
    variances = sum_variances(answers, np.vstack([1 - second, second, np.ones(len(second))]), bootstrap)
    x, y, both = variances.T
    return xr.Dataset(
        {
            "correlation": (SAMPLE_DIMS, correlation(x, y, both, bootstrap)),
            "slope": (SAMPLE_DIMS, bootstrap.draws((both - x - y) / (2 * x))),
        }
    )


def correlation(first: np.ndarray, second: np.ndarray, both: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """Draws of two sums' correlation, from the leave-one-out variances of each and of both added."""
    r = (both - first - second) / (2 * np.sqrt((first * second).clip(np.finfo(float).tiny)))
    return np.tanh(bootstrap.draws(np.arctanh(r.clip(TINY - 1, 1 - TINY))))


def _log_unreliability(summed: np.ndarray, total: np.ndarray, k: int) -> np.ndarray:
    """log(1 - alpha), which is close to normal."""
    return np.log(((k * summed / np.maximum(total, TINY * summed) - 1) / (k - 1)).clip(TINY))
