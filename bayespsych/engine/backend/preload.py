"""Imports PyMC in the quickest order. On small data, imports are most of the wait."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from bayespsych.engine.backend.collector import loading
from bayespsych.errors import ModelError


@contextmanager
def deferred(name: str) -> Iterator[None]:
    """Within the block, ``import name`` gives a stand-in that imports the module when it is first used."""

    importer, finished = threading.current_thread(), threading.Event()

    class StandIn(ModuleType):
        def __getattr__(self, attribute: str) -> Any:
            if threading.current_thread() is not importer and not attribute.startswith("__"):
                finished.wait()
            if sys.modules.get(name) is self:
                raise AttributeError(attribute)
            return getattr(import_module(name), attribute)

    stand_in = sys.modules.setdefault(name, StandIn(name))
    try:
        yield
    finally:
        if isinstance(stand_in, StandIn):
            del sys.modules[name]
        finished.set()


with loading():
    import_module("bayespsych.engine.backend.compile_cache")
    try:
        import_module("pytensor.link.numba.cache")
    except (OSError, ValueError) as error:
        raise ModelError(
            f"PyTensor cannot start: {error} It needs a folder for compiled code, by default in your home. "
            "Name a writable one in the environment: PYTENSOR_FLAGS=base_compiledir=FOLDER."
        ) from None

with loading():
    # For each of these that is not installed, arviz_base would look through every loaded module.
    with deferred("jax"), deferred("numpyro"):
        import_module("arviz_base")
    # nutpie imports all of ArviZ, and with it matplotlib, for a conversion that is not used here.
    with deferred("arviz"):
        for library in ("nutpie", "pymc"):
            import_module(library)
