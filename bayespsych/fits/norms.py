"""Percentile ranks, in everyone or in subgroups."""

from typing import Any

import numpy as np
import pandas as pd

from bayespsych.bootstrap import MOST_UNITS, Units, indicators, student_concentration
from bayespsych.data import Responses, SurveyWeights
from bayespsych.data.grouping import cluster_units
from bayespsych.data.table import several
from bayespsych.draws import tails
from bayespsych.errors import DataError, listing, warn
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
    survey, tables = data.survey, {}
    for key, members in groups.items():
        who = members & counted
        places = _places(values[who], scores.index.to_numpy(float))
        if survey:
            ranks = _design_ranks(places, len(scores), survey.select(who), prob)
        else:
            ranks = _ranks(
                places, len(scores), Units.of(who.sum(), None if cluster is None else cluster[who]), prob, rng
            )
        tables[key] = scores.assign(**ranks, people=who.sum())
    if lone := [key[1] for key, own in tables.items() if own["percentile_rank_lower"].isna().all()]:
        warn(f"The norms of {listing(lone)} have no intervals, since each lies in one sampling unit.")
    table = pd.concat(tables, names=["variable", "group"]) if several(by) else tables[EVERYONE]
    table.attrs = {"survey": True} if survey else {}
    return table


def _places(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Odd places are the scores themselves, and even ones lie between them."""
    values, scores = values.round(6), scores.round(6)
    return np.searchsorted(scores, values, "left") + np.searchsorted(scores, values, "right")


def _rank(mass: np.ndarray) -> np.ndarray:
    """The percent below each score, and half of those at it."""
    return 100 * (mass.cumsum(axis=-1) - mass / 2)[..., 1::2] / mass.sum(axis=-1, keepdims=True)


def _columns(found: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "percentile_rank": found,
        "percentile_rank_lower": np.minimum(lower, found),
        "percentile_rank_upper": np.maximum(upper, found),
    }


def _design_ranks(
    places: np.ndarray, count: int, survey: SurveyWeights, prob: float
) -> dict[str, np.ndarray]:
    """Weighted ranks, with Jeffreys's interval for as many independent people as would give the design's variance."""
    from scipy.special import betaincinv

    found = survey.replicated([_rank(survey.means(indicators(each, 2 * count + 1))) for each in places.T])
    share, variance, weight = (found.estimate / 100).clip(0, 1), (found.se / 100) ** 2, survey.weight
    people = np.where(
        variance < 1e-12, weight.sum() ** 2 / (weight**2).sum(), share * (1 - share) / variance.clip(1e-12)
    )
    ends = (
        100 * betaincinv(people * share + BEYOND, people * (1 - share) + BEYOND, tail) for tail in tails(prob)
    )
    return _columns(100 * share, *ends)


def _ranks(
    places: np.ndarray, count: int, units: Units, prob: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Ranks, with the Bayesian bootstrap's interval."""
    concentration, units = student_concentration(units.count), units.batched(MOST_UNITS, rng)
    counts = np.array([units.totals(indicators(each, 2 * count + 1)).toarray() for each in places.T])
    drawn = units.weights((len(counts), DRAWS // len(counts)), rng, concentration) @ counts
    drawn[..., [0, -1]] += rng.standard_gamma(BEYOND, (*drawn.shape[:2], 2))
    return _columns(_rank(counts.sum(axis=(0, 1))), *np.quantile(_rank(drawn), tails(prob), axis=(0, 1)))
