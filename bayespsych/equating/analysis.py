"""The command ``equate``, and a recipe's ``[equate]``."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from bayespsych.data import Responses
from bayespsych.data.grouping import ordered_labels
from bayespsych.data.table import matching, plain_weights, several
from bayespsych.draws import summarize
from bayespsych.equating.conversion import conversion_table, equate
from bayespsych.equating.functions import METHODS
from bayespsych.errors import DataError, ModelError, listing
from bayespsych.fits import small_groups
from bayespsych.procedures import words
from bayespsych.procedures.base import Done, Intervals, Makers, Procedure, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import REQUIRED, Code, Names, keywords_of, option
from bayespsych.publishing.output import Output
from bayespsych.scale.reweighting import seeded

ENDS: dict[str, Any] = {"metavar": ("LOWEST", "HIGHEST"), "parse": words.numbers}


class FormSums(NamedTuple):
    """Each person's total and anchor score, and the `ends` of the total where the items tell them."""

    total: pd.Series
    anchor: pd.Series
    anchor_items: list[str]
    ends: list[float] | None


@dataclass(frozen=True, kw_only=True)
class EquateProcedure(Intervals, Procedure):
    """Equating.

    Give a file for each of the two forms, or one with --group. The total is the sum of the items, or the column
    --total. It writes the conversion table (equating.csv), the groups' moments, a plot and report.html.
    """

    title, takes_forms = "Equating", True
    reads = (
        *("id", "items", "unscored", "group", "cluster", "drop_ungrouped", "long", "item", "score"),
        *("missing", "wrong", "reverse", "key", "categories", "cut", "trust", "no_survey"),
    )

    method: Names = option(REQUIRED, f"{', '.join(METHODS)}; any after the first are compared with it")
    base: Code | None = option(None, "the form or group whose scale is kept", "NAME")
    total: str | None = option(None, "a column of totals, in place of items", "COLUMN", role=True)
    anchor: Names | None = option(None, "the anchor's items, or with --total its column", "NAME")
    external: bool = option(False, "the anchor does not count in the total")
    weight: float | None = option(None, "the new form's share of the synthetic population (default: 1)")
    smooth: int | None = option(
        None, "log-linear presmoothing, for the methods of percentile ranks", "DEGREE"
    )
    score_range: list[int] | None = option(None, "of both forms (default: what the items allow)", **ENDS)
    base_range: list[int] | None = option(None, "of the base form, if that differs", **ENDS)
    anchor_range: list[int] | None = option(None, "of the anchor", **ENDS)
    draws: int | None = option(None, "bootstrap draws (default: 2000)")

    def check(self, job: Job) -> Work:
        from bayespsych.equating import plots, report

        forms = self._forms(job)
        x, y = (self._sums(name, form) for name, form in forms.items())
        if not job.settings.save_people and min(len(x.total), len(y.total)) < small_groups.FEWEST:
            raise DataError(f"Without people, groups {small_groups.WITHHELD}, which leaves one form or none.")
        cluster = [form.cluster for form in forms.values()] if job.reading.cluster else None
        draws = self._draws(x, y, cluster=cluster, seed=seeded(job.settings.seed))
        converted = {each.attrs["method"]: conversion_table(each, self.prob) for each in draws}
        tables: Makers = {
            "equating": lambda _: pd.concat(converted, names=["method"]),
            "groups": lambda _: report.groups_table(draws[0], list(forms)),
        }
        drawn: Makers = {"equating": lambda _: plots.equivalents(*draws, prob=self.prob)}
        data = {
            name: form.provenance()
            | {"total": self.total or "the sum of the items", "anchor": sums.anchor_items}
            for (name, form), sums in zip(forms.items(), (x, y), strict=True)
        }
        names = [name if "form" in name.lower() else f"form {name}" for name in forms]
        analysis = report.analysis(*draws, names=names, prob=self.prob, data=data)
        return Work(job, None, tables, drawn, result=(draws[0], analysis))

    def run(self, work: Work, output: Output) -> Done:
        draws, analysis = work.result
        table = conversion_table(draws, self.prob).to_string(float_format="{:.2f}".format)
        said = analysis.content
        work.job.say("\n".join([said.title, table, *said.findings, *said.attention]))
        work.write(draws, output)
        return Done(analysis, summarize(draws.sel(score=draws["people"] > 0).to_dataset(), self.prob))

    def _draws(self, x: FormSums, y: FormSums, **options: Any) -> list[xr.DataArray]:
        if alone := sorted(set(x.anchor_items) ^ set(y.anchor_items)):
            raise DataError(f"anchor= names {listing(alone)}, which only one form has. An anchor is on both.")
        options |= {"score_range": x.ends, "base_range": self.score_range or y.ends}
        options |= keywords_of(equate, self) | {"new": x.total, "base": y.total}
        options["anchor"] = (x.anchor, y.anchor) if self.anchor else None
        methods = dict.fromkeys(several(self.method) or [""])
        # Smoothing is for the methods that it can change. If there is none, it is refused.
        smoothed = [name for name, kind in METHODS.items() if name in methods and kind.curved] or methods
        chosen: list[dict[str, Any]] = [
            {"method": m, "smooth": self.smooth if m in smoothed else None} for m in methods
        ]
        return [equate(**options | each) for each in chosen]

    def _forms(self, job: Job) -> dict[str, Responses]:
        """The new form's responses and the base form's, by name."""
        if job.reading.design is None:
            tables = {name: job.reading.open(file) for name, file in job.sources.items()}
            job = replace(job, sources=tables)
            if weights := plain_weights({x for table in tables.values() for x in table.columns}):
                raise DataError(
                    f"Equating without IRT cannot follow the survey weights {listing(sorted(weights))}. Equate through "
                    "a link, or to describe only the sample give survey=False."
                )
        if self.total:
            # The guards on items would doubt a total. Equating has its own.
            columns = [self.total, *several(self.anchor)]
            forms = {
                name: job.reading.read(file, items=columns, trust=columns)
                for name, file in job.sources.items()
            }
        else:
            forms = {name: job.responses(name).scored() for name in job.sources}
        whole, *others = forms.values()
        if whole.group is not None:
            if others:
                raise DataError("Give a file for each form, or one file with group=, but not both.")
            forms = {
                name: whole.select(people=(whole.group == name).to_numpy())
                for name in ordered_labels(whole.group)
            }
        if len(forms) != 2:
            raise DataError(
                f"Equating takes two forms, and there are {len(forms)}. Give a file for each, or one whose group= "
                "has two values."
            )
        if (base := str(self.base)) not in forms:
            raise ModelError(f"Say with base= which form's scale is kept: one of {listing(forms)}.")
        return dict(sorted(forms.items(), key=lambda form: form[0] == base))

    def _sums(self, name: str, form: Responses) -> FormSums:
        # In a shared file, the other form's items are blank or missing, even if blanks are wrong.
        given = [item for item, answers in form.answers.items() if len(answers.categories)]
        scores = pd.DataFrame(form.score_array(), form.people, form.items)[given].dropna(axis=1, how="all")
        if (lacking := scores.isna().any(axis=1)).any() or scores.empty:
            raise DataError(
                f"In form {name}, {lacking.sum():,} of {len(scores):,} people ({listing(scores.index[lacking], 4)}) "
                "lack a score, so their totals are unknown. Leave them out, or score blanks as zero with wrong=''."
            )
        anchor = matching(self.anchor, scores.columns, f"anchor in form {name}:") if self.anchor else []
        counted = scores.columns.difference(anchor) if self.external or self.total else scores.columns
        values = [] if self.total else form.select(items=list(counted)).category_values().values()
        ends = [sum(map(end, values)) for end in (min, max)] if values else None
        return FormSums(scores[counted].sum(axis=1), scores[anchor].sum(axis=1), anchor, ends)
