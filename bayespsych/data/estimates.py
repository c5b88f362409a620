"""Design-based estimates: their variance over replicates and plausible values, and draws that have it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayespsych.errors import require_whole

# From this many degrees of freedom on, a normal 95% interval covers at least 94%.
ENOUGH_FREEDOM = 30


@dataclass(frozen=True, eq=False)
class Replicated:
    """Some statistics under a survey's design. Make one with `SurveyWeights.replicated`.

    Attributes
    ----------
    estimates : array (plausible value, ...)
    moves : mapping of sample to array (plausible value, replicate, statistic)
        Each replicate's change, times the root of its factor.
    freedom : int
        The design's degrees of freedom. With 0 there is no standard error.
    """

    estimates: np.ndarray
    moves: Mapping[int, np.ndarray]
    freedom: int

    @property
    def estimate(self) -> np.ndarray:
        return self.estimates.mean(axis=0)

    @cached_property
    def sampling_variance(self) -> np.ndarray:
        """The variance over replicates, averaged over the plausible values."""
        total = np.sum([(moves**2).sum(axis=1).mean(axis=0) for moves in self.moves.values()], axis=0)
        return np.where(self.freedom, total, np.nan).reshape(self.estimate.shape)

    @cached_property
    def apart(self) -> np.ndarray:
        """Moves ``(plausible value, statistic)`` whose squares sum to Rubin's ``1 + 1 / m`` times their variance."""
        m = len(self.estimates)
        with np.errstate(invalid="ignore"):
            return (self.estimates - self.estimate).reshape(m, -1) * np.sqrt((1 + 1 / m) / max(m - 1, 1))

    @property
    def imputation_variance(self) -> np.ndarray:
        return (self.apart**2).sum(axis=0).reshape(self.estimate.shape)

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(self.sampling_variance + self.imputation_variance)

    def draws(self, count: int, seed: int) -> np.ndarray:
        """Draws ``(draw, ...)`` whose median is the estimate, and whose SD is the standard error but for `tailed`.

        A sample's replicates take the same random numbers for every statistic, so that under one seed all draws
        are joint.
        """
        half, m = (require_whole(count, "draws", 4) + 1) // 2, len(self.estimates)
        with np.errstate(invalid="ignore"):
            moved = _noise(seed, 0, half, m) @ self.apart
            for key, moves in self.moves.items():
                noise = _noise(seed, key + 1, half, moves.shape[1])
                for k in range(m):
                    moved[k::m] += noise[k::m] @ moves[k]
        moved = tailed(moved / np.sqrt((moved**2).mean(axis=0)).clip(np.finfo(float).tiny), self.freedom)
        # In mirrored pairs.
        both = np.stack([moved, -moved], axis=1).reshape(-1, *self.estimate.shape)[:count]
        return self.estimate + self.se * both


def tailed(z: Any, freedom: Any) -> np.ndarray:
    """Normal deviates as Student's, where the degrees of freedom are few."""
    from scipy.special import ndtr, stdtrit

    few = np.asarray(freedom) < ENOUGH_FREEDOM
    return np.where(few, stdtrit(np.maximum(freedom, 1), ndtr(z)), z) if few.any() else z


def covariance(figures: Sequence[Replicated]) -> np.ndarray:
    """The covariance matrix of single statistics of one survey's plausible values."""
    apart = np.hstack([figure.apart for figure in figures])
    found = apart.T @ apart
    for key in dict.fromkeys(key for figure in figures for key in figure.moves):
        sharing = [k for k, figure in enumerate(figures) if key in figure.moves]
        moves = np.column_stack([figures[k].moves[key].ravel() for k in sharing])
        with np.errstate(invalid="ignore"):
            found[np.ix_(sharing, sharing)] += moves.T @ moves / len(apart)
    return found


@lru_cache(maxsize=4)
def _noise(seed: int, stream: int, draws: int, size: int) -> np.ndarray:
    return np.random.default_rng([seed, stream]).standard_normal((draws, size))
