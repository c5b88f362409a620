"""Item parameters on a scale: what a bank holds, and how it is cut down and moved."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import xarray as xr

from bayespsych.draws import point, sample_dims, thin
from bayespsych.errors import ModelError, listing, require_known
from bayespsych.irt.construction import parameter_dims
from bayespsych.irt.layout import Layout

if TYPE_CHECKING:
    from bayespsych.data import Coding

type Number = float | xr.DataArray


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ItemParameters:
    """The contents of an `ItemBank`."""

    layout: Layout
    parameters: xr.Dataset
    mean: Number
    stated_sd: Number | None
    coding: "Coding | None"
    labels: Mapping[str, str]

    @classmethod
    def from_parameters(
        cls,
        layout: Layout,
        parameters: xr.Dataset,
        *,
        mean: Number = 0.0,
        sd: Number = 1.0,
        coding: "Coding | None" = None,
        labels: Mapping[str, str] | None = None,
    ) -> Self:
        """A bank from a Dataset of ``a``, ``intercept`` and any extras in the layout's order, with D = 1."""
        bank = object.__new__(cls)
        bank._hold(layout, parameters, mean, sd, coding, labels)
        return bank

    def _hold(
        self, layout: Layout, parameters: xr.Dataset, mean: Any, sd: Any, coding: Any, labels: Any
    ) -> None:
        stated = sd is not None
        mean, sd = (
            x if isinstance(x, xr.DataArray) and x.ndim else float(x) for x in (mean, sd if stated else 1)
        )
        if not (np.isfinite(mean) & np.isfinite(sd) & (sd > 0)).all():
            raise ModelError("The population needs a finite mean= and a positive sd=.")
        held = parameters[list(parameter_dims(layout))].reset_coords(drop=True)
        held = held.assign_coords({"item": list(layout.items), **layout.step_coords})
        # Every parameter gets the draws of any, so that arrays line up.
        spread, *_ = xr.broadcast(held, xr.DataArray(mean), xr.DataArray(sd), exclude=["item", "step"])
        spread = spread.transpose(*sample_dims(spread), ...).transpose(..., "item", "step")
        stems = {item: labels[item] for item in layout.items if item in (labels or {})}
        vars(self).update(layout=layout, parameters=spread, mean=mean, coding=coding, labels=stems)
        vars(self).update(stated_sd=sd if stated else None)

    def replace(self, **changes: Any) -> Self:
        """A copy with another ``mean``, ``sd``, ``coding``, ``labels``, ``parameters`` or ``layout``."""
        names = ("layout", "parameters", "mean", "sd", "coding", "labels")
        for name in changes:
            require_known(name, names, "part of a bank")
        bank = copy.copy(self)
        parts: dict[str, Any] = {name: getattr(self, name) for name in names} | {"sd": self.stated_sd}
        bank._hold(**parts | changes)
        return bank

    @property
    def sd(self) -> Number:
        """The population's SD. Where none was stated, 1 serves for drawing curves and for nothing else."""
        return 1.0 if self.stated_sd is None else self.stated_sd

    def require_population(self) -> None:
        """Refuse to use a population whose SD nobody stated."""
        if self.stated_sd is None:
            raise ModelError(
                "Every slope of this bank is 1, as in a Rasch model, so the population's SD was estimated, "
                "and the table does not state it. Give it as sd= (in mirt, the root of COV_11) or in a "
                "column population_sd, or score without a prior, by method='wle'."
            )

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
    def population(self) -> tuple[np.ndarray, np.ndarray]:
        """The population's mean and SD as plain arrays, with one value for each draw."""
        like = xr.zeros_like(self.parameters["a"].isel(item=0, drop=True))
        return (like + self.mean).to_numpy(), (like + self.sd).to_numpy()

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
        return self._mapped(point) if sample_dims(self.parameters) else self

    def thin(self, most: int) -> Self:
        """The bank with at most `most` draws, evenly spaced."""
        return self._mapped(lambda draws: thin(draws, most))

    def _mapped(self, function: Any) -> Self:
        mean, sd = (function(x) if isinstance(x, xr.DataArray) else x for x in (self.mean, self.stated_sd))
        return self.replace(parameters=function(self.parameters), mean=mean, sd=sd)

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
        for name in ["a", *(name for name, extra in self.layout.extras.items() if extra.slope)]:
            moved[name] = moved[name] / slope
            by_step = moved[name].isel(item=owners, missing_dims="ignore")
            if name != "a" and self.layout.extras[name].centred:
                by_step = by_step - by_step.groupby(owners.rename("owner")).mean().isel(owner=owners).variable
            multiplier = multiplier + by_step.reset_coords(drop=True)
        moved["intercept"] = moved["intercept"] - multiplier * intercept
        sd = None if self.stated_sd is None else slope * self.sd
        return self.replace(parameters=moved, mean=slope * self.mean + intercept, sd=sd)
