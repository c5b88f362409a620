"""An unknown keyword is our error, with the nearest valid name, wherever a user can pass one.

The tables of public names pass what they export through `checked`, so no function has a decorator of its
own. Nothing is inspected until Python has itself refused a keyword, however far ``**options`` carried it.
Since every public call passes here, this is also where one that lasts is given its display of progress.
"""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, wraps
from traceback import walk_tb
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from bayespsych.errors import KeywordError
from bayespsych.progress import calling

REFUSAL = re.compile(r"(\S+)\(\) got an unexpected keyword argument '([^']*)'")


def checked[T](value: T) -> T:
    """Make a function of ours, a class's methods or a module's public names raise `KeywordError`.

    Examples
    --------
    >>> bp.summarize([1, 2, 3], probs=0.9)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    bayespsych.errors.KeywordError: summarize() has no keyword 'probs'. Did you mean 'prob'? ...
    """
    if isinstance(value, ModuleType):
        defined = [name for name, each in vars(value).items() if _home(each) == vars(value)["__name__"]]
        for name in vars(value).get("__all__", defined):
            if name in vars(value) and not name.startswith("_"):
                setattr(value, name, checked(getattr(value, name)))
    elif isinstance(value, type):
        _check_methods(value, vars(value).get("__init__"))
    elif isinstance(value, FunctionType) and _ours(value) and not hasattr(value, "checks_keywords"):
        home, function = sys.modules[value.__module__], _checking(value)
        # Pickle finds a function by its name in its own module.
        if vars(home).get(value.__name__) is value:
            setattr(home, function.__name__, function)
        return function
    return value


def check_exports(package: str) -> None:
    """Apply `checked` to the ``__all__`` of the package whose ``__name__`` is given."""
    checked(sys.modules[package])


def _home(value: Any) -> str:
    return str(getattr(value, "__module__", ""))


def _ours(value: Any) -> bool:
    return _home(value).startswith("bayespsych.")


@cache
def _check_methods(cls: type, _init: Any) -> None:
    """Once for each class, and again when `dataclass` has given it an ``__init__``."""
    for owner in filter(_ours, cls.__mro__):
        for name, member in list(vars(owner).items()):
            if name.startswith("_") and name not in ("__init__", "__call__"):
                continue
            if isinstance(member, classmethod):
                setattr(owner, name, classmethod(as_method(member.__func__, owner, name)))
            elif isinstance(member, FunctionType) and _ours(member):
                setattr(owner, name, as_method(member, owner, name))


def as_method(function: Callable[..., Any], owner: type, name: str) -> Any:
    """A function, checked, under the name that it has in a class. Errors and pickle go by that name."""
    qualified = f"{owner.__qualname__}.{name}"
    if function.__qualname__ == qualified and hasattr(function, "checks_keywords"):
        return function
    method = _checking(function, subject=True)
    method.__module__, method.__qualname__, method.__name__ = owner.__module__, qualified, name
    return method


def _checking(function: Callable[..., Any], subject: bool = False) -> Any:
    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        try:
            with calling(call.__name__, keywords.get("progress", True)):
                result = function(*args, **keywords)
        except TypeError as error:
            keyword, further = _refused(error)
            if keyword not in keywords:
                raise
            own = _names(inspect.unwrap(function).__code__)[subject:]
            name = call.__qualname__.removesuffix(".__init__").rpartition(".")[2]
            raise KeywordError.of(name, keyword, [*own, *further]) from None
        # What a call returns is public too, though no table names its class.
        if _ours(type(result)):
            checked(type(result))
        return result

    call.checks_keywords = True  # type: ignore[attr-defined]
    return call


def _refused(error: TypeError) -> tuple[str, list[str]]:
    """The keyword that an error refuses, if any, and those of the functions to which it was passed on."""
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    if isinstance(error, KeywordError):
        keyword, last = error.keyword, list(error.valid[1:])
    elif found := REFUSAL.match(str(error)):
        keyword = found[2]
        last = next((_names(code)[1:] for code in _callees(frames[-1], found[1])), [])
    else:
        return "", []
    # A function's first argument is its subject, which the caller has supplied.
    between = [name for frame in frames if _passes_on(frame, keyword) for name in _names(frame.f_code)[1:]]
    return keyword, between + last


def _names(code: CodeType) -> list[str]:
    return list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


def _passes_on(frame: FrameType, keyword: str) -> bool:
    arguments = inspect.getargvalues(frame)
    return arguments.keywords is not None and keyword in arguments.locals.get(arguments.keywords, ())


def _callees(frame: FrameType, qualified: str) -> Iterator[CodeType]:
    """The functions of this name that a frame can see, directly or as an attribute."""
    for value in (*frame.f_locals.values(), *frame.f_globals.values()):
        for each in (value, inspect.getattr_static(value, qualified.rpartition(".")[2], None)):
            if isinstance(each, FunctionType | classmethod) and each.__qualname__ == qualified:
                yield inspect.unwrap(each).__code__  # type: ignore[arg-type]
