"""The command ``irt`` and a recipe's ``[irt]``, with what `link` and `score` share of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import batched
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayespsych.data.grouping import ordered_labels
from bayespsych.data.table import matching, several
from bayespsych.data.traits import STRUCTURES
from bayespsych.draws import summarize
from bayespsych.errors import ModelError
from bayespsych.fits import small_groups
from bayespsych.fits.storage import load
from bayespsych.irt.assembly import Blueprint
from bayespsych.irt.bank import ItemBank
from bayespsych.irt.bank_table import SETTINGS
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.fit.dif_models import divide, entries_of, group_name
from bayespsych.irt.reporting.rule import Scale, define
from bayespsych.irt.scoring import method_named
from bayespsych.procedures.base import Comparing, Intervals, Makers, Work
from bayespsych.procedures.in_use import InUse
from bayespsych.procedures.job import Job
from bayespsych.procedures.options import Code, Names, given, option
from bayespsych.procedures.reading import is_saved_fit
from bayespsych.procedures.traits import SeveralTraits
from bayespsych.procedures.words import by_item, named_numbers, numbers, pairs
from bayespsych.publishing.output import Output

if TYPE_CHECKING:
    from bayespsych.report import Content, Figure

ITEMS_A_PAGE = 60
ONE_TRAIT = "one-trait"
ONE_TRAIT_ONLY = ("dif", "dif_by", "scale", "short_form", "norms", "norms_by", "reliable_change", "rp")
MIN_ANSWERED = "the answers that a level needs, or their share of a person's form (default: 0.5)"


@dataclass(frozen=True, kw_only=True)
class ScaleOptions:
    """Reporting scale (saved with the fit and its bank, and applied by `score` and `link --bank`)."""

    mean: float | None = option(None, "the reference population's mean", "M", flags=["--scale-mean"])
    sd: float | None = option(None, "the reference population's SD", "SD", flags=["--scale-sd"])
    group: Code | None = option(
        None, "another group for that mean and SD to describe, or everyone", "GROUP", flags=["--scale-group"]
    )
    points: list[list[float]] | None = option(
        None,
        "two fixed points, instead of a mean and SD",
        ("THETA", "SCORE") * 2,
        flags=["--scale-points"],
        parse=lambda words: list(batched(numbers(words), 2)),
    )
    method: str | None = option(None, "how reported scores are made (default: eap)", flags=["--scale-method"])
    cuts: dict[str, float] | None = option(
        None, "where each level starts", "LEVEL=SCORE", parse=named_numbers
    )
    below: str | None = option(None, "the name of the level below the first cut", "LEVEL")
    round_to: float | None = option(None, "round scores to multiples of this", "STEP")
    lowest: float | None = option(None, "the lowest reported score", "SCORE")
    highest: float | None = option(None, "the highest reported score", "SCORE")
    min_answered: float | None = option(None, MIN_ANSWERED, "N")

    def __post_init__(self) -> None:
        if self.points is not None and [len(pair) for pair in self.points] != [2, 2]:
            raise ModelError("points is two pairs of theta and score, such as [[-1, 200], [1, 300]].")
        if self.placed:
            define(**{name: value for name, value in self.keywords().items() if name != "group"})

    @property
    def placed(self) -> bool:
        """Whether these options set a scale, and do not just amend one."""
        return bool(given(self).keys() & {"mean", "sd", "group", "points"})

    def check(self, stored: Scale | None) -> bool:
        """Whether there will be a scale. Refuses options that amend none, or that spoil the `stored` one."""
        if self.keywords() and not self.placed:
            if stored is None:
                raise ModelError(
                    "A scale is set either by both its mean and SD (--scale-mean and --scale-sd), or by two "
                    "points (--scale-points)."
                )
            replace(stored, **self.keywords())
        return self.placed or stored is not None

    def keywords(self) -> dict[str, Any]:
        """Those of ``fit.scale``. There are none without a scale."""
        return {name: dict(value) if name == "points" else value for name, value in given(self).items()}


@dataclass(frozen=True, kw_only=True)
class Scoring(Intervals):
    """Scores."""

    method: str | None = option(
        None, "eap (unless a reporting scale has another), map, ml, wle, tcc or sum-eap"
    )
    conditional: bool = option(False, "take each person's prior from their group and covariates")

    def scoring(self, scaled: bool) -> dict[str, Any]:
        """The keywords of ``fit.scores``, checked."""
        keywords = {"prob": self.prob} | given(self, Scoring)
        if self.method is not None:
            keywords["method"] = method_named(self.method)
        if self.conditional and keywords.get("method", "eap") not in ("eap", "map"):
            raise ModelError("conditional=true goes with the method eap or map.")
        if self.conditional and scaled:
            raise ModelError(
                "A reporting scale gives equal answers equal scores. Leave out conditional=true."
            )
        return keywords

    def scores(self, fit: IRTFit, data: Any = None) -> pd.DataFrame:
        """Scores, on the fit's reporting scale if it has one, with columns that say how they were made."""
        scaled = fit.scale_rule is not None
        table = (fit.scale() if scaled else fit).scores(data, **self.scoring(scaled), **_every_trait(fit))
        return table.assign(
            method=table.attrs["method"], conditional=table.attrs.get("conditional", self.conditional)
        )


