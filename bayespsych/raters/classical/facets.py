"""The many-facet model by marginal maximum likelihood, with fixed raters and normal groups."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from bayespsych.errors import ModelError

# Halo is summed over this many nodes to each of theta's.
FINER = 3


class FacetsML(NamedTuple):
    """`threshold` is ``(criterion, step)``, NaN past a criterion's last. `mean` and `sd` are by group."""

    loglik: float
    threshold: np.ndarray
    severity: np.ndarray
    halo_sd: float
    mean: np.ndarray
    sd: np.ndarray


def maximise(
    table: pd.DataFrame,
    categories: np.ndarray,
    shared: bool,
    halo: bool,
    group: np.ndarray,
    theta: np.ndarray,
) -> FacetsML:
    """The estimates, in which group 0 has a mean of zero, and so have the levels of each facet.

    `table` has whole numbers from 0: ``person``, ``criterion``, ``code``, and then each facet's level, counted
    through all the facets, with the raters first. `theta` are equally spaced nodes.
    """
    facets, size, groups = list(table.columns[3:]), categories.max(), group.max() + 1
    used = pd.crosstab(0 * table["code"] if shared else table["criterion"], table["code"]).gt(0).sum(axis=1)
    top = table["code"] == categories[table["criterion"]] - 1
    ends = [(x.groupby(table[name]).all().any()) for name in facets for x in (top, table["code"] == 0)]
    if any(ends) or (used < categories[: len(used)]).any():
        raise ModelError(
            "Maximum likelihood is infinite where a score is unused, or a rater gives only an extreme one."
        )

    # A cell is a criterion at one level of each facet. Sheets with the same cells and total share a curve.
    cell, cells = pd.MultiIndex.from_frame(table[["criterion", *facets]]).factorize()
    criterion, *levels = np.array(cells.tolist()).T
    sheet, sheets = pd.MultiIndex.from_frame(table[["person", facets[0]]]).factorize()
    having, total = _ones(sheet, cell), np.bincount(sheet, table["code"])
    keys = np.column_stack([having @ np.random.default_rng(0).integers(2**40, size=len(cells)), total])
    _, first, curve = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    having, total, owning = having[first], total[first], _ones(sheets.get_level_values(0).to_numpy(), curve)
    counts, exists = _ones(cell, table["code"].to_numpy()).toarray(), np.arange(1, size) < categories[:, None]
    member = _ones(np.concatenate(levels), np.tile(np.arange(len(cells)), len(facets)))
    facet = np.repeat(np.arange(len(facets)), table[facets].nunique())
    centred = np.eye(len(facet)) - (facet[:, None] == facet) / np.bincount(facet)[facet]
    # From free parameters to thresholds.
    steps = np.eye(exists.size)[:, exists.ravel()]
    if shared:
        steps = np.hstack(
            [np.eye(len(exists)).repeat(size - 1, 0), np.tile(np.eye(size - 1), (len(exists), 1))]
        )
    u = np.linspace(theta[0], theta[-1], (len(theta) - 1) * (FINER if halo else 1) + 1)
    squares, cuts = (theta[:, None] - u) ** 2, np.cumsum([steps.shape[1], len(facet), groups, groups])
    by_group = _ones(group, np.arange(len(group)))

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        free, severity, mean, log_sd, log_halo = np.split(x, cuts)
        threshold = (steps @ free).reshape(exists.shape)[criterion] + (centred @ severity @ member)[:, None]
        fixed = np.pad(np.where(exists[criterion], -threshold, -1e4).cumsum(axis=1), [(0, 0), (1, 0)])
        logits = fixed[:, :, None] + np.arange(size)[:, None] * u
        logs = np.outer(total, u) - having @ (normaliser := logsumexp(logits, axis=1))
        own = np.exp(logs - (peak := logs.max(axis=1, keepdims=True)))
        spread = squares * np.exp(-2 * log_halo[0])
        weights = softmax(-spread / 2, axis=1) if halo else np.eye(len(u))
        z = (theta - mean[:, None]) / np.exp(log_sd[:, None])
        prior, averaged = softmax(-(z**2) / 2, axis=1), own @ weights.T + 1e-250
        joint = owning @ (np.log(averaged) + peak) + np.log(prior + 1e-300)[group]
        joint = np.exp(joint - (highest := joint.max(axis=1, keepdims=True)))
        posterior = joint / (mass := joint.sum(axis=1, keepdims=True))
        pull = owning.T @ posterior / averaged
        expected = np.einsum(
            "ckq,cq->ck", np.exp(logits - normaliser[:, None]), having.T @ (pull @ weights * own)
        )
        d_threshold = (expected - counts)[:, :0:-1].cumsum(axis=1)[:, ::-1]
        excess = by_group @ posterior - np.bincount(group)[:, None] * prior
        gradient = [
            (_ones(criterion, np.arange(len(cells))) @ d_threshold).ravel() @ steps,
            centred @ (member @ d_threshold.sum(axis=1)),
            (excess * z).sum(axis=1) / np.exp(log_sd) * (np.arange(groups) > 0),
            (excess * z**2).sum(axis=1),
            [
                halo
                * (pull.T @ own * weights * (spread - (weights * spread).sum(axis=1, keepdims=True))).sum()
            ],
        ]
        return -(np.log(mass) + highest).sum() - (counts * fixed).sum(), -np.concatenate(gradient)

    # Each parameter moves in about its own standard errors.
    by_criterion = np.bincount(table["criterion"]).repeat(size - 1) @ steps / size
    reach = np.concatenate([by_criterion, np.full(len(facet), len(table)) / np.bincount(facet)[facet] / 4])
    scale = np.concatenate([reach, np.bincount(group) / 2, np.bincount(group), [len(group) / 2]]) ** -0.5

    def scaled(y: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(y * scale)
        return value, gradient * scale

    start = np.append(np.zeros(cuts[2]), np.log(np.ptp(theta) / np.append(np.full(groups, 12), 40)))
    with np.errstate(all="ignore"):
        best = minimize(
            scaled, start / scale, jac=True, method="L-BFGS-B", options={"gtol": 5e-4, "ftol": 1e-13}
        )
    if not np.abs(best.jac).max() < 0.1:
        raise ModelError("Maximum likelihood did not converge on these ratings.")
    free, severity, mean, log_sd, log_halo = np.split(best.x * scale, cuts)
    threshold = np.where(exists, (steps @ free).reshape(exists.shape), np.nan)
    # Near zero, the nodes' own SD is less than the parameter.
    middle = squares[len(theta) // 2]
    halo_sd = np.sqrt(softmax(-middle * np.exp(-2 * log_halo[0]) / 2) @ middle)
    return FacetsML(-best.fun, threshold, centred @ severity, halo_sd, mean, np.exp(log_sd))


def _ones(rows: np.ndarray, columns: np.ndarray) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)))
