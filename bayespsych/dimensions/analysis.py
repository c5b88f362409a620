"""The command ``dimensionality``, and a recipe's ``[dimensionality]``."""

import shlex
from dataclasses import dataclass
from operator import attrgetter, methodcaller

import pandas as pd

from bayespsych.dimensions.exploration import dimensionality
from bayespsych.draws import COLUMNS
from bayespsych.procedures.base import Done, Makers, Procedure, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import option
from bayespsych.publishing.output import Output


@dataclass(frozen=True, kw_only=True)
class DimensionalityProcedure(Procedure):
    """Dimensionality.

    It prints the items that go together as the --traits that ctt and irt take, and with --out writes the
    eigenvalues, the loadings, their plots and report.html.
    """

    title = "Dimensionality"

    factors: int | None = option(None, "how many to rotate (default: the suggested number)", "N")

    def check(self, job: Job) -> Work:
        tables: Makers = {
            "eigenvalues": methodcaller("summary"),
            "loadings": methodcaller("item_table"),
            "factor_correlations": attrgetter("correlations"),
            "item_correlations": attrgetter("item_correlations"),
        }
        plots: Makers = {name: methodcaller(f"plot_{name}") for name in ("scree", "loadings")}
        found = dimensionality(job.responses(), self.factors, seed=job.settings.seed)
        return Work(job, None, tables, plots, result=found)

    def run(self, work: Work, output: Output) -> Done:
        from bayespsych.dimensions.report import analysis

        found = work.result
        words = [f"{name}={','.join(items)}" for name, items in (found.traits or {}).items()]
        work.job.say(repr(found).replace(f"traits={found.traits}", shlex.join(["--traits", *words])))
        work.write(found, output)
        point = pd.DataFrame({"mean": found.factors, "median": found.factors}, ["factors"], COLUMNS, float)
        return Done(analysis(found), point)
