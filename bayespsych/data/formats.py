"""DataFrames, Arrow tables, and the files of Parquet, SPSS, Stata and SAS."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayespsych.data.cells import column_of, number, token, written
from bayespsych.data.limits import require_within
from bayespsych.data.sheet import LazyColumns, Measured, Sheet
from bayespsych.errors import DataError

LABELLED = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat"}
PARQUET = (".parquet", ".pq")
FEWER = "Name the columns that you need in columns=."

# From a file's columns to those that are wanted.
type Choose = Callable[[Collection[str]], list[str]] | None


def read_frame(frame: pd.DataFrame, where: str = "the table") -> Sheet:
    """Take a DataFrame's columns, with the levels of its index that have names."""
    require_within("columns", frame.shape[1], "The table")
    require_within("cells", frame.size, "The table")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    cells = [frame.index.get_level_values(name) for name in levels] + [column for _, column in frame.items()]
    names = [written(name) for name in [*levels, *frame.columns]]
    try:
        columns = [_column(column) for column in cells]
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Each cell must hold one number or one piece of text ({error}).") from error
    return Sheet.of(where, names, columns, frame.index.to_flat_index())


def _column(cells: pd.Series | pd.Index) -> pd.Categorical | Measured:
    if cells.dtype == np.float64 and not np.isinf(numbers := cells.to_numpy()).any():
        return Measured(numbers, partial(column_of, cells))
    return column_of(cells)


def read_arrow(source: Any, where: str = "the table") -> Sheet:
    """Take any table that offers Arrow's stream interface, as those of polars and DuckDB do."""
    try:
        frame = pa.table(source).to_pandas(use_threads=False, integer_object_nulls=True)
    except pa.ArrowException as error:
        raise DataError(f"The {type(source).__name__} could not be read as a table: {error}") from error
    return replace(read_frame(frame, where), rows=pd.RangeIndex(1, len(frame) + 1))


def read_parquet(path: Path, choose: Choose) -> Sheet:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        names = (choose or list)(file.schema_arrow.names)
        require_within("cells", file.metadata.num_rows * len(names), repr(path.name), FEWER)
        return read_arrow(file.read(names if choose else None, use_threads=False), repr(path.name))


def read_labelled(path: Path, encoding: str | None, choose: Choose) -> Sheet:
    """Read SPSS, Stata or SAS. Their missing-value codes stay in the cells, so that one can be scored wrong."""
    import pyreadstat

    kind = LABELLED[path.suffix.lower()]
    if kind == "por" and encoding:
        raise DataError("A .por file carries its own table of characters, so leave out encoding=.")
    read = getattr(pyreadstat, f"read_{kind}")
    options = {} if kind == "por" else {"encoding": encoding, "user_missing": True}
    about = read(str(path), metadataonly=True, **options)[1]
    names = (choose or list)(about.column_names)
    require_within("cells", (about.number_rows or 0) * len(names), repr(path.name), FEWER)
    frame, about = read(str(path), usecols=names if choose else None, **options)
    sheet = read_frame(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), repr(path.name))
    columns = sheet.columns
    assert isinstance(columns, LazyColumns)
    missing, meanings, value_labels = {}, {}, {}
    for name in columns:
        # Stata's .a to .z and SAS's .A to .Z arrive as bare letters.
        dotted = {letter: f".{letter}" for letter in about.missing_user_values.get(name, [])}
        if dotted:
            values = pd.Index([dotted.get(value, value) for value in columns[name].categories], dtype="str")
            columns.held[name] = columns[name].rename_categories(values)
        labels = about.variable_value_labels.get(name, {})
        codes = list(dotted.values())
        for span in about.missing_ranges.get(name, []):
            if span["lo"] == span["hi"]:
                codes.append(span["lo"])
            else:
                known = [*columns[name].categories, *labels]
                codes += [value for value in known if span["lo"] <= number(token(value)) <= span["hi"]]
        if codes:
            missing[name] = tuple(dict.fromkeys(map(token, codes)))
        if labels:
            meanings[name] = {token(dotted.get(v, v)): token(text) for v, text in labels.items()}
        kept = {float(v): text for v, text in labels.items() if not isinstance(v, str) and v not in codes}
        if kept:
            value_labels[name] = kept
    stems = {name: label for name, label in about.column_names_to_labels.items() if label}
    return Sheet(sheet.name, columns, sheet.rows, stems, value_labels, missing, meanings=meanings)
