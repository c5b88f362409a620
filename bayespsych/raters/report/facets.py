"""What a report says about a many-facet fit."""

from dataclasses import replace
from functools import partial

from bayespsych.draws import point, summarize
from bayespsych.irt.report.scale import population_content
from bayespsych.raters import residuals
from bayespsych.raters.fit.facets import FacetsFit
from bayespsych.raters.fit.parts import sheets_of
from bayespsych.raters.fit.raters import MAIN
from bayespsych.raters.fit.scores import fair_scores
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

FLAGS = {
    "central": "Scores keep to the middle of the scale",
    "constant": "Every score is the same",
    "erratic": "Scores fit badly with each other or with the other raters'",
    "extreme": "Scores run to the ends of the scale",
    "uniform": "A person's scores are more alike than other raters make them",
}
LINACRE = "Linacre, J. M. (1989). Many-facet Rasch measurement. MESA Press."
TESTLET = (
    "Wang, W.-C., & Wilson, M. (2005). Exploring local item dependence using a random-effects facet model. Applied "
    "Psychological Measurement, 29(4), 296–318."
)


def content(fit: FacetsFit, names: bool = True) -> Content:
    """The raters, the rubric and the people. With ``names=False``, or without people, raters go by their ranks."""
    names = names and fit.record.people
    attention = [note.replace("With halo=False", "Without halo,") for note in fit.setup.notes]
    whole = _raters(fit, names) + (_people(fit, names) if fit.record.people else Content())
    references = [LINACRE, *[TESTLET] * ("halo_sd" in fit.posterior)]
    whole += _rubric(fit) + replace(population_content(fit), title="")
    return whole + Content(attention=attention, methods=[_method(fit)], references=references)


def _raters(fit: FacetsFit, names: bool) -> Content:
    severity = point(fit.effects(names=False))
    centre = float(point(fit.populations.mean).mean())
    lenient, severe = fair_scores(fit, [centre - severity.min(), centre - severity.max()])
    findings = [
        f"An average person can expect a mean score of {number(severe)} from the most severe rater, and of "
        f"{number(lenient)} from the most lenient. Fair scores allow for this."
    ]
    blocks: list[Element] = []
    for facet in fit.options.ordered:
        table = fit.severity(facet, names=names).drop(columns=["mean", *MAIN], errors="ignore")
        blocks += [
            Figure(
                f"Severity by {facet}",
                partial(fit.plot_severity, facet, names=names),
                "A higher value gives lower scores.",
            ),
            Table(f"Estimates by {facet}", table, "In logits, about their mean."),
        ]
    if not names:
        blocks.insert(0, "Raters go by their rank, from the lowest mean score.")
    found = Content(findings=findings, sections=[Section("Severity", blocks, "process")])
    return found + _fit(fit, names) if fit.record.people else found


def _fit(fit: FacetsFit, names: bool) -> Content:
    table = fit.rater_fit(names=names).dropna(axis=1, how="all")
    flagged = table.index[table["flag"] != ""]
    finding = f"None of the {len(table):,} raters stands out as erratic, or in the use of the scale."
    if len(flagged):
        finding = (
            f"The scores of {len(flagged):,} of the {len(table):,} raters deserve a look: {series(flagged)}."
        )
    attention = [
        f"{words}: {series(who, 30)}."
        for flag, words in FLAGS.items()
        if len(who := table.index[table["flag"] == flag])
    ]
    if len(flagged):
        sheets, marked = sheets_of(fit), (fit.rater_fit(names=False)["flag"] != "").to_numpy()
        attention.append(
            f"Flagged raters scored {count(len(set(sheets.owner[marked[sheets.rater]])), 'person', 'people')}, whose "
            "intervals may be too narrow. Have that work scored again, or refit without those raters."
        )
    note = (
        "Each is about 1 for a sound rater. Infit and outfit rise with noise in single scores, and disagreement when "
        "a rater's totals part from the other raters'. Discrimination is 0 if they are unrelated. "
        "Spread is the SD of the scores over the SD expected."
    )
    blocks: list[Element] = [
        "A flag needs both evidence and size. It is a reason to read some of that rater's work, and no verdict.",
        Figure(
            "Infit against spread", partial(fit.plot_rater_fit, names=names), "Flagged raters are diamonds."
        ),
        Table("Fit of each rater", table, note, flagged=list(flagged)),
        Figure(
            "Use of the scale",
            partial(fit.plot_category_use, names=names),
            "What is expected allows for the rater's severity, and for whom they rated.",
        ),
    ]
    method = (
        "At the posterior medians we computed each rater's infit and outfit over people's posteriors, the mean square "
        "and slope of their totals against the other raters' prediction, and the spread of the rater's scores. A rater "
        f"was flagged at a one-sided p of {residuals.CHANCE} if the departure was also large, and the rest were then "
        "judged again without that rater."
    )
    return Content("", [finding], attention, [Section("How the raters fit", blocks, "process")], [method])


