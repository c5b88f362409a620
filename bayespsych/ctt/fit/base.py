"""What the fits of one scale and of two scales share."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.bootstrap import Bootstrap, Sandwich
from bayespsych.ctt.structure import StructureCheck, check_structure, is_close
from bayespsych.draws import SAMPLE_DIMS, summarize
from bayespsych.errors import listing, warn
from bayespsych.fits.base import Fit
from bayespsych.fits.sensitivity import prior_driven

FEW_CLUSTERS = 20
ALMOST = 1 - 1e-12


class TrueScoreFit(Fit):
    """A Gaussian true-score model's draws, and coefficients whose intervals do not assume normal items.

    The coefficients are kept in ``idata["coefficients"]`` with the verdict of `check`, so that they outlast
    ``save(people=False)``.
    """

    # The quantities that stand or fall with the factor model, and the same in words.
    modelled: ClassVar[tuple[str, ...]]
    at_stake: ClassVar[str]

    @classmethod
    def from_draws(cls, idata: xr.DataTree, model: Any) -> Self:
        if "posterior" in idata.children and {"loading", "error_sd"} <= set(idata["posterior"].data_vars):
            idata = idata.copy()
            idata["posterior"] = xr.DataTree(cls._turned(idata["posterior"].to_dataset()))
        fit = super().from_draws(idata, model)
        fit.idata["coefficients"] = xr.DataTree(fit._derive().assign_coords(fit._sample_coords))
        fit.idata["coefficients"].attrs["misfit"] = fit.misfit or ""
        for concern in fit.cautions():
            warn(concern)
        return fit

    @staticmethod
    def _turned(posterior: xr.Dataset) -> xr.Dataset:
        """Turn the free variables as the model turns ``loading``, so that R-hat sees no mirror images."""
        turned = {}
        for prefix in ("", "x_", "y_"):
            if (name := f"{prefix}loading_z") in posterior:
                loading = posterior["loading"].sel(item=posterior[f"{prefix}item"].to_numpy())
                sign = xr.ufuncs.sign((posterior[name] * loading.to_numpy()).sum(f"{prefix}item"))
                for mirrored in {name, f"{prefix}loading_mean"} & set(posterior):
                    turned[mirrored] = sign * posterior[mirrored]
        if "correlation_z" in posterior:
            turned["correlation_z"] = abs(posterior["correlation_z"]) * np.sign(posterior["correlation"])
        return posterior.assign(turned)

    @abstractmethod
    def _derive(self) -> xr.Dataset:
        """The coefficients, from the posterior and the people's answers."""

    @abstractmethod
    def _factor_loadings(self) -> xr.DataArray:
        """Draws of each item's loading on each independent ``factor``."""

    def check(self, prob: float = 0.95, *, seed: int | None = None) -> StructureCheck:
        """Check the factor structure against data replicated from the posterior."""
        if (prob, seed) not in self._checks:
            self._checks[prob, seed] = check_structure(
                self._answers, self._factors, prob, self._generator(seed)
            )
        return self._checks[prob, seed]

    @property
    def _factors(self) -> xr.Dataset:
        return self._parameters[["error_sd"]].assign(loading=self._factor_loadings())

    @cached_property
    def _checks(self) -> dict[tuple[float, int | None], StructureCheck]:
        return {}

    @property
    def misfit(self) -> str | None:
        """Why `check` rejects the model, or "" if it does not. None if a saved fit cannot tell."""
        if "misfit" in (stored := self.idata["coefficients"].attrs):
            return str(stored["misfit"])
        if not self.provenance.get("people", True):
            return None
        return "" if is_close(self._answers, self._factors) or self.check().ok else repr(self.check())

    @property
    def _model_name(self) -> str:
        return f"{self.options['model']} model" + (" (rejected by its check)" if self.misfit else "")

    @property
    def _coefficients(self) -> xr.Dataset:
        """The draws. Those of a rejected model say so in ``attrs["misfit"]``, which `bayespsych.ctt` heeds."""
        draws = self.idata["coefficients"].to_dataset().drop_attrs(deep=False)
        doubtful = self.modelled if self.misfit else ()
        return draws.assign({name: draws[name].assign_attrs(misfit=self.misfit) for name in doubtful})

    def _summary(self, names: list[str], prob: float) -> pd.DataFrame:
        table = summarize(self._coefficients[names], prob).rename_axis("quantity")
        if not self.misfit:
            return table
        return table.assign(misfit=[name.partition("[")[0] in self.modelled for name in table.index])

    @property
    def _parameters(self) -> xr.Dataset:
        return self.posterior[["item_mean", "loading", "error_sd"]].transpose(*SAMPLE_DIMS, "item")

    @property
    def _sample_coords(self) -> dict[str, xr.DataArray]:
        return {dim: self.posterior[dim] for dim in SAMPLE_DIMS}

    @cached_property
    def _answers(self) -> Answers:
        return Answers.of(self._people("this analysis"))

    def _bootstrap(self, answers: Answers, rng: np.random.Generator) -> Bootstrap:
        shape = self.posterior.sizes["chain"], self.posterior.sizes["draw"]
        return Bootstrap.draw(len(answers.z), answers.cluster, shape, rng)

    def _sandwich(self, bootstrap: Bootstrap, correlation: np.ndarray, second: np.ndarray) -> Sandwich:
        answers = self._answers
        mean, loading, error_sd = (draws.to_numpy() for draws in self._parameters.data_vars.values())
        standardised = [(mean - answers.centre) / answers.spread, loading / answers.spread]
        draws = [*standardised, (error_sd / answers.spread) ** 2, correlation[..., None]]
        return Sandwich.of(bootstrap, answers.z, draws, second)

    def plot_check(self, **options: Any) -> Any:
        """The correlations that the model leaves over; see `bayespsych.ctt.plots.residuals`."""
        from bayespsych.ctt.plots import residuals

        return residuals(self, **options)

    def notes(self) -> list[str]:
        return [*self.cautions(), *self.assumptions()]

    def cautions(self) -> list[str]:
        """What about the data, the model's fit or the priors puts the coefficients in doubt, in sentences."""
        found = list(self.options["concerns"])
        if self.misfit:
            freer = "" if self.options["model"] == "congeneric" else " The congeneric model assumes less."
            found.append(f"{self.misfit} {self.at_stake}{freer}")
        elif self.misfit is None:
            found.append("This fit was saved without people or a check of its model. Refit to check it.")
        draws = self._coefficients
        unbounded = {"omega": xr.ufuncs.log1p(-draws["omega"].clip(max=ALMOST))}
        if "correlation" in draws:
            unbounded["the true scores' correlation"] = xr.ufuncs.arctanh(
                draws["correlation"].clip(-ALMOST, ALMOST)
            )
        found += [
            f"The priors do much of the work in {name}: they give over half of its precision, or move it by "
            "over a posterior SD."
            for name, values in unbounded.items()
            if prior_driven(self.idata, values).any()
        ]
        return found

    def assumptions(self) -> list[str]:
        """What the coefficients describe and rest on, in sentences."""
        options, notes = self.options, []
        if options["set_aside"]:
            notes.append(f"Set aside, since their scores do not vary: {listing(options['set_aside'])}.")
        if incomplete := options["people"] - options["complete"]:
            notes.append(
                f"{incomplete:,} of the {options['people']:,} people lack some answers, and all are used. "
                "The coefficients describe a total over every item."
            )
        if options["unpaired"]:
            notes.append(
                f"Hardly anyone answered both items of {options['unpaired']:,} of the pairs, so their "
                "covariances come from a one-factor model."
            )
        if options["clusters"]:
            few = " So few clusters make them rough." if options["clusters"] < FEW_CLUSTERS else ""
            notes.append(f"The intervals allow for the {options['clusters']:,} clusters.{few}")
        return notes
