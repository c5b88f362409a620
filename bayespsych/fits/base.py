"""What every fit can do."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.engine.specification import Inherited, specification_of
from bayespsych.errors import DataError, KeywordError, ModelError, listing, silenced, warn
from bayespsych.files import PathLike
from bayespsych.fits import for_arviz, small_groups, storage
from bayespsych.fits.constructs import part
from bayespsych.fits.diagnostics import Diagnostics, diagnose
from bayespsych.fits.provenance import written
from bayespsych.fits.record import Record
from bayespsych.keywords import checked
from bayespsych.methods import Plot, remembered


class Comparer(NamedTuple):
    """What `bayespsych.compare` asks of a construct. Each is a function of a fit."""

    # Draws along `pattern` with people integrated out, and each pattern's count, in chunks.
    log_likelihoods: Callable[[Any], Iterator[tuple[xr.DataArray, np.ndarray]]]
    # The log-likelihood at its maximum, and the number of parameters.
    maximum_likelihood: Callable[[Any], tuple[float, int]]
    # Whether a second fit's model becomes this one under constraints.
    nested_in: Callable[[Any, Any], bool]
    # The items whose chosen options the model predicts, and not just their scores.
    by_option: Callable[[Any], set[str]] = lambda fit: set()
    # Further columns for the table, from all the fits by name.
    columns: Callable[[Any], dict[str, Any]] = lambda fits: {}


@dataclass(frozen=True, repr=False, eq=False)
class Fit(ABC):
    """Posterior draws, the data behind them, and the record of how they were made.

    Attributes
    ----------
    idata : DataTree
        What ArviZ takes.
    data : Responses or Ratings
        It has no rows if the fit was saved with ``people=False``.
    options, setup
        The construct's choices, and what its factory worked out from them and the data. Each kind of fit
        declares their types, and that of its data.
    record : Record
    """

    idata: xr.DataTree
    data: Any
    options: Any
    setup: Any
    record: Record

    construct: ClassVar[str]
    comparer: ClassVar[Comparer | None] = None

    def __init_subclass__(cls) -> None:
        checked(cls)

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
        if getattr(specification.data, "survey", None) and "design_effect" not in posterior.attrs:
            raise ModelError("These draws ignore the survey's design. Sample the model with bp.sample.")
        for variable in model.free_RVs:
            if variable.name not in posterior:
                raise ModelError(f"The draws lack {variable.name!r}, so they are not this model's posterior.")
            if np.isnan(posterior[variable.name]).any():
                raise ModelError("Some draws are NaN, as after an interrupted run. Sample again.")
        if lacking := [
            v.name for v in model.deterministics if v.name in specification.variables - set(posterior)
        ]:
            raise ModelError(f"The draws lack {listing(lacking)}, so they are not this model's posterior.")
        for dim, labels in model.coords.items():
            if labels is not None and dim in posterior.dims and list(posterior[dim].values) != list(labels):
                raise ModelError(f"The draws have other {dim!r} labels than this model.")
        record = Record.of(posterior, specification, model)
        idata = idata.copy()
        # `az.summary` fails on a dim's second labels.
        idata["posterior"] = xr.DataTree(posterior.reset_coords(drop=True))
        kind = cls.kind_for(specification.options)
        fit = kind(idata, specification.data, specification.options, specification.setup, record).completed()
        for message in [*record.concerns, *[repr(fit.diagnostics())] * (not fit.diagnostics().ok)]:
            warn(message)
        return fit

    @classmethod
    def kind_for(cls, options: Any) -> Any:
        """The class of this construct's fits that have these options."""
        return cls

    def completed(self) -> Self:
        """The fit with whatever its construct derives once from new draws, and keeps in the saved file."""
        return self

    def refit(self, data: Any = None, **changes: Any) -> Self:
        """Fit again, with every choice as it was but those that are given.

        Parameters
        ----------
        data : Responses or Ratings, optional
            Other data than the fit's own.
        **changes
            Fields of ``fit.options``, settings of `bayespsych.sample`, or ``priors=`` to add to the fit's own.
            Give again any prior that ``fit.priors`` can only describe.

        Examples
        --------
        >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
        >>> fit.refit(model="rasch", progress=False).options.model
        'rasch'
        """
        settings = self.record.sampler.settings | {"progress": True, "cores": None}
        options = ["priors", *(each.name for each in fields(self.options))]
        for name in set(changes).difference(options, settings):
            raise KeywordError.of("refit", name, [*options, *settings])
        settings = {name: changes.pop(name, value) for name, value in settings.items()}
        warn_of_additions(self)
        model = model_again(self, people_of(self, "a refit") if data is None else data, **changes)
        return fitted(type(self), model, **settings)

    def to_arviz(
        self,
        *,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        draws: int | None = None,
        seed: int | None = None,
    ) -> xr.DataTree:
        """A copy of ``idata`` with what ``az.loo``, ``az.psense_summary`` and ``az.plot_ppc_*`` need.

        The new groups hold at most 1 GB: past that every group is thinned, with a warning. They come with
        ``observed_data``, and leave out people who gave no response.

        Parameters
        ----------
        log_likelihood : bool
            Add each person's, with theta or the true score integrated out. In a G study it is each target's
            given the others', which suits ``az.loo`` but does not sum to the likelihood.
        posterior_predictive : bool
            Add the responses of new people like these, with NaN where these have none.
        draws : int, optional
            The most draws to keep in all. `bayespsych.compare` takes at most 1,000.
        seed : int, optional
            By default the new responses follow the fit's seed.

        Examples
        --------
        >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
        >>> fit.to_arviz(log_likelihood=True, draws=100)["log_likelihood"]["responses"].shape
        (4, 25, 1000)
        """
        idata = for_arviz.thinned(self.idata, draws)
        if not (log_likelihood or posterior_predictive):
            return idata
        posterior, settled = self._as_modelled(idata["posterior"].to_dataset())
        options = {each.name: getattr(self.options, each.name) for each in fields(self.options)}
        with silenced():
            # The likelihood is the same under any priors, and not all of a user's can be made again.
            model = part(self.construct, "factory")(people_of(self, "to_arviz"), **options | settled)
        if getattr(self.data, "survey", None):
            warn(
                "ArviZ knows no survey's weights or design, so az.loo and the predictive plots will count these "
                "people equally and as independent. For a fair comparison, fit the data read with survey=False."
            )
        rng = generator(self, seed) if posterior_predictive else None
        return for_arviz.with_groups(
            idata, posterior, model, bool(log_likelihood), rng, may_thin=draws is None
        )

    def _as_modelled(self, posterior: xr.Dataset) -> tuple[xr.Dataset, dict[str, Any]]:
        """Some draws with all that today's likelihood takes, and the options that give it for each person."""
        return posterior, {}

    @property
    def posterior(self) -> xr.Dataset:
        """The draws, with dims ``chain`` and ``draw``."""
        return self.idata["posterior"].to_dataset()

    @cached_property
    def refits(self) -> dict[str, "Fit"]:
        """The further fits sampled from this one so far, such as that for DIF, by a phrase that names each."""
        return {}

    @property
    def priors(self) -> pd.DataFrame:
        """Each ``parameter``, its ``prior``, its ``source`` (default, user or fixed) and its ``meaning``."""
        return pd.DataFrame(self.record.priors).set_index("parameter", drop=False).rename_axis(None)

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

    @remembered
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample sizes and divergences, with ``.ok`` and advice in words."""
        return diagnose(self.idata, self.record.problems)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML report; see `bayespsych.report.write_report`."""
        from bayespsych.report import write_report

        return write_report(self, path, **options)

    provenance = property(written)
    save = storage.save
    without_small_groups = small_groups.without_labels
    plot_trace = Plot("plots.sampler:trace")
    plot_forest = Plot("plots.sampler:forest")

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.3f}".format, max_rows=130)
        return "\n".join([self.title, table, *self.notes(), repr(self.diagnostics())])

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format="{:.3f}".format, max_rows=130, border=0)
        lines = [*self.notes(), *repr(self.diagnostics()).splitlines()]
        below = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
        return f'<div class="tex2jax_ignore"><p><b>{html.escape(self.title)}</b></p>{table}{below}</div>'


