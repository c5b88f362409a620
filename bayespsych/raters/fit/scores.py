"""People's scores, and the fair score that each stands for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.ratings import Ratings, RatingsSource
from bayespsych.draws import SAMPLE_DIMS, tails
from bayespsych.errors import DataError
from bayespsych.fits.base import people_of
from bayespsych.irt import curves, posteriors
from bayespsych.irt.population import PersonPriors, Population, normalised
from bayespsych.methods import remembered
from bayespsych.raters import design
from bayespsych.raters.fit.parts import VALUES, criteria_bank, group_of, levels_of, point_values, sheets_of
from bayespsych.raters.sheets import Scoresheets

if TYPE_CHECKING:
    from bayespsych.raters.fit.facets import FacetsFit

# Rows times draws that are tabulated, and the most draws.
ROOM, MOST_DRAWS = 60_000, 200


def scores(
    fit: "FacetsFit",
    data: RatingsSource | None = None,
    *,
    prob: float = 0.95,
    conditional: bool = False,
    score: str | Sequence[str] | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Each person's theta and fair score, allowing for their raters, for halo, and for what is unknown of both.

    Parameters
    ----------
    data : path or DataFrame, optional
        Other people's ratings, by raters whom the fit knows.
    prob : float
        The probability inside the intervals.
    conditional : bool
        Whether each person's prior is their group's. By default everyone has one, so that equal ratings from the
        same raters get equal scores.
    score, **reading
        How to read `data`, as in `bayespsych.fit_facets`.

    Returns
    -------
    DataFrame
        By person: ``theta`` (the EAP, in logits), ``sd``, ``lower`` and ``upper``; the numbers of ``raters`` and
        of scores ``n``, and their ``observed`` mean; and ``fair_score`` with its interval, which is the mean over
        all criteria that raters of average severity would be expected to give.

    Examples
    --------
    >>> fit = bp.fit_facets(bp.simulate.ratings(50, 4, seed=1), seed=1, progress=False)
    >>> bool(fit.scores()["fair_score"].between(0, 3).all())
    True
    """
    if data is None:
        if score or reading:
            raise DataError(f"{next(iter(reading), 'score')}= says how to read data=, and there are none.")
        return _own(fit, prob, bool(conditional)).copy()
    levels, options = levels_of(fit).index, fit.options
    asked = options if conditional else replace(options, group=None)
    ratings = design.read_design(data, asked, score or options.score, **{"survey": False} | reading)
    if options.item and options.item not in ratings.facets:
        raise DataError(f"These ratings need the column {options.item!r}, as the fit's had.")
    return _scored(
        fit, ratings, Scoresheets.of(ratings, options, fit.setup.layout, levels), prob, conditional
    )


@remembered
def _own(fit: "FacetsFit", prob: float, conditional: bool) -> pd.DataFrame:
    return _scored(fit, people_of(fit, "scoring them"), sheets_of(fit), prob, conditional)


def fair_scores(fit: "FacetsFit", theta: Any) -> np.ndarray:
    """The mean score over the criteria at each `theta`, averaged over halo, from a rater of average severity."""
    values, layout, z = point_values(fit), fit.setup.layout, np.linspace(-5, 5, 41)
    parameters = {"a": np.ones(len(layout.items)), "intercept": -values["threshold"]}
    nodes = np.linspace(np.min(theta) - 1e-3, np.max(theta) + 1e-3, 500)
    expected = curves.expected_score(layout, parameters, nodes + values.get("halo_sd", 0.0) * z[:, None])
    return np.interp(theta, nodes, normalised(-(z**2) / 2) @ expected.mean(axis=1))


def _scored(
    fit: "FacetsFit", ratings: Ratings, sheets: Scoresheets, prob: float, conditional: bool
) -> pd.DataFrame:
    names = [name for name in (*VALUES, "b", "group_mean", "group_sd", "shape") if name in fit.posterior]
    # Spread evenly over the scale's origin, of which every score is unsure.
    order = fit.posterior["b"].mean("criterion").to_numpy().ravel().argsort()
    count = min(np.clip(ROOM // len(sheets.rows), posteriors.FEWEST_DRAWS, MOST_DRAWS), len(order))
    chosen = order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]
    draws = posteriors.balanced(fit.posterior[names], chosen, SAMPLE_DIMS)
    group = group_of(fit, ratings) if conditional else None
    found = _posteriors(fit, sheets, draws, group, prob)
    # A fair score does not depend on the origin, so its interval is taken with the criteria held still.
    moved = (origin := draws["b"].mean("criterion")) - origin.mean()
    still = draws.assign({name: draws[name] - moved for name in ("threshold", "group_mean")})
    fair = fair_scores(
        fit, np.column_stack([found.mean, _posteriors(fit, sheets, still, group, prob).quantiles])
    )
    n = np.bincount(sheets.person)
    columns = {
        "theta": found.mean,
        "sd": found.sd,
        **dict(zip(("lower", "upper"), found.quantiles.T, strict=True)),
        "raters": np.bincount(sheets.owner),
        "n": n,
        "observed": np.bincount(sheets.person, ratings.scores) / n,
        **dict(zip(("fair_score", "fair_score_lower", "fair_score_upper"), fair.T, strict=True)),
    }
    table = pd.DataFrame(columns, pd.Index(ratings.facets[fit.options.person].unique(), name="person"))
    table.attrs = {"method": "eap", "prob": prob, "conditional": conditional}
    return table


def _posteriors(
    fit: "FacetsFit", sheets: Scoresheets, draws: xr.Dataset, group: np.ndarray | None, prob: float
) -> posteriors.Posteriors:
    bank, groups = criteria_bank(fit, draws), Population.of_groups(draws)
    arrays, span = {name: draws[name].to_numpy() for name in VALUES if name in draws}, groups.point().span(8)
    tables = [sheets.table({n: x[k] for n, x in arrays.items()}, *span) for k in range(draws.sizes["draw"])]
    priors = (
        None
        if group is None
        else PersonPriors(groups.flat("group").map(lambda x: x.rename(group="cell")), group)
    )
    return posteriors.summarise_rows(
        bank,
        lambda theta: np.stack([table(theta) for table in tables]),
        sheets.given.__getitem__,
        sheets.given.shape[0],
        tails(prob),
        priors=priors,
    )
