"""Each person's true total, and the error of measurement along the scale."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayespsych.ctt.factor import Factors
from bayespsych.ctt.fit import likelihoods, posterior
from bayespsych.data.ranges import shared_range
from bayespsych.data.weighting import of_survey
from bayespsych.draws import SAMPLE_DIMS, point, tails, thin
from bayespsych.engine.matrices import cholesky
from bayespsych.errors import ModelError, listing
from bayespsych.fits.bounds import Bounds, TrueScores
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.ctt.fit.one_scale import CTTFit

DRAWS = 400
# Chosen by simulation: with no more people than this, ratings that the model weighs do no better than their sum.
FEW_PEOPLE = 30


def true_scores(fit: "CTTFit", prob: float = 0.95, *, trait: str | None = None) -> pd.DataFrame:
    """Each person's true total over all the modelled items, or over one `trait`'s, shrunk toward the mean.

    Where the items have a lowest or a highest score, the interval stays within the scale, and narrows
    towards its ends. A subscale's true total draws on the answers to the other subscales too.

    Returns
    -------
    DataFrame
        By person: the items ``answered``, the observed ``total`` (NaN unless all were answered), the
        ``true_score``, its ``sd``, ``lower`` and ``upper``, and the ``conditional_sem`` of a full total at
        that true score. Someone with no answers gets NaN. If `check` rejects the model, a column
        ``misfit`` says so.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False)
    >>> bool(fit.true_scores()["upper"].max() <= 5)
    True
    """
    scores = likelihoods.modelled(fit, "a true score").scores.to_numpy()[:, posterior.items_of(fit, trait)]
    found = estimates(fit, trait)
    if found.bounded:
        table = found.within_bounds(prob).drop(columns="median").rename(columns={"mean": "true_score"})
    else:
        table = pd.DataFrame({"true_score": found.mean, "sd": np.sqrt(found.variance)})
        table[["lower", "upper"]] = found.mean[:, None] + np.outer(table["sd"], ndtri(tails(prob)))
    table["conditional_sem"] = float(point(fit.reliability(trait)["sem"])) * found.relative_sem(
        table["true_score"]
    )
    observed = pd.DataFrame({"answered": (~np.isnan(scores)).sum(axis=1), "total": scores.sum(axis=1)})
    table = observed.join(table.set_axis(posterior.answers(fit).rows))
    return _marked(fit, table.set_axis(fit.data.people))


def scores(fit: "CTTFit", *, trait: str | None = None, prob: float = 0.95) -> pd.DataFrame:
    """Each person's standing on a trait, in its standard deviations, from all their answers.

    Parameters
    ----------
    trait : str, optional
        By default the general trait, or the only one. In a bifactor model a named trait is what is left of its
        subscale beyond the general one; `true_scores` gives the subscale itself.
    prob : float

    Returns
    -------
    DataFrame
        By person: ``theta``, ``sd``, ``lower``, ``upper``, the number of the trait's items ``answered``, and the
        ``reason`` why a score is NaN. If `check` rejects the model, a column ``misfit`` says so.

    Examples
    --------
    >>> data = bp.simulate.subscales(200, {"A": [0.7] * 3, "B": [0.6] * 3}, 0.4, seed=1)
    >>> fit = bp.fit_ctt(data, traits={"A": "A*", "B": "B*"}, seed=1, progress=False)
    >>> fit.scores(trait="B").shape
    (200, 6)
    """
    own, given = posterior.items_of(fit, trait), likelihoods.modelled(fit, "a score").scores.to_numpy()
    if trait is None and "correlation" in fit.posterior:
        names = listing(fit.options.traits or ())
        raise ModelError(f"These traits have no general one. Choose one of {names} with trait=.")
    theta, variance = _people(fit)["trait", None if own.all() else trait]
    sd, rows = np.sqrt(variance), posterior.answers(fit).rows
    table = pd.DataFrame({"theta": theta, "sd": sd}, rows)
    table[["lower", "upper"]] = theta[:, None] + np.outer(sd, ndtri(tails(prob)))
    table = table.reindex(range(len(given))).set_axis(fit.data.people)
    table["answered"] = (~np.isnan(given[:, own])).sum(axis=1)
    table["reason"] = np.where(table["theta"].isna(), "no responses", "")
    return _marked(fit, table)


def _marked(fit: "CTTFit", table: pd.DataFrame) -> pd.DataFrame:
    return of_survey(table.assign(**{"misfit": True} if fit.misfit else {}), fit.data)


def conditional_sem(fit: "CTTFit", scores: Any = None, *, trait: str | None = None) -> xr.DataArray:
    """Draws of the total's standard error of measurement at some true totals, along ``true_score``.

    Its square averages to that of the overall ``sem``. On a scale with no ends it is the same everywhere.

    Parameters
    ----------
    scores : float or list of float, optional
        By default, eleven from the lowest total to the highest.
    trait : str, optional
        A subscale, in place of the whole total.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False)
    >>> float(fit.conditional_sem(5).max())
    0.0
    """
    return estimates(fit, trait).conditional_sem(fit.reliability(trait)["sem"], scores, "true_score")


def estimates(fit: "CTTFit", trait: str | None = None) -> TrueScores:
    """The factor model's true totals of the people who answered anything."""
    posterior.items_of(fit, trait)
    return _estimates(fit, trait)


