"""Whether the data call for more parameters, judged by the model that lacks them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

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
# The curvature in this many parameters takes a few seconds, which is little beside sampling them.
MOST_PARAMETERS = 2000


class BayesFactor(NamedTuple):
    """The log Bayes factor for the extra parameters, an `estimate` of them, and on a ridge the `others`' mode.

    The `frame` is that of the model without them.
    """

    log_factor: float
    estimate: np.ndarray
    others: Mapping[str, np.ndarray]
    frame: Frame


@one_blas_thread()
def evidence(
    target: Target, priors: Sequence[np.ndarray], ridge: np.ndarray | None = None
) -> BayesFactor | None:
    """Weigh extra parameters by Laplace's method, from the density's slope and curvature in them.

    Parameters
    ----------
    target : Target
        The model without them, but for `Target.free`.
    priors : list of arrays
        The covariances of their normal priors, which are equally likely. The first lets all of them vary.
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
    ridge = np.zeros(len(priors[0])) if ridge is None else ridge

    def at(values: np.ndarray, earlier: Frame | None) -> _Expansion | None:
        start, basis = earlier or (target.start, None)
        start = np.append(start[: target.size], values)
        frame = normal_frame(density, target.near, start, target.size, basis, most=MOST_PARAMETERS)
        return frame and _expansion(density, target.near(frame.centre) or density, frame)

    if not (without := at(0 * ridge, None)):
        return None
    precisions = [ridge @ np.linalg.pinv(covariance) @ ridge for covariance in priors]
    levels, steps = {0: without.level}, {0: without}
    for sign in (1, -1) if ridge.any() else ():
        for k in range(sign, sign * (STRIDES + 1), sign):
            if not (found := at(k * ridge, steps[k - sign].frame)):
                break
            levels[k], steps[k] = found.level - precisions[0] * k**2 / 2, found
            if levels[k] < max(levels.values()) - FALL:
                break

    def log_factor(covariance: np.ndarray, precision: float) -> float:
        if np.isclose(precision, 0):
            return without.freed(covariance)[0]
        across = covariance - np.outer(ridge, ridge) / precision
        along = [step.level - precision * k**2 / 2 + step.freed(across)[0] for k, step in steps.items()]
        return logsumexp(along) - without.level + np.log(precision / (2 * np.pi)) / 2

    mean = float(logsumexp([*map(log_factor, priors, precisions)]) - np.log(len(priors)))
    own = Frame(without.frame.centre[: target.size], without.frame.basis[:, : target.size])
    if not ridge.any():
        return BayesFactor(mean, without.freed(priors[0])[1].clip(-LONGEST, LONGEST), {}, own)
    best = max(levels, key=levels.__getitem__)
    return BayesFactor(mean, best * ridge, target.values_at(steps[best].frame.centre), own)


class _Expansion(NamedTuple):
    """The extra parameters' log likelihood, with the model's own integrated out in their `frame`."""

    level: float
    slope: np.ndarray
    information: np.ndarray
    frame: Frame

    def freed(self, covariance: np.ndarray) -> tuple[float, np.ndarray]:
        """What a normal prior about these values adds to the level, and how far they then move."""
        gain = np.eye(len(covariance)) + covariance @ self.information
        move = np.linalg.solve(gain, covariance @ self.slope)
        return (self.slope @ move - np.linalg.slogdet(gain)[1]) / 2, move


def _expansion(density: LogDensity, curved: LogDensity, frame: Frame) -> _Expansion | None:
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
    return _Expansion(level, slope, (directions * sizes.clip(0)) @ directions.T, frame)
