"""What a report says about a reporting scale, and about the gaps between a fit's groups."""

from typing import Any

import numpy as np
import pandas as pd

from bayespsych.draws import summarize
from bayespsych.errors import DataError
from bayespsych.irt.fit.reporting_scale import ReportingScale
from bayespsych.irt.report.groups import differences
from bayespsych.irt.reporting.conversion import follows_sum_score
from bayespsych.report.content import Content, Element, Figure, Section, Table, clear, estimate, series
from bayespsych.scale import GapStudy
from bayespsych.scale import report as gaps

AGREEMENT = ["accuracy", "consistency", "kappa"]
# Below this, about one person in five is given the wrong level.
LOW_ACCURACY = 0.8


def content(scale: ReportingScale) -> Content:
    """A scale's rule and conversion table, and with cuts its levels and how far to trust them."""
    rule = scale.rule
    methods = (
        f"Theta was estimated by {rule.method.upper()} and put on the reporting scale by a fixed rule. "
        f"{rule} The conditional SEM is the scale's slope over the root of the test information."
    )
    section = Section("The reporting scale", [str(rule), *_conversion(scale)], "structure")
    found = Content("The reporting scale", sections=[section], methods=[methods])
    return found + _decisions(scale) if rule.cuts and scale.fit.record.people else found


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
            "again after exponential transformations of theta. No sampling weights were used, so they "
            "describe the sample."
        ],
    )


def _conversion(scale: ReportingScale) -> list[Element]:
    try:
        table = scale.conversion_table()
    except DataError:
        return ["Nobody answered every item, so no one raw-to-scale table applies."]
    note = "The SEM is conditional on the score. The table holds for people who answered every item."
    if not follows_sum_score(scale.fit.bank, scale.rule.method):
        note += " It gives each raw score's EAP. Reported scores use the whole pattern, and vary around it."
    table = table.rename(columns={"scale_lower": "scale_score_lower", "scale_upper": "scale_score_upper"})
    whole = scale.rule.round_to is not None and scale.rule.round_to.is_integer()
    places = 1 if scale.rule.slope >= 5 else 2
    digits = {"sem": places} | {
        name: 0 if whole else places for name in table if name.startswith("scale_score")
    }
    return [
        Figure("Scale scores and their precision", scale.plot_conversion, "The band is the 95% interval."),
        Table("Raw score to scale score", table.drop(columns="scale_sd"), note, digits),
    ]


def _decisions(scale: ReportingScale) -> Content:
    rule, drawn = scale.rule, scale.classification()
    groups = {"Everyone": None} | {f"{name} " if name == "Everyone" else name: name for name in scale.groups}
    percent = summarize(scale.percent_in_levels())
    shares = "; ".join(
        f"{level}, {estimate(row / 100, 1, percent=True)}" for level, row in percent.iterrows()
    )
    findings = [
        f"By their true scores, the sample falls into the levels as follows: {shares}.",
        f"The reported level is the true one for {estimate(drawn['accuracy'], 1, percent=True)} of people, "
        f"and would be the same on a retest for {estimate(drawn['consistency'], 1, percent=True)}; kappa is "
        f"{estimate(drawn['kappa'])}.",
    ]
    attention = []
    if (accuracy := float(drawn["accuracy"].median())) < LOW_ACCURACY:
        attention.append(
            f"About {1 - accuracy:.0%} of people are reported in a level that is not their true one."
        )
    reported = scale.scores()["level"]
    if unused := [level for level in rule.levels if not (reported == level).any()]:
        attention.append(f"Nobody's reported score is in the level {series(unused)}.")

    def levels(group: str | None) -> pd.DataFrame:
        own = reported if group is None else reported[np.asarray(scale.fit.data.group) == group]
        table = summarize(scale.percent_in_levels(group))[["median", "lower", "upper"]]
        table.columns = pd.Index(["true_percent", "true_percent_lower", "true_percent_upper"])
        return table.assign(
            reported_percent=100 * own.value_counts(normalize=True).reindex(rule.levels).to_numpy()
        )

    def stacked(table: Any, inner: str) -> pd.DataFrame:
        if not scale.groups:
            return table(None).rename_axis(inner)
        return pd.concat({name: table(group) for name, group in groups.items()}, names=["group", inner])

    errors = 100 * summarize(
        drawn[["false_positive", "false_negative"]].to_dataarray("error").transpose(..., "cut", "error")
    )
    blocks: list[Element] = [
        Table(
            "Percent in each level",
            stacked(levels, "level"),
            "Error and shrinkage move reported scores across cuts, so the true percent is counted from "
            "plausible values. No sampling weights are used: it describes the sample.",
            1,
        ),
        Figure("Percent in each level, by true score", scale.plot_levels),
        Table(
            "Accuracy and consistency of the levels",
            stacked(lambda group: summarize(scale.classification(group)[AGREEMENT]), "statistic"),
            "Accuracy compares the reported level with the true one. Consistency and kappa compare two "
            "sittings.",
            3,
        ),
        Table(
            "Percent of everyone placed on the wrong side of each cut",
            errors.rename(
                index={"false_positive": "wrongly above", "false_negative": "wrongly below"}, level="error"
            ),
            digits=1,
        ),
        Figure("The probability of each level, by reported score", scale.plot_level_probabilities),
    ]
    methods = (
        "The percent in each level was counted in plausible values from different posterior draws. "
        "Classification accuracy, consistency and Cohen's kappa were computed for posterior draws of the "
        "items and the population, from simulated answers that had the data's pattern of missing "
        "responses and were scored and rounded as reported scores are."
    )
    return Content(
        "", findings, attention, [Section("Performance levels", blocks, "consequences")], [methods]
    )
