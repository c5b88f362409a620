"""Reading a survey's columns, and refusing those that would give a wrong figure or a wrong variance."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import cells
from bayespsych.data.code_guards import require_labels
from bayespsych.data.grouping import ordered_labels
from bayespsych.data.replication import GivenReplicates, Replication, StratifiedUnits
from bayespsych.data.sheet import Sheet
from bayespsych.data.strays import stray_codes
from bayespsych.data.survey import Survey, declared
from bayespsych.data.weights import SurveyWeights, positions_by
from bayespsych.errors import DataError, listing, warn

SIMPLE = "equal weights, with people as the sampling units"


def weights_of(
    survey: Any, table: Sheet, trusted: Collection[str] = ()
) -> tuple[SurveyWeights | None, list[str]]:
    """`read_weights` for whatever was given as ``survey=``, which may be that of data whose IDs index the table."""
    if isinstance(survey, SurveyWeights):
        own = survey.select(survey.positions(table.rows))
        return replace(own, weight=own.weight.reset_index(drop=True)), []
    return read_weights(design, table, trusted) if (design := declared(survey, table)) else (None, [])


def read_weights(
    survey: Survey, table: Sheet, trusted: Collection[str] = ()
) -> tuple[SurveyWeights, list[str]]:
    """The weights and replicates of a table's rows, with notes on them."""
    weight = (
        np.ones(len(table.rows)) if survey.weight is None else _full_weights(table, survey.weight, trusted)
    )
    within = survey.samples_in(table)
    sample, names = _levels(table, within)
    members, notes = positions_by(sample), list[str]()
    parts: Sequence[Replication]
    if replicates := survey.replicates_in(table):
        parts = _given(survey, table, replicates, weight, members)
        scale = f"a factor of {survey.factor:g}" if survey.factor else f"Fay's coefficient {survey.fay:g}"
        about = f"{len(replicates)} replicate weights and {scale}"
    elif survey.jk_zone and survey.jk_rep:
        parts = _zones(survey, table, members, notes)
        kind = "full" if survey.full_jackknife else "half"
        about = f"a {kind} jackknife over {sum(len(part.step) for part in parts) // 2:,} zones"
    else:
        parts = _strata(survey, table, members, notes)
        units, strata = (
            sum(len(set(x)) for x in each) for each in zip(*((p.unit, p.stratum) for p in parts), strict=True)
        )
        about = f"{units:,} sampling units ({survey.psu!r})" if survey.psu else "people as the sampling units"
        about += f" in {strata:,} strata" * bool(survey.strata)
    about = f"{f'the weight {table.spelling(survey.weight)!r}' if survey.weight else 'equal weights'}, with {about}"
    about += f", in {len(names):,} separate samples by {listing(within)}" * (len(names) > 1)
    if zero := int((weight == 0).sum()):
        notes.append(f"{zero:,} people have a weight of zero, and count in no population figure.")
    # Different samples then get different random numbers, even when they are read apart under one seed.
    keys = [len(names) * zlib.crc32(weight[rows]) + k for k, rows in enumerate(members)]
    return SurveyWeights(
        pd.Series(weight, name="weight"), sample, dict(zip(keys, parts, strict=True)), about
    ), notes


def require_whole_strata(survey: Any, table: Sheet, by: Sequence[str]) -> None:
    """Refuse to divide a table where a part would lose sampling units of its strata, and with them its variance.

    Zones and replicates need no rows but a part's own.
    """
    if not (survey and (design := declared(survey, table)) and design.strata):
        return
    stratum = [*design.samples_in(table), design.strata]
    rows = pd.DataFrame({"stratum": _levels(table, stratum)[0], "part": _levels(table, by)[0]})
    rows["unit"] = _levels(table, [design.psu])[0] if design.psu else rows.index
    whole, part = (rows.groupby(key)["unit"].transform("nunique") for key in ("stratum", ["stratum", "part"]))
    if (part < whole).any():
        raise DataError(
            f"by = {list(by)} divides the strata of {design.strata!r}, and a subgroup's standard errors need the "
            "whole design. Give it as by in [survey] or as group in [data]; or, if its values were sampled apart, "
            "also as within in [data]."
        )


def _weights(table: Sheet, name: str) -> np.ndarray:
    values = table.numbers(name)
    if not values.min() >= 0:
        bad, what = (np.isnan(values), "missing") if np.isnan(values).any() else (values < 0, "negative")
        raise DataError(
            f"The weight {name!r} is {what} in {bad.sum():,} row(s) of {table.name}, first in row "
            f"{table.rows[bad.argmax()]}. Mend it, or give people who are not in the sample a weight of 0."
        )
    return values


def _full_weights(table: Sheet, name: str, trusted: Collection[str]) -> np.ndarray:
    weight = _weights(table, name := table.spelling(name))
    if not weight.any():
        raise DataError(f"The weight {name!r} is 0 for everyone. Name the full-sample weight in weight=.")
    if name not in trusted and (codes := stray_codes(*np.unique(weight, return_counts=True), clearly=True)):
        raise DataError(
            f"The weight {name!r} is {cells.written(codes[0])} in row {table.rows[(weight == codes[0]).argmax()]}, "
            f"which looks like a code for no weight. Mend it, or give trust=[{name!r}] if it is real."
        )
    return weight


