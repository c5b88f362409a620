"""What the subjects' cases share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

import bayespsych as bp
from bayespsych.engine.prior_draws import prior_draws

# Narrower than the defaults, which would often draw a test that nearly everyone passes or fails.
CENTRES = {"d_mean": "Normal(0, 1)"}
SLOPES = {"log_a_mean": "Normal(0.2, 0.3)"}
GROUPS = {"group_mean": "Normal(0, 0.5)", "group_sd": "LogNormal(0, 0.2)"}

# A model of simulated data, the truth, and the function that gives the quantities to rank from either it or draws.
type Case = tuple[Any, xr.Dataset, Callable[[xr.Dataset], dict[str, Any]]]
type Factories = dict[str, Callable[[np.random.Generator], Case | None]]


def from_prior(model: Any, names: list[str], rng: np.random.Generator) -> tuple[xr.Dataset, bp.ItemBank]:
    truth = prior_draws(model, [name for name in names if name in model.named_vars], 2, rng).isel(
        chain=0, draw=0, drop=True
    )
    layout = model.specification.setup.choice.layout
    return truth, bp.ItemBank.from_parameters(layout, truth[["a", "intercept", *layout.extras]])


def last_of_each(names: list[str], draws: xr.Dataset) -> dict[str, Any]:
    """Each variable's last element, and the mean slope, which an error common to all items would move."""
    chosen = {name: draws[name] for name in names if name in draws and name != "c"}
    ranked = {
        name: x.isel({dim: -1 for dim in x.dims if dim not in ("chain", "draw")})
        for name, x in chosen.items()
    }
    guessing = {"c": draws["c"].isel(item=-1)} if "logit_c_sd" in draws else {}
    return ranked | guessing | ({"mean a": draws["a"].mean("item")} if "log_a_sd" in draws else {})
