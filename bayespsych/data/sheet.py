"""A table as it was written, before anything says what its columns are for."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayespsych.data import cells
from bayespsych.errors import DataError, listing, require_known

COMMA_DECIMAL = r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]{1,2})?"
THOUSANDS = r"[+-]?[1-9][0-9]{{0,2}}(?:[{0}][0-9]{{3}})+(?:[{1}][0-9]+)?"


class Measured(NamedTuple):
    """A column of finite `numbers` or NaN, whose distinct values are only listed if its `cells` are asked for.

    Listing those of a survey's 80 replicate weights would take longer than the analysis.
    """

    numbers: np.ndarray
    cells: Callable[[], pd.Categorical]


def listed(column: pd.Categorical | Measured) -> pd.Categorical:
    return column.cells() if isinstance(column, Measured) else column


class LazyColumns(Mapping[str, pd.Categorical]):
    """Columns, of which the `Measured` are listed on first use."""

    def __init__(self, held: dict[str, pd.Categorical | Measured]) -> None:
        self.held = held

    def __getitem__(self, name: str) -> pd.Categorical:
        column = self.held[name] = listed(self.held[name])
        return column

    def __contains__(self, name: object) -> bool:
        return name in self.held

    def __iter__(self) -> Iterator[str]:
        return iter(self.held)

    def __len__(self) -> int:
        return len(self.held)


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's cells as they were written, and what the file says about them.

    Attributes
    ----------
    name : str
        The file's name without its folder, or "the table".
    columns : mapping of str to Categorical
    rows : Index
        Each row's number in the file, or its label in the DataFrame.
    labels, value_labels, missing : mapping
        By column: the question's text, the text of each value, and the file's own missing-value codes.
    notes : tuple of str
        What was skipped or assumed.
    meanings : mapping
        By column, the label of every labelled code, missing or not, both as tokens.
    row_names : str or None
        The column that holds the row names of R or pandas.
    """

    name: str
    columns: Mapping[str, pd.Categorical]
    rows: pd.Index
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    meanings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    row_names: str | None = None

    @classmethod
    def of(
        cls, where: str, names: Sequence[str], columns: Sequence[pd.Categorical | Measured], rows: pd.Index
    ) -> Self:
        """Name the columns. Those with neither a name nor a value are left out."""
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise DataError(
                f"{where} has more than one column named {listing(twice)}. Rename or remove one; if that row is "
                "not the column names, give header= the right row's number."
            )
        named = {}
        for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
            if not name and len(listed(column).categories):
                name = f"column{position}"
                while name in names:
                    name += "_"
            if name:
                named[name] = column
        # R and pandas leave the first column alone unnamed, and it differs in every row.
        unnamed = len(names) > 1 and not names[0] and bool(names[1])
        distinct = (
            unnamed and len(listed(columns[0]).categories) == (~_blank(map(listed, columns), rows)).sum()
        )
        return cls(where, LazyColumns(named), rows, row_names=next(iter(named)) if distinct else None)

    def spelling(self, name: Any) -> str:
        """A column's name as the table has it, which may be in another case."""
        found = spelled_as(cells.written(name), self.columns)
        if found not in self.columns:
            require_known(found, self.columns, f"column of {self.name}:", DataError)
        return found

    def column(self, name: str) -> pd.Categorical:
        return self.columns[self.spelling(name)]

    def codes(self, name: str, declared: Iterable[Any]) -> tuple[str, ...]:
        """Declared codes as tokens, with those that the file labels with one of them."""
        tokens = dict.fromkeys(map(cells.token, declared))
        meanings = self.meanings.get(self.spelling(name), {})
        labelled = [
            code for code, text in meanings.items() if text in tokens and np.isnan(cells.number(text))
        ]
        return tuple(tokens | dict.fromkeys(labelled))

    def respelled(self, names: Iterable[str]) -> Self:
        """The table with these names in place of those that differ from them only in case."""
        spelled = {spelled_as(name, self.columns): name for name in names}
        renamed: dict[str, Any] = {
            about: {spelled.get(name, name): entry for name, entry in getattr(self, about).items()}
            for about in ("columns", "labels", "value_labels", "missing", "meanings")
        }
        return replace(self, **renamed)

    def only(self, names: Collection[str]) -> Self:
        """Some columns."""
        held = getattr(self.columns, "held", self.columns)
        kept = replace(self, columns=LazyColumns({name: held[name] for name in names}))
        return kept if self.row_names in names else replace(kept, row_names=None)

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def keeping(self, kept: np.ndarray, note: str) -> Self:
        """Some rows, with a note on why."""
        columns = {name: cells.pruned(column[kept]) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[kept]).noting(note)

    def without_blank_rows(self) -> Self:
        blank = _blank(self.columns.values(), self.rows)
        return self.keeping(~blank, f"{blank.sum():,} empty row(s) were skipped.") if blank.any() else self

    def text(self, name: str, missing: Iterable[Any] = ()) -> pd.Series:
        """A column as it was written, so that 007 and 7 differ. Blanks and `missing` codes are NaN."""
        column = self.column(name)
        values = column.categories
        absent = cells.among(values, [*self.codes(name, missing), *self.missing.get(self.spelling(name), ())])
        if pd.api.types.is_float_dtype(values):
            values = values.map(cells.written)
        return pd.Series(cells.spread(column, values.astype("str").where(~absent)), name=name)

    def answers(self, name: str) -> pd.Categorical:
        """A column with sorted values: floats if all are numbers, and otherwise text."""
        column = self.column(name)
        values = column.categories
        numbers = cells.numbers_in(values)
        dots_may_group = values.dtype == "str" and (self.decimal == "," or self.separator == ";")
        plain = len(values) < cells.FEW and np.isfinite(numbers).all()
        if plain and not (dots_may_group and any("." in text for text in values.tolist())):
            return cells.from_few(column.codes, (numbers + 0.0).tolist(), "float")
        if dots_may_group or not cells.among(values[~np.isfinite(numbers)], cells.NO_VALUE).all():
            values = self._plain(name, values if values.dtype == "str" else values.map(cells.written))
            numbers = cells.numbers_in(values)
        parsed = numbers + 0.0 if np.isfinite(numbers).all() else values
        return cells.relabelled(column.codes, parsed, sort=True)

    def numbers(self, name: str, missing: Iterable[Any] = ()) -> np.ndarray:
        """A column as floats, NaN for blanks and `missing` codes. Other text is refused."""
        held = getattr(self.columns, "held", {}).get(spelled := self.spelling(name))
        if isinstance(held, Measured) and self.decimal != ",":
            codes = [
                cells.number(code) for code in (*self.codes(name, missing), *self.missing.get(spelled, ()))
            ]
            return (
                np.where(np.isin(held.numbers, codes), np.nan, held.numbers) if codes else held.numbers + 0.0
            )
        column = self._present(name, missing)
        numbers = cells.numbers_in(column.categories)
        if np.isnan(numbers).any():
            first = int(np.isnan(numbers).argmax())
            raise DataError(
                f"Column {name!r} of {self.name} holds {column.categories[first]!r} in row "
                f"{self.rows[(column.codes == first).argmax()]}, where a number is needed. Mend it, or "
                "list it in missing= if it means no value."
            )
        return np.append(numbers, np.nan)[column.codes]

    def values(self, name: str, missing: Collection[Any] = ()) -> pd.Series:
        """A column as floats if it holds only numbers, and otherwise as text."""
        if np.isnan(cells.numbers_in(self._present(name, missing).categories)).any():
            return self.text(name, missing)
        return pd.Series(self.numbers(name, missing), name=name)

    def _present(self, name: str, missing: Iterable[Any]) -> pd.Categorical:
        column = self.answers(name)
        codes = [*self.codes(name, missing), *self.missing.get(self.spelling(name), ()), *cells.NO_VALUE]
        return cells.without(column, cells.among(column.categories, codes))

    def _plain(self, name: str, values: pd.Index) -> pd.Index:
        """Text in which every number is written as Python writes it."""
        values = values.astype("str").str.normalize("NFKC")
        values = values.str.replace("^[−–]([0-9.,]+)$", r"-\1", regex=True)
        values = values.str.replace("(?i)^true$", "1", regex=True).str.replace("(?i)^false$", "0", regex=True)
        commas = values.str.fullmatch(COMMA_DECIMAL)
        dotted = values.str.fullmatch(THOUSANDS.format(".", ","))
        grouped = values.str.fullmatch(THOUSANDS.format(",", "."))
        points = values.str.fullmatch(cells.NUMBER.pattern) & values.str.contains(".", regex=False)
        decimal = self.decimal
        if decimal is None:
            # Between commas, "1,3" is as likely to be two ticked boxes as one number.
            european = self.separator == ";" or (self.separator == "\t" and (commas & ~grouped).any())
            doubtful = (commas & (not european or points.any())) | (grouped & ~commas)
            if self.separator == ";" and not (points & ~dotted).any():
                doubtful |= dotted
            if doubtful.any():
                raise DataError(
                    f"Column {name!r} of {self.name} holds {values[doubtful][0]!r}, which can be read "
                    "in two ways. Say which mark is the decimal one with decimal=',' or decimal='.'."
                )
            decimal = "," if commas.any() else "."
        if decimal == ".":
            return values.where(~grouped, values.str.replace(",", ""))
        return values.where(~(commas | dotted), values.str.replace(".", "").str.replace(",", "."))


def _blank(columns: Iterable[pd.Categorical], rows: pd.Index) -> np.ndarray:
    blank = np.ones(len(rows), bool)
    for column in columns:
        if not (blank := blank & (column.codes < 0)).any():
            break
    return blank


def spelled_as(name: str, names: Collection[str]) -> str:
    alike = [] if name in names else [other for other in names if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name
