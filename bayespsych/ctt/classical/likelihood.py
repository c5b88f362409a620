"""Maximum likelihood for linear factor models, in one group or in several."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bayespsych.data.patterns import distinct

# The smallest error variance, as a share of the item's. An estimate that rests there is a Heywood case.
SMALLEST_ERROR = 1e-4
# What the groups share at each step.
STEPS = {
    "configural": (),
    "metric": ("loading",),
    "scalar": ("loading", "mean"),
    "strict": ("loading", "mean", "error"),
}


class Points(NamedTuple):
    """Standardised scores `x`, which are 0 unless `seen`, and their `weights`."""

    x: np.ndarray
    seen: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, z: np.ndarray, weights: np.ndarray) -> Self:
        """Many complete rows give way to two points on each principal axis, with the same mean and covariance."""
        whole, k = ~np.isnan(z).any(axis=1), z.shape[1]
        if whole.sum() > 2 * k:
            sizes, axes = np.linalg.eigh(np.cov(z[whole].T, bias=True, aweights=weights[whole]))
            arms = (axes * np.sqrt(k * sizes.clip(0))).T
            points = np.average(z[whole], axis=0, weights=weights[whole]) + np.vstack([arms, -arms])
            z = np.vstack([points, z[~whole]])
            weights = np.concatenate([np.full(2 * k, weights[whole].sum() / (2 * k)), weights[~whole]])
        return cls(np.nan_to_num(z), (~np.isnan(z)).astype(float), weights)

    def deviance(self, mean: np.ndarray, loading: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, ...]:
        """Under independent factors, and its gradient in each argument. `loading` is (factor, item)."""
        (x, seen, weights), (m, k) = self, loading.shape
        residual, precision = (x - mean) * seen, seen / error
        information = np.eye(m) + (precision @ (loading[:, None] * loading).reshape(-1, k).T).reshape(
            -1, m, m
        )
        variance = np.linalg.inv(information)
        factor = np.einsum("nab,nb->na", variance, (residual * precision) @ loading.T)
        solved = (residual - factor @ loading) * precision
        each = (
            seen @ np.log(2 * np.pi * error)
            + np.linalg.slogdet(information)[1]
            + np.sum(residual * solved, 1)
        )
        spread = ((variance.reshape(len(x), -1).T * weights) @ precision).reshape(m, m, k)
        leverage = np.sum(spread * loading, axis=1)
        d_error = weights @ (precision - solved**2) - np.sum(leverage * loading, axis=0) / error
        return weights @ each, -2 * weights @ solved, 2 * (leverage - (factor.T * weights) @ solved), d_error

    def axis(self, own: np.ndarray) -> np.ndarray:
        """The first principal component of some items, and 0 for the others."""
        sizes, axes = np.linalg.eigh(((self.x * own).T * self.weights) @ (self.x * own) / self.weights.sum())
        return np.sqrt(sizes[-1]) * axes[:, -1] * np.copysign(1, axes[:, -1].sum()) * own

    def unrelated(self) -> float:
        """The least deviance of items that do not correlate."""
        people = self.weights @ self.seen
        variance = self.weights @ self.x**2 / people - (self.weights @ self.x / people) ** 2
        return people @ (np.log(2 * np.pi * variance) + 1)

    def saturated(self) -> float:
        """The least deviance under free means and covariances, by EM. NaN if those are singular."""
        (x, seen, weights), k = self, self.x.shape[1]
        patterns, which, _ = distinct(seen)
        counts, rows = np.bincount(which, weights), [np.flatnonzero(which == p) for p in range(len(patterns))]
        shared, mean, covariance, last = (
            patterns[:, :, None] * patterns[:, None],
            np.zeros(k),
            np.eye(k),
            np.inf,
        )
        for _ in range(2000):
            if np.linalg.eigvalsh(covariance)[0] < 1e-8:
                return np.nan
            own = covariance * shared + np.eye(k) * (1 - shared)
            precision, residual, solved = np.linalg.inv(own) * shared, (x - mean) * seen, np.empty_like(x)
            for people, inverse in zip(rows, precision, strict=True):
                solved[people] = residual[people] @ inverse
            deviance = counts @ np.linalg.slogdet(own)[1] + weights @ np.sum(
                residual * solved + seen * np.log(2 * np.pi), 1
            )
            if last - deviance < 1e-6:
                break
            step, last = covariance @ (weights @ solved) / counts.sum(), deviance
            excess = ((solved.T * weights) @ solved - np.tensordot(counts, precision, 1)) / counts.sum()
            mean, covariance = (
                mean + step,
                covariance + covariance @ excess @ covariance - np.outer(step, step),
            )
        return deviance


class Maximum(NamedTuple):
    """The first group's estimates, with traits of variance 1 and `loading` by (trait, item)."""

    mean: np.ndarray
    loading: np.ndarray
    error: np.ndarray
    correlation: np.ndarray
    deviance: float
    n_parameters: int


