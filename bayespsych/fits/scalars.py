"""A posterior as one list of named scalar parameters."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS, flattened
from bayespsych.errors import ModelError, require_known


def scalar_draws(posterior: xr.Dataset, names: str | Sequence[str] | None = None) -> xr.DataArray:
    """Draws with dims (chain, draw, parameter), without the parameters that are fixed.

    `names` are whole variables, such as "a", or their elements, such as "a[item1]".
    """
    elements: dict[str, list[str]] = {}
    values: dict[str, np.ndarray] = {}
    for name, array in posterior.data_vars.items():
        elements[str(name)], rows = flattened(array)
        values |= zip(elements[str(name)], rows, strict=True)

    chosen = []
    for name in elements if names is None else [names] if isinstance(names, str) else names:
        require_known(name, {**elements, **values}, "parameter")
        chosen += elements.get(name, [name])
    chosen = [name for name in dict.fromkeys(chosen) if np.ptp(values[name]) > 0]
    if not chosen:
        raise ModelError("None of these parameters varies across the draws: the model fixes them.")
    stacked = np.stack([values[name] for name in chosen], axis=-1)
    coords = {dim: posterior.get_index(dim) for dim in SAMPLE_DIMS} | {"parameter": chosen}
    return xr.DataArray(stacked, coords, [*SAMPLE_DIMS, "parameter"], name="value")
