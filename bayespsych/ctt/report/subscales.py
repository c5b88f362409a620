"""What a report says about several traits, and about invariance."""

from functools import partial

import numpy as np
import pandas as pd

from bayespsych.ctt.fit.invariance import NOTABLE, Invariance
from bayespsych.ctt.fit.one_scale import CTTFit
from bayespsych.draws import SAMPLE_DIMS, summarize, with_intervals
from bayespsych.engine.matrices import by_pair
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
    series,
)

HABERMAN = (
    "Haberman, S. J. (2008). When can subscores have value? Journal of Educational and Behavioral Statistics, "
    "33(2), 204–229."
)
MEREDITH = (
    "Meredith, W. (1993). Measurement invariance, factor analysis and factorial invariance. Psychometrika, 58(4), "
    "525–543."
)
# The posterior probability from which a verdict is put in words.
SURE = 0.975


def scales(fit: CTTFit, goal: float) -> Content:
    """Each subscale's reliability and correlations, any general trait, and whether the subscores add value."""
    draws, table = fit.scales(), fit.scale_table()
    names, doubt = list(table.index), " That rests on a model that its check rejects." * bool(fit.misfit)
    omega, reaches = (
        table["omega"].sort_values(),
        (draws["alpha" if fit.misfit else "omega"] > goal).mean(SAMPLE_DIMS),
    )
    ends = [
        f"{estimate(draws['omega'].sel(trait=name))} for {name}" for name in omega.index[[0, -1]].unique()
    ]
    findings = [
        f"The subscales' reliability over items (omega) is {'from ' * (len(ends) > 1)}{' to '.join(ends)}.{doubt}"
    ]
    if short := [name for name in names if reaches.sel(trait=name) < 0.5]:
        findings.append(Finding(f"The reliability of {series(short)} is probably below {goal:g}.", MINOR))
    if len(names) > 1:
        correlation = by_pair(draws["correlation"])
        closest = correlation.isel(pair=int(summarize(correlation)["median"].abs().argmax()))
        findings.append(
            f"Free of measurement error, the closest pair of subscales ({closest['pair'].item()}) correlate "
            f"{estimate(closest)}.{doubt}"
        )
    observed, true = (table[[f"{stem}{name}" for name in names]].to_numpy() for stem in ("r_", "true_r_"))
    numbered = [str(k + 1) for k in range(len(names))]
    both = pd.DataFrame(np.where(np.tri(len(names)), observed, true), table.index, numbered)
    shown = (
        table.iloc[:, :9]
        .join(both)
        .set_axis(pd.Index([f"{k}. {name}" for k, name in zip(numbered, names, strict=True)], name="scale"))
    )
    note = (
        "Means and SDs are of totals. The correlations of totals are below the diagonal, and those of true "
        "scores above it."
    )
    blocks: list[Element] = [
        Table(
            "The scales",
            shown,
            note + " Omega and the latter rest on a model that its check rejects." * bool(doubt),
        ),
        Figure("Reliability of each scale", partial(fit.plot_scales, goal=goal)),
    ]
    if len(names) > 1:
        related = {"true scores": correlation, "totals": by_pair(draws["observed_correlation"])}
        blocks.append(Table("Correlations with intervals", with_intervals(related)))
        blocks.append(Figure("Correlations with and without measurement error", fit.plot_correlations))
    content = Content(findings=findings, sections=[Section("The subscales", blocks)])
    return (_general(fit, doubt) + content if "omega_specific" in draws else content) + _added_value(fit)


def _general(fit: CTTFit, doubt: str) -> Content:
    total = fit.reliability()
    finding = (
        f"The general trait accounts for {estimate(total['omega_hierarchical'], 0, percent=True)} of the variance of "
        f"the total (omega hierarchical), and for {estimate(total['ecv'], 0, percent=True)} of what the items share "
        f"(ECV).{doubt}"
    )
    note = (
        "Omega general and omega specific are the shares of a subscore's variance that are due to the general "
        "trait and to its own."
    )
    table = with_intervals(fit.scales()[["omega", "omega_general", "omega_specific"]])
    return Content(
        findings=[finding],
        sections=[Section("The general trait", [Table("What each subscore measures", table, note + doubt)])],
    )


