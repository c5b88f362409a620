"""What a fitted G study says about single people and raters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, summarize, thin
from bayespsych.errors import ModelError, require_known
from bayespsych.fits.base import generator, people_of
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.design import Effect
from bayespsych.gtheory.effects import draw_effects
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.gtheory.fit.study import GStudyFit

# Each draw of the components costs a factorisation, which then serves several pairs of draws of effects.
COMPONENT_DRAWS = 200
MOST_PAIRS = 10
SCORES_AT_ONCE = 500_000
LEVELS_AT_ONCE = 2000


@remembered
def _allocation(fit: "GStudyFit") -> Allocation:
    return Allocation(people_of(fit, "an estimate for each level"), fit.design)


def effects(fit: "GStudyFit", effect: str, *, seed: int | None = None) -> xr.DataArray:
    """Draws of one effect at each of its levels that has a score, along ``level``.

    Effects are deviations from the mean of the universe, in the scores' units.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> fit.effects("rater").sizes["level"]
    4
    """
    term = fit.design.terms[fit.design.position(effect)]
    return (
        _draws(fit, [term], seed)
        .assign_coords(level=_allocation(fit).labels(term).to_numpy())
        .rename("effect")
    )


def universe_scores(fit: "GStudyFit", prob: float = 0.95, *, seed: int | None = None) -> pd.DataFrame:
    """Each target's expected score over all levels of every facet, with an interval.

    It is adjusted for the raters and tasks that the target happened to get, and shrunk to the mean.

    Returns
    -------
    DataFrame
        By target: ``n`` scores, their ``observed`` mean, and ``mean, sd, median, lower, upper``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> fit.universe_scores()["median"].idxmax()
    '5'
    """
    return _universe_scores(fit, prob, seed).copy()


@remembered
def _universe_scores(fit: "GStudyFit", prob: float, seed: int | None) -> pd.DataFrame:
    measured = fit.design.measured(fit.target)
    terms = [term for term in fit.design.terms if fit.design.as_written(term) <= measured]
    return _table(fit, _draws(fit, terms, seed, with_mean=True), measured, prob)


def severity(
    fit: "GStudyFit", facet: str = "rater", prob: float = 0.95, *, seed: int | None = None
) -> pd.DataFrame:
    """How far below the average rater of the study each rater scores, in the scores' units.

    Positive is severe, and negative is lenient. For tasks or items it is their difficulty.

    Returns
    -------
    DataFrame
        By level: ``n`` scores, their ``observed`` mean, and ``mean, sd, median, lower, upper``.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> fit.severity("rater")["median"].idxmax()
    '2'
    """
    if not fit.rated_facets():
        raise ModelError(
            f"In {str(fit.design)!r} each {fit.target!r} has its own levels of every facet, so none has "
            "a severity. If the same raters recur, cross them with the target in the design."
        )
    require_known(facet, fit.rated_facets(), "facet with an effect of its own:")
    term = fit.design.closure([facet])
    draws = _draws(fit, [term], seed)
    return _table(fit, draws.mean("level") - draws, term, prob)


def rated_facets(fit: "GStudyFit") -> list[str]:
    """The facets that `severity` takes: those that are not the target, nor nested in it."""
    measured = fit.design.measured(fit.target)
    return [facet for facet in fit.design.facets if not fit.design.closure([facet]) & measured]


def _draws(
    fit: "GStudyFit", terms: Sequence[Effect], seed: int | None, *, with_mean: bool = False
) -> xr.DataArray:
    kept = thin(fit.posterior[["variance", "mean"]], COMPONENT_DRAWS).transpose(*SAMPLE_DIMS, ...)
    means = kept["mean"].to_numpy().ravel()
    variances = kept["variance"].to_numpy().reshape(len(means), -1)
    pairs = int(np.clip(SCORES_AT_ONCE // len(_allocation(fit).scores), 2, MOST_PAIRS))
    draws = draw_effects(_allocation(fit), terms, variances, means, pairs, generator(fit, seed))
    if with_mean:
        draws += means[:, None, None]
    return xr.DataArray(draws.reshape(kept.sizes["chain"], -1, draws.shape[-1]), dims=[*SAMPLE_DIMS, "level"])


def _table(fit: "GStudyFit", draws: xr.DataArray, term: Effect, prob: float) -> pd.DataFrame:
    starts = range(0, draws.sizes["level"], LEVELS_AT_ONCE)
    table = pd.concat([summarize(draws.isel(level=slice(k, k + LEVELS_AT_ONCE)), prob) for k in starts])
    codes = _allocation(fit).codes(term)
    table.insert(0, "n", np.bincount(codes))
    table.insert(1, "observed", np.bincount(codes, _allocation(fit).scores) / np.bincount(codes))
    return table.set_axis(_allocation(fit).labels(term))
