"""A table as a reader sees it, in any format."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.report.content import Table, number

# Columns of whole numbers that are labels or seeds, which take no thousands separator.
UNGROUPED = {"year", "seed"}
CAPITALS = {"sd", "se", "sem", "ss", "ms", "eap", "mh", "ets", "icc"}


@dataclass(frozen=True)
class Column:
    """One displayed column. Each cell is a value and its interval, which may be empty."""

    heading: str
    cells: list[tuple[str, str]]
    numeric: bool = False
    label: bool = False

    @property
    def text(self) -> list[str]:
        return [" ".join(f"{value} {interval}".split()) for value, interval in self.cells]


def columns(table: Table) -> list[Column]:
    """Round a table for display, and put each interval beside its value."""
    frame = table.frame
    shown = []
    if has_labels(frame):
        for level, name in enumerate(frame.index.names):
            labels = map(_label, frame.index.get_level_values(level))
            shown.append(Column(_heading(name), [(text, "") for text in labels], label=True))

    bounds = {name: ends for name in frame.columns if (ends := _bounds(name, frame))}
    merged = {end for ends in bounds.values() for end in ends}
    kept = [(name, values) for name, values in frame.items() if name not in merged]
    if "median" in bounds:
        # The median is the point value, so it goes before a summary's mean and SD.
        place = list(frame.columns).index
        first = min(place(name) for name in ("mean", "sd", "median") if name in frame.columns)
        kept.sort(key=lambda column: first - 0.5 if column[0] == "median" else place(column[0]))
    for name, values in kept:
        digits = table.digits.get(name, 2) if isinstance(table.digits, Mapping) else table.digits  # type: ignore[call-overload]
        intervals = [""] * len(frame)
        if name in bounds:
            lower, upper = (frame[end] for end in bounds[name])
            intervals = [
                "" if pd.isna(low) and pd.isna(high) else f"[{_cell(low, digits)}, {_cell(high, digits)}]"
                for low, high in zip(lower, upper, strict=True)
            ]
        cells = [str(x) if name in UNGROUPED else _cell(x, digits) for x in values]
        numeric = all(isinstance(x, Real) and not isinstance(x, bool) for x in values.dropna())
        shown.append(Column(_heading(name), list(zip(cells, intervals, strict=True)), numeric))
    return shown


def has_labels(frame: pd.DataFrame) -> bool:
    return frame.index.names != [None] or not pd.api.types.is_integer_dtype(frame.index.dtype)


def _bounds(name: Any, frame: pd.DataFrame) -> tuple[str, str] | None:
    centre = next((column for column in ("median", "posterior") if column in frame.columns), None)
    ends = ("lower", "upper") if name == centre else (f"{name}_lower", f"{name}_upper")
    return ends if all(end in frame.columns for end in ends) else None


def _heading(name: Any) -> str:
    parts = name if isinstance(name, tuple) else [name]
    words = " ".join(str(part) for part in parts if part is not None).replace("_", " ").split()
    return " ".join(word.upper() if word in CAPITALS else word for word in words)


def _label(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return format(round(value, 3) if abs(value) >= 0.01 else value, "zg").replace("-", "−")


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(_cell(part, digits) for part in value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return "–"
    if isinstance(value, Real):
        return number(float(value), 0 if isinstance(value, Integral) else digits)
    return str(value)
