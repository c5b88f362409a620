"""Item response theory: from responses to a calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter, methodcaller
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.errors import ModelError
from bayespsych.fits.base import Comparer, Fit, fitted, people_of
from bayespsych.irt import ItemBank, Layout
from bayespsych.irt.choice import ModelChoice
from bayespsych.irt.encoding import encode
from bayespsych.irt.fit import (
    checks,
    dif,
    dif_models,
    gaps,
    in_use,
    item_effects,
    likelihoods,
    scale,
    scores,
    short_form,
    small_groups,
    summaries,
)
from bayespsych.irt.fit import groups as by_group
from bayespsych.irt.options import IRTOptions, IRTSetup
from bayespsych.irt.population import Population
from bayespsych.irt.population_model import group_coefficients
from bayespsych.irt.reporting.rule import Scale
from bayespsych.irt.versions import Versions
from bayespsych.methods import Plot


@dataclass(frozen=True, repr=False, eq=False)
class IRTFit(Fit):
    """A calibration: draws of the items and the population, and all that follows from them.

    ``posterior`` holds ``a``, ``b``, ``c`` and ``d`` by item, ``threshold`` by step, and ``group_mean`` and
    ``group_sd`` by group, with D = 1 and ``d = -a * b``. Make one with `fit_irt`, or with `from_draws`.
    """

    data: Responses
    options: IRTOptions
    setup: IRTSetup
    scale_rule: Scale | None = None

    construct = "irt"
    comparer = Comparer(
        likelihoods.log_likelihoods,
        likelihoods.maximum_likelihood,
        likelihoods.nested_in,
        likelihoods.by_option,
    )

    @classmethod
    def kind_for(cls, options: IRTOptions) -> Any:
        return resolve_name("bayespsych.irt.fit.traits:TraitsFit") if options.traits else cls

    @property
    def posterior(self) -> xr.Dataset:
        """The draws, with dims ``chain`` and ``draw``, and each step's item and number."""
        return self.idata["posterior"].to_dataset().assign_coords(self.layout.step_coords)

    @property
    def layout(self) -> Layout:
        """Each item's family and points."""
        return self.setup.choice.layout

    @property
    def groups(self) -> list[str]:
        """The names of the groups, or "all"."""
        return list(self.posterior.get_index("group"))

    @property
    def populations(self) -> Population:
        """Draws of each group's distribution of theta."""
        return Population.of_groups(self.posterior)

    @property
    def versions(self) -> Versions:
        """Which groups saw which items, in a link or a model of DIF."""
        if self.setup.versions is None:
            raise ModelError(
                "This fit has one version of each item. A link has more, and so has fit.dif_fit."
            )
        return self.setup.versions

    @cached_property
    def codes(self) -> np.ndarray:
        """The fitted responses as category numbers ``(person, item)``, with -1 where missing."""
        return encode(people_of(self, "this").select(items=self.layout.items), self.layout)

    @cached_property
    def bank(self) -> ItemBank:
        """The items with their draws, and any reporting scale. Its population is all the groups together."""
        sizes = xr.DataArray(list(self.setup.counts.weights or self.setup.counts.groups), dims="group")
        # The bank says what is unscored, and not its coding, which a later year takes over for its anchors.
        coding = replace(self.data.coding.select(self.layout.items), unscored={})
        known: dict[str, Any] = {"coding": coding, "labels": self.data.labels}
        known |= {"unscored": self.data.unscored, "scale": self.scale_rule, "resting": self._resting}
        return ItemBank.from_parameters(
            self.layout, self.posterior, self.populations.pooled(sizes / sizes.sum()), **known
        )

    @property
    def _resting(self) -> ItemBank | None:
        """The items of a stored bank that these people did not take, which `bank` keeps for later years."""
        return None

    def _as_modelled(self, posterior: xr.Dataset) -> tuple[xr.Dataset, dict[str, Any]]:
        # Format 1 has no drift of slopes, and one set of coefficients for all groups.
        if "drift" in posterior and "slope_drift" not in posterior:
            posterior = posterior.assign(slope_drift=0 * posterior["drift"], pivot=0 * posterior["a"])
        if "beta" in posterior:
            posterior = posterior.assign(group_beta=group_coefficients(posterior))
        return posterior, {"marginal": True, "population": "learned" if "shape" in posterior else "normal"}

    @property
    def title(self) -> str:
        return summaries.title(self)

    def notes(self) -> list[str]:
        return [
            self.setup.identification,
            summaries.population_note(self),
            *[summaries.weighting_note(self)] * ("survey" in self.record.data),
            *summaries.covariate_notes(self),
            *item_effects.notes(self),
            *summaries.item_notes(self),
        ]

    def score_table(self, *, prob: float = 0.95, draws: int | None = None) -> pd.DataFrame:
        """The EAP of each sum score, over the item draws; see `ItemBank.score_table`."""
        return self.bank.score_table(prob=prob, draws=draws)

    def information(self, theta: Any = None) -> xr.DataArray:
        """Draws of test information along ``theta``. Each item's is ``fit.bank.information(theta)``."""
        return self.bank.test_information(theta)

    def sem(self, theta: Any = None) -> xr.DataArray:
        """Draws of the conditional standard error of measurement along ``theta``."""
        return self.bank.sem(theta)

    def marginal_reliability(self) -> xr.DataArray:
        """Draws of the population's mean of ``I / (I + 1 / sd^2)``, I being test information."""
        return self.bank.marginal_reliability()

    def item_map(self, rp: float = 0.7) -> xr.DataArray:
        """Draws of the theta at which each ``step`` is passed with probability `rp`."""
        return self.bank.item_map(rp)

    summary = summaries.summary
    without_small_groups = small_groups.without_populations
    item_table = summaries.item_table
    unit_loading = summaries.unit_loading
    crosscheck = likelihoods.crosscheck
    person_priors = scores.person_priors
    plausible_values = scores.plausible_values
    scores = scores.scores
    check = checks.check
    prior_predictive = checks.prior_predictive
    prior_sensitivity = checks.prior_sensitivity
    trend = by_group.trend
    bank_for = by_group.bank_for
    by_version = property(by_group.by_version)
    dif_fit = cached_property(dif_models.dif_fit)
    dif = dif.dif
    gap = gaps.gap
    percent_above = gaps.percent_above
    pliability = gaps.pliability
    scoring_prior = scale.scoring_prior
    scale = scale.scale
    short_form = short_form.short_form
    reliable_change = in_use.reliable_change
    norms = in_use.norms
    predicted_difficulty = item_effects.predicted_difficulty

    plot_items = Plot("irt.plots.curves:item_curves", of=attrgetter("bank"))
    plot_information = Plot("irt.plots.curves:item_information", of=attrgetter("bank"))
    plot_test = Plot("irt.plots.curves:whole_test", of=attrgetter("bank"))
    plot_item_map = Plot("irt.plots.curves:item_map", of=attrgetter("bank"))
    plot_pattern = Plot("irt.plots.curves:pattern")
    plot_proportions = Plot("irt.plots.scores:proportions")
    plot_item_total = Plot("irt.plots.scores:item_total")
    plot_scores = Plot("irt.plots.scores:distributions")
    plot_score_comparison = Plot("irt.plots.scores:against_others")
    plot_item_fit = Plot("irt.plots.checks:item_fit", of=methodcaller("check"))
    plot_sum_scores = Plot("irt.plots.checks:sum_scores", of=methodcaller("check"))
    plot_item_rest = Plot("irt.plots.checks:item_rest", of=methodcaller("check"))
    plot_dependence = Plot("irt.plots.checks:dependence", of=methodcaller("check"))
    plot_person_fit = Plot("irt.plots.checks:person_fit", of=methodcaller("check"))
    plot_sensitivity = Plot("irt.plots.checks:sensitivity", of=methodcaller("prior_sensitivity"))
    plot_populations = Plot("irt.plots.groups:populations")
    plot_dif = Plot("irt.plots.dif:dif")
    plot_item_effects = Plot("irt.plots.item_effects:item_effects")
    plot_norms = Plot("plots.in_use:norms")
    plot_change = Plot("plots.in_use:change")