def _added_value(fit: CTTFit) -> Content:
    draws = fit.added_value()
    chance = (draws["added_value"] > 0).where(draws["added_value"].notnull()).mean(SAMPLE_DIMS).to_pandas()
    verdicts = {
        "Reported beside the total, a subscore adds value for {}.": chance >= SURE,
        "The total says more about {} than the subscore itself does.": chance <= 1 - SURE,
        "It is unclear whether the subscore adds value for {}.": chance.between(1 - SURE, SURE, "neither"),
        "With an alpha that is not above zero, {} cannot be judged.": chance.isna(),
    }
    finding = " ".join(
        words.format(series(chance.index[own])) for words, own in verdicts.items() if own.any()
    )
    note = (
        "A PRMSE is the share of the variance of a subscale's true score that is predicted by its subscore, "
        "by the total or by both. The probability is that of the first exceeding the second."
    )
    table = with_intervals(draws.drop_vars("added_value")).assign(probability=chance)
    blocks: list[Element] = [
        Table("Added value of the subscores", table, note, flagged=list(chance.index[chance < 0.5])),
        Figure("What predicts each subscale's true score", fit.plot_added_value),
    ]
    methods = (
        "A subscore was taken to add value where it predicted its true score better than the total did (Haberman, "
        "2008), with alpha as its reliability."
    )
    return Content("", [finding], (), [Section("Do the subscores add value?", blocks)], [methods], [HABERMAN])


def invariance(found: Invariance) -> Content:
    """How the items differ between groups, and what that does to the gaps."""
    items, gaps, variable = found.item_table(), found.gap_table(), found.variable
    flagged = list(items.index[items["flagged"]])
    names = list(dict.fromkeys(item for _, item in flagged))
    findings = [
        f"By {variable}, {count(len(names), 'item')} of {len(found.item_sd)} clearly "
        f"{'differs' if len(names) == 1 else 'differ'} in intercept or loading{f': {series(names)}' * bool(names)}."
    ]
    group, trait = gaps["gap_from_items"].abs().idxmax()
    largest = found.draws.sel(group=group, trait=trait)
    findings.append(
        Finding(
            f"On {trait}, {variable} {group} less {found.reference} is {estimate(largest['gap'])} points, of which "
            f"{estimate(largest['gap_from_items'])} come from differences in the items.",
            MINOR,
        )
    )
    shifts = (
        f"Each group less {found.reference}, in points. Effect is what both shifts add to the group's mean on "
        f"the item. Highlighted shifts are clear, and at least {NOTABLE:g} of the item's SD."
    )
    parts = (
        "The gap between the mean totals and its two parts, in points. The standardised gap is the part from "
        "the trait, in SDs of true scores."
    )
    steps = found.steps[["chi2", "df", "cfi", "rmsea", "delta_chi2", "delta_df", "p", "delta_cfi"]].astype(
        {"delta_df": "Int64"}
    )
    equal = "Metric holds the loadings equal, scalar the intercepts too, and strict the error variances too."
    blocks: list[Element] = [
        " ".join(found.remarks),
        Figure("Differences in intercepts and loadings", found.plot),
        Table("Each item's differences", items.drop(columns="flagged"), shifts, flagged=flagged),
        Table("What they do to the gap", gaps, parts),
        Table("The classical steps", steps, equal, dict.fromkeys(["cfi", "rmsea", "p", "delta_cfi"], 3)),
    ]
    methods = (
        f"For invariance by {variable} (Meredith, 1993), each group had its own trait means and variances and its own "
        "error variances. Its intercepts and loadings differed from the reference group's under Student-t "
        "priors with 4 degrees of freedom and estimated scales. The classical steps were fitted by "
        "full-information maximum likelihood."
    )
    return Content("", findings, (), [Section(f"Invariance by {variable}", blocks)], [methods], [MEREDITH])
