"""Draws of what subscales' totals show under no factor model: their correlations, and Haberman's added value."""

import numpy as np
import xarray as xr

from bayespsych.bootstrap import Bootstrap
from bayespsych.ctt.answers import Answers
from bayespsych.ctt.coefficients import TINY, correlation
from bayespsych.ctt.variances import sum_variances
from bayespsych.draws import SAMPLE_DIMS


def relations(answers: Answers, members: np.ndarray, alpha: np.ndarray, bootstrap: Bootstrap) -> xr.Dataset:
    """``observed_correlation``, ``prmse_total`` and ``prmse_both``, given draws of each trait's `alpha`."""
    (m, k), (first, second) = members.shape, np.triu_indices(len(members), 1)
    sums = np.vstack([np.ones(k), members, ~members, members[first] | members[second], np.eye(k)])
    ends = np.cumsum([1, m, m, len(first)])
    total, own, rest, both, item = np.split(sum_variances(answers, sums, bootstrap), ends, axis=1)
    sizes, own = members.sum(axis=1), own.clip(TINY * total)
    true = (sizes / (sizes - 1) * (own - item @ members.T)).clip(TINY * own, (1 - TINY) * own)
    # The total shares the subscale's true score, and whatever the subscale shares with the other items.
    shared = (total - own - rest) / 2
    with_total = ((true + shared) / np.sqrt(true * total)).clip(TINY - 1, 1 - TINY)
    prmse_total = np.tanh(bootstrap.draws(np.arctanh(with_total))) ** 2
    # What the other items add to the subscore, as the root of a share of the true score's variance.
    added = shared * (1 - true / own) / np.sqrt(true * (rest - shared**2 / own).clip(TINY * total))
    prmse_both = np.maximum(alpha + bootstrap.draws(added) ** 2, prmse_total).clip(max=1)
    # A subscale whose alpha is not above zero has no true score to predict.
    prmse_total, prmse_both = np.where(true[0] > 2 * TINY * own[0], [prmse_total, prmse_both], np.nan)
    observed = matrices(correlation(own[:, first], own[:, second], both, bootstrap), m)
    return xr.Dataset(
        {
            "observed_correlation": ((*SAMPLE_DIMS, "trait", "other_trait"), observed),
            "prmse_total": ((*SAMPLE_DIMS, "trait"), prmse_total),
            "prmse_both": ((*SAMPLE_DIMS, "trait"), prmse_both),
        }
    )


def matrices(pairs: np.ndarray, size: int) -> np.ndarray:
    """Correlation matrices from their upper triangles (..., pair)."""
    found, (first, second) = np.ones((*pairs.shape[:-1], size, size)), np.triu_indices(size, 1)
    found[..., first, second] = found[..., second, first] = pairs
    return found
