"""Whether the data call for more parameters, judged by the model that lacks them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.backend.threads import one_blas_thread
from bayespsych.engine.target import Target
from bayespsych.engine.warm_start import Frame, normal_frame

STEP = 0.05
# An estimate from the curvature at zero is trusted no further than this.
LONGEST = 0.5
# A walk along a ridge takes at most this many steps each way, and ends where the log posterior has fallen so far.
STRIDES, FALL = 4, 2.0


class BayesFactor(NamedTuple):
    """The log Bayes factor for the extra parameters, an `estimate` of them, and on a ridge the `others`' mode.

    The `frame` is that of the model without them.
    """

    log_factor: float
    estimate: np.ndarray
    others: Mapping[str, np.ndarray]
    frame: Frame


@one_blas_thread()
def evidence(target: Target, covariance: np.ndarray, ridge: np.ndarray | None = None) -> BayesFactor | None:
    """Weigh extra parameters by Laplace's method, from the density's slope and curvature in them.

    Parameters
    ----------
    target : Target
        The model without them, but for `Target.free`.
    covariance : array
        That of their normal prior.
    ridge : array, optional
        One step along a direction in which the model's own parameters can stand in for these. The curvature
        at zero says little of it, and the joint mode lies where the ridge is narrowest, far from the
        posterior's mass. So that direction is integrated step by step.

    Returns
    -------
    BayesFactor or None
        None if the posterior is too large or too far from a normal for its curvature to say.
    """
    density = target.exact()

    def at(values: np.ndarray, spread: np.ndarray, earlier: Frame | None) -> _Weighed | None:
        start, basis = earlier or (target.start, None)
        frame = normal_frame(
            density, target.near, np.append(start[: target.size], values), target.size, basis
        )
        if not frame or not (near := _expansion(density, target.near(frame.centre) or density, frame)):
            return None
        level, slope, information = near
        gain = np.eye(values.size) + spread @ information
        move = np.linalg.solve(gain, spread @ slope)
        return _Weighed(level, (slope @ move - np.linalg.slogdet(gain)[1]) / 2, move, frame)

    def weighed(log_factor: float, estimate: np.ndarray, others: Any, without: Frame) -> BayesFactor:
        own = Frame(without.centre[: target.size], without.basis[:, : target.size])
        return BayesFactor(float(log_factor), estimate, others, own)

    if ridge is None:
        found = at(np.zeros(len(covariance)), covariance, None)
        return weighed(found.gain, found.move.clip(-LONGEST, LONGEST), {}, found.frame) if found else None
    precision = ridge @ np.linalg.solve(covariance, ridge)
    across = covariance - np.outer(ridge, ridge) / precision
    if not (without := at(0 * ridge, across, None)):
        return None
    levels, steps = {0: 0.0}, {0: without}
    for sign in (1, -1):
        for k in range(sign, sign * (STRIDES + 1), sign):
            if not (found := at(k * ridge, across, steps[k - sign].frame)):
                break
            levels[k], steps[k] = found.level - without.level - precision * k**2 / 2, found
            if levels[k] < max(levels.values()) - FALL:
                break
    best = max(levels, key=levels.__getitem__)
    log_factor = logsumexp([levels[k] + steps[k].gain for k in steps]) + np.log(precision / (2 * np.pi)) / 2
    return weighed(log_factor, best * ridge, target.values_at(steps[best].frame.centre), without.frame)


class _Weighed(NamedTuple):
    """The log likelihood of some values, what freeing them adds, their move, and the other parameters' frame."""

    level: float
    gain: float
    move: np.ndarray
    frame: Frame


def _expansion(
    density: LogDensity, curved: LogDensity, frame: Frame
) -> tuple[float, np.ndarray, np.ndarray] | None:
    """The extra parameters' log likelihood with the model's own integrated out, its slope and its curvature."""
    own, size = frame.basis.shape
    extra = np.eye(size)[own:]
    for each in (density, curved):
        each.rebase(frame.centre, np.vstack([frame.basis, extra]))
    peak, gradient = density(np.zeros(size))
    below, above = (curved.at(sign * STEP * extra)[1] for sign in (-1, 1))
    cross, information = np.split((below - above) / (2 * STEP), [own], axis=1)
    # The model's own parameters, whose curvature is one in these coordinates, take up part of any change.
    slope, information = gradient[own:] - cross @ gradient[:own], information - cross @ cross.T
    if not np.isfinite(information).all():
        return None
    sizes, directions = np.linalg.eigh((information + information.T) / 2)
    level = peak + np.linalg.slogdet(frame.basis[:, :own])[1]
    return level, slope, (directions * sizes.clip(0)) @ directions.T
