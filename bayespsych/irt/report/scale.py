"""What a report says about a reporting scale, and about the gaps between a fit's groups."""

from functools import partial
from typing import Any

import pandas as pd

from bayespsych.draws import point, summarize, with_intervals
from bayespsych.fits.small_groups import FEWEST
from bayespsych.irt.fit.reporting_scale import ReportingScale
from bayespsych.irt.fit.summaries import weighting_note
from bayespsych.irt.report import levels
from bayespsych.irt.report.groups import differences
from bayespsych.report.content import Content, Element, Figure, Section, Table, clear, number, series
from bayespsych.scale import GapStudy
from bayespsych.scale import report as gaps

MOST_FORMS = 6


def content(scale: ReportingScale) -> Content:
    """A scale's rule, conversion tables and subgroups, and with cuts its levels and how far to trust them."""
    rule, people = scale.rule, scale.fit.record.people
    methods = (
        f"Theta was estimated by {rule.method.upper()} and put on the reporting scale by a fixed rule. "
        f"{rule} The conditional SEM is the scale's slope over the root of the test information."
    )
    section = Section("The reporting scale", [str(rule), *_conversion(scale)])
    found = Content("The reporting scale", sections=[section], methods=[methods])
    if rule.cuts and people:
        found += levels.content(scale)
    if rule.cuts:
        found += _at_cuts(scale)
    return found + _subgroups(scale) if people else found


def population_content(fit: Any) -> Content:
    """The gap between each group and the reference group, and its pliability; nothing for one population."""
    reference = fit.setup.reference
    others = [name for name in fit.groups if name != reference]
    studies = [GapStudy.of(fit, name, reference) for name in others]
    if len(studies) < 2:
        return gaps.content(studies[0]) if studies else Content()
    rows = [
        summarize(study.gap["d"]).iloc[0][["median", "lower", "upper"]].to_dict()
        | dict(zip(("lowest_when_bent", "highest_when_bent"), study.pliability.range, strict=True))
        | {"keeps_its_sign": study.pliability.robust}
        for study in studies
    ]
    table = pd.DataFrame(rows, pd.Index(others, name="group"))
    pliable = [name for name, row in table.iterrows() if clear(row) and not row["keeps_its_sign"]]
    note = (
        f"Each group minus {reference}, in the root of their mean variance, and under bends up to |c| = 0.5."
    )
    return Content(
        findings=differences(table.drop(pliable), reference, "standard deviations"),
        attention=[f"A plausible bend of the scale reverses the gap of {series(pliable)}."] * bool(pliable),
        sections=[
            Section("Gaps between groups", [Table("Gaps (d)", table, note, flagged=pliable)], "relations")
        ],
        methods=[
            "Gaps were computed from each posterior draw of the groups' distributions of theta, and "
            f"again after exponential transformations of theta. {weighting_note(fit)}"
        ],
    )


def places(slope: float) -> int:
    """The decimal places that suit an error on a scale with this slope."""
    return 1 if slope >= 5 else 2


def _conversion(scale: ReportingScale) -> list[Element]:
    if not scale.forms:
        return ["Nobody answered every item of one form, so no one raw-to-scale table applies."]
    note = "The SEM is conditional on the score. The table holds for people who answered every scored item."
    if not scale.follows_table:
        note += " It gives each raw score's EAP. Reported scores use the whole pattern, and vary around it."
    whole = scale.rule.round_to is not None and scale.rule.round_to.is_integer()
    digits = {"sem": places(scale.rule.slope), "scale_score": 0 if whole else places(scale.rule.slope)}
    names = {"scale_lower": "scale_score_lower", "scale_upper": "scale_score_upper"}
    blocks: list[Element] = [f"These are the first {MOST_FORMS} forms."] * (len(scale.forms) > MOST_FORMS)
    for form in scale.forms[:MOST_FORMS]:
        table, on = scale.conversion_table(group=form).rename(columns=names), f" in {form}" * bool(form)
        draw = partial(scale.plot_conversion, group=form)
        blocks += [
            Figure(f"Scale scores and their precision{on}", draw, "The band is the 95% interval."),
            Table(f"Raw score to scale score{on}", table.drop(columns="scale_sd"), note, digits),
        ]
    return blocks


def _at_cuts(scale: ReportingScale) -> Content:
    cuts, digits = scale.rule.cuts, places(scale.rule.slope)
    note = "In scale points, for someone whose true score is at the cut and who answers every scored item."
    draws = {form: scale.sem_at_cuts(form) for form in scale.forms}
    findings = []
    if draws:
        last = scale.forms[-1]
        errors = zip(cuts.items(), point(draws[last]).values, strict=True)
        each = series(f"{number(sem, digits)} points at {name} ({cut:g})" for (name, cut), sem in errors)
        findings = [f"A score near a cut{f' in {last}' * bool(last)} has a standard error of {each}."]
    else:
        draws = {None: scale.sem_at_cuts(items=scale.bank.scored.items)}
        note += " Nobody did, so people's own errors are larger."
    tables = {form: with_intervals({"SEM": sem}) for form, sem in draws.items()}
    table = tables[None] if None in tables else pd.concat(tables, names=["form"])
    table.insert(0, "scale_score", [f"{cuts[name]:g}" for name in table.index.get_level_values("cut")])
    blocks = [Table("Conditional SEM at each cut", table, note, digits)]
    return Content(findings=findings, sections=[Section("Precision at the cuts", blocks, "consequences")])


def _subgroups(scale: ReportingScale) -> Content:
    table = scale.subgroups()
    # A level's name is the user's, and stays as it is.
    table = table.rename(columns={f"percent_{level}": f"% {level}" for level in scale.rule.levels})
    note = (
        f"{weighting_note(scale.fit)} Subgroups of fewer than {FEWEST} people have no row of their own. "
        "Measurement error and shrinkage distort differences of reported scores, so take a gap or a trend "
        "from the population model."
    )
    digits = dict.fromkeys(table, 1) | dict.fromkeys(("mean", "sd"), places(scale.rule.slope))
    blocks = [Table("Scale scores by subgroup", table, note, digits)]
    return Content(sections=[Section("Reported scores", blocks, "relations")])
