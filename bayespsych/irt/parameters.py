"""Item parameters on a scale: what a bank holds, and how it is cut down and moved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr

from bayespsych.draws import point, sample_dims, thin
from bayespsych.errors import ModelError, listing, require_known
from bayespsych.irt.layout import Layout
from bayespsych.irt.population import Number, Population

if TYPE_CHECKING:
    from bayespsych.data import Coding


@dataclass(frozen=True, repr=False, eq=False)
class ItemParameters:
    """The contents of an `ItemBank`. Unless ``sd_stated``, the population serves for drawing curves only."""

    layout: Layout
    parameters: xr.Dataset
    population: Population
    coding: "Coding | None" = None
    labels: Mapping[str, str] = field(default_factory=dict)
    sd_stated: bool = True

    def __post_init__(self) -> None:
        layout = self.layout
        held = self.parameters[list(layout.parameter_dims)].reset_coords(drop=True)
        held = held.assign_coords({"item": list(layout.items), **layout.step_coords})
        # Every parameter gets the draws of any, so that arrays line up.
        held, mean = xr.broadcast(held, self.population.mean, exclude=["item", "step"])
        held = held.transpose(*sample_dims(held), ...).transpose(..., "item", "step")
        population = self.population.placed(mean.transpose(*held["a"].dims[:-1]), self.population.sd)
        stems = {item: self.labels[item] for item in layout.items if item in self.labels}
        vars(self).update(parameters=held, population=population, labels=stems)

    @classmethod
    def from_parameters(
        cls, layout: Layout, parameters: xr.Dataset, population: Population | None = None, **others: Any
    ) -> Self:
        """A bank from a Dataset of ``a``, ``intercept`` and any extras in the layout's order, with D = 1."""
        bank = object.__new__(cls)
        ItemParameters.__init__(bank, layout, parameters, population or Population.of(), **others)
        return bank

    def replace(self, *, mean: Number | None = None, sd: Number | None = None, **changes: Any) -> Self:
        """A copy with another ``mean``, ``sd``, ``population``, ``coding``, ``labels`` or ``parameters``."""
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        for name in changes:
            require_known(name, [*parts, "mean", "sd"], "part of a bank")
        if mean is not None or sd is not None:
            moments = self.mean if mean is None else mean, self.sd if sd is None else sd
            parts |= {
                "population": self.population.placed(*moments),
                "sd_stated": self.sd_stated or sd is not None,
            }
        return self.from_parameters(**parts | changes)

    @property
    def mean(self) -> Number:
        """The population's mean."""
        return self.population.mean if self.draw_dims else float(self.population.mean)

    @property
    def sd(self) -> Number:
        """The population's SD."""
        return self.population.sd if self.draw_dims else float(self.population.sd)

    @property
    def prior(self) -> Population:
        """The population, for a result that depends on it. Refuses one whose SD nobody stated."""
        if not self.sd_stated:
            raise ModelError(
                "Every slope of this bank is 1, as in a Rasch model, so the population's SD was estimated, "
                "and the table does not state it. Give it as sd= (in mirt, the root of COV_11) or in a "
                "column population_sd, or score without a prior, by method='wle'."
            )
        return self.population

    @property
    def items(self) -> tuple[str, ...]:
        return self.layout.items

    @property
    def draw_dims(self) -> tuple[str, ...]:
        """The dims that come before ``item``: none for a point bank."""
        return tuple(map(str, self.parameters["a"].dims[:-1]))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The parameters as plain arrays ``(..., item or step)``."""
        return {str(name): values.to_numpy() for name, values in self.parameters.items()}

    @property
    def flat_arrays(self) -> dict[str, np.ndarray]:
        """`arrays` with the draws along one axis."""
        return {name: values.reshape(-1, values.shape[-1]) for name, values in self.arrays.items()}

    @property
    def a(self) -> xr.DataArray:
        """Slopes, with D = 1."""
        return self.parameters["a"]

    @property
    def d(self) -> xr.DataArray:
        """The mean of each item's intercepts."""
        sums = np.add.reduceat(self.arrays["intercept"], self.layout.first_step[:-1], axis=-1)
        return self.a.copy(data=sums / (self.layout.n_categories - 1)).rename("d")

    @property
    def b(self) -> xr.DataArray:
        """Difficulties: the mean of each item's thresholds."""
        return (-self.d / self.a).rename("b")

    @property
    def c(self) -> xr.DataArray:
        """Lower asymptotes, zero for items that have none."""
        return self.parameters.get("c", xr.zeros_like(self.a)).rename("c")

    @property
    def threshold(self) -> xr.DataArray:
        """Each step's threshold."""
        return (-self.parameters["intercept"] / self.arrays["a"][..., self.layout.step_item]).rename(
            "threshold"
        )

    def point(self) -> Self:
        """The bank of the posterior medians of slopes, intercepts, extras and the population."""
        return self.map(point) if sample_dims(self.parameters) else self

    def thin(self, most: int) -> Self:
        """The bank with at most `most` draws, evenly spaced."""
        return self.map(lambda draws: thin(draws, most))

    def map(self, function: Callable[[xr.Dataset], xr.Dataset]) -> Self:
        """The bank that a selection or summary of the draws leaves."""
        return self.replace(parameters=function(self.parameters), population=self.population.map(function))

    def select(self, items: Sequence[str]) -> Self:
        """The bank of some items, in the order given."""
        names = [items] if isinstance(items, str) else list(items)
        position = {item: k for k, item in enumerate(self.items)}
        for name in set(names) - set(position):
            require_known(name, self.items, "item")
        if not names or len(set(names)) < len(names):
            raise ModelError(f"Name at least one item, and none twice; these are [{listing(names)}].")
        positions = [position[name] for name in names]
        layout, steps = self.layout.take(positions)
        return self.replace(layout=layout, parameters=self.parameters.isel(item=positions, step=steps))

    def rescaled(self, slope: Number, intercept: Number) -> Self:
        """The same items and population on the scale ``slope * theta + intercept``. Either may be draws."""
        if not np.all(np.isfinite(slope) & (slope > 0)):
            raise ModelError("A change of scale needs a positive slope.")
        owners = xr.DataArray(self.layout.step_item, dims="step")
        moved, multiplier = self.parameters.copy(), xr.DataArray(0.0)
        for name in self.layout.slopes:
            moved[name] = moved[name] / slope
            by_step = moved[name].isel(item=owners, missing_dims="ignore")
            if name != "a" and self.layout.extras[name].centred:
                by_step = by_step - by_step.groupby(owners.rename("owner")).mean().isel(owner=owners).variable
            multiplier = multiplier + by_step.reset_coords(drop=True)
        moved["intercept"] = moved["intercept"] - multiplier * intercept
        return self.replace(parameters=moved, population=self.population.rescaled(slope, intercept))

    def harder(self, shift: xr.DataArray) -> Self:
        """The bank with each item's curves moved up the scale by `shift`, which may have draws."""
        per_unit = self.parameters["intercept"] - self.rescaled(1.0, 1.0).parameters["intercept"]
        owners = xr.DataArray(self.layout.step_item, dims="step")
        by_step = shift.drop_vars("item", errors="ignore").isel(item=owners).reset_coords(drop=True)
        moved = self.parameters["intercept"] - per_unit * by_step
        return self.replace(parameters=self.parameters.assign(intercept=moved))

    def steeper(self, ratio: xr.DataArray, pivot: xr.DataArray) -> Self:
        """The bank with each item's slopes times `ratio`, and its probabilities at the theta `pivot` kept."""
        ratio, pivot = (x.drop_vars("item", errors="ignore") for x in (ratio, pivot))
        moved = self.harder((ratio - 1) * pivot).parameters
        by_step = ratio.isel(item=xr.DataArray(self.layout.step_item, dims="step"))
        slopes = {n: moved[n] * (ratio if "item" in moved[n].dims else by_step) for n in self.layout.slopes}
        return self.replace(parameters=moved.assign(slopes))
