"""True scores on a scale with ends, where a score's error shrinks as it nears one.

Error variance is taken as proportional to (t (1 - t)) ** power, at the share t of the way up the scale. The
power is 1 for binomial error, as in Lord's strong true-score model, and follows how the answers scatter beside that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import betaincinv, betaln

from bayespsych.draws import COLUMNS, tails
from bayespsych.errors import ModelError

# Scores with at most this many values, each given twice on average, are ratings and have two ends.
MOST_CATEGORIES = 11
# Other scores have an end where at least this many, and this share, pile up on it.
PILE, PILED_SHARE = 3, 0.02
# An open end stands this many ranges away, where it bends nothing.
FAR = 1000
# Chosen by simulation: with more, intervals at the floor of a long symptom scale cover too rarely.
MOST_POWER = 1.15
POINTS = 11


class Bounds(NamedTuple):
    """The lowest and highest scores seen, the least step between two, and which of them end the scale."""

    low: float
    high: float
    step: float
    floor: bool
    ceiling: bool

    @classmethod
    def of(cls, scores: np.ndarray) -> Self:
        """Of one item's scores, which vary."""
        values, counts = np.unique(scores[~np.isnan(scores)], return_counts=True)
        rating = len(values) <= min(MOST_CATEGORIES, counts.sum() / 2)
        piled = counts[[0, -1]] >= max(PILE, PILED_SHARE * counts.sum())
        return cls(values[0], values[-1], np.diff(values).min(), *(piled | rating).tolist())

    @classmethod
    def of_total(cls, items: Sequence[Self]) -> Self:
        low, high, step, floor, ceiling = zip(*items, strict=True)
        return cls(sum(low), sum(high), float(np.median(step)), all(floor), all(ceiling))

    @property
    def ends(self) -> tuple[float, float]:
        far = FAR * (self.high - self.low)
        return self.low - far * (not self.floor), self.high + far * (not self.ceiling)


@dataclass(frozen=True)
class TrueScores:
    """People's normal posteriors, by `mean` and `variance`, with the variance of `error` in a score of `bounds`."""

    mean: np.ndarray
    variance: np.ndarray
    bounds: Bounds
    error: float
    # People's weights in the population.
    weights: np.ndarray | None = None

    def average(self, values: np.ndarray) -> float:
        return np.average(values, weights=self.weights)

    @property
    def spread(self) -> float:
        """The variance of people's means."""
        return self.average((self.mean - self.average(self.mean)) ** 2)

    @property
    def bounded(self) -> bool:
        return self.bounds.floor or self.bounds.ceiling

    def within_bounds(self, prob: float) -> pd.DataFrame:
        """Summaries of beta posteriors with the same means and the same average variance."""
        low, high = self.bounds.ends
        share, variance = self._share(self.mean), self.variance / (high - low) ** 2
        # A linear estimate can pass an end. It keeps half the distance that a score on that end is shrunk by.
        margin, centre = self.variance / (self.variance + self.spread) / 2, self.average(share)
        share = share.clip(margin * centre, 1 - margin * (1 - centre))
        room = share * (1 - share)
        uneven = variance * room**self._power
        size = np.maximum(room / uneven * self.average(uneven) / self.average(variance) - 1, 1)
        quantiles = betaincinv(size * share, size * (1 - share), np.array([0.5, *tails(prob)])[:, None])
        mean, sd = low + (high - low) * share, (high - low) * np.sqrt(room / (size + 1))
        return pd.DataFrame(np.column_stack([mean, sd, *(low + (high - low) * quantiles)]), columns=COLUMNS)

    def relative_sem(self, scores: np.ndarray) -> np.ndarray:
        """The SEM at some true scores, over the root mean square SEM of everyone."""
        share, (centre, variance), power = self._share(scores).clip(0, 1), self._population, self._power
        shape = np.array([centre, 1 - centre]) * (centre * (1 - centre) / variance - 1)
        return np.sqrt((share * (1 - share)) ** power / np.exp(betaln(*(shape + power)) - betaln(*shape)))

    def conditional_sem(self, sem: xr.DataArray, scores: Any, dim: str) -> xr.DataArray:
        """Draws of the overall `sem` as draws at some true `scores`, by default from end to end."""
        low, high = self.bounds.ends
        at = np.linspace(self.bounds.low, self.bounds.high, POINTS) if scores is None else np.ravel(scores)
        if at.dtype.kind not in "iuf" or not at.size or not ((low <= at) & (at <= high)).all():
            raise ModelError(
                f"scores must be numbers on the scale, which was seen to run from {self.bounds.low:g} to "
                f"{self.bounds.high:g}; it is {scores!r}."
            )
        return (sem * xr.DataArray(self.relative_sem(at), {dim: at})).rename("conditional_sem")

    def _share(self, scores: np.ndarray) -> np.ndarray:
        low, high = self.bounds.ends
        return (scores - low) / (high - low)

    @property
    def _population(self) -> tuple[float, float]:
        """The mean and variance of true scores as shares of the scale, within what a beta can have."""
        centre, (low, high) = self.average(self._share(self.mean)), self.bounds.ends
        variance = (self.spread + self.average(self.variance)) / (high - low) ** 2
        return centre, min(variance, 0.99 * centre * (1 - centre))

    @property
    def _power(self) -> float:
        """The error variance as a share of a binomial's with the same steps."""
        (centre, variance), (low, high) = self._population, self.bounds.ends
        binomial = self.bounds.step * (high - low) * (centre * (1 - centre) - variance)
        return min(self.error / binomial, MOST_POWER) if self.bounded else 0.0
