"""The correlations of the normal variables that lie behind items' scores."""

import numpy as np
from scipy.special import ndtr, ndtri

from bayespsych.data.pairwise import pairwise
from bayespsych.fits.bounds import MOST_CATEGORIES

# Of the integral that gives a bivariate normal's mass, and the furthest correlation at which they are exact enough.
NODES, FURTHEST = 16, 0.99
# Corners of cells in one block of work.
BLOCK = 100_000


def latent_correlations(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pairwise: polychoric between ratings, polyserial between a rating and a measurement, and else Pearson's."""
    values = [np.unique(column[~np.isnan(column)]) for column in scores.T]
    rated = np.flatnonzero([len(own) <= MOST_CATEGORIES for own in values])
    # An item that is constant among those who answered another shows no relation to it.
    found = np.nan_to_num(pairwise(scores, weights, standardized=True))
    size = max((len(values[j]) for j in rated), default=2)
    chosen = np.zeros((len(scores), len(rated), size), np.float32)
    for place, j in enumerate(rated):
        chosen[:, place, : len(values[j])] = hits = scores[:, [j]] == values[j]
        shares = weights @ hits / (weights @ hits).sum()
        sd = np.sqrt(shares @ (values[j] - shares @ values[j]) ** 2)
        # The rating's own correlation with the variable behind it.
        own = np.exp(-(ndtri(shares.cumsum()[:-1].clip(max=1)) ** 2) / 2) @ np.diff(values[j]) / sd
        found[j] *= np.sqrt(2 * np.pi) / own
        found[:, j] *= np.sqrt(2 * np.pi) / own
    flat = chosen.reshape(len(scores), -1) * np.sqrt(weights[:, None], dtype=np.float32)
    first, second = np.triu_indices(len(rated), 1)
    tables = (flat.T @ flat).reshape(len(rated), size, len(rated), size)[first, :, second].astype(float)
    for block in np.array_split(np.arange(len(tables)), tables.size // BLOCK + 1):
        row, column = rated[first[block]], rated[second[block]]
        found[row, column] = found[column, row] = polychoric(tables[block], found[row, column])
    return np.where(np.eye(len(found)), 1.0, found.clip(-1, 1))


def polychoric(tables: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Olsson's two-step estimate for each of some tables (pair, row, column), by Fisher's scoring."""
    used = (tables.sum(axis=2, keepdims=True) > 0) & (tables.sum(axis=1, keepdims=True) > 0)
    # An empty cell would give two binary items a correlation of 1, however few people show it.
    tables = tables + 0.5 * (used & (tables == 0) & (used.sum(axis=(1, 2), keepdims=True) == 4))
    shares = tables / tables.sum(axis=(1, 2), keepdims=True)
    rows, columns = shares.sum(axis=2, keepdims=True), shares.sum(axis=1, keepdims=True)
    h = ndtri(rows.cumsum(axis=1)[:, :-1].clip(ndtr(-7), ndtr(7)))[..., None]
    k = ndtri(columns.cumsum(axis=2)[:, :, :-1].clip(ndtr(-7), ndtr(7)))[..., None]
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    steps = np.append((nodes + 1) / 2, 1)
    angle, moving = np.arcsin(start.clip(-0.9, 0.9)), np.arange(len(tables))
    for _ in range(50):
        # By Plackett's identity, this is the slope of a corner's mass in the arcsine of the correlation.
        at, x, y = angle[moving, None, None, None] * steps, h[moving], k[moving]
        slope = np.exp((x * y * np.sin(at) - (x**2 + y**2) / 2) / np.cos(at) ** 2) / (2 * np.pi)
        mass = rows[moving] * columns[moving] + _cells(slope[..., :-1] @ weights * at[..., -1] / 2)
        change = _cells(slope[..., -1])
        relative = change / mass.clip(1e-12)
        step = np.sum(shares[moving] * relative, axis=(1, 2)) / np.sum(change * relative, axis=(1, 2)).clip(
            1e-9
        )
        before = angle[moving]
        angle[moving] = (before + step.clip(-0.2, 0.2)).clip(-np.arcsin(FURTHEST), np.arcsin(FURTHEST))
        if not len(moving := moving[abs(angle[moving] - before) > 1e-4]):
            break
    return np.sin(angle)


def _cells(corners: np.ndarray) -> np.ndarray:
    return np.diff(np.diff(np.pad(corners, [(0, 0), (1, 1), (1, 1)]), axis=1), axis=2)
