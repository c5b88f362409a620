"""Writing files so that an interrupted run leaves nothing half-written."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

type PathLike = str | os.PathLike[str]

# What a spreadsheet would run as a formula. Apostrophes are included so that the escape can be undone.
FORMULA = r"'*(?:[=@\t\r]|[+-](?![\d.,]+$))"
# The folders of an absolute path. Only between quotes may their names have spaces.
FOLDERS = re.compile(
    "|".join(
        rf"{before}(?:~|[A-Za-z]:|(?=[\\/]+[^\\/{end}]+[\\/]))[\\/]+(?:[^\\/{end}]+[\\/]+)*"
        for before, end in [('(?<=")', r'"\n'), ("(?<=')", r"'\n"), (r"(?<!\S)", r"\s")]
    )
)


def without_folders(text: str) -> str:
    """Text in which each absolute path is cut down to its last name, since folders name people and projects.

    Examples
    --------
    >>> without_folders('file = "/home/ann/My study/scores.csv"')
    'file = "scores.csv"'
    """
    return FOLDERS.sub("", text)


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_csv(table: pd.DataFrame, path: PathLike, *, index: bool = True) -> None:
    """Write a table in which users' text stays text when a spreadsheet opens it."""
    table = table.reset_index() if index else table.copy()
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, _as_text(table.iloc[:, position]))
    table.columns = pd.Index(_as_text(pd.Series(table.columns)))
    with atomic(path) as scratch:
        table.to_csv(scratch, index=False, encoding="utf-8")


def _as_text(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    return text.mask(text.str.match(FORMULA), "'" + text)
