"""The one table of constructs. It holds names, not code, so reading it imports nothing."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from bayespsych.engine.backend.collector import loading


class Construct(NamedTuple):
    """Where a kind of fit's parts are, each as ``"module:name"`` within the package.

    Attributes
    ----------
    analysis, purpose
        The `Procedure` from which its command and its recipe table are made, and its line in ``--help``.
    factory
        Public in `bayespsych.models`. Its keywords are the fields of the fit's options, and ``priors``.
    fit, fitter
        The class, and the function that builds, samples and makes one. Both are public in `bayespsych`.
    report
        The function from a fit to its report's content.
    """

    analysis: str
    purpose: str
    factory: str = ""
    fit: str = ""
    fitter: str = ""
    report: str = ""


# A saved file names its construct, never a class, so it cannot choose what is imported.
TABLE = {
    "ctt": Construct(
        "ctt.analysis:CTTProcedure",
        "Describe the items of a scale, and estimate the reliability of its total.",
        "ctt.model.one_scale:true_score",
        "ctt.fit.one_scale:CTTFit",
        "ctt.fit.one_scale:fit_ctt",
        "ctt.report.content:content",
    ),
    "two-scales": Construct(
        "ctt.analysis:TwoScalesProcedure",
        "Estimate how two scales relate once measurement error is taken out.",
        "ctt.model.two_scales:two_scales",
        "ctt.fit.two_scales:TwoScalesFit",
        "ctt.fit.two_scales:fit_two_scales",
        "ctt.report.content:content",
    ),
    "gstudy": Construct(
        "gtheory.analysis:GStudyProcedure",
        "Split score variance among people, raters and tasks, and plan how many of each are needed.",
        "gtheory.model.factory:gstudy",
        "gtheory.fit.study:GStudyFit",
        "gtheory.fit.study:fit_gstudy",
        "gtheory.report:content",
    ),
    "irt": Construct(
        "irt.analysis:IRTProcedure",
        "Calibrate items and score people by item response theory.",
        "irt.model.factory:irt",
        "irt.fit.calibration:IRTFit",
        "irt.fit.calibration:fit_irt",
        "irt.report.content:content",
    ),
    "link": Construct(
        "linking.analysis:LinkProcedure",
        "Put years or groups who took different forms on one scale, and report the trend.",
        "linking.model:linking",
        "linking.fit.link:LinkFit",
        "linking.fit.link:fit_link",
        "linking.report:content",
    ),
    "facets": Construct(
        "raters.analysis:FacetsProcedure",
        "Put people, raters and criteria on one scale: severity, fit and fair scores.",
        "raters.model.factory:facets",
        "raters.fit.facets:FacetsFit",
        "raters.fit.facets:fit_facets",
        "raters.report.facets:content",
    ),
    "agreement": Construct("raters.analysis:AgreementProcedure", "How far raters agree, with intervals."),
    "dimensionality": Construct(
        "dimensions.analysis:DimensionalityProcedure",
        "How many things the items measure, and which go together.",
    ),
    "equate": Construct(
        "equating.analysis:EquateProcedure", "Turn one form's totals into another's, without IRT."
    ),
    "gap": Construct(
        "scale.analysis:GapProcedure", "The gap between two groups, and whether it survives another scale."
    ),
    "survey": Construct(
        "surveys.analysis:SurveyProcedure",
        "Means, percentiles, gaps and league tables from a survey's weights and plausible values.",
    ),
}
# An analysis that samples no model has a row, and is no construct.
CONSTRUCTS = {name: row for name, row in TABLE.items() if row.fit}


def part(construct: str, name: str) -> Any:
    """Import one part of a construct."""
    with loading():
        return resolve_name(f"bayespsych.{getattr(TABLE[construct], name)}")


def public(*names: str) -> dict[str, str]:
    """These parts of every construct, by their own names."""
    paths = [getattr(construct, name) for construct in CONSTRUCTS.values() for name in names]
    return {path.partition(":")[2]: path for path in paths}
