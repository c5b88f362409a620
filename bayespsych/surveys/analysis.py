"""The command ``survey``, and a recipe's ``[survey]``."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from bayespsych.data.table import several
from bayespsych.errors import ModelError
from bayespsych.fits import small_groups
from bayespsych.procedures import words
from bayespsych.procedures.base import Done, Makers, Procedure, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import REQUIRED, Code, Codes, Names, keywords_of, option
from bayespsych.procedures.reading import DESIGN
from bayespsych.publishing.output import Output
from bayespsych.surveys.reader import read_scores


@dataclass(frozen=True, kw_only=True)
class SurveyProcedure(Procedure):
    """Population figures.

    FILE has a row for each person, with their score or plausible values and the survey's design. It writes a
    table for each kind of figure, with --by a league table, and report.html.
    """

    title = "Population figures"
    reads = ("trust", *DESIGN)

    score: Names = option(REQUIRED, "the scores, or plausible values ('PV*MATH')", "COLUMN", role=True)
    plausible: bool = option(False, "the score columns are plausible values")
    by: Names | None = option(None, "the groups of every table, such as countries", "COLUMN", role=True)
    percentiles: list[float] | None = option(
        None, "default: 5 10 25 50 75 90 95; with no value, none", "PERCENT", nargs="*", parse=words.numbers
    )
    benchmarks: list[float] | None = option(None, "for the percent at or above", "SCORE", parse=words.numbers)
    difference: list[Code] | None = option(None, "COLUMN A B: the mean where COLUMN is A, less B", "WORD")
    pliability: bool = option(False, "follow each group's gap as the scale is bent")
    limit: float | None = option(None, "the largest plausible bend (default: 0.5)", "C")
    regress: Names | None = option(None, "the predictors of a regression", "COLUMN", role=True)
    missing: Codes | dict[str, Codes] | None = option(
        None, "codes for no value, or COLUMN=CODE", "CODE", nargs="*", parse=words.codes
    )

    def __post_init__(self) -> None:
        if isinstance(self.missing, dict):  # so that a flag and a recipe give one value
            vars(self)["missing"] = {
                name: [*map(str, several(codes))] for name, codes in self.missing.items()
            }

    def check(self, job: Job) -> Work:
        from bayespsych.surveys import report

        reading, settings = job.reading, job.settings
        if self.missing is None and reading.missing:
            raise ModelError(
                f"[data] has missing = {reading.missing!r}, which may be real values of a score. Give the survey "
                "its own missing, or missing = [] if there are no codes."
            )
        rest: dict[str, Any] = {"survey": reading.design, "trust": reading.trust, "seed": settings.seed}
        scores = read_scores(reading.open(job.sources[""]), **keywords_of(read_scores, self), **rest)
        divisions = self.by, (self.difference or ())[:1], self.regress
        # Everyone's figures, less the groups', would give them away.
        if not settings.save_people and (few := report.small(scores, *divisions)).any():
            note = f"Groups {small_groups.WITHHELD}: {few.sum():,} people count in no figure."
            scores = replace(scores.select(~few), notes=(*scores.notes, note))
        made = report.findings(scores, **keywords_of(report.findings, self), people=settings.name_people)
        tables: Makers = {name: lambda _, table=table: table for name, table in made.tables.items()}  # type: ignore[misc]
        plots: Makers = {name: lambda _, each=each: each.draw() for name, each in made.figures.items()}  # type: ignore[misc]
        return Work(job, None, tables, plots, result=(scores, made))

    def run(self, work: Work, output: Output) -> Done:
        from bayespsych.surveys import report

        scores, made = work.result
        shown = (
            made.tables.get("league", made.tables["means"])
            .iloc[:, : 4 + ("league" in made.tables)]
            .to_string(float_format="{:.2f}".format)
        )
        work.job.say("\n".join([repr(scores), shown, *made.content.findings]))
        work.write(scores, output)
        rows = {
            f"{name}[{', '.join(map(str, label if isinstance(label, tuple) else [label]))}]": row
            for name, table in made.tables.items()
            if "imputation_variance" in table
            for label, row in zip(
                table.index, table[["estimate", "se", "estimate", "lower", "upper"]].to_numpy(), strict=True
            )
        }
        summary = pd.DataFrame.from_dict(rows, "index", columns=["mean", "sd", "median", "lower", "upper"])
        return Done(report.analysis(scores, made), summary)
