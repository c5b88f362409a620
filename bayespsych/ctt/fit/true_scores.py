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
from bayespsych.draws import point, tails, thin
from bayespsych.fits.bounds import Bounds, TrueScores
from bayespsych.methods import remembered

if TYPE_CHECKING:
    from bayespsych.ctt.fit.one_scale import CTTFit

DRAWS = 400


def true_scores(fit: "CTTFit", prob: float = 0.95) -> pd.DataFrame:
    """Each person's true total over all the modelled items, shrunk toward the mean.

    Where the items have a lowest or a highest score, the interval stays within the scale, and narrows
    towards its ends.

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
    scores, found = likelihoods.modelled(fit, "a true score").scores.to_numpy(), estimates(fit)
    if found.bounded:
        table = found.within_bounds(prob).drop(columns="median").rename(columns={"mean": "true_score"})
    else:
        table = pd.DataFrame({"true_score": found.mean, "sd": np.sqrt(found.variance)})
        table[["lower", "upper"]] = found.mean[:, None] + np.outer(table["sd"], ndtri(tails(prob)))
    table["conditional_sem"] = float(point(fit.reliability()["sem"])) * found.relative_sem(
        table["true_score"]
    )
    observed = pd.DataFrame({"answered": (~np.isnan(scores)).sum(axis=1), "total": scores.sum(axis=1)})
    table = observed.join(table.set_axis(posterior.answers(fit).rows))
    return table.assign(**{"misfit": True} if fit.misfit else {}).set_axis(fit.data.people)


def conditional_sem(fit: "CTTFit", scores: Any = None) -> xr.DataArray:
    """Draws of the total's standard error of measurement at some true totals, along ``true_score``.

    Its square averages to that of the overall ``sem``. On a scale with no ends it is the same everywhere.

    Parameters
    ----------
    scores : float or list of float, optional
        By default, eleven from the lowest total to the highest.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_ctt(bp.datasets.load("lsat7"), seed=1, progress=False)
    >>> float(fit.conditional_sem(5).max())
    0.0
    """
    return estimates(fit).conditional_sem(fit.reliability()["sem"], scores, "true_score")


@remembered
def estimates(fit: "CTTFit") -> TrueScores:
    """The factor model's true totals of the people who answered anything."""
    scores = likelihoods.modelled(fit, "a true score").scores.to_numpy()[posterior.answers(fit).rows]
    factors = Factors.of(thin(posterior.factors(fit), DRAWS))
    mean, sd = factors.estimates(scores, factors.loading.sum(axis=2), factors.mean.sum(axis=1))
    items = [Bounds.of(column) for column in scores.T]
    # A rating whose end nobody chose has the ends of the items like it.
    seen = Counter((item.low, item.high) for item in items if item.floor and item.ceiling)
    for k, item in enumerate(items):
        if item.floor and item.ceiling:
            items[k] = Bounds(*shared_range((item.low, item.high), seen), item.step, True, True)
    error = float(point(fit.reliability()["sem"])) ** 2
    return TrueScores(mean, sd**2, Bounds.of_total(items), error, posterior.answers(fit).weights)
