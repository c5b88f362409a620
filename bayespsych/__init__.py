"""A Bayesian workbench for psychometrics.

Public names load on first use, so that ``import bayespsych`` does not import PyMC.
"""

from bayespsych.exports import exported
from bayespsych.fits.constructs import public

# Public name -> "module" or "module:attribute", relative to the package.
_PUBLIC = {
    "__version__": "version:__version__",
    # Subpackages
    "classical": "classical",
    "ctt": "ctt",
    "datasets": "data.datasets",
    "equating": "equating",
    "gtheory": "gtheory",
    "irt": "irt",
    "linking": "linking",
    "models": "models",
    "plots": "plots",
    "report": "report",
    "scale": "scale",
    "simulate": "simulate",
    "surveys": "surveys",
    # Errors
    "DataError": "errors:DataError",
    "MeasurementWarning": "errors:MeasurementWarning",
    "ModelError": "errors:ModelError",
    # Data
    "Responses": "data:Responses",
    "Survey": "data:Survey",
    "read_long": "data:read_long",
    "read_responses": "data:read_responses",
    # Every fit
    **public("fit", "fitter"),
    "Fit": "fits.base:Fit",
    "compare": "fits.comparison:compare",
    "load": "fits.storage:load",
    "sample": "engine.sampling:sample",
    "show_progress": "progress:show_progress",
    "summarize": "draws:summarize",
    # Several traits
    "Dimensionality": "dimensions.exploration:Dimensionality",
    "GrowthFit": "linking.fit.growth:GrowthFit",
    "TraitsFit": "irt.fit.traits:TraitsFit",
    "dimensionality": "dimensions.exploration:dimensionality",
    # Generalizability theory
    "Design": "gtheory:Design",
    # Item response theory
    "ItemBank": "irt:ItemBank",
    "pool": "irt.plausible:pool",
    "prior_predictive": "irt.fit.prior_checks:prior_predictive",
    # Equating without IRT
    "equate": "equating:equate",
    # Raters
    "agreement": "raters.agreement:agreement",
    # Scales
    "bend": "scale:bend",
    "gap": "scale:gap",
    "pliability": "scale:pliability",
    # Surveys
    "Scores": "surveys:Scores",
    "read_scores": "surveys:read_scores",
    # Recipes and many fits
    "map_fits": "batch:map_fits",
    "run_recipe": "recipes:run_recipe",
}

__getattr__, __dir__ = exported(__name__, _PUBLIC)
