"""Linking: groups who took different forms, on one scale."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, summarize, with_intervals
from bayespsych.errors import require_known
from bayespsych.fits.base import crosscheck_table, fitted, generator
from bayespsych.irt import ItemBank
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.fit.scale import with_scale
from bayespsych.irt.fit.summaries import headline
from bayespsych.irt.reporting.rule import ScoringPrior
from bayespsych.irt.versions import BANK
from bayespsych.linking import equating
from bayespsych.linking.fit import anchors, forms, separate
from bayespsych.linking.fit.forms import Form
from bayespsych.linking.joining import Anchors, Forms
from bayespsych.linking.options import LinkOptions
from bayespsych.methods import Plot, remembered

COMMON_DRIFT = "Drift that is common to all anchors cannot be told from a true change."
EQUATING: dict[str, Callable[[ItemBank, ItemBank], xr.DataArray]] = {
    "true-score": equating.true_score_equating,
    "observed-score": equating.observed_score_equating,
}


@dataclass(frozen=True, repr=False, eq=False)
class LinkFit(IRTFit):
    """A concurrent calibration: an `IRTFit` that also gives the trend and its sources of error.

    ``posterior`` adds ``drift`` and ``slope_drift`` by version, such as ``"q3 in 2013"``, their ``drift_scale``
    and ``slope_drift_scale``, and the ``pivot`` about which each item's slope changes. ``bank`` and
    ``scores()`` hold each anchor where it was before drifting, so equal answers get equal scores. `bank_for`,
    conditional scores, plausible values and checks take each group's own version.
    """

    options: LinkOptions

    construct = "link"

    @classmethod
    def kind_for(cls, options: Any) -> Any:
        return resolve_name("bayespsych.linking.fit.growth:GrowthFit") if options.same_people else cls

    @property
    def title(self) -> str:
        versions = self.versions
        anchors = f"{versions.is_anchor.sum():,} {'drifting' if self.options.drift else 'exact'} anchor"
        onto = ", onto a stored bank" if versions.banked else ""
        return f"{super().title}, with {anchors}{'s' * int(versions.is_anchor.sum() > 1)}{onto}"

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The trend, the populations and the scales of drift. The items are in `item_table`."""
        draws = headline(self)
        of_people = ("group_mean", "group_sd", "skewness", "beta", "group_beta", "icc")
        names = [name for name in of_people if name in draws]
        drift = self.posterior[
            [name for name in ("drift_scale", "slope_drift_scale") if name in self.posterior]
        ]
        return summarize(xr.Dataset({"trend": self.trend(), **draws[names], **drift}), prob).rename_axis(
            "quantity"
        )

    def notes(self) -> list[str]:
        found = [f"A trend is a group's mean less that of {self.versions.reference!r}. {COMMON_DRIFT}"]
        return [*found, *self.cautions(), *super().notes()]

    def trend(self, reference: str | None = None) -> xr.DataArray:
        if self.options.bank is None or reference not in (None, BANK):
            return super().trend(reference)
        means, stored = self.posterior["group_mean"], self.options.bank
        base = generator(self).normal(stored.anchors.mean, stored.error or 0.0, means.shape[:2])
        return (means - xr.DataArray(base, dims=SAMPLE_DIMS)).rename("trend")

    @property
    def _resting(self) -> ItemBank | None:
        # A name that anchors= left out now stands for a new item, and must not be scored as the old one.
        names = {item.removesuffix(f" ({group})") for item in self.layout.items for group in self.groups}
        return self.options.bank.without(names) if self.options.bank else None

    def bank_for(self, group: str) -> ItemBank:
        if self.options.bank is None or group != BANK:
            return super().bank_for(group)
        stored = np.array(self.layout.items)[self.versions.seen[0]].tolist()
        return self.bank.select(stored).replace(population=self.options.bank.anchors.population)

    def completed(self) -> Self:
        stored = self.options.bank
        return with_scale(self, stored.scale) if stored and stored.scale else self

    def scoring_prior(self) -> ScoringPrior:
        """The prior that a new scale freezes. Onto a stored bank it is the bank's, and not these people's."""
        if self.options.bank is None or (self.scale_rule and self.scale_rule.prior):
            return super().scoring_prior()
        return ScoringPrior.of(self.options.bank.whole.prior)

    def equate(self, new: Form = None, base: Form = None, method: str = "true-score") -> xr.DataArray:
        """Draws of the score on the base form that matches each ``sum_score`` on the new form.

        Parameters
        ----------
        new, base : str or list of str, optional
            A form is named by the group that took it, each anchor as that group saw it, or by a list of its
            items or of patterns. "bank" is a stored bank's whole form. The reference is the base by default,
            and of two groups the other is new. Unscored items are on no form.
        method : {"true-score", "observed-score"}
            Observed-score equating is for the new form's population.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_link(bp.simulate.linked_forms(500, seed=1).forms, seed=1, progress=False)
        >>> bp.summarize(fit.equate()).shape
        (21, 5)
        """
        require_known(method, EQUATING, "equating method")
        return _equated(self, method, *forms.named(self, new, base)).copy()

    def crosscheck(self, prob: float = 0.95) -> pd.DataFrame:
        """The populations beside those of maximum likelihood with exact anchors.

        That is a concurrent calibration or, onto a bank, a separate one with a Stocking-Lord link.
        """
        if not self.versions.banked:
            return super().crosscheck(prob)
        return crosscheck_table(separate.separate_ml(self), self.summary(prob))

    cautions = anchors.cautions
    error_budget = anchors.error_budget
    anchors = anchors.anchors
    separate_fits = cached_property(separate.separate_fits)
    compare_methods = separate.compare_methods

    plot_trend = Plot("linking.plots:trend")
    plot_error_budget = Plot("linking.plots:error_budget")
    plot_anchors = Plot("linking.plots:anchors")
    plot_delta = Plot("linking.plots:delta")
    plot_methods = Plot("linking.plots:methods")
    plot_equating = Plot("linking.plots:equating")