@dataclass(frozen=True, kw_only=True)
class StoredItems:
    """What a table of item parameters does not state."""

    D: float | None = option(None, "the scaling constant of its a and b, such as 1 or 1.7")
    population_mean: float | None = option(None, "the mean of theta on the table's scale", "MEAN")
    population_sd: float | None = option(None, "the SD of theta on the table's scale", "SD")

    def stored(self, path: Any, **more: Any) -> Any:
        """A saved calibration, the bank in a table, or without a path nothing. `more` describes the table."""
        stated = {name.removeprefix("population_"): value for name, value in given(self, StoredItems).items()}
        if path and not is_saved_fit(path):
            return ItemBank.read(path, **stated, **more)
        if stated or any(more.values()):
            raise ModelError(
                "D=, population_mean= and population_sd= describe a table of items, as does its model."
            )
        fit = load(path) if path else None
        if fit and not isinstance(fit, IRTFit):
            raise ModelError(
                f"{str(path)!r} is a {fit.construct} fit. Stored items come from `irt` or `link`."
            )
        return fit


def _counts(words: list[str]) -> dict[str, Any]:
    """ITEMS=3 as a count, and ITEMS=2:4 as the least and the most."""
    found = {names: numbers(text.split(":")) for names, text in pairs(words).items()}
    return {names: ends if len(ends) > 1 else ends[0] for names, ends in found.items()}


@dataclass(frozen=True, kw_only=True)
class Shortening(InUse):
    """Short form."""

    short_form: int | None = option(None, "also choose the N most informative items", "N")
    short_form_theta: str | float | list[float] | None = option(
        None,
        "where information is wanted: values of theta, or cuts (default: the population)",
        "THETA",
        parse=lambda words: "cuts" if words == ["cuts"] else numbers(words),
    )
    short_form_content: dict[str, int | list[int]] | None = option(
        None, "how many of some items it takes, such as 'A*=3' 'B*=2:4'", "ITEMS=N", parse=_counts
    )
    short_form_include: Names | None = option(None, "items that it must have", "ITEM")
    short_form_exclude: Names | None = option(None, "items that it must not have", "ITEM")

    def with_uses(self, work: Work) -> Work:
        work, specification = super().with_uses(work), work.model.specification
        asked = {name: value for name, value in given(self).items() if name.startswith("short_form_")}
        if self.short_form is None:
            if asked:
                raise ModelError(f"{min(asked)}= needs the form's length, as short_form=.")
            return work
        rules = {name.removeprefix("short_form_"): value for name, value in asked.items()}
        items = [i for i in specification.setup.choice.layout.items if i not in specification.data.unscored]
        Blueprint.of(items, self.short_form, **{name: rules[name] for name in rules.keys() - {"theta"}})
        form = cache(lambda fit: fit.short_form(self.short_form, **rules))
        tables, plots = (
            {"short_form": lambda fit: form(fit).table},
            {"short_form": lambda fit: form(fit).plot()},
        )
        return replace(work, tables=work.tables | tables, plots=work.plots | plots, result=form)

    def uses(self, fit: Any, shown: Any, work: Work) -> "Content":
        from bayespsych.irt.report import short_form

        return super().uses(fit, shown, work) + short_form.content(fit, work.result and work.result(fit))


