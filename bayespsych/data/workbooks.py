"""The workbooks of Excel and LibreOffice."""

import zipfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data.cells import column_of, written
from bayespsych.data.header import TOP_ROWS, find_header, headed
from bayespsych.data.limits import require_within
from bayespsych.data.sheet import Sheet
from bayespsych.errors import DataError, listing, require_known

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")

type CellRows = list[list[Any]]


def read_workbook(path: Path, sheet: str | None, header: int | None) -> Sheet:
    where, suffix = repr(path.name), path.suffix.lower()
    if suffix != ".xls":
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require_within("bytes in an unpacked workbook", unpacked, where, "Save the sheet as CSV.")
    rows = (_xls_or_ods if suffix in (".xls", ".ods") else _xlsx)(path, sheet, where)
    width = max(map(len, rows), default=0)
    top = [["" if cell is None else written(cell) for cell in row] for row in rows[:TOP_ROWS]]
    top = [row + [""] * (width - len(row)) for row in top]
    header = find_header(top, header, where)
    cells = list(zip_longest([None] * width, *rows[header:]))
    columns = [column_of(np.array(column[1:], dtype=object)) for column in cells]
    return headed(top, header, columns, pd.RangeIndex(header + 1, len(rows) + 1), where)


def _chosen(sheet: str | None, names: Sequence[str], used: Iterable[str], where: str) -> str:
    if sheet is None:
        if len(used := list(used)) > 1:
            raise DataError(f"{where} has the sheets {listing(used)}. Choose one with sheet=.")
        return (used or names)[0]
    require_known(sheet, names, "sheet", DataError)
    return sheet


def _trimmed(rows: Iterable[list[Any]], where: str) -> CellRows:
    """The rows as far as their last values, since formatting can reach a million rows further."""
    kept: CellRows = []
    width = 0
    for number, row in enumerate(rows, 1):
        while row and row[-1] is None:
            row.pop()
        if row:
            width = max(width, len(row))
            require_within("cells in a workbook", number * width, where, "Save the sheet as CSV.")
            kept += [[]] * (number - 1 - len(kept)) + [row]
    return kept


def _xls_or_ods(path: Path, sheet: str | None, where: str) -> CellRows:
    from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        load = cache(partial(book.get_sheet_by_name, load_merged_cells=False))
        shown = (page.name for page in book.sheets_metadata if page.visible == SheetVisibleEnum.Visible)
        used = (name for name in shown if load(name).height)
        page = load(_chosen(sheet, book.sheet_names, used, where))
        size = (page.total_height + 1) * (page.total_width + 1)
        require_within("cells in a workbook", size, where, "Save the sheet as CSV.")
        rows = page.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    return _trimmed(([v.value if isinstance(v, CellError) else v for v in row] for row in rows), where)


def _xlsx(path: Path, sheet: str | None, where: str) -> CellRows:
    """openpyxl, unlike calamine, gives formulas and number formats."""
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    valueless = set()

    def shown(cell: Any) -> Any:
        """A cell's value. The ID 7 in the format 000 is "007", as the sheet shows it."""
        value = cell.value
        if value is None and cell is not EMPTY_CELL and cell.data_type == "n":
            valueless.add((cell.row, cell.column))
        if type(value) is int and len(cell.number_format) > 1 and not cell.number_format.strip("0"):
            return str(value).zfill(len(cell.number_format))
        return value

    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for page in book.worksheets:
            page.reset_dimensions()  # some programs record a wrong size, which would cut the table short
        visible = (page for page in book.worksheets if page.sheet_state == "visible")
        used = (page.title for page in visible if any(v is not None for row in page.values for v in row))
        sheet = _chosen(sheet, book.sheetnames, used, where)
        rows = _trimmed(([*map(shown, row)] for row in book[sheet].iter_rows()), where)
    if valueless:
        with closing(load_workbook(path, read_only=True)) as book:
            book[sheet].reset_dimensions()
            for cell in (cell for row in book[sheet].iter_rows() for cell in row):
                if cell.data_type == "f" and (cell.row, cell.column) in valueless:
                    raise DataError(
                        f"Cell {cell.coordinate} of {where} is a formula with no stored value. Open the "
                        "workbook in a spreadsheet program and save it, so that its formulas are computed."
                    )
    return rows
