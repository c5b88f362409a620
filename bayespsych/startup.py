"""Quicker imports. On small data they are most of the wait."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from bayespsych.threads import shared


@shared
@contextmanager
def collection_paused() -> Iterator[None]:
    """Loading code makes many objects and no garbage, so collecting meanwhile is wasted."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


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