@dataclass(frozen=True, kw_only=True)
class ItemProcedure(Scoring, Shortening):
    """Item model and groups."""

    model: str | dict[str, str] = option(
        "2pl", "rasch, 1pl, 2pl (default), 3pl, pcm, gpcm, graded...; ITEM=MODEL for some", parse=by_item
    )
    guessing: str = option("item", "item for a c for each 3PL item (default), or common for one for all")
    options: int | dict[str, int] | None = option(
        None, "the number of options, or ITEM=N; 0 for a short answer", "N", parse=partial(by_item, kind=int)
    )
    reference: Code | None = option(None, "the group that sets the scale (default: the first)", "GROUP")
    population: str = option("auto", "the shape of theta: auto (default), normal or learned")
    dif: bool = option(False, "also estimate how each item's difficulty and slope differ between groups")
    dif_by: Names | None = option(
        None,
        "do so by these columns instead, such as background ones; COLUMN=LEVEL sets a reference",
        "COLUMN",
    )
    plausible_values: int | None = option(None, "also write N plausible values for each person", "N")
    scale: ScaleOptions = option(ScaleOptions(), "")

    def resolved(self, items: Sequence[str]) -> dict[str, Any]:
        """The factory's keywords in its own terms. In a table by item, keys may be patterns, and later ones win."""
        tables = {
            name: rules for name in ("model", "options") if isinstance(rules := getattr(self, name), dict)
        }
        return {"reference": None if self.reference is None else str(self.reference)} | {
            name: {item: rule for names, rule in rules.items() for item in matching(names, items, "item")}
            for name, rules in tables.items()
        }

    def refuse_for(self, keyword: str, names: Sequence[str]) -> None:
        """Refuse any of these options, and scores other than EAPs, which a `keyword` rules out."""
        asked = [f"{name}=" for name in given(self) if name in names]
        if asked := asked + [f"method={self.method}"] * (method_named(self.method or "eap") != "eap"):
            raise ModelError(f"{keyword} cannot go with {' or '.join(asked)}. Leave out one or the other.")

    def bank_tables(self, stored: Scale | None = None) -> Makers:
        """The bank, and what a testing programme publishes of its scale."""
        tables: Makers = {"bank": lambda fit: fit.bank.to_frame()}
        if self.scale.check(stored):
            tables["conversion"] = self._conversion
            tables["subgroups"] = lambda fit: fit.scale_rule and fit.scale().subgroups()
        return tables

    def _conversion(self, fit: IRTFit) -> pd.DataFrame | None:
        if fit.scale_rule is None:
            return None
        scale = fit.scale()
        tables = {form: scale.conversion_table(group=form, prob=self.prob) for form in scale.forms}
        table = tables[None] if None in tables else pd.concat(tables, names=["group"]) if tables else None
        return None if table is None else table.assign(gives_reported_scores=scale.follows_table)

    def person_tables(self, job: Job, stored: Scale | None = None) -> Makers:
        """What makes the scores and plausible values, once their options are checked."""
        self.scoring(scaled=self.scale.check(stored))
        if self.plausible_values is None:
            return {"scores": self.scores}
        if self.plausible_values < 1 or not job.settings.save_people:
            raise ModelError("plausible_values= takes a positive number, and needs output with people.")
        return {
            "scores": self.scores,
            "plausible_values": lambda fit: fit.plausible_values(self.plausible_values, **_every_trait(fit)),
        }

    @property
    def by(self) -> list[str] | None:
        return None if self.dif_by is None else entries_of(several(self.dif_by))

    def with_dif(self, work: Work) -> Work:
        """The work with any table of DIF, and a plot for each group that is compared."""
        if not self.dif and self.by is None:
            return work
        data, setup = work.model.specification.data, work.model.specification.setup
        drawn = []
        entries: Sequence[str | None] = self.by or [None]
        for entry in entries:
            if entry is None or entry == group_name(data):
                levels = list(work.model.coords["group"])
                reference = setup.versions.reference if setup.versions else setup.reference
            else:
                labels, reference, *_ = divide(data, entry)
                levels = ordered_labels(labels)
            if levels == [reference]:
                few = f" In output without people each needs {small_groups.FEWEST}."
                raise ModelError(
                    "dif=true needs two or more groups to compare. Name their column with group=, or with "
                    f"background= and dif_by=.{few * (not work.job.settings.save_people)}"
                )
            drawn += [methodcaller("plot_dif", by=entry, group=name) for name in levels if name != reference]
        plots = {"dif" + f"_{number}" * (len(drawn) > 1): draw for number, draw in enumerate(drawn, 1)}
        tables = {"dif": methodcaller("dif", self.prob, self.by)}
        return replace(work, tables=work.tables | tables, plots=work.plots | plots)

    def _has_dif(self, fit: Any, output: Output) -> bool:
        return output.once("DIF", partial(fit.dif, self.prob, self.by))

    def finish(self, fit: Any, work: Work, output: Output) -> tuple[Any, Work]:
        scale = self.scale.keywords()
        if scale and (scaled := output.attempt("the reporting scale", lambda: fit.scale(**scale).fit)):
            fit = output.fit(scaled, work.job.stem)
        if (self.dif or self.by) and not self._has_dif(fit, output):
            files = set(work.files())
            work = replace(work, tables=_without_dif(work.tables), plots=_without_dif(work.plots))
            output.missing |= files.difference(work.files())
        return fit, work

    def reported(self, fit: Any, shown: Any, work: Work, output: Output) -> dict[str, Any]:
        alone = self.by is None and len(shown.groups) < min(2, len(fit.groups))
        done = bool(self.dif or self.by) and not alone and self._has_dif(shown, output)
        dif = done and (self.by or True)
        return super().reported(fit, shown, work, output) | {"dif": dif}


