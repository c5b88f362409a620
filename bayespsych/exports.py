"""Tables of public names, each of which is imported on first use."""

import sys
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from bayespsych.engine.backend.collector import loading
from bayespsych.keywords import checked


def exported(module: str, paths: Mapping[str, str]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A module's ``__getattr__`` and ``__dir__``, from each name's "module" or "module:name" in the package."""

    def load(name: str) -> Any:
        if name not in paths:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        with loading():
            value = checked(resolve_name(f"bayespsych.{paths[name]}"))
        setattr(sys.modules[module], name, value)
        return value

    vars(sys.modules[module])["__all__"] = names = sorted(paths)
    return load, names.copy
