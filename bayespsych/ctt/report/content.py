"""What a report says about one scale's reliability, or about two scales."""

import math
from dataclasses import replace
from functools import partial

import pandas as pd

from bayespsych import ctt
from bayespsych.ctt import plots
from bayespsych.ctt.fit import posterior, true_scores
from bayespsych.ctt.fit.base import TrueScoreFit
from bayespsych.ctt.fit.one_scale import CTTFit
from bayespsych.ctt.fit.two_scales import TwoScalesFit
from bayespsych.ctt.formulas import require_goal
from bayespsych.ctt.groups import ALL_ITEMS
from bayespsych.ctt.report import subscales
from bayespsych.ctt.report.methods import methods
from bayespsych.data import Responses
from bayespsych.draws import point, summarize, with_intervals
from bayespsych.errors import ModelError
from bayespsych.report import bounded, in_use
from bayespsych.report.content import (
    MINOR,
    Content,
    Element,
    Figure,
    Finding,
    Section,
    Table,
    count,
    estimate,
    number,
)

ENDS = ["median", "lower", "upper"]
PAIR_NAMES = {
    "correlation": "Correlation of true scores",
    "observed_correlation": "Correlation of totals",
    "slope": "Slope of true scores",
    "observed_slope": "Slope of totals",
}


def content(
    fit: CTTFit | TwoScalesFit,
    goal: float = 0.8,
    *,
    norms: bool | str | list[str] = False,
    reliable_change: pd.DataFrame | None = None,
    invariance: bool | str = False,
    reference: str | float | None = None,
) -> Content:
    """Describe a fit. `goal` is the reliability that the intended use calls for.

    `norms` is true or the ``by=`` of ``fit.norms``, and `reliable_change` a table from the method of that name.
    `invariance` is true or the ``by=`` of ``fit.invariance``, which also takes the `reference`.
    """
    if norms and isinstance(fit, TwoScalesFit):
        raise ModelError("Norms are for one scale. Leave out norms=, or fit each scale with fit_ctt.")
    if invariance and isinstance(fit, TwoScalesFit):
        raise ModelError("Invariance is for a fit of fit_ctt. Give it the two scales as traits=.")
    last = methods(fit) + in_use.content(fit, norms, reliable_change)
    body = _two_scales(fit) if isinstance(fit, TwoScalesFit) else _reliability(fit, goal)
    if isinstance(fit, CTTFit) and fit.options.traits:
        # Without a general trait, the total of all items may mean little.
        several = subscales.scales(fit, goal)
        minor = replace(body, findings=[Finding(body.findings[0], MINOR)])
        body = body + several if fit.options.structure == "bifactor" else several + minor
    if invariance and isinstance(fit, CTTFit):
        by = invariance if isinstance(invariance, str) else None
        last = subscales.invariance(fit.invariance(by, reference=reference)) + last
    if fit.record.people:
        if isinstance(fit, CTTFit) and true_scores.estimates(fit).bounded:
            last += bounded.content(fit.plot_conditional_sem)
        body = _items(fit.data) + body + _structure(fit)
        if isinstance(fit, CTTFit) and fit.data.group is not None:
            body += _groups(fit)
    return Content(fit.title, attention=fit.cautions()) + body + last


def _items(data: Responses) -> Content:
    shown = list(data.items[: plots.MOST_PANELS])
    cut = "" if len(shown) == len(data.items) else f"The first {len(shown)} items."
    blocks: list[Element] = [
        Table("Item scores", _label_first(ctt.describe(data)), "After any keying, reversal and cuts."),
        Figure("Distribution of each item", partial(plots.histograms, data, items=shown), cut),
        Table("People by number of missing items", ctt.missingness(data), digits=3),
    ]
    table, attention = ctt.distractors(data), []
    if not table.empty:
        keyed = list(table["item"].unique()[: plots.MOST_PANELS])
        note = "Bars are shares, and figures are correlations with the rest score. The key is dark."
        blocks.append(Figure("Options chosen", partial(plots.options, data, items=keyed), note))
        rivals = table[table["flagged"]]
        attention = [
            f"On {row.item}, option {row.option} correlates more with the rest score ({number(row.rest_r)}) "
            f"than the key, {row.key}, does ({number(row.key_r)}). Check the key."
            for row in rivals.itertuples()
        ]
        frame = table.set_index(["item", "option"])[["keyed", "n", "share", "rest_r"]]
        flagged = list(zip(rivals["item"], rivals["option"], strict=True))
        note = "Rest r correlates choosing the option with the score on the other items."
        blocks.append(Table("Distractor analysis", frame, note, flagged=flagged))
    return Content(attention=attention, sections=[Section("The items", blocks, folded=not attention)])


