"""The keys and options of multiple-choice items."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import cells
from bayespsych.data.code_guards import AnswerColumns, given
from bayespsych.data.coding import Coding
from bayespsych.data.declarations import by_column, from_table, in_order
from bayespsych.data.sheet import Sheet
from bayespsych.data.strays import ENOUGH
from bayespsych.data.table import is_table, open_table, several
from bayespsych.errors import DataError, listing

BETWEEN_OPTIONS = r"(?i)\s+or\s+|\s*[,;/]\s*"


def key_row(declared: Any, table: Sheet, id: str | None, items: list[str]) -> tuple[Any, Sheet]:
    """Where `declared` is the ID of a row, that row as the key and the table without it."""
    name = id or next(iter(table.columns))
    if not isinstance(declared, str) or name in items:
        return declared, table
    column = table.columns[name]
    rows = np.append(cells.among(column.categories, [cells.token(declared)]), False)[column.codes]
    if not rows.any():
        return declared, table
    if rows.sum() > 1 or rows.all():
        raise DataError(
            f"key={declared!r} must name one row of {table.name}, with the people's rows beside it."
        )
    entries = _row(table, items, int(rows.argmax()))
    numbers = [item for item, entry in entries.items() if not np.isnan(cells.number(entry))]
    if 0 < len(numbers) < len(entries):
        raise DataError(
            f"Among its letters, the row {declared!r} has numbers for {listing(numbers)}, which may be keys or "
            "full marks. Empty those cells if the items are already scored, or give key= a mapping by item."
        )
    note = f"Row {table.rows[rows.argmax()]} is the key, and no person."
    return {item: _options(entry) for item, entry in entries.items()}, table.keeping(~rows, note)


def answer_key(declared: Any, items: list[str], columns: Collection[str]) -> dict[str, tuple[str, ...]]:
    """By item, the right options."""
    spelt_out = isinstance(declared, str) and re.fullmatch(r"[^\W_]+([\s,;]+[^\W_]+)*", declared)
    if spelt_out and not os.path.exists(declared):
        words = re.split(r"[\s,;]+", declared)
        declared = words if len(words) == len(items) > 1 else list("".join(words))
    if is_table(declared):
        entries = _entries(open_table(declared), items, columns)
        declared = {item: _options(entry) for item, entry in entries.items()}
    elif declared is not None and not isinstance(declared, Mapping | pd.Series):
        declared = in_order(declared, items, "key")
    rules = by_column(declared, items, columns, "key")
    key = {item: [cells.token(c) for c in several(rules.get(item)) if not pd.isna(c)] for item in items}
    return {item: tuple(dict.fromkeys(right)) for item, right in key.items() if any(right)}


def _row(table: Sheet, names: Collection[str], row: int) -> dict[str, str]:
    columns = {name: table.columns[name] for name in names}
    return {name: cells.written(c[row]) for name, c in columns.items() if c.codes[row] >= 0}


def _entries(table: Sheet, items: list[str], columns: Collection[str]) -> dict[str, str]:
    """A key kept as one row under the items' names, or as a column beside their names or numbers."""
    spellings = {item.casefold(): item for item in items}
    across = [name for name in table.columns if name.casefold() in spellings]
    if len(table.rows) == 1 and across:
        return {spellings[name.casefold()]: entry for name, entry in _row(table, across, 0).items()}
    names = [name for name in table.columns if name != table.row_names]
    if len(names) != 2 or across:
        return from_table(table, columns, "key", "key", "answer", "correct")
    listed, right = names[::-1] if names[1].lower() == "item" else names
    frame = pd.DataFrame({"item": table.text(listed), "key": table.text(right)})
    numbered = {re.sub(r"^\D*0*(?=\d)", "", item): item for item in items}
    if len(numbered) == len(items) and not frame["item"].isin(list(columns)).any():
        frame["item"] = frame["item"].replace(numbered)
    return from_table(frame, columns, "key", "key")


def _options(entry: str) -> list[str]:
    """B|C, or for single letters also "B or C", B/C and B,C."""
    parts = re.split(BETWEEN_OPTIONS, entry)
    letters = all(len(part) == 1 and part.isalpha() for part in parts)
    return parts if letters and cells.token(entry) not in cells.NO_VALUE else entry.split("|")


def with_options(coding: Coding, answers: AnswerColumns, trusted: Collection[str]) -> Coding:
    """Add each keyed item's options: those declared, or else those chosen that are of the key's kind."""
    keys = {answer for key in coding.key.values() for answer in key}
    letters = sorted(key for key in keys if len(key) == 1 and key.isalpha())
    options, unchosen = {}, []
    for item, key in coding.key.items():
        tally = given(item, answers[item], coding)
        chosen = {*map(cells.token, tally.index)}
        unchosen += [item] if tally.sum() >= ENOUGH and not chosen & set(key) else []
        if item in coding.categories:
            options[item] = tuple(coding.categories[item])
            if not set(key) <= set(options[item]):
                raise DataError(f"The key of {item!r}, {listing(key)}, is not among its categories=.")
            continue
        if item not in trusted and all(answer in letters for answer in key):
            # X or O among A to E marks an omission.
            last = max(ord(letters[-1]) + 2, ord("F"))
            pairs = {"T", "F"} if keys & {"T", "F"} else {"Y", "N"} if keys & {"Y", "N"} else set()
            chosen = {c for c in chosen if c in pairs or (len(c) == 1 and c.isalpha() and ord(c) <= last)}
        elif item not in trusted and not np.isnan([*map(cells.number, key)]).any():
            chosen = {answer for answer in chosen if not np.isnan(cells.number(answer))}
        options[item] = tuple(sorted(chosen | set(key), key=lambda c: (np.nan_to_num(cells.number(c)), c)))
    if 2 * len(set(unchosen) - set(trusted)) > len(coding.key):
        raise DataError(
            f"Nobody chose the key of {listing(unchosen)}. If the answers are already scored, leave out "
            "key=. If the key is right, give trust=True."
        )
    offered = {option for each in options.values() for option in each}
    for item in answers if offered else ():
        if item not in coding.key and item not in coding.categories and item not in trusted:
            chosen = {*map(cells.token, given(item, answers[item], coding).index[:20])}
            if len(chosen) > 2 and chosen <= offered and "0" not in chosen:
                raise DataError(
                    f"Item {item!r} has the answers of the keyed items, but no key. Add it to key=, leave it "
                    f"out with items=, or give trust=[{item!r}] if its answers are scores."
                )
    categories = {item: rule for item, rule in coding.categories.items() if item not in coding.key}
    return replace(coding, options=options, categories=categories)
