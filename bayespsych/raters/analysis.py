"""The commands ``agreement`` and ``facets``, and a recipe's tables of those names."""

from dataclasses import dataclass
from operator import methodcaller
from typing import Any, ClassVar

import pandas as pd

from bayespsych.draws import summarize
from bayespsych.errors import ModelError, listing
from bayespsych.procedures.base import Done, FitProcedure, Intervals, Makers, Procedure, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import Names, given, keywords_of, option
from bayespsych.publishing.output import Output
from bayespsych.raters.agreement import agreement
from bayespsych.raters.classical import coefficients
from bayespsych.raters.pairs import read_pairs

CODES = ("missing", "categories", "trust")
READS = (*CODES, "no_survey")


@dataclass(frozen=True, kw_only=True)
class RatingColumns:
    """Ratings."""

    reads: ClassVar[tuple[str, ...] | None] = READS

    score: Names | None = option(
        None, "the scores (default: 'score'), or a column for each rater or criterion", "COLUMN", role=True
    )

    def reading(self, job: Job) -> dict[str, Any]:
        """The source and the reader's keywords. What the analysis does not say may come from ``[data]``."""
        said = given(job.reading)
        if ignored := [name for name in said if name in ("wrong", "reverse", "key", "cut")]:
            raise ModelError(f"Ratings are read as they stand, which would ignore {listing(ignored)}.")
        codes = {name: said[name] for name in CODES if name in said} | {"survey": job.reading.design}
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
        job.require_nameless(self.score or job.reading.score, ratings.facets[self.rater])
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


@dataclass(frozen=True, kw_only=True)
class FacetsProcedure(RatingColumns, FitProcedure):
    """Many facets.

    The file has a score to a row, or a column for each rater or each criterion. Besides the fit and its report it
    writes severity.csv, with each rater's fit, category_use.csv and the fair scores in scores.csv.
    """

    title, construct, reads = "Raters", "facets", ("group", *READS)

    person: str | None = option(
        None, "who was rated (default: 'person')", "COLUMN", flags=["--person", "--id"]
    )
    item: str | None = option(None, "the criteria (default: 'criterion', if there are any)", "COLUMN")
    facets: Names = option(("rater",), "the raters (default: 'rater') and any other facets", "COLUMN")
    rater: str | None = option(None, "which facet is the raters (default: 'rater', or the first)", "FACET")
    model: str = option("rating-scale", "rating-scale (default) or partial-credit")
    halo: bool = option(True, "take one rater's scores of one person as independent")
    population: str = option("auto", "the shape of theta: auto (default), normal or learned")
    reference: str | None = option(None, "the group whose mean is 0 (default: the first)", "GROUP")
    conditional: bool = option(False, "score each person under their own group's prior")

    @property
    def target(self) -> str | None:
        """The column by which a recipe counts people."""
        return self.person

    def check(self, job: Job) -> Work:
        from bayespsych.raters.design import require_no_regression
        from bayespsych.raters.fit.raters import MAIN

        require_no_regression(given(job.reading))
        reading, people = self.reading(job), job.settings.save_people
        roles = {
            "person": self.person or job.reading.id,
            "item": self.item or job.reading.item,
            "group": job.reading.group,
        }
        model = self.build(reading.pop("source"), **reading, **{k: name for k, name in roles.items() if name})
        made = model.specification
        job.require_nameless(reading["score"], made.data.facets[made.options.rater])
        tables: Makers = {"summary": methodcaller("summary", self.prob), "crosscheck": self._crosscheck}
        drawn = ("map", "severity", "rater_fit", "category_use")
        plots: Makers = {name: methodcaller(f"plot_{name}", names=people) for name in drawn}
        plots |= {"fair_scores": methodcaller("plot_scores"), "items": methodcaller("plot_items")}
        plots["populations"] = methodcaller("plot_populations")

        def severity(fit: Any) -> pd.DataFrame:
            tables = {facet: fit.severity(facet, self.prob) for facet in fit.options.ordered}
            tables[fit.options.rater] = tables[fit.options.rater].join(
                fit.rater_fit().drop(columns=["n", *MAIN])
            )
            shown = tables[fit.options.rater][["n", "median", "lower", "upper", "infit", "spread", "flag"]]
            job.say(f"Severity and fit\n{shown.to_string(float_format='{:.2f}'.format, max_rows=130)}")
            return pd.concat(tables, names=["facet", "level"])

        scores: Makers = {
            "scores": methodcaller("scores", prob=self.prob, conditional=self.conditional),
            "severity": severity,
            "category_use": methodcaller("category_use"),
        }
        return Work(job, model, tables, plots, scores)

    def reported(self, fit: Any, shown: Any, work: Work, output: Output) -> dict[str, Any]:
        return {"names": output.people}

    def _crosscheck(self, fit: Any) -> pd.DataFrame | None:
        """None where maximum likelihood has no estimate, which the report explains."""
        try:
            return fit.crosscheck(self.prob)
        except ModelError:
            return None
