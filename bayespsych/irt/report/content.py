"""What a report says about a calibration."""

from collections.abc import Mapping
from functools import partial
from itertools import batched

import numpy as np
import pandas as pd

from bayespsych.draws import point, summarize
from bayespsych.fits.comparison import compare as compare_fits
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.fit.short_form import ShortForm
from bayespsych.irt.fit.traits import TraitsFit
from bayespsych.irt.plots.scores import beside, score_comparison
from bayespsych.irt.report import checks as irt_checks
from bayespsych.irt.report import item_effects, scale, traits
from bayespsych.irt.report import methods as irt_methods
from bayespsych.irt.report import short_form as short_forms
from bayespsych.irt.report.dif import dif_content
from bayespsych.irt.report.groups import populations
from bayespsych.report import in_use
from bayespsych.report.comparison import comparison_content
from bayespsych.report.content import (
    MINOR,
    Content,
    Element,
    Figure,
    Finding,
    Section,
    Table,
    estimate,
    number,
    series,
)

ITEMS_A_FIGURE = 60
MOST_ITEMS_DRAWN = 120
LOW_RELIABILITY = 0.7


def content(
    fit: IRTFit,
    *,
    checks: bool = True,
    compare: Mapping[str, IRTFit] | None = None,
    dif: bool | str | list[str] = False,
    rp: float = 0.7,
    short_form: int | ShortForm | None = None,
    norms: bool | str | list[str] = False,
    reliable_change: pd.DataFrame | None = None,
) -> Content:
    """A calibration's items, precision, scores and checks, and its groups and reporting scale if it has any.

    Parameters
    ----------
    fit : IRTFit
    checks : bool
        False leaves out the checks of fit and of the priors.
    compare : mapping of name to IRTFit, optional
        Other models of the same data, to compare this one with.
    dif : bool, str or list of str
        Whether to add DIF between the groups, or the ``by=`` of ``fit.dif``. Each variable samples a model.
    rp : float
        The response probability of the item map.
    short_form : int or ShortForm, optional
        A length, or a form from ``fit.short_form``.
    norms : bool, str or list of str
        Whether to add percentile ranks, or the ``by=`` of ``fit.norms``.
    reliable_change : DataFrame, optional
        From ``fit.reliable_change``.
    """
    people = fit.record.people
    if isinstance(fit, TraitsFit):
        found = Content(fit.title) + traits.content(fit) + _items(fit, None, people)
    else:
        found = Content(fit.title) + _precision(fit) + _items(fit, rp, people) + _scores(fit, people)
        found += irt_methods.content(fit) + item_effects.content(fit)
    if checks and people:
        found += irt_checks.fit_content(fit)
    if checks:
        found += irt_checks.prior_content(fit)
    if checks and not people:
        found += Content(
            attention=["The fit was saved without people's responses, so its fit is not checked."]
        )
    if compare:
        fits = beside(fit, compare)
        found += comparison_content(compare_fits(fits), *side_by_side(fits))
    if isinstance(fit, TraitsFit):
        found += traits.groups_content(fit)
    else:
        found += populations(fit) + (scale.population_content(fit) if people else Content())
    if dif:
        found += dif_content(fit, dif)
    return found + scores_in_use(fit, short_form, norms, reliable_change)


def side_by_side(fits: Mapping[str, IRTFit]) -> list[Figure]:
    """The scores under each model, if each has one score."""
    single = all(not fit.options.traits or fit.options.structure != "correlated" for fit in fits.values())
    return [Figure("Scores under each model", partial(score_comparison, fits))] * single


def scores_in_use(
    fit: IRTFit,
    short_form: int | ShortForm | None,
    norms: bool | str | list[str],
    change: pd.DataFrame | None,
) -> Content:
    """The reporting scale if there is one, and whichever of a short form, norms and change are asked for."""
    found = scale.content(fit.scale()) if fit.scale_rule else Content()
    return found + short_forms.content(fit, short_form) + in_use.content(fit, norms, change)


def unscored(fit: IRTFit) -> list[str]:
    """A sentence on the items that count in no score, if there are any."""
    names = [item for item in fit.layout.items if item in fit.data.unscored]
    return [f"These items were calibrated, but count in no score or level: {series(names, 40)}."] * bool(
        names
    )


