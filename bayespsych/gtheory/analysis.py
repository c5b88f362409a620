"""The command ``gstudy``, and a recipe's ``[gstudy]``."""

from dataclasses import dataclass
from functools import cache, partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.data.table import several
from bayespsych.draws import summarize, with_intervals
from bayespsych.errors import ModelError, listing
from bayespsych.gtheory import decisions, planning
from bayespsych.gtheory.allocation import Allocation, allocate
from bayespsych.gtheory.composites import PAIR, Study
from bayespsych.procedures.base import FitProcedure, Makers, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import REQUIRED, Names, given, option
from bayespsych.procedures.words import named_numbers
from bayespsych.publishing.output import Output

RECODING = ("items", "wrong", "reverse", "key")


@dataclass(frozen=True, kw_only=True)
class DStudyOptions:
    """D study."""

    n: dict[str, float | list[float]] | None = option(
        None, "such as rater=1,2,4 task=3 (default: a few sizes)", "FACET=SIZES", parse=named_numbers
    )
    fixed: Names = option((), "facets whose levels are the whole universe", "FACET")
    design: str | None = option(None, "the planned design, if it nests more", "DESIGN", flags=["--planned"])
    weights: dict[str, float] | None = option(
        None,
        "each variable's weight in the composite (default: their mean)",
        "VARIABLE=WEIGHT",
        parse=named_numbers,
    )
    cut: float | None = option(None, "add phi at this cut on the mean score", "SCORE")
    g: float | None = option(None, "find the cheapest design that reaches this g", "VALUE")
    phi: float | None = option(None, "find the cheapest design that reaches this phi", "VALUE")
    assurance: float = option(0.9, "the probability with which it must (default: 0.9)")
    cost: dict[str, float] | None = option(
        None, "such as lesson=40 'lesson x rater=15'", "UNIT=PRICE", parse=named_numbers
    )


