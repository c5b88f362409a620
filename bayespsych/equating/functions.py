"""The equating functions (Kolen & Brennan, 2004, chapters 2, 4 and 5).

Each takes the two groups' distributions, so it serves the observed ones and any number of draws alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

# Cumulative shares that differ by less than this are taken to be equal.
TIE = 1e-12

_interpolate = np.vectorize(np.interp, signature="(n),(m),(m)->(n)")


@dataclass(frozen=True, eq=False)
class ScoreDistribution:
    """A group's `shares` ``(..., total, anchor)`` of consecutive scores. Without an anchor, it has one score."""

    totals: np.ndarray
    anchors: np.ndarray
    shares: np.ndarray

    @property
    def of_total(self) -> np.ndarray:
        return self.shares.sum(axis=-1)

    @property
    def of_anchor(self) -> np.ndarray:
        return self.shares.sum(axis=-2)

    def moments(self) -> "ScoreMoments":
        """Each is ``(..., 1)``, to broadcast along scores."""
        x, v = (grid.ravel() for grid in np.meshgrid(self.totals, self.anchors, indexing="ij"))
        raw = self.shares.reshape(*self.shares.shape[:-2], -1) @ np.column_stack([x, v, x * x, v * v, x * v])
        mx, mv, xx, vv, xv = np.split(raw, 5, axis=-1)
        return ScoreMoments(mx, mv, xx - mx**2, vv - mv**2, xv - mx * mv)


class ScoreMoments(NamedTuple):
    mean: np.ndarray
    anchor_mean: np.ndarray
    variance: np.ndarray
    anchor_variance: np.ndarray
    covariance: np.ndarray


def percentile_rank(at: np.ndarray, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The share of people below `at`, with each score's people spread evenly over its unit."""
    return _interpolate(at, *_ogive(scores, shares))


def percentile(rank: np.ndarray, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The inverse of `percentile_rank`. A rank that falls on a run of scores that nobody has gets its midpoint."""
    edges, below = _ogive(scores, shares)
    either_side = _interpolate(np.concatenate([rank - TIE, rank + TIE], axis=-1), below, edges)
    return np.mean(np.split(either_side, 2, axis=-1), axis=0)


def _ogive(scores: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.append(scores, scores[-1] + 1) - 0.5, np.cumulative_sum(shares, axis=-1, include_initial=True)


def mean(new: ScoreDistribution, base: ScoreDistribution, weight: float) -> np.ndarray:
    return new.totals - new.moments().mean + base.moments().mean


def linear(
    new: ScoreDistribution,
    base: ScoreDistribution,
    weight: float,
    gamma: Callable[[ScoreMoments], np.ndarray | float] = lambda _: 0.0,
) -> np.ndarray:
    """Match the forms' means and SDs in the synthetic population, of which `weight` is the new form's group.

    The linear methods differ only in `gamma`, the points of the total that a point of the anchor stands for.
    """
    x, y = new.moments(), base.moments()
    anchor_mean = weight * x.anchor_mean + (1 - weight) * y.anchor_mean
    between = weight * (1 - weight) * (x.anchor_mean - y.anchor_mean) ** 2
    anchor_variance = weight * x.anchor_variance + (1 - weight) * y.anchor_variance + between
    mean_x, mean_y = (m.mean + gamma(m) * (anchor_mean - m.anchor_mean) for m in (x, y))
    sd_x, sd_y = (np.sqrt(m.variance + gamma(m) ** 2 * (anchor_variance - m.anchor_variance)) for m in (x, y))
    return mean_y + sd_y / sd_x * (new.totals - mean_x)


def frequency_estimation(new: ScoreDistribution, base: ScoreDistribution, weight: float) -> np.ndarray:
    """Match percentile ranks in the synthetic population. With no anchor, that is equipercentile equating."""
    anchor = weight * new.of_anchor + (1 - weight) * base.of_anchor
    own, other = (np.matvec(_given_anchor(group), anchor) for group in (new, base))
    return percentile(percentile_rank(new.totals, new.totals, own), base.totals, other)


def _given_anchor(group: ScoreDistribution) -> np.ndarray:
    """The distribution of the total at each anchor score, or at the nearest one that the group has."""
    margin = group.of_anchor
    seen = np.flatnonzero(np.atleast_2d(margin).all(axis=0))
    nearest = seen[np.abs(group.anchors[:, None] - group.anchors[seen]).argmin(axis=1)]
    return group.shares[..., nearest] / margin[..., None, nearest]


def chained_equipercentile(new: ScoreDistribution, base: ScoreDistribution, weight: float) -> np.ndarray:
    anchor = percentile(percentile_rank(new.totals, new.totals, new.of_total), new.anchors, new.of_anchor)
    return percentile(percentile_rank(anchor, base.anchors, base.of_anchor), base.totals, base.of_total)


class EquatingMethod(NamedTuple):
    """A method's name in prose, its function, and whether it takes an anchor and matches percentile ranks."""

    title: str
    function: Callable[[ScoreDistribution, ScoreDistribution, float], np.ndarray]
    anchored: bool = False
    curved: bool = False


METHODS = {
    "mean": EquatingMethod("mean", mean),
    "linear": EquatingMethod("linear", linear),
    "equipercentile": EquatingMethod("equipercentile", frequency_estimation, curved=True),
    "tucker": EquatingMethod(
        "Tucker", partial(linear, gamma=lambda m: m.covariance / m.anchor_variance), True
    ),
    "levine": EquatingMethod(
        "Levine observed-score", partial(linear, gamma=lambda m: m.variance / m.covariance), True
    ),
    "frequency-estimation": EquatingMethod("frequency estimation", frequency_estimation, True, True),
    "chained-linear": EquatingMethod(
        "chained linear", partial(linear, gamma=lambda m: np.sqrt(m.variance / m.anchor_variance)), True
    ),
    "chained-equipercentile": EquatingMethod("chained equipercentile", chained_equipercentile, True, True),
}
# No other method depends on whether the anchor counts in the total.
EXTERNAL_LEVINE = partial(
    linear, gamma=lambda m: (m.variance + m.covariance) / (m.anchor_variance + m.covariance)
)
