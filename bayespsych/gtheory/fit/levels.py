"""What a fitted G study says about single people and raters."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.bootstrap import indicators
from bayespsych.draws import SAMPLE_DIMS, point, summarize, thin
from bayespsych.errors import ModelError, require_known
from bayespsych.fits.base import generator, people_of
from bayespsych.fits.bounds import Bounds, TrueScores
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.composites import CompositeWeights
from bayespsych.gtheory.decisions import fixed_facets
from bayespsych.gtheory.design import Effect
from bayespsych.gtheory.effects import draw_effects
from bayespsych.gtheory.fit.multivariate import study_of
from bayespsych.gtheory.universe import universe_weights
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
    return Allocation(people_of(fit, "an estimate for each level"), fit.design, fit.options.variable)


def effects(fit: "GStudyFit", effect: str, *, seed: int | None = None) -> xr.DataArray:
    """Draws of one effect at each of its levels that has a score, along ``level``.

    Effects are deviations from the mean of the universe, in the scores' units. In a multivariate study a level
    has one for each variable that it scored, whose name ends the label.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> fit.effects("rater").sizes["level"]
    4
    """
    term, allocation = fit.design.terms[fit.design.position(effect)], _allocation(fit)
    labels = allocation.labels(term | allocation.by).to_numpy()
    return _own_draws(fit, term, seed).assign_coords(level=labels).rename("effect")


def universe_scores(
    fit: "GStudyFit",
    prob: float = 0.95,
    *,
    fixed: str | Sequence[str] = (),
    weights: CompositeWeights = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Each target's expected score over all levels of every facet, with an interval.

    It is adjusted for the raters and tasks that the target happened to get, and shrunk to the mean. Where
    scores have a lowest or a highest value, the interval stays within the scale, and narrows towards its ends.

    Parameters
    ----------
    prob : float
    fixed : sequence of str
        Facets whose levels in the study are the whole universe. The score is then the mean over just those.
    weights : mapping or str, optional
        The composite of a multivariate study, as for `dstudy`. Every variable's scores inform it.
    seed : int, optional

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
    table, found = _normal(fit, prob, fixed, weights, seed)
    if found.bounded:
        table = table.assign(**found.within_bounds(prob).set_axis(table.index))
    sem = float(point(fit.dstudy(fixed=fixed, weights=weights)["absolute_sem"]))
    return table.assign(conditional_sem=sem * found.relative_sem(table["mean"]))


def conditional_sem(
    fit: "GStudyFit", scores: Any = None, *, fixed: str | Sequence[str] = (), weights: CompositeWeights = None
) -> xr.DataArray:
    """Draws of the absolute SEM of the scores as collected, at some values along ``universe_score``.

    Its square averages to that of the overall one. On a scale with no ends it is the same everywhere.

    Parameters
    ----------
    scores : float or list of float, optional
        By default, eleven from the lowest score to the highest.
    fixed, weights
        As for `universe_scores`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seed=1, progress=False)
    >>> fit.conditional_sem([2, 5]).sizes["universe_score"]
    2
    """
    sem = fit.dstudy(fixed=fixed, weights=weights)["absolute_sem"]
    return normal_estimates(fit, fixed, weights).conditional_sem(sem, scores, "universe_score")


def normal_estimates(fit: "GStudyFit", fixed: str | Sequence[str], weights: CompositeWeights) -> TrueScores:
    return _normal(fit, 0.95, fixed, weights, None)[1]


def _normal(
    fit: "GStudyFit", prob: float, fixed: str | Sequence[str], weights: CompositeWeights, seed: int | None
) -> tuple[pd.DataFrame, TrueScores]:
    """What the normal model says of each target."""
    held = fixed_facets(fit.design.written, fit.target, fixed, fit.design.single_facets)
    return _universe_scores(fit, prob, held, tuple(study_of(fit).vector(weights)), seed)


@remembered
def _universe_scores(
    fit: "GStudyFit", prob: float, fixed: Effect, composite: tuple[float, ...], seed: int | None
) -> tuple[pd.DataFrame, TrueScores]:
    allocation, measured, vector = _allocation(fit), fit.design.measured(fit.target), np.array(composite)
    weights = universe_weights(allocation, measured, fixed, vector)
    table = _table(fit, _draws(fit, weights, seed, vector), measured, prob, vector)
    components = fit.components(dict(zip(fit.variables, composite, strict=False)) or None)
    error = float(point(components[..., [term not in weights for term in fit.design.terms]].sum("effect")))
    parts = [
        Bounds.of(weight * part.scores)
        for weight, part in zip(vector, allocation.parts, strict=True)
        if weight
    ]
    return table, TrueScores(
        table["mean"].to_numpy(), table["sd"].to_numpy() ** 2, Bounds.of_total(parts), error
    )


def severity(
    fit: "GStudyFit", facet: str = "rater", prob: float = 0.95, *, seed: int | None = None
) -> pd.DataFrame:
    """How far below the average rater of the study each rater scores, in the scores' units.

    Positive is severe, and negative is lenient. For tasks or items it is their difficulty. A multivariate study
    has a row for each level and variable.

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
    allocation, draws = _allocation(fit), _own_draws(fit, term, seed)
    variables = allocation.slots()[allocation.first_rows(term | allocation.by)]
    for own in (variables == k for k in range(len(allocation.variables))):
        draws[..., own] = draws[..., own].mean("level") - draws[..., own]
    return _table(fit, draws, term | allocation.by, prob).iloc[np.argsort(variables, kind="stable")]