@dataclass(frozen=True, kw_only=True)
class GStudyProcedure(FitProcedure):
    """G study.

    The file has one score to a row, and a column for each facet of the design.
    """

    title, construct = "G study", "gstudy"
    reads = ("score", "missing", "trust", "categories", "no_survey", *RECODING)

    design: str = option(REQUIRED, "such as 'person x (rater : task)'; x crosses, and : nests")
    target: str = option(
        "person", "what is measured (default: 'person')", "COLUMN", flags=["--target", "--id"]
    )
    variable: str | None = option(None, "for a multivariate study, what each score is of", "COLUMN")
    wide: bool = option(False, "the file has a column for each item, and the design is 'person x item'")
    dstudy: DStudyOptions = option(DStudyOptions(), "")

    def check(self, job: Job) -> Work:
        from bayespsych.gtheory.plots import can_plot

        allocation, wanted = self._allocation(job), self.dstudy
        # Any facet may be the raters.
        job.require_nameless(job.reading.score, allocation.ratings.facets[list(allocation.design.facets)])
        model = self.build(allocation.ratings, design=allocation.design)
        design, sizes = allocation.design, allocation.sizes(self.target)
        n = wanted.n or planning.usual_grid(sizes, several(wanted.fixed))
        plan: dict[str, Any] = {"fixed": wanted.fixed, "design": wanted.design}
        goal = {name: value for name, value in given(wanted).items() if name in ("g", "phi")}

        # A trial on made-up components refuses what the real ones would.
        setup, axes = model.specification.setup, {"effect": list(design.effects)}
        axes |= dict.fromkeys(PAIR, allocation.variables) if setup.variables else {}
        ones = xr.DataArray(
            np.eye(len(allocation.variables)).squeeze() * np.ones([*map(len, axes.values())]),
            axes,
            list(axes),
        )
        study = Study(
            ones.expand_dims(["chain", "draw"]), design, self.target, sizes, setup.weights, setup.variables
        )
        try:
            trial = study.planned(n, wanted.design, wanted.weights)
            decisions.dstudy(*trial, target=self.target, **plan)
        except ModelError as error:
            raise ModelError(str(error).replace("design=", "design" if job.stem else "planned=")) from None
        if goal:
            cost = planning.pricing(wanted.cost, list(n), list(sizes))
            planning.cheapest(
                *trial, cost=cost, goal=goal, assurance=wanted.assurance, target=self.target, **plan
            )
        elif idle := [name for name in given(wanted) if name in ("cost", "assurance")]:
            raise ModelError(f"{listing(idle)} needs a coefficient to reach: give g or phi.")

        score: dict[str, Any] = {"fixed": wanted.fixed, "weights": wanted.weights}
        plan |= score

        def cheapest(fit: Any) -> pd.DataFrame:
            found = fit.cheapest(n, wanted.cost, assurance=wanted.assurance, **goal, **plan)
            job.say(repr(found))
            return found.table

        planned = cache(lambda fit: fit.dstudy(n, **plan, cut=wanted.cut))
        tabulate = partial(with_intervals, prob=self.prob)
        tables: Makers = {
            "summary": methodcaller("summary", self.prob),
            "components": lambda fit: tabulate(fit.components()).join(tabulate(fit.shares())),
            "dstudy": lambda fit: tabulate(planned(fit)),
            "anova": methodcaller("anova"),
            "crosscheck": methodcaller("crosscheck", self.prob),
        }
        if len(design.facets) == 2:
            tables["icc"] = lambda fit: summarize(fit.icc(), self.prob).rename_axis("quantity")
        if goal:
            tables["cheapest"] = cheapest
        line = wanted.phi or wanted.g
        plots: Makers = {
            "components": methodcaller("plot_components"),
            "dstudy": lambda fit: can_plot(planned(fit)) and fit.plot_dstudy(n, **plan, goal=line),
        }
        if self.variable:
            tables["correlations"] = lambda fit: tabulate(fit.correlations())
            tables["covariances"] = lambda fit: tabulate(fit.posterior["covariance"])
            tables["variables"] = lambda fit: tabulate(fit.by_variable(fixed=wanted.fixed))
            plots["correlations"] = methodcaller("plot_correlations")

        def universe_scores(fit: Any) -> pd.DataFrame:
            """With each variable's beside the composite's."""
            each = (
                fit.universe_scores(self.prob, **score | {"weights": name}).add_prefix(f"{name}_")
                for name in fit.variables
            )
            return pd.concat([fit.universe_scores(self.prob, **score), *each], axis=1)

        scores: Makers = {
            "scores" if job.stem else "universe_scores": universe_scores,
            "severity": self._severity,
        }
        return Work(job, model, tables, plots, scores)

    def reported(self, fit: Any, shown: Any, work: Work, output: Output) -> dict[str, Any]:
        return given(self.dstudy) | {"severity": output.people or work.job.settings.name_people}

    def _allocation(self, job: Job) -> Allocation:
        reading = given(job.reading)
        score = reading.get("score", "score")
        if self.wide:
            return allocate(job.responses(), self.design, score, self.target, self.variable)
        if recoding := [name for name in reading if name in (*RECODING, "cut")]:
            raise ModelError(
                f"A G study reads its scores as they stand, and would ignore {listing(recoding)}. "
                "For responses to items, add wide=true, with the design 'person x item'."
            )
        codes: dict[str, Any] = {"survey": job.reading.design}
        codes |= {name: reading[name] for name in ("missing", "trust", "categories") if name in reading}
        return allocate(
            job.reading.open(job.sources[""]), self.design, score, self.target, self.variable, **codes
        )

    def _severity(self, fit: Any) -> pd.DataFrame | None:
        """That of every rater and task, if there are any."""
        rated = {facet: fit.severity(facet, self.prob) for facet in fit.rated_facets()}
        return pd.concat(rated, names=["facet", "level"]) if rated else None
