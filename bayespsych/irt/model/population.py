"""The distribution of theta: groups, a latent regression and clusters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.data.covariates import Regressors, rough_scores
from bayespsych.data.grouping import (
    UNGROUPED,
    answered,
    cluster_units,
    group_positions,
    ordered_labels,
)
from bayespsych.data.traits import Traits
from bayespsych.engine.parameters import Law, parameter
from bayespsych.engine.priors import Priors, constant
from bayespsych.errors import DataError, ModelError, listing, require_known
from bayespsych.irt.model.regression import SCORE_VARIANCE, composition, effects, regression
from bayespsych.irt.model.shape import learned_shape
from bayespsych.irt.model.strata import GapStrata
from bayespsych.irt.population import dilution
from bayespsych.irt.shape import TERMS, knots, middle_width
from bayespsych.irt.versions import Versions

if TYPE_CHECKING:
    from bayespsych.data import Responses


class CellDesign(NamedTuple):
    """Each cell's mean as a sum of some coefficients: their `columns` and `weights`, both ``(cell, term)``."""

    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def own(cls, cells: int) -> Self:
        """A coefficient for each cell."""
        return cls(np.arange(cells)[:, None], np.ones((cells, 1)))

    def means(self, coefficients: Any) -> Any:
        """From an array or a tensor."""
        return (coefficients[self.columns][:, None, :] @ self.weights[:, :, None])[:, 0, 0]

    def pullback(self, gradient: np.ndarray, size: int) -> np.ndarray:
        """A gradient in the `size` coefficients, from that in the means."""
        return np.bincount(self.columns.ravel(), (self.weights * gradient[:, None]).ravel(), size)


class Widening(NamedTuple):
    """Each cell's `stratum`, and each stratum's `group` and the `variance` that its unknown covariates add."""

    stratum: np.ndarray
    group: np.ndarray
    variance: TensorVariable


@dataclass(frozen=True)
class PopulationTensors:
    """Each person's prior. A cell is a set of people with one prior mean.

    Attributes
    ----------
    coefficients : tensor
    design : CellDesign
        They give each cell's mean.
    sd : tensor (group,)
        The residual SD within a cell.
    cell : int array (person,)
    group : int array (cell,)
    reference, identification, covariates
        As in `IRTSetup`.
    widening : Widening, optional
    composition : optional
        People's centred covariates, and the root of the variance of their means.
    shape : tensor (group, cosine), optional
        That of each group's residual.
    rough : mapping
        Rough values of any ``shape``.
    """

    coefficients: TensorVariable
    design: CellDesign
    sd: TensorVariable
    cell: np.ndarray
    group: np.ndarray
    reference: str
    identification: str
    covariates: Regressors | None
    widening: Widening | None = None
    composition: tuple[np.ndarray, np.ndarray] | None = None
    shape: TensorVariable | None = None
    rough: Mapping[str, np.ndarray] = field(default_factory=dict)

    def stratified(self) -> Self:
        """The same people with each stratum as a group of its own, as the likelihoods take them."""
        if self.widening is None:
            return self
        stratum, group, variance = self.widening
        sd = pt.sqrt(self.sd[group] ** 2 + variance)
        shape = None if self.shape is None else self.shape[group] * dilution(self.sd[group], sd)[:, None]
        rough = {name: values[group] for name, values in self.rough.items()}
        return replace(self, sd=sd, group=stratum, shape=shape, rough=rough, widening=None)


