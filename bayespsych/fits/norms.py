"""Percentile ranks, in everyone or in subgroups."""

from typing import Any

import numpy as np
import pandas as pd

from bayespsych.bootstrap import MOST_UNITS, Units, indicators, student_concentration
from bayespsych.data import Responses
from bayespsych.data.grouping import cluster_units
from bayespsych.data.table import several
from bayespsych.draws import tails
from bayespsych.errors import DataError, listing
from bayespsych.fits.small_groups import FEWEST
from bayespsych.fits.subgroups import EVERYONE, subgroups_of

DRAWS = 2000
# Jeffreys's half person beyond each end, so that a score that nobody reached still has an interval.
BEYOND = 0.5


def norm_table(
    values: np.ndarray, scores: pd.DataFrame, data: Responses, by: Any, prob: float, rng: np.random.Generator
) -> pd.DataFrame:
    """The table `scores` with the percentile rank of each of its labels, for each subgroup if there is a `by`.

    `values` are people's scores ``(person, set)``, with several sets where they are imputed and NaN for
    someone who has none.
    """
    counted = ~np.isnan(values[:, 0])
    groups = subgroups_of(data, several(by), counted)
    if several(by) and len(groups) == 1:
        raise DataError(f"No level of {listing(several(by))} has {FEWEST} people with a score.")
    cluster = None if data.cluster is None else cluster_units(data).to_numpy()
    tables = {}
    for key, members in groups.items():
        who = members & counted
        units = Units.of(who.sum(), None if cluster is None else cluster[who])
        ranks = _ranks(values[who], scores.index.to_numpy(float), units, prob, rng)
        tables[key] = scores.assign(**ranks, people=who.sum())
    return pd.concat(tables, names=["variable", "group"]) if several(by) else tables[EVERYONE]


def _ranks(
    values: np.ndarray, scores: np.ndarray, units: Units, prob: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The percent below each score and half of those at it, with the Bayesian bootstrap's interval."""
    values, scores = values.round(6), scores.round(6)
    # Odd places are the scores themselves, and even ones lie between them.
    places = np.searchsorted(scores, values, "left") + np.searchsorted(scores, values, "right")
    concentration, units = student_concentration(units.count), units.batched(MOST_UNITS, rng)
    counts = np.array([units.totals(indicators(each, 2 * len(scores) + 1)).toarray() for each in places.T])
    drawn = units.weights((len(counts), DRAWS // len(counts)), rng, concentration) @ counts
    drawn[..., [0, -1]] += rng.standard_gamma(BEYOND, (*drawn.shape[:2], 2))

    def rank(mass: np.ndarray) -> np.ndarray:
        return 100 * (mass.cumsum(axis=-1) - mass / 2)[..., 1::2] / mass.sum(axis=-1, keepdims=True)

    found, (lower, upper) = rank(counts.sum(axis=(0, 1))), np.quantile(rank(drawn), tails(prob), axis=(0, 1))
    return {
        "percentile_rank": found,
        "percentile_rank_lower": np.minimum(lower, found),
        "percentile_rank_upper": np.maximum(upper, found),
    }
