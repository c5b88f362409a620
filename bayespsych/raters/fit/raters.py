"""What a fit says about each rater, and about the levels of any other facet."""

from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from bayespsych.data.grouping import ordered_labels
from bayespsych.draws import summarize
from bayespsych.errors import require_known
from bayespsych.methods import remembered
from bayespsych.raters.design import rank_names
from bayespsych.raters.fit.parts import group_of, levels_of, point_values, sheets_of
from bayespsych.raters.residuals import RaterChecks, check_raters

if TYPE_CHECKING:
    from bayespsych.raters.fit.facets import FacetsFit

MAIN = ["infit", "outfit", "spread", "flag"]


def level_names(fit: "FacetsFit", facet: str | None, names: bool = True) -> pd.Series:
    """A facet's names in the posterior: by label in the labels' order, or without `names` by themselves."""
    require_known(facet := facet or fit.options.rater, fit.options.facets, "facet")
    if not names:
        return pd.Index(rank_names(facet, fit.setup.levels[facet]), name=facet).to_series()
    own = levels_of(fit).loc[facet]
    return own[ordered_labels(own.index.to_series())].rename_axis(facet)


def effects(fit: "FacetsFit", facet: str | None = None, *, names: bool = True) -> xr.DataArray:
    """Draws of each level's severity along ``level``, under its own label. The default facet is the raters.

    With ``names=False``, here and in the other methods that take it, ranks stand in for the labels.
    """
    own = level_names(fit, facet, names)
    return fit.posterior["severity"].sel(level=own.tolist()).assign_coords(level=own.index.tolist())


def severity(
    fit: "FacetsFit", facet: str | None = None, prob: float = 0.95, *, names: bool = True
) -> pd.DataFrame:
    """How much lower each rater scores than the average one, in logits. For tasks it is their difficulty.

    Returns
    -------
    DataFrame
        By level: ``n`` scores, their ``observed`` mean and its ``rank``, by which the posterior knows the level,
        and ``mean, sd, median, lower, upper``. High is severe. Raters also have the ``infit``, ``outfit``,
        ``spread`` and ``flag`` of `rater_fit`. A fit saved without people has only the estimates, by rank
        (``names=False``).

    Examples
    --------
    >>> fit = bp.fit_facets(bp.simulate.ratings(50, 3, seed=1), draws=200, seed=1, progress=False)
    >>> fit.severity("rater").index.tolist()
    ['r1', 'r2', 'r3']
    """
    own, estimates = level_names(fit, facet, names), summarize(effects(fit, facet, names=names), prob)
    if not fit.record.people:
        return estimates.set_axis(own.index)
    ranks = level_names(fit, facet)
    given = fit.data.scores.groupby(fit.data.facets[own.index.name].map(ranks).to_numpy())
    table = given.agg(n="size", observed="mean").loc[own].set_axis(own.index)
    table["rank"] = level_names(fit, facet, False).index.get_indexer(pd.Index(own)) + 1
    table = table.join(estimates)
    return table.join(rater_fit(fit, names=names)[MAIN]) if own.index.name == fit.options.rater else table


@remembered
def _checks(fit: "FacetsFit") -> RaterChecks:
    sheets, groups = sheets_of(fit), fit.populations.point()
    found = check_raters(sheets, point_values(fit), groups, group_of(fit, fit.data))
    return RaterChecks(*(table.set_axis(level_names(fit, None, False).index) for table in found))


def rater_fit(fit: "FacetsFit", *, names: bool = True) -> pd.DataFrame:
    """How each rater's scores fit, and who deserves a look. Each statistic is about 1 for a sound rater.

    Returns
    -------
    DataFrame
        By rater: ``n`` scores; their ``infit`` and ``outfit``; ``disagreement``, the mean square of the rater's
        totals about what the other raters' predict, and ``discrimination``, their slope on that prediction (both
        NaN without another rater); ``spread``, the SD of the scores over the SD expected, which is low for
        central tendency; and a ``flag``, which is blank, or "central", "erratic", "extreme", "uniform" (too
        alike within a person) or "constant". Severity raises no flag, since scores allow for it.

    Examples
    --------
    >>> fit = bp.fit_facets(bp.simulate.ratings(50, 3, seed=1), seed=1, progress=False)
    >>> fit.rater_fit().columns.tolist()
    ['n', 'infit', 'outfit', 'disagreement', 'discrimination', 'spread', 'flag']
    """
    own = level_names(fit, None, names)
    return _checks(fit).table.loc[own].set_axis(own.index)


def category_use(fit: "FacetsFit", *, names: bool = True) -> pd.DataFrame:
    """By rater and score: its ``observed`` share, and that ``expected`` at their severity on the same people."""
    own, found = level_names(fit, None, names), _checks(fit)
    shares = {"observed": found.observed, "expected": found.expected}
    return pd.DataFrame({name: table.loc[own].set_axis(own.index).stack() for name, table in shares.items()})
