"""Text files whose cells are parted by a character, or aligned with spaces."""

import codecs
import csv
import gzip
import io
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayespsych.data.cells import FEW, from_few, tidy, written
from bayespsych.data.header import TOP_ROWS, find_header, headed
from bayespsych.data.limits import LIMITS, require_within
from bayespsych.data.sheet import Measured, Sheet
from bayespsych.errors import DataError
from bayespsych.files import FORMULA

SEPARATORS = "\t;|,"
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
TOP_CHARACTERS = 4_000_000


def read_delimited(path: Path, sep: str | None, encoding: str | None, header: int | None) -> Sheet:
    """Read every cell as the text that was written."""
    where = repr(path.name)
    allowed = [codecs.lookup(encoding).name.removesuffix("-sig")] if encoding else ENCODINGS
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(LIMITS["bytes in a file"] + 1)
    require_within("bytes in a file", len(content), where)
    # Tables are too full of punctuation to be judged as prose, so the strictest encoding that fits wins.
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=allowed, threshold=9, preemptive_behaviour=False
    )
    best = min(fitting, key=lambda match: match.encoding == "cp1252", default=None)
    if best is None or "\0" in (text := str(best)):
        raise DataError(
            f"{where} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Name its encoding with "
            "encoding=, or give a CSV, TSV, .xlsx, .sav, .dta or .parquet file."
        )
    guessed = best.encoding == "cp1252" and not encoding
    del content, fitting, best  # A large file is then held twice at most.
    sep = {"tab": "\t", "\\t": "\t"}.get(sep, sep) if sep else _separator(text[:TOP_CHARACTERS])
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0':
        raise DataError(f"sep= is one character, such as ',', ';' or 'tab', not {sep!r}.")
    if sep == " " and _aligned(text[:TOP_CHARACTERS]):
        text = re.sub(r'("[^"]*"| (?=[^ \r\n]))| ', r"\1", re.sub(r"(?m)^ +", "", text))
    top, ends = _top(text[:TOP_CHARACTERS], sep)
    header = find_header(top, header, where)
    body = top[header:]
    width = _usual_width(body) or len(top[header - 1])
    names = top[header - 1] if header else [""] * width
    if header and _under_row_names(names, body):
        top[header - 1] = names = ["", *names]
    if any(names[width:]) or any(any(row[len(names) :]) for row in body):
        width = len(names)
    require_within("columns", width, where)
    require_within("cells", width * max(text.count("\n"), text.count("\r")), where)
    encoded = memoryview(text.encode())[len(text[: ends[header]].encode()) :]
    del text
    columns, rows = _body(encoded, sep, _measured(body, width, sep), header, where)
    sheet = headed([[_unescaped(written(cell)) for cell in row] for row in top], header, columns, rows, where)
    if guessed:
        sheet = sheet.noting("The text was read as Windows-1252; if accents look wrong, give encoding=.")
    return replace(sheet, separator=sep)


def _top(text: str, sep: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the offset in the text at which each ends."""
    lines = io.StringIO(text, newline="")
    rows, ends = [], [0]
    for row in islice(csv.reader(lines, delimiter=sep, skipinitialspace=True), TOP_ROWS):
        rows.append([cell.strip() for cell in row])
        ends.append(lines.tell())
    return rows, ends


def _aligned(text: str) -> bool:
    """Whether runs of spaces part the cells. Otherwise two spaces hold a blank cell between them."""
    return len({len(list(filter(None, row))) for row in _top(text, " ")[0][1:] if any(row)}) == 1


def _under_row_names(names: list[str], body: list[list[str]]) -> bool:
    """R's write.table gives the column of row names no cell in the header."""
    rows = [row for row in body if any(row)]
    longer = len(rows) > 1 and all(len(row) == len(names) + 1 and row[-1] for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows)


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _separator(text: str) -> str:
    """The separator that cuts the most rows into one number of cells."""

    def agreement(sep: str) -> float:
        try:
            widths = [len(row) for row in _top(text, sep)[0] if any(row)]
        except csv.Error:
            return 0
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) / len(widths) if split else 0

    if any(map(agreement, SEPARATORS)):
        return max(SEPARATORS, key=agreement)
    # A single column of phrases has spaces too, so they part cells only where every row holds numbers.
    lines = [line.split() for line in text.splitlines()[1:TOP_ROWS] if line.strip()]
    spaced = lines and all(len(line) > 1 and re.fullmatch(r"[-+.\d]+|NA", line[-1]) for line in lines)
    return " " if spaced and len(text.split("\n", 1)[0].split()) > 1 else ","


