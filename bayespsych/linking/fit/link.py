"""Linking: groups who took different forms, on one scale."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.data.grouping import group_positions
from bayespsych.draws import TOTAL_LOG_LIKELIHOOD, summarize
from bayespsych.errors import ModelError, listing, require_known
from bayespsych.fits.base import crosscheck_table
from bayespsych.fits.sensitivity import prior_sensitivity
from bayespsych.irt import ItemBank
from bayespsych.irt.fit.irt import IRTFit
from bayespsych.irt.versions import harder
from bayespsych.linking import equating
from bayespsych.linking.fit.separate import SeparateMethods
from bayespsych.linking.joining import Anchors, Forms, apart

COMMON_DRIFT = "Drift that is common to all anchors cannot be told from a true change."
EQUATING: dict[str, Callable[[ItemBank, ItemBank], xr.DataArray]] = {
    "true-score": equating.true_score_equating,
    "observed-score": equating.observed_score_equating,
}


class LinkFit(IRTFit, SeparateMethods):
    """A concurrent calibration: an `IRTFit` that also gives the trend and its sources of error.

    ``posterior`` adds ``drift`` by version, such as ``"q3 in 2013"``, and ``drift_scale``. ``bank`` and
    ``scores()`` hold each anchor where it was before drifting, so equal answers get equal scores. `bank_for`,
    conditional scores, plausible values and checks take each group's own version.
    """

    construct = "link"

    @property
    def title(self) -> str:
        versions = self.versions
        anchors = f"{versions.is_anchor.sum():,} {'drifting' if self.options['drift'] else 'exact'} anchor"
        onto = ", onto a stored bank" if versions.banked else ""
        return f"{super().title}, with {anchors}{'s' * int(versions.is_anchor.sum() > 1)}{onto}"

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The trend, the populations and the scale of drift. The items are in `item_table`."""
        headline = self._headline()
        names = [name for name in ("group_mean", "group_sd", "beta", "icc") if name in headline]
        drift = self.posterior[["drift_scale"] if self.options["drift"] else []]
        return summarize(xr.Dataset({"trend": self.trend(), **headline[names], **drift}), prob).rename_axis(
            "quantity"
        )

    def notes(self) -> list[str]:
        found = [f"A trend is a group's mean less that of {self.versions.reference!r}. {COMMON_DRIFT}"]
        return [*found, *self.cautions(), *super().notes()]

    def cautions(self) -> list[str]:
        """What the trend's interval leaves out or leans on, in sentences."""
        versions, found = self.versions, []
        if self.options["drift"]:
            drift = self._drift_table(0.95)
            if drift["flagged"].any():
                moved = drift[drift["flagged"]]
                names = listing(f"{item} in {group}" for item, group in moved["group"].items())
                found.append(f"These anchors clearly drift: {names}.")
            count = (versions.seen & versions.is_anchor).sum(axis=1)
            if thin := [name for name, n in zip(versions.groups, count, strict=True) if n < 5]:
                found.append(
                    f"Group {listing(thin)} has fewer than 5 anchors, so the linking error rests mostly on "
                    "the prior of drift_scale."
                )
        else:
            found.append("The anchors are taken as exact, so the intervals leave out linking error.")
        if versions.banked and self.options["bank"]["error"] is None:
            found.append("The bank has no draws, so the trend leaves out the error of the bank's own sample.")
        if "icc" not in self.posterior:
            found.append("People are taken as independent. If they were sampled in schools, give cluster=.")
        return found

    def equate(
        self, new: str | None = None, base: str | None = None, method: str = "true-score"
    ) -> xr.DataArray:
        """Draws of the score on the base group's form that matches each ``sum_score`` on the new group's.

        A form is every item that its group answered, each anchor as that group saw it. For a booklet, pass
        selections of `bank_for` to `bayespsych.linking.true_score_equating`.

        Parameters
        ----------
        new, base : str, optional
            The reference is the base by default, and of two groups the other is new.
        method : {"true-score", "observed-score"}
            Observed-score equating is for the new group's population.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_link(bp.simulate.linked_forms(500, seed=1).forms, seed=1, progress=False)
        >>> bp.summarize(fit.equate()).shape
        (21, 5)
        """
        require_known(method, EQUATING, "equating method")
        if base is None and self.versions.banked:
            raise ModelError(
                "This fit holds only the anchors of the stored bank. Equate to its whole form with "
                "bp.linking.true_score_equating(fit.bank_for(group), bank), or name a group as base=."
            )
        base = self.versions.reference if base is None else str(base)
        key = (method, self._other(new, base, "new"), base)
        if key not in self._equated:
            self._equated[key] = EQUATING[method](*(self.bank_for(name).thin(1000) for name in key[1:]))
        return self._equated[key].copy()

    @cached_property
    def _equated(self) -> dict[tuple[str, str, str], xr.DataArray]:
        return {}

    def crosscheck(self, prob: float = 0.95) -> pd.DataFrame:
        """The populations beside those of maximum likelihood with exact anchors.

        That is a concurrent calibration or, onto a bank, a separate one with a Stocking-Lord link.
        """
        if not self.versions.banked:
            return super().crosscheck(prob)
        return crosscheck_table(self._separate_ml(), self.summary(prob))

    def plot_trend(self, **options: Any) -> Any:
        """Each group's trend with its interval; see `bayespsych.linking.plots.trend`."""
        from bayespsych.linking.plots import trend

        return trend(self, **options)

    def plot_error_budget(self, **options: Any) -> Any:
        """The trend's variance by source; see `bayespsych.linking.plots.error_budget`."""
        from bayespsych.linking.plots import error_budget

        return error_budget(self, **options)

    def plot_anchors(self, **options: Any) -> Any:
        """Each anchor's drift, and the trend without it; see `bayespsych.linking.plots.anchors`."""
        from bayespsych.linking.plots import anchors

        return anchors(self, **options)

    def plot_delta(self, **options: Any) -> Any:
        """The anchors' difficulties in two groups; see `bayespsych.linking.plots.delta`."""
        from bayespsych.linking.plots import delta

        return delta(self, **options)

    def plot_methods(self, **options: Any) -> Any:
        """The trend under each way of linking; see `bayespsych.linking.plots.methods`."""
        from bayespsych.linking.plots import methods

        return methods(self, **options)

    def plot_equating(self, **options: Any) -> Any:
        """Both equating tables; see `bayespsych.linking.plots.equating`."""
        from bayespsych.linking.plots import equating

        return equating(self, **options)

    @cached_property
    def by_version(self) -> IRTFit:
        """The same draws, with each group's version of an anchor as an item of its own."""
        versions, (group, item) = self.versions, self._answered_versions
        names = [
            versions.items[i] + f" ({versions.groups[g]})" * int(versions.is_anchor[i])
            for g, i in zip(group, item, strict=True)
        ]
        columns = {
            n: (versions.items[i], [versions.groups[g]]) for n, g, i in zip(names, group, item, strict=True)
        }
        data = apart(self._people("this"), list(self.posterior.get_index("group")), columns)
        layout, steps = self.layout.take(item)
        layout = type(layout)(tuple(names), layout.families, layout.points)
        index = {"group": xr.DataArray(group, dims="version"), "item": xr.DataArray(item, dims="version")}
        shift = self._shifts.isel(index).reset_coords(drop=True).rename(version="item")
        bank = harder(
            ItemBank.from_parameters(layout, self.bank.parameters.isel(item=item, step=steps)), shift
        )
        posterior = self.posterior.drop_dims(["item", "step"]).assign(bank.parameters)
        posterior = posterior.assign({name: getattr(bank, name) for name in ("b", "c", "d", "threshold")})
        idata = self.idata.copy()
        idata["posterior"] = xr.DataTree(posterior)
        record = {key: value for key, value in self.provenance.items() if key != "sample"}
        return IRTFit(
            idata, data, record | {"construct": "irt", "model": {**self.options, "layout": layout.to_json()}}
        )

    @cached_property
    def _answered_versions(self) -> tuple[np.ndarray, np.ndarray]:
        item, group = np.nonzero(self.versions.seen[self.versions.banked :].T)
        return group + self.versions.banked, item

    def _as_seen(self, data: Responses, codes: np.ndarray) -> tuple[IRTFit, np.ndarray]:
        """`by_version`, and responses in its columns. An item new to a group takes its home version."""
        group, item = self._answered_versions
        own = group_positions(data, list(self.posterior.get_index("group"))) + self.versions.banked
        column = np.empty(self.versions.counts.shape, int)
        column[:, item[::-1]] = np.arange(len(item))[::-1]
        at_home = group == self.versions.home[item]
        column[:, item[at_home]] = np.flatnonzero(at_home)
        column[group, item] = np.arange(len(item))
        spread = np.full((len(codes), len(item)), -1, np.int8)
        answered = np.unique(item)
        np.put_along_axis(spread, column[:, answered][own], codes[:, answered], axis=1)
        return self.by_version, spread

    def _conditional_scores(self, data: Responses, codes: np.ndarray, *settings: Any) -> pd.DataFrame:
        fit, spread = self._as_seen(data, codes)
        return fit._conditional_scores(data, spread, *settings)

    def _plausible(self, data: Responses, codes: np.ndarray, *settings: Any) -> np.ndarray:
        fit, spread = self._as_seen(data, codes)
        return fit._plausible(data, spread, *settings)

    def _log_likelihoods(self) -> Iterator[tuple[xr.DataArray, np.ndarray]]:
        return self.by_version._log_likelihoods()

    def _check(self, *settings: Any) -> Any:
        return self.by_version._check(*settings)

    def _maximum_likelihood(self) -> tuple[float, int]:
        # ML knows neither drift nor a bank, so its maximum would be another model's.
        loglik, size = super()._maximum_likelihood()
        drift = int(self.options["drift"])
        return (np.nan if drift or self.versions.banked else loglik), size + drift

    def prior_sensitivity(self, names: str | Sequence[str] | None = None) -> pd.DataFrame:
        """How much the priors matter; by default, for the parameters of the summary."""
        parameters = [row for row in self.summary().index if not row.startswith("trend[")]
        idata = self.idata.copy()
        if self.options["drift"] and "log_prior" in idata.children:
            # The anchors' drift is part of the model of the data. Only its scale has a prior to weaken.
            stats, drift = idata["sample_stats"].to_dataset(), idata["log_prior"]["drift_raw"]
            moved = {
                "log_prior": stats["log_prior"] - drift,
                TOTAL_LOG_LIKELIHOOD: stats[TOTAL_LOG_LIKELIHOOD] + drift,
            }
            idata["sample_stats"] = xr.DataTree(stats.assign(moved))
        return prior_sensitivity(replace(self, idata=idata), parameters if names is None else names)


def fit_link(
    data: Forms,
    model: str | Mapping[str, str] = "2pl",
    *,
    reference: str | None = None,
    anchors: Anchors = None,
    drift: bool = True,
    bank: ItemBank | None = None,
    guessing: str = "item",
    options: int | Mapping[str, int] | None = None,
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
    model, guessing, options
        As in `fit_irt`.
    reference : str, optional
        The group that sets the scale; the first by default.
    anchors : "all" or list of str, optional
        The common items, by default every shared name. Another shared name becomes one item for each
        group, such as ``q1 (2012)``. Files whose names all coincide need this said.
    drift : bool
        Whether an anchor's difficulty may differ between groups. False is the textbook model, whose
        intervals leave out linking error.
    bank : ItemBank, optional
        Stored items, held at their point values, which set the scale in place of a reference group.
        The data may then be one group, which is called "new".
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
    from bayespsych import models
    from bayespsych.engine.sampling import sample

    link = {"reference": reference, "anchors": anchors, "drift": drift, "bank": bank}
    built = models.linking(data, model, **link, guessing=guessing, options=options, priors=priors)
    idata = sample(built, seed=seed, draws=draws, chains=chains, progress=progress, **sampler)
    return LinkFit.from_draws(idata, built)
