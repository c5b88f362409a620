"""What the responses say about each version's shift, taking its place on the scale as a normal measurement."""

import numpy as np
import xarray as xr

from bayespsych.draws import SAMPLE_DIMS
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


def shift_errors(versions: Versions, precision: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """The standard error of each version's shift from its home, on the scale that the other anchors set."""
    group, item, home = versions.compared
    own = leverage[group, group, item] - leverage[home, group, item]
    return np.sqrt((1 / precision[group, item] + 1 / precision[home, item]) / np.maximum(1 - own, 1e-9))


def unshrunk_shifts(
    versions: Versions, posterior: xr.Dataset, precision: np.ndarray, leverage: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each version's shift from its home as its own responses put it, and that figure's standard error.

    Over the posterior the pulls of the prior and of the likelihood cancel. So the prior's mean pull, times
    the variance of the version's place, is how far the version was drawn in.
    """
    drift, scale = (posterior[name].stack(sample=SAMPLE_DIMS).to_numpy() for name in ("drift", "drift_scale"))
    spread = versions.spread[versions.drifting][:, None] * scale
    place, pull = np.zeros((2, *precision.shape))
    place[versions.drifting] = drift.mean(axis=1)
    pull[versions.drifting] = (5 * drift / (4 * spread**2 + drift**2)).mean(axis=1)
    # A version that does not drift holds the item's own parameters against the pull of the others.
    pull -= (versions.seen & (versions.spread == 0)) * pull.sum(axis=0)
    place += pull / np.where(versions.seen, precision, np.inf)
    group, item, home = versions.compared
    return place[group, item] - place[home, item], shift_errors(versions, precision, leverage)


def group_information(weight: np.ndarray) -> np.ndarray:
    """The information on all the groups' moves, once each item's own place is estimated."""
    groups, _, moves, _ = weight.shape
    shared = np.einsum("gikl,hilm->gkhm", weight @ np.linalg.inv(weight.sum(axis=0)), weight, optimize=True)
    own = np.einsum("gh,gkm->gkhm", np.eye(groups), weight.sum(axis=1))
    return (own - shared).reshape(groups * moves, -1)
