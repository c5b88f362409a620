"""Summaries of draws: the last step of every analysis."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.errors import ModelError

# Parameters by name.
type Arrays = Mapping[str, np.ndarray]

SAMPLE_DIMS = ("chain", "draw")
COLUMNS = ["mean", "sd", "median", "lower", "upper"]
MAX_RHAT, MIN_ESS = 1.01, 400
# Each draw's log-likelihood of all the data, in `sample_stats`. Named "log_likelihood", ArviZ would take
# it for one observation's, and cross-validate on it.
TOTAL_LOG_LIKELIHOOD = "total_log_likelihood"


def sample_dims(draws: xr.DataArray | xr.Dataset) -> list[str]:
    """Those of ``chain`` and ``draw`` that `draws` has: none for a point estimate."""
    return [dim for dim in SAMPLE_DIMS if dim in draws.dims]


def point[T: (xr.DataArray, xr.Dataset)](draws: T) -> T:
    """The point value of draws, which is their median."""
    dims = sample_dims(draws)
    return draws.median(dims, skipna=False) if dims else draws


def thin[T: (xr.DataArray, xr.Dataset)](draws: T, most: int) -> T:
    """At most `most` draws in all, evenly spaced within each chain."""
    if "draw" not in draws.dims:
        return draws
    each = min(max(most // draws.sizes.get("chain", 1), 1), draws.sizes["draw"])
    return draws.isel(draw=np.linspace(0, draws.sizes["draw"] - 1, each).round().astype(int))


def flattened(variable: xr.DataArray) -> tuple[list[str], np.ndarray]:
    """The names of a variable's elements, such as "a[item1]", and their draws as (element, chain, draw)."""
    array, name = variable.transpose(..., *SAMPLE_DIMS), str(variable.name)
    labels = [array.get_index(dim) for dim in array.dims[:-2]]
    keys = pd.MultiIndex.from_product(labels) if labels else [()]
    names = [f"{name}[{', '.join(map(str, key))}]" if key else name for key in keys]
    return names, array.to_numpy().astype(float, copy=False).reshape(-1, *array.shape[-2:])


# The sampler and then the diagnostics ask about the same draws. This has the last answers, by the draws' hash.
_last_measured: dict[tuple, list[float]] = {}


def convergence(posterior: xr.Dataset, measures: tuple[str, ...] = ("rhat", "ess_bulk")) -> pd.DataFrame:
    """ArviZ's diagnostics, by ``variable`` and ``parameter``. Constants, such as Rasch slopes, have no row."""
    global _last_measured
    known, keys = dict(_last_measured), {}
    for name, array in posterior.data_vars.items():
        for element, chains in zip(*flattened(array), strict=True):
            if np.ptp(chains) != 0:
                # Also, a binary item's d and b come again as its intercept and threshold.
                keys[name, element] = key = hash(chains.tobytes()), chains.shape, measures
                if key not in known:
                    known[key] = _measured(chains, measures)
    _last_measured = {key: known[key] for key in keys.values()}
    index = pd.MultiIndex.from_tuples(list(keys), names=["variable", "parameter"])
    return pd.DataFrame([known[key] for key in keys.values()], index, list(measures), dtype=float)


