"""The command ``ctt``, and a recipe's ``[ctt]`` and ``[two_scales]``."""

from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import pandas as pd

from bayespsych.ctt.formulas import require_goal
from bayespsych.ctt.items import describe, distractors, missingness
from bayespsych.data.table import several
from bayespsych.draws import summarize
from bayespsych.errors import ModelError
from bayespsych.procedures import words
from bayespsych.procedures.base import Comparing, Makers, Work
from bayespsych.procedures.in_use import InUse
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import REQUIRED, Names, option

SCALES = "two scales, such as A=A1,A2,A3 'C=C*'", ("NAME=ITEMS",) * 2


@dataclass(frozen=True, kw_only=True)
class CTTProcedure(InUse, Comparing):
    """Reliability.

    With --scales, estimate instead how two scales relate once measurement error is taken out.
    """

    title = "Reliability"

    model: str = option("congeneric", "congeneric (default), tau-equivalent or parallel")
    goal: float = option(0.8, "the reliability that the use calls for (default: 0.8)")
    scales: dict[str, Names] | None = option(None, *SCALES, parse=words.named_lists)

    @property
    def construct(self) -> str:  # type: ignore[override]
        return "ctt" if self.scales is None else "two-scales"

    def check(self, job: Job) -> Work:
        from bayespsych.ctt import plots

        require_goal(self.goal, "goal=")
        tables: Makers = {name: methodcaller(name, self.prob) for name in ("summary", "crosscheck")}
        if self.scales is not None:
            if self.compare:
                raise ModelError("compare= sets models of one scale side by side. Leave out scales=.")
            if self.norms or self.norms_by or self.reliable_change:
                raise ModelError("Norms and reliable change are of one scale's total. Leave out scales=.")
            data = job.responses(needed=[item for items in self.scales.values() for item in several(items)])
            return Work(job, self.build(data), tables, {"correlation": methodcaller("plot_correlation")})

        data = job.responses()
        tables |= {
            "items": methodcaller("item_table", self.prob),
            "descriptives": lambda _: describe(data),
            "missingness": lambda _: missingness(data),
            "residuals": lambda fit: fit.check(self.prob).pairs,
        }
        if data.coding.key:
            tables["distractors"] = lambda _: distractors(data)
        if data.group is not None:
            tables["groups"] = self._groups
        figures: Makers = {
            "reliability": methodcaller("plot_reliability", goal=self.goal),
            "items": methodcaller("plot_items"),
            "histograms": lambda _: plots.histograms(data, items=data.items[: plots.MOST_PANELS]),
        }
        scores: Makers = {"scores": methodcaller("true_scores", self.prob)}
        return self.with_uses(Work(job, self.build(data), tables, figures, scores, self.rivals(data)))

    def _groups(self, fit: Any) -> pd.DataFrame | None:
        # Every group may have been withheld.
        if fit.data.group is None:
            return None
        return summarize(fit.by_group(), self.prob).rename_axis("quantity")


@dataclass(frozen=True, kw_only=True)
class TwoScalesProcedure(CTTProcedure):
    """Two scales."""

    title = "Two scales"

    scales: dict[str, Names] = option(REQUIRED, *SCALES, parse=words.named_lists)
