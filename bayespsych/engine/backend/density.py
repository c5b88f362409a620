"""A model's log density and its gradient, as nutpie calls them."""

import ctypes
from collections.abc import Sequence

import numpy as np
from pytensor.graph import Variable

from bayespsych.cores import each_in_threads
from bayespsych.engine.backend.recording import Recorder
from bayespsych.engine.backend.replay import replay
from bayespsych.errors import ModelError, listing

# A gradient that reads this many numbers takes far longer than the Python around it, which threads cannot share.
WORTH_A_THREAD = 20_000


class LogDensity:
    """The log density of a flat unconstrained point, and its gradient.

    The sampler's point z stands for ``centre + z @ basis``; see `rebase`. `start` has a value of each variable.
    """

    def __init__(
        self, logp: Variable, values: Sequence[Variable], start: Sequence[np.ndarray], cores: int = 1
    ) -> None:
        if narrow := [value for value in values if value.dtype != "float64"]:
            raise ModelError(f"Sampling needs double precision. Give {listing(narrow)} the dtype float64.")
        recorder = Recorder(values, start, gradient=True)
        self.table, self._held = recorder.tape.plan(recorder.record([logp])[0], gradient=True)
        self.data_size = sum(array.size for array in self._held if isinstance(array, np.ndarray))
        self.function, self.cores, self._inputs = replay(), cores, len(recorder.tape.point)
        self.rebase(np.empty(0), np.empty((0, 0)))

    def rebase(self, centre: np.ndarray, basis: np.ndarray) -> None:
        """Change the sampler's coordinates linearly, which leaves the posterior as it is."""
        # Any basis will do, so a rounded one is as good, and a large one is read twice as fast.
        self.centre, self.basis = np.ascontiguousarray(centre), np.ascontiguousarray(basis, np.float32)
        self.size = len(basis) if centre.size else self._inputs
        addresses = self.centre.ctypes.data, self.basis.ctypes.data
        self.table[-3:] = (*addresses, not np.tril(self.basis, -1).any()) if centre.size else 0

    def unconstrained(self, points: np.ndarray) -> np.ndarray:
        """The model's points for the sampler's."""
        return self.centre + points @ self.basis if self.centre.size else points

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        point, gradient, value = np.ascontiguousarray(point, float), np.zeros(self.size), ctypes.c_double()
        addresses = point.ctypes.data, gradient.ctypes.data, ctypes.addressof(value), self.table.ctypes.data
        failed = self.function.ctypes(self.size, *addresses)
        return (-np.inf if failed else value.value), gradient

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and the gradient at each of the `points`."""
        shares = np.array_split(points, self.cores if self.data_size > WORTH_A_THREAD else 1)
        parts = each_in_threads(lambda share: [*map(self, share)], shares, len(shares))
        found = [each for part in parts for each in part]
        return np.array([value for value, _ in found]), np.array([gradient for _, gradient in found])