def _measured(chains: np.ndarray, measures: Sequence[str]) -> list[float]:
    """ArviZ's rank R-hat and ESS of one parameter. They are given the ranks, which ArviZ is slow to find."""
    from arviz_stats.base import array_stats

    def rhat(draws: np.ndarray) -> float:
        # ArviZ's R-hat needs two chains, so a single one is halved.
        return array_stats.rhat(draws.reshape(max(len(draws), 2), -1), method="split")

    if np.isnan(chains).any():
        return [np.nan] * len(measures)
    chains = np.ascontiguousarray(chains)
    # Splitting a chain drops its middle draw.
    even = np.delete(chains, chains.shape[1] // 2, axis=1) if chains.shape[1] % 2 else chains
    scores = normal_scores(even)
    compute = {
        "rhat": lambda: max(rhat(scores), rhat(normal_scores(np.abs(even - np.median(even))))),
        "ess_bulk": lambda: array_stats.ess(scores, method="mean"),
        "ess_tail": lambda: array_stats.ess(chains, method="tail", prob=(0.05, 0.95)),
    }
    return [compute[measure]() for measure in measures]


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Blom's scores, with ties at their mean rank."""
    order = values.argsort(axis=None)
    ordered, scores = values.ravel()[order], np.empty(values.size)
    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    scores[order] = _blom(values.size)[edges[:-1] + edges[1:] - 1].repeat(np.diff(edges))
    return scores.reshape(values.shape)


@lru_cache(maxsize=4)
def _blom(count: int) -> np.ndarray:
    """The scores of the ranks 1, 1.5, 2 and so on."""
    from scipy.special import ndtri

    return ndtri((np.arange(1, count + 0.25, 0.5) - 3 / 8) / (count + 1 / 4))


def tails(prob: float) -> tuple[float, float]:
    """The quantiles that bound an equal-tailed interval of probability `prob`."""
    if not 0 < prob < 1:
        raise ModelError(f"prob must lie between 0 and 1, such as 0.95; it is {prob!r}.")
    return (1 - prob) / 2, (1 + prob) / 2


def summarize(draws: Any, prob: float = 0.95) -> pd.DataFrame:
    """Summarise draws by their mean, SD, median and equal-tailed interval.

    Parameters
    ----------
    draws : Dataset, DataArray or array
        Draws run along ``chain`` and ``draw``, or along the first axis of a plain array.
    prob : float
        The probability inside the interval.

    Returns
    -------
    DataFrame
        Columns ``mean``, ``sd``, ``median``, ``lower`` and ``upper``. A DataArray's rows are indexed
        by its other dims. A Dataset's rows are named ``variable`` or ``variable[label, ...]``.
        A quantity that is undefined in any draw is NaN.

    Examples
    --------
    >>> import bayespsych as bp
    >>> float(bp.summarize([1.0, 2.0, 6.0])["median"].iloc[0])
    2.0
    """
    if isinstance(draws, xr.DataTree):
        draws = (draws["posterior"] if "posterior" in draws.children else draws).to_dataset()
    if isinstance(draws, xr.Dataset):
        return pd.concat([_named_rows(array, prob) for array in draws.data_vars.values()])
    if not isinstance(draws, xr.DataArray):
        values = np.atleast_1d(np.asarray(draws, dtype=float))
        draws = xr.DataArray(values, dims=["draw", *(f"dim_{k}" for k in range(values.ndim - 1))])

    over = sample_dims(draws)
    kept = [dim for dim in draws.dims if dim not in over]
    count = int(np.prod([draws.sizes[dim] for dim in over]))
    values = draws.transpose(*kept, *over).to_numpy().astype(float).reshape(-1, count)
    with np.errstate(invalid="ignore"):
        # Sorting first more than halves the time.
        median, lower, upper = np.quantile(np.sort(values), [0.5, *tails(prob)], axis=1, overwrite_input=True)
        sd = values.std(axis=1, ddof=1) if count > 1 else np.full(len(values), np.nan)
    labels = [draws.get_index(dim) for dim in kept] or [pd.Index([draws.name or "value"])]
    index = labels[0] if len(labels) == 1 else pd.MultiIndex.from_product(labels)
    return pd.DataFrame(np.column_stack([values.mean(axis=1), sd, median, lower, upper]), index, COLUMNS)


def with_intervals(draws: xr.DataArray | Mapping[Any, xr.DataArray], prob: float = 0.95) -> pd.DataFrame:
    """Quantities that share their dims, side by side: each one's median ``x``, ``x_lower`` and ``x_upper``."""
    columns: dict[Any, pd.Series] = {}
    for name, array in ({draws.name: draws} if isinstance(draws, xr.DataArray) else draws).items():
        table = summarize(array.rename("planned"), prob)
        columns |= {name: table["median"], f"{name}_lower": table["lower"], f"{name}_upper": table["upper"]}
    return pd.DataFrame(columns)


def _named_rows(array: xr.DataArray, prob: float) -> pd.DataFrame:
    table = summarize(array, prob)
    if array.ndim > len(sample_dims(array)):
        labels = (", ".join(map(str, key)) if isinstance(key, tuple) else key for key in table.index)
        table.index = pd.Index([f"{array.name}[{label}]" for label in labels])
    return table
