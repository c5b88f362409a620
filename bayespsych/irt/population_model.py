"""What a fitted population model says about people and groups."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bayespsych.data.covariates import Regressors
from bayespsych.data.gaps import Gap
from bayespsych.data.grouping import cluster_units, group_positions
from bayespsych.irt.population import Population, dilution

if TYPE_CHECKING:
    from bayespsych.data import Responses


# The variables of a posterior that describe the population.
VARIABLES = (
    "group_mean",
    "group_sd",
    "residual_sd",
    "beta",
    "group_beta",
    "covariate_offset",
    "cluster_effect",
    "icc",
    "shape",
)
DILUTIONS = 20


def cell_populations(
    draws: xr.Dataset, data: "Responses", coding: Regressors | None
) -> tuple[Population, np.ndarray]:
    """The population of each ``cell`` of like people, and each person's cell."""
    group = group_positions(data, list(draws.get_index("group")))
    unit = np.full(len(group), -1)
    if "cluster_effect" in draws and data.cluster is not None:
        unit = draws.get_index("cluster").get_indexer(cluster_units(data))
    x, gaps = coding.matrix(data, group) if coding else (np.empty((len(group), 0)), [])
    pattern = np.zeros(len(group), int)
    for number, gap in enumerate(gaps, 1):
        pattern[gap.people] = number
    if coding or "cluster_effect" in draws:
        keys = np.column_stack([group, unit, pattern, x])
        _, first, cell = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    else:
        _, first, cell = np.unique(group, return_index=True, return_inverse=True)

    def by_cell(name: str, dim: str, positions: np.ndarray) -> xr.DataArray:
        return draws[name].isel({dim: xr.DataArray(positions[first], dims="cell")}).drop_vars(dim)

    mean = by_cell("group_mean", "group", group)
    sd = by_cell("residual_sd" if "residual_sd" in draws else "group_sd", "group", group)
    if coding:
        beta = group_coefficients(draws)
        slopes = beta.transpose("group", ..., "covariate").to_numpy()
        explained = np.empty((*slopes.shape[1:-1], len(first)))
        for position, own in enumerate(slopes):
            members = group[first] == position
            explained[..., members] = own @ x[first[members]].T
        dims = (*(dim for dim in beta.dims if dim not in ("group", "covariate")), "cell")
        mean = mean + xr.DataArray(explained, dims=dims) + by_cell("covariate_offset", "group", group)
    if "cluster_effect" in draws:
        known = xr.DataArray(unit[first] >= 0, dims="cell")
        mean = mean + by_cell("cluster_effect", "cluster", unit).where(known, 0.0)
        sd = sd.where(known, sd / np.sqrt(1 - by_cell("icc", "group", group)))
    shape, member = draws.get("shape"), group[first]
    if gaps:
        narrow, sd = sd, (sd**2 + xr.DataArray(_added(slopes, gaps)[..., pattern[first]], dims=dims)) ** 0.5
        if shape is not None:
            # A few steps of dilution keep the shapes few, however many patterns of gaps there are.
            steps = (DILUTIONS * dilution(narrow, sd).mean(dims[:-1])).round().to_numpy().astype(int)
            kinds, member = np.unique(np.column_stack([member, steps]), axis=0, return_inverse=True)
            shape = shape.isel(group=kinds[:, 0]).drop_vars("group")
            shape = shape * xr.DataArray(kinds[:, 1] / DILUTIONS, dims="group")
    forms = draws["group_sd"] if shape is None else shape.isel(cosine=0, drop=True)
    cells = Population.of(xr.zeros_like(forms), 1.0, shape).members(member)
    return cells.placed(mean, sd), cell.ravel()


def group_coefficients(draws: xr.Dataset) -> xr.DataArray:
    """The coefficients along ``group``, also where there is one group or all share them."""
    return draws.get("group_beta", draws["beta"].expand_dims(group=draws.get_index("group")))


def _added(slopes: np.ndarray, gaps: list[Gap]) -> np.ndarray:
    """The variance of theta that no gap adds, and then each of the `gaps`, along the last axis."""
    added = np.zeros((*slopes.shape[1:-1], len(gaps) + 1))
    for number, gap in enumerate(gaps, 1):
        own = slopes[gap.group][..., gap.terms]
        added[..., number] = (own @ gap.covariance * own).sum(axis=-1)
    return added
