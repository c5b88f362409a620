"""The distribution of theta: groups, a latent regression and clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.data.grouping import (
    UNGROUPED,
    Regressors,
    answered,
    cluster_units,
    group_positions,
    ordered_labels,
)
from bayespsych.engine.priors import Priors, constant
from bayespsych.errors import DataError, ModelError, listing, require_known
from bayespsych.irt.model.shape import normal_knots
from bayespsych.irt.shape import Knots
from bayespsych.irt.versions import Versions

if TYPE_CHECKING:
    from bayespsych.data import Responses


@dataclass(frozen=True)
class PopulationTensors:
    """Each person's prior. A cell is a set of people with one prior mean.

    Attributes
    ----------
    mean : tensor (cell,)
    sd : tensor (group,)
        The residual SD within a cell.
    cell : int array (person,)
    group : int array (cell,)
    knots : Knots
        Of each group's residual, with none for a normal.
    reference, identification, covariates
        As in `IRTSetup`.
    shape : tensor (group, cosine), optional
    rough : mapping
        Rough values of any ``shape``.
    """

    mean: TensorVariable
    sd: TensorVariable
    cell: np.ndarray
    group: np.ndarray
    knots: Knots
    reference: str
    identification: str
    covariates: Regressors | None
    shape: TensorVariable | None = None
    rough: Mapping[str, np.ndarray] = field(default_factory=dict)


def population_tensors(
    data: "Responses",
    priors: Priors,
    start: dict[str, Any],
    *,
    reference: str | None = None,
    free_scale: bool = False,
    free_origin: bool = False,
    groups: Sequence[str] | None = None,
) -> PopulationTensors:
    """Add the population to the current model.

    ``group_mean`` and ``group_sd`` describe whole groups, with the spread that covariates and clusters add.

    Parameters
    ----------
    reference : str, optional
        The group that sets the scale; the first by default.
    free_scale, free_origin : bool
        Whether the items, instead of the reference group, fix the unit and the zero of theta.
    groups : sequence of str, optional
        The order of the groups, which are otherwise sorted.
    """
    if data.group is None and reference not in (None, UNGROUPED):
        raise ModelError(f"reference={reference!r} names a group, but the data were read without group=.")
    groups = list(groups or ([UNGROUPED] if data.group is None else ordered_labels(data.group)))
    reference = groups[0] if reference is None else str(reference)
    require_known(reference, groups, "reference group")
    group = group_positions(data, groups)
    counted = answered(data)
    if empty := [groups[k] for k in np.flatnonzero(np.bincount(group[counted], minlength=len(groups)) == 0)]:
        raise DataError(f"Nobody in group {listing(empty)} gave a response. Leave those people out.")
    if len(groups) > 1 and not free_origin:
        Versions.of(data, groups, reference)  # Refuses groups that no items join.

    pm.modelcontext(None).add_coord("group", groups)
    mean = _by_group(priors, start, "mean", groups, None if free_origin else reference)
    sd = _by_group(priors, start, "sd", groups, None if free_scale else reference)
    pm.Deterministic("group_mean", mean, dims="group")
    identification, coding = _identification(reference, len(groups), free_origin, free_scale), None
    if len(data.covariates.columns):
        coding = Regressors.of(data, group)
    if coding is None and data.cluster is None:
        pm.Deterministic("group_sd", sd, dims="group")
        return PopulationTensors(
            mean,
            sd,
            group,
            np.arange(len(groups)),
            normal_knots(len(groups)),
            reference,
            identification,
            coding,
        )

    keys = [group]
    if coding:
        x = coding.matrix(data, group)
        keys += list(x.T)
    if data.cluster is not None:
        unit, units = pd.factorize(cluster_units(data), sort=True)
        keys.append(unit)
    _, first, cell = np.unique(np.column_stack(keys), axis=0, return_index=True, return_inverse=True)
    mean = mean[constant(group[first], int)]

    total = sd
    if coding:
        position = groups.index(reference)
        sampled = np.arange(len(x)) if data.cluster is None else pd.factorize(data.cluster)[0]
        beta, sd, total = _regression(priors, start, coding.names, x[counted], group[counted], sd, position)
        offset = _composition(priors, start, beta, x[counted], group[counted], sampled[counted])
        mean = mean + (constant(x[first]) * beta).sum(axis=1) + offset[constant(group[first], int)]
    pm.Deterministic("group_sd", total, dims="group")
    if data.cluster is not None:
        members = pd.DataFrame({"group": group, "cluster": data.cluster.to_numpy(), "size": counted})
        table = members.groupby(unit).agg({"group": "first", "cluster": "first", "size": "sum"})
        effect, sd = _clusters(priors, start, table.set_axis(units), groups, sd)
        mean = mean + effect[constant(unit[first], int)]
    pm.Deterministic("residual_sd", sd, dims="group")
    return PopulationTensors(
        mean, sd, cell.ravel(), group[first], normal_knots(len(groups)), reference, identification, coding
    )


def _by_group(
    priors: Priors, start: dict[str, Any], moment: str, groups: list[str], held: str | None
) -> TensorVariable:
    """Each group's mean or SD, that of the group `held` being 0 or 1."""
    standard, prior, support = (
        (0, "Normal(0, 2)", "real") if moment == "mean" else (1, "LogNormal(0, 0.7)", "positive")
    )
    free = [name for name in groups if name != held]
    fixed = constant(np.full(len(groups), standard))
    if not free:
        return fixed
    name, dim = f"group_{moment}", f"free_{moment}_group"
    pm.modelcontext(None).add_coord(dim, free)
    meaning = f"{'mean' if moment == 'mean' else 'SD'} of theta in a group"
    value = priors.variable(name, prior, meaning, support=support, dims=dim, variable=f"{name}_free")
    if name not in priors:
        start[f"{name}_free"] = np.full(len(free), float(standard))
    return value if held is None else fixed[constant([*map(groups.index, free)], int)].set(value)


