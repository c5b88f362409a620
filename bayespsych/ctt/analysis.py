"""The command ``ctt``, and a recipe's ``[ctt]`` and ``[two_scales]``."""

from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import pandas as pd

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.fit.posterior import grouped_scales
from bayespsych.ctt.formulas import require_goal
from bayespsych.ctt.groups import ALL_ITEMS, compared
from bayespsych.ctt.items import describe, distractors, missingness
from bayespsych.data.table import several
from bayespsych.data.traits import GENERAL
from bayespsych.draws import summarize, with_intervals
from bayespsych.errors import ModelError
from bayespsych.procedures import words
from bayespsych.procedures.base import Comparing, Makers, Work
from bayespsych.procedures.in_use import InUse
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import REQUIRED, Code, Names, option
from bayespsych.procedures.traits import SeveralTraits
from bayespsych.publishing.output import Output

SCALES = "two scales, such as A=A1,A2,A3 'C=C*'", ("NAME=ITEMS",) * 2


@dataclass(frozen=True, kw_only=True)
class CTTProcedure(SeveralTraits, InUse, Comparing):
    """Reliability.

    With --traits, that of each subscale too. With --scales, estimate instead how two scales relate once measurement
    error is taken out.
    """

    title = "Reliability"

    model: str = option("congeneric", "congeneric (default), tau-equivalent or parallel")
    goal: float = option(0.8, "the reliability that the use calls for (default: 0.8)")
    invariance: bool = option(
        False, "also estimate how each item's intercept and loading differ between groups"
    )
    invariance_by: str | None = option(
        None, "do so by this column instead, such as a background one", "COLUMN"
    )
    reference: Code | None = option(
        None, "the group that invariance sets others against (default: the first)", "GROUP"
    )
    scales: dict[str, Names] | None = option(None, *SCALES, parse=words.named_lists)

    @property
    def construct(self) -> str:  # type: ignore[override]
        return "ctt" if self.scales is None else "two-scales"

    def check(self, job: Job) -> Work:
        from bayespsych.ctt import plots

        require_goal(self.goal, "goal=")
        if self.reference is not None and not (self.invariance or self.invariance_by):
            raise ModelError(
                "reference= is the group that invariance starts from. Add invariance=true, or leave it out."
            )
        tables: Makers = {name: methodcaller(name, self.prob) for name in ("summary", "crosscheck")}
        if self.scales is not None:
            if self.traits or self.structure != "correlated" or self.invariance or self.invariance_by:
                raise ModelError(
                    "scales= goes with neither traits= nor invariance=true. Give the scales as traits=."
                )
            if self.compare:
                raise ModelError("compare= sets models of one scale side by side. Leave out scales=.")
            if self.norms or self.norms_by or self.reliable_change:
                raise ModelError("Norms and reliable change are of one scale's total. Leave out scales=.")
            data = job.responses(needed=[item for items in self.scales.values() for item in several(items)])
            return Work(job, self.build(data), tables, {"correlation": methodcaller("plot_correlation")})

        if self.traits and (self.norms or self.norms_by or self.reliable_change):
            raise ModelError("Norms and reliable change are of one scale's total. Leave out traits=.")
        model = self.build(data := job.responses(needed=self.needed))
        data = model.specification.data if self.traits else data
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
        if self.traits:
            tables["scales"] = methodcaller("scale_table", self.prob)
            tables["added_value"] = lambda fit: with_intervals(fit.added_value(), self.prob)
            figures |= {
                "scales": methodcaller("plot_scales", goal=self.goal),
                "added_value": methodcaller("plot_added_value"),
            }
            if len(self.traits) > 1:
                figures["correlations"] = methodcaller("plot_correlations")
            scores["subscale_scores"] = partial(self._by_trait, "true_scores", list(self.traits))
            scores["trait_scores"] = partial(
                self._by_trait, "scores", [GENERAL] * (self.structure == "bifactor") + list(self.traits)
            )
        if self.invariance or self.invariance_by:
            answers = Answers.of(data)
            modelled = data.scores.to_pandas().iloc[answers.rows][list(answers.items)]
            compared(data, modelled, self.invariance_by, self.reference)
            found = methodcaller("invariance", self.invariance_by, reference=self.reference)
            tables["invariance"] = lambda fit: found(fit).item_table(self.prob)
            tables["invariance_gaps"] = lambda fit: found(fit).gap_table(self.prob)
            tables["invariance_steps"] = lambda fit: found(fit).steps
            figures["invariance"] = lambda fit: found(fit).plot()
        return self.with_uses(Work(job, model, tables, figures, scores, self.rivals(data)))

    def reported(self, fit: Any, shown: Any, work: Work, output: Output) -> dict[str, Any]:
        return super().reported(fit, shown, work, output) | {
            "invariance": self.invariance_by or self.invariance
        }

    def _by_trait(self, method: str, traits: list[str], fit: Any) -> pd.DataFrame:
        tables = {trait: getattr(fit, method)(trait=trait, prob=self.prob) for trait in traits}
        return pd.concat(tables, names=["trait"]).reset_index("trait")

    def _groups(self, fit: Any) -> pd.DataFrame | None:
        # Every group may have been withheld.
        if fit.data.group is None:
            return None
        tables = {
            trait or ALL_ITEMS: summarize(fit.by_group(trait), self.prob) for trait in grouped_scales(fit)
        }
        return (
            pd.concat(tables, names=["scale", "quantity"])
            if self.traits
            else tables[ALL_ITEMS].rename_axis("quantity")
        )


@dataclass(frozen=True, kw_only=True)
class TwoScalesProcedure(CTTProcedure):
    """Two scales."""

    title = "Two scales"

    scales: dict[str, Names] = option(REQUIRED, *SCALES, parse=words.named_lists)
