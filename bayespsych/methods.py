"""What keeps a class thin: its methods are plain functions, and its plots load on first use."""

from collections.abc import Callable
from functools import cached_property, wraps
from pkgutil import resolve_name
from typing import Any, Concatenate

from bayespsych.keywords import as_method


def remembered[S, **P, R](function: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """Keep a function's results on its first argument, so that they live just as long as that does."""

    @wraps(function)
    def recall(subject: S, /, *args: P.args, **keywords: P.kwargs) -> R:
        memory = vars(subject).setdefault("remembered", {})
        key = function.__module__, function.__name__, args, tuple(keywords.items())
        if key not in memory:
            memory[key] = function(subject, *args, **keywords)
        return memory[key]

    return recall


class Plot:
    """A method that is a plotting function, which is imported when the method is first looked up.

    Parameters
    ----------
    path : str
        The function, as ``"module:name"`` within the package.
    of : callable, optional
        What the function draws, given the object; by default the object itself.
    """

    def __init__(self, path: str, of: Callable[[Any], Any] = lambda subject: subject) -> None:
        self.path, self.of = path, of

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, subject: Any, owner: type | None = None) -> Callable[..., Any]:
        return self.method.__get__(subject, owner)

    @cached_property
    def method(self) -> Any:
        draw = resolve_name(f"bayespsych.{self.path}")

        @wraps(draw)
        def method(subject: Any, *args: Any, **options: Any) -> Any:
            return draw(self.of(subject), *args, **options)

        return as_method(method, self.owner, self.name)