def equating_table(fit: LinkFit, new: Form, base: Form = None, prob: float = 0.95) -> pd.DataFrame:
    """Each method's equivalents of the new form's scores, with their intervals."""
    draws = {method.replace("-", "_"): fit.equate(new, base, method) for method in EQUATING}
    return with_intervals(draws, prob).rename(int)


@remembered
def _equated(fit: LinkFit, method: str, new: forms.Named, base: forms.Named) -> xr.DataArray:
    return EQUATING[method](*(forms.bank_of(fit, form).thin(1000) for form in (new, base)))


def fit_link(
    data: Forms,
    model: str | Mapping[str, str] = "2pl",
    *,
    reference: str | None = None,
    anchors: Anchors = None,
    drift: bool = True,
    same_people: bool | None = None,
    bank: ItemBank | None = None,
    guessing: str = "item",
    options: int | Mapping[str, int] | None = None,
    population: str = "auto",
    priors: Mapping[str, Any] | None = None,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool = True,
    **sampler: Any,
) -> LinkFit:
    """Put groups who took different forms on one scale, by concurrent calibration.

    Parameters
    ----------
    data : mapping of name to Responses, or Responses with a group
        A chain of common items must join every group to the others.
    model, guessing, options, population
        As in `fit_irt`.
    reference : str, optional
        The group that sets the scale; the first by default.
    anchors : "all" or list of str, optional
        The common items, by default every shared name. Another shared name becomes one item for each
        group, such as ``q1 (2012)``. Files whose names all coincide need this said.
    drift : bool
        Whether an anchor's difficulty and slope may differ between groups. A slope that items share, as in
        a Rasch model, stays. False is the textbook model, whose intervals leave out linking error.
    same_people : bool, optional
        True makes the groups waves of the same people, matched by ID, and the fit a `GrowthFit`. False takes them
        for separate samples. It must be given when most IDs of one file are in another.
    bank : ItemBank, optional
        Stored items, held at their point values, which set the scale in place of a reference group.
        The data may then be one group, which is called "new". The bank's reporting scale becomes the fit's.
    priors : mapping, optional
        Priors by name, such as ``{"drift_scale": "LogNormal(-2, 0.5)"}``. ``fit.priors`` lists the names.
    seed, draws, chains, progress, **sampler
        As in `bayespsych.sample`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_link(bp.simulate.linked_forms(500, seed=1).forms, "2pl", seed=1, progress=False)
    >>> fit.trend().dims
    ('chain', 'draw', 'group')
    """
    from bayespsych.linking.model import linking

    link: dict[str, Any] = {"reference": reference, "anchors": anchors, "drift": drift, "bank": bank}
    link["same_people"] = same_people
    built = linking(
        data, model, **link, guessing=guessing, options=options, population=population, priors=priors
    )
    return fitted(LinkFit, built, seed=seed, draws=draws, chains=chains, progress=progress, **sampler)
