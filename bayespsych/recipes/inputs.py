"""A recipe's tables, read as each analysis needs them, and split by its ``by`` columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Responses, Sheet, open_table
from bayespsych.data import code_guards as guards
from bayespsych.data.survey import declared
from bayespsych.data.table import several
from bayespsych.errors import DataError, listing
from bayespsych.procedures.job import Job, present
from bayespsych.procedures.options import marked
from bayespsych.procedures.reading import Reading, is_saved_fit
from bayespsych.recipes.recipe import Recipe, Step

MOST_GROUPS = 10_000

type Tables = Mapping[Any, Sheet]


def open_tables(recipe: Recipe) -> Mapping[Any, Any]:
    """Each of the recipe's data files, with its cells as written. A saved fit stays a path."""
    return {
        key: path if is_saved_fit(path) else recipe.reading.open(path) for key, path in recipe.files.items()
    }


@dataclass(frozen=True)
class SharedJob(Job):
    """One of several analyses of a file, all of whose items ``[data]`` describes."""

    settings: Recipe

    @classmethod
    def of(cls, recipe: Recipe, step: Step, tables: Tables, progress: bool = False) -> "SharedJob":
        forms = {key[1]: table for key, table in tables.items() if key and key[0] == step.stem}
        # An empty name takes a role away, and a form is its own group.
        own: dict[str, Any] = ({"group": ""} if forms else {}) | step.reading
        own |= {role: own[role] or None for role in marked(Reading, "role") if role in own}
        # A `by` column is gone from its reports' tables.
        if recipe.reading.within:
            split_by = {name.casefold() for name in recipe.by}
            own["within"] = [
                name for name in several(recipe.reading.within) if name.casefold() not in split_by
            ]
        return cls(recipe, replace(recipe.reading, **own), forms or {"": tables[""]}, progress, step.stem)

    def responses(self, form: str = "", needed: list[str] | None = None) -> Responses:
        recipe, reading, table = self.settings, self.reading_of(form), open_table(self.sources[form])
        items = recipe.reading.items
        # A column that is a group in another analysis is no item in this one.
        others = [replace(recipe.reading, **step.reading) for step in recipe.steps]
        background = _roles(table, recipe.reading, *others, *(step.procedure for step in recipe.steps))
        if items is None and not reading.long and background - _roles(table, reading):
            taken = background | present(reading.id or "person", table.columns) | {table.row_names}
            taken |= set(design.columns_in(table) if (design := declared(reading.design, table)) else ())
            items = [
                name for name, cells in table.columns.items() if len(cells.categories) and name not in taken
            ]
        data = replace(reading, cut=None).read(table, items=items)
        data = data if reading.items is recipe.reading.items else data.select(items=reading.items)
        return data if reading.cut is None else data.cut(reading.cut)


def _roles(table: Sheet, *options: Any) -> set[str]:
    """The columns that have some role in any of these options."""
    names = [getattr(each, role) for each in options for role in marked(each, "role")]
    return set().union(*(present(name, table.columns) for name in names if name))


def split(tables: Tables, by: tuple[str, ...]) -> dict[tuple[str, ...], Tables]:
    """Each combination of the `by` columns' values with its rows of every table, in order of appearance."""
    rows = {key: _rows(open_table(table), by) for key, table in tables.items()}
    groups = list(dict.fromkeys(group for found in rows.values() for group in found))
    if len(groups) > MOST_GROUPS:
        raise DataError(f"by = {list(by)} makes {len(groups):,} groups, and the limit is {MOST_GROUPS:,}.")
    for key, found in rows.items():
        if absent := [", ".join(group) for group in groups if group not in found]:
            raise DataError(f"{tables[key].name} has no rows for {listing(absent)}, which another file has.")
    return {
        group: {key: _part(table, by, group, rows[key][group]) for key, table in tables.items()}
        for group in groups
    }


def _rows(table: Sheet, by: tuple[str, ...]) -> dict[tuple[str, ...], np.ndarray]:
    labels = pd.DataFrame({name: table.text(name) for name in by})
    if (blank := labels.isna().any(axis=1)).any():
        raise DataError(
            f"Row {table.rows[blank.argmax()]} of {table.name} has no {listing(by)}, so it belongs to no "
            "report. Fill it in or remove the row."
        )
    for name, column in labels.items():
        guards.require_labels(str(name), column, table.rows, trustable=False)
    return {group: part.index.to_numpy() for group, part in labels.groupby(list(by), sort=False)}


def _part(table: Sheet, by: tuple[str, ...], group: tuple[str, ...], rows: np.ndarray) -> Sheet:
    constant = {table.spelling(name) for name in by}
    which = " and ".join(f"{name} is {value!r}" for name, value in zip(by, group, strict=True))
    part = table.keeping(rows, f"Only the {len(rows):,} row(s) where {which} were used.")
    return replace(part, columns={name: c for name, c in part.columns.items() if name not in constant})
