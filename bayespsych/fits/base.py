"""What every fit can do."""

import html
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.errors import DataError, ModelError, warn
from bayespsych.files import PathLike
from bayespsych.fits import provenance
from bayespsych.fits.diagnostics import Diagnostics, diagnose
from bayespsych.keywords import checked
from bayespsych.specification import specification_of


@dataclass(frozen=True, repr=False, eq=False)
class Fit(ABC):
    """Posterior draws, the data behind them, and the record of how they were made.

    Attributes
    ----------
    idata : DataTree
        What ArviZ takes.
    data : Responses or Ratings
        It has no rows if the fit was saved with ``people=False``.
    provenance : mapping
        ``construct``, ``data``, ``model``, ``priors``, ``sampler``, ``problems`` and ``software``, as
        JSON values, and the ``additions`` of an extended model.
    """

    idata: xr.DataTree
    data: Any
    provenance: Mapping[str, Any]

    construct: ClassVar[str]

    def __init_subclass__(cls) -> None:
        checked(cls)

    def __post_init__(self) -> None:
        # `az.summary` fails on a dim's second labels, so only `posterior` has them.
        draws = self.idata["posterior"].to_dataset()
        if set(draws.coords) - set(draws.indexes):
            vars(self)["idata"] = self.idata.copy()
            self.idata["posterior"] = xr.DataTree(draws.reset_coords(drop=True))

    @classmethod
    def from_draws(cls, idata: xr.DataTree, model: Any) -> Self:
        """Make a fit from the draws of a factory's model, which may have been extended.

        Parameters
        ----------
        idata : DataTree
            From `bayespsych.sample` or ``pm.sample``.
        model : pm.Model

        Examples
        --------
        >>> import bayespsych as bp
        >>> model = bp.models.irt(bp.datasets.load("lsat7"), "2pl")
        >>> fit = bp.IRTFit.from_draws(bp.sample(model, seed=1, progress=False), model)
        """
        specification = specification_of(model, cls.construct)
        posterior = idata["posterior"].to_dataset() if "posterior" in idata.children else xr.Dataset()
        for variable in model.free_RVs:
            if variable.name not in posterior:
                raise ModelError(f"The draws lack {variable.name!r}, so they are not this model's posterior.")
            if np.isnan(posterior[variable.name]).any():
                raise ModelError("Some draws are NaN, as after an interrupted run. Sample again.")
        for dim, labels in model.coords.items():
            if labels is not None and dim in posterior.dims and list(posterior[dim].values) != list(labels):
                raise ModelError(f"The draws have other {dim!r} labels than this model.")
        record = provenance.record(idata, specification, specification.additions(model))
        fit = cls(idata.copy(), specification.data, record)
        if not fit.diagnostics().ok:
            warn(repr(fit.diagnostics()))
        return fit

    @classmethod
    def _labelled(cls, posterior: xr.Dataset, options: Mapping[str, Any]) -> xr.Dataset:
        """The posterior with any second labels of a dim, such as each step's item."""
        return posterior

    @property
    def posterior(self) -> xr.Dataset:
        """The draws, with dims ``chain`` and ``draw``."""
        return self._labelled(self.idata["posterior"].to_dataset(), self.options)

    @property
    def options(self) -> Mapping[str, Any]:
        """The choices that the factory was given or made."""
        return self.provenance["model"]

    @property
    def priors(self) -> pd.DataFrame:
        """Each ``parameter``, its ``prior``, its ``source`` (default, user or fixed) and its ``meaning``."""
        table = pd.DataFrame(self.provenance["priors"], columns=["parameter", "prior", "source", "meaning"])
        return table.set_index("parameter", drop=False).rename_axis(None)

    @property
    @abstractmethod
    def title(self) -> str:
        """One line that names the model and the size of the data."""

    @abstractmethod
    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        """The headline quantities, with intervals."""

    @abstractmethod
    def crosscheck(self, prob: float = 0.95) -> pd.DataFrame:
        """The textbook estimates beside the posterior: ``classical, posterior, lower, upper, agrees``."""

    def notes(self) -> list[str]:
        """What a reader of the summary should know, in sentences."""
        return []

    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample sizes and divergences, with ``.ok`` and advice in words."""
        return self._diagnostics

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self.idata, [*self.provenance.get("problems", ()), *self._problems()])

    def _problems(self) -> list[str]:
        """The construct's own failed checks, which fail the diagnostics."""
        return []

    def _generator(self, seed: int | None = None, stream: int = 1) -> np.random.Generator:
        """Random numbers for derived draws. They follow the fit's seed unless given another."""
        seed = self.provenance["sampler"].get("seed", 0) if seed is None else seed
        if not isinstance(seed, Integral) or seed < 0:
            raise ModelError(f"seed must be a whole number of at least 0; it is {seed!r}.")
        return np.random.default_rng([int(seed), stream])

    def _people(self, purpose: str) -> Any:
        """The data, for work that needs each person's rows."""
        if not self.provenance.get("people", True):
            raise DataError(f"This fit was saved with people=False, and {purpose} needs people's responses.")
        return self.data

    def save(self, path: PathLike, *, people: bool = True) -> Path:
        """Save the fit as one netCDF file, which `bayespsych.load` opens.

        Parameters
        ----------
        path : path
            An earlier file is replaced only once the new one is whole.
        people : bool
            False leaves out every ID, response and person-level draw, and groups and clusters of fewer than five.
        """
        from bayespsych.fits.storage import save

        return save(self, path, people=people)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML report; see `bayespsych.report.write_report`."""
        from bayespsych.report import write_report

        return write_report(self, path, **options)

    def plot_trace(self, names: list[str] | None = None, **options: Any) -> Any:
        """ArviZ's trace plot; see `bayespsych.plots.sampler.trace`."""
        from bayespsych.plots.sampler import trace

        return trace(self, names, **options)

    def plot_forest(self, names: list[str] | None = None, **options: Any) -> Any:
        """ArviZ's forest plot; see `bayespsych.plots.sampler.forest`."""
        from bayespsych.plots.sampler import forest

        return forest(self, names, **options)

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.3f}".format, max_rows=130)
        return "\n".join([self.title, table, *self.notes(), repr(self.diagnostics())])

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format="{:.3f}".format, max_rows=130, border=0)
        lines = [*self.notes(), *repr(self.diagnostics()).splitlines()]
        below = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
        return f'<div class="tex2jax_ignore"><p><b>{html.escape(self.title)}</b></p>{table}{below}</div>'


def crosscheck_table(classical: pd.Series, posterior: pd.DataFrame) -> pd.DataFrame:
    """Lay classical values beside summarised draws. They agree when the interval holds the value."""
    table = posterior.loc[classical.index, ["median", "lower", "upper"]].rename(
        columns={"median": "posterior"}
    )
    table.insert(0, "classical", classical)
    return table.assign(agrees=classical.between(table["lower"], table["upper"])).rename_axis("quantity")
