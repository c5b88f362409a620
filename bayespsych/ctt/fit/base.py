"""What the fits of one scale and of two scales share."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.ctt.fit import posterior
from bayespsych.ctt.options import CTTOptions, CTTSetup, TwoScalesOptions
from bayespsych.ctt.structure import StructureCheck, check_structure, is_close
from bayespsych.data import Responses
from bayespsych.draws import summarize
from bayespsych.errors import listing, warn
from bayespsych.fits.base import Fit, generator
from bayespsych.fits.sensitivity import prior_driven
from bayespsych.methods import Plot, remembered

FEW_CLUSTERS = 20
ELSEWHERE = "bp.dimensionality (the command dimensionality) shows which items go together."
ALMOST = 1 - 1e-12


@dataclass(frozen=True, repr=False, eq=False)
class TrueScoreFit(Fit):
    """A Gaussian true-score model's draws, and coefficients whose intervals do not assume normal items.

    The coefficients are kept in ``idata["coefficients"]`` with the verdict of `check`, so that they outlast
    ``save(people=False)``.
    """

    data: Responses
    options: CTTOptions | TwoScalesOptions
    setup: CTTSetup

    # The quantities that stand or fall with the factor model; the same in words, and those that do not.
    modelled: ClassVar[tuple[str, ...]]
    at_stake: ClassVar[tuple[str, str]]

    @abstractmethod
    def _derive(self) -> xr.Dataset:
        """The coefficients, from the posterior and the people's answers."""

    def completed(self) -> Self:
        fit = replace(self, idata=self.idata.copy())
        fit.idata["posterior"] = xr.DataTree(posterior.turned(self))
        fit.idata["coefficients"] = xr.DataTree(posterior.labelled(fit, self._derive()))
        fit.idata["coefficients"].attrs["misfit"] = fit.misfit
        for doubt in doubts(fit):
            warn(doubt)
        return fit

    @remembered
    def check(self, prob: float = 0.95, *, seed: int | None = None) -> StructureCheck:
        """Check the factor structure against data replicated from the posterior."""
        return check_structure(posterior.answers(self), posterior.factors(self), prob, generator(self, seed))

    @property
    def misfit(self) -> str | None:
        """Why `check` rejects the model, or "" if it does not. None if a saved fit cannot tell."""
        if "misfit" in (stored := self.idata["coefficients"].attrs):
            return str(stored["misfit"])
        if not self.record.people:
            return None
        close = is_close(posterior.answers(self), posterior.factors(self))
        return "" if close or self.check().ok else repr(self.check())

    def notes(self) -> list[str]:
        return [*self.cautions(), *self.assumptions()]

    def cautions(self) -> list[str]:
        """What about the data, the model's fit or the priors puts the coefficients in doubt, in sentences."""
        return [*self.record.concerns, *doubts(self)]

    def assumptions(self) -> list[str]:
        """What the coefficients describe and rest on, in sentences."""
        setup, notes = self.setup, []
        if setup.set_aside:
            notes.append(f"Set aside, since their scores do not vary: {listing(setup.set_aside)}.")
        if incomplete := setup.people - setup.complete:
            notes.append(
                f"{incomplete:,} of the {setup.people:,} people lack some answers, and all are used. "
                "The coefficients describe a total over every item."
            )
        if setup.unpaired:
            so = "their covariances come from a one-factor model"
            if posterior.is_implied(self):
                so = "all figures come from the model, those of observed totals too"
            notes.append(f"Hardly anyone answered both items of {setup.unpaired:,} of the pairs, so {so}.")
        if setup.clusters:
            few = " So few clusters make them rough." if setup.clusters < FEW_CLUSTERS else ""
            notes.append(f"The intervals allow for the {setup.clusters:,} clusters.{few}")
        if survey := self.record.data.get("survey"):
            notes.append(
                f"The estimates and intervals follow the survey: {survey}. Counts of people are the sample's."
            )
        return notes

    plot_check = Plot("ctt.plots:residuals")


def model_name(fit: TrueScoreFit) -> str:
    """The model as a title names it."""
    layout = fit.options.layout
    return f"{'bifactor' if layout and layout.general else fit.options.model} model" + (
        " (rejected by its check)" if fit.misfit else ""
    )


def coefficients_of(fit: TrueScoreFit) -> xr.Dataset:
    """The draws. Those of a rejected model say so in ``attrs["misfit"]``, which `bayespsych.ctt` heeds."""
    draws = fit.idata["coefficients"].to_dataset().drop_attrs(deep=False)
    doubtful = (draws if posterior.is_implied(fit) else fit.modelled) if fit.misfit else ()
    return draws.assign(
        {name: draws[name].assign_attrs(misfit=fit.misfit) for name in doubtful if name in draws}
    )


def summary_of(fit: TrueScoreFit, parts: list[xr.Dataset], prob: float) -> pd.DataFrame:
    """Some coefficients with intervals, marked where they rest on a rejected model."""
    table = pd.concat([summarize(part, prob) for part in parts]).rename_axis("quantity")
    if not fit.misfit:
        return table
    modelled = np.array([name.partition("[")[0] in fit.modelled for name in table.index])
    return table.assign(misfit=modelled | posterior.is_implied(fit))


def doubts(fit: TrueScoreFit) -> list[str]:
    """The cautions that only the draws can give."""
    found = []
    if fit.misfit:
        freer = "" if fit.options.model == "congeneric" else " The congeneric model assumes less."
        but = f"{fit.at_stake[1]} {'too' if posterior.is_implied(fit) else 'not'}"
        stake = f"{fit.at_stake[0]} rest on the model, and may be wrong; {but}."
        found.append(f"{fit.misfit} {stake}{freer} {ELSEWHERE}")
    elif fit.misfit is None:
        found.append("This fit was saved without people or a check of its model. Refit to check it.")
    draws = coefficients_of(fit)
    unbounded = {"omega": xr.ufuncs.log1p(-draws["omega"].clip(max=ALMOST))}
    if "omega_hierarchical" in draws:
        unbounded["omega hierarchical"] = draws["omega_hierarchical"]
    if "correlation" in fit.posterior:
        correlation = draws["correlation"].clip(-ALMOST, ALMOST)
        unbounded["the true scores' correlation"] = xr.ufuncs.arctanh(correlation)
    found += [
        f"The priors do much of the work in {name}: they give over half of its precision, or move it by "
        "over a posterior SD."
        for name, values in unbounded.items()
        if prior_driven(fit.idata, values).any()
    ]
    return found
