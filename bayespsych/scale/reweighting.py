"""Draws of statistics that are functions of means, by the Bayesian bootstrap, over plausible values.

Under a survey's design, its replicates take the place of the bootstrap.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayespsych.bootstrap import Units, indicators, student_concentration
from bayespsych.data.estimates import Replicated
from bayespsych.errors import DataError, ModelError, warn
from bayespsych.scale.samples import Sample, imputations

DRAWS = 2000
FEW_UNITS = 10
# Batching independent people into this many units moves a posterior SD by about 1%.
MOST_BATCHES = 4000
CHUNK_CELLS = 2_000_000
NO_VARIANCE = "which lies in one sampling unit, or is emptied by a replicate"


def drawn(samples: Sequence[Sample], *statistic: Any, draws: int, seed: int, **coords: Any) -> xr.DataArray:
    """Draws of the statistic that `bootstrap` takes, with the dims of `coords`."""
    if samples[0].survey is None:
        return pooled(bootstrap(samples, *statistic, draws=draws, seed=seed), **coords)
    return pooled(replicated(samples, *statistic).draws(draws, seed)[None], **coords)


def replicated(
    samples: Sequence[Sample], features: Callable[..., Any], value: Callable[..., Any]
) -> Replicated:
    """The same statistic under the samples' survey. Variances divide by the sum of the weights."""
    assert samples[0].survey is not None
    survey = samples[0].survey.select(rows := np.concatenate([sample.rows for sample in samples]))
    places = np.split(np.arange(len(rows)), np.cumsum([sample.size for sample in samples[:-1]]))
    members = [indicators(own, len(rows)).T.tocsr() for own in places]
    sizes = [survey.totals(own.sum(axis=1)[:, None]) for own in members]
    results = []
    for columns in imputations(samples):
        means = [
            survey.totals(own @ x) / n for own, x, n in zip(members, features(*columns), sizes, strict=True)
        ]
        results.append(value(means, [np.zeros(len(n)) for n in sizes]))
    return survey.replicated(results, min(sample.freedom for sample in samples))


def bootstrap(
    samples: Sequence[Sample],
    features: Callable[..., Sequence[Any]],
    value: Callable[..., np.ndarray],
    *,
    draws: int,
    seed: int,
) -> np.ndarray:
    """Draw a statistic under Dirichlet weights on people, or on clusters if the samples have them.

    Parameters
    ----------
    samples : sequence of Sample
        A cluster that occurs in several samples has one weight in all of them.
    features : callable
        Takes every column of scores, and gives each sample a dense or sparse ``(person, feature)`` matrix.
    value : callable
        Takes a list of each sample's weighted means ``(draw, feature)`` and one of its people's summed
        squared weights ``(draw,)``, and gives ``(draw, ...)``.

    Returns
    -------
    array (imputation, draw, ...)
        The draws are shared among the plausible values. Plain scores are one imputation.
    """
    if not isinstance(draws, int | np.integer) or draws < 1:
        raise ModelError(f"draws= must be a positive whole number; it is {draws!r}.")
    rng = np.random.default_rng(seed)
    sets = imputations(samples)
    each = math.ceil(draws / len(sets))
    if samples[0].cluster is None:
        units = [Units.of(sample.size).batched(MOST_BATCHES, rng) for sample in samples]
        drawn = [(own, student_concentration(own.count)) for own in units]
    else:
        units = Units.shared([sample.cluster for sample in samples])
        drawn = [(units[0], student_concentration(min(sample.effective_units for sample in samples)))]
    sizes = [own.sizes for own in units]
    results = []
    for columns in sets:
        totals = [own.totals(matrix) for own, matrix in zip(units, features(*columns), strict=True)]
        step = max(CHUNK_CELLS // max(max(total.shape) for total in totals), 1)
        parts = []
        for start in range(0, each, step):
            weights = [own.weights((min(step, each - start),), rng, shape) for own, shape in drawn]
            weights *= len(samples) // len(drawn)
            means = [w @ t / (w @ n)[:, None] for w, t, n in zip(weights, totals, sizes, strict=True)]
            squares = [w**2 @ n / (w @ n) ** 2 for w, n in zip(weights, sizes, strict=True)]
            parts.append(value(means, squares))
        results.append(np.concatenate(parts))
    return np.stack(results)


def check_units(samples: Sequence[Sample]) -> None:
    """Refuse samples that say nothing of their own sampling error, and warn of those that say little."""
    for sample in samples:
        if sample.survey is not None and not sample.freedom:
            raise DataError(
                f"There is no standard error for {sample.name}, {NO_VARIANCE}. Merge it with another."
            )
        if sample.cluster is not None and len(set(sample.cluster)) < 2:
            raise DataError(
                f"All of {sample.name} lies in one cluster, so its sampling error cannot be estimated. "
                "Give smaller clusters, or leave out cluster=."
            )
    fewest = min(samples, key=lambda sample: sample.effective_units)
    if fewest.effective_units < FEW_UNITS:
        kind = "people" if fewest.cluster is None else "clusters' worth of data, allowing for unequal sizes"
        kind = kind if fewest.survey is None else "sampling units"
        warn(f"There are only {fewest.effective_units:.3g} {kind} in {fewest.name}, so trust no interval.")


def pooled(results: np.ndarray, **coords: Any) -> xr.DataArray:
    """Mix the imputations' draws, as one chain.

    A plain mixture of m imputations has ``(m - 1) / m`` of the variance between them, where Rubin's rule
    asks for ``(m + 1) / m``, so their centres are first moved apart.
    """
    m = len(results)
    if m > 1:
        centres = results.mean(axis=1, keepdims=True)
        results = results + (centres - centres.mean(axis=0)) * (math.sqrt((m + 1) / (m - 1)) - 1)
    flat = results.swapaxes(0, 1).reshape(1, -1, *results.shape[2:])
    return xr.DataArray(flat, {"chain": [0], "draw": np.arange(flat.shape[1]), **coords})


def record(samples: Sequence[Sample], seed: int) -> dict[str, Any]:
    """What made a set of draws, in a form that netCDF stores."""
    clusters = [len(set(sample.cluster)) for sample in samples if sample.cluster is not None]
    method = "Bayesian bootstrap" + (" by cluster" if clusters else "")
    return {
        "method": method if samples[0].survey is None else f"design-based, from {samples[0].survey.about}",
        "n": [sample.size for sample in samples],
        "missing": [int((~sample.kept).sum()) for sample in samples],
        "plausible_values": len(sets) if len(sets := imputations(samples)) > 1 else 0,
        "effective_units": min(sample.effective_units for sample in samples),
        "seed": seed,
    } | ({"clusters": clusters} if clusters else {})


def seeded(seed: int | None) -> int:
    """The user's seed, or a new one that can be recorded."""
    return int(np.random.default_rng().integers(2**31)) if seed is None else seed