@dataclass(frozen=True, kw_only=True)
class IRTProcedure(SeveralTraits, ItemProcedure, Comparing):
    """Calibration.

    It writes the fit (fit.nc), the items with their intervals (items.csv), a bank to score with (bank.csv),
    each person's score (scores.csv), the summary, the sum-score table, the cross-check, plots and report.html.
    With --traits there is no bank, sum-score table or cross-check, and there is reliability.csv. --compare then
    also takes one-trait and the other structures.
    """

    title, construct = "Calibration", "irt"

    item_covariates: str | None = option(
        None,
        "regress difficulty on the columns of this table, whose column item names the items",
        "FILE",
        file=True,
    )
    item_residual: bool = option(True, "take difficulty to follow exactly from those, as in the plain LLTM")
    checks: bool = option(True, "leave the checks of fit and of the priors out of the report")
    rp: float = option(0.7, "the response probability of the report's item map (default: 0.7)")

    def check(self, job: Job) -> Work:
        scores, data = self.person_tables(job), job.shareable(job.responses(needed=self.needed))
        if not 0 < self.rp < 1:
            raise ModelError("rp= must be a probability between 0 and 1.")
        tables: Makers = {"summary": methodcaller("summary", self.prob)}
        if self.traits:
            self.refuse_for("traits=", ONE_TRAIT_ONLY)
            tables["items"] = methodcaller("item_table", self.prob)
            tables["reliability"] = lambda fit: summarize(fit.reliability(fit.traits), self.prob)
        else:
            tables["items"] = lambda fit: fit.item_table(self.prob).join(fit.bank.to_frame().filter(SETTINGS))
            tables |= self.bank_tables() | {"score_table": methodcaller("score_table", prob=self.prob)}
            tables["crosscheck"] = methodcaller("crosscheck", self.prob)
        drawn = ["traits", "reliability"] if self.traits else ["test"]
        plots: Makers = {name: methodcaller(f"plot_{name}") for name in (*drawn, "scores", "trace")}
        for page, start in enumerate(range(0, len(data.items), ITEMS_A_PAGE), 1):
            plots["items" if page == 1 else f"items_{page}"] = partial(_plot_items, start=start)
        if len(data.items) <= ITEMS_A_PAGE:
            plots["forest"] = methodcaller("plot_forest", ["a", "b"])
        if self.item_covariates:
            tables["predicted_difficulty"] = lambda fit: summarize(fit.predicted_difficulty(), self.prob)
            plots["item_effects"] = methodcaller("plot_item_effects", prob=self.prob)
        model = self.build(data, **self.resolved(data.items))
        rivals = self.rivals(model.specification.data)
        return self.with_uses(self.with_dif(Work(job, model, tables, plots, scores, rivals)))

    @property
    def model_name(self) -> str:
        return self.structure if self.traits else super().model_name

    def rivals(self, data: Any) -> dict[str, Any]:
        """A general score's precision is set beside the one-trait model's, unless the checks are off."""
        beside = [ONE_TRAIT] * (self.structure != "correlated" and self.checks and not data.survey)
        return Comparing.rivals(
            replace(self, compare=[*dict.fromkeys([*several(self.compare), *beside])]), data
        )

    def rival(self, data: Any, name: str) -> Any:
        if self.traits and name in (ONE_TRAIT, *STRUCTURES):
            changes = (
                {"traits": None, "structure": "correlated"} if name == ONE_TRAIT else {"structure": name}
            )
            return self.build(data, **self.resolved(data.items), **changes, priors=None, population="normal")
        own = self if name.lower() == "3pl" else replace(self, guessing="item", options=None)
        return own.build(data, **own.resolved(data.items) | {"model": name, "priors": None})

    def side_by_side(self, fits: Mapping[str, Any]) -> Sequence["Figure"]:
        from bayespsych.irt.report.content import side_by_side

        return side_by_side(fits)


def _every_trait(fit: Any) -> dict[str, Any]:
    return {"trait": fit.traits} if fit.options.traits else {}


def _plot_items(fit: IRTFit, start: int) -> None:
    if items := fit.layout.items[start : start + ITEMS_A_PAGE]:
        fit.plot_items(list(items))


def _without_dif(makers: Makers) -> Makers:
    return {name: make for name, make in makers.items() if name.split("_")[0] != "dif"}
