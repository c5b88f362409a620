"""PyMC model factories: each takes data and priors and returns an unsampled ``pm.Model``."""

from pkgutil import resolve_name
from typing import Any

from bayespsych.engine.backend.threads import collection_paused
from bayespsych.fits.constructs import public
from bayespsych.keywords import checked

# Loaded on first use, so that a run imports the kernels of its own construct only.
_FACTORIES = public("factory")

__all__ = sorted(_FACTORIES)


def __getattr__(name: str) -> Any:
    if name not in _FACTORIES:
        raise AttributeError(f"module 'bayespsych.models' has no attribute {name!r}")
    with collection_paused():
        return checked(resolve_name(f"bayespsych.{_FACTORIES[name]}"))


def __dir__() -> list[str]:
    return list(__all__)