def _precision(fit: IRTFit) -> Content:
    bank = fit.bank.thin(1000)
    mean, sd = np.median(bank.mean), np.median(bank.sd)
    curve = bank.point().sem(mean + sd * np.linspace(-4, 4, 161))
    best = float(curve.to_series().idxmin())
    theta = (mean + sd * np.arange(-3, 4)).round(2)
    table = pd.concat(
        [
            _with_interval("expected_score", summarize(bank.test_characteristic(theta))),
            _with_interval("information", summarize(bank.test_information(theta))),
            _with_interval("SEM", summarize(bank.sem(theta))),
        ],
        axis=1,
    )
    low, high = point(bank.sem([mean - 2 * sd, mean + 2 * sd])).values
    whole = (
        " for someone who answers every item"
        if min(fit.setup.counts.responses) < fit.setup.counts.people
        else ""
    )
    reliability = fit.marginal_reliability()
    away = (best - mean) / sd
    where = f"about {abs(away):.1f} standard deviations {'above' if away > 0 else 'below'}"
    where = "near" if abs(away) < 0.3 else where
    findings = [
        f"The reliability of a score{whole} is {estimate(reliability, 3)}, averaged over the population.",
        Finding(f"The test is most precise for people {where} the mean.", MINOR),
    ]
    note = "Bands are 95% intervals. The middle 95% of the population is shaded."
    blocks: list[Element] = [
        f"The standard error is least near theta = {number(best, 1)}, where it is {estimate(bank.sem(best))}. "
        f"It is {number(low)} two SDs below the mean, and {number(high)} two SDs above.",
        Figure("The whole test", fit.plot_test, note),
        Table("The test along theta", table, "At the population's mean, and whole SDs from it."),
    ]
    weak = float(point(reliability)) < LOW_RELIABILITY
    attention = [f"Reliability is below {LOW_RELIABILITY}, so one person's score is imprecise."] * weak
    return Content("", findings, attention, [Section("Precision", blocks)])


def _items(fit: IRTFit, rp: float | None, people: bool) -> Content:
    table = fit.item_table()
    unused = [name for name in table if name.endswith("_sd") or name.split("_")[0] == "d"]
    if table["model"].nunique() == 1:
        unused.append("model")
    note = "Posterior medians and 95% intervals, with D = 1."
    if "b1" in table:
        note += " b1, b2 and so on are an item's thresholds, and b is their mean."
    blocks: list[Element] = [
        " ".join(fit.notes()),
        *unscored(fit),
        Table("Item parameters", table.drop(columns=unused), note),
    ]

    items = fit.layout.items
    if len(items) > MOST_ITEMS_DRAWN:
        blocks.append(f"Curves are drawn for the first {MOST_ITEMS_DRAWN} items.")
    for page, some in enumerate(batched(items[:MOST_ITEMS_DRAWN], ITEMS_A_FIGURE)):
        note = "The chance of a right answer, or of each category, with 95% bands."
        note += traits.ALONG[fit.options.structure] * bool(fit.options.traits)
        blocks.append(Figure("Item curves" + ", continued" * bool(page), partial(fit.plot_items, some), note))
    if rp is not None and len(fit.layout.step_item) <= MOST_ITEMS_DRAWN:
        note = (
            f"Where each item or step is passed with probability {rp:g}. Most people are in the shaded range."
        )
        blocks.append(Figure("Item map", partial(fit.plot_item_map, rp=rp), note))
    if people and len(items) <= MOST_ITEMS_DRAWN:
        blocks.append(Figure("Observed item means", fit.plot_proportions, "With 95% sampling intervals."))

    a, b = table["a"], table["b"]
    span = f"Difficulties run from {number(b.min())} ({b.idxmin()}) to {number(b.max())} ({b.idxmax()})"
    if a.nunique() > 1:
        span += f", and slopes from {number(a.min())} ({a.idxmin()}) to {number(a.max())} ({a.idxmax()})"
    return Content(attention=fit.record.concerns, sections=[Section("Items", [f"{span}.", *blocks])])


def _scores(fit: IRTFit, people: bool) -> Content:
    table = fit.score_table().rename(columns={"lower": "theta_lower", "upper": "theta_upper"})
    if (table.index == table.index.round()).all():
        table.index = table.index.astype(int)
    note = (
        "The EAP of each sum score on the whole test, with its 95% interval and SD, and the proportion of "
        "the population expected to get that score."
    )
    blocks: list[Element] = [Table("Scoring table", table, note, {"proportion": 3})]
    if people:
        note = "EAPs are shrunk towards the mean, so their spread is less than the population's."
        blocks.append(Figure("Score distributions", fit.plot_scores, note))
    return Content(sections=[Section("Scores", blocks, folded=True)])


def _with_interval(name: str, summary: pd.DataFrame) -> pd.DataFrame:
    return summary[["median", "lower", "upper"]].set_axis([name, f"{name}_lower", f"{name}_upper"], axis=1)
