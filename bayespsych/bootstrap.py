"""Rubin's Bayesian bootstrap: a Dirichlet posterior on the weights of people, or of their clusters.

Plain, its intervals run narrow where the units are few. `Units` draws the weights, and each use has its mend:

- A smooth coefficient is linear in its jackknife values. `Bootstrap` reweights those, with Student's tails.
- A share above a cut, or a claim about a whole curve, is computed afresh from reweighted means, and so stays
  within its bounds. `Units.weights` takes the lower `student_concentration` for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayespsych.errors import DataError

RUBIN = "Rubin, D. B. (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1), 130–134."
# Batching more units into this many adds 2% of Monte Carlo error to an interval's width.
MOST_UNITS = 1000
FEWEST_UNITS = 3
# Without a cap, a handful of people would give a few draws so wild that they spoil the mean.
MOST_STRETCH = 5.0


def indicators(position: np.ndarray, count: int) -> Any:
    """A sparse ``(row, count)`` matrix with a one at each row's position."""
    from scipy.sparse import csr_array

    rows = len(position)
    return csr_array((np.ones(rows), (np.arange(rows), position)), (rows, count))


@dataclass(frozen=True, eq=False)
class Units:
    """What is reweighted: each person's `unit`, out of `count`."""

    unit: np.ndarray
    count: int

    @classmethod
    def of(cls, people: int, cluster: np.ndarray | None = None) -> Self:
        """The people, or their clusters."""
        unit = np.arange(people) if cluster is None else pd.factorize(cluster, use_na_sentinel=False)[0]
        return cls(unit, int(unit.max(initial=-1)) + 1)

    @classmethod
    def shared(cls, clusters: Sequence[Any]) -> list[Self]:
        """Several samples' clusters, numbered together so that one set of weights serves them all."""
        whole = cls.of(0, np.concatenate([np.asarray(own) for own in clusters]))
        parts = np.split(whole.unit, np.cumsum([len(own) for own in clusters[:-1]]))
        return [cls(part, whole.count) for part in parts]

    def batched(self, most: int, rng: np.random.Generator) -> Self:
        """Deal the units at random into at most so many, so that a draw's cost does not grow with the sample."""
        return type(self)((rng.permutation(self.count) % most)[self.unit], min(self.count, most))

    @property
    def sizes(self) -> np.ndarray:
        """The number of people in each unit."""
        return np.bincount(self.unit, minlength=self.count)

    def totals(self, values: Any) -> Any:
        """Sum people's dense or sparse values within each unit."""
        return indicators(self.unit, self.count).T @ values

    def weights(
        self, shape: tuple[int, ...], rng: np.random.Generator, concentration: float = 1
    ) -> np.ndarray:
        """Dirichlet weights ``(*shape, unit)``, with a mean of 1."""
        weights = rng.standard_gamma(concentration, (*shape, self.count))
        weights /= weights.mean(axis=-1, keepdims=True)
        return weights


def student_concentration(units: float) -> float:
    """The Dirichlet parameter that gives a mean the variance of its Student-t posterior.

    The variance under parameter k is ``S^2 / (n k + 1)``, and Student's is ``S^2 / (n - 3)``.
    """
    return max(1 - 4 / units, 0.2)


def degrees_of_freedom(influence: np.ndarray) -> np.ndarray:
    """Satterthwaite's, for a sum of squared influences (unit, ...). They are few if a few units dominate."""
    units, squares = len(influence), influence**2
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.fmin(2 * units * squares.mean(axis=0) ** 2 / squares.var(axis=0), units - 1)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """`weights` (chain, draw, unit) for jackknife values. Any coefficient then costs one matrix product."""

    units: Units
    weights: np.ndarray
    rng: np.random.Generator

    @classmethod
    def draw(
        cls, people: int, cluster: np.ndarray | None, shape: tuple[int, int], rng: np.random.Generator
    ) -> Self:
        """Draw weights for `shape` chains and draws."""
        units = Units.of(people, cluster)
        if units.count < FEWEST_UNITS:
            what = "people" if cluster is None else "clusters (cluster=)"
            raise DataError(
                f"An interval needs at least {FEWEST_UNITS} {what} with answers, not {units.count}."
            )
        if units.count > MOST_UNITS:
            units = units.batched(MOST_UNITS, rng)
        return cls(units, units.weights(shape, rng), rng)

    def leave_one_out(self, estimate: np.ndarray, influence: np.ndarray) -> np.ndarray:
        """The estimates (first row) and their values without each unit, from the units' influence."""
        kept = 1 - self.units.sizes / len(self.units.unit)
        return np.vstack([estimate, estimate - influence / kept[:, None]])

    def draws(self, values: np.ndarray) -> np.ndarray:
        """Draws of quantities on an unbounded scale, from their `leave_one_out` values."""
        influence = values[1:].mean(axis=0) - values[1:]
        moves = self.weights @ influence
        # The spread is itself estimated from the units, which gives the draws Student's tails.
        freedom = degrees_of_freedom(influence)
        stretch = np.sqrt(freedom / self.rng.chisquare(freedom, moves.shape))
        return values[0] + np.minimum(stretch, MOST_STRETCH) * moves

    def paired(self, draws: np.ndarray, influence: np.ndarray) -> Self:
        """Reorder the weights so that they move a quantity as the sampler's `draws` of it move.

        Alpha and omega rise and fall together. Unpaired, their difference would look far too uncertain.
        """
        weights = self.weights.reshape(draws.size, -1)
        ranks = draws.ravel().argsort().argsort()
        order = (weights @ (influence - influence.mean())).argsort()[ranks]
        return replace(self, weights=weights[order].reshape(self.weights.shape))
