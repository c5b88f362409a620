"""Turning what the user declares, as values, mappings or files, into a `Coding`."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import cells
from bayespsych.data.code_guards import AnswerColumns, given
from bayespsych.data.coding import Coding
from bayespsych.data.limits import require_within
from bayespsych.data.ranges import shared_range
from bayespsych.data.sheet import Sheet
from bayespsych.data.strays import stray_codes
from bayespsych.data.table import is_table, matching, open_table, several
from bayespsych.errors import DataError, listing, warn


def by_column(declared: Any, items: Collection[str], columns: Collection[str], what: str) -> dict[str, Any]:
    """One declaration for every item, or a mapping from names and patterns, as a mapping by column."""
    if not isinstance(declared, Mapping | pd.Series):
        return dict.fromkeys(items, declared) if several(declared) else {}
    rules: dict[str, Any] = {}
    chosen = set(items)
    # Full names go last, so that they win over patterns.
    for wanted, rule in sorted(declared.items(), key=lambda entry: entry[0] in columns):
        names = [wanted] if wanted in columns else matching(wanted, columns, f"column in {what}=")
        # A pattern that fits some items is not meant for the IDs and groups that it also fits.
        rules |= dict.fromkeys(chosen.intersection(names) or names, rule)
    return rules


def codes(declared: Any, items: Collection[str], table: Sheet, what: str) -> dict[str, tuple[str, ...]]:
    """By column, the declared codes, which may be given by their value labels."""
    rules = by_column(declared, items, table.columns, what)
    return {
        name: table.codes(name, ["" if pd.isna(c) else c for c in several(rule)])
        for name, rule in rules.items()
    }


def unmatched(declared: Any, table: Sheet, columns: Collection[str], what: str) -> list[str]:
    """A sentence on the declared codes that are in no cell and are no label."""
    rules = dict(declared).values() if isinstance(declared, Mapping | pd.Series) else [declared]
    left = {cells.token(c): c for rule in rules for c in several(rule) if not pd.isna(c) and c != ""}
    for name in columns:
        if not left:
            break
        values, labels = table.columns[name].categories, table.meanings.get(name, {}).values()
        found = {*labels, *map(cells.token, values[cells.among(values, left)])}
        left = {code: written for code, written in left.items() if code not in found}
    if not left:
        return []
    sentence = f"{what}= lists {listing(left.values())}, which matches no cell or value label."
    # In a labelled file a misspelt label leaves its code among the scores.
    if table.meanings and np.isnan([*map(cells.number, left.keys() - cells.NO_VALUE)]).any():
        warn(sentence)
    return [sentence]


def _side_table(source: Any, what: str, *headings: str) -> pd.DataFrame:
    """The ``item`` column of a small table, and the first of `headings` that it has."""
    table = open_table(source)
    names = {name.lower(): name for name in table.columns}
    heading = next((names[heading] for heading in headings if heading in names), None)
    if "item" not in names or heading is None:
        raise DataError(
            f"The table for {what}= needs the columns 'item' and {headings[0]!r}, but {table.name} has "
            f"{listing(table.columns)}."
        )
    frame = pd.DataFrame({"item": table.text(names["item"]), "entry": table.text(heading)})
    if "value" in names:
        frame["value"] = table.numbers(names["value"])
    frame = frame.dropna(subset=["item", "entry"])
    if what != "categories" and frame["item"].duplicated().any():
        raise DataError(f"{table.name} lists {listing(frame['item'][frame['item'].duplicated()])} twice.")
    return frame


def from_table(source: Any, columns: Collection[str], what: str, *headings: str) -> dict[str, str]:
    """A table's entry for each item. It may cover a larger test than these data do."""
    entries = _side_table(source, what, *headings).set_index("item")["entry"]
    spellings = {name.casefold(): name for name in columns}
    entries = entries.rename(lambda item: item if item in columns else spellings.get(item.casefold(), item))
    if not entries.index.isin(list(columns)).any():
        raise DataError(f"The table for {what}= names {listing(entries.index, 5)}, and none is in the data.")
    return {item: entry for item, entry in entries.items() if item in columns}


def item_labels(declared: Any, items: list[str], table: Sheet) -> dict[str, str]:
    if is_table(declared):
        declared = from_table(declared, table.columns, "labels", "label", "stem", "text")
    elif declared is not None and not isinstance(declared, Mapping | pd.Series):
        declared = in_order(declared, items, "labels")
    labels = {**table.labels, **by_column(declared, items, table.columns, "labels")}
    return {item: str(labels[item]) for item in items if item in labels}


def in_order(entries: Any, items: list[str], what: str) -> dict[str, Any]:
    if len(several(entries)) != len(items):
        raise DataError(
            f"{what}= has {len(several(entries))} entries for {len(items)} items. Give a mapping by item."
        )
    return dict(zip(items, several(entries), strict=True))


