"""What the responses say about each version's shift in difficulty or in log slope, as a normal measurement."""

import numpy as np
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS
from bayespsych.irt import ItemBank, curves
from bayespsych.irt.population import Population, normalised
from bayespsych.irt.versions import Versions


def leverage(versions: Versions, precision: np.ndarray) -> np.ndarray:
    """How far each group's trend falls, with exact anchors, for a unit shift of a version.

    Returns
    -------
    array (group, group, item)
        The first axis is the trend's group.
    """
    share = precision / np.maximum(precision.sum(axis=0), 1e-300)
    free = np.array(versions.groups) != versions.reference
    covariance = np.zeros((len(free), len(free)))
    covariance[np.ix_(free, free)] = np.linalg.inv(
        group_information(precision[:, versions.is_anchor, None, None])[np.ix_(free, free)]
    )
    return precision * (covariance[:, :, None] - (covariance @ share)[:, None, :])


def shift_errors(versions: Versions, precision: np.ndarray) -> np.ndarray:
    """The standard error of each version's shift from its home, on the scale that the other anchors set."""
    (group, item, home), moved = versions.compared, leverage(versions, precision)
    own = moved[group, group, item] - moved[home, group, item]
    return np.sqrt((1 / precision[group, item] + 1 / precision[home, item]) / np.maximum(1 - own, 1e-9))


def unshrunk_shifts(
    versions: Versions, posterior: xr.Dataset, name: str, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each version's ``drift`` or ``slope_drift`` from its home as its own responses put it, and its error.

    Over the posterior the pulls of the prior and of the likelihood cancel. So the prior's mean pull, times
    the variance of the version's place, is how far the version was drawn in.
    """
    drift, scale = (posterior[x].stack(sample=SAMPLE_DIMS).to_numpy() for x in (name, f"{name}_scale"))
    spread = versions.spread[versions.drifting][:, None] * scale
    place, pull = np.zeros((2, *precision.shape))
    place[versions.drifting] = drift.mean(axis=1)
    pull[versions.drifting] = (5 * drift / (4 * spread**2 + drift**2)).mean(axis=1)
    # A version that does not drift holds the item's own parameters against the pull of the others.
    pull -= (versions.seen & (versions.spread == 0)) * pull.sum(axis=0)
    place += pull / np.where(versions.seen, precision, np.inf)
    group, item, home = versions.compared
    return place[group, item] - place[home, item], shift_errors(versions, precision)


def slope_information(bank: ItemBank, given: np.ndarray) -> np.ndarray:
    """The information in one response on each log slope of a point bank, if the item may also shift.

    Theta is known only from the other items, each `given` to that share of people, so their error blurs it.
    """
    layout, (z, weights) = bank.layout, Population.of().quadrature()
    theta = bank.population.at(z)
    table, slope, _ = curves.derivatives(layout, bank.arrays, theta)
    chances = np.exp(table)
    each = given * (curves.by_item(layout, chances * slope**2) @ weights) * bank.sd**2
    error = np.repeat(1 / (1 + each.sum() - each), layout.n_categories)[:, None, None]
    # The chance of each node, given what the other items say. It is no narrower than the nodes can hold.
    blur = normalised(-((z - np.sqrt(1 - error) * z[:, None]) ** 2) / (2 * np.maximum(error, 0.02)))
    mean, *moves = (np.einsum("ruq,rq->ru", blur, x * chances) for x in (1, slope, slope * theta))
    shift, both, steepness = (
        curves.by_item(layout, moves[k] * moves[m] / np.maximum(mean, 1e-300)) @ weights
        for k, m in ((0, 0), (0, 1), (1, 1))
    )
    return steepness - both**2 / np.maximum(shift, 1e-300)


def group_information(weight: np.ndarray) -> np.ndarray:
    """The information on all the groups' moves, once each item's own place is estimated."""
    groups, _, moves, _ = weight.shape
    shared = np.einsum("gikl,hilm->gkhm", weight @ np.linalg.inv(weight.sum(axis=0)), weight, optimize=True)
    own = np.einsum("gh,gkm->gkhm", np.eye(groups), weight.sum(axis=1))
    return (own - shared).reshape(groups * moves, -1)
