"""Declaring an option once, as a field of a dataclass, for both the command line and recipes.

The field's name is the recipe's key, and its annotation is what a recipe may give. A field that is itself such
a dataclass is a table within the table.
"""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, field, fields
from typing import Any

Code = str | int | float
Names = str | list[str]
Codes = Code | list[Code]
REQUIRED: Any = MISSING


def option(default: Any, help: str, metavar: str | tuple[str, ...] | None = None, **how: Any) -> Any:
    """A field that is a flag and a recipe key.

    Parameters
    ----------
    default
        `REQUIRED` if there is none. A switch that is on by default has the flag ``--no-NAME``.
    help, metavar
        As in `argparse`. A flag with several `metavar` takes just that many words.
    **how
        ``flags``, if they do not follow from the name; ``nargs``; ``parse``, from a flag's words to the value,
        if that is no plain list; ``file=True`` if text may name a file; ``role=True`` if it names columns that
        are no items; ``own=True`` for a keyword of the reader that each analysis of a recipe may set.
    """
    return field(default=default, metadata={"help": help, "metavar": metavar, **how})


def given(options: Any, of: Any = None) -> dict[str, Any]:
    """The options that are not at their defaults; with `of`, only those that this base class declares."""
    values = {each: getattr(options, each.name) for each in fields(of or options)}
    return {each.name: value for each, value in values.items() if value != each.default}


def marked(options: Any, mark: str) -> list[str]:
    """The names of the options that were declared with ``mark=True``."""
    return [each.name for each in fields(options) if each.metadata.get(mark)]


def keywords_of(function: Callable[..., Any], options: Any) -> dict[str, Any]:
    """The options, unless None, that `function` has a parameter for, so that a new one needs no passing on."""
    taken = inspect.signature(function).parameters
    return {name: value for name, value in vars(options).items() if name in taken and value is not None}
