"""The columns that are not items: IDs, groups, clusters, covariates and background."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayespsych.data import cells
from bayespsych.data import code_guards as guards
from bayespsych.data.responses import Responses
from bayespsych.data.sheet import Sheet
from bayespsych.errors import DataError, listing


def people(table: Sheet, id: str | None, trusted: Collection[str], *, labelled: bool) -> pd.Index:
    if id is None:
        # A DataFrame's own labels, so that results join back onto it.
        own = labelled and table.rows.is_unique
        if labelled and not own and table.rows.dtype.kind not in "iu":
            twice = listing(table.rows[table.rows.duplicated()], 4)
            raise DataError(
                f"The index has {twice} more than once. Keep one, or name a column of IDs in id=."
            )
        ids = table.rows if own else pd.RangeIndex(1, len(table.rows) + 1)
        return ids.astype("str") if ids.dtype.kind in "iu" else ids.map(cells.written)
    ids = table.text(id)
    if ids.isna().any():
        raise DataError(
            f"Column {id!r} has no ID in {ids.isna().sum():,} row(s), first in row "
            f"{table.rows[ids.isna().argmax()]}. Fill them in or remove those rows, or name another column "
            "in id=."
        )
    if len(table.columns[id].categories) < len(ids):
        twice = ids[ids.duplicated()].iloc[0]
        rows = table.rows[(ids == twice).to_numpy()]
        raise DataError(
            f"Person {twice!r} is in rows {listing(rows, 4)} of {table.name}. "
            "Keep one, or name a column of distinct IDs in id=. If each row is one response, use read_long."
        )
    if id not in trusted:
        guards.require_labels(id, ids, table.rows)
        for position in (0, len(ids) - 1):
            if cells.token(ids.iloc[position]) in ("KEY", "ANSWER KEY"):
                raise DataError(
                    f"Row {table.rows[position]} of {table.name} looks like the key, not a person. Give "
                    f"key={ids.iloc[position]!r}, remove the row, or give trust=[{id!r}]."
                )
    return pd.Index(ids)


def missing_codes(
    table: Sheet, name: str, own: Collection[str], shared: Collection[str], *, trusted: bool, covariate: bool
) -> tuple[list[str], list[str]]:
    """A column's `own` missing codes and those `shared` ones that can only be codes, with notes on them."""
    column = table.answers(name) if covariate else table.column(name)
    numbers, counts = cells.numbers_in(column.categories), cells.counts(column)[:-1]
    codes = [*own, *table.codes(name, [code for code in shared if np.isnan(cells.number(code))])]
    absent = cells.among(column.categories, [*codes, *table.missing.get(name, ()), *cells.NO_VALUE])
    listed = cells.among(column.categories, shared) & ~absent
    real = ~np.isnan(numbers) & ~absent & ~listed
    low, high = numbers[real].min(initial=np.inf), numbers[real].max(initial=-np.inf)
    real |= (low < numbers) & (numbers < high)  # a code among the values leaves no gap
    if not trusted:
        by_row = np.append(np.where(real, numbers, np.nan), np.nan)[column.codes]
        guards.require_no_strays(name, by_row, table.rows, clearly=not covariate)
        words = np.isnan(numbers) & ~absent
        if covariate and 0 < counts[words].sum() < counts[real].sum():
            raise DataError(
                f"Covariate {name!r} is mostly numbers, but holds {column.categories[words][0]!r} in row "
                f"{table.rows[(column.codes == words.argmax()).argmax()]}. Mend it, list it in missing=, or give "
                f"trust=[{name!r}] to take every value as a category."
            )
        if words.any():
            guards.require_labels(name, table.text(name, codes), table.rows)
    notes = []
    for code in np.unique(numbers[listed]):
        # School 9 of 20 is real even if 9 is an item's code.
        if trusted or (low < code < high and not covariate):
            notes.append(f"{code:g} is kept as a value of {name!r}, although missing= lists it.")
        elif low - 1 <= code <= high + 1:
            raise DataError(
                f"missing= lists {code:g}, which may be a real value of {name!r} ({low:g} to {high:g}). If it "
                f"is, give trust=[{name!r}]. If it is not, list the column's own codes too, as in "
                f"missing={{'*': [{code:g}], {name!r}: [{code:g}]}}."
            )
        else:
            codes.append(cells.written(code))
    if count := counts[cells.among(column.categories, codes)].sum():
        notes.append(f"{count:,} cell(s) of {name!r} held a missing code.")
    return codes, notes


def levels(table: Sheet, name: str, missing: Collection[str]) -> pd.Series:
    """Groups by the names that the file gives their numbers, where it names each differently."""
    text = table.text(name, missing)
    names = {cells.written(value): label for value, label in table.value_labels.get(name, {}).items()}
    return text.replace(names) if len(set(names.values())) == len(names) else text


def crossed(columns: Sequence[pd.Series]) -> pd.Series:
    """Several columns of labels as one, such as "AUT / girl". It is missing where any of them is."""
    if len(columns) == 1:
        return columns[0]
    labels = columns[0].str.cat(columns[1:], sep=" / ").rename(" / ".join(str(each.name) for each in columns))
    if labels.nunique() < len(pd.concat(columns, axis=1).dropna().drop_duplicates()):
        raise DataError(
            f"Different groups of {labels.name!r} would share a label. Take ' / ' out of their values."
        )
    return labels


def carried(table: Sheet, name: str, missing: Collection[str]) -> pd.Series:
    """A background column: by its value labels if every value has one, and otherwise as a covariate is."""
    values = table.values(name, missing)
    return (
        levels(table, name, missing)
        if values.dropna().isin(table.value_labels.get(name, ())).all()
        else values
    )


def grouped(data: Responses, drop: bool, rows: pd.Index) -> Responses:
    for role in ("group", "cluster"):
        column = getattr(data, role)
        if column is not None and (lacking := column.isna().to_numpy()).any():
            if not drop or lacking.all():
                raise DataError(
                    f"{lacking.sum():,} people have no {role} in {column.name!r}, first at {rows.name} "
                    f"{rows[lacking.argmax()]}. Fill it in, or leave them out with drop_ungrouped=True."
                )
            note = f"{lacking.sum():,} people with no {role} were left out."
            data, rows = replace(data.select(people=~lacking), notes=(*data.notes, note)), rows[~lacking]
    return data
