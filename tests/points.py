"""A model's graph, evaluated at a chosen point with no sampling."""

import numpy as np
import pytensor
import xarray as xr

from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.observed import likelihood_of


def at_a_point(model, start, extra=None):
    """Every named variable near the starting point, as a Dataset with no draws."""
    generator, values = np.random.default_rng(0), []
    for rv in model.free_RVs:
        shape = [len(model.coords[dim]) for dim in model.named_vars_to_dims.get(rv.name) or ()]
        value = np.broadcast_to(start.get(rv.name, 0.4), shape)
        values.append(value + (generator.normal(0, 0.5, shape) if (value == 0).all() else 0.05 * value))
    outputs = {v.name: v for v in (*model.free_RVs, *model.deterministics, *model.potentials)} | (extra or {})
    if found := likelihood_of(model):
        outputs[found[0].name] = found[1].total(found[2])
    function = pytensor.function(model.free_RVs, list(outputs.values()), mode=PLAIN, on_unused_input="ignore")
    found = xr.Dataset(
        {
            name: (model.named_vars_to_dims.get(name, [f"{name}_dim"])[: np.ndim(value)], value)
            for name, value in zip(outputs, function(*values), strict=True)
        }
    )
    return found.assign_coords({dim: list(labels) for dim, labels in model.coords.items()})
