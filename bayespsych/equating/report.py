"""What a report says about an equating without IRT."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.bootstrap import RUBIN
from bayespsych.equating import plots
from bayespsych.equating.conversion import FEW_BEYOND, side_by_side
from bayespsych.equating.functions import METHODS
from bayespsych.fits.record import software
from bayespsych.report.assembly import Analysis
from bayespsych.report.content import (
    Content,
    Element,
    Figure,
    Section,
    Table,
    count,
    estimate,
    number,
    series,
)
from bayespsych.scale.reweighting import FEW_UNITS

KOLEN = (
    "Kolen, M. J., & Brennan, R. L. (2004). Test equating, scaling, and linking: Methods and practices "
    "(2nd ed.). Springer."
)
# In SDs of the anchor, and in points of the base form: half a point changes a rounded score.
UNLIKE_GROUPS, UNLIKE_METHODS = 0.25, 0.5


def analysis(
    *draws: xr.DataArray,
    names: Sequence[str] = ("the new form", "the base form"),
    prob: float = 0.95,
    data: Mapping[str, Any] | None = None,
) -> Analysis:
    """The report of an equating, which `write_report` takes.

    Parameters
    ----------
    *draws : DataArray
        From `bayespsych.equate`. The first is reported, and any others are compared with it.
    names : pair of str
        Of the new form and the base form.
    prob : float
    data : mapping, optional
        Where the scores came from, for the provenance.

    Examples
    --------
    >>> draws = bp.equate(range(40), range(3, 43), "linear", seed=1)
    >>> bp.report.write_report(analysis(draws), "equating.html").name
    'equating.html'
    """
    (new, base), made, tables = names, draws[0].attrs if draws else {}, side_by_side(draws, prob)
    method, table = next(iter(tables.items()))
    low, centre, high = np.quantile(
        table.index, [0.05, 0.5, 0.95], method="inverted_cdf", weights=table["people"]
    )
    middle = table.loc[low:high]
    findings = [
        f"The median score on {new} is {centre}, and its equivalent on {base} is "
        f"{estimate(table.loc[centre], prob=prob)}.",
        f"From {low} to {high}, where the middle 90% of people score, the standard error of equating is at most "
        f"{number(middle['sd'].max())} points.",
    ]
    for word, clear in (
        ("harder", middle["lower"] > middle.index),
        ("easier", middle["upper"] < middle.index),
    ):
        if clear.all() and np.array_equal(made["score_range"], made["base_range"]):
            findings.append(f"Throughout those scores, {new} is {word} than {base}.")
    note = (
        f"The method is {method}. Equivalents are neither rounded nor cut to the range of {base}. The classical "
        "value is the same formula at the observed frequencies, and SE is the standard error of equating. Sparse "
        f"scores have fewer than {FEW_BEYOND} people at or beyond them, or their equivalents. "
        f"Intervals are of {100 * prob:g}%."
    )
    shown = table.rename(
        columns={"sd": "SE", "median": "equivalent"} | {e: f"equivalent_{e}" for e in ("lower", "upper")}
    )
    blocks: list[Element] = [
        Table(f"The groups who took {new} and {base}", groups_table(draws[0], names), "SDs divide by n."),
        Figure(
            f"What equating adds to each score on {new}",
            partial(plots.equivalents, *draws, prob=prob),
            f"Hatched scores have fewer than {FEW_BEYOND} people at or beyond them, or their equivalents.",
        ),
        Table(f"The equivalent on {base} of each score on {new}", shown, note),
    ]
    attention = _attention(draws, table)
    if len(tables) > 1:
        classical = pd.DataFrame({name: each["classical"] for name, each in tables.items()})
        blocks.append(Table(f"Classical equivalents on {base} by each method", classical))
        if (apart := np.ptp(classical.loc[low:high].to_numpy(), axis=1).max()) > UNLIKE_METHODS:
            attention.append(
                f"From {low} to {high} the methods differ by up to {number(apart)} points. No interval allows "
                "for the choice of method."
            )
    title = f"Equating {new} to {base}"
    methods = [_methods(draws, list(tables), new, base)]
    content = Content(title, findings, attention, [Section(title, blocks)], methods, [KOLEN, RUBIN])
    provenance = {
        "software": software(),
        "data": dict(data or {}),
        "model": {name: each.attrs for name, each in zip(tables, draws, strict=True)},
        "sampler": {"method": "Bayesian bootstrap", "draws": draws[0].sizes["draw"], "seed": made["seed"]},
    }
    return Analysis(content, provenance=provenance)


def groups_table(draws: xr.DataArray, names: Sequence[str]) -> pd.DataFrame:
    """Each group's size, and the moments of its total and anchor."""
    columns = ("n", "clusters", "total_mean", "total_sd", "anchor_mean", "anchor_sd", "correlation")
    found = {name: draws.attrs[name] for name in columns if name in draws.attrs}
    return pd.DataFrame(found, pd.Index(names, name="form"))


def _attention(draws: Sequence[xr.DataArray], table: pd.DataFrame) -> list[str]:
    made = draws[0].attrs
    found = list(dict.fromkeys(note for each in draws for note in each.attrs["notes"].splitlines()))
    if made["effective_units"] < FEW_UNITS:
        found.append("A group has too few people or clusters for the intervals to be trusted.")
    if METHODS[made["method"]].curved and table["sparse"].any():
        rest = table.index[~table["sparse"]]
        where = f"outside the scores {rest[0]} to {rest[-1]}" if len(rest) else "at any score"
        found.append(
            f"Too few people lie {where} for percentile ranks or their intervals to be trusted there."
        )
    if "anchor" in made:
        apart = abs(np.diff(made["anchor_mean"])[0]) / np.sqrt(np.mean(np.square(made["anchor_sd"])))
        if apart > UNLIKE_GROUPS:
            found.append(
                f"The groups are {number(apart)} SDs apart on the anchor. The further apart they are, the more "
                "the result rests on the method's assumptions, which the intervals take as true."
            )
    return found


def _methods(draws: Sequence[xr.DataArray], titles: list[str], new: str, base: str) -> str:
    made = draws[0].attrs
    design = "The groups were taken to be random samples of one population."
    if "anchor" in made:
        design = f"The groups were related through an {made['anchor']} anchor"
        weighted = (
            f", and the group who took {new} had a weight of {made['weight']:g} in the synthetic population"
        )
        design += "." if made["method"].startswith("chained") else f"{weighted}."
    if made["smooth"]:
        design += f" Each distribution was first smoothed by a log-linear model of degree {made['smooth']}"
        design += (
            " in total and anchor, with the products of their first two powers." if "anchor" in made else "."
        )
    compared = f" It was compared with {series(titles[1:])} equating." * (len(titles) > 1)
    units = "clusters" if "clusters" in made else "people, who were taken to be sampled independently"
    return (
        f"Scores on {new} were put on the scale of {base} by {METHODS[made['method']].title} equating (Kolen & "
        f"Brennan, 2004).{compared} {design} Intervals come from {count(draws[0].sizes['draw'], 'draw')} of the "
        f"Bayesian bootstrap (Rubin, 1981) over {units} (seed {made['seed']}). They cover the sampling of people, "
        "and not that of items. No sampling weights were used."
    )
