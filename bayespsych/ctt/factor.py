"""A linear model of any structure as one of independent standard normal factors, and what follows for people."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from bayespsych.data.patterns import distinct
from bayespsych.data.traits import Traits
from bayespsych.draws import SAMPLE_DIMS
from bayespsych.engine.matrices import cholesky

# People times draws in one block of work.
BLOCK = 2_000_000


class FactorPattern(NamedTuple):
    """The `members` (trait, item) of each trait, and whether all items also measure a `general` one."""

    members: np.ndarray
    general: bool = False

    @classmethod
    def of(cls, traits: Traits | None, items: Sequence[str]) -> Self:
        if traits is None:
            return cls(np.ones((1, len(items)), bool))
        return cls(traits.members(items), traits.general)

    def by_trait(self, xp: Any, parameters: Mapping[str, Any]) -> Any:
        """The loadings (..., trait, item), with any general trait first. `xp` is NumPy or PyTensor."""
        loading = parameters["loading"][..., None, :]
        if not self.general:
            return loading * self.members
        return xp.concatenate([loading, parameters["loading_specific"][..., None, :] * self.members], axis=-2)

    def independent(self, xp: Any, parameters: Mapping[str, Any]) -> Any:
        """The loadings (..., factor, item) on independent factors."""
        loading = self.by_trait(xp, parameters)
        if "correlation" not in parameters:
            return loading
        return cholesky(xp, parameters["correlation"], len(self.members)) @ loading


class Factors(NamedTuple):
    """By sample: the items' `mean`, their `loading` (sample, factor, item), and their `error` variance."""

    mean: np.ndarray
    loading: np.ndarray
    error: np.ndarray

    @classmethod
    def of(cls, draws: xr.Dataset) -> Self:
        """From draws of ``item_mean``, ``loading`` along ``factor``, and ``error_sd``."""
        draws = draws.transpose(*SAMPLE_DIMS, ..., "item")
        mean, loading, sd = (
            np.concatenate(draws[n].to_numpy()) for n in ("item_mean", "loading", "error_sd")
        )
        return cls(mean, loading, sd**2)

    def points(self, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """In standard units, as (sample, row, item): the means, each factor's loadings, and log error variances."""
        mean, error = (self.mean - centre) / spread, np.log(self.error / spread**2)
        return np.concatenate([mean[:, None], self.loading / spread, error[:, None]], axis=1)

    def log_likelihoods(self, scores: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of people, and their marginal log-likelihoods (sample, person)."""
        origin = self.mean.mean(axis=0)
        mean, precision = self.mean - origin, 1 / self.error
        for block, given in self._blocks(scores):
            x = np.nan_to_num(scores[block] - origin).T
            fixed = (np.log(2 * np.pi * self.error) + mean**2 * precision) @ given.patterns.T
            value = (fixed + given.log_determinant)[:, given.pattern] + precision @ x**2
            yield block, (np.sum(given.mean * given.projection, axis=1) - value) / 2 + (mean * precision) @ x

    def estimates(
        self, scores: np.ndarray, weights: np.ndarray, offset: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """People's posterior means and variances (sum, person) of ``offset + weights @ factors``, across samples."""
        estimate, variance = np.empty((2, weights.shape[1], len(scores)))
        squares = weights[..., None] * weights[..., None, :]
        for block, given in self._blocks(scores):
            expected = offset[..., None] + weights @ given.mean
            within = np.tensordot(squares, given.covariance, ((0, 2, 3), (0, 2, 3)))
            estimate[:, block] = expected.mean(axis=0)
            variance[:, block] = expected.var(axis=0) + within[:, given.pattern] / len(weights)
        return estimate, variance

    def from_sums(self, scores: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Kelley's estimate of some items' true total from the plain sum of each person's answers, and its variance."""
        loading, mean = np.concatenate(self.loading)[:, own], self.mean.mean(axis=0)[own]
        true, seen = loading.T @ loading / len(self.mean), ~np.isnan(scores[:, own])
        shared = seen @ true.sum(axis=0)
        slope = shared / np.sum((seen @ true + self.error.mean(axis=0)[own]) * seen, axis=1).clip(1e-300)
        return mean.sum() + slope * np.nansum(scores[:, own] - mean, axis=1), true.sum() - slope * shared

    def _blocks(self, scores: np.ndarray) -> Iterator[tuple[slice, "GivenAnswers"]]:
        size = max(BLOCK // (len(self.mean) * self.loading.shape[1] ** 2), 1)
        for block in (slice(start, start + size) for start in range(0, len(scores), size)):
            yield block, GivenAnswers(self, scores[block])


class GivenAnswers:
    """The factors' normal posteriors: their `mean` (sample, factor, person) and each pattern's `covariance`."""

    def __init__(self, model: Factors, scores: np.ndarray) -> None:
        seen, (samples, m, k) = ~np.isnan(scores), model.loading.shape
        self.patterns, self.pattern, _ = distinct(seen)
        # Centring first keeps the expanded products exact for scores in the millions.
        origin, weight = model.mean.mean(axis=0), model.loading / model.error[:, None]
        shift = (weight * (model.mean - origin)[:, None]).reshape(-1, k) @ self.patterns.T
        projection = weight.reshape(-1, k) @ np.nan_to_num(scores - origin).T - shift[:, self.pattern]
        self.projection = projection.reshape(samples, m, -1)
        gain = (weight[:, :, None] * model.loading[:, None]).reshape(-1, k) @ self.patterns.T
        self._precision = np.moveaxis(gain.reshape(samples, m, m, -1), -1, 1) + np.eye(m)
        # LAPACK takes far longer over a number than a division does.
        self.covariance = 1 / self._precision if m == 1 else np.linalg.inv(self._precision)
        self.mean = np.einsum("spab,sbp->sap", self.covariance[:, self.pattern], self.projection)

    @property
    def log_determinant(self) -> np.ndarray:
        one = self._precision.shape[-1] == 1
        return np.log(self._precision[..., 0, 0]) if one else np.linalg.slogdet(self._precision)[1]


def unit_gradients(
    totals: Callable[[np.ndarray], np.ndarray], z: np.ndarray, point: np.ndarray
) -> np.ndarray:
    """The `totals` of people's gradients, about their mean, at one of `Factors.points`: (unit, parameter)."""
    mean, loading, error = point[0], point[1:-1], np.exp(point[-1])
    given = GivenAnswers(Factors(mean[None], loading[None], error[None]), z)
    factor, precision = given.mean[0], given.patterns / error
    solved = np.nan_to_num(z - mean - factor.T @ loading) / error
    leverage = given.covariance[0] @ loading * precision[:, None]
    unshared = (given.patterns - np.sum(leverage * loading, axis=1))[given.pattern]
    by_loading = (totals(solved * f[:, None] - leverage[given.pattern, a]) for a, f in enumerate(factor))
    found = np.hstack([totals(solved), *by_loading, totals(solved**2 * error - unshared) / 2])
    return found - found.mean(axis=0)


def log_unreliability(draws: xr.Dataset) -> xr.DataArray:
    """log(1 - omega), where omega is the factors' share of the variance of the items' total."""
    true = (draws["loading"].sum("item") ** 2).sum("factor")
    return -xr.ufuncs.log1p(true / (draws["error_sd"] ** 2).sum("item"))