def fitted[F: Fit](kind: type[F], model: Any, **sampler: Any) -> F:
    """Sample a factory's model, and make its fit."""
    from bayespsych.engine.sampling import sample

    return kind.from_draws(sample(model, **sampler), model)


def model_again(fit: Fit, data: Any, priors: Mapping[str, Any] | None = None, **changes: Any) -> Any:
    """The unsampled model of a fit for some `data`, with some options changed and some `priors` added."""
    options = {each.name: getattr(fit.options, each.name) for each in fields(fit.options)}
    factory = part(fit.construct, "factory")
    return factory(data, **options | changes, priors={**inherited_priors(fit), **(priors or {})})


def inherited_priors(fit: Fit) -> dict[str, Inherited]:
    """The user's own priors, as text."""
    return {row.parameter: Inherited(row.prior) for row in fit.record.priors if row.source == "user"}


def warn_of_additions(fit: Fit) -> None:
    """Say so if a refit lacks what a user added to the model."""
    if fit.record.additions:
        warn(
            f"This refits the factory's model, without the {listing(fit.record.additions)} that you added to it."
        )


def people_of(fit: Fit, purpose: str) -> Any:
    """The data, for work that needs each person's rows."""
    if not fit.record.people:
        raise DataError(f"This fit was saved with people=False, and {purpose} needs people's responses.")
    return fit.data


def generator(fit: Fit, seed: int | None = None, stream: int = 1) -> np.random.Generator:
    """Random numbers for derived draws. They follow the fit's seed unless given another."""
    seed = fit.record.sampler.seed or 0 if seed is None else seed
    if not isinstance(seed, Integral) or seed < 0:
        raise ModelError(f"seed must be a whole number of at least 0; it is {seed!r}.")
    return np.random.default_rng([int(seed), stream])


def crosscheck_table(classical: pd.Series, posterior: pd.DataFrame) -> pd.DataFrame:
    """Lay classical values beside summarised draws. They agree when the interval holds the value."""
    table = posterior.loc[classical.index, ["median", "lower", "upper"]]
    table = table.rename(columns={"median": "posterior"})
    table.insert(0, "classical", classical)
    return table.assign(agrees=classical.between(table["lower"], table["upper"])).rename_axis("quantity")
