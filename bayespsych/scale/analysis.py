"""The command ``gap``, and a recipe's ``[gap]``."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayespsych.draws import summarize
from bayespsych.errors import DataError, ModelError
from bayespsych.fits import small_groups
from bayespsych.fits.storage import load
from bayespsych.procedures import words
from bayespsych.procedures.base import Done, Makers, Procedure, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import Code, Names, given, keywords_of, option
from bayespsych.procedures.reading import DESIGN, is_saved_fit
from bayespsych.publishing.output import Output
from bayespsych.scale.study import GapStudy, study_gap


@dataclass(frozen=True, kw_only=True)
class GapProcedure(Procedure):
    """Gap.

    FILE is a table with a row for each person, or a saved fit (.nc) whose population model has groups.
    """

    title = "Gap"
    reads = ("group", "cluster", *DESIGN)

    score: Names | None = option(None, "the scores, or plausible values ('pv*')", "COLUMN", role=True)
    groups: list[Code] | None = option(
        None, "the gap is A minus B (default: the only two, sorted)", ("A", "B")
    )
    missing: list[Code] | None = option(
        None, "codes for no score; with none, there are none", "CODE", nargs="*"
    )
    plausible: bool = option(False, "the score columns are plausible values")
    cuts: list[float] | None = option(
        None, "for percent above (default: the whole range)", "SCORE", parse=words.numbers
    )
    limit: float | None = option(None, "the largest plausible bend (default: 0.5)", "C")
    draws: int | None = option(None, "bootstrap draws (default: 2000)")

    def check(self, job: Job) -> Work:
        from bayespsych.scale import report

        fit = self._saved_fit(job) if is_saved_fit(job.sources[""]) else None
        study = self._of_scores(job) if fit is None else GapStudy.of(fit, *self.groups or (), **self._shared)
        sizes = [len(scores) for scores in study.scores or ()]
        if not job.settings.save_people and any(size < small_groups.FEWEST for size in sizes):
            return Work(job, result=(None, None))
        tables: Makers = {name: _ready(table.frame.copy) for name, table in report.tables(study).items()}
        plots: Makers = {name: _ready(figure.draw) for name, figure in report.figures(study).items()}
        return Work(job, None, tables, plots, result=(study, fit))

    def run(self, work: Work, output: Output) -> Done:
        from bayespsych.report.assembly import Analysis, failed_diagnostics
        from bayespsych.report.content import Content
        from bayespsych.scale import report

        study, fit = work.result
        if study is None:
            work.job.say(note := f"Groups {small_groups.WITHHELD}, and with them this gap.")
            return Done(Analysis(Content("Gap", attention=[note])), pd.DataFrame())
        work.job.say(repr(study))
        if failed := [] if fit is None else failed_diagnostics(fit):
            work.job.say(repr(fit.diagnostics()))
        work.write(study, output)
        return Done(report.analysis(study, failed), summarize(study.gap))

    @property
    def _shared(self) -> dict[str, Any]:
        return keywords_of(GapStudy.of, self)

    def _of_scores(self, job: Job) -> GapStudy:
        reading = job.reading
        if not (self.score and reading.group):
            raise DataError("A gap needs its columns. Name them with score= and group=.")
        if self.missing is None and reading.missing:
            raise ModelError(
                f"[data] has missing = {reading.missing!r}, which may be real values of a score. Give the gap "
                "its own missing, or missing = [] if every value is a score."
            )
        rest: dict[str, Any] = {"group": reading.group, "cluster": reading.cluster, "seed": job.settings.seed}
        return study_gap(reading.open(job.sources[""]), **given(self), **rest, survey=reading.design)

    def _saved_fit(self, job: Job) -> Any:
        # A recipe always has a seed.
        idle = given(self).keys() - {"groups", *self._shared} or (job.settings.seed and not job.stem)
        if (
            idle
            or job.reading.group
            or job.reading.cluster
            or job.reading.design
            or len(self.groups or ()) != 2
        ):
            raise DataError(
                "A saved fit has its own scores and groups: give two groups=, and no columns or seed."
            )
        fit = load(path := str(job.sources[""]))
        if not hasattr(fit, "gap"):
            raise DataError(f"{path!r} is a {fit.construct} fit. A gap needs an IRT or linking fit.")
        return fit if job.settings.save_people else fit.without_small_groups()


def _ready(make: Any) -> Any:
    return lambda _: make()
