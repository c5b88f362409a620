"""What runs on a worker."""

import pickle
import threading
import time
import traceback
import warnings
from dataclasses import dataclass
from typing import Any

# Compiling, pyplot and the warnings filter are not safe across threads, and a fit has threads of its own.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Outcome:
    """How a task went. `error` is empty unless it failed."""

    value: Any = None
    error: str = ""
    traceback: str = ""
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0


def perform(analysis: bytes, arguments: bytes, seed: int) -> bytes:
    """Run one task. Bytes go both ways, so that what cannot be pickled fails only its own task."""
    import cloudpickle
    import dask

    # Otherwise xarray finds the cluster, and fails to save a fit under a cluster-wide lock.
    with (
        _ONE_AT_A_TIME,
        dask.config.set(scheduler="synchronous"),
        warnings.catch_warnings(record=True) as caught,
    ):
        start = time.perf_counter()
        try:
            args, keywords = pickle.loads(arguments)
            value = pickle.loads(analysis)(*args, seed=seed, **keywords)
            said = tuple(dict.fromkeys(str(warning.message) for warning in caught))
            return cloudpickle.dumps(Outcome(value, warnings=said, seconds=time.perf_counter() - start))
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}"
            seconds = time.perf_counter() - start
            return pickle.dumps(Outcome(error=reason, traceback=traceback.format_exc(), seconds=seconds))
