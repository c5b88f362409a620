"""What a fitted population model says about people and groups."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bayespsych.data.grouping import Regressors, cluster_units, group_positions
from bayespsych.irt.population import Population

if TYPE_CHECKING:
    from bayespsych.data import Responses


# The variables of a posterior that describe the population.
VARIABLES = (
    "group_mean",
    "group_sd",
    "residual_sd",
    "beta",
    "covariate_offset",
    "cluster_effect",
    "icc",
    "shape",
)


def cell_populations(
    draws: xr.Dataset, data: "Responses", coding: Regressors | None
) -> tuple[Population, np.ndarray]:
    """The population of each ``cell`` of like people, and each person's cell."""
    group = group_positions(data, list(draws.get_index("group")))
    unit = np.full(len(group), -1)
    if "cluster_effect" in draws and data.cluster is not None:
        unit = draws.get_index("cluster").get_indexer(cluster_units(data))
    x = coding.matrix(data, group) if coding else np.empty((len(group), 0))
    if coding or "cluster_effect" in draws:
        keys = np.column_stack([group, unit, x])
        _, first, cell = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    else:
        _, first, cell = np.unique(group, return_index=True, return_inverse=True)

    def by_cell(name: str, dim: str, positions: np.ndarray) -> xr.DataArray:
        return draws[name].isel({dim: xr.DataArray(positions[first], dims="cell")}).drop_vars(dim)

    residual = Population.of(
        draws["group_mean"], draws.get("residual_sd", draws["group_sd"]), draws.get("shape")
    )
    cells = residual.members(group[first])
    mean, sd = cells.mean, cells.sd
    if coding:
        mean = mean + xr.dot(
            draws["beta"], xr.DataArray(x[first], dims=("cell", "covariate")), dim="covariate"
        )
        mean = mean + by_cell("covariate_offset", "group", group)
    if "cluster_effect" in draws:
        known = xr.DataArray(unit[first] >= 0, dims="cell")
        mean = mean + by_cell("cluster_effect", "cluster", unit).where(known, 0.0)
        sd = sd.where(known, sd / np.sqrt(1 - by_cell("icc", "group", group)))
    return cells.placed(mean, sd), cell.ravel()
