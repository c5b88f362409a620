"""What a report says about norms and about people's change, for any fit that has them."""

from functools import partial
from typing import Any

import pandas as pd

from bayespsych.bootstrap import RUBIN
from bayespsych.fits.change import VERDICTS
from bayespsych.plots.in_use import change_points, norm_curves
from bayespsych.report.content import Content, Element, Figure, Section, Table, count, number


def content(fit: Any, norms: bool | str | list[str] = False, reliable_change: Any = None) -> Content:
    """`norms` is true or the ``by=`` of ``fit.norms``, and `reliable_change` a table from the method of that name."""
    return of_tables(fit.norms(None if norms is True else norms) if norms else None, reliable_change)


def of_tables(norms: pd.DataFrame | None, change: pd.DataFrame | None) -> Content:
    """`content`, from whichever of the two tables there are."""
    return (Content() if norms is None else _norms(norms)) + (
        Content() if change is None else _change(change)
    )


def _norms(table: pd.DataFrame) -> Content:
    survey = table.attrs.get("survey")
    note = (
        f"The percent of the {'population' if survey else 'sample'} below each score, and half of those at it. "
        "The 95% intervals are the error of the norms, and not that of one person's score. "
    ) + ("They follow the survey's design." if survey else "No sampling weights are used.")
    blocks: list[Element] = [
        Figure("Percentile rank by score", partial(norm_curves, table), "Bands are 95% intervals."),
        Table("Percentile ranks", table, note, dict.fromkeys(table.filter(regex="^percentile|^scale"), 1)),
    ]
    methods = (
        "Percentile ranks are weighted mid-ranks. Each has Jeffreys's interval for as many independent people as "
        "would give the variance that the survey's design does."
        if survey
        else "Percentile ranks are mid-ranks, with intervals from the Bayesian bootstrap (Rubin, 1981)."
    )
    return Content("", [], [], [Section("Norms", blocks, "relations")], [methods], [RUBIN] * (not survey))


def _change(table: pd.DataFrame) -> Content:
    both, percent = table.dropna(subset="change"), f"{100 * table.attrs['prob']:g}%"
    if both.empty:
        return Content(attention=["Nobody has answers from both sittings, so no change is given."])
    people = both["verdict"].value_counts()[VERDICTS[::-1]]
    summary = pd.DataFrame({"people": people, "percent": 100 * people / len(both)})
    scaled = "scale_" * ("scale_change" in table)
    margin = number((both[f"{scaled}upper"] - both[f"{scaled}lower"]).median() / 2, 1 if scaled else 2)
    note = (
        f"A change is clear if its {percent} interval leaves out zero, which for a typical person takes a change "
        f"of {margin}{' scale points' * bool(scaled)}. Had nobody changed, up to "
        f"{100 * (1 - table.attrs['prob']):.3g}% would still seem to."
    )
    if lacking := len(table) - len(both):
        note += f" {count(lacking, 'person', 'people')} lacked a sitting."
    blocks: list[Element] = [
        Table("People whose true score changed", summary, note, 1),
        Figure(
            "Scores before and after", partial(change_points, table), "People on the line kept their score."
        ),
    ]
    finding = (
        f"Of {count(len(both), 'person', 'people')} tested twice, {people['rose']:,} clearly rose and "
        f"{people['fell']:,} clearly fell."
    )
    methods = (
        "Each person's change has the posterior that their answers at both sittings give, with the sittings' "
        "errors taken as independent, and the items as unchanged by practice or time."
    )
    return Content("", [finding], [], [Section("Reliable change", blocks, "consequences")], [methods])
