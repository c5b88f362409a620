"""How the replicates of one sample change its weighted totals.

A variance is `factor` times the sum over replicates of a statistic's squared change.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayespsych.bootstrap import indicators

# A replicate that moves this little gives a statistic's derivative, and so the variance by linearisation.
SMALL_STEP = 1e-5
# Past this many, units share replicates, under random signs. That moves a standard error by about 1%.
MOST_REPLICATES = 5000
# So many people show whether a group spreads over enough sampling units.
SURVEYED = 300


def dense(matrix: Any) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True, eq=False)
class GivenReplicates:
    """Replicate weights that come with a file. `shifts` (person, replicate) are their ratios to the weight, less 1."""

    shifts: np.ndarray
    factor: float

    @property
    def count(self) -> int:
        return self.shifts.shape[1]

    def select(self, rows: np.ndarray) -> Self:
        whole = np.array_equal(rows, np.arange(len(self.shifts)))
        return self if whole else replace(self, shifts=self.shifts[rows])

    def changes(self, weighted: Any) -> np.ndarray:
        """From people's weighted values, dense or sparse, the change of their totals ``(replicate, feature)``."""
        return (weighted.T @ self.shifts).T

    def shift(self, mixture: np.ndarray) -> np.ndarray:
        """The relative change of each person's weight under a linear mixture of the replicates."""
        return self.shifts[:, mixture != 0] @ mixture[mixture != 0]

    def columns(self, weight: np.ndarray) -> dict[str, Any]:
        """The design as a file would hold it."""
        replicates = {f"rep{k}": weight * (1 + shift) for k, shift in enumerate(self.shifts.T, 1)}
        return {"factor": self.factor, **replicates}

    @property
    def freedom(self) -> int:
        """The degrees of freedom of these people's variance: 0 if a replicate drops them all, or none parts them."""
        some = self.shifts[:: len(self.shifts) // SURVEYED + 1]
        emptied = np.flatnonzero((some == -1).all(axis=0))
        if (self.shifts[:, emptied] == -1).all(axis=0).any():
            return 0
        # People of one unit rise and fall together, but for small adjustments.
        patterns = np.sign(some) * (abs(some) > 0.7 * abs(some).max(axis=1, keepdims=True))
        return min(len({row.tobytes() for row in patterns.astype(np.int8)}) - 1, self.count)


@dataclass(frozen=True, eq=False)
class StratifiedUnits:
    """Sampling units in strata. A unit's replicate moves a total by `step` times its distance from its stratum's mean.

    A jackknife zone is a stratum of two units, and a step of -2 drops one and doubles the other. The tables by
    unit stay whole when people are selected, so that a subgroup has the variance of a domain.
    """

    # By person.
    unit: np.ndarray
    # By unit. One with no step has no replicate.
    stratum: np.ndarray
    step: np.ndarray
    factor: float

    @classmethod
    def zones(cls, zone: np.ndarray, half: np.ndarray, *, full: bool) -> Self:
        count = int(zone.max()) + 1
        step = np.tile([-2.0, -2.0 * full], count)
        return cls(2 * zone + half, np.repeat(np.arange(count), 2), step, 0.5 if full else 1.0)

    @classmethod
    def linearised(cls, unit: np.ndarray, stratum: np.ndarray) -> Self:
        """Units drawn with replacement. One that is alone in its stratum adds no variance."""
        sizes = np.bincount(stratum)[stratum]
        signs = np.random.default_rng(0).choice([-1, 1], len(stratum))
        step = SMALL_STEP * signs * np.sqrt(sizes / np.maximum(sizes - 1, 1)) * (sizes > 1)
        return cls(unit, stratum, step, SMALL_STEP**-2)

    @property
    def count(self) -> int:
        return self._design[1].shape[0]

    @cached_property
    def _design(self) -> tuple[np.ndarray, Any, np.ndarray]:
        """Each unit's replicate, what each replicate takes off each stratum's total, and the strata's sizes."""
        from scipy.sparse import csr_array

        row = (np.cumsum(self.step != 0) - 1).clip(0) % MOST_REPLICATES
        sizes = np.bincount(self.stratum)
        return row, csr_array((self.step / sizes[self.stratum], (row, self.stratum))), sizes

    @cached_property
    def _people(self) -> tuple[Any, Any]:
        """People's steps in their own replicates, and their strata, both sparse."""
        row, _, sizes = self._design
        own = indicators(row[self.unit], self.count) * self.step[self.unit, None]
        return own.T.tocsr(), indicators(self.stratum[self.unit], len(sizes)).T.tocsr()

    def select(self, rows: np.ndarray) -> Self:
        chosen = replace(self, unit=self.unit[rows])
        vars(chosen)["_design"] = self._design
        return chosen

    def changes(self, weighted: Any) -> np.ndarray:
        own, strata = self._people
        return dense(own @ weighted) - self._design[1] @ dense(strata @ weighted)

    def shift(self, mixture: np.ndarray) -> np.ndarray:
        own, strata = self._people
        return own.T @ mixture - strata.T @ (self._design[1].T @ mixture)

    def columns(self, weight: np.ndarray) -> dict[str, Any]:
        if self.factor > 1:
            return {"stratum": self.stratum[self.unit] + 1, "psu": self.unit + 1}
        return {"factor": self.factor, "zone": self.stratum[self.unit] + 1, "half": self.unit % 2}

    @property
    def freedom(self) -> int:
        units = np.unique(self.unit)
        return int(min(len(units) - 1, (self._design[2][np.unique(self.stratum[units])] - 1).sum()))


type Replication = GivenReplicates | StratifiedUnits
