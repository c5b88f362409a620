"""The statistics on which real and replicated responses are compared."""

from functools import cached_property

import numpy as np

from bayespsych.irt.encoding import padded_points
from bayespsych.irt.layout import Layout

# A pair that fewer people answered has no association worth reporting.
LEAST_TOGETHER = 20


class Statistics:
    """Statistics of any responses that have the same gaps as `codes`. An item's rest is within its `trait`."""

    def __init__(self, layout: Layout, codes: np.ndarray, trait: np.ndarray | None = None) -> None:
        self._member = None if trait is None else np.eye(trait.max() + 1, dtype=np.float32)[trait]
        self.points = padded_points(layout, 0.0).astype(np.float32)
        self.answered = (codes >= 0).astype(np.float32)
        self._offsets = np.arange(len(self.points)) * (self.points.shape[1] + 1) + 1
        self._table = np.pad(self.points, ((0, 0), (1, 0))).ravel()
        scores = self.scores(codes)
        self.n = self.answered.sum(axis=0)
        self._centre = scores.sum(axis=0) / np.maximum(self.n, 1)
        # For odds ratios, an item is cut where it splits its people most evenly.
        above = np.stack([((scores > cut) * self.answered).sum(axis=0) for cut in self.points.T], axis=1)
        exists = np.arange(self.points.shape[1]) < layout.n_categories[:, None] - 1
        uneven = np.where(exists, np.abs(above - self.n[:, None] / 2), np.inf)
        self._cut = self.points[np.arange(len(uneven)), uneven.argmin(axis=1)]
        lowest, highest = (self.answered @ [extreme(p) for p in layout.points] for extreme in (min, max))
        self.sum_scores = np.arange(round(lowest.min()), round(highest.max()) + 1)

    def scores(self, codes: np.ndarray) -> np.ndarray:
        """Points ``(person, item)``, zero where missing."""
        return self._table[codes + self._offsets]

    def sum_score_counts(self, scores: np.ndarray) -> np.ndarray:
        """The number of people at each of `sum_scores`."""
        totals = np.rint(scores.sum(axis=1)).astype(int)
        return np.bincount(totals - self.sum_scores[0], minlength=len(self.sum_scores))

    def item_rest(self, scores: np.ndarray) -> np.ndarray:
        """Each item's correlation with the mean of the other items answered, each less its own mean."""
        used = self.answered * (self._others > 0)
        own = (scores - self._centre) * used
        rest = (self._totals(own) - own) * (used / np.maximum(self._others, 1))
        n = np.maximum(used.sum(axis=0), 1)
        x, y = own.sum(axis=0) / n, rest.sum(axis=0) / n
        xx, yy, xy = (np.einsum("pi,pi->i", u, v) / n for u, v in ((own, own), (rest, rest), (own, rest)))
        return _ratio(xy - x * y, (xx - x**2) * (yy - y**2))

    def correlations(self, scores: np.ndarray) -> np.ndarray:
        """Correlations ``(item, item)`` among those who answered both; zero where too few did."""
        own = (scores - self._centre) * self.answered
        n = np.maximum(self.together, 1)
        mean = own.T @ self.answered / n
        variance = (own * own).T @ self.answered / n - mean**2
        found = _ratio(own.T @ own / n - mean * mean.T, variance * variance.T)
        return found * (self.together >= LEAST_TOGETHER)

    def log_odds_ratios(self, scores: np.ndarray) -> np.ndarray:
        """Log odds ratios ``(item, item)``, with a half added to each cell."""
        high = (scores > self._cut) * self.answered
        both = high.T @ high
        first = high.T @ self.answered - both
        neither = self.together - both - first - first.T
        return np.log((both + 0.5) * (neither + 0.5) / ((first + 0.5) * (first.T + 0.5)))

    @cached_property
    def together(self) -> np.ndarray:
        """How many people answered each pair of items."""
        return self.answered.T @ self.answered

    @cached_property
    def _others(self) -> np.ndarray:
        return self._totals(self.answered) - 1

    def _totals(self, values: np.ndarray) -> np.ndarray:
        if self._member is None:
            return values.sum(axis=1, keepdims=True)
        return values @ self._member @ self._member.T


def _ratio(covariance: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """A correlation, which is zero when either variable is constant."""
    varies = variances > 1e-9
    return np.where(varies, covariance / np.sqrt(np.where(varies, variances, 1.0)), 0.0)
