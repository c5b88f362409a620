"""Whether the data call for more parameters, judged by the model that lacks them."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from scipy.special import logsumexp

from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.sampling import Target

STEP = 0.05
# An estimate from the curvature at zero is trusted no further than this.
LONGEST = 0.5
# A walk along a ridge takes at most this many steps each way, and ends where the log posterior has fallen so far.
STRIDES, FALL = 4, 2.0

type Put = Callable[[np.ndarray], None]


class BayesFactor(NamedTuple):
    """The log Bayes factor for the extra parameters, an `estimate` of them, and on a ridge the `others`' mode."""

    log_factor: float
    estimate: np.ndarray
    others: Mapping[str, np.ndarray]


def evidence(
    model: pm.Model,
    start: Any,
    put: Put,
    size: tuple[int, int],
    covariance: np.ndarray,
    ridge: np.ndarray | None = None,
) -> BayesFactor | None:
    """Weigh extra parameters by Laplace's method, from the density's slope and curvature in them.

    They enter the model as data, so that the weighing compiles nothing that its sampling would not.

    Parameters
    ----------
    put : callable
        Writes values ``(block, term)`` into the model's data, in place. Blocks add to the density apart.
    size : tuple
        The numbers of blocks and of terms.
    covariance : array
        That of their normal prior, flattened.
    ridge : array, optional
        One step along a direction in which the model's own parameters can stand in for these. The curvature
        at zero says little of it, and the joint mode lies where the ridge is narrowest, far from the
        posterior's mass. So that direction is integrated step by step.

    Returns
    -------
    BayesFactor or None
        None if the posterior is too large or too far from a normal for its curvature to say.
    """
    target = Target(model, start, True)

    def at(values: np.ndarray, spread: np.ndarray) -> tuple[float, float, np.ndarray] | None:
        """The log likelihood of `values`, what freeing them by this prior covariance adds, and their move."""
        put(values)
        density = target.prepare()[0]
        if not density.centre.size or not (near := _expansion(density, put, values)):
            return None
        (level, slope, information), target.start = near, density.centre
        gain = np.eye(values.size) + spread @ information
        move = np.linalg.solve(gain, spread @ slope)
        return level, (slope @ move - np.linalg.slogdet(gain)[1]) / 2, move.reshape(size)

    if ridge is None:
        found = at(np.zeros(size), covariance)
        return BayesFactor(float(found[1]), found[2].clip(-LONGEST, LONGEST), {}) if found else None
    precision = ridge.ravel() @ np.linalg.solve(covariance, ridge.ravel())
    across = covariance - np.outer(ridge, ridge) / precision
    if not (found := at(0 * ridge, across)):
        return None
    without, levels, gains, modes = found[0], {0: 0.0}, [found[1]], {0: target.start}
    for sign in (1, -1):
        target.start = modes[0]
        for k in range(sign, sign * (STRIDES + 1), sign):
            if not (found := at(k * ridge, across)):
                break
            levels[k], modes[k] = found[0] - without - precision * k**2 / 2, target.start
            gains.append(found[1])
            if levels[k] < max(levels.values()) - FALL:
                break
    best = max(levels, key=levels.__getitem__)
    log_factor = logsumexp(np.add([*levels.values()], gains)) + np.log(precision / (2 * np.pi)) / 2
    return BayesFactor(float(log_factor), best * ridge, target.values_at(modes[best]))


def _expansion(
    density: LogDensity, put: Put, values: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """The log likelihood of `values` with the model's own parameters integrated out, its slope and curvature."""

    def moved(step: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The slope and the curvature along a step, and the change of the gradient."""
        ends = []
        for sign in (1, -1):
            put(values + sign * STEP * step.reshape(values.shape))
            ends.append(density(mode))
        (above, rising), (below, falling) = ends
        slope, curvature = (above - below) / (2 * STEP), (2 * peak - above - below) / STEP**2
        return slope, curvature, (rising - falling) / (2 * STEP)

    mode, each = np.zeros(density.size), np.eye(values.size)
    peak, leftover = density(mode)
    slope, curvature, cross = map(np.array, zip(*map(moved, each), strict=True))
    information = np.diag(curvature)
    for block in np.arange(values.size).reshape(values.shape):
        for i, j in combinations(block, 2):
            both = moved(each[i] + each[j])[1]
            information[i, j] = information[j, i] = (both - curvature[i] - curvature[j]) / 2
    # The model's own parameters, whose curvature is one in these coordinates, take up part of any change.
    slope, information = slope + cross @ leftover, information - cross @ cross.T
    if not np.isfinite(information).all():
        return None
    sizes, directions = np.linalg.eigh(information)
    return peak + np.linalg.slogdet(density.basis)[1], slope, (directions * sizes.clip(0)) @ directions.T
