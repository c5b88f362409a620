"""The one way in for files and DataFrames."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayespsych.data import cells, formats
from bayespsych.data.delimited import read_delimited
from bayespsych.data.header import Sheet, has_row_names, unique_names
from bayespsych.data.limits import require_within
from bayespsych.data.workbooks import WORKBOOKS, read_workbook
from bayespsych.errors import DataError, listing, require_known
from bayespsych.files import PathLike


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Source = PathLike | pd.DataFrame | ArrowTable | Table

COMMA_DECIMAL = r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]{1,2})?"
THOUSANDS = r"[+-]?[1-9][0-9]{{0,2}}(?:[{0}][0-9]{{3}})+(?:[{1}][0-9]+)?"


@dataclass(frozen=True, eq=False)
class Table:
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

    def spelling(self, name: Any) -> str:
        """A column's name as the table has it, which may be in another case."""
        found = _spelling(cells.written(name), self.columns)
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

    def respelled(self, names: Iterable[str]) -> "Table":
        """The table with these names in place of those that differ from them only in case."""
        spelled = {_spelling(name, self.columns): name for name in names}
        renamed: dict[str, Any] = {
            about: {spelled.get(name, name): entry for name, entry in getattr(self, about).items()}
            for about in ("columns", "labels", "value_labels", "missing", "meanings")
        }
        return replace(self, **renamed)

    def keeping(self, kept: np.ndarray, note: str) -> "Table":
        """Some rows, with a note on why."""
        columns = {name: cells.pruned(column[kept]) for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[kept], notes=(*self.notes, note))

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
        return cells.relabelled(
            column.codes, numbers + 0.0 if np.isfinite(numbers).all() else values, sort=True
        )

    def numbers(self, name: str, missing: Iterable[Any] = ()) -> np.ndarray:
        """A column as floats, NaN for blanks and `missing` codes. Other text is refused."""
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
        values = (
            values.astype("str").str.normalize("NFKC").str.replace("^[−–]([0-9.,]+)$", r"-\1", regex=True)
        )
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


def open_table(
    source: Source,
    *,
    sheet: str | None = None,
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a file or DataFrame without yet deciding which columns are numbers.

    Parameters
    ----------
    source : path, DataFrame, or a polars or Arrow table
        Text, or by its suffix gzipped text (.gz), a workbook (.xlsx, .xls, .ods), SPSS (.sav, .zsav, .por),
        Stata (.dta), SAS (.sas7bdat) or Parquet.
    sheet : str, optional
        Needed when a workbook has several.
    header : int, optional
        The row of column names, from 1, or 0 for none. By default titles above it are skipped.
    sep, decimal, encoding : str, optional
        For files in which they cannot be told from the content.

    Examples
    --------
    >>> import pandas as pd
    >>> open_table(pd.DataFrame({"score": ["1", " 2 ", "-99"]})).numbers("score", missing=[-99])
    array([ 1.,  2., nan])
    """
    if isinstance(source, Table):
        return source
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal= is '.' or ',', not {decimal!r}.")
    if isinstance(source, pd.DataFrame):
        name, found = "the table", formats.read_frame(source)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        name, found = repr(path.name), _read_file(path, sheet, header, sep, encoding)
        filled = np.zeros(len(found.rows), bool)
        for column in found.columns:
            filled |= column.codes >= 0
        if not filled.all():
            found.notes.append(f"{(~filled).sum():,} empty row(s) were skipped.")
        found.keep(filled)
    elif is_table(source):
        name, found = "the table", formats.read_arrow(source)
    else:
        raise DataError(f"Give a file's path or a DataFrame, not a {type(source).__name__}.")
    columns = unique_names(found, name)
    if not columns or not len(found.rows):
        raise DataError(f"There are no rows of data in {name}.")
    about = (found.labels, found.value_labels, found.missing, tuple(found.notes), found.separator, decimal)
    row_names = next(iter(columns)) if has_row_names(found) else None
    return Table(name, columns, found.rows, *about, found.meanings, row_names)


def is_table(source: Any) -> bool:
    """Whether `open_table` takes it."""
    return isinstance(source, str | os.PathLike | Table) or (
        hasattr(source, "__arrow_c_stream__") and len(getattr(source, "shape", (0, 0))) == 2
    )


def _read_file(
    path: Path, sheet: str | None, header: int | None, sep: str | None, encoding: str | None
) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in (".rds", ".rdata", ".zip", ".nc"):
        raise DataError(f"{suffix} files are not read. Save the table as CSV, .xlsx, .sav, .dta or .parquet.")
    try:
        if not path.is_file():
            raise DataError(f"There is no file {str(path)!r}.")
        require_within("bytes in a file", path.stat().st_size, repr(path.name))
        if suffix in WORKBOOKS:
            return read_workbook(path, sheet, header)
        if suffix in formats.LABELLED:
            return formats.read_labelled(path, encoding)
        if suffix in (".parquet", ".pq"):
            return formats.read_parquet(path)
        return read_delimited(path, sep, encoding, header)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each parser has its own errors for a damaged file
        advice = " If its text is at fault, give encoding=." if suffix in formats.LABELLED else ""
        raise DataError(
            f"{path.name!r} could not be read as a {suffix or 'text'} file: {str(error).rstrip('.')}.{advice}"
        ) from error


def read_table(
    source: Source,
    *,
    text: Collection[str] = (),
    numeric: Collection[str] = (),
    missing: Collection[Any] = (),
    **layout: Any,
) -> pd.DataFrame:
    """Read any table of numbers and text, such as an item bank or a file of scores.

    Parameters
    ----------
    source : path or DataFrame
    text : collection of str
        Columns to keep as written, such as IDs, if the table has them.
    numeric : collection of str
        Columns that must be there and hold numbers. Any other column is float if it can be, and else text.
    missing : collection
        Codes that mean no value, in every column but those of `text`.
    **layout
        ``sheet``, ``header``, ``sep``, ``decimal`` and ``encoding``; see `open_table`.

    Examples
    --------
    >>> import pandas as pd
    >>> read_table(pd.DataFrame({"id": ["007", "7"], "x": ["1", "2.5"]}), text=["id"])
        id    x
    0  007  1.0
    1    7  2.5
    """
    table = open_table(source, **layout)
    columns: dict[str, Any] = {table.spelling(n): table.numbers(n, missing) for n in numeric}
    kept = {_spelling(name, table.columns) for name in text}
    for name in table.columns.keys() - columns.keys():
        columns[name] = table.text(name) if name in kept else table.values(name, missing)
    return pd.DataFrame({name: columns[name] for name in table.columns})


def several(values: Any) -> list[Any]:
    """One value or many, as a list."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _spelling(name: str, names: Collection[str]) -> str:
    alike = [] if name in names else [other for other in names if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def matching(wanted: Any, names: Collection[str], what: str) -> list[str]:
    """The names asked for, each given in full, as a pattern (``q*``) or as a run (``q1:q20``)."""
    known, ordered, found = set(names), list(names), []
    for entry in map(cells.written, several(wanted)):
        first, _, last = entry.partition(":")
        if (spelled := _spelling(entry, known)) in known:
            chosen = [spelled]
        elif first in known and last in known:
            chosen = ordered[ordered.index(first) : ordered.index(last) + 1]
        else:
            chosen = [name for name in ordered if fnmatchcase(name, entry)]
        if not chosen:
            if set(entry) & set("*?["):
                raise DataError(f"No {what} matches {entry!r}. Choose from {listing(ordered, most=40)}.")
            require_known(entry, ordered, what, DataError)
        found += chosen
    return list(dict.fromkeys(found))
