"""A normal approximation at the mode. It only sets the sampler's coordinates and starting points."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from bayespsych.engine.backend.density import LogDensity

# A dense change of coordinates for this many parameters costs little beside any gradient.
FEW_PARAMETERS = 600
# A flat or negative curvature is taken as this SD, which is wide on an unconstrained scale.
WIDEST_SD = 3.0
# How many times a normal's fall in log density, from its mode to a typical draw, is put up with.
STEEPEST_FALL = 10
# The step of the differences and the most iterations, in the model's own units and then in those of a first
# approximation, where one step suits every direction.
FIRST_PASS, LATER_PASS = (1e-3, 60), (0.3, 200)

type Near = Callable[[np.ndarray], LogDensity | None]


class Frame(NamedTuple):
    """Coordinates in which z stands for the point ``centre + z @ basis``."""

    centre: np.ndarray
    basis: np.ndarray

    def whitened(self, precision: np.ndarray) -> Self:
        """The frame in which this precision matrix becomes the identity."""
        sizes, directions = np.linalg.eigh((precision + precision.T) / 2)
        sds = np.maximum(np.abs(sizes), WIDEST_SD**-2) ** -0.5
        return self._replace(basis=(directions * sds).T @ self.basis)

    def aligned(self) -> Self:
        """Turned to keep each coordinate close to one parameter, so that a skewed one can be rescaled alone."""
        if len(self.basis) > FEW_PARAMETERS:
            # A triangle costs half as much at each gradient.
            return self._replace(basis=np.linalg.qr(self.basis, mode="r"))
        scale = np.linalg.norm(self.basis, axis=0)
        variances, directions = np.linalg.eigh((self.basis / scale).T @ (self.basis / scale))
        return self._replace(basis=(directions * np.sqrt(variances.clip(1e-20))) @ directions.T * scale)


def normal_frame(
    density: LogDensity,
    near: Near,
    start: np.ndarray,
    size: int,
    basis: np.ndarray | None,
    climb: bool = True,
    most: int = FEW_PARAMETERS,
) -> Frame | None:
    """The frame in which `density` is near a standard normal, if there is one. It is left rebased to it.

    Only the first `size` values of the point move, to the mode if `climb`. A `basis` is that of a like density.
    """
    # Past the `most`, it pays only while its matrix is not much larger than the data that each gradient reads.
    if size**2 <= max(most**2, 2 * density.data_size):
        frame = Frame(start, np.eye(size, len(start)) if basis is None else basis)
        for step, iterations in [FIRST_PASS] * (basis is None) + [LATER_PASS]:
            density.rebase(*frame)
            if climb:
                frame = frame._replace(centre=density.unconstrained(_mode(density, iterations)))
            curved = near(frame.centre) or density
            curved.rebase(*frame)
            moves = step * np.eye(size)
            # With many parameters, differences to one side must do.
            lower = 0 * moves[:1] if size > FEW_PARAMETERS else -moves
            precision = (curved.at(lower)[1] - curved.at(moves)[1]) / (step - lower[0, 0])
            if not np.isfinite(precision).all():
                break
            frame = frame.whitened(precision)
        else:
            density.rebase(*frame)
            if _is_near_normal(density):
                return frame
    density.rebase(np.empty(0), np.empty((0, 0)))
    return None


def _is_near_normal(density: LogDensity) -> bool:
    """A mode deep in a funnel says nothing about the posterior, and the density falls far too fast around it."""
    peak = density(np.zeros(density.size))[0]
    falls = peak - density.at(np.random.default_rng(0).normal(size=(15, density.size)))[0]
    return bool(np.median(falls) < STEEPEST_FALL * (density.size / 2 + 2))


def _mode(density: LogDensity, iterations: int) -> np.ndarray:
    origin = np.zeros(density.size)
    level = density(origin)[0]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(point)
        # A finite wall, since the line search stops at an infinite one.
        return (level - value, -gradient) if np.isfinite(value) else (1e3 + abs(level), origin)

    options = {"maxiter": iterations, "gtol": 0.02, "ftol": 1e-10, "maxls": 10}
    return minimize(loss, origin, jac=True, method="L-BFGS-B", options=options).x
