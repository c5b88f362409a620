"""What a report says about agreement."""

from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from bayespsych.bootstrap import RUBIN
from bayespsych.draws import summarize
from bayespsych.raters import plots
from bayespsych.report import Analysis
from bayespsych.report.content import Content, Element, Figure, Section, Table, count, estimate, series

FEW_TARGETS = 20
REFERENCES = [
    "Cohen, J. (1968). Weighted kappa: Nominal scale agreement with provision for scaled disagreement or partial "
    "credit. Psychological Bulletin, 70(4), 213–220.",
    "Fleiss, J. L. (1971). Measuring nominal scale agreement among many raters. Psychological Bulletin, 76(5), "
    "378–382.",
    "Gwet, K. L. (2014). Handbook of inter-rater reliability (4th ed.). Advanced Analytics.",
    "Krippendorff, K. (2004). Content analysis: An introduction to its methodology (2nd ed.). Sage.",
    RUBIN,
]


def agreement_table(draws: xr.Dataset, classical: Any, prob: float) -> pd.DataFrame:
    """By coefficient, and first by item if there are any: the draws' summary and the classical value."""
    every = draws.to_dataarray("coefficient").transpose(..., "coefficient")
    return summarize(every, prob).assign(classical=classical.to_numpy().ravel())


def analysis(draws: xr.Dataset, classical: Any, data: dict[str, Any]) -> Analysis:
    """The report of some draws, beside the `classical` values. `data` is the ratings' provenance."""
    about, names, table = draws.attrs, plots.coefficient_names(draws), agreement_table(draws, classical, 0.95)
    several, targets = "item" in draws.dims, about["targets"]
    items = {f" on {item}": table.loc[item] for item in draws.indexes["item"]} if several else {"": table}
    findings = [
        f"Two raters give the same score{where} in {estimate(own.loc['exact'], 0, percent=True)} of cases."
        + f" Krippendorff's alpha is {estimate(alpha)}." * bool(alpha.notna().all())
        for where, own in items.items()
        for alpha in [own.loc["krippendorff"]]
    ]
    attention = [
        f"Only {count(min(targets), 'target')} had two ratings or more, so the intervals are rough."
    ] * (min(targets) < FEW_TARGETS)
    if table.isna().any(axis=None):
        attention.append(
            "Where all paired ratings are alike, kappa and Krippendorff's alpha are not defined."
        )
    shown = table[table.index.get_level_values("coefficient").isin(names)].drop(columns=["mean", "sd"])
    shown = shown.rename(names, level="coefficient")
    note = (
        "The last three allow for chance. Where one score is far the commonest, kappa and alpha run low and Gwet's "
        "coefficient high. The intervals describe these raters on more targets, and not other raters."
    )
    counts = pd.DataFrame({name: about[name] for name in ("targets", "raters")}, draws.indexes.get("item"))
    blocks: list[Element] = [
        Figure("Agreement, with 95% intervals", partial(plots.agreement, draws)),
        Table("Coefficients of agreement", shown, note),
        Table("What was paired", counts, f"Ratings left out for want of a second: {about['unpaired']:,}."),
    ]
    weights = {"unweighted": "no weights", "own": "our own weights"}.get(
        w := about["weights"], f"{w} weights"
    )
    method = (
        f"We took the scores as {about['level']}, and computed {series([*names.values()][-3:])} (Cohen, 1968; Fleiss, "
        f"1971; Gwet, 2014; Krippendorff, 2004) on the targets with two ratings or more. Kappa and Gwet's coefficient "
        f"had {weights}. Intervals come from {draws.sizes['draw']:,} draws of the Bayesian bootstrap of targets "
        "(Rubin, 1981), with a prior that weighs as much as one target."
    )
    title = f"Agreement: {count(max(about['raters']), 'rater')}, {count(max(targets), 'target')}"
    content = Content(
        title, findings, attention, [Section("Agreement", blocks, "process")], [method], REFERENCES
    )
    model = {"level": about["level"], "weights": about["weights"], "draws": draws.sizes["draw"]}
    return Analysis(content, provenance={"data": data, "model": model | {"seed": about["seed"]}})
