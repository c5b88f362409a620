"""The many-facet Rasch model: from ratings to raters' severities and people's fair scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.ratings import Ratings, RatingsSource
from bayespsych.draws import summarize
from bayespsych.fits.base import Fit, crosscheck_table, fitted
from bayespsych.irt.fit import gaps
from bayespsych.irt.fit.summaries import population_note
from bayespsych.irt.population import Population
from bayespsych.methods import Plot, remembered
from bayespsych.raters.design import CRITERION
from bayespsych.raters.fit import parts, raters, scores
from bayespsych.raters.options import MODELS, FacetsOptions, FacetsSetup

SUMMARY = ("b", "tau", "severity_sd", "halo_sd", "group_mean", "group_sd", "skewness")


@dataclass(frozen=True, repr=False, eq=False)
class FacetsFit(Fit):
    """Draws of the criteria, the raters and the population, in logits.

    ``posterior`` holds ``b`` by criterion, ``tau`` and ``threshold`` by step, ``severity`` by level, ``severity_sd``
    by facet, any ``halo_sd``, and ``group_mean`` and ``group_sd`` by group. It names no rater: a level goes by its
    rank, from the lowest mean score, and `effects` gives the same draws by name.
    """

    data: Ratings
    options: FacetsOptions
    setup: FacetsSetup

    construct = "facets"

    @property
    def populations(self) -> Population:
        """Draws of each group's distribution of theta."""
        return Population.of_groups(self.posterior)

    @property
    def groups(self) -> list[str]:
        """The groups' names."""
        return list(self.setup.groups)

    @property
    def title(self) -> str:
        sizes = {"person": sum(self.setup.groups.values()), **self.setup.levels}
        sizes |= {self.options.item: len(self.setup.layout.items)} if self.options.item else {}
        halo = " with halo" * ("halo_sd" in self.posterior)
        return f"Many-facet {self.options.model} model{halo} ({', '.join(f'{k}: {n:,}' for k, n in sizes.items())})"

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The criteria, their steps, the SDs of severity and of halo, and the groups. See `severity` for the raters."""
        table = summarize(self.posterior[[name for name in SUMMARY if name in self.posterior]], prob)
        return table[table["sd"] > 1e-12].rename_axis("quantity")

    def crosscheck(self, prob: float = 0.95) -> pd.DataFrame:
        """Marginal maximum likelihood, with fixed raters and normal groups, beside the posterior."""
        classical = summarize(_maximum_likelihood(self))["median"]
        table = pd.concat([self.summary(prob), summarize(self.posterior[["severity"]], prob)])
        return crosscheck_table(classical[table.index.intersection(classical.index, sort=False)], table)

    def notes(self) -> list[str]:
        where = f" in the reference group {self.setup.reference!r}" * (len(self.setup.groups) > 1)
        rater = [f"The raters are the facet {self.options.rater!r}."] * (len(self.options.facets) > 1)
        origin = f"Theta has mean 0{where}, and so have the levels of each facet."
        return [origin, population_note(self), *rater, *self.setup.notes]  # type: ignore[arg-type]

    def _as_modelled(self, posterior: xr.Dataset) -> tuple[xr.Dataset, dict[str, Any]]:
        return posterior, {"population": "normal" if self.populations.normal else "learned"}

    effects = raters.effects
    severity = raters.severity
    rater_fit = raters.rater_fit
    category_use = raters.category_use
    scores = scores.scores
    gap = gaps.gap
    percent_above = gaps.percent_above
    pliability = gaps.pliability

    plot_map = Plot("raters.plots:facet_map")
    plot_severity = Plot("raters.plots:severity")
    plot_rater_fit = Plot("raters.plots:rater_fit")
    plot_category_use = Plot("raters.plots:category_use")
    plot_scores = Plot("raters.plots:fair_scores")
    plot_populations = Plot("irt.plots.groups:populations")
    plot_items = Plot("irt.plots.curves:item_curves", of=parts.criteria_bank)


@remembered
def _maximum_likelihood(fit: FacetsFit) -> xr.Dataset:
    from bayespsych.raters.classical.facets import maximise

    sheets, layout, groups = parts.sheets_of(fit), fit.setup.layout, fit.populations.point()
    table = pd.DataFrame({"person": sheets.person, "criterion": sheets.criterion, "code": sheets.code})
    count, first = len(fit.groups), fit.groups.index(fit.setup.reference)
    theta = np.arange(*groups.span(6), sheets.spacing(parts.point_values(fit), groups.narrowest()))
    shared, group = fit.options.model == MODELS[0], (parts.group_of(fit, fit.data) - first) % count
    found = maximise(
        table.join(pd.DataFrame(sheets.level)),
        layout.n_categories,
        shared,
        "halo_sd" in fit.posterior,
        group,
        theta,
    )
    b = np.nanmean(found.threshold, axis=1)
    tau = (found.threshold - b[:, None])[: 1 if shared else None]
    values = {"b": b, "tau": tau[~np.isnan(tau)], "severity": found.severity, "halo_sd": found.halo_sd}
    values |= {"group_mean": np.roll(found.mean, first), "group_sd": np.roll(found.sd, first)}
    one = fit.posterior.isel(chain=0, draw=0, drop=True)
    return xr.Dataset({name: one[name].copy(data=x) for name, x in values.items() if name in one})


def fit_facets(
    source: RatingsSource,
    person: str = "person",
    item: str | None = CRITERION,
    facets: str | Sequence[str] = ("rater",),
    score: str | Sequence[str] = "score",
    model: str = "rating-scale",
    halo: bool = True,
    *,
    rater: str | None = None,
    group: str | None = None,
    reference: str | None = None,
    population: str = "auto",
    priors: Mapping[str, Any] | None = None,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool = True,
    **more: Any,
) -> FacetsFit:
    """Put people, raters and criteria on one scale: ``log(P(k) / P(k - 1)) = theta + halo - b - severity - tau_k``.

    Parameters
    ----------
    source : path or DataFrame
        Whole-numbered scores, for any pattern of who rated whom.
    person, item : str
        The columns of people and of criteria. A single holistic score needs no `item`.
    facets : list of str
        The columns of raters and of any further facets, such as tasks. Each facet's levels are pooled.
    score : str or list of str
        The column of scores; or, by name or pattern, a column for each rater or each criterion.
    model : {"rating-scale", "partial-credit"}
        Whether the criteria share their steps, or each has its own.
    halo : bool
        Whether all that one rater gives one person shares an effect. Without it, precision is overstated. It needs
        double scoring and several scores from a rater, and is otherwise off, with a note.
    rater : str, optional
        Which facet is the raters: by default "rater", or else the first.
    group, reference : str, optional
        A column of groups, each with its own mean and SD; and the group whose mean is 0, by default the first.
    population : {"auto", "normal", "learned"}
        The shape of theta's distribution, as in `bayespsych.fit_irt`.
    priors : mapping, optional
        Priors by name, such as ``{"halo_sd": "HalfNormal(0.5)"}``. ``fit.priors`` lists the names.
    seed, draws, chains, progress, **more
        As in `bayespsych.sample`; and ``missing``, ``categories``, ``trust``, ``survey=False`` and the
        file's layout.

    Examples
    --------
    >>> fit = bp.fit_facets(bp.simulate.ratings(50, 4, seed=1), facets=["rater"], seed=1, progress=False)
    >>> fit.title
    'Many-facet rating-scale model with halo (person: 50, rater: 4, criterion: 4)'
    """
    from bayespsych.raters.model.factory import facets as factory

    sampler = {
        name: more.pop(name) for name in ("tune", "target_accept", "cores", "stand_in") if name in more
    }
    chosen: dict[str, Any] = {
        "rater": rater,
        "group": group,
        "reference": reference,
        "population": population,
    }
    built = factory(source, person, item, facets, score, model, halo, **chosen, priors=priors, **more)
    return fitted(FacetsFit, built, seed=seed, draws=draws, chains=chains, progress=progress, **sampler)
