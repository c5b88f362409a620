"""What a report says about DIF."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayespsych.draws import summarize
from bayespsych.irt.fit.dif import ASSUMPTION, CLEAR_RATIO
from bayespsych.irt.fit.dif_models import By, DIFModel, comparisons, entries_of
from bayespsych.report.content import Content, Element, Figure, Section, Table, count, estimate, series

if TYPE_CHECKING:
    from bayespsych.irt.fit.calibration import IRTFit

HOLLAND = (
    "Holland, P. W., & Thayer, D. T. (1988). Differential item performance and the Mantel-Haenszel "
    "procedure. In H. Wainer & H. I. Braun (Eds.), Test validity (pp. 129–145). Erlbaum."
)
SWAMINATHAN = (
    "Swaminathan, H., & Rogers, H. J. (1990). Detecting differential item functioning using logistic "
    "regression procedures. Journal of Educational Measurement, 27(4), 361–370."
)
MOST_DRAWN = 6  # Groups of one variable that get a figure
SHIFTS = (
    "Shift is how much harder the item is for the group, in units of theta, and the slope ratio is the group's "
    "slope over the other's. Uniform DIF is a shift, and non-uniform DIF a change of slope. Unshrunk figures "
    "are from the item's own responses alone, and each interval holds theirs too."
)
EFFECTS = (
    "Score effect is the points that the group gains by the item's DIF, and gap effect what that adds to the "
    "group's mean when it is ignored. A negative MH delta is against the group. ETS classes run from A, "
    "negligible, to C, large. The logistic p is that of the test of non-uniform DIF."
)


def dif_content(fit: "IRTFit", by: bool | By = True) -> Content:
    """How items differ by the fit's groups, or `by` other variables. It samples their models if need be."""
    variables = None if isinstance(by, bool | np.bool_) else by
    entries = [None] if variables is None else entries_of(variables)
    found = comparisons(fit, variables)
    parts = [_variable(fit, entry, each) for entry, each in zip(entries, found, strict=True)]
    priors = found[0].fit.priors["prior"]
    slopes = "slope_drift_scale" in priors
    method = (
        f"For DIF, {'one variable at a time, ' * (len(found) > 1)}each item's difficulty was allowed to differ "
        "between groups by an amount with a Student t distribution (4 degrees of freedom), centred on zero, "
        f"whose scale had the prior {priors['drift_scale']}. "
        + (f"So was its log slope, with the prior {priors['slope_drift_scale']}. " if slopes else "")
        + "An item was flagged if its unshrunk shift was at least one ETS delta"
        + f" or one unshrunk slope at least {CLEAR_RATIO} times the other" * slopes
        + ", and either the 95% interval left out no change or that figure passed a Bonferroni bound. "
        "Mantel-Haenszel statistics (Holland & Thayer, 1988) and logistic regressions (Swaminathan & Rogers, "
        "1990) matched people on their total score, the studied item included."
    )
    return sum(parts, Content()) + Content("", [], [], [], [method], [HOLLAND, SWAMINATHAN])


def _variable(fit: "IRTFit", entry: str | None, found: DIFModel) -> Content:
    whole, freed, by = fit.dif(by=entry), found.fit, f" by {found.by}" * (entry is not None)
    table, notes = pd.DataFrame(whole), [note for note in whole.attrs["notes"] if note != ASSUMPTION]
    kinds = table[table["flagged"]].groupby("item", sort=False)["kind"].unique()
    flagged = [
        f"{item} ({kind[0] if len(kind) == 1 and kind[0] != 'both' else 'uniform and non-uniform'})"
        for item, kind in kinds.items()
    ]
    total = count(table.index.nunique(), "common item")
    said = [
        f"Clear DIF{by} of some size shows in {len(flagged)} of the {total}: {series(flagged)}."
        if flagged
        else f"No clear DIF{by} of any size that matters shows in the {total}."
    ]
    findings = [
        f"Among people of equal ability, {len(flagged)} of the {total} clearly "
        f"{'works' if len(flagged) == 1 else 'work'} differently by {found.by}: {series(list(kinds.index))}."
    ] * bool(flagged)
    attention = [f"Look at the content of {series(list(kinds.index))}, for DIF{by}."] * bool(flagged)
    if "ets" in table and (large := [i for i in table.index[table["ets"] == "C"].unique() if i not in kinds]):
        attention.append(
            f"Mantel-Haenszel puts {series(large)} in class C{by}, which the model does not flag."
        )
    if freed is not fit and freed is vars(fit).get("dif_fit"):
        for name, row in summarize(freed.trend()).head(3).iterrows():
            before = estimate(fit.posterior["group_mean"].sel(group=name, drop=True))
            said.append(f"Allowing for DIF, the mean of {name} is {estimate(row)}; ignoring it, {before}.")
    table = table.set_index("group", append=True)
    marked = list(table.index[table["flagged"]])
    changes = table.filter(regex="^(label|against|kind|shift(_lower|_upper)?|slope_ratio.*|unshrunk.*)$")
    if "slope_drift" not in freed.posterior:
        changes = changes.drop(columns=changes.filter(like="ratio").columns)
    effects = table.filter(regex="^(score_effect.*|gap_effect|mh_delta|mh_p|ets|logistic_p)$")
    decimals = {"gap_effect": 3, "mh_p": 3, "logistic_p": 3}
    blocks: list[Element] = [
        " ".join(said),
        " ".join([ASSUMPTION, *notes]),
        Table(f"DIF{by}, clearest first", changes, SHIFTS, 2, marked),
        Table(f"Effects of DIF{by}, and classical tests", effects, EFFECTS, decimals, marked),
    ]
    for name in [name for name in freed.groups if name in table.index.unique("group")][:MOST_DRAWN]:
        draw = partial(fit.plot_dif, by=entry, group=name)
        blocks.append(Figure(f"DIF{by} for {name}", draw, "Flagged items are diamonds."))
    return Content("", findings, attention, [Section(f"Differential item functioning{by}", blocks)])
