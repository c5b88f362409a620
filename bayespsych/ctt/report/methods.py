"""The methods paragraphs of a reliability report."""

from bayespsych.bootstrap import RUBIN
from bayespsych.ctt.fit.base import TrueScoreFit
from bayespsych.ctt.fit.posterior import is_implied
from bayespsych.report.content import Content, count, series

CONSTRAINTS = {
    "congeneric": "each item had its own mean, loading and error variance",
    "tau-equivalent": "items shared a loading but had their own means and error variances",
    "parallel": "items shared a loading and an error variance but had their own means",
}
CRONBACH = (
    "Cronbach, L. J. (1951). Coefficient alpha and the internal structure of tests. Psychometrika, 16(3), "
    "297–334."
)
GIORDANO = "Giordano, R., & Broderick, T. (2023). The Bayesian infinitesimal jackknife for variance. arXiv:2305.06466."
MCDONALD = "McDonald, R. P. (1999). Test theory: A unified treatment. Erlbaum."


def methods(fit: TrueScoreFit) -> Content:
    """Paragraphs for a paper, from the model that was fitted and the data that it used."""
    setup, model, one = fit.setup, fit.options.model, fit.construct == "ctt"
    layout, form = fit.options.layout, f"a {model} one-factor Gaussian model, in which {CONSTRAINTS[model]}"
    if layout and layout.general:
        form = (
            "a Gaussian bifactor model, with a general factor and independent specific factors for "
            f"{series(layout.names)}. Omega hierarchical and the explained common variance were computed from "
            "the unstandardised loadings"
        )
    elif layout:
        form = (
            f"correlated {model} Gaussian factors for {series(layout.names)}, in which {CONSTRAINTS[model]}"
        )
        form += " within each scale" * (model != "congeneric")
    first = [
        f"We modelled the answers of {count(setup.people, 'person', 'people')} to "
        f"{count(fit.posterior.sizes['item'], 'item')} by {form}. True scores were integrated out."
    ]
    if setup.set_aside:
        first.append(f"We set aside {series(setup.set_aside)}, on which scores did not vary.")
    if incomplete := setup.people - setup.complete:
        first.append(
            f"The {count(incomplete, 'person', 'people')} with incomplete answers were kept, on the "
            "assumption that answers were missing at random."
        )
    first.append("The priors were set in units of the items' standard deviations.")

    units = f"the {setup.clusters:,} clusters" if setup.clusters else "people"
    free = (
        "Alpha (Cronbach, 1951) and the item-rest correlations"
        if one
        else "The totals' correlation and slope"
    )
    modelled = (
        f"Omega (McDonald, 1999){', the correlations of true scores' * bool(layout)} and the loadings"
        if one
        else "Omega (McDonald, 1999) and the true scores' correlation and slope"
    )
    second = [
        f"{free} came from an unrestricted covariance matrix, with intervals from a Bayesian bootstrap "
        f"(Rubin, 1981) of jackknife values over {units}."
    ]
    if setup.unpaired and not is_implied(fit):
        second.append(
            f"The covariances of {count(setup.unpaired, 'pair')} of items that were seldom or never "
            "answered together were taken from a one-factor model."
        )
    second.append(
        f"{modelled} came from the model, and their posteriors were widened wherever the infinitesimal "
        f"jackknife over {units} (Giordano & Broderick, 2023) showed more variance than normal items would "
        "give. Reliability treats items as the replications."
    )
    if survey := fit.record.data.get("survey"):
        second[0] = (
            f"{free} came from an unrestricted weighted covariance matrix, with the design's linearised variance."
        )
        second[-1] = f"{modelled} came from the model. Reliability treats items as the replications."
    if is_implied(fit):
        second[0] = (
            f"{free} came from the covariances that the model implied, since "
            f"{count(setup.unpaired, 'pair')} of items were seldom or never answered together."
        )
    if fit.misfit:
        second.append(f"A posterior predictive check rejected the model. {fit.misfit}")
    references = [
        MCDONALD,
        *[GIORDANO] * (not survey),
        *[RUBIN] * (not (survey or is_implied(fit))),
        *[CRONBACH] * one,
    ]
    return Content(methods=[" ".join(first), " ".join(second)], references=references)
