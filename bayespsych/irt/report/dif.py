"""What a report says about DIF."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from bayespsych.draws import summarize
from bayespsych.irt.fit.dif import ASSUMPTION
from bayespsych.report.content import Content, Element, Figure, Section, Table, count, estimate, series

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit

HOLLAND = (
    "Holland, P. W., & Thayer, D. T. (1988). Differential item performance and the Mantel-Haenszel "
    "procedure. In H. Wainer & H. I. Braun (Eds.), Test validity (pp. 129–145). Erlbaum."
)


def dif_content(fit: "IRTFit") -> Content:
    """Each item's shift between groups, beside Mantel-Haenszel. It samples ``fit.dif_fit`` if need be."""
    table, freed = pd.DataFrame(fit.dif()), fit.dif_fit
    flagged = list(dict.fromkeys(table.index[table["flagged"]]))
    total = count(table.index.nunique(), "common item")
    findings = [
        f"Clear DIF of some size shows in {len(flagged)} of the {total}: {series(flagged)}."
        if flagged
        else f"No clear DIF of any size that matters shows in the {total}."
    ]
    attention = [f"Look at the content of {series(flagged)}, for DIF."] * bool(flagged)
    if "ets" in table and (
        large := [i for i in table.index[table["ets"] == "C"].unique() if i not in flagged]
    ):
        attention.append(f"Mantel-Haenszel puts {series(large)} in class C, which the model does not flag.")
    if freed is not fit:
        attention += [f"In the model of DIF: {line}" for line in freed.diagnostics().advice]
        for name, row in summarize(freed.trend()).head(3).iterrows():
            before = estimate(fit.posterior["group_mean"].sel(group=name, drop=True))
            findings.append(
                f"Allowing for DIF, the mean of {name} is {estimate(row)}; ignoring it, {before}."
            )
    shown = table.drop(columns=["shift_sd", "p_harder", "mh_odds_ratio", "mh_chi2"], errors="ignore")
    shown = shown.drop(columns=["gap_effect_lower", "gap_effect_upper"]).set_index("group", append=True)
    note = (
        "Shift is how much harder the item is for the group, in units of theta, and unshrunk is the same "
        "from the item's own responses alone. Score effect is the points "
        "that the group gains by it, and gap effect what it adds to the group's mean when DIF is ignored. A "
        "negative MH delta is against the group. ETS classes run from A, negligible, to C, large."
    )
    blocks: list[Element] = [
        ASSUMPTION,
        Table(
            "DIF, clearest first",
            shown,
            note,
            {"gap_effect": 3, "mh_p": 3},
            list(shown.index[shown["flagged"]]),
        ),
    ]
    for name in list(dict.fromkeys(table["group"]))[:6]:
        blocks.append(
            Figure(
                f"DIF for {name}",
                partial(fit.plot_dif, group=name),
                "Flagged items are orange, with a dark rim.",
            )
        )
    method = (
        "For DIF, each item's difficulty was allowed to differ between groups by an amount with a Student t "
        "distribution (4 degrees of freedom), centred on zero, whose scale had the prior "
        f"{freed.priors.loc['drift_scale', 'prior']}. An item was flagged if its unshrunk shift was at least "
        "one ETS delta, and either its 95% interval left out zero or that shift passed a Bonferroni bound. "
        "Mantel-Haenszel statistics (Holland & Thayer, 1988) "
        "matched people on their total score, the studied item included."
    )
    section = Section("Differential item functioning", blocks)
    return Content("", findings, attention, [section], [method], [HOLLAND])
