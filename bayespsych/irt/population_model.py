"""What a fitted population model says about people and groups."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayespsych.data.grouping import Regressors, cluster_units, group_positions

if TYPE_CHECKING:
    from bayespsych.data import Responses


def person_priors(draws: xr.Dataset, data: "Responses", covariates: Mapping[str, Any] | None) -> xr.Dataset:
    """The prior ``mean`` and ``sd`` of each cell of like people, and each person's ``person_cell``."""
    group = group_positions(data, list(draws.get_index("group")))
    unit = np.full(len(group), -1)
    if "cluster_effect" in draws and data.cluster is not None:
        unit = draws.get_index("cluster").get_indexer(cluster_units(data))
    coding = Regressors.from_json(covariates) if covariates else None
    x = coding.matrix(data, group) if coding else np.empty((len(group), 0))
    if coding or "cluster_effect" in draws:
        keys = np.column_stack([group, unit, x])
        _, first, cell = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    else:
        _, first, cell = np.unique(group, return_index=True, return_inverse=True)

    def by_cell(name: str, dim: str, positions: np.ndarray) -> xr.DataArray:
        return draws[name].isel({dim: xr.DataArray(positions[first], dims="cell")}).drop_vars(dim)

    mean = by_cell("group_mean", "group", group)
    sd = by_cell("residual_sd" if "residual_sd" in draws else "group_sd", "group", group)
    if coding:
        mean = mean + xr.dot(
            draws["beta"], xr.DataArray(x[first], dims=("cell", "covariate")), dim="covariate"
        )
        mean = mean + by_cell("covariate_offset", "group", group)
    if "cluster_effect" in draws:
        known = xr.DataArray(unit[first] >= 0, dims="cell")
        mean = mean + by_cell("cluster_effect", "cluster", unit).where(known, 0.0)
        sd = sd.where(known, sd / np.sqrt(1 - by_cell("icc", "group", group)))
    cells = xr.DataArray(cell.ravel(), coords={"person": data.people.to_numpy()}, dims="person")
    return xr.Dataset({"mean": mean, "sd": sd, "person_cell": cells})
