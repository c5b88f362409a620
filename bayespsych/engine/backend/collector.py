"""Sparing Python's garbage collector the libraries' 300,000 objects, which take it 0.15 s at each full pass."""

import atexit
import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import GeneratorType

from bayespsych.engine.backend.threads import collection_paused, shared

# Their objects hold only memory.
LIBRARIES = ("llvmlite.", "numba.")
BUFFERS = (io.BufferedReader, io.BufferedWriter, io.TextIOWrapper, io.BytesIO, io.StringIO)
_held: list[object] = []


@contextmanager
def loading() -> Iterator[None]:
    """For imports, whose objects stay for good."""
    before = len(sys.modules)
    with collection_paused():
        yield
        if len(sys.modules) > before:
            # Together, these move the new objects to the oldest generation unexamined.
            gc.freeze()
            gc.unfreeze()


@shared
@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For work that makes objects by the million, as drawing does."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], 100_000), *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@atexit.register
def _leave_quickly() -> None:
    """Leave memory to the system, unless some object has work to do as it goes, such as an unclosed file.

    Python would take every module apart, for as long as a small fit samples.
    """
    objects = gc.get_objects()
    closing = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__")}
    closing -= {GeneratorType, *(kind for kind in closing if str(kind.__module__).startswith(LIBRARIES))}
    if all(_is_idle(each) for each in objects if type(each) in closing):
        # Python empties a module that is still held, so the program's own variables go as they always do.
        _held.append(sys.modules.get("__main__"))
        gc.freeze()


def _is_idle(file: object) -> bool:
    # Whatever wraps an open file has one of these beneath it.
    if type(file) is io.FileIO:
        return file.closed or not file.writable() or file.fileno() in (1, 2)
    return type(file) in BUFFERS
