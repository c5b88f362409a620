"""A few people who stand in for many while sampling, with an error that is measured against everyone.

Their likelihood is scaled up, and corrected so that at one point it has everyone's value, gradient and curvature. If
what is left of the error varies over the draws with some SD, no posterior mean has moved by more than that many of
its own SDs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayespsych.engine.backend.compile_cache import njit
from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.backend.op import kernel_op
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.target import Target
from bayespsych.engine.warm_start import Frame

# The error's largest SD, and the furthest that it may lie from its mean on any draw.
TOLERANCE, WORST = 0.1, 0.5
CHECKED_DRAWS = 200
# A size is tried if, on a few draws made beforehand, its error stays within this share of the tolerance.
FORESEEN_DRAWS, CAUTION = 48, 0.8
# Steps in posterior SDs: for the curvature, which ripples where a kernel interpolates, and for the coordinates.
STEP, SHORT_STEP = 0.5, 1e-4


class StandIn(NamedTuple):
    size: int
    density: LogDensity


class StandIns:
    """Ever larger stand-ins for the people of an `exact` density, which is in the `frame` of its mode."""

    def __init__(self, target: Target, exact: LogDensity, frame: Frame) -> None:
        self._target, self._exact, self._frame = target, exact, frame
        self._sizes = iter(target.sketch_sizes)
        self._steps = STEP * np.eye(target.size + 1, target.size, -1)
        self._gradients = exact.at(self._steps)[1]
        self._try_on(exact.unconstrained(np.random.default_rng(0).normal(size=(FORESEEN_DRAWS, target.size))))

    def next(self) -> StandIn | None:
        """The smallest that is left and seems good enough."""
        least = 0.0
        for size in (size for size in self._sizes if size >= least):
            density, tilt = self._corrected(size)
            values, gradients = density.at(self._points)
            if CAUTION < _excess(values - self._values) < np.inf:
                # With many parameters the draws lie far from the mode, and much of the error is linear over them.
                tilt((self._slopes - gradients).mean(axis=0))
                values = density.at(self._points)[0]
            if (excess := _excess(values - self._values) / CAUTION) <= 1:
                density.rebase(*self.frame())
                return StandIn(size, density)
            # The error falls about as the root of the size. Judged from so few draws, it may fall faster.
            least = size * excess**1.5 if np.isfinite(excess) else 0
        return None

    def frame(self) -> Frame:
        """The frame of everyone's own curvature."""
        return self._frame.whitened((self._gradients[0] - self._gradients[1:]) / STEP).aligned()

    def error(self, points: np.ndarray, values: np.ndarray) -> float | None:
        """The SD of the error, from a stand-in's log density at its draws; None if it is too large."""
        chosen = np.linspace(0, values.size - 1, min(CHECKED_DRAWS, values.size)).astype(int)
        self._try_on(points.reshape(values.size, -1)[chosen])
        errors = values.ravel()[chosen] - self._values
        return float(np.std(errors, ddof=1)) if _excess(errors) <= 1 else None

    def _try_on(self, points: np.ndarray) -> None:
        self._exact.rebase(np.empty(0), np.empty((0, 0)))
        self._points, (self._values, self._slopes) = points, self._exact.at(points)

    def _corrected(self, size: int) -> tuple[LogDensity, Callable[[np.ndarray], None]]:
        """The stand-in's density, and a function that adds a constant to its gradient."""
        target, (centre, basis) = self._target, self._frame
        value, coordinates = target.sketch(size, centre)
        plain = target.density(value)
        plain.rebase(centre, basis)
        lacking = self._gradients - plain.at(self._steps)[1]
        curvature = (lacking[1:] - lacking[0]) / STEP
        moves = SHORT_STEP * np.vstack([0 * centre, basis, -basis])
        found = target.at(centre + moves, [coordinates])[0]
        slopes = np.subtract(*np.split(found[1:], 2)) / (2 * SHORT_STEP)
        # Some coordinates are fixed or nearly tied, and some parameters, such as a prior's, move none of them.
        lengths = np.linalg.norm(slopes, axis=0)
        moved = np.flatnonzero(lengths > 1e-9)
        slopes = slopes[:, moved] / lengths[moved]
        inverse = np.linalg.pinv(slopes.T @ slopes, rtol=1e-5, hermitian=True) @ slopes.T
        matrix = inverse @ (curvature + curvature.T) @ inverse.T / 2
        linear = np.zeros(len(moved))
        with graph_work():
            offset = (coordinates[moved] - found[0, moved]) / lengths[moved]
            value += kernel_op(quadratic, [offset], [matrix.astype(np.float32), linear])
        return target.density(value), lambda gradient: np.copyto(linear, inverse @ (basis @ gradient))


def _excess(errors: np.ndarray) -> float:
    """The errors' spread, as a multiple of what is tolerated."""
    if not np.isfinite(errors).all():
        return np.inf
    return float(max(np.std(errors, ddof=1) / TOLERANCE, np.abs(errors - errors.mean()).max() / WORST))


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def quadratic(x: np.ndarray, matrix: np.ndarray, linear: np.ndarray) -> tuple[float, np.ndarray]:
    """``x @ matrix @ x / 2 + x @ linear``, and its gradient. Only the lower triangle is read."""
    value, gradient = 0.0, np.zeros(len(x))
    for i in range(len(x)):
        row, along, total = matrix[i], x[i], linear[i]
        for j in range(np.uint64(i)):
            total += row[j] * x[j]
            gradient[j] += row[j] * along
        gradient[i] = total + row[i] * along
        value += along * (total + row[i] * along / 2)
    return value, gradient
