"""Rough item parameters from classical statistics. They set where the sampler starts, not what it finds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from bayespsych.irt.families import FAMILIES
from bayespsych.irt.layout import Layout

MOST_PEOPLE = 20_000


@dataclass(frozen=True)
class Rough:
    """Rough values by item (``intercept`` by step), and the rough standard errors of log a, d and logit c.

    ``log_a_per_c`` says how the best log a moves with c. ``top_share`` is the share of an item's
    ``responses`` that are in its highest category.
    """

    a: np.ndarray
    intercept: np.ndarray
    log_a_error: np.ndarray
    d_error: np.ndarray
    logit_c_error: np.ndarray
    log_a_per_c: np.ndarray
    top_share: np.ndarray
    responses: np.ndarray


def rough_parameters(
    layout: Layout, codes: np.ndarray, c: np.ndarray, trait: np.ndarray | None = None
) -> Rough:
    """From each item's category counts and its correlation with the rest of its `trait`, given a guess at its `c`."""
    counts = [
        np.bincount(column + 1, minlength=k + 1)[1:] + 0.5
        for column, k in zip(codes.T, layout.n_categories, strict=True)
    ]
    n = np.array([count.sum() for count in counts])
    few = codes[:: -(-len(codes) // MOST_PEOPLE)]
    points = [
        np.append(np.subtract(points, min(points)), np.nan)[column]
        for points, column in zip(layout.points, few.T, strict=True)
    ]
    scores, correlation, reliabilities = (
        np.array(points, dtype=np.float32).T,
        np.empty(len(n), np.float32),
        [],
    )
    for own in [slice(None)] if trait is None else trait == np.unique(trait)[:, None]:
        correlation[own], found = _item_rest(scores[:, own])
        reliabilities.append(found)
    reliability = sum(reliabilities) / len(reliabilities)

    a, variance, intercepts = np.empty(len(n)), np.empty(len(n)), []
    for item, count in enumerate(counts):
        family, share = FAMILIES[layout.families[item]], count / n[item]
        if family.options:
            share = np.array([1 - share[-1], share[-1]])
        at_least = np.cumsum(share[::-1])[::-1][1:]
        spread = np.sqrt(np.cov(np.arange(len(share)), aweights=share, ddof=0))
        ordinates = np.exp(-(ndtri(at_least) ** 2) / 2).sum() / np.sqrt(2 * np.pi)
        biserial = correlation[item] * spread / ordinates
        at_least = np.maximum(at_least - c[item], at_least / 4) / (1 - c[item])
        loading = np.clip(biserial / np.sqrt(reliability) * (1 + c[item]), 0.2, 0.85)
        stretch = 1.7 / np.sqrt(1 - loading**2)
        if family.ordered or len(count) == 2:
            a[item], variance[item] = loading * stretch, (1 - (share**3).sum()) / 3
            intercepts.append(ndtri(at_least) * stretch)
        elif family.options:
            a[item], variance[item] = loading * stretch, share.prod()
            intercepts.append(np.log(count[-1] / count[:-1]))
        else:
            a[item], variance[item] = loading * stretch / (2 * spread) ** 0.8, spread**2
            intercepts.append(np.diff(np.log(count)))
    information = n * variance * (1 - c) ** 3 / (1 + 0.2 * a**2)
    intercept = np.concatenate(intercepts)
    c_error, ridge = _guessing_ridge(a, intercept[layout.first_step[:-1]], np.maximum(c, 0.01), reliability)
    return Rough(
        a=a,
        intercept=intercept,
        log_a_error=1 / (a * np.sqrt(information * reliability * 0.7)),
        d_error=1 / np.sqrt(information),
        logit_c_error=c_error / np.sqrt(n),
        log_a_per_c=np.where(c > 0, ridge, 0.0),
        top_share=np.array([count[-1] for count in counts]) / n,
        responses=n,
    )


def _guessing_ridge(
    a: np.ndarray, d: np.ndarray, c: np.ndarray, reliability: float
) -> tuple[np.ndarray, np.ndarray]:
    """From one person's Fisher information: the error of logit c, and the regression of log a on c."""
    theta = np.sqrt(reliability) * ndtri((np.arange(200) + 0.5) / 200)[:, None]
    known = expit(a * theta + d)
    p, rise = c + (1 - c) * known, (1 - c) * known * (1 - known)
    score = np.stack([rise * a * theta, rise, 1 - known], axis=-1) / np.sqrt(p * (1 - p) + 1e-12)[..., None]
    covariance = np.linalg.inv(np.einsum("qji,qjk->jik", score, score) / len(theta) + 1e-9 * np.eye(3))
    return np.sqrt(covariance[:, 2, 2]) / (c * (1 - c)), covariance[:, 0, 2] / covariance[:, 2, 2]


def _item_rest(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Each item's correlation with the mean of a person's other standardised items, and that mean's reliability."""
    seen = ~np.isnan(scores)
    n = np.maximum(seen.sum(axis=0), 1)
    z = np.where(seen, scores - np.nansum(scores, axis=0) / n.astype(np.float32), 0)
    z /= np.sqrt((z**2).sum(axis=0) / n + 1e-9)
    others = np.maximum(seen.sum(axis=1, keepdims=True) - 1, 1).astype(np.float32)
    rest = (z.sum(axis=1, keepdims=True) - z) / others * seen
    covariance = (z * rest).sum(axis=0) / n
    mean_r = np.clip(covariance.mean(), 0.03, 0.9)
    length = float(others.mean())
    reliability = length * mean_r / (1 + (length - 1) * mean_r)
    return covariance / np.sqrt((rest**2).sum(axis=0) / n + 1e-9), reliability
