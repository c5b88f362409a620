"""What a fitted G study says about single people and raters."""

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, point, summarize, thin
from bayespsych.errors import ModelError, require_known
from bayespsych.fits.base import generator, people_of
from bayespsych.fits.bounds import Bounds, TrueScores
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

    It is adjusted for the raters and tasks that the target happened to get, and shrunk to the mean. Where
    scores have a lowest or a highest value, the interval stays within the scale, and narrows towards its ends.

    Returns
    -------
    DataFrame
        By target: ``n`` scores, their ``observed`` mean, ``mean, sd, median, lower, upper``, and the
        `conditional_sem` at that mean.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> fit.universe_scores()["median"].idxmax()
    '5'
    """
    table, found = _universe_scores(fit, prob, seed)
    if found.bounded:
        table = table.assign(**found.within_bounds(prob).set_axis(table.index))
    sem = float(point(fit.dstudy()["absolute_sem"]))
    return table.assign(conditional_sem=sem * found.relative_sem(table["mean"]))


def conditional_sem(fit: "GStudyFit", scores: Any = None) -> xr.DataArray:
    """Draws of the absolute SEM of the scores as collected, at some values along ``universe_score``.

    Its square averages to that of the overall one. On a scale with no ends it is the same everywhere.

    Parameters
    ----------
    scores : float or list of float, optional
        By default, eleven from the lowest score to the highest.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> fit.conditional_sem([2, 5]).sizes["universe_score"]
    2
    """
    return normal_estimates(fit).conditional_sem(fit.dstudy()["absolute_sem"], scores, "universe_score")


def normal_estimates(fit: "GStudyFit") -> TrueScores:
    return _universe_scores(fit, 0.95, None)[1]


@remembered
def _universe_scores(fit: "GStudyFit", prob: float, seed: int | None) -> tuple[pd.DataFrame, TrueScores]:
    """What the normal model says of each target."""
    measured = fit.design.measured(fit.target)
    universe = [fit.design.as_written(term) <= measured for term in fit.design.terms]
    draws = _draws(fit, list(compress(fit.design.terms, universe)), seed, with_mean=True)
    table = _table(fit, draws, measured, prob)
    error = float(point(fit.components()[..., ~np.array(universe)].sum("effect")))
    bounds = Bounds.of(_allocation(fit).scores)
    return table, TrueScores(table["mean"].to_numpy(), table["sd"].to_numpy() ** 2, bounds, error)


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
    return _severity(fit, fit.design.closure([facet]), prob, seed).copy()


@remembered
def _severity(fit: "GStudyFit", term: Effect, prob: float, seed: int | None) -> pd.DataFrame:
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
