"""A population's shape: theta is a smooth rising function g of a standard normal z.

    log g'(z) = sum over j of beta_j * -cos(pi j Phi(z / 1.2)) / j

The sum levels off in the tails, so tails that nobody is seen in cannot run away with the SD.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

TERMS = 4
# The prior SD of each beta, and the correlation of two groups' values of it.
PRIOR_SD, GROUP_CORRELATION = 0.5, 0.5
# The Bayes factor from which "auto" learns a shape.
ENOUGH = 3

STEP = 1 / 8
Z = np.arange(-48, 49) * STEP
WEIGHTS = np.exp(-(Z**2) / 2) / np.exp(-(Z**2) / 2).sum()
LOG_NORMAL = -(Z**2) / 2 - np.log(2 * np.pi) / 2

_ORDER = np.arange(1, TERMS + 1)[:, None]
_ANGLE = np.pi * _ORDER * ndtr(Z / 1.2)
_COSINES = -np.cos(_ANGLE) / _ORDER
_BENDS = np.sin(_ANGLE) * np.pi * np.exp(-((Z / 1.2) ** 2) / 2) / (1.2 * np.sqrt(2 * np.pi))
# From g' to g less its mean, by the trapezoid rule with its correction at the ends.
_EACH = np.eye(len(Z))
_INTEGRAL = STEP * (_EACH.cumsum(axis=1) - _EACH / 2) - STEP**2 / 12 * np.asarray(
    np.gradient(_EACH, STEP, axis=1)
)
_INTEGRAL -= _INTEGRAL @ WEIGHTS[:, None]


class Knots(NamedTuple):
    """A distribution with mean 0 and SD 1, at each of `Z`: theta, and the log density there with its slope."""

    x: Any
    log_density: Any
    slope: Any


def knots(xp: Any, beta: Any) -> Knots:
    """The knots of the shapes `beta` ``(..., term)``. `xp` is NumPy or ``pytensor.tensor``."""
    log_rise = beta @ _COSINES
    rise = xp.exp(log_rise)
    x = rise @ _INTEGRAL
    sd = xp.sqrt((x**2 * WEIGHTS).sum(axis=-1, keepdims=True))
    return Knots(x / sd, LOG_NORMAL - log_rise + xp.log(sd), -(Z + beta @ _BENDS) * sd / rise)


def skewness(found: Knots) -> Any:
    return (found.x**3 * WEIGHTS).sum(axis=-1)


def middle_width(found: Knots) -> Any:
    """Half the distance from the 16th percentile to the 84th, which is 1 for a normal."""
    return found.x @ (np.sign(Z) * (np.abs(Z) == 1) / 2)


def rise(found: Knots) -> np.ndarray:
    """g' at each knot: the local SD."""
    return np.exp(LOG_NORMAL - found.log_density)
