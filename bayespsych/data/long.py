"""Turning a row for each response into a row for each person."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import cells
from bayespsych.data.limits import require_shape
from bayespsych.data.sheet import Sheet
from bayespsych.data.table import matching
from bayespsych.errors import DataError, listing


def widened(
    table: Sheet, person: str, item: str, score: str, background: list[str], items: Any, *, blanks_count: bool
) -> Sheet:
    """The wide table, with people and items in the order of their first rows.

    Where blanks count as wrong, a pair with no row is marked "NA", so that it stays missing.
    """
    if len({person, item, score, *background}) < 3 + len(set(background)):
        raise DataError("person=, item=, score= and the other roles must each name a different column.")
    for name in (person, item):
        if (blank := table.column(name).codes < 0).any():
            raise DataError(
                f"Column {name!r} is blank in row {table.rows[blank.argmax()]}. Fill it in or remove the row."
            )
    who, people = pd.factorize(table.columns[person].codes)
    which, found = pd.factorize(table.columns[item].codes)
    names = [cells.written(name) for name in table.columns[item].categories[found]]
    wanted = set(names if items is None else matching(items, names, "item in items="))
    require_shape(len(people), len(wanted), table.name)
    if clash := wanted & {person, *background}:
        raise DataError(f"{listing(sorted(clash))} names both an item and a column. Rename one.")
    ids = table.columns[person].categories[people]
    columns = {person: pd.Categorical.from_codes(np.arange(len(ids)), ids)}
    for name in background:
        column = table.column(name)
        codes = np.full(len(people), -1, column.codes.dtype)
        np.maximum.at(codes, who, column.codes)
        if (differs := (column.codes >= 0) & (column.codes != codes[who])).any():
            raise DataError(
                f"Person {cells.written(ids[who[differs.argmax()]])!r} has more than one {name!r}; see row "
                f"{table.rows[differs.argmax()]}. If IDs start again in each {name!r}, make them distinct."
            )
        columns[name] = pd.Categorical.from_codes(codes, dtype=column.dtype)

    answers = table.column(score)
    order = np.argsort(which.astype(np.min_scalar_type(len(names))), kind="stable")
    nobody = pd.Categorical.from_codes(np.full(len(people), -1, np.int8), pd.Index([], dtype=float))
    for name, rows in zip(names, np.split(order, np.cumsum(np.bincount(which))[:-1]), strict=True):
        if name not in wanted:
            columns.setdefault(name, nobody)
            continue
        if (again := pd.Index(who[rows]).duplicated()).any():
            twice = who[rows][again.argmax()]
            raise DataError(
                f"Person {cells.written(ids[twice])!r} has item {name!r} in rows "
                f"{listing(table.rows[rows[who[rows] == twice]], 4)} of {table.name}. Keep one, since "
                "they are never averaged; for several raters or occasions, use fit_gstudy."
            )
        used, position = np.unique(answers.codes[rows], return_inverse=True)
        values = answers.categories[used[used >= 0]]
        codes = np.full(len(people), -1, np.min_scalar_type(-len(used) - 2))
        if blanks_count and len(rows) < len(people):
            values = pd.Index([*map(cells.written, values), "NA"], dtype="str")
            codes[:] = len(values) - 1
        codes[who[rows]] = position - (used[0] < 0)
        columns[name] = cells.relabelled(codes, values)
    shared: dict[str, Any] = {
        about: {**getattr(table, about), **dict.fromkeys(wanted, getattr(table, about)[score])}
        for about in ("value_labels", "missing", "meanings")
        if score in getattr(table, about)
    }
    rows = pd.RangeIndex(len(people))
    return replace(table, columns=columns, rows=rows, labels={}, row_names=None, **shared)
