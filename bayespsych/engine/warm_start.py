"""A normal approximation at the mode. It only sets the sampler's coordinates and starting points."""

import numpy as np
from scipy.optimize import minimize

from bayespsych.engine.backend.density import LogDensity

# A dense change of coordinates for this many parameters costs little beside any gradient.
FEW_PARAMETERS = 600
# A flat or negative curvature is taken as this SD, which is wide on an unconstrained scale.
WIDEST_SD = 3.0
# How many times a normal's fall in log density, from its mode to a typical draw, is put up with.
STEEPEST_FALL = 10


def whiten(density: LogDensity, start: np.ndarray, climb: bool = True) -> bool:
    """Rebase `density` to near a standard normal, about its mode if `climb`, and say whether that was done."""
    # With more, it pays only while its matrix is not much larger than the data that each gradient reads.
    affordable = density.size**2 <= max(FEW_PARAMETERS**2, 2 * density.data_size)
    if affordable and _rebase_at_mode(density, start, climb) and _is_near_normal(density):
        return True
    density.rebase(np.empty(0), np.empty((0, 0)))
    return False


def _is_near_normal(density: LogDensity) -> bool:
    """A mode deep in a funnel says nothing about the posterior, and the density falls far too fast around it."""
    peak = density(np.zeros(density.size))[0]
    falls = [peak - density(point)[0] for point in np.random.default_rng(0).normal(size=(15, density.size))]
    return bool(np.median(falls) < STEEPEST_FALL * (density.size / 2 + 2))


def _rebase_at_mode(density: LogDensity, start: np.ndarray, climb: bool) -> bool:
    identity = np.eye(density.size)
    centre, basis = start, identity
    # The second pass works in the first one's units, where one step size suits every direction.
    for step, iterations in ((1e-3, 60), (0.3, 200)):
        density.rebase(centre, basis)
        mode = _mode(density, iterations) if climb else np.zeros(density.size)
        curvature = [density(mode - move)[1] - density(mode + move)[1] for move in step * identity]
        hessian = (np.array(curvature) + np.transpose(curvature)) / (4 * step)
        if not np.isfinite(hessian).all():
            return False
        precision, directions = np.linalg.eigh(hessian)
        sds = np.maximum(np.abs(precision), WIDEST_SD**-2) ** -0.5
        centre, basis = centre + mode @ basis, (directions * sds) @ directions.T @ basis
    # The symmetric root keeps each coordinate close to one parameter, so that a skewed one can be rescaled alone.
    scale = np.linalg.norm(basis, axis=0)
    _, spread, directions = np.linalg.svd(basis / scale)
    density.rebase(centre, (directions.T * spread) @ directions * scale)
    return True


def _mode(density: LogDensity, iterations: int) -> np.ndarray:
    origin = np.zeros(density.size)
    level = density(origin)[0]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(point)
        # A finite wall, since the line search stops at an infinite one.
        return (level - value, -gradient) if np.isfinite(value) else (1e3 + abs(level), origin)

    options = {"maxiter": iterations, "gtol": 0.02, "ftol": 1e-10, "maxls": 10}
    return minimize(loss, origin, jac=True, method="L-BFGS-B", options=options).x
