"""The conditions under which PyTensor's graphs are built and evaluated."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pytensor

from bayespsych.engine.backend.collector import seldom_collecting
from bayespsych.engine.backend.threads import one_blas_thread
from bayespsych.errors import ModelError

_ONE_THREAD = threading.RLock()


@contextmanager
def graph_work() -> Iterator[None]:
    """One thread at a time, in double precision. Every factory is decorated with this.

    PyTensor changes its global settings as it works, and a function that it has made keeps its
    arguments in storage of its own. Chains do not run under this lock.
    """
    if pytensor.config.floatX != "float64":
        raise ModelError(
            f"These models need double precision, and PyTensor's floatX is {pytensor.config.floatX}. Set "
            "pytensor.config.floatX = 'float64' first, or take floatX out of PYTENSOR_FLAGS and .pytensorrc."
        )
    with _ONE_THREAD, one_blas_thread(), seldom_collecting():
        yield
