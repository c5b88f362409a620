"""What a report says about a gap."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayespsych.bootstrap import RUBIN
from bayespsych.draws import point, summarize, with_intervals
from bayespsych.fits.base import crosscheck_table
from bayespsych.fits.record import software
from bayespsych.report.assembly import Analysis
from bayespsych.report.content import (
    Content,
    Element,
    Figure,
    Section,
    Table,
    clear,
    count,
    direction,
    estimate,
    number,
)
from bayespsych.scale import GapStudy, classical, plots
from bayespsych.scale.bending import mean_and_variance
from bayespsych.scale.reweighting import FEW_UNITS

HO = (
    "Ho, A. D. (2009). A nonparametric framework for comparing trends and gaps across tests. Journal of "
    "Educational and Behavioral Statistics, 34(2), 201–228."
)
SHOWN_CUTS = 11


def content(study: GapStudy) -> Content:
    """The findings, tables, figures and methods of one gap. Add it to a fit's report with ``extra=``."""
    a, b = study.names
    percent = point(study.percent_above["gap"])
    findings = [
        f"On average, {a} is {direction(study.gap['d'])} {b}. No plausible stretching of the score scale "
        "reverses this."
    ] * (clear(study.gap["d"]) and study.pliability.robust)
    said = [
        f"{a} minus {b}: {study.pliability.sentence}",
        f"A random person of {a} outscores one of {b} with probability {estimate(study.gap['p_superior'])}, "
        f"which is V = {estimate(study.gap['v'])} on the scale of d.",
    ]
    if percent.size > 1:
        said.append(
            f"The gap in percent above a cut runs from {number(float(percent.min()), 1)} to "
            f"{number(float(percent.max()), 1)} points, depending on the cut."
        )
    shown, drawn = tables(study, SHOWN_CUTS), figures(study)
    shown["gap"] = replace(
        shown["gap"], frame=shown["gap"].frame.rename({"p_superior": "P superior", "v": "V"})
    )
    size: list[Element] = [" ".join(said), *(shown[name] for name in ("groups", "gap") if name in shown)]
    size += [drawn["percent_above"], shown["percent_above"]]
    scale: list[Element] = [drawn["pliability"], shown["pliability"]]
    if study.dominance is not None:
        scale += [study.dominance.sentence, drawn["dominance"]]
    return Content(
        f"The gap between {a} and {b}",
        findings,
        _attention(study),
        [
            Section(f"The size of the gap between {a} and {b}", size, "relations"),
            Section(f"The gap between {a} and {b} on other scales", scale, "relations", folded=True),
        ],
        [_methods(study)],
        [HO] if study.scores is None or study.survey else [HO, RUBIN],
    )


def analysis(study: GapStudy, failed: Sequence[str] = ()) -> Analysis:
    """`content` with its cross-check and provenance, which `write_report` takes for a gap alone."""
    checks = []
    if study.scores is not None:
        textbook = _textbook(study).drop("d_pooled")
        table = crosscheck_table(textbook, summarize(study.gap))
        checks.append(Table("Classical and posterior estimates", table, digits=3))
    provenance = {"software": software(), **study.provenance}
    return Analysis(content(study), failed=failed, crosschecks=checks, provenance=provenance)


def tables(study: GapStudy, most: int | None = None) -> dict[str, Table]:
    """A gap's tables by name, with at `most` so many cuts and bends in each."""
    found = {}
    gap = summarize(study.gap).rename_axis("statistic")
    if study.scores is not None:
        rows = []
        for x in study.scores:
            weight = study.survey.weight.loc[x.index].to_numpy() if study.survey else None
            mean, variance = np.mean([mean_and_variance(column, weight) for column in x.to_numpy().T], axis=0)
            rows.append((len(x), mean, np.sqrt(variance)))
        groups = pd.DataFrame(rows, pd.Index(study.names, name="group"), ["n", "mean", "sd"])
        found["groups"] = Table("The groups' scores", groups)
        gap = gap.assign(estimate=_textbook(study))
    note = (
        "d is the difference of means over the root of the mean variance. P superior counts ties as half. "
        "V is that probability on the scale of d. No monotone transformation changes P or V."
    )
    found["gap"] = Table(" minus ".join(study.names), gap, note, 3)
    percent = with_intervals(study.percent_above)
    note = f"Group a is {study.names[0]}, and b is {study.names[1]}. The gap is in percentage points."
    found["percent_above"] = Table("Percent at or above each cut", _spread(percent, most), note, 1)
    found["pliability"] = Table("The gap (d) at each bend", _spread(study.pliability.table(), most), digits=3)
    return found