def _levels(table: Sheet, names: Sequence[str | None]) -> tuple[np.ndarray, list[str]]:
    """Each row's combination of some columns' values, and the combinations in sorted order."""
    codes, labels = np.zeros(len(table.rows), int), [""]
    for name in filter(None, names):
        text = table.text(name, cells.NO_VALUE)
        if (blank := text.isna()).any():
            raise DataError(
                f"The survey's column {name!r} is missing in {blank.sum():,} row(s) of {table.name}, first in row "
                f"{table.rows[blank.argmax()]}. Fill it in, or remove those rows."
            )
        require_labels(name, text, table.rows, trustable=False)
        own = ordered_labels(text)
        codes, found = pd.factorize(codes * len(own) + pd.Categorical(text, own).codes, sort=True)
        labels = [f"{labels[k // len(own)]} {own[k % len(own)]}".strip() for k in found]
    return codes, labels


def _given(
    survey: Survey, table: Sheet, names: list[str], weight: np.ndarray, members: list[np.ndarray]
) -> list[GivenReplicates]:
    if len(names) < 2:
        raise DataError(f"replicates= must name several columns, such as 'rep*'; it names {listing(names)}.")
    factor = survey.factor or 1 / (len(names) * (1 - (survey.fay or 0)) ** 2)
    shifts, unweighted = [np.empty((len(names), len(rows))) for rows in members], np.flatnonzero(weight == 0)
    for k, name in enumerate(names):
        values = _weights(table, name)
        if not 0.2 < (ratio := values.sum() / weight.sum()) < 5 or values[unweighted].any():
            found = (
                "is not 0 where that is" if values[unweighted].any() else f"sums to {ratio:.2g} times as much"
            )
            raise DataError(
                f"{name!r} does not look like a replicate of the weight {survey.weight!r}: it {found}. Check "
                "replicates=. If the columns are multipliers, multiply each by the weight."
            )
        shift = (values - weight) / weight.clip(np.finfo(float).tiny)
        for own, rows in zip(shifts, members, strict=True):
            own[k] = shift[rows]
    parts = [GivenReplicates(np.ascontiguousarray(shifts.pop(0).T), factor) for _ in members]
    # In any design, a person's own variance over the replicates is about their weight squared.
    spread = np.concatenate([(part.shifts[:: len(weight) // 5000 + 1] ** 2).sum(axis=1) for part in parts])
    if not spread.any():
        raise DataError(f"The replicates {listing(names, 3)} all equal the weight, so they give no variance.")
    if not 0.55 < (usual := factor * np.median(spread[spread > 0])) < 1.8:
        warn(
            f"These replicate weights suggest factor={factor / usual:.3g}, and the survey as given has {factor:.3g}, "
            f"which makes standard errors {usual**0.5:.2g} times as large. Check fay= or factor=."
        )
    return parts


def _zones(
    survey: Survey, table: Sheet, members: list[np.ndarray], notes: list[str]
) -> list[StratifiedUnits]:
    zone, half = _levels(table, [survey.jk_zone])[0], table.numbers(str(survey.jk_rep))
    if (odd := ~np.isin(half, (0, 1))).any():
        raise DataError(
            f"jk_rep= must be 0 or 1, and {survey.jk_rep!r} is {cells.written(half[odd][0])} "
            f"in row {table.rows[odd.argmax()]}. Recode it, or give the two columns as strata= and psu=."
        )
    if not np.ptp(half):
        raise DataError(
            f"{survey.jk_rep!r} is {half[0]:g} for everyone, so no zone has two halves. Check jk_rep=."
        )
    parts = [
        StratifiedUnits.zones(
            pd.factorize(zone[rows], sort=True)[0], half[rows].astype(int), full=survey.full_jackknife
        )
        for rows in members
    ]
    if lone := sum(len(part.step) - len(np.unique(part.unit)) for part in parts):
        notes.append(
            f"{lone:,} jackknife zone(s) have people in one half only, and are replicated like the rest."
        )
    return parts


def _strata(
    survey: Survey, table: Sheet, members: list[np.ndarray], notes: list[str]
) -> list[StratifiedUnits]:
    within = survey.samples_in(table)
    stratum, names = _levels(table, [*within, survey.strata])
    # A label that recurs in another stratum is another unit.
    unit = _levels(table, [*within, survey.strata, survey.psu])[0] if survey.psu else np.arange(len(stratum))
    parts, lonely = [], []
    for rows in members:
        _, first, own = np.unique(unit[rows], return_index=True, return_inverse=True)
        found, place, sizes = np.unique(stratum[rows][first], return_inverse=True, return_counts=True)
        if len(first) < 2:
            where = f"The sample {names[found[0]]!r}" if within else "The survey"
            raise DataError(f"{where} has one sampling unit, so it has no variance. Check psu= and within=.")
        lonely += [names[k] for k in found[sizes == 1]]
        parts.append(
            StratifiedUnits.linearised(own, _merged(sizes)[place] if survey.lonely == "merge" else place)
        )
    if lonely and (survey.lonely == "refuse" or not all(part.step.any() for part in parts)):
        raise DataError(
            f"Stratum {listing(lonely, 6)} of {survey.strata!r} has one sampling unit, which shows no variance. "
            "Give lonely='merge' to join it to the next stratum, or lonely='certain' if its unit was sure to be "
            "drawn and other strata have more."
        )
    if lonely:
        fate = "joined a neighbouring stratum" if survey.lonely == "merge" else "adds no variance"
        notes.append(f"Stratum {listing(lonely, 6)} has one sampling unit, and {fate}.")
    return parts


def _merged(sizes: np.ndarray) -> np.ndarray:
    """New numbers for strata, each closed once it has two units. A last one with fewer joins the one before."""
    numbers, number, held = np.empty(len(sizes), int), 0, 0
    for k, size in enumerate(sizes):
        numbers[k], held = number, held + size
        if held > 1:
            number, held = number + 1, 0
    return numbers.clip(max=number - 1)
