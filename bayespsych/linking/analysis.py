"""The command ``link``, and a recipe's ``[link]``."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import pandas as pd

from bayespsych.data.table import matching, several
from bayespsych.draws import summarize
from bayespsych.errors import DataError, ModelError, warn
from bayespsych.irt.analysis import ItemProcedure, StoredItems
from bayespsych.linking.fit.link import LinkFit, equating_table
from bayespsych.procedures.base import Makers, Work
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import Names, option


@dataclass(frozen=True, kw_only=True)
class LinkProcedure(StoredItems, ItemProcedure):
    """Link.

    Give a file for each group, or one with --group. It writes the fit (fit.nc), the trend (trend.csv), its error
    budget, each anchor's drift, the classical links, equating tables, the items, a bank (bank.csv), each person's
    score, plots and report.html. A bank's reporting scale carries over.
    """

    title, construct, takes_forms = "Linking", "link", True

    anchors: Names | None = option(None, "names, patterns or 'all' (default: the shared names)", "ITEM")
    drift: bool = option(True, "take the anchors as exact, which omits linking error")
    same_people: bool | None = option(
        None, "the files are waves of the same people, or are not; writes gains.csv"
    )
    bank: str | None = option(None, "hold the items of a saved fit, or of a table, fixed", "FILE", file=True)
    methods: bool = option(True, "skip the classical links, which calibrate each group again")
    equating: bool = option(True, "skip the equating of each form to the reference's")
    new_form: Names | None = option(None, "equate this form only: a group, or its items", "FORM")
    base_form: Names | None = option(None, "equate to this form: a group, 'bank', or its items", "FORM")

    @property
    def named_forms(self) -> bool:
        return self.new_form is not None or self.base_form is not None

    def check(self, job: Job) -> Work:
        centred = self.scale.mean is not None and self.scale.group is None
        if self.bank and (centred or (self.dif and not self.drift)):
            raise ModelError(
                "With bank=, keep the bank's own scale or set one by two points, and leave drift=false out of "
                "dif=true."
            )
        if self.same_people:
            self.refuse_for(
                "same_people=true", ("dif", "dif_by", "scale", "norms", "norms_by", "reliable_change")
            )
        stored = self.stored(self.bank)
        bank = getattr(stored, "bank", stored)
        rule = bank.scale if bank else None
        scores: Makers = {name: partial(_with_groups, f) for name, f in self.person_tables(job, rule).items()}
        forms = {name: job.responses(name) for name in job.sources}
        items = tuple(dict.fromkeys(item for form in forms.values() for item in form.items))
        anchors: Any = self.anchors
        if anchors is not None:
            anchors = "all" if several(anchors) == ["all"] else matching(anchors, items, "anchor")
        data = next(iter(forms.values())) if "" in forms or (len(forms) == 1 and job.reading.group) else forms
        link = {"anchors": anchors, "bank": bank}
        model = self.build(job.shareable(data), **link, **self.resolved(items))

        methods = self.methods and not self.same_people
        if self.same_people:
            scores["gains"] = methodcaller("gains", prob=self.prob)
        tables = {
            "summary": methodcaller("summary", self.prob),
            "trend": lambda fit: summarize(fit.trend(), self.prob),
            "error_budget": not self.same_people and methodcaller("error_budget"),
            "true_gains": self.same_people and (lambda fit: summarize(fit.true_gains(), self.prob)),
            "anchors": methodcaller("anchors", self.prob),
            "items": methodcaller("item_table", self.prob),
            **self.bank_tables(rule),
            "equating": self.equating and self._equating,
            "methods": methods and self._methods,
        }
        plots: dict[str, Any] = {
            name: methodcaller(f"plot_{name}")
            for name in ("trend", "gains" if self.same_people else "error_budget")
        }
        reference = model.specification.setup.reference
        groups = [name for name in model.coords["group"] if self.bank or name != reference]
        for number, name in enumerate(groups, 1):
            drawn = {
                "anchors": methodcaller("plot_anchors", group=name),
                "methods": methods and partial(_plot_methods, group=name),
                "delta": not self.bank and methodcaller("plot_delta", group=name),
                "equating": self.equating and not self.named_forms and partial(_plot_equating, group=name),
            }
            # With several trends, the plots of each group are numbered in its order.
            plots |= {kind + f"_{number}" * (len(groups) > 1): draw for kind, draw in drawn.items() if draw}
        made = {name: make for name, make in tables.items() if callable(make)}
        return self.with_uses(self.with_dif(Work(job, model, made, plots, scores)))

    def _equating(self, fit: LinkFit) -> pd.DataFrame | None:
        groups = fit.versions.groups
        new, base = (
            names if names is None else _form(several(names), groups)
            for names in (self.new_form, self.base_form)
        )
        others = [name for name in fit.groups if name != (base or fit.versions.reference)]
        try:
            equated = {
                form if isinstance(form, str) else "named items": equating_table(fit, form, base, self.prob)
                for form in ([new] if new else others)
            }
        except ModelError as error:
            if self.named_forms:
                raise
            warn(f"There is no equating. {error}".replace("base=", "base_form="))
            return None
        return pd.concat(equated, names=["group"])

    def _methods(self, fit: LinkFit) -> pd.DataFrame | None:
        try:
            return fit.compare_methods(self.prob)
        except (DataError, ModelError) as error:
            warn(f"There are no classical links, since the groups cannot be calibrated apart. {error}")
            return None


def _form(names: list[str], groups: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 and names[0] in groups else names


def _plot_equating(fit: LinkFit, group: str) -> None:
    with suppress(ModelError):
        fit.plot_equating(new=group)


def _plot_methods(fit: LinkFit, group: str) -> None:
    # The table has already said why there are none.
    with suppress(DataError, ModelError):
        fit.plot_methods(group=group)


def _with_groups(make: Any, fit: LinkFit) -> pd.DataFrame:
    """A link's people come from several files, so a table of them says which."""
    return make(fit).assign(group=fit.data.group)
