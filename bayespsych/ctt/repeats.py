"""Reliability from two administrations."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt.answers import FEWEST_PEOPLE, Answers
from bayespsych.ctt.coefficients import totals_association
from bayespsych.ctt.composites import composite
from bayespsych.ctt.replicates import resampling
from bayespsych.data import Responses
from bayespsych.errors import DataError, listing, warn

CHAINS_AND_DRAWS = (4, 1000)


def retest_reliability(first: Any, second: Any, *, seed: int | None = None) -> xr.DataArray:
    """Draws of the correlation between scores on one form on two occasions, which are the replications.

    Parameters
    ----------
    first, second : Responses, Series or arrays
        Responses are summed. They and Series are matched by person; plain arrays, by position. People who
        lack either score are left out, with a warning. The interval allows for the first's clusters or survey.
    seed : int, optional

    Examples
    --------
    >>> import bayespsych as bp
    >>> draws = bp.ctt.retest_reliability([1, 2, 3, 4, 5, 6], [2, 1, 4, 3, 6, 5], seed=1)
    >>> round(float(draws.median()), 1), draws.attrs["replication"]
    (0.8, 'occasions')
    """
    return _correlation(first, second, seed).rename("test_retest").assign_attrs(replication="occasions")


def parallel_forms_reliability(first: Any, second: Any, *, seed: int | None = None) -> xr.DataArray:
    """As `retest_reliability` for two forms on two occasions, so that items are replications too.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.ctt.parallel_forms_reliability([1, 2, 3, 4, 5], [2, 1, 4, 3, 6], seed=1).attrs["replication"]
    'items and occasions'
    """
    draws = _correlation(first, second, seed).rename("parallel_forms")
    return draws.assign_attrs(replication="items and occasions")


def _correlation(first: Any, second: Any, seed: int | None) -> xr.DataArray:
    named = [isinstance(scores, Responses | pd.Series) for scores in (first, second)]
    totals = {"first": _totals(first), "second": _totals(second)}
    if not all(named):
        if len(totals["first"]) != len(totals["second"]):
            raise DataError("first and second differ in length. Give Series, which are matched by person.")
        totals["second"] = totals["second"].set_axis(totals["first"].index)
    everyone = pd.DataFrame(totals).dropna(how="all")
    both = everyone.dropna()
    if len(both) < FEWEST_PEOPLE:
        raise DataError(f"Only {len(both)} people have both scores. Check that their IDs are written alike.")
    if len(both) < len(everyone):
        warn(f"Left out {len(everyone) - len(both):,} of {len(everyone):,} people, who have only one score.")
    clusters = first.cluster if isinstance(first, Responses) else None
    cluster = None if clusters is None else clusters[both.index]
    data = Responses.from_array(both, items=list(totals), cluster=cluster)
    surveys = [each.survey for each in (first, second) if isinstance(each, Responses) and each.survey]
    if surveys:
        data = replace(data, survey=surveys[0].select(surveys[0].positions(both.index)))
    answers = Answers.of(data)
    bootstrap = resampling(answers, CHAINS_AND_DRAWS, np.random.default_rng(seed))
    draws = totals_association(answers, np.array([0.0, 1.0]), bootstrap)["correlation"]
    return draws.assign_attrs(n=len(both))


def _totals(scores: Any) -> pd.Series:
    if isinstance(scores, Responses):
        return composite(scores)
    if np.ndim(scores) != 1:
        raise DataError("Give one score for each person, or Responses to be summed.")
    totals = pd.Series(scores, dtype=float)
    if totals.index.has_duplicates:
        raise DataError(f"{listing(totals.index[totals.index.duplicated()].unique())} have two scores each.")
    return totals.set_axis(totals.index.astype("str"))
