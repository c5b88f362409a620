"""The latent regression: each group's coefficients, and what they explain."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.data.covariates import Regressors
from bayespsych.engine.parameters import parameter
from bayespsych.engine.priors import Priors, constant
from bayespsych.fits.small_groups import FEWEST

# From this many terms on, the scale of the coefficients is learned.
MANY = 6
# A person's score carries about as much information as one draw with this many times the residual variance.
SCORE_VARIANCE = 1.25
TYPICAL_ICC = 0.15
# The logs of the typical effect among many covariates, and of its spread over groups. A few groups say little about
# that spread, so it is as wide as an effect's own prior: a smaller one pulls a group that stands out too far in.
LOG_SCALES = {"beta": -2.5, "group_beta": 0}


def effects(name: str, dims: Any, variance: Any, precision: TensorVariable, start: dict) -> TensorVariable:
    """Normal effects, sampled in units of their posterior SD, which leaves no funnel at any variance."""
    width, coords = pt.sqrt(1 + variance * precision), pm.modelcontext(None).coords
    start[name] = np.zeros([len(coords[dim]) for dim in np.atleast_1d(dims)])
    return pm.Normal(name, 0.0, width, dims=dims) * pt.sqrt(variance) / width


def regression(
    priors: Priors,
    start: dict[str, Any],
    coding: Regressors,
    known: np.ndarray,
    group: np.ndarray,
    unit: np.ndarray | None,
    sd: TensorVariable,
    reference: int,
) -> tuple[TensorVariable, TensorVariable, TensorVariable]:
    """Coefficients ``(group, covariate)`` per unit of each term, and each group's residual and whole SD.

    `known` has the uncentred terms with their gaps, and `unit` each person's cluster, if any.
    """
    pm.modelcontext(None).add_coord("covariate", coding.names)
    covariances = np.array(coding.covariances)
    spread = np.sqrt(np.average(covariances.diagonal(axis1=1, axis2=2), axis=0, weights=coding.sizes))
    precision = _precision(np.nan_to_num(known - np.array(coding.centres)[group]) / spread, group, unit)
    average = _average(priors, start, precision.sum(axis=0))
    raw = average[None, :]
    if grouped := len(precision) > 1:
        raw = raw + _departures(priors, start, precision * _has_own(coding, known, group))

    def explained(beta: TensorVariable) -> TensorVariable:
        return ((constant(covariances) * beta[:, None, :]).sum(axis=2) * beta).sum(axis=1)

    # One change of unit gives the reference group's whole SD the value that its residual SD had.
    scale = sd[reference]
    per_unit = scale / pt.sqrt(1 + explained(raw / spread)[reference]) / spread
    if grouped:
        pm.Deterministic("beta", average * per_unit, dims="covariate")
        beta = parameter("group_beta", raw * per_unit, ("group", "covariate"))
    else:
        beta = parameter("beta", average * per_unit, "covariate")[None, :]
    part = explained(beta)
    residual = sd * pt.sqrt(1 - part[reference] / scale**2)
    # Set, so that rounding does not make a fixed SD look like a parameter.
    return beta, residual, pt.sqrt(residual**2 + part)[reference].set(scale)


def composition(
    priors: Priors,
    start: dict[str, Any],
    beta: TensorVariable,
    x: np.ndarray,
    group: np.ndarray,
    unit: np.ndarray,
) -> tuple[TensorVariable, np.ndarray]:
    """How far the covariates of the sample put it from its population, which ``group_mean`` describes.

    With it comes the root of the variance of their means.
    """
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
    return pm.Deterministic("covariate_offset", offset, dims="group"), root.reshape(len(variances), -1)


def _average(priors: Priors, start: dict[str, Any], precision: np.ndarray) -> TensorVariable:
    """The groups' average coefficients of standardised terms."""
    meaning = "effect of one SD of a covariate, in residual SDs of the reference group"
    if "beta" in priors or len(precision) < MANY:
        start |= {} if "beta" in priors else {"beta_standard": np.zeros(len(precision))}
        return priors.variable("beta", "Normal(0, 1)", meaning, dims="covariate", variable="beta_standard")
    priors.listed("beta", "Normal(0, beta_scale beta_local)", meaning, source="default")
    sd = _learned_sd(priors, start, "beta", "typical effect of one SD of a covariate", len(precision))
    return effects("beta_raw", "covariate", sd**2, constant(precision), start)


def _departures(priors: Priors, start: dict[str, Any], precision: np.ndarray) -> TensorVariable:
    """Normal departures ``(group, covariate)`` less their mean, weighted by `precision`; none where that is 0."""
    pm.modelcontext(None).add_coord("contrast", range(1, len(precision)))
    meaning = "a group's effect of one SD of a covariate, about the groups' average"
    priors.fixed("group_beta", "Normal(beta, group_beta_scale group_beta_local)", meaning)
    meaning = "typical SD of a covariate's effect across groups"
    sd = _learned_sd(priors, start, "group_beta", meaning, precision.shape[1])
    # They are sampled along the directions that the data tell apart, each with its own precision.
    held, each = precision.T, np.eye(len(precision))
    weights = held / np.maximum(held.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    centring = (held > 0)[:, :, None] * (each - weights[:, None, :])
    values, directions = np.linalg.eigh(centring.mT @ (held[:, :, None] * centring))
    dims, values = ("covariate", "contrast"), values[:, 1:].clip(0)
    contrasts = effects("group_beta_raw", dims, sd[:, None] ** 2, constant(values), start)
    return (constant((centring @ directions[:, :, 1:]).transpose(1, 0, 2)) * contrasts).sum(axis=2)


def _learned_sd(priors: Priors, start: dict[str, Any], name: str, meaning: str, terms: int) -> TensorVariable:
    """One scale for all the terms, times a factor for each, which lets a strong one go free."""
    scale = priors.variable(
        f"{name}_scale", f"LogNormal({LOG_SCALES[name]}, 0.7)", meaning, support="positive"
    )
    meaning = f"a covariate's multiple of {name}_scale"
    local = priors.variable(f"{name}_local", "LogNormal(0, 1)", meaning, support="positive", dims="covariate")
    start |= {f"{name}_scale": 0.1, f"{name}_local": np.ones(terms)}
    return scale * local


def _precision(x: np.ndarray, group: np.ndarray, unit: np.ndarray | None) -> np.ndarray:
    """Roughly how much each group's data say of each coefficient."""
    squares = pd.DataFrame(x**2).groupby(group).sum()
    if unit is not None:
        clusters = pd.DataFrame(x).groupby([group, unit])
        lost = (clusters.sum() ** 2).div(clusters.size() + 1 / TYPICAL_ICC, axis=0)
        squares -= lost.groupby(level=0).sum()
    return squares.to_numpy() / SCORE_VARIANCE


def _has_own(coding: Regressors, known: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Where a group has a coefficient of its own. With very few people on one side it would describe them."""
    columns, own = np.array([column for column, _ in coding.terms]), []
    for _, rows in pd.DataFrame(known).groupby(group):
        enough = np.array([values.value_counts().iloc[1:].sum() >= FEWEST for _, values in rows.items()])
        for column in coding.levels:
            terms = np.flatnonzero(columns == column)
            counts = rows[terms].sum().to_numpy()
            if rows[terms[0]].count() - counts.sum() < FEWEST:
                # The first level is the rare one, so the commonest keeps the average distance from it.
                enough[terms[counts.argmax()]] = False
        own.append(enough)
    return np.array(own)
