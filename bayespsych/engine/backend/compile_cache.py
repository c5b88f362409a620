"""numba's cache, made safe to share between processes, to damage, and to lack.

Importing this module installs it, so a file of kernels takes `njit` from here.
"""

import hashlib
import inspect
import logging
import sys
import zlib
from functools import cache
from pathlib import Path
from typing import Any, Self

from numba import njit
from numba.core import caching, event
from numba.extending import is_jitted

__all__ = ["checksum", "njit"]

log = logging.getLogger("bayespsych")
PACKAGE = "bayespsych."


@cache
def checksum(module: str) -> int:
    """Of a module's source, that of each of our modules from which it imports, and so on for compiled functions."""
    values = vars(sys.modules[module]).values()
    used = {inspect.getmodule(value) for value in values}
    names = {each.__name__ for each in used if each and each.__name__.startswith(PACKAGE)} - {__name__}
    files = (inspect.getfile(sys.modules[name]) for name in sorted(names | {module}))
    linked = sorted({value.__module__ for value in values if is_jitted(value)} & names - {module})
    theirs = str([*map(checksum, linked)]).encode()
    return zlib.crc32(b"".join(Path(file).read_bytes() for file in files) + theirs)


class _Notice(event.Listener):
    """Says once in a process that a kernel was not in the cache."""

    given = False

    def on_start(self, started: Any) -> None:
        if not _Notice.given and str(started.data["dispatcher"].__module__).startswith(PACKAGE):
            _Notice.given = True
            log.warning("Compiling numerical routines on their first use. Later runs reuse the result.")

    def on_end(self, ended: Any) -> None:
        pass


class _Entries(caching.IndexDataCacheFile):
    """One function's compiled versions. A file that is damaged, or names a class that has moved, is a miss."""

    def load(self, key: Any) -> Any:
        try:
            return super().load(key)
        except Exception:
            return None

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:
            return {}

    def save(self, key: Any, data: Any) -> None:
        # numba numbers the files, so two writers can put different code under one name. Named by what
        # they hold and written before the index, they need no lock: a race costs one more compilation.
        digest = hashlib.sha256(self._dump((self._version, key))).hexdigest()
        name = self._data_name(int(digest[:12], 16))
        try:
            self._save_data(name, data)
            self._save_index(self._load_index() | {key: name})
        except OSError as error:
            _report_unsaved(str(self._cache_path), error.strerror)


@cache
def _report_unsaved(folder: str, reason: str) -> None:
    log.warning(
        f"Compiled code cannot be kept in {folder} ({reason}), so each run compiles again. To keep it, set "
        "the variables NUMBA_CACHE_DIR=FOLDER and PYTENSOR_FLAGS=base_compiledir=FOLDER to a writable folder."
    )


class _Locator(caching.InTreeCacheLocator):
    """Where our own kernels are kept: in numba's usual place, or in none if nothing is writable."""

    USUAL = (caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, caching.UserWideCacheLocator)

    @classmethod
    def from_function(cls, function: Any, file: str) -> Self | None:
        if not Path(file).is_relative_to(Path(__file__).parents[2]):
            return None
        locator = cls(function, file)
        writable = filter(None, (kind.from_function(function, file) for kind in cls.USUAL))
        locator._cache_path = next(writable, locator).get_cache_path()
        locator._checksum = checksum(function.__module__)
        return locator

    def ensure_cache_path(self) -> None:
        """`from_function` has made the folder, if it can be made."""

    def get_source_stamp(self) -> int:
        # numba's own stamp is blind to a change in a helper from another file.
        return self._checksum


caching.IndexDataCacheFile = _Entries
caching.CacheImpl._locator_classes.insert(0, _Locator)
event.register("numba:compile", _Notice())