def population_tensors(
    data: "Responses",
    priors: Priors,
    start: dict[str, Any],
    *,
    reference: str | None = None,
    free_scale: bool = False,
    free_origin: bool = False,
    groups: Sequence[str] | None = None,
    traits: Traits | None = None,
    shape: np.ndarray | float | None = None,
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
    traits : Traits, optional
        Correlated traits, whose dim ``trait`` every mean and SD then has too.
    shape : array or float, optional
        The starting values of a learned shape. Without them the population is normal.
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
        for items in traits.items.values() if traits else [None]:
            Versions.of(data, groups, reference, items)  # Refuses groups that no items join.

    pm.modelcontext(None).add_coord("group", groups)
    dims = ("group", "trait") if traits else ("group",)
    mean, laws = _by_group(priors, start, "mean", groups, None if free_origin else reference, dims[1:])
    mean = parameter("group_mean", mean, dims, laws)
    sd, laws = _by_group(priors, start, "sd", groups, None if free_scale else reference, dims[1:])
    identification, coding = _identification(reference, len(groups), free_origin, free_scale), None
    if len(data.covariates.columns):
        coding = Regressors.of(data, group)
    else:
        sd = parameter("group_sd", sd, dims, laws)
    rough = {} if shape is None else {"shape": (np.zeros(len(groups) * TERMS) + shape).reshape(-1, TERMS)}

    def shaped(residual_sd: TensorVariable) -> TensorVariable | None:
        return learned_shape(priors, start, rough["shape"], residual_sd) if rough else None

    if coding is None and data.cluster is None:
        each = np.arange(len(groups))
        plain = mean, CellDesign.own(len(each)), sd, group, each, reference, identification, coding
        return PopulationTensors(*plain, shape=shaped(sd), rough=rough)

    keys, strata, added = [group], None, None
    if coding:
        x, gaps = coding.matrix(data, group)
        strata = GapStrata.of(x, gaps, group, rough_scores(data)) if gaps else None
        keys = [strata.stratum if strata else group, *x.T]
    if data.cluster is not None:
        unit, units = pd.factorize(cluster_units(data), sort=True)
        keys.append(unit)
    _, first, cell = np.unique(np.column_stack(keys), axis=0, return_index=True, return_inverse=True)

    if coding:
        sampled = np.arange(len(x)) if data.cluster is None else pd.factorize(data.cluster)[0]
        people = group[counted], None if data.cluster is None else sampled[counted]
        known, position = coding.uncentred(data)[counted], groups.index(reference)
        beta, sd, total = regression(priors, start, coding, known, *people, sd, position)
        pm.Deterministic("group_sd", total, dims="group")
        offset, root = composition(priors, start, beta, x[counted], group[counted], sampled[counted])
        mean = mean + offset
    coefficients, columns, weights = [mean], [group[first]], [np.ones(len(first))]
    if coding:
        coefficients.append(beta.ravel())
        columns.append(len(groups) + x.shape[1] * group[first, None] + np.arange(x.shape[1]))
        weights.append(x[first])
    if strata:
        own = beta[strata.group]
        variance = ((constant(strata.covariance) * own[:, None, :]).sum(axis=2) * own).sum(axis=1)
        added = Widening(strata.stratum[first], strata.group, variance)
    if data.cluster is not None:
        members = pd.DataFrame({"group": group, "cluster": data.cluster.to_numpy(), "size": counted})
        table = members.groupby(unit).agg({"group": "first", "cluster": "first", "size": "sum"})
        effect, sd, form = _clusters(priors, start, table.set_axis(units), groups, sd, shaped)
        coefficients.append(effect)
        columns.append(len(groups) * np.column_stack(columns).shape[1] + unit[first])
        weights.append(weights[0])
    else:
        form = shaped(sd)
    sd = pm.Deterministic("residual_sd", sd, dims="group")
    design, joined = (
        CellDesign(np.column_stack(columns), np.column_stack(weights)),
        pt.concatenate(coefficients),
    )
    return PopulationTensors(
        joined,
        design,
        sd,
        cell.ravel(),
        group[first],
        reference,
        identification,
        coding,
        added,
        (x, root) if coding else None,
        form,
        rough,
    )


def _by_group(
    priors: Priors,
    start: dict[str, Any],
    moment: str,
    groups: list[str],
    held: str | None,
    more: Sequence[str],
) -> tuple[TensorVariable, list[Law]]:
    """Each group's mean or SD, that of the group `held` being 0 or 1, and the others' law, along any `more` dims."""
    standard, prior, support = (
        (0, "Normal(0, 2)", "real") if moment == "mean" else (1, "LogNormal(0, 0.7)", "positive")
    )
    free = [name for name in groups if name != held]
    sizes = [len(pm.modelcontext(None).coords[dim]) for dim in more]
    fixed = constant(np.full((len(groups), *sizes), standard))
    if not free:
        return fixed, []
    name, dim = f"group_{moment}", f"free_{moment}_group"
    pm.modelcontext(None).add_coord(dim, free)
    meaning = f"{'mean' if moment == 'mean' else 'SD'} of theta in a group"
    value = priors.variable(name, prior, meaning, support=support, dims=(dim, *more), variable=f"{name}_free")
    if name not in priors:
        start[f"{name}_free"] = np.full((len(free), *sizes), float(standard))
    estimated = np.isin(groups, free)
    return value if held is None else fixed[np.flatnonzero(estimated)].set(value), [Law(estimated, value)]


def _clusters(
    priors: Priors,
    start: dict[str, Any],
    units: pd.DataFrame,
    groups: list[str],
    sd: TensorVariable,
    shaped: Callable[[TensorVariable], TensorVariable | None],
) -> tuple[TensorVariable, TensorVariable, TensorVariable | None]:
    """The effect of each cluster within each group, the SD left within clusters, and what is `shaped` for that."""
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
    between = (sd * pt.sqrt(icc))[units["group"]]
    odds, residual = icc / (1 - icc), sd * pt.sqrt(1 - icc)
    if (shape := shaped(residual)) is not None:
        # A cluster's mean is told by the middle of the shape. Were that ignored, the mode would run to heavy tails.
        odds /= middle_width(knots(pt, shape)) ** 2
    precision = constant(units["size"] / SCORE_VARIANCE) * odds[units["group"]]
    priors.fixed("cluster_effect", "Normal(0, sqrt(icc) sd)", "a cluster's mean less its group's")

    parent, parents = pd.factorize(units["cluster"], sort=True)
    if len(parents) == len(units):
        standard = effects("cluster_raw", "cluster", 1.0, precision, start)
    else:
        # One label in two groups may be one school or two; the data say how alike they are.
        model.add_coord("shared_cluster", list(parents))
        meaning = "correlation of the effects of clusters that have one label in different groups"
        shared = priors.variable("cluster_correlation", "Beta(1, 1)", meaning, support="unit")
        pooled = constant(np.zeros(len(parents)))[parent].inc(precision / (1 + (1 - shared) * precision))
        common = effects("shared_cluster_raw", "shared_cluster", shared, pooled, start)
        standard = common[parent] + effects("cluster_raw", "cluster", 1 - shared, precision, start)
    return parameter("cluster_effect", between * standard, "cluster"), residual, shape


def _identification(reference: str, n_groups: int, free_origin: bool, free_scale: bool) -> str:
    if free_origin and free_scale:
        return "The items' stored parameters set the scale of theta."
    held = [text for text, free in (("mean 0", free_origin), ("SD 1", free_scale)) if not free]
    where = f" in the reference group {reference!r}" if n_groups > 1 else ""
    unit = ", and the items' slopes set its unit" if free_scale else ""
    return f"Theta has {' and '.join(held)}{where}{unit}."
