"""The shared style, and each subject's plots by name. A plot takes ``ax=`` or ``axes=``, and returns axes."""

from bayespsych.exports import exported

_MODULES = {
    "ctt": "ctt.plots",
    "equating": "equating.plots",
    "gaps": "scale.plots",
    "gstudy": "gtheory.plots",
    "irt": "irt.plots.curves",
    "irt_checks": "irt.plots.checks",
    "irt_scores": "irt.plots.scores",
    "linking": "linking.plots",
    "raters": "raters.plots",
    "sampler": "plots.sampler",
    "scale": "irt.plots.scale",
    "surveys": "surveys.plots",
}

__getattr__, __dir__ = exported(__name__, _MODULES)