def _regression(
    priors: Priors,
    start: dict[str, Any],
    names: list[str],
    x: np.ndarray,
    group: np.ndarray,
    sd: TensorVariable,
    reference: int,
) -> tuple[TensorVariable, TensorVariable, TensorVariable]:
    """Coefficients per unit of each covariate, and each group's residual and whole SD."""
    pm.modelcontext(None).add_coord("covariate", names)
    meaning = "effect of one SD of a covariate, in residual SDs of the reference group"
    raw = priors.variable("beta", "Normal(0, 1)", meaning, dims="covariate", variable="beta_standard")
    if "beta" not in priors:
        start["beta_standard"] = np.zeros(len(names))
    spread = x.std(axis=0)
    parts = [x[group == k] / spread for k in range(group.max() + 1)]
    covariance = constant([part.T @ part / len(part) for part in parts])
    explained = (covariance * raw[:, None] * raw).sum(axis=(1, 2))
    # One change of unit gives the reference group's whole SD the value that its residual SD had.
    position = constant(reference, int)
    unit, shrink = sd[position], 1 / pt.sqrt(1 + explained[position])
    beta = pm.Deterministic("beta", raw * unit * shrink / constant(spread), dims="covariate")
    # Set, so that rounding does not make a fixed SD look like a parameter.
    whole = (pt.sqrt(sd**2 + unit**2 * explained) * shrink)[position].set(unit)
    return beta, sd * shrink, whole


