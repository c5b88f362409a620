"""Alpha, the item table and split halves. Under a survey they are weighted."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from bayespsych.ctt.answers import moments
from bayespsych.ctt.classical.factor_analysis import WeightedScores, varying_items
from bayespsych.data import Responses
from bayespsych.data.pairwise import pairwise
from bayespsych.data.polarity import polarity
from bayespsych.draws import tails
from bayespsych.errors import DataError, ModelError, listing, require_known, warn


def alpha(data: Responses, *, missing: str = "listwise", standardized: bool = False) -> float:
    """Cronbach's alpha. Items are the replications. A constant item is set aside, with a warning.

    Parameters
    ----------
    data : Responses
    missing : {"listwise", "pairwise"}
        Use the people who answered every item, or for each covariance those who answered both.
    standardized : bool
        Use correlations in place of covariances.

    Examples
    --------
    >>> import bayespsych as bp
    >>> round(bp.classical.alpha(bp.datasets.load("lsat7")), 4)
    0.4534
    """
    covariance = covariance_of(varying_items(data, missing, ("listwise", "pairwise")), standardized)
    for sentence in polarity(data).sentences():
        warn(sentence)
    return _alpha(covariance)


def alpha_interval(data: Responses, *, prob: float = 0.95) -> tuple[float, float]:
    """Feldt's interval for listwise alpha. It assumes normal, parallel items.

    Examples
    --------
    >>> import bayespsych as bp
    >>> [round(end, 3) for end in bp.classical.alpha_interval(bp.datasets.load("lsat7"))]
    [0.398, 0.505]
    """
    from scipy.special import fdtri

    sample = varying_items(data, "listwise")
    if data.survey:
        raise DataError("Feldt's interval cannot follow a survey's design. That of bp.fit_ctt does.")
    n, k = sample.scores.shape
    upper, lower = 1 - (1 - _alpha(covariance_of(sample))) * fdtri(n - 1, (n - 1) * (k - 1), tails(prob))
    return float(lower), float(upper)


def sem(data: Responses, *, missing: str = "listwise") -> float:
    """The standard error of measurement of the total, from `alpha`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> round(bp.classical.sem(bp.datasets.load("lsat7")), 4)
    0.8861
    """
    covariance = covariance_of(varying_items(data, missing, ("listwise", "pairwise")))
    return math.sqrt(covariance.sum() * max(1 - _alpha(covariance), 0))


def item_analysis(data: Responses, *, missing: str = "listwise") -> pd.DataFrame:
    """The item table.

    Parameters
    ----------
    data : Responses
    missing : {"listwise", "pairwise"}
        Under "pairwise", the total in ``item_total`` is the mean of the items that a person answered.

    Returns
    -------
    DataFrame
        By item: ``n``, ``mean``, ``sd``, the correlations ``item_total`` and ``item_rest``, and without the
        item the mean ``interitem_cov``, ``alpha_if_dropped`` and ``alpha_std_if_dropped``. The item's
        ``label`` follows if the data have labels.

    Examples
    --------
    >>> import bayespsych as bp
    >>> table = bp.classical.item_analysis(bp.datasets.load("lsat7"))
    >>> table["item_rest"].round(2).tolist()
    [0.25, 0.25, 0.31, 0.22, 0.17]
    """
    sample = varying_items(data, missing, ("listwise", "pairwise"))
    scores, covariance, correlation = (
        sample.scores,
        covariance_of(sample),
        covariance_of(sample, standardized=True),
    )
    k = len(covariance)
    rows = []
    for item, rest in enumerate(~np.eye(k, dtype=bool)):
        others = covariance[np.ix_(rest, rest)]
        spread = math.sqrt(max(covariance[item, item] * others.sum(), 0))
        row = {"item_rest": covariance[item, rest].sum() / spread if spread else np.nan}
        if k > 2:
            row["interitem_cov"] = (others.sum() - others.trace()) / ((k - 1) * (k - 2))
            row["alpha_if_dropped"] = _alpha(others)
            row["alpha_std_if_dropped"] = _alpha(correlation[np.ix_(rest, rest)])
        rows.append(row)
    mean, sd = moments(scores.to_numpy(), sample.weights)
    table = pd.DataFrame({"n": scores.count(), "mean": mean, "sd": sd})
    with_total = np.column_stack([scores, scores.mean(axis=1)])
    table["item_total"] = pairwise(with_total, sample.weights, standardized=True)[-1, :-1]
    columns = ["item_rest", "interitem_cov", "alpha_if_dropped", "alpha_std_if_dropped"]
    table = table.join(pd.DataFrame(rows, scores.columns, columns, dtype=float)).rename_axis("item")
    return table.assign(label=[data.labels.get(item, "") for item in table.index]) if data.labels else table


def split_half(data: Responses, half: Sequence[str] | None = None, *, missing: str = "listwise") -> float:
    """The reliability of the whole test from two parts: Flanagan and Rulon's, or Raju's if they are unequal.

    Parameters
    ----------
    data : Responses
    half : list of str, optional
        The items of one part. By default, the first, third, fifth and so on.
    missing : {"listwise", "pairwise"}

    Examples
    --------
    >>> import bayespsych as bp
    >>> coefficient = bp.classical.split_half(bp.datasets.load("lsat7"), ["item1", "item2"])
    """
    scores, _ = sample = varying_items(data, missing, ("listwise", "pairwise"))
    half = list(scores.columns[::2]) if half is None else [half] if isinstance(half, str) else half
    for item in half:
        require_known(item, data.items, "item", DataError)
    first = scores.columns.isin(half)
    if first.all() or not first.any():
        raise ModelError("half must hold some of the items that vary, and leave some for the other half.")
    return _raju(covariance_of(sample), first)


def random_splits(
    data: Responses, n: int = 1000, *, missing: str = "listwise", seed: int | None = None
) -> pd.Series:
    """`split_half` for `n` random splits, or for every split if there are no more than `n`.

    The mean over every split is alpha.

    Examples
    --------
    >>> import bayespsych as bp
    >>> round(float(bp.classical.random_splits(bp.datasets.load("lsat7")).mean()), 4)
    0.4534
    """
    covariance = covariance_of(varying_items(data, missing, ("listwise", "pairwise")))
    k = len(covariance)
    if n < 1:
        raise ModelError(f"n must be at least 1, not {n}.")
    if math.comb(k, k // 2) // (2 - k % 2) <= n:
        # Equal halves would each be counted twice, so the first item stays in one of them.
        halves = [np.isin(range(k), half) for half in combinations(range(1 - k % 2, k), k // 2)]
    else:
        rng = np.random.default_rng(seed)
        halves = [rng.permutation(k) < k // 2 for _ in range(n)]
    return pd.Series([_raju(covariance, half) for half in halves], name="split_half").rename_axis("split")


def covariance_of(sample: WeightedScores, standardized: bool = False) -> np.ndarray:
    """Pairwise covariances or correlations, refusing those that give no alpha."""
    scores = sample.scores
    matrix = pairwise(scores.to_numpy(), sample.weights, standardized)
    if np.isnan(matrix).any():
        pair = scores.columns[np.argwhere(np.isnan(matrix))[0]]
        raise DataError(
            f"Too few people answered both of {listing(pair)} to relate them. "
            "bp.fit_ctt needs no complete rows or pairs."
        )
    if matrix.sum() <= 1e-12 * matrix.trace() or _alpha(matrix) > 1 + 1e-9:
        if scores.isna().any(axis=None):
            raise DataError(
                f"No data could have these pairwise covariances: alpha would be {_alpha(matrix):.3g}. Each "
                "comes from different people. Use missing='listwise', or bp.fit_ctt, which uses everyone."
            )
        raise DataError("The total does not vary, because the items cancel out. See reverse= and items=.")
    return matrix


def _alpha(covariance: np.ndarray) -> float:
    k, total = len(covariance), covariance.sum()
    return float(k / (k - 1) * (1 - covariance.trace() / total)) if total else math.nan


def _raju(covariance: np.ndarray, first: np.ndarray) -> float:
    share = first.mean()
    return float(covariance[np.ix_(first, ~first)].sum() / (share * (1 - share) * covariance.sum()))
