"""A Bayesian workbench for psychometrics.

Public names load on first use, so that ``import bayespsych`` does not import PyMC.
"""

import sys
from pkgutil import resolve_name
from typing import Any

from bayespsych.engine.backend.threads import collection_paused
from bayespsych.fits.constructs import public
from bayespsych.keywords import checked
from bayespsych.version import __version__

# Public name -> "module" or "module:attribute", relative to the package.
_PUBLIC = {
    # Subpackages
    "classical": "classical",
    "ctt": "ctt",
    "datasets": "data.datasets",
    "gtheory": "gtheory",
    "irt": "irt",
    "linking": "linking",
    "models": "models",
    "plots": "plots",
    "report": "report",
    "scale": "scale",
    "simulate": "simulate",
    # Errors
    "DataError": "errors:DataError",
    "MeasurementWarning": "errors:MeasurementWarning",
    "ModelError": "errors:ModelError",
    # Data
    "Responses": "data:Responses",
    "read_long": "data:read_long",
    "read_responses": "data:read_responses",
    # Every fit
    **public("fit", "fitter"),
    "Fit": "fits.base:Fit",
    "compare": "fits.comparison:compare",
    "load": "fits.storage:load",
    "sample": "engine.sampling:sample",
    "summarize": "draws:summarize",
    # Generalizability theory
    "Design": "gtheory:Design",
    # Item response theory
    "ItemBank": "irt:ItemBank",
    "pool": "irt.plausible:pool",
    "prior_predictive": "irt.fit.prior_checks:prior_predictive",
    # Scales
    "bend": "scale:bend",
    "gap": "scale:gap",
    "pliability": "scale:pliability",
    # Recipes and many fits
    "map_fits": "batch:map_fits",
    "run_recipe": "recipes:run_recipe",
}

__all__ = ["__version__"]
__all__ += sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'bayespsych' has no attribute {name!r}")
    with collection_paused():
        value = checked(resolve_name(f"bayespsych.{_PUBLIC[name]}"))
    setattr(sys.modules[__name__], name, value)
    return value


def __dir__() -> list[str]:
    return list(__all__)
