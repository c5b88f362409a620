"""Whether the data call for more parameters, judged at the mode of the model that lacks them."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from bayespsych.engine.sampling import Target

STEP = 0.05


class BayesFactor(NamedTuple):
    """The log Bayes factor for the extra parameters, and a first estimate of them."""

    log_factor: float
    estimate: np.ndarray


def evidence(
    model: pm.Model,
    start: Any,
    put: Callable[[np.ndarray], None],
    size: tuple[int, int],
    covariance: np.ndarray,
) -> BayesFactor | None:
    """Weigh extra parameters by the density's slope and curvature in them where they are zero.

    They enter the model as data, so that the weighing compiles nothing that its sampling would not.

    Parameters
    ----------
    put : callable
        Writes values ``(block, term)`` into the model's data, in place. Blocks add to the density apart.
    size : tuple
        The numbers of blocks and of terms.
    covariance : array
        That of their normal prior, flattened.

    Returns
    -------
    BayesFactor or None
        None if the posterior is too large or too far from a normal for its curvature to say.
    """
    put(np.zeros(size))
    density, _ = Target(model, start, True).prepare()
    if not density.centre.size:
        return None

    def moved(step: np.ndarray) -> tuple[float, float, np.ndarray]:
        """The slope and the curvature along a step, and the change of the gradient."""
        ends = []
        for sign in (1, -1):
            put(sign * STEP * step.reshape(size))
            ends.append(density(mode))
        (above, rising), (below, falling) = ends
        return (
            (above - below) / (2 * STEP),
            (2 * peak - above - below) / STEP**2,
            (rising - falling) / (2 * STEP),
        )

    mode, each = np.zeros(density.size), np.eye(len(covariance))
    peak, leftover = density(mode)
    slope, curvature, cross = map(np.array, zip(*map(moved, each), strict=True))
    information = np.diag(curvature)
    for block in np.arange(len(each)).reshape(size):
        for i, j in combinations(block, 2):
            information[i, j] = information[j, i] = (
                moved(each[i] + each[j])[1] - curvature[i] - curvature[j]
            ) / 2
    # The model's own parameters, whose curvature is one in these coordinates, take up part of any change.
    slope, information = slope + cross @ leftover, information - cross @ cross.T
    if not np.isfinite(information).all():
        return None
    values, directions = np.linalg.eigh(information)
    gain = each + covariance @ (directions * values.clip(0)) @ directions.T
    estimate = np.linalg.solve(gain, covariance @ slope)
    return BayesFactor(float(slope @ estimate - np.linalg.slogdet(gain)[1]) / 2, estimate.reshape(size))
