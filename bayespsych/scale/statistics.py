"""The statistics that `pliability` knows by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.errors import DataError, require_known
from bayespsych.scale.bending import percentile_ranks
from bayespsych.scale.gaps import moments, standardized_difference


@dataclass(frozen=True)
class Ready:
    """What a named statistic takes, and how it is read."""

    title: str
    # The sets of scores that it takes. In a regression the last stands for any number.
    scores: tuple[str, ...]
    # Whether they are variables of the same people, and not groups.
    paired: bool = False
    # Whether it takes covariates, and keeps the units of its scores.
    regression: bool = False
    # The value at which the conclusion changes.
    null: float = 0.0


READY = {
    "gap": Ready("gap (d)", ("scores_a", "scores_b")),
    "gap_change": Ready("change in the gap (d)", ("a_before", "b_before", "a_after", "b_after")),
    "correlation": Ready("correlation", ("x", "y"), paired=True),
    "regression": Ready("regression coefficient", ("outcome", "predictor"), paired=True, regression=True),
    "residuals": Ready("mean residual", ("outcome", "prior"), paired=True, regression=True),
    "residual_ranks": Ready(
        "mean percentile rank of residuals", ("outcome", "prior"), paired=True, regression=True, null=50.0
    ),
}


@dataclass(frozen=True)
class OfMeans:
    """A statistic that is a function of means, which `bootstrap` can draw cheaply at every bend."""

    features: Callable[..., Sequence[np.ndarray]]
    value: Callable[..., np.ndarray]

    def __call__(self, *scores: np.ndarray, weights: Sequence[np.ndarray] | None = None) -> float:
        matrices = self.features(*scores)
        if weights:
            means = [w @ m / w.sum() for m, w in zip(matrices, weights, strict=False)]
            return float(self.value(means, [0.0] * len(means)))
        return float(self.value([m.mean(axis=0) for m in matrices], [1 / len(m) for m in matrices]))


def build(name: str, covariates: pd.DataFrame, term: str | None, by: Any) -> Callable[..., Any]:
    """The named statistic as a function of bent scores. `covariates` and `by` are never bent."""
    if name == "gap":
        return OfMeans(_group_moments, standardized_difference)
    if name == "gap_change":
        return OfMeans(_group_moments, _change)
    if name == "correlation":
        return OfMeans(_products, _correlation)
    fixed = pd.get_dummies(covariates, drop_first=True, dtype=float) if covariates.shape[1] else covariates
    if name == "regression":
        return _coefficient(fixed.rename(columns=str), term)
    basis = _basis(fixed.to_numpy(dtype=float))

    def by_unit(outcome: np.ndarray, *priors: np.ndarray) -> pd.Series:
        left = _residuals(outcome[:, None], priors, basis)[:, 0]
        # Rounding keeps people with equal scores tied.
        values = left if name == "residuals" else percentile_ranks(np.round(left / outcome.std(), 10))
        return pd.Series(values).groupby(by).mean()

    return by_unit


def _group_moments(*groups: np.ndarray) -> list[np.ndarray]:
    return [moments(x) for x in groups]


def _change(means: list[np.ndarray], squares: list[Any]) -> np.ndarray:
    return standardized_difference(means[2:], squares[2:]) - standardized_difference(means[:2], squares[:2])


def _products(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    x, y = x - x.mean(), y - y.mean()
    return [np.column_stack([x, y, x * x, y * y, x * y])]


def _correlation(means: list[np.ndarray], squares: list[Any]) -> np.ndarray:
    x, y, xx, yy, xy = np.moveaxis(means[0], -1, 0)
    return (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))


def _slope(means: list[np.ndarray], squares: list[Any]) -> np.ndarray:
    x, y, xx, _, xy = np.moveaxis(means[0], -1, 0)
    return (xy - x * y) / (xx - x * x)


def _coefficient(fixed: pd.DataFrame, term: str | None) -> OfMeans:
    """One least-squares coefficient, as the slope between what the other predictors leave over."""
    if term is not None:
        require_known(term, fixed.columns, "term", DataError)
    basis = _basis(fixed.drop(columns=[] if term is None else term).to_numpy(dtype=float))

    def features(outcome: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        x, *rest = others if term is None else (fixed[term].to_numpy(dtype=float), *others)
        left = _residuals(np.column_stack([x, outcome]), rest, basis)
        if not np.ptp(x) or left[:, 0].std() < 1e-7 * x.std():
            raise DataError(
                f"{'The first predictor' if term is None else repr(term)} is constant or follows from the "
                "other predictors, so it has no coefficient of its own. Leave one of them out."
            )
        return _products(*left.T)

    return OfMeans(features, _slope)


def _basis(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the centred covariates, found once for every bend."""
    if not np.isfinite(columns).all():
        raise DataError("covariates= holds an infinite value. Set missing values to NaN.")
    varying = columns[:, np.ptp(columns, axis=0) > 0]
    u, singular, _ = np.linalg.svd(
        (varying - varying.mean(axis=0)) / varying.std(axis=0), full_matrices=False
    )
    return u[:, singular > 1e-9 * singular.max(initial=0)]


def _residuals(targets: np.ndarray, predictors: Sequence[np.ndarray], basis: np.ndarray) -> np.ndarray:
    """Each column of `targets` less its regression on an intercept, the predictors and the basis."""
    both = np.column_stack([targets, *(x / x.std() for x in predictors)])
    both = both - both.mean(axis=0)
    left, others = np.split(both - basis @ (basis.T @ both), [targets.shape[1]], axis=1)
    if len(left) <= 1 + basis.shape[1] + others.shape[1]:
        raise DataError(f"{len(left)} people are too few for so many predictors. Leave some predictors out.")
    return left - others @ np.linalg.lstsq(others, left, rcond=1e-9)[0]