def rated_facets(fit: "GStudyFit") -> list[str]:
    """The facets that `severity` takes: those that are not the target, nor nested in it."""
    measured = fit.design.measured(fit.target)
    return [facet for facet in fit.design.facets if not fit.design.closure([facet]) & measured]


def _own_draws(fit: "GStudyFit", term: Effect, seed: int | None) -> xr.DataArray:
    """Of one effect, at each level and variable that has a score."""
    allocation = _allocation(fit)
    slots = allocation.slots(term)[allocation.first_rows(term | allocation.by)]
    return _draws(fit, {term: indicators(slots, allocation.levels(term) * len(allocation.variables))}, seed)


def _draws(
    fit: "GStudyFit", weights: Mapping[Effect, Any], seed: int | None, of_means: np.ndarray | None = None
) -> xr.DataArray:
    """Of weighted sums of effects, and of the means if they have weights too."""
    allocation, name = _allocation(fit), "covariance" if fit.variables else "variance"
    kept = thin(fit.posterior[[name, "mean"]], COMPONENT_DRAWS).transpose(*SAMPLE_DIMS, ...)
    count = len(allocation.variables)
    means = kept["mean"].to_numpy().reshape(-1, count)
    components = kept[name].to_numpy().reshape(len(means), -1, count, count)
    pairs = int(np.clip(SCORES_AT_ONCE // len(allocation.scores), 2, MOST_PAIRS))
    draws = draw_effects(allocation, fit.target, weights, components, means, pairs, generator(fit, seed))
    if of_means is not None:
        draws += (means @ of_means)[:, None, None]
    return xr.DataArray(draws.reshape(kept.sizes["chain"], -1, draws.shape[-1]), dims=[*SAMPLE_DIMS, "level"])


def _table(
    fit: "GStudyFit", draws: xr.DataArray, term: Effect, prob: float, composite: np.ndarray | None = None
) -> pd.DataFrame:
    """The observed `composite` is blank for a level that lacks one of its variables."""
    allocation, starts = _allocation(fit), range(0, draws.sizes["level"], LEVELS_AT_ONCE)
    table = pd.concat([summarize(draws.isel(level=slice(k, k + LEVELS_AT_ONCE)), prob) for k in starts])
    scores = pd.Series(allocation.scores).groupby([allocation.codes(term), allocation.slots()])
    counts, means = scores.size().unstack(fill_value=0).to_numpy(), scores.mean().unstack().to_numpy()
    used = slice(None) if composite is None else composite != 0
    table.insert(0, "n", counts[:, used].sum(axis=1))
    table.insert(
        1, "observed", np.nansum(means, axis=1) if composite is None else means[:, used] @ composite[used]
    )
    return table.set_axis(allocation.labels(term))