def _composition(
    priors: Priors,
    start: dict[str, Any],
    beta: TensorVariable,
    x: np.ndarray,
    group: np.ndarray,
    unit: np.ndarray,
) -> TensorVariable:
    """How far the covariates of the sample put it from its population, which ``group_mean`` describes."""
    from scipy.sparse import csr_array

    # Groups that share their clusters share this error too, and it largely cancels from their gap.
    terms, sizes = x.shape[1], np.bincount(group)
    units = pd.Series(unit).groupby(group).nunique().to_numpy()
    weighted = x * (np.sqrt(units / np.maximum(units - 1, 1)) / sizes)[group, None]
    places = np.repeat(unit, terms), (terms * group[:, None] + np.arange(terms)).ravel()
    totals = csr_array((weighted.ravel(), places))
    variances, directions = np.linalg.eigh((totals.T @ totals).toarray())
    root = (directions * np.sqrt(np.maximum(variances, 0))).reshape(len(sizes), terms, -1)
    priors.fixed("covariate_error", "Normal(0, 1)", "sampling error of covariates' means, in standard errors")
    error = pm.Normal("covariate_error", dims=("group", "covariate"))
    start["covariate_error"] = np.zeros((len(sizes), terms))
    offset = ((constant(root) * error.ravel()).sum(axis=2) * beta).sum(axis=1)
    return pm.Deterministic("covariate_offset", offset, dims="group")


def _clusters(
    priors: Priors, start: dict[str, Any], units: pd.DataFrame, groups: list[str], sd: TensorVariable
) -> tuple[TensorVariable, TensorVariable]:
    """The effect of each cluster within each group, and the SD left within clusters."""
    seen = units[units["size"] > 0]
    if lone := [groups[k] for k in np.flatnonzero(np.bincount(seen["group"]) < 2)]:
        raise DataError(
            f"Group {listing(lone)} has one cluster, whose effect cannot be told from the group's mean. "
            "Leave out cluster=, or give smaller clusters such as classes."
        )
    if seen["size"].max() < 2:
        raise DataError(
            "No cluster has two people in one group, so nothing is clustered. Leave out cluster=."
        )
    model = pm.modelcontext(None)
    model.add_coord("cluster", list(units.index))
    meaning = "share of a group's variance, beyond covariates, that lies between clusters"
    icc = priors.variable("icc", "Beta(1.5, 4)", meaning, support="unit", dims="group")
    between = (sd * pt.sqrt(icc))[constant(units["group"], int)]
    # A person's score carries about as much information as one draw with variance 1.25 sd^2.
    precision = constant(units["size"] / 1.25) * (icc / (1 - icc))[constant(units["group"], int)]
    priors.fixed("cluster_effect", "Normal(0, sqrt(icc) sd)", "a cluster's mean less its group's")

    parent, parents = pd.factorize(units["cluster"], sort=True)
    if len(parents) == len(units):
        standard = _effects("cluster_raw", "cluster", 1.0, precision, start)
    else:
        # One label in two groups may be one school or two; the data say how alike they are.
        model.add_coord("shared_cluster", list(parents))
        meaning = "correlation of the effects of clusters that have one label in different groups"
        shared = priors.variable("cluster_correlation", "Beta(1, 1)", meaning, support="unit")
        index = constant(parent, int)
        pooled = constant(np.zeros(len(parents)))[index].inc(precision / (1 + (1 - shared) * precision))
        common = _effects("shared_cluster_raw", "shared_cluster", shared, pooled, start)
        standard = common[index] + _effects("cluster_raw", "cluster", 1 - shared, precision, start)
    return pm.Deterministic("cluster_effect", between * standard, dims="cluster"), sd * pt.sqrt(1 - icc)


def _effects(name: str, dim: str, variance: Any, precision: TensorVariable, start: dict) -> TensorVariable:
    """Normal effects, sampled in units of their posterior SD, which leaves no funnel at any variance."""
    width = pt.sqrt(1 + variance * precision)
    start[name] = np.zeros(len(pm.modelcontext(None).coords[dim]))
    return pm.Normal(name, 0.0, width, dims=dim) * pt.sqrt(variance) / width


def _identification(reference: str, n_groups: int, free_origin: bool, free_scale: bool) -> str:
    if free_origin and free_scale:
        return "The items' stored parameters set the scale of theta."
    held = [text for text, free in (("mean 0", free_origin), ("SD 1", free_scale)) if not free]
    where = f" in the reference group {reference!r}" if n_groups > 1 else ""
    unit = ", and the items' slopes set its unit" if free_scale else ""
    return f"Theta has {' and '.join(held)}{where}{unit}."
