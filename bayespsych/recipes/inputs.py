"""A recipe's tables, read as each analysis needs them, and split by its ``by`` columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Responses, Sheet, open_table, read_long, read_responses
from bayespsych.data import code_guards as guards
from bayespsych.data.table import matching, several
from bayespsych.errors import DataError, ModelError, listing
from bayespsych.recipes import schema
from bayespsych.recipes.recipe import Recipe, Step

MOST_GROUPS = 10_000

type Tables = Mapping[Any, Sheet]


def open_tables(recipe: Recipe) -> Tables:
    """Each of the recipe's data files, with its cells as written."""
    layout = chosen(recipe.reading, schema.LAYOUT)
    return {key: open_table(path, **layout) for key, path in recipe.files.items()}


def chosen(settings: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """Those of `keys` that are set."""
    return {key: value for key, value in settings.items() if key in keys}


@dataclass(frozen=True)
class Inputs:
    """The data of one report."""

    recipe: Recipe
    tables: Tables

    def responses(self, step: Step, key: Any = "") -> Responses:
        """The responses that a step analyses: ``[data]`` with the step's own roles, items and cut."""
        reading = self.recipe.reading
        options = chosen(reading, schema.READING) | chosen(step.settings, schema.ROLES)
        # An empty name takes a role away.
        options = {name: value for name, value in options.items() if name not in schema.ROLES or value}
        table = self.tables[key]
        if reading.get("long"):
            data = read_long(
                table, options.pop("id", "person"), **chosen(reading, ["item", "score"]), **options
            )
        else:
            if stray := chosen(reading, ["item", "score"]):
                raise ModelError(
                    f"{listing(stray)} in [data] is for a long file. Add long = true, or use items."
                )
            # A column that is a group in another analysis is no item in this one.
            if "items" not in options and (background := self._background(table)) - _roles(table, options):
                taken = background | _present(table, options.get("id", "person")) | {table.row_names}
                filled = [name for name, column in table.columns.items() if len(column.categories)]
                options["items"] = [name for name in filled if name not in taken]
            data = read_responses(table, **options)
        if "items" in step.settings:
            data = data.select(items=step.settings["items"])
        return data.cut(step.settings["cut"]) if "cut" in step.settings else data

    def _background(self, table: Sheet) -> set[str]:
        """The columns that have some role anywhere in the recipe."""
        everywhere = [self.recipe.reading, *(step.settings for step in self.recipe.steps)]
        scores = [step.settings["score"] for step in self.recipe.steps if step.kind == "gap"]
        names = [_roles(table, settings) for settings in everywhere]
        return set().union(*names, *(_present(table, score) for score in scores))


def _roles(table: Sheet, settings: Mapping[str, Any]) -> set[str]:
    return set().union(*(_present(table, settings[role]) for role in schema.ROLES if settings.get(role)))


def _present(table: Sheet, names: Any) -> set[str]:
    """The columns that `names` match. The analysis that needs a missing one will refuse it."""
    found = set()
    for name in several(names):
        try:
            found |= set(matching(name, table.columns, "column"))
        except DataError:
            continue
    return found


def split(tables: Tables, by: tuple[str, ...]) -> dict[tuple[str, ...], Tables]:
    """Each combination of the `by` columns' values with its rows of every table, in order of appearance."""
    rows = {key: _rows(table, by) for key, table in tables.items()}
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