def category_lists(
    declared: Any, items: list[str], table: Sheet, answers: AnswerColumns, coding: Coding
) -> dict[str, dict[str, float]]:
    """By item, the value of each category as the user wrote it. Text in a list counts from 1."""
    if is_table(declared):
        rows = _side_table(declared, "categories", "category", "answer", "label")
        declared = {
            item: dict(zip(part["entry"], part["value"], strict=True))
            if "value" in part
            else list(part["entry"])
            for item, part in rows.groupby("item", sort=False)
        }
    by_item = isinstance(declared, Mapping) and any(len(several(rule)) > 1 for rule in declared.values())
    if by_item:
        rules = by_column(declared, items, table.columns, "categories")
    else:
        rules = dict.fromkeys(items, declared) if several(declared) else {}
    lists = {}
    for item in (item for item in items if item in rules):
        texts = [cells.written(text) for text in several(rules[item])]
        values = [cells.number(cells.token(text)) for text in texts]
        if isinstance(rules[item], Mapping):
            values = [cells.number(cells.token(value)) for value in rules[item].values()]
        elif np.isnan(values).any() or (np.array(values) % 1).any() or values != sorted(values):
            values = [float(position) for position in range(1, len(texts) + 1)]
        require_within("categories", len(texts), f"categories= for {item!r}")
        if len({*map(cells.token, texts)}) < max(len(texts), 2) or np.isnan(values).any():
            raise DataError(
                f"categories= for {item!r} must be two or more different answers in order, or a mapping of "
                f"each answer to a number, not {listing(texts)}."
            )
        worded = np.isnan([cells.number(cells.token(text)) for text in texts]).all()
        # A list of words for the whole file says nothing about the items that are already numbers.
        values_given = given(item, answers[item], coding).index
        numeric = len(values_given) and not np.isnan(cells.numbers_in(values_given)).any()
        if by_item or not worded or not numeric or cells.among(values_given, map(cells.token, texts)).any():
            lists[item] = dict(zip(texts, values, strict=True))
    return lists


def with_reversals(
    declared: Any, coding: Coding, answers: AnswerColumns, table: Sheet
) -> tuple[Coding, list[str]]:
    """Add the range on which each item is reversed, with sentences that say where the ranges came from."""
    if is_table(declared) and (
        not isinstance(declared, str) or (declared not in table.columns and os.path.isfile(declared))
    ):
        flags = from_table(declared, table.columns, "reverse", "reversed", "reverse")
        if unknown := {flag for flag in flags.values() if cells.token(flag) not in ("0", "1")}:
            raise DataError(f"The column 'reversed' takes 1 or 0, not {listing(sorted(unknown))}.")
        declared = [item for item, flag in flags.items() if cells.token(flag) == "1"]
    if not isinstance(declared, Mapping):
        declared = dict.fromkeys(several(declared))
    rules = by_column(declared, answers, table.columns, "reverse")
    wanted = {item: rules[item] for item in answers if item in rules}
    if keyed := [item for item in wanted if item in coding.key]:
        raise DataError(f"{listing(keyed)} cannot be in both key= and reverse=.")
    observed = {}
    for item in answers if wanted else ():
        values = coding.values(item, given(item, answers[item], coding).index)
        if len(values) and item not in coding.key:
            observed[item] = (float(values.min()), float(values.max()))
    reverse = {}
    sources: dict[str, list[str]] = {}
    for item, stated in wanted.items():
        low, high = observed.get(item, (np.inf, -np.inf))
        labelled = _labelled_scale(item, coding, table)
        if stated is not None:
            ends, source = [cells.number(cells.token(end)) for end in several(stated)], "as declared"
            if len(ends) != 2 or not ends[0] < ends[1] or low < ends[0] or high > ends[1]:
                raise DataError(
                    f"reverse= gives {item!r} the range {stated}, but needs (lowest, highest) around its "
                    f"answers, which run from {low:g} to {high:g}."
                )
        elif item in coding.categories:
            ends, source = list(coding.categories[item].values()), "as declared"
        elif len(labelled) > 1 and labelled[0] <= low and high <= labelled[-1]:
            ends, source = labelled, "from the file's value labels"
            alike = [
                span
                for other, span in observed.items()
                if table.value_labels.get(other) == table.value_labels[item]
            ]
            chosen = [end for span in alike for end in span]
            # An end that nobody chose on any such item may be "Not asked" as easily as "Never".
            for end in {ends[0], ends[-1]} - set(chosen) if item in observed else ():
                raise DataError(
                    f"Nobody chose {end:g} ({table.value_labels[item][end]!r}), so it may not be an end of the "
                    f"scale of {item!r}. List it in missing= if it is no answer, or else give "
                    f"reverse={{{item!r}: ({ends[0]:g}, {ends[-1]:g})}}."
                )
        elif item in observed:
            ends = list(shared_range(observed[item], Counter(observed.values())))
            source = "the range observed on like items"
        else:
            continue
        reverse[item] = (min(ends), max(ends))
        sources.setdefault(f"{min(ends):g} to {max(ends):g}, {source}", []).append(item)
    notes = [f"The range for reversing {listing(items)} is {source}." for source, items in sources.items()]
    return replace(coding, reverse=reverse), notes


def _labelled_scale(item: str, coding: Coding, table: Sheet) -> list[float]:
    """An item's labelled values, without its codes."""
    coded = {*coding.missing.get(item, ()), *coding.wrong.get(item, ())}
    values = sorted(value for value in table.value_labels.get(item, ()) if cells.written(value) not in coded)
    # A label stands for many answers, so any gap beside a run of labels counts.
    strays = stray_codes(np.array(values), np.full(len(values), 100)) if values else []
    return [value for value in values if value not in strays]