def maximise(
    groups: Sequence[Points],
    members: np.ndarray,
    general: bool,
    model: str,
    sd: np.ndarray,
    step: str = "configural",
) -> Maximum:
    """Fit the traits whose items are `members`, beside any `general` one, to items whose raw SDs are `sd`."""
    from scipy.optimize import minimize

    measured = np.vstack([np.ones(len(sd), bool), members]) if general else members
    (m, k), shared, trait = measured.shape, STEPS[step], members.argmax(axis=0)
    # Tied items are alike in their raw units.
    tied = (members @ sd / members.sum(axis=1))[trait] / sd
    sizes = np.array([0.6] * m if general else [0.9] * m)[:, None]
    first = sizes * [*map(groups[0].axis, measured)] if model == "congeneric" else measured * 0.5 / tied.max()
    # Each part of each group's parameters is `base + scale * free[index]`, and an index of -1 adds nothing.
    start: list[float] = []
    errors: list[int] = []

    def new(key: np.ndarray, value: np.ndarray | float) -> np.ndarray:
        """A free parameter for each key from 0 up."""
        _, where, index = np.unique(key[key >= 0], return_index=True, return_inverse=True)
        found = np.full(key.shape, -1)
        found[key >= 0] = len(start) + index
        start.extend(np.broadcast_to(value, key.shape)[key >= 0][where])
        return found

    keys = {
        "mean": (np.arange(k), 0.0),
        "loading": (
            np.where(measured, np.arange(m * k).reshape(m, k) if model == "congeneric" else trait, -1),
            first,
        ),
        "error": (trait if model == "parallel" else np.arange(k), 0.5),
    }
    indices: list[dict[str, np.ndarray]] = []
    for later in np.arange(len(groups)) > 0:
        own = {
            name: indices[0][name] if later and name in shared else new(*key) for name, key in keys.items()
        }
        # The traits' covariance is root root'. A diagonal of ones sets their units, unless shared loadings do.
        moving = np.tri(m, k=-1) * (not general) + np.eye(m) * (later and "loading" in shared)
        own["root"] = new(np.where(moving, np.arange(m * m).reshape(m, m), -1), 0.0)
        own["level"] = new(np.where(later and "mean" in shared, np.arange(m), -1), 0.0)
        indices.append(own)
        errors += own["error"].tolist()
    scale = [1, 1 if model == "congeneric" else tied, tied**2 if model == "parallel" else 1, 1, 1]
    base, n = [0, 0, 0, np.eye(m), 0], sum(group.weights.sum() for group in groups)

    def unpack(free: np.ndarray, own: dict[str, np.ndarray]) -> list[np.ndarray]:
        return [
            b + s * np.append(free, 0)[index] for b, s, index in zip(base, scale, own.values(), strict=True)
        ]

    def deviance(free: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = 0.0, np.zeros(len(free) + 1)
        for group, own in zip(groups, indices, strict=True):
            mean, loading, error, root, level = unpack(free, own)
            value, d_mean, d_mixed, d_error = group.deviance(mean + level @ loading, root.T @ loading, error)
            slopes = (
                d_mean,
                root @ d_mixed + np.outer(level, d_mean),
                d_error,
                loading @ d_mixed.T,
                loading @ d_mean,
            )
            for s, index, slope in zip(scale, own.values(), slopes, strict=True):
                np.add.at(gradient, index, s * slope)
            total += float(value)
        return total / n, gradient[:-1] / n

    bounds = [(SMALLEST_ERROR if place in errors else None, None) for place in range(len(start))]
    found = minimize(deviance, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-13)
    mean, loading, error, root, _ = unpack(found.x, indices[0])
    # Each trait rises with its items' total.
    spread = np.linalg.norm(root, axis=1) * np.where(loading @ sd >= 0, 1, -1)
    correlation = root @ root.T / np.outer(spread, spread)
    return Maximum(mean, loading * spread[:, None], error, correlation, n * found.fun, len(start))