def _reliability(fit: CTTFit, goal: float) -> Content:
    require_goal(goal)
    draws, k = fit.reliability(), fit.posterior.sizes["item"]
    chance = {name: float((draws[name] > goal).mean()) for name in ("alpha", "omega")}
    by_omega = "" if fit.misfit else f" and {_chance(chance['omega'])} by omega"
    digits = max(2, 1 - math.floor(math.log10(point(draws["sem"]))))
    findings = [
        f"The total of the {count(k, 'item')} has an alpha of {estimate(draws['alpha'])} and an omega of "
        f"{estimate(draws['omega'])}. Both estimate its reliability from one set of such items to another."
        + _doubt(fit, "Omega rests"),
        f"The probability that reliability exceeds {goal:g} is {_chance(chance['alpha'])} by alpha{by_omega}.",
        f"A person's total has a standard error of measurement of {estimate(draws['sem'], digits)} points. "
        f"The standard deviation of totals is {number(float(point(fit.total_sd())), digits)}.",
    ]
    short = chance["omega"] < 0.5 and goal < 1 and summarize(draws["omega"])["lower"].item() > 0.1
    if short and not (fit.misfit or fit.options.traits):
        needed = ctt.length_needed(draws["omega"], goal, items=k)
        findings.append(
            Finding(
                f"For an omega of {goal:g}, the number of such items needed is {estimate(needed, 0)}.", MINOR
            )
        )

    coefficients = summarize(draws.assign(split_half=fit.split_half()) if len(fit.data.people) else draws)
    names = {
        "alpha": "Alpha",
        "omega": "Omega",
        "omega_hierarchical": "Omega hierarchical",
        "ecv": "Explained common variance",
        "sem": "SEM of the total",
        "split_half": "Odd-even split half",
    }
    table = coefficients[ENDS].rename(names).rename_axis("coefficient").assign(replication="items")
    items = fit.item_table()
    items = items.drop(columns=items.columns[items.columns.str.startswith("loading")]).dropna(
        axis=1, how="all"
    )
    against = list(items.index[items["item_rest"] < 0])
    rest = "of their own subscale" if "correlation" in fit.posterior else "of the items"
    note = f"Highlighted items correlate negatively with the rest {rest}." + _doubt(fit, "The loadings rest")
    blocks: list[Element] = [
        Table(
            "Reliability",
            table,
            _doubt(fit, "Omega rests").strip(),
            3,
            [names[str(name)] for name in draws if "misfit" in draws[name].attrs],
        ),
        Figure("Posteriors of alpha and omega", partial(fit.plot_reliability, goal=goal)),
        *fit.assumptions(),
        Table("Item statistics", items, note, flagged=against),
        Figure("Item statistics with intervals", fit.plot_items, "The grey line is alpha with every item."),
    ]
    if not (fit.misfit or fit.options.traits):
        blocks.append(Figure("Reliability by test length", partial(fit.plot_length, goal=goal)))
    return Content(findings=findings, sections=[Section("Precision of the total", blocks)])


def _doubt(fit: TrueScoreFit, subject: str) -> str:
    return f" {subject} on a model that its check rejects." if fit.misfit else ""


def _structure(fit: TrueScoreFit) -> Content:
    check = fit.check()
    pairs = check.pairs.head(10)
    largest = pairs[["n", "observed", "expected", "residual"]]
    blocks: list[Element] = [
        repr(check),
        Figure(
            "Residual correlations", fit.plot_check, "A dot marks a residual above 0.1 and beyond chance."
        ),
        Table("Largest residual correlations", largest, flagged=list(pairs.index[pairs["flagged"]])),
    ]
    if isinstance(fit, CTTFit) and fit.setup.complete:
        note = "Equal totals can have different true scores where items differ in precision."
        blocks.append(Figure("True scores and observed totals", fit.plot_true_scores, note))
    title = "Factor structure" if fit.options.layout else "One-factor structure"
    return Content(sections=[Section(title, blocks)])


def _groups(fit: CTTFit) -> Content:
    tables, scales = {}, posterior.grouped_scales(fit)
    for trait in scales:
        draws = fit.by_group(trait)
        tables[trait or ALL_ITEMS] = draws["n"].to_pandas().to_frame("people").join(with_intervals(draws))
    table = pd.concat(tables, names=["scale"]) if fit.options.traits else tables[ALL_ITEMS]
    note = "Alpha falls where scores spread less, so compare the groups' precision by the SEM."
    blocks: list[Element] = [
        Table("Alpha and the SEM in each group", table, note),
        Figure(
            f"Precision of {scales[0] or 'the total'} by group", partial(fit.plot_groups, trait=scales[0])
        ),
    ]
    return Content(sections=[Section("Reliability by group", blocks)])


def _two_scales(fit: TwoScalesFit) -> Content:
    (x, y), draws, omega = fit.options.scales, fit.association(), fit.reliability()["omega"]
    findings = [
        f"Free of measurement error, {x} and {y} correlate {estimate(draws['correlation'])}; their totals "
        f"correlate {estimate(draws['observed_correlation'])}." + _doubt(fit, "The first rests"),
        f"Reliability over items (omega) is {estimate(omega.sel(scale=x))} for {x} and "
        f"{estimate(omega.sel(scale=y))} for {y}." + _doubt(fit, "Both rest"),
    ]
    table = fit.summary().rename(PAIR_NAMES)
    doubtful = list(table.index[table["misfit"]]) if fit.misfit else []
    blocks: list[Element] = [
        f"A point of true score on {x} goes with {estimate(draws['slope'])} points on {y}."
        + _doubt(fit, "That rests"),
        Table("The two scales", table[ENDS], _doubt(fit, "Highlighted rows rest").strip(), 3, doubtful),
        Figure("Correlation with and without measurement error", fit.plot_correlation),
        *fit.assumptions(),
    ]
    return Content(
        findings=findings, sections=[Section("Corrected for measurement error", blocks, "relations")]
    )


def _label_first(table: pd.DataFrame) -> pd.DataFrame:
    return table[sorted(table.columns, key=lambda column: column != "label")]


def _chance(probability: float) -> str:
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"
