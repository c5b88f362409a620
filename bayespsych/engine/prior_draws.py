"""Draws from a model's priors alone."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import xarray as xr

from bayespsych.engine.graphs import graph_work


@graph_work()
def prior_draws(model: pm.Model, names: Sequence[str], draws: int, rng: np.random.Generator) -> xr.Dataset:
    """Draws of the named variables, as one chain."""
    # A few hundred draws in Python take far less time than compiling would.
    values = pm.draw([model[name] for name in names], draws, random_seed=rng, mode="FAST_COMPILE")
    dims = {name: model.named_vars_to_dims.get(name, ()) for name in names}
    return xr.Dataset(
        {
            name: (("chain", "draw", *dims[name]), value[None])
            for name, value in zip(names, values, strict=True)
        },
        {dim: list(model.coords[dim]) for own in dims.values() for dim in own},
    )
