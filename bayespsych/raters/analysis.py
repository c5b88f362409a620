"""The commands ``agreement`` and ``facets``, and a recipe's tables of those names."""

from dataclasses import dataclass
from typing import Any, ClassVar

from bayespsych.draws import summarize
from bayespsych.errors import ModelError, listing
from bayespsych.procedures.base import Done, Intervals, Makers, Procedure, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import Names, given, keywords_of, option
from bayespsych.publishing.output import Output
from bayespsych.raters.agreement import agreement
from bayespsych.raters.classical import coefficients
from bayespsych.raters.pairs import read_pairs

CODES = ("missing", "categories", "trust")


@dataclass(frozen=True, kw_only=True)
class RatingColumns:
    """Ratings."""

    reads: ClassVar[tuple[str, ...] | None] = CODES

    score: Names | None = option(
        None, "the scores (default: 'score'), or a column for each rater or criterion", "COLUMN", role=True
    )

    def reading(self, job: Job) -> dict[str, Any]:
        """The source and the reader's keywords. What the analysis does not say may come from ``[data]``."""
        said = given(job.reading)
        if ignored := [name for name in said if name in ("wrong", "reverse", "key", "cut")]:
            raise ModelError(f"Ratings are read as they stand, which would ignore {listing(ignored)}.")
        codes = {name: said[name] for name in CODES if name in said}
        score = self.score or job.reading.score or "score"
        return {"source": job.reading.open(job.sources[""]), "score": score, **codes}


@dataclass(frozen=True, kw_only=True)
class AgreementProcedure(RatingColumns, Intervals, Procedure):
    """Agreement.

    The file has a score to a row, or a column for each rater or each criterion. With --out it writes agreement.csv,
    a plot and report.html.
    """

    title = "Agreement"

    target: str | None = option(
        None, "what was rated (default: 'person')", "COLUMN", flags=["--target", "--id"]
    )
    rater: str = option("rater", "who rated it (default: 'rater')", "COLUMN")
    item: str | None = option(None, "the criteria, each of which gets its own coefficients", "COLUMN")
    level: str = option("ordinal", "ordinal (default), nominal or interval")
    weights: str | None = option(None, "quadratic (default, unless nominal), linear or unweighted")
    draws: int | None = option(None, "bootstrap draws (default: 2000)")

    def check(self, job: Job) -> Work:
        from bayespsych.raters import plots
        from bayespsych.raters.report.coefficients import agreement_table, analysis

        asked: dict[str, Any] = {name: getattr(self, name) for name in ("rater", "level", "weights")}
        asked |= {"target": self.target or job.reading.id or "person", "item": self.item or job.reading.item}
        ratings = read_pairs(**self.reading(job), **asked)[0]
        draws = agreement(ratings, **keywords_of(agreement, self) | asked, seed=job.settings.seed)
        classical = coefficients.agreement(ratings, **asked)
        table = agreement_table(draws, classical, self.prob)
        tables: Makers = {"agreement": lambda _: table}
        drawn: Makers = {"agreement": plots.agreement}
        return Work(
            job, None, tables, drawn, result=(draws, table, analysis(draws, classical, ratings.provenance()))
        )

    def run(self, work: Work, output: Output) -> Done:
        draws, table, analysis = work.result
        said = analysis.content
        work.job.say("\n".join([said.title, table.to_string(float_format="{:.3f}".format), *said.attention]))
        work.write(draws, output)
        return Done(analysis, summarize(draws, self.prob))
