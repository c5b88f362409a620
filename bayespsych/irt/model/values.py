"""Responses as the observed variable holds them, and as the likelihoods take them."""

import numpy as np

from bayespsych.errors import DataError
from bayespsych.irt.encoding import padded_points
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.layout import Layout


class Values:
    """Values are the items' own scores, or the numbers of their options, by item. Codes are categories by version."""

    def __init__(self, layout: Layout, source: np.ndarray) -> None:
        """`source` is the item of each of the layout's versions."""
        self._items, self._source = layout.items, source
        scores = padded_points(layout, np.nan)
        scores[[FAMILIES[name].options for name in layout.families]] = np.arange(scores.shape[1])
        # The last column is for the code -1.
        self._scores = np.pad(scores, [(0, 0), (0, 1)], constant_values=np.nan).astype(np.float32)

    def of(self, codes: np.ndarray) -> np.ndarray:
        count = self._source.max() + 1
        by_item = codes[:, :count].copy()
        for version, item in enumerate(self._source[count:], count):
            np.maximum(by_item[:, item], codes[:, version], out=by_item[:, item])
        return self._scores[np.arange(count), by_item]

    def codes(self, values: np.ndarray, before: np.ndarray) -> np.ndarray:
        """The codes of other values, from people whose codes were `before`."""
        spread = values[:, self._source].astype(np.float32)
        matches = spread[:, :, None] == self._scores
        if (stray := ~matches.any(axis=2) & ~np.isnan(spread)).any():
            item = self._items[stray.any(axis=0).argmax()]
            raise DataError(
                f"{spread[stray][0]:g} is no score of item {item!r}. Give NaN for a missing response."
            )
        # Where an item has versions, a person keeps the one that they saw.
        takes = (before >= 0) | (np.bincount(self._source)[self._source] == 1)
        codes = np.where(takes & ~np.isnan(spread), matches.argmax(axis=2), -1).astype(np.int8)
        if not np.array_equal(np.isnan(self.of(codes)), np.isnan(values)):
            raise DataError(
                "A drifting item can take a new response only from someone who answered it before."
            )
        return codes
