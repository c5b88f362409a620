"""Weighted statistics of scores ``(plausible value, person)``, each under every replicate of a survey."""

from functools import partial

import numpy as np
import pandas as pd

from bayespsych.bootstrap import indicators
from bayespsych.data import SurveyWeights
from bayespsych.data.estimates import Replicated, tailed
from bayespsych.errors import DataError, listing
from bayespsych.scale.gaps import at_or_above, bins, moments

# A cumulative weight that misses a percentile by less than this misses it by rounding.
ROUNDING = 1e-12
# The numbers of distinct scores in a bin, in the search for a percentile.
WIDTHS = (4096, 64)


def mean(survey: SurveyWeights, scores: np.ndarray) -> Replicated:
    return survey.replicated(survey.means(scores.T).T)


def sd(survey: SurveyWeights, scores: np.ndarray) -> Replicated:
    """The variance divides by the sum of the weights."""
    means = np.array([survey.means(moments(x)) for x in scores])
    return survey.replicated(np.sqrt((means[..., 2] - means[..., 1] ** 2).clip(0)))


def percent_above(survey: SurveyWeights, scores: np.ndarray, cuts: np.ndarray) -> Replicated:
    return survey.replicated([100 * at_or_above(survey.means(bins(x, cuts))) for x in scores])


def percentile(survey: SurveyWeights, scores: np.ndarray, shares: np.ndarray) -> Replicated:
    """The smallest scores whose cumulative weight reaches each share."""
    return survey.replicated(
        [(_woodruff if survey.linear else _quantiles)(survey, x, shares) for x in scores]
    )


def _quantiles(survey: SurveyWeights, x: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """From coarse bins to single scores, dividing only the bins in which some replicate lands."""
    values, rank = np.unique(x, return_inverse=True)
    wanted = np.ones(len(values), bool)
    for width in [*(width for width in WIDTHS if 4 * width < len(values)), 1]:
        starts = wanted & (np.arange(len(values)) % width == 0) | np.diff(wanted, prepend=~wanted[0])
        places = np.cumsum(starts) - 1
        below = survey.means(indicators(places[rank], places[-1] + 1)).cumsum(axis=1)
        landed = np.column_stack([(below < share - ROUNDING).sum(axis=1) for share in shares]).clip(
            max=places[-1]
        )
        wanted = np.isin(places, landed)
    return values[starts][landed]


def _woodruff(survey: SurveyWeights, x: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each replicate moves the share below a percentile, and the slope over that share's interval scales it."""
    order = np.argsort(x)
    below = survey.weight.to_numpy()[order].cumsum()

    def quantile(share: np.ndarray) -> np.ndarray:
        return x[order][np.searchsorted(below / below[-1], share - ROUNDING).clip(max=len(x) - 1)]

    at = quantile(shares)
    share = survey.means((x[:, None] <= at).astype(float))
    reach = tailed(1.96, survey.freedom) * np.sqrt(survey.factors @ (share[1:] - share[0]) ** 2)
    slope = (quantile(share[0] + reach) - quantile(share[0] - reach)) / (2 * reach).clip(ROUNDING)
    return at - slope * (share - share[0])


def regression(survey: SurveyWeights, scores: np.ndarray, sets: list[pd.DataFrame]) -> Replicated:
    """Weighted least squares, with the intercept first, on one table of terms or on one for each plausible value."""
    each = np.split(scores, len(sets)) if len(scores) > 1 else [scores] * len(sets)
    found, freedom = zip(*map(partial(_least_squares, survey), each, sets), strict=True)
    return survey.replicated(np.vstack(found), min(freedom))


def _least_squares(survey: SurveyWeights, scores: np.ndarray, terms: pd.DataFrame) -> tuple[np.ndarray, int]:
    x = terms.to_numpy(float)
    if constant := list(terms.columns[np.ptp(x, axis=0) == 0]):
        raise DataError(f"{listing(constant)} does not vary, so it has no coefficient. Leave it out.")
    centre, spread = x.mean(axis=0), x.std(axis=0)
    z = np.column_stack([np.ones(len(x)), (x - centre) / spread])
    products = np.stack([survey.totals(np.hstack([z, scores.T]) * column[:, None]) for column in z.T], axis=1)
    squares, cross = np.split(products, [z.shape[1]], axis=2)
    sizes = np.linalg.eigvalsh(squares)
    singular = sizes[:, 0] <= 1e-10 * sizes[:, -1]
    if singular[0] or len(x) <= z.shape[1]:
        raise DataError(
            f"Among {listing(terms)}, one follows from the others, or people are too few. Leave one out."
        )
    squares[singular] = squares[0]
    first, slopes = np.split(np.linalg.solve(squares, cross).transpose(2, 0, 1), [1], axis=2)
    slopes = slopes / spread
    # A level's coefficient is a difference, and has no more degrees of freedom than its smaller side.
    sides = [
        column == end for column in x.T for end in (column.min(), column.max()) if len(np.unique(column)) == 2
    ]
    freedom = min([survey.freedom * (not singular.any()), *(survey.select(side).freedom for side in sides)])
    return np.dstack([first[..., 0] - slopes @ centre, slopes]), freedom
