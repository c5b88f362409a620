"""What a report says about performance levels: who is in each, and how far to trust that."""

from collections.abc import Callable

import pandas as pd

from bayespsych.draws import summarize, with_intervals
from bayespsych.irt.fit.reporting_scale import ReportingScale
from bayespsych.irt.fit.summaries import weighting_note
from bayespsych.report.content import (
    LEADING,
    Content,
    Element,
    Figure,
    Finding,
    Section,
    Table,
    count,
    estimate,
    series,
)

AGREEMENT = ["accuracy", "consistency", "kappa"]
# Below this, about one person in five is given the wrong level.
LOW_ACCURACY = 0.8
MOST_YEARS = 4
METHODS = (
    "The true percent in each level was counted in plausible values from different posterior draws. "
    "Classification accuracy, consistency and Cohen's kappa were computed for posterior draws of the "
    "items and the population, from simulated answers that had the data's pattern of missing "
    "responses and were scored and rounded as reported scores are."
)


def content(scale: ReportingScale) -> Content:
    """The percent in each level, reported and true, and the levels' accuracy and consistency."""
    drawn, reported = scale.classification(), scale.reported_levels()
    findings = [
        Finding(_reported(scale), LEADING),
        f"The reported level is the true one for {estimate(drawn['accuracy'], 1, percent=True)} of people, "
        f"and would be the same on a retest for {estimate(drawn['consistency'], 1, percent=True)}.",
    ]
    attention = []
    if (accuracy := float(drawn["accuracy"].median())) < LOW_ACCURACY:
        attention.append(
            f"About {1 - accuracy:.0%} of people are reported in a level that is not their true one."
        )
    if unused := list(reported.index[reported["people"] == 0]):
        attention.append(f"Nobody's reported score is in the level {series(unused)}.")

    def shares(group: str | None) -> pd.DataFrame:
        names = {"percent": "reported_percent", "blank": "mean_blanks"}
        table = scale.reported_levels(group).rename(columns=names)
        true = with_intervals({"true_percent": scale.percent_in_levels(group)}).set_axis(table.index)
        return pd.concat([table.iloc[:, :2], true, table.iloc[:, 2:]], axis=1)

    def stacked(table: Callable[[str | None], pd.DataFrame], inner: str) -> pd.DataFrame:
        if not scale.groups:
            return table(None).rename_axis(inner)
        groups = {"Everyone": None} | {name + " " * (name == "Everyone"): name for name in scale.groups}
        return pd.concat({name: table(group) for name, group in groups.items()}, names=["group", inner])

    errors = 100 * summarize(
        drawn[["false_positive", "false_negative"]].to_dataarray("error").transpose(..., "cut", "error")
    )
    sides = {"false_positive": "wrongly above", "false_negative": "wrongly below"}
    blocks: list[Element] = [
        Table(
            "Percent in each level",
            stacked(shares, "level"),
            "Percents are of the people who have a level; no level counts those of the group who answered too "
            "few items. Error and shrinkage move reported scores across cuts, so the true percent is counted "
            f"from plausible values. {weighting_note(scale.fit)}",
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
            errors.rename(index=sides, level="error"),
            digits=1,
        ),
        Figure("The probability of each level, by reported score", scale.plot_level_probabilities),
    ]
    return Content(
        "", findings, attention, [Section("Performance levels", blocks, "consequences")], [METHODS]
    )


def _reported(scale: ReportingScale) -> str:
    """The reported percent at each level. A link's groups, such as years, are not added up."""
    apart = scale.fit.construct == "link" and 0 < len(scale.groups) <= MOST_YEARS
    groups: list[str | None] = [*scale.groups] if apart else [None]
    sentences = []
    for group in groups:
        table = scale.reported_levels(group)
        whom = count(table["people"].sum(), "person", "people") + f" in {group}" * apart
        whom = f"the population behind {whom}" if scale.fit.data.survey else whom
        shares = series((f"{share:.1f}% as {level}" for level, share in table["percent"].items()), len(table))
        sentences.append(f"Of {whom}, {shares.replace('% as', '% are reported as', 1)}.")
        if without := table["no_level"].iloc[0]:
            sentences.append(f"Another {without:,} answered too few items for a level.")
    return " ".join(sentences)
