"""A digest of everything that a result depends on, so that a stored one never goes stale."""

import dis
import hashlib
import inspect
import os
import site
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import ContextDecorator
from dataclasses import fields, is_dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from bayespsych.files import checksum
from bayespsych.fits.record import software

PACKAGE = Path(__file__).resolve().parents[1]
# Installed libraries are known by name. Only the user's own code is read.
LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), str(PACKAGE))
# The parts of the package, and of each subject, that show or arrange numbers and make none.
PRESENTATION = {"analysis", "batch", "cli", "plots", "procedures", "publishing", "recipes", "report"}


def short_hash(*parts: Any) -> str:
    """A short hash of values whose ``repr`` says everything about them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def source_hash(*, presentation: bool = False) -> str:
    """A hash of this package's source and its libraries' versions."""
    files = [
        (path.relative_to(PACKAGE).as_posix(), checksum(path))
        for path in sorted(PACKAGE.rglob("*.*"))
        if path.suffix in (".py", ".csv", ".html", ".css")
        and (presentation or PRESENTATION.isdisjoint(path.relative_to(PACKAGE).with_suffix("").parts[:2]))
    ]
    return short_hash(files, software())


def dependency_hash(value: Any) -> str:
    """A hash that changes with the value, the files that it names, and the user's code that it reaches.

    A function counts by its bytecode, defaults and closure, and by the globals that it uses, followed through
    the user's own functions, classes and modules. Comments and line numbers do not count.
    """
    return short_hash(_describe(value, {}))


def _describe(value: Any, seen: dict[int, Any]) -> Any:
    inner = partial(_describe, seen=seen)
    match value:
        case None | bool() | int() | float() | complex() | bytes():
            return value
        case str() | os.PathLike():
            return os.fspath(value), _file(value)
        case set() | frozenset():
            return sorted(repr(_describe(member, dict(seen))) for member in value)
        case tuple():
            return tuple(map(inner, value))
        case CodeType():
            return value.co_code, value.co_names, value.co_varnames, inner(value.co_consts)
    if id(value) in seen:
        return "again", list(seen).index(id(value))
    if isinstance(value, FunctionType | ModuleType | type):
        seen[id(value)] = value
        return inner(_definition(value))
    # Containers are marked only while they are open, so that a cycle ends but sharing does not count.
    seen[id(value)] = value
    description = _contents(value, seen)
    del seen[id(value)]
    return description


def _contents(value: Any, seen: dict[int, Any]) -> Any:
    from dask.tokenize import tokenize
    from scipy import stats

    inner = partial(_describe, seen=seen)
    match value:
        case list():
            return list(map(inner, value))
        case dict():
            return [inner(entry) for entry in value.items()]
        case partial():
            return inner((value.func, value.args, value.keywords))
        case MethodType():
            return inner((value.__func__, value.__self__))
        case property():
            return inner(value.fget)
    # Cached, compiled and static functions.
    if (callable(value) or isinstance(value, classmethod)) and hasattr(value, "__wrapped__"):
        return inner(value.__wrapped__)
    if is_dataclass(value):
        return inner((type(value), {field.name: getattr(value, field.name) for field in fields(value)}))
    if _is_users(type(value)) and hasattr(value, "__dict__"):
        return inner((type(value), vars(value)))
    # SciPy's distributions hold NumPy's global generator, which differs in every process.
    name = type(value).__name__.removesuffix("_gen")
    return ("scipy.stats", name) if getattr(stats, name, None) is value else tokenize(value)


def _definition(value: FunctionType | ModuleType | type) -> Any:
    if isinstance(value, FunctionType):
        cells = tuple(cell.cell_contents for cell in value.__closure__ or () if cell != CellType())
        # A library's decorator holds the user's function in its closure.
        if value.__code__.co_filename.startswith(LIBRARIES):
            held = [cell for cell in cells if callable(cell) and not isinstance(cell, ContextDecorator)]
            return value.__module__, value.__qualname__, held
        return value.__code__, value.__defaults__, value.__kwdefaults__, cells, _globals_used(value)
    if not _is_users(value):
        return getattr(value, "__module__", ""), value.__name__
    members = {
        name: member
        for name, member in vars(value).items()
        if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
    }
    return members, getattr(value, "__bases__", ())


def _globals_used(function: FunctionType) -> Mapping[str, Any]:
    used = {}
    for code in _nested(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                used[step.argval] = function.__globals__[step.argval]
            # A module of the user's that is imported inside the function counts by its source.
            elif step.opname == "IMPORT_NAME" and (top := step.argval.partition(".")[0]):
                spec = find_spec(top) if top != "__main__" else None
                if spec and spec.has_location and not str(spec.origin).startswith(LIBRARIES):
                    folders = spec.submodule_search_locations or []
                    sources = [file for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
                    used[f"import {top}"] = [checksum(file) for file in sources or [Path(str(spec.origin))]]
    return used


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_users(value: ModuleType | type) -> bool:
    module = inspect.getmodule(value)
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return file is not None and not file.startswith(LIBRARIES)


def _file(name: str | os.PathLike[str]) -> str | None:
    """The checksum of the file that a string or a path names, if there is one."""
    return checksum(Path(name)) if os.path.isfile(name) else None
