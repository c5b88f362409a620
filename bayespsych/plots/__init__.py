"""The shared style, and each subject's plots by name. A plot takes ``ax=`` or ``axes=``, and returns axes."""

from importlib import import_module
from types import ModuleType

from bayespsych.keywords import checked

_MODULES = {
    "ctt": "ctt.plots",
    "gaps": "scale.plots",
    "gstudy": "gtheory.plots",
    "irt": "irt.plots.curves",
    "irt_checks": "irt.plots.checks",
    "irt_scores": "irt.plots.scores",
    "linking": "linking.plots",
    "sampler": "plots.sampler",
    "scale": "irt.plots.scale",
}


def __getattr__(name: str) -> ModuleType:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return checked(import_module(f"bayespsych.{_MODULES[name]}"))


def __dir__() -> list[str]:
    return list(_MODULES)
