"""PyMC model factories: each takes data and priors and returns an unsampled ``pm.Model``."""

from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from bayespsych.errors import ModelError
from bayespsych.keywords import checked
from bayespsych.startup import collection_paused, deferred

with collection_paused():
    import_module("bayespsych.compile_cache")
    try:
        import_module("pytensor.link.numba.cache")
    except (OSError, ValueError) as error:
        raise ModelError(
            f"PyTensor cannot start: {error} It needs a folder for compiled code, by default in your home. "
            "Name a writable one in the environment: PYTENSOR_FLAGS=base_compiledir=FOLDER."
        ) from None

# arviz_base looks through every loaded module, so it goes first. nutpie imports all of ArviZ, and with it
# matplotlib, for a conversion that is not used here.
with collection_paused(), deferred("arviz"):
    for library in ("arviz_base", "arviz_stats", "nutpie", "pymc"):
        import_module(library)

# Loaded on first use, so that a run imports the kernels of its own construct only.
_FACTORIES = {
    "true_score": "reliability",
    "two_scales": "reliability_pairs",
    "gstudy": "generalizability",
    "irt": "calibration",
    "linking": "concurrent",
}

__all__ = sorted(_FACTORIES)


def __getattr__(name: str) -> Any:
    if name not in _FACTORIES:
        raise AttributeError(f"module 'bayespsych.models' has no attribute {name!r}")
    with collection_paused():
        return checked(resolve_name(f"{__name__}.{_FACTORIES[name]}:{name}"))


def __dir__() -> list[str]:
    return list(__all__)
