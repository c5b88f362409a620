"""The one table of constructs. It holds names, not code, so reading it imports nothing."""

from pkgutil import resolve_name
from typing import Any, NamedTuple


class Construct(NamedTuple):
    """Where a kind of fit's parts are, each as ``"module:name"`` within the package.

    Attributes
    ----------
    factory
        Public in `bayespsych.models`. Its keywords are the fields of the fit's options, and ``priors``.
    fit, fitter
        The class, and the function that builds, samples and makes one. Both are public in `bayespsych`.
    report
        The function from a fit to its report's content.
    """

    factory: str
    fit: str
    fitter: str
    report: str


# A saved file names its construct, never a class, so it cannot choose what is imported.
CONSTRUCTS = {
    "ctt": Construct(
        "ctt.model.one_scale:true_score",
        "ctt.fit.one_scale:CTTFit",
        "ctt.fit.one_scale:fit_ctt",
        "ctt.report.content:content",
    ),
    "two-scales": Construct(
        "ctt.model.two_scales:two_scales",
        "ctt.fit.two_scales:TwoScalesFit",
        "ctt.fit.two_scales:fit_two_scales",
        "ctt.report.content:content",
    ),
    "gstudy": Construct(
        "gtheory.model.factory:gstudy",
        "gtheory.fit.study:GStudyFit",
        "gtheory.fit.study:fit_gstudy",
        "gtheory.report:content",
    ),
    "irt": Construct(
        "irt.model.factory:irt",
        "irt.fit.calibration:IRTFit",
        "irt.fit.calibration:fit_irt",
        "irt.report.content:content",
    ),
    "link": Construct(
        "linking.model:linking",
        "linking.fit.link:LinkFit",
        "linking.fit.link:fit_link",
        "linking.report:content",
    ),
}


def part(construct: str, name: str) -> Any:
    """Import one part of a construct."""
    return resolve_name(f"bayespsych.{getattr(CONSTRUCTS[construct], name)}")


def public(*names: str) -> dict[str, str]:
    """These parts of every construct, by their own names."""
    paths = [getattr(construct, name) for construct in CONSTRUCTS.values() for name in names]
    return {path.partition(":")[2]: path for path in paths}
