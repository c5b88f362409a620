"""A model's log density as a C function, compiled once for each structure and kept on disk."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numba.core.errors import TypingError
from pytensor.graph import Variable
from pytensor.link.numba.cache import NUMBA_CACHE_PATH

from bayespsych.engine.backend.c_function import c_function, compile_graph, source
from bayespsych.engine.backend.compile_cache import compiling, log
from bayespsych.engine.backend.graph_key import fingerprint
from bayespsych.engine.backend.threads import collection_paused
from bayespsych.errors import ModelError, listing

# Seconds. A process that holds a model's lock for longer may have been suspended.
LONGEST_WAIT = 180

_loaded: dict[str, Any] = {}


class LogDensity:
    """The log density of a flat unconstrained point, and its gradient.

    The data and all shapes reach the compiled code through a table of addresses, so that one compilation
    serves every data set. The sampler's point z stands for ``centre + z @ basis``; see `rebase`.
    """

    def __init__(self, logp: Variable, values: Sequence[Variable], shapes: Sequence[tuple[int, ...]]) -> None:
        if narrow := [value for value in values if value.dtype != "float64"]:
            raise ModelError(f"Sampling needs double precision. Give {listing(narrow)} the dtype float64.")
        self.key, data = fingerprint(values, [logp])
        self.size = sum(int(np.prod(shape)) for shape in shapes)
        self._shapes = shapes
        self._data = [np.array(array.get_value(borrow=True), order="C", copy=None) for array in data]
        self.data_size = sum(array.size for array in self._data)
        if self.key not in _loaded:
            _loaded[self.key] = _load(
                source(values, data), self.key, lambda: compile_graph(logp, values, data)
            )
        self.function = _loaded[self.key]
        self.rebase(np.empty(0), np.empty((0, 0)))

    def rebase(self, centre: np.ndarray, basis: np.ndarray) -> None:
        """Change the sampler's coordinates linearly, which leaves the posterior as it is."""
        self.centre, self.basis = np.ascontiguousarray(centre), np.ascontiguousarray(basis)
        entries = [n for shape in self._shapes for n in shape]
        for array in (self.centre, self.basis, *self._data):
            entries += [array.ctypes.data, *array.shape]
        self.table = np.array(entries, dtype=np.int64)

    def unconstrained(self, points: np.ndarray) -> np.ndarray:
        """The model's points for the sampler's."""
        return self.centre + points @ self.basis if self.centre.size else points

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        point = np.ascontiguousarray(point, dtype=float)
        gradient, value = np.zeros(self.size), np.empty(1)
        pointers = (
            array.ctypes.data_as(ctypes.POINTER(ctypes.c_double)) for array in (point, gradient, value)
        )
        failed = self.function.ctypes(self.size, *pointers, self.table.ctypes.data)
        return (-np.inf if failed else float(value[0])), gradient


def _load(code: str, key: str, build: Callable[[], Any]) -> Any:
    with suppress(TypingError), collection_paused():
        return c_function(code, key)
    with _turn_to_compile(key):
        # Another process may have compiled it meanwhile.
        with suppress(TypingError):
            return c_function(code, key)
        with compiling():
            return c_function(code, key, build())


@contextmanager
def _turn_to_compile(key: str) -> Iterator[None]:
    """Wait for any process that is compiling this model. That only saves work, so no lock is no error."""
    lock = FileLock(NUMBA_CACHE_PATH / f"bayespsych-{key}.lock")
    with suppress(OSError, NotImplementedError):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.warning("Waiting for another process, which is compiling the same kind of model.")
            lock.acquire(timeout=LONGEST_WAIT)
    try:
        yield
    finally:
        lock.release()
