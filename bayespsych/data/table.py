"""The one way in for files and DataFrames."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from bayespsych.data import cells, formats
from bayespsych.data.delimited import read_delimited
from bayespsych.data.limits import require_within
from bayespsych.data.sheet import Sheet, spelled_as
from bayespsych.data.workbooks import WORKBOOKS, read_workbook
from bayespsych.errors import DataError, listing, require_known
from bayespsych.files import PathLike

# Those of PISA, the IEA's studies, PIAAC and NAEP, and our own. A column named "weight" may hold kilograms.
PLAIN_WEIGHTS = re.compile(r"(?i)W_FSTUWT|(TOT|HOU|SEN)WGT[A-Z]?|SENWT|SPFWT0|ORIGWT|survey_weight")


class ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Source = PathLike | pd.DataFrame | ArrowTable | Sheet


def open_table(
    source: Source,
    *,
    sheet: str | None = None,
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    columns: Any = None,
) -> Sheet:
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
    columns : names or patterns, optional
        Keep only these, and any plain survey weights. No others are read from an SPSS, Stata, SAS or Parquet file.

    Examples
    --------
    >>> import pandas as pd
    >>> open_table(pd.DataFrame({"score": ["1", " 2 ", "-99"]})).numbers("score", missing=[-99])
    array([ 1.,  2., nan])
    """
    if isinstance(source, Sheet):
        return source
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal= is '.' or ',', not {decimal!r}.")
    choose = partial(_chosen, columns) if several(columns) else None
    if isinstance(source, pd.DataFrame):
        table = formats.read_frame(source)
    elif isinstance(source, str | os.PathLike):
        table = _read_file(
            Path(source).expanduser(), sheet, header, sep, encoding, choose
        ).without_blank_rows()
    elif is_table(source):
        table = formats.read_arrow(source)
    else:
        raise DataError(f"Give a file's path or a DataFrame, not a {type(source).__name__}.")
    if not table.columns or not len(table.rows):
        raise DataError(f"There are no rows of data in {table.name}.")
    return replace(table.only(choose(table.columns)) if choose else table, decimal=decimal)


def _chosen(wanted: Any, names: Collection[str]) -> list[str]:
    kept = set(matching(wanted, names, "column in columns="))
    kept.update(plain_weights(names))
    return [name for name in names if name in kept]


def plain_weights(names: Collection[str]) -> list[str]:
    """The columns that can only be a survey's weights."""
    return [name for name in names if PLAIN_WEIGHTS.fullmatch(name)]


def is_table(source: Any) -> bool:
    """Whether `open_table` takes it."""
    return isinstance(source, str | os.PathLike | Sheet) or (
        hasattr(source, "__arrow_c_stream__") and len(getattr(source, "shape", (0, 0))) == 2
    )


def _read_file(
    path: Path,
    sheet: str | None,
    header: int | None,
    sep: str | None,
    encoding: str | None,
    choose: formats.Choose,
) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in (".rds", ".rdata", ".zip", ".nc"):
        raise DataError(f"{suffix} files are not read. Save the table as CSV, .xlsx, .sav, .dta or .parquet.")
    try:
        if not path.is_file():
            raise DataError(f"There is no file {str(path)!r}.")
        by_column = suffix in (*formats.LABELLED, *formats.PARQUET)
        if not (by_column and choose):
            require_within("bytes in a file", path.stat().st_size, repr(path.name), formats.FEWER * by_column)
        if suffix in WORKBOOKS:
            return read_workbook(path, sheet, header)
        if suffix in formats.LABELLED:
            return formats.read_labelled(path, encoding, choose)
        if suffix in formats.PARQUET:
            return formats.read_parquet(path, choose)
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
    kept = {spelled_as(name, table.columns) for name in text}
    for name in table.columns.keys() - columns.keys():
        columns[name] = table.text(name) if name in kept else table.values(name, missing)
    return pd.DataFrame({name: columns[name] for name in table.columns})


def trusted_among(trust: Any, names: Collection[str]) -> set[str]:
    """The columns that ``trust=`` vouches for."""
    return set(names if trust is True else matching(trust or (), names, "column in trust="))


def several(values: Any) -> list[Any]:
    """One value or many, as a list."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def matching(wanted: Any, names: Collection[str], what: str) -> list[str]:
    """The names asked for, each given in full, as a pattern (``q*``) or as a run (``q1:q20``)."""
    known, ordered, found = set(names), list(names), []
    for entry in map(cells.written, several(wanted)):
        first, _, last = entry.partition(":")
        if (spelled := spelled_as(entry, known)) in known:
            chosen = [spelled]
        elif first in known and last in known:
            chosen = ordered[ordered.index(first) : ordered.index(last) + 1]
        else:
            chosen = [name for name in ordered if fnmatchcase(name, entry)]
            chosen = chosen or [name for name in ordered if fnmatchcase(name.casefold(), entry.casefold())]
        if not chosen:
            if set(entry) & set("*?["):
                raise DataError(f"No {what} matches {entry!r}. Choose from {listing(ordered, most=40)}.")
            require_known(entry, ordered, what, DataError)
        found += chosen
    return list(dict.fromkeys(found))
