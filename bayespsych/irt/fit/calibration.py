"""A fit that holds item parameters: its bank, its scores and its curves."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data import Responses, require_responses
from bayespsych.data.grouping import group_positions
from bayespsych.draws import SAMPLE_DIMS, point, summarize, thin
from bayespsych.errors import ModelError, require_known, warn
from bayespsych.fits.base import Fit, crosscheck_table
from bayespsych.irt import ItemBank, Layout, posteriors, scoring
from bayespsych.irt.encoding import distinct, encode
from bayespsych.irt.fit import notes as calibration_notes
from bayespsych.irt.population_model import person_priors

if TYPE_CHECKING:
    from bayespsych.irt.classical.marginal_ml import MarginalML

PEOPLE_BY_DRAWS = 2**22  # The most that is held at a time
LOO_DRAWS = 1000


class Calibration(Fit):
    """What IRT and linking fits share."""

    @classmethod
    def from_draws(cls, idata: xr.DataTree, model: Any) -> Self:
        """Make a fit from the draws of a factory's model; see `Fit.from_draws`."""
        fit = super().from_draws(idata, model)
        # Recorded, so that the bank and the notes are the same after saving without people.
        vars(fit)["provenance"] = {**fit.provenance, "sample": fit._sample}
        for concern in fit._sample["concerns"]:
            warn(concern)
        return fit

    @classmethod
    def _labelled(cls, posterior: xr.Dataset, options: Mapping[str, Any]) -> xr.Dataset:
        return posterior.assign_coords(Layout.from_json(options["layout"]).step_coords)

    @cached_property
    def layout(self) -> Layout:
        """Each item's family and points."""
        return Layout.from_json(self.options["layout"])

    @cached_property
    def codes(self) -> np.ndarray:
        """The fitted responses as category numbers ``(person, item)``, with -1 where missing."""
        return encode(self._people("this").select(items=self.layout.items), self.layout)

    @cached_property
    def _sample(self) -> Mapping[str, Any]:
        groups = list(self.posterior.get_index("group"))
        return self.provenance.get("sample") or calibration_notes.sample(self.data, self.codes, groups)

    @cached_property
    def bank(self) -> ItemBank:
        """The items with their draws. Its population is that of all the groups together."""
        posterior = self.posterior
        shares = xr.DataArray(self._sample["groups"], dims="group") / self._sample["people"]
        mean = (shares * posterior["group_mean"]).sum("group")
        sd = (shares * (posterior["group_sd"] ** 2 + (posterior["group_mean"] - mean) ** 2)).sum(
            "group"
        ) ** 0.5
        coding = self.data.coding.select(self.layout.items)
        return ItemBank.from_parameters(
            self.layout, posterior, mean=mean, sd=sd, coding=coding, labels=self.data.labels
        )

    @property
    def title(self) -> str:
        return calibration_notes.title(self.layout, self.options, self._sample)

    def notes(self) -> list[str]:
        found = calibration_notes.notes(self.layout, self.options, self._sample)
        return found + calibration_notes.leaning_on_priors(self.bank, self.idata)

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The item parameters and the estimated parts of the population, in rows such as ``a[item1]``."""
        return summarize(self._headline(), prob).rename_axis("quantity")

    def _headline(self) -> xr.Dataset:
        """The draws of the summary. What does not apply, or is held fixed, is left out."""
        posterior, layout = self.posterior, self.layout
        kept = {name: np.ones(len(layout.items), bool) for name in ("a", "b")}
        kept["threshold"] = layout.n_categories[layout.step_item] > 2
        for name in [*layout.extras, "group_mean", "group_sd", "beta", "icc"]:
            if name in posterior:
                kept[name] = (
                    np.ptp(posterior[name].transpose(*SAMPLE_DIMS, ...).to_numpy(), axis=(0, 1)) > 1e-12
                )
        chosen = {}
        for name, mask in kept.items():
            if mask.any():
                draws = posterior[name].transpose(*SAMPLE_DIMS, ...).reset_coords(drop=True)[..., mask]
                chosen[name] = draws.rename({draws.dims[-1]: f"{name}_of"})
        return xr.Dataset(chosen)

    def item_table(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each item: its model, and each parameter's median, SD and interval, with D = 1."""
        return calibration_notes.item_table(self.bank, self._sample["responses"], prob)

    def scores(
        self,
        data: Responses | None = None,
        method: str = "eap",
        *,
        prob: float = 0.95,
        conditional: bool = False,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """Score the fit's own people, or new ones.

        Parameters
        ----------
        data : Responses, optional
            Items are matched by name, and take the fit's key and reversals.
        method : {"eap", "map", "ml", "wle", "tcc", "sum-eap"}
            "eap" and "sum-eap" integrate over the item draws. The others use the posterior medians.
        prob : float
            The probability inside the interval.
        conditional : bool
            Whether "eap" and "map" take each person's prior from their group, covariates and cluster.
            By default everyone has one prior, so that equal answers get equal scores.
        draws : int, optional
            How many item draws to integrate over; see `ItemBank.score`.

        Returns
        -------
        DataFrame
            By person: ``theta``, ``sd``, ``lower``, ``upper``, the number of items ``answered``, and the
            ``reason`` why a score is NaN.

        Examples
        --------
        >>> import bayespsych as bp
        >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
        >>> fit.scores(method="wle").shape
        (1000, 6)
        """
        method = scoring.method_named(method)
        people = self._people("scoring them") if data is None else data
        codes = self.codes if data is None else self.bank.encode(self._without_set_aside(data))
        if conditional:
            table = self._conditional_scores(people, codes, method, prob, draws)
        else:
            table = self.bank.score_codes(codes, method, prob=prob, draws=draws)
        table.attrs["conditional"] = conditional
        return table.set_axis(people.people)

    def _without_set_aside(self, data: Responses) -> Responses:
        """New data may hold the items that the calibration set aside, as its notes say."""
        require_responses(data)
        aside = set(self.data.items) - set(self.layout.items)
        if not aside:
            return data
        return data.select(items=[item for item in data.items if item not in aside] or data.items)

    def _conditional_scores(
        self, data: Responses, codes: np.ndarray, method: str, prob: float, draws: int | None
    ) -> pd.DataFrame:
        if method not in ("eap", "map"):
            raise ModelError(f"conditional=True goes with method='eap' or 'map', not with {method!r}.")
        if method == "eap":
            positions = posteriors.chosen_draws(self.bank, draws)
            bank = posteriors.representative(self.bank, positions)
            population = posteriors.balanced(self._population(), positions, SAMPLE_DIMS)
        else:
            bank, population = self.bank.point(), point(self._population())
        chunks = self._priors(data, population)
        return pd.concat([scoring.score_codes(bank, codes[who], method, prob, own) for who, own in chunks])

    def _population(self) -> xr.Dataset:
        names = ("group_mean", "group_sd", "residual_sd", "beta", "covariate_offset", "cluster_effect", "icc")
        return self.posterior[[name for name in names if name in self.posterior]]

    def _priors(self, data: Responses, population: xr.Dataset) -> Iterator[tuple[slice, posteriors.Priors]]:
        """People's own priors under some draws of the population, some people at a time."""
        each = max(PEOPLE_BY_DRAWS // population["group_sd"].isel(group=0).size, 1)
        for start in range(0, max(len(data.people), 1), each):
            who = slice(start, start + each)
            found = person_priors(population, data.select(people=who), self.options.get("covariates"))
            mean, sd = (
                found[name].transpose("cell", *SAMPLE_DIMS, missing_dims="ignore").to_numpy()
                for name in ("mean", "sd")
            )
            cell = found["person_cell"].to_numpy()
            yield who, posteriors.Priors(mean.reshape(len(mean), -1), sd.reshape(len(sd), -1), cell)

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

    def unit_loading(self, item: str) -> xr.Dataset:
        """The same model identified by a slope of 1 on `item`, as factor analysis software reports it.

        Returns
        -------
        Dataset
            Draws of ``a``, ``b``, ``d``, ``threshold``, and the ``mean`` and ``variance`` of theta.
        """
        require_known(item, self.layout.items, "item")
        bank = self.bank.rescaled(self.bank.a.sel(item=item, drop=True), 0.0)
        items = {name: getattr(bank, name) for name in ("a", "b", "d", "threshold")}
        return xr.Dataset({**items, "mean": bank.mean, "variance": bank.sd**2})

    def crosscheck(self, prob: float = 0.95) -> pd.DataFrame:
        """Marginal maximum likelihood beside the posterior: ``classical, posterior, lower, upper, agrees``.

        Where an ML estimate is not finite, ``classical`` and ``agrees`` are missing, and ``attrs["notes"]``
        says why. ML is given the groups, but not covariates or clusters.
        """
        summary, found = self.summary(prob), self._marginal_ml
        estimated = summary.index[summary["sd"] > 1e-12]
        rows = estimated.intersection(found.estimates.index, sort=False)
        table = crosscheck_table(found.estimates.loc[rows, "estimate"], summary)
        if (absent := table["classical"].isna()).any():
            table["agrees"] = table["agrees"].astype("boolean").mask(absent)
        table.attrs["notes"] = list(found.notes)
        return table

    @cached_property
    def _marginal_ml(self) -> "MarginalML":
        from bayespsych.irt.classical.marginal_ml import maximise

        groups = list(self.posterior.get_index("group"))
        group = group_positions(self._people("the cross-check"), groups)
        return maximise(self.codes, pd.Categorical.from_codes(group, groups), self.options)

    def _maximum_likelihood(self) -> tuple[float, int]:
        found, posterior = self._marginal_ml, self.posterior
        # ML here has no latent regression or clusters, so its maximum would be another model's.
        more = sum(
            posterior[name].isel(chain=0, draw=0).size for name in ("beta", "icc") if name in posterior
        )
        return (np.nan if more else found.loglik), found.n_parameters + more

    def _log_likelihoods(self) -> Iterator[tuple[xr.DataArray, np.ndarray]]:
        """A pattern is one person, so that fits with and without groups or covariates line up."""
        bank, population = self.bank.thin(LOO_DRAWS), thin(self._population(), LOO_DRAWS)
        for who, priors in self._priors(self._people("a comparison"), population):
            answered = (self.codes[who] >= 0).any(axis=1)
            codes, cell = self.codes[who][answered], priors.cell[answered]
            if len(codes):
                alike = distinct(np.column_stack([codes, cell.astype(np.int64)[:, None].view(np.int8)]))[1]
                first = np.unique(alike, return_index=True)[1]
                found = posteriors.log_marginal(bank, codes[first], priors._replace(cell=cell[first]))
                yield xr.DataArray(found[..., alike], dims=(*SAMPLE_DIMS, "pattern")), np.ones(len(codes))
