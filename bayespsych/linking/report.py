"""What a report says about a link."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import pandas as pd

from bayespsych.draws import summarize
from bayespsych.equating.report import KOLEN
from bayespsych.errors import DataError, ModelError
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.fit.short_form import ShortForm
from bayespsych.irt.fit.summaries import item_notes
from bayespsych.irt.report import scale
from bayespsych.irt.report.content import scores_in_use, unscored
from bayespsych.irt.report.dif import dif_content
from bayespsych.irt.report.groups import differences, populations
from bayespsych.irt.report.traits import REFERENCES
from bayespsych.linking.fit.anchors import standardised_by
from bayespsych.linking.fit.growth import GrowthFit
from bayespsych.linking.fit.link import COMMON_DRIFT, equating_table
from bayespsych.report.content import (
    Content,
    Element,
    Figure,
    Section,
    Table,
    clear,
    count,
    estimate,
    number,
    series,
)

if TYPE_CHECKING:
    from bayespsych.linking.fit.link import LinkFit

MOST_DRAWN = 6  # Groups that get figures of their own
# Notes that only say which models the items have, and so need no attention.
DESCRIPTIVE = ("The items are ", "Items with more than two categories")
SOURCES = {
    "students": "the sampling of students",
    "sampling": "the survey's sampling",
    "schools": "the sampling of schools",
    "calibration": "calibration",
    "anchors": "the anchors' drift",
}


def content(
    fit: "LinkFit",
    *,
    methods: bool = True,
    equating: bool = True,
    dif: bool | str | list[str] = False,
    short_form: int | ShortForm | None = None,
    norms: bool | str | list[str] = False,
    reliable_change: pd.DataFrame | None = None,
) -> Content:
    """The trend, its error budget, the anchors and the items.

    `methods` adds the classical links, which take one more calibration of each group. `equating` adds tables
    from each form to the reference's, and `dif` adds the classical tests of DIF and its effects on scores:
    between the groups, or by the variables that it names. The rest are as for a calibration.
    """
    found = _trend(fit) + (_growth(fit) if isinstance(fit, GrowthFit) else Content())
    found += _anchors(fit) + populations(fit)
    if methods and not fit.options.same_people:
        found += _classical(fit)
    if equating:
        found += _equating(fit)
    if dif:
        found += dif_content(fit, dif)
    note = "With D = 1. An anchor's parameters are those before its drift."
    described = [line for line in item_notes(fit) if line.startswith(DESCRIPTIVE)]
    items = fit.item_table().filter(regex=r"^(?!d(_|$))(?!.*_sd$)")
    found += Content(
        sections=[Section("Items", [*described, *unscored(fit), Table("Item parameters", items, note)])]
    )
    return found + scores_in_use(fit, short_form, norms, reliable_change)


def _trend(fit: "LinkFit") -> Content:
    versions, table = fit.versions, summarize(fit.trend())
    reference = "the bank's population" if versions.banked else versions.reference
    unit = "units of theta" if standardised_by(fit) is None else f"SDs of {reference}"
    said = []
    for name, row in table.head(MOST_DRAWN).iterrows():
        shares = {} if fit.options.same_people else fit.error_budget(name)["share"]
        parts = series(
            f"{share:.0%} from {SOURCES[source]}" for source, share in shares.items() if share > 0.005
        )
        said.append(
            f"The mean of {name} less that of {reference} is {estimate(row)}, in {unit}"
            f"{'' if clear(row) else ', so the difference is not clear'}. That trend has an SD of "
            f"{number(row['sd'], 3)}."
            + f" Of its variance, {parts.replace('% from', '% comes from', 1)}."
            * bool(parts)
        )
    named = table.rename({"new": "the new group"})
    if rule := fit.scale_rule:
        findings = differences(rule.slope * named, reference, "scale points", scale.places(rule.slope))
    else:
        plain = "units of the ability scale" if standardised_by(fit) is None else "standard deviations"
        findings = differences(named, reference, plain)
    budget = (
        "Students and schools are sampling error. Calibration is the cost of estimating items and abilities "
        "from a finite set of responses. Anchors is linking error, which more students would not remove."
    )
    if "survey" in fit.record.data:
        budget = "Sampling is the survey's, calibration included. Anchors is linking error, which no sample removes."
    blocks: list[Element] = [
        *said,
        Table("Trend", table.drop(columns="mean"), f"In {unit}. {COMMON_DRIFT}", 3),
        Figure(
            "Each group's mean against the reference", fit.plot_trend, "The open circle is the reference."
        ),
    ]
    if not fit.options.same_people:
        blocks += [
            Table("Error budget", fit.error_budget(), budget, {"variance": 5, "sd": 3}),
            Figure("Where the trend's variance comes from", fit.plot_error_budget),
        ]
    return Content(
        f"Link of {series(versions.groups, 4)}",
        [f"{finding} {COMMON_DRIFT}" for finding in findings],
        [*fit.cautions(), *(note for note in item_notes(fit) if not note.startswith(DESCRIPTIVE))],
        [Section("The trend and its error", blocks, "relations")],
        [_method(fit)],
        [KOLEN],
    )


def _growth(fit: GrowthFit) -> Content:
    (first, *_, last), true = fit.groups, fit.true_gains()
    steps = dict.fromkeys([*pairwise(fit.groups), (first, last)])
    table = pd.concat(
        {f"{a} to {b}": summarize(fit.true_gains(a, b)) for a, b in steps}, names=["waves", "quantity"]
    )
    names = {"mean": "mean gain", "sd": "SD of gains", "share_fell": "share who fell"}
    finding = (
        f"From {first} to {last} people's true gains have an SD of {estimate(true['sd'])}, and "
        f"{estimate(true['share_fell'], 0, percent=True)} lost ground."
    )
    note = "In units of theta. These describe the population, and are free of measurement error."
    blocks: list[Element] = [
        finding,
        Table("True gains", table.drop(columns="mean").rename(names, level=1), note, 3),
    ]
    attention: list[str] = []
    if fit.record.people:
        note = "Estimated gains are shrunk towards the mean, so they spread less than true gains do."
        blocks.append(Figure(f"Gains from {first} to {last}", fit.plot_gains, note))
        flags = fit.check().flags
        attention += list(flags["reason"][flags["kind"] == "dependence"])
    method = (
        "The groups were waves of the same people, whose thetas were jointly normal with a free correlation for each "
        "pair of waves. Someone who missed a wave was taken to be missing at random. The thetas were integrated out by "
        "expectation propagation (Minka, 2001), which was checked against importance sampling, and corrected by it if "
        "need be."
    )
    sections = [Section("Growth", blocks, "relations")]
    return Content("", [finding], attention, sections, [method], [REFERENCES["correlated"]])


def _method(fit: "LinkFit") -> str:
    versions, priors = fit.versions, fit.priors["prior"]
    families = series(FAMILIES[name].title for name in dict.fromkeys(fit.layout.families))
    slope = " with one slope" * all(fit.setup.choice.shares_slope)
    how = "with a stored bank's items held fixed" if versions.banked else "concurrently"
    slopes = "Slopes were taken to be the same in every group."
    if "slope_drift_scale" in priors:
        unless = ", unless it shared one with other items," * any(fit.setup.choice.shares_slope)
        slopes = f"So was its log slope{unless or ','} with the prior {priors['slope_drift_scale']}."
    drift = (
        "Each anchor's difficulty was allowed to differ between groups by an amount with a Student t "
        "distribution (4 degrees of freedom), centred on zero, whose scale had the prior "
        f"{priors['drift_scale']}. {slopes} The trend's interval therefore includes linking error, but not "
        "drift common to all anchors."
        if fit.options.drift
        else "The anchors were taken to be the same in every group, so the intervals omit linking error."
    )
    who = ("sitting", "sittings") if fit.options.same_people else ("person", "people")
    return (
        f"The responses of {count(fit.setup.counts.people, *who)} to "
        f"{count(len(versions.items), 'item')} were calibrated {how} (Kolen & Brennan, 2004) under a "
        f"{families} model{slope}, through {count(int(versions.is_anchor.sum()), 'anchor item')}. "
        f"{fit.setup.identification} {drift} The trend without each anchor came from a normal "
        "approximation to the anchors' evidence."
    )


def _anchors(fit: "LinkFit") -> Content:
    versions, table = fit.versions, fit.anchors()
    said, changes = [], []
    if table["influence"].notna().any():
        position = int(table["influence"].abs().reset_index(drop=True).idxmax())
        said.append(
            f"No one anchor moves a trend by more than {number(abs(table['influence'].iloc[position]), 3)}; "
            f"the most influential is {table.index[position]}."
        )
    moved = table[table["flagged"]]
    for item, row in moved.head(3).iterrows():
        against = "the bank" if versions.banked and row["against"] == versions.reference else row["against"]
        kind, where = row.get("kind", "uniform"), f"in {row['group']} than in {against}"
        if kind != "non-uniform":
            how = "harder" if row["median"] > 0 else "easier"
            changes.append(f"{item} is clearly {how} {where}.")
            said.append(f"{item} is {how} {where}: its difficulty shifts by {estimate(row)}.")
        if kind != "uniform":
            ratio = row.filter(like="slope_ratio").set_axis(["median", "lower", "upper"])
            how = "steeper" if ratio["median"] > 1 else "flatter"
            sharply = "more" if how == "steeper" else "less"
            changes.append(f"{item} tells people apart clearly {sharply} sharply {where}.")
            said.append(f"{item} is {how} {where}: the ratio of its slopes is {estimate(ratio)}.")
    changes += [f"Another {len(moved) - 3} clear changes are in the table of anchors."] * (len(moved) > 3)
    anchors = count(int(versions.is_anchor.sum()), "anchor item")
    findings = [" ".join([f"The link rests on {anchors}.", *changes])]
    attention = []
    if len(moved) and not fit.options.drift:
        attention.append(f"These anchors do not seem exact: {series(dict.fromkeys(moved.index))}.")
    note = (
        "Drift is how much harder the anchor is in that group. It is flagged if it is clear and, unshrunk, at "
        "least 0.3 logits. Influence is the trend less the trend without the anchor."
    )
    slopes = (
        "The anchor's slope in that group over its other. A clear ratio beyond 0.8 to 1.25 is flagged too."
    )
    names = {"median": "drift", "lower": "drift_lower", "upper": "drift_upper"}
    shown = table.drop(columns=["mean", "sd"]).rename(columns=names).set_index("group", append=True)
    ratios, flagged = shown.filter(regex="ratio|^kind$"), list(shown.index[shown["flagged"]])
    blocks: list[Element] = [" ".join(said)] * bool(said)
    blocks += [Table("Anchors", shown.drop(columns=ratios.columns), note, 3, flagged)]
    if "slope_drift" in fit.posterior:
        blocks.append(Table("Anchors' slopes", ratios, slopes, 2, flagged))
    for group in list(dict.fromkeys(table["group"]))[:MOST_DRAWN]:
        marked = "Flagged items are diamonds."
        blocks.append(Figure(f"Anchors in {group}", partial(fit.plot_anchors, group=group), marked))
        if not versions.banked or versions.parent(group) != versions.reference:
            note = "Difficulties from proportions correct, with no model. Outliers from the line are named."
            blocks.append(Figure(f"Delta plot of {group}", partial(fit.plot_delta, group=group), note))
    return Content(findings=findings, attention=attention, sections=[Section("How the anchors held", blocks)])


def _classical(fit: "LinkFit") -> Content:
    title = "Classical links"
    try:
        table = fit.compare_methods()
    except (DataError, ModelError) as error:
        return Content(
            sections=[Section(title, [f"The groups cannot be calibrated apart. {error}"], "relations")]
        )
    note = (
        "Each group was calibrated alone, and linked draw by draw; point is the link of point estimates. "
        "These links take the anchors as exact."
    )
    shown = table.drop(columns="mean").set_index("group", append=True)
    groups = list(dict.fromkeys(table["group"]))[:MOST_DRAWN]
    figures = [Figure(f"Trend of {name} by method", partial(fit.plot_methods, group=name)) for name in groups]
    failed = [name for name, part in fit.separate_fits.items() if not part.diagnostics().ok]
    return Content(
        attention=[f"The separate calibration of {series(failed)} fails its diagnostics."] * bool(failed),
        sections=[Section(title, [Table("Trend by method", shown, note, 3), *figures], "relations", True)],
        methods=[
            "For comparison, the groups were calibrated separately and linked, draw by draw, by the "
            "mean-mean, mean-sigma, Haebara and Stocking-Lord methods (Kolen & Brennan, 2004)."
        ],
    )


def _equating(fit: "LinkFit") -> Content:
    base, blocks = "the bank" if fit.versions.banked else fit.versions.reference, list[Element]()
    for name in fit.trend().get_index("group")[:MOST_DRAWN]:
        try:
            table = equating_table(fit, name)
        except ModelError:
            blocks.append(
                f"The form of {name} is not equated, since {base} is not known to hold one whole form."
            )
            continue
        note = (
            f"For people who answered every scored item of {name}. Observed scores are equated in that group."
        )
        blocks += [
            Table(f"Scores of {name} on the form of {base}", table, note),
            Figure(f"Equating {name} to {base}", partial(fit.plot_equating, new=name)),
        ]
    return Content(sections=[Section("Equating", blocks, folded=True)])