def _people(fit: FacetsFit, names: bool) -> Content:
    table = fit.scores()
    reliability = table["theta"].var() / (table["theta"].var() + (table["sd"] ** 2).mean())
    moved = (table["fair_score"] - table["observed"]).abs()
    findings = [
        f"The scores have a reliability of {number(reliability)}"
        f"{'' if 'halo_sd' in fit.posterior else ', which does not allow for halo'}. A fair score differs "
        f"from the mean score given by {number(moved.mean())} on average, and by at most {number(moved.max())}."
    ]
    note = (
        "A fair score allows for the person's raters, and is drawn towards the mean as far as it is unsure."
    )
    blocks: list[Element] = [
        Figure(
            "People, raters and criteria",
            partial(fit.plot_map, names=names),
            "Higher is abler, more severe or harder.",
        ),
        Figure("Fair and given scores", fit.plot_scores, note),
        Table("Each person's scores", table, people=True),
    ]
    return Content(findings=findings, sections=[Section("One scale for all", blocks)])


def _rubric(fit: FacetsFit) -> Content:
    posterior, reference, findings = fit.posterior, fit.setup.reference, []
    sd = posterior["group_sd"].sel(group=reference, drop=True)
    if "halo_sd" in posterior:
        share = posterior["halo_sd"] ** 2 / (posterior["halo_sd"] ** 2 + sd**2)
        findings.append(
            f"Halo, a rater's own impression of a person, makes up {estimate(share, 0, percent=True)} of the variance "
            "that one rater's scores share."
        )
    blocks: list[Element] = [
        " ".join(note for note in fit.notes() if note not in fit.setup.notes),
        Table(
            "Criteria, steps and population",
            fit.summary().drop(columns="mean"),
            "In logits; b is difficulty.",
        ),
        Figure("Chance of each score", fit.plot_items, "From a rater of average severity, with no halo."),
    ]
    if len(fit.groups) > 1 or not fit.populations.normal:
        blocks.append(Figure("Distributions of theta", fit.plot_populations, "Bands are 95% intervals."))
    attention = []
    if "step_gap" in posterior and (summarize(posterior["step_gap"])["upper"] < 0).any():
        attention.append(
            "Some steps are out of order, so a score on the rubric is never the likeliest. Is it needed?"
        )
    return Content("", findings, attention, [Section("The rubric", blocks)])


def _method(fit: FacetsFit) -> str:
    setup = fit.setup
    halo = (
        "The scores that one rater gave one person shared a normal halo effect (Wang & Wilson, 2005)."
        if "halo_sd" in fit.posterior
        else "The model had no halo effect."
    )
    return (
        f"We fitted a many-facet {fit.options.model} model (Linacre, 1989) to "
        f"{count(fit.record.data['scores'], 'score')} of {count(sum(setup.groups.values()), 'person', 'people')} on "
        f"{count(len(setup.layout.items), 'criterion', 'criteria')}. The levels of {series(setup.levels)} were "
        f"normal about a mean of zero, with an estimated SD. {halo} People were integrated out over a "
        f"{'normal' if fit.populations.normal else 'learned'} distribution"
        f"{' in each group' * (len(setup.groups) > 1)}. A fair score is the mean score that raters of average "
        "severity are expected to give at the person's posterior mean."
    )
