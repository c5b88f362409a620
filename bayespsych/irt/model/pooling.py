"""The free variables behind item terms: with a prior of their own, or pooled across items."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.priors import Priors
from bayespsych.irt.layout import Layout

# The priors of the mean and SD with which each parameter is pooled across items. The SDs keep away
# from zero, so that one odd item is not dragged to the rest.
POOLS = {
    "log_a": ("log slopes", "Normal(0, 0.7)", "LogNormal(-0.916, 0.4)"),
    "d": ("intercepts", "Normal(0, 2)", "LogNormal(0.182, 0.4)"),
    "logit_c": ("logits of c", "Normal(-1.7, 0.7)", "LogNormal(-0.693, 0.4)"),
}


class ItemVariables:
    """Adds the dims ``item`` and ``step``, and variables along parts of them, to the current model."""

    def __init__(self, layout: Layout, priors: Priors, start: dict[str, Any]) -> None:
        self.priors, self.start = priors, start
        self.labels = {"item": np.array(layout.items), "step": np.array(layout.step_coords["step"])}
        pm.modelcontext(None).add_coords({dim: labels.tolist() for dim, labels in self.labels.items()})

    def dim(self, prefix: str, chosen: np.ndarray, dim: str = "item") -> str:
        """The dim of the `chosen` items or steps."""
        if chosen.all():
            return dim
        pm.modelcontext(None).add_coord(f"{prefix}_{dim}", self.labels[dim][chosen].tolist())
        return f"{prefix}_{dim}"

    def own(
        self, name: str, prior: str, meaning: str, support: str, dim: str | None, start: Any, **values: Any
    ) -> TensorVariable:
        """A variable whose `prior` a user can replace by its `name`."""
        self.start[f"{name}_free"] = start
        return self.priors.variable(
            name, prior, meaning, support=support, dims=dim, variable=f"{name}_free", **values
        )

    def pooled(
        self, parameter: str, name: str, dim: str, rough: np.ndarray, estimate: Any, error: Any
    ) -> tuple[TensorVariable, TensorVariable, TensorVariable]:
        """Normal(mean, sd) across items, each sampled about its shrunken estimate in units of its posterior SD.

        The prior is exactly the centred one. But whether the data outweigh it or not, there is no funnel.
        `estimate` and `error` are tensors for what the data alone say, and `rough` sets the start. The mean
        and the SD follow the values.
        """
        plural, mean_prior, sd_prior = POOLS[name]
        mean = self.priors.variable(f"{name}_mean", mean_prior, f"mean of the items' {plural}")
        sd = self.priors.variable(f"{name}_sd", sd_prior, f"SD of the items' {plural}", support="positive")
        pooled = f"{name.replace('_', ' ')} ~ Normal({name}_mean, {name}_sd)"
        self.priors.listed(parameter, pooled, "pooled across items", source="default")
        self.start[f"{name}_mean"] = rough.mean()
        return mean + self.shrunken(name, dim, sd, estimate - mean, error), mean, sd

    def shrunken(self, name: str, dim: str, sd: TensorVariable, estimate: Any, error: Any) -> TensorVariable:
        """Normal(0, sd), in the coordinates of `pooled`."""
        ratio = sd / error
        stretch = pt.sqrt(1 + ratio**2)
        shift = estimate * ratio**2 / (stretch * sd)
        raw = pm.Normal(f"{name}_raw", -shift, stretch, dims=dim)
        self.start[f"{name}_raw"] = np.zeros(len(pm.modelcontext(None).coords[dim]))
        return (raw + shift) * sd / stretch