@remembered
def _people(fit: "CTTFit") -> dict[tuple[str, str | None], tuple[np.ndarray, np.ndarray]]:
    """People's means and variances of each "total" and each "trait", all in one pass. None is that of all items."""
    scores = likelihoods.modelled(fit, "a true score").scores.to_numpy()[posterior.answers(fit).rows]
    draws = thin(posterior.factors(fit), DRAWS)
    factors, m, names = Factors.of(draws), draws.sizes["factor"], [None, *(fit.options.traits or ())]
    totals, traits = np.array([posterior.items_of(fit, name) for name in names]), np.eye(m)
    if "correlation" in fit.posterior:
        correlation = thin(fit.posterior["correlation"], DRAWS).transpose(*SAMPLE_DIMS, ...).to_numpy()
        traits = cholesky(np, np.concatenate(correlation), m).mT
    weights = np.hstack([totals @ factors.loading.mT, np.broadcast_to(traits, (len(factors.mean), m, m))])
    found = factors.estimates(scores, weights, np.pad(factors.mean @ totals.T, [(0, 0), (0, m)]))
    keys = [("total", name) for name in names] + [("trait", name) for name in names[-m:]]
    return dict(zip(keys, zip(*found, strict=True), strict=True))


@remembered
def _estimates(fit: "CTTFit", trait: str | None) -> TrueScores:
    own = posterior.items_of(fit, trait)
    mean, variance = _people(fit)["total", None if own.all() else trait]
    scores = likelihoods.modelled(fit).scores.to_numpy()[posterior.answers(fit).rows]
    items = [Bounds.of(column) for column in scores.T[own]]
    # A rating whose end nobody chose has the ends of the items like it.
    seen = Counter((item.low, item.high) for item in items if item.floor and item.ceiling)
    for k, item in enumerate(items):
        if item.floor and item.ceiling:
            items[k] = Bounds(*shared_range((item.low, item.high), seen), item.step, True, True)
    bounds = Bounds.of_total(items)
    if bounds.floor or bounds.ceiling:
        # A normal model is too sure of which skewed items are the best, so allow that the plain sum is right.
        plain, uncertain = Factors.of(thin(posterior.factors(fit), DRAWS)).from_sums(scores, own)
        excess = (uncertain - variance).clip(0) + (plain - mean) ** 2
        variance = variance + min(FEW_PEOPLE / len(scores), 1) * excess
    error = float(point(fit.reliability(trait)["sem"])) ** 2
    return TrueScores(mean, variance, bounds, error, posterior.answers(fit).weights)
