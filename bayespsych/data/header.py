"""Finding the column names in a sheet that may have a title above them and question text below."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayespsych.data.cells import NO_VALUE, number, pruned, token
from bayespsych.data.sheet import Measured, Sheet, listed
from bayespsych.errors import DataError, listing

TOP_ROWS = 200

type TextRows = Sequence[Sequence[str]]


def find_header(top: TextRows, header: int | None, where: str) -> int:
    """The number, from 1, of the row that names the columns. It is 0 if the user says there is none."""
    filled = [{position for position, cell in enumerate(row) if cell} for row in top]
    if not any(filled):
        raise DataError(f"{where} is empty.")
    if header is not None:
        if not isinstance(header, int) or not 0 <= header <= len(top):
            raise DataError(f"header= is the row of column names, from 1 to {len(top)}, or 0 for none.")
        return header
    widest = max(filled, key=len)
    # The first column may go unnamed, as row names do in R and pandas.
    wide = [
        row
        for row, cells in enumerate(filled)
        if 2 * len(cells) > len(widest) or (cells and cells == widest - {min(widest)})
    ]
    found = wide[0]
    # A title with a comma in it can be nearly as wide as a narrow table.
    short = len(wide) > 2 and len(filled[found]) < len(filled[wide[1]]) and min(widest) in filled[found]
    if short and not _numbers(top[wide[1]]) and _numbers(top[wide[2]]):
        found = wide[1]
    if _is_data(top[found], top[found + 1 :]):
        raise DataError(
            f"Row {found + 1} of {where} looks like data, not column names: {listing(top[found], 6)}. Give "
            "header= the number of the row with the names, or header=0 if there are none."
        )
    return found + 1


def _numbers(row: Sequence[str]) -> list[float]:
    values = [number(cell.replace(",", ".")) for cell in row]
    return [value for value in values if not np.isnan(value)]


def _is_data(row: Sequence[str], below: TextRows) -> bool:
    """Whether a row is mostly numbers that could be answers. Items may be named 1, 2, 3 or by long codes."""
    values, width = _numbers(row), sum(map(bool, row))
    if 2 * len(values) <= width:
        return False
    answers = [value for other in below for value in _numbers(other[1:])]
    large = max(values[1:] or values) > max(answers, default=np.inf) and not (np.array(values) % 1).any()
    if len(values) == width:
        return not (large and set(np.diff(values)) == {1})
    return len(set(values)) < len(values) or not (large or set(np.diff(sorted(values))) == {1})


def headed(
    top: TextRows, header: int, columns: Sequence[pd.Categorical | Measured], rows: pd.Index, where: str
) -> Sheet:
    """Name the columns below a header, and take a survey export's extra header rows as labels."""
    names = [*(top[header - 1] if header else ()), *[""] * len(columns)][: len(columns)]
    notes, stems = [], []
    if titles := sum(any(row) for row in top[: max(header - 1, 0)]):
        notes.append(f"Column names are in row {header}; {titles} title row(s) above were skipped.")
    below = [(row, cells) for row, cells in enumerate(top[header:], header + 1) if any(cells)]
    if extra := header and _extra_rows([cells for _, cells in below]):
        stems = next((list(cells) for _, cells in below[:extra] if not _import_ids(cells)), [])
        notes.append(f"{extra} more header row(s) below the names gave the labels.")
        kept = np.asarray(rows > below[extra - 1][0])
        columns, rows = [pruned(listed(column)[kept]) for column in columns], rows[kept]
    labels = {name: stem for name, stem in zip(names, stems, strict=False) if stem and stem != name}
    return replace(Sheet.of(where, names, columns, rows), labels=labels, notes=tuple(notes))


def _import_ids(row: Sequence[str]) -> bool:
    return any(cell.startswith("{") and "ImportId" in cell for cell in row)


def _extra_rows(below: TextRows) -> int:
    for count in (2, 1):
        if len(below) >= count and _import_ids(below[count - 1]):
            return count
    # Without Qualtrics's mark, only a row of different phrases above numbers or options is taken for stems.
    for count in (1, 2):
        if len(below) < count + 2:
            break
        phrases = [[cell for cell in row if cell] for row in below[:count]]
        if any(_numbers(row) or len(set(row)) < max(len(row), 3) for row in phrases):
            break
        data = [[cell for cell in row if cell and token(cell) not in NO_VALUE] for row in below[count:]]
        worded = 2 * sum(" " in cell for cell in phrases[0]) > len(phrases[0])
        numeric = all(2 * len(_numbers(row)) >= len(row) for row in data[:20])
        if worded and (numeric or _above_options(below[:count], below[count:])):
            return count
    return 0


def _above_options(stems: TextRows, data: TextRows) -> bool:
    """Whether most columns repeat a few answers, and nobody else gave any answer of the first rows."""
    columns = [[token(cell) for cell in column if cell] for column in zip(*data, strict=False)]
    closed = sum(0 < 2 * len(set(column)) <= len(column) for column in columns)
    given = {answer for column in columns for answer in column}
    return 2 * closed > len(columns) and given.isdisjoint(token(cell) for row in stems for cell in row)