def _measured(rows: list[list[str]], width: int, sep: str) -> list[bool]:
    """Which columns begin with decimals. Between semicolons a dot may mark thousands."""
    first = [row for row in rows[:20] if len(row) == width and sep != ";"]
    return [
        2 * sum(bool(re.fullmatch(r"-?\d+\.\d+", row[k])) for row in first) > len(first) for k in range(width)
    ]


def _body(
    content: memoryview, sep: str, measured: list[bool], header: int, where: str
) -> tuple[list[pd.Categorical | Measured], pd.Index]:
    if not re.search(rb"\S", content):
        raise DataError(f"{where} has column names but no rows.")
    blank, ragged, width = [], [], len(measured)

    def uneven(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(sep, "").strip():
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    kinds = {
        str(k): pa.string() if many else pa.dictionary(pa.int32(), pa.string())
        for k, many in enumerate(measured)
    }
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=list(kinds), use_threads=False, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=sep, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=uneven
            ),
            pyarrow.csv.ConvertOptions(column_types=kinds),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise DataError(
            f"Row {header + row.number} of {where} has {row.actual_columns} cell(s) where {width} are "
            f"expected: {row.text[:60]!r}. Mend or remove that row, or give sep= or header= if the separator "
            f"is not {sep!r} or the names are not in row {header}."
        ) from None
    rows = pd.Index(np.delete(np.arange(table.num_rows + len(blank)), blank) + header + 1)
    chunked = table.columns[::-1]
    del table
    columns: list[pd.Categorical | Measured] = []
    while chunked:
        listed = partial(_listed, cells := chunked.pop(), sep, width, where)
        numbers = _finite_numbers(cells) if cells.type == pa.string() else None
        columns.append(listed() if numbers is None else Measured(numbers, listed))
    pa.default_memory_pool().release_unused()
    return columns, rows


def _finite_numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    try:
        numbers = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return numbers if np.isfinite(numbers).all() else None


def _listed(chunks: pa.ChunkedArray, sep: str, width: int, where: str) -> pd.Categorical:
    cells = chunks.dictionary_encode().combine_chunks()
    few = cells.dictionary.to_pylist() if len(cells.dictionary) < FEW else None
    if few is not None and not re.search("[\n\"']", "".join(few)):
        return from_few(cells.indices.to_numpy(), [*map(written, few)], "str")
    values = pd.Index(cells.dictionary.to_pandas(), dtype="str")
    # An unclosed quote swallows the rows below it without making any row uneven.
    swallowed = values.str.contains("\n", regex=False) & (values.str.len() > 2 * (width - 1))
    for value in values[swallowed]:
        if width > 1 and value.splitlines()[1:2] and value.splitlines()[1].count(sep) == width - 1:
            raise DataError(f"{where} has a quote that is not closed, before {value[:40]!r}. Remove it.")
    if values.str.startswith(" ").any():  # Arrow takes a quote after a space for part of the text
        values = values.str.replace('^ +"([^"]*)" *$', r"\1", regex=True)
    if values.str.startswith("'").any():
        values = values.map(_unescaped)
    return tidy(cells.indices.to_numpy(), values)


def _unescaped(cell: str) -> str:
    """Undo the apostrophe with which `write_csv` keeps text from running as a formula."""
    return re.sub(f"^'(?={FORMULA})", "", cell)
