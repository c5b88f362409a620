"""What a report says about several traits."""

from bayespsych.draws import summarize, with_intervals
from bayespsych.irt.fit.summaries import weighting_note
from bayespsych.irt.fit.trait_draws import as_one_trait, traits_of
from bayespsych.irt.fit.traits import TraitsFit, relations
from bayespsych.irt.report import methods
from bayespsych.irt.report.groups import populations
from bayespsych.report.content import (
    Content,
    Element,
    Figure,
    Section,
    Table,
    count,
    estimate,
    number,
    series,
)

LOW_RELIABILITY = 0.7
TITLES = {"correlated": "Correlations", "testlet": "Testlet effects", "bifactor": "Specific slopes"}
ROWS = {"correlated": "traits", "testlet": "testlet", "bifactor": "item"}
NOTES = {
    "correlated": "These are between the traits themselves, so measurement error does not weaken them.",
    "testlet": "The SD of people's effects on each testlet, in units of the general trait.",
    "bifactor": "Each item's slope on its specific trait, whose direction makes their mean positive.",
}
ALONG = {
    "correlated": " Theta is the item's own trait.",
    "testlet": " Theta is the general trait, for someone with no testlet effect.",
    "bifactor": " Theta is the general trait, for someone at the mean of the specific ones.",
}
REFERENCES = {
    "correlated": "Minka, T. P. (2001). Expectation propagation for approximate Bayesian inference. In Proceedings "
    "of the Seventeenth Conference on Uncertainty in Artificial Intelligence (pp. 362–369). Morgan Kaufmann.",
    "nested": "Gibbons, R. D., & Hedeker, D. R. (1992). Full-information item bi-factor analysis. Psychometrika, "
    "57(3), 423–436.",
}


def content(fit: TraitsFit) -> Content:
    """How the traits relate, how well each is measured, and the methods."""
    return _precision(fit) + _relations(fit) + _methods(fit)


def groups_content(fit: TraitsFit) -> Content:
    """The population model of the general trait, or each group's mean and SD on each correlated trait."""
    if traits_of(fit).general:
        return populations(as_one_trait(fit))
    if len(fit.groups) < 2:
        return Content()
    table = with_intervals({"mean": fit.posterior["group_mean"], "SD": fit.posterior["group_sd"]})
    note = f"{fit.notes()[0]} The groups share the correlations. {weighting_note(fit)}"
    figure = Figure("Distributions of the traits", fit.plot_populations, "Bands are 95% intervals.")
    method = "Each group had its own mean and SD on each trait, and all had the same correlations."
    section = Section("The population model", [Table("Populations", table, note, 3), figure], "relations")
    return Content(sections=[section], methods=[method])


def _relations(fit: TraitsFit) -> Content:
    structure = fit.options.structure
    table = summarize(relations(fit)).drop(columns="mean").rename_axis(ROWS[structure])
    top = table["median"].abs().idxmax()
    largest = estimate(table.loc[top])
    finding = {
        "correlated": f"The strongest correlation between traits ({top}) is {largest}.",
        "testlet": f"The testlet whose items have most in common is {top}: its effects have an SD of {largest}.",
        "bifactor": f"The item with the largest slope on a specific trait is {top}, at {largest}.",
    }[structure]
    blocks: list[Element] = [
        Table(TITLES[structure], table, NOTES[structure]),
        Figure("How the traits relate", fit.plot_traits),
    ]
    return Content(findings=[finding], sections=[Section("The traits", blocks)])


def _precision(fit: TraitsFit) -> Content:
    general, table = traits_of(fit).general, summarize(fit.reliability(fit.traits)).drop(columns="mean")
    scored = table.iloc[:1] if general else table
    low, high = scored["median"].idxmin(), scored["median"].idxmax()
    finding = (
        f"The reliability of the general score is {estimate(table.iloc[0], 3)}, allowing for what the items of "
        "a cluster share."
        if general
        else f"The reliabilities of the scores run from {number(table.loc[low, 'median'])} ({low}) to "
        f"{number(table.loc[high, 'median'])} ({high})."
    )
    note = "The share of each trait's variance that its score holds, for someone who answers every item."
    note += " A score draws on the other traits' items too." * (not general)
    blocks: list[Element] = [
        Table("Reliability", table, note, 3),
        Figure("How well each trait is measured", fit.plot_reliability),
    ]
    if fit.record.people:
        note = "EAPs are shrunk towards the mean, so their spread is less than the population's."
        blocks.append(Figure("Score distributions", fit.plot_scores, note))
    weak = list(scored.index[scored["median"] < LOW_RELIABILITY])
    attention = [
        f"Reliability is below {LOW_RELIABILITY} for {series(weak)}, so one person's score is imprecise."
    ]
    return Content("", [finding], attention * bool(weak), [Section("Precision", blocks)])


def _methods(fit: TraitsFit) -> Content:
    traits, view = traits_of(fit), as_one_trait(fit)
    names = series(f"{name} ({count(len(items), 'item')})" for name, items in traits.items.items())
    model = {
        "correlated": f"An item's theta was its own trait, one of {names}. The traits were correlated",
        "testlet": f"An item's theta was a general trait plus the person's effect on its testlet, one of {names}. "
        "The effects were independent, and each testlet had its own SD",
        "bifactor": f"An item had a slope on a general trait, and another on at most one of the specific traits "
        f"{names}. All these were independent",
    }[traits.structure]
    handled = (
        "by quadrature, two dimensions at a time (Gibbons & Hedeker, 1992)"
        if traits.general
        else "by expectation propagation (Minka, 2001), which was checked against importance sampling, and "
        "corrected by it if need be"
    )
    handled = f"integrated out {handled}" if fit.options.marginal else "sampled for each person"
    scores = (
        "Person scores are posterior means (EAP; Bock & Mislevy, 1982) given all of a person's responses, which "
        "integrate over the draws of the parameters, under one prior for everyone. Reliability is one less the "
        "ratio of the mean posterior variance to the population's, among simulated people."
    )
    cited = [REFERENCES["nested" if traits.general else "correlated"]] * bool(fit.options.marginal)
    paragraph = f"{methods.item_models(view)} {model}. {fit.notes()[0]} They were {handled}."
    return Content(
        methods=[paragraph, methods.priors(view), scores], references=[methods.REFERENCES[0], *cited]
    )