def figures(study: GapStudy) -> dict[str, Figure]:
    """A gap's figures by name."""
    found = {
        "gap": Figure("The gap", partial(plots.gap, study.gap)),
        "percent_above": Figure(
            "The gap in percent above a cut, along the range of cuts",
            partial(plots.percent_above, study.percent_above, names=study.names),
            "Bands are 95% intervals. One cut can make the same gap look large or small.",
        ),
        "pliability": Figure(
            "The gap under plausible bends of the scale",
            partial(plots.pliability, study.pliability),
            "The scale as given is c = 0. The band is the 95% interval.",
        ),
    }
    if study.dominance is not None:
        found["dominance"] = Figure(
            "One group's percent above each cut against the other's",
            partial(plots.dominance, study.percent_above, names=study.names),
            "A curve that stays on one side of the diagonal is a gap that no transformation can reverse.",
        )
    return found


def _textbook(study: GapStudy) -> pd.Series:
    assert study.scores is not None
    return classical.gap(*study.scores, missing=[], plausible=True, survey=study.survey)


def _spread(table: pd.DataFrame, most: int | None) -> pd.DataFrame:
    rows = np.linspace(0, len(table) - 1, min(most or len(table), len(table))).round().astype(int)
    return table.iloc[rows].set_axis(pd.Index(table.index[rows].to_numpy().round(6), name=table.index.name))


def _attention(study: GapStudy) -> list[str]:
    found = []
    if clear(study.gap["d"]) and not study.pliability.robust:
        found.append(f"A plausible bend of the scale reverses the gap between {' and '.join(study.names)}.")
    if study.scores is not None:
        found += study.provenance["data"]["recodes"]
        if study.gap.attrs["effective_units"] < FEW_UNITS:
            found.append("A group has too few people or clusters for the intervals to be trusted.")
    return found


def _methods(study: GapStudy) -> str:
    made = study.gap.attrs
    if study.scores is None:
        source = "The gap was computed from each posterior draw of the groups' distributions of theta."
    else:
        units = "people, who were taken to be sampled independently"
        if "clusters" in made:
            units = f"clusters ({made['clusters'][0]:,} and {made['clusters'][1]:,} in the two groups)"
        values = made["plausible_values"]
        source = (
            f"Intervals come from {count(study.gap.sizes['draw'], 'draw')} of the Bayesian bootstrap "
            f"(Rubin, 1981) over {units}, with the Dirichlet parameter lowered to allow for their number "
            f"(seed {made['seed']}). "
        )
        source = f"Estimates and intervals are {made['method']}. " if study.survey else source
        source += (
            f"Draws were pooled over {values} plausible values."
            if values
            else "Measurement error, which makes a standardised gap smaller, was not corrected for."
        )
    weighted = study.survey or "survey" in study.provenance["data"]
    return (
        "The gap is given as d, the difference of means over the root of the mean variance; as the "
        f"probability P that a person of {study.names[0]} outscores one of {study.names[1]}; and as V = √2 "
        f"probit(P) (Ho, 2009). {source} To check its dependence on the scale, both groups were "
        "standardised by one linear transformation and bent by sign(c) (exp(cx − c²/2) − 1) / √(exp(c²) − "
        f"1) for |c| ≤ {study.pliability.limit:g}."
    ) + " No sampling weights were used, so the figures describe the sample." * (not weighted)