def fit_irt(
    data: Responses,
    model: ModelChoice = "2pl",
    *,
    traits: Mapping[str, Any] | None = None,
    structure: str = "correlated",
    guessing: str = "item",
    options: int | Mapping[str, int] | None = None,
    reference: str | None = None,
    population: str = "auto",
    marginal: bool = True,
    item_covariates: Any = None,
    item_residual: bool = True,
    priors: Mapping[str, Any] | None = None,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool = True,
    **sampler: Any,
) -> IRTFit:
    """Calibrate items.

    Parameters
    ----------
    data : Responses
        With a group, each group gets its own mean and SD; with covariates, theta is regressed on them.
        With a survey, the posterior is weighted and has the spread of its design.
    model : str, Family or mapping
        "rasch", "1pl", "2pl", "3pl", "pcm", "gpcm", "graded" or your own `bayespsych.irt.Family`, or one of
        them for each item. A right-or-wrong model gives items with more categories the matching
        partial-credit model.
    traits : mapping of name to items, optional
        Several traits, each with its items as ``items=`` takes them, such as ``{"A": "A*", "E": "E*"}``.
    structure : {"correlated", "bifactor", "testlet"}
        Whether each item measures its own trait, and the traits correlate; or a general trait too, with a slope
        on each; or a general trait plus each person's effect on the item's testlet. The fit is then a `TraitsFit`.
    guessing : {"item", "common"}
        Whether each 3PL item has its own c.
    options : int or mapping, optional
        The number of options of multiple-choice items, which centres the prior of c; 0 for short answer.
    reference : str, optional
        The group that sets the scale; the first by default.
    population : {"auto", "normal", "learned"}
        The shape of theta's distribution. "auto" learns it if the evidence for a shape is at least
        threefold, and otherwise keeps the normal, which is the textbook model.
    marginal : bool
        False samples one theta for each person, which is far slower.
    item_covariates : DataFrame or path, optional
        A table with the column ``item``. Difficulty is regressed on its other columns, whose effects are
        ``item_beta``. Text has an indicator for each level but the first, in sorted or categorical order.
    item_residual : bool
        Whether each item's difficulty may depart from that regression. False is the plain LLTM.
    priors : mapping, optional
        Priors by name, such as ``{"a": "LogNormal(0, 0.5)"}``. ``fit.priors`` lists the names.
    seed, draws, chains, progress, **sampler
        As in `bayespsych.sample`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> fit.posterior["a"].dims
    ('chain', 'draw', 'item')
    """
    from bayespsych.irt.model.factory import irt

    built = irt(
        data,
        model,
        traits=traits,
        structure=structure,
        guessing=guessing,
        options=options,
        reference=reference,
        population=population,
        marginal=marginal,
        item_covariates=item_covariates,
        item_residual=item_residual,
        priors=priors,
    )
    return fitted(IRTFit, built, seed=seed, draws=draws, chains=chains, progress=progress, **sampler)
