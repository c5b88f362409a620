"""Columns as categoricals, so that each distinct value is parsed once however many cells hold it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

NUMBER = re.compile(r"[+-]?(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE](?:-0?[0-9]{1,3}|\+?0?[0-9]{1,2}))?")
# Below this many values a loop is quicker than setting up Arrow's parser.
FEW = 500
TRUTH = {"TRUE": "1", "FALSE": "0"}
# What R, Stata, SAS, SQL and Excel write for no value. "None" is left out, since it is often an answer.
NO_VALUE = frozenset({"NA", "N/A", "#N/A", "<NA>", "NAN", "NULL", "#NULL!", "."})


def written(value: Any) -> str:
    """A value as a person would write it: 7.0 is "7", and the text "007" stays as it is."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float | np.floating):
        return repr(float(value) + 0.0).removesuffix(".0")
    return unicodedata.normalize("NFC", str(value).strip())


def token(value: Any) -> str:
    """The form in which answers are compared, whatever their case, spacing or number format."""
    text = " ".join(unicodedata.normalize("NFKC", written(value)).replace("’", "'").split()).upper()
    text = TRUTH.get(text, text)
    return written(float(text)) if NUMBER.fullmatch(text) else text


def number(text: str) -> float:
    """The number that a token spells, or NaN."""
    return float(text) if NUMBER.fullmatch(text) else np.nan


def numbers_in(values: pd.Index) -> np.ndarray:
    """Distinct values as floats, with NaN for text."""
    if values.dtype.kind in "fiub":
        return values.to_numpy(float, copy=True)
    if len(values) < FEW:
        return np.array([number(text) for text in values.tolist()], dtype=float)
    text = pa.array(values)
    numbers = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER.pattern}$"), text, "nan")
    return np.array(pc.cast(numbers, pa.float64()))


def among(values: pd.Index, tokens: Iterable[str]) -> np.ndarray:
    """Which distinct values are one of these tokens."""
    wanted = set(tokens)
    if not wanted:
        return np.zeros(len(values), bool)
    numbers = numbers_in(values)
    coded = [value for value in map(number, wanted) if value == value]
    found, text = np.isin(numbers, coded) if coded else np.zeros(len(values), bool), np.isnan(numbers)
    if text.any():
        found[text] = [token(value) in wanted for value in values[text]]
    return found


def relabelled(codes: np.ndarray, values: Any, *, sort: bool = False) -> pd.Categorical:
    """The column ``values[codes]``, in which values may repeat or be missing. Code -1 is missing."""
    merged, distinct = pd.factorize(pd.Index(values), sort=sort)
    lookup = np.append(merged, -1).astype(np.min_scalar_type(-len(distinct) - 2))
    return pd.Categorical.from_codes(lookup.take(codes), distinct, validate=False)


def from_few(codes: np.ndarray, values: list[Any], kind: str) -> pd.Categorical:
    """The sorted column ``values[codes]``, with "" missing, at none of pandas's cost for each column."""
    distinct = tuple(sorted(set(values) - {""}))
    position = {value: k for k, value in enumerate(distinct)}
    lookup = np.array([*(position.get(v, -1) for v in values), -1], np.min_scalar_type(-len(distinct) - 2))
    return pd.Categorical.from_codes(lookup.take(codes), dtype=_dtype(distinct, kind), validate=False)


@lru_cache(maxsize=256)
def _dtype(values: tuple[Any, ...], kind: str) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(values, dtype=kind))


def tidy(codes: np.ndarray, values: pd.Index) -> pd.Categorical:
    """A column of numbers, or of text with no spaces around it and blanks missing."""
    if not pd.api.types.is_any_real_numeric_dtype(values):
        if len(values) < FEW:
            return from_few(codes, [written(value) for value in values.tolist()], "str")
        if not isinstance(values.dtype, pd.StringDtype):
            values = pd.Index([written(value) for value in values], dtype="str")
        values = values.astype("str").str.strip()
        if not values.str.isascii().all():  # macOS writes an accent apart from its letter
            values = values.str.normalize("NFC")
        values = values.where(values != "")
    return relabelled(codes, values)


def column_of(cells: Any) -> pd.Categorical:
    """Any one-dimensional cells as a tidy column."""
    codes, values = pd.factorize(cells)
    categorical = isinstance(values.dtype, pd.CategoricalDtype)
    return tidy(codes, pd.Index(np.asarray(values) if categorical else values))


def counts(column: pd.Categorical) -> np.ndarray:
    """How many cells hold each value, and last how many are blank."""
    held = np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)
    return np.concatenate([held[1:], held[:1]])


def tally(numbers: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers in order, and how many cells hold each."""
    values, position = np.unique(numbers, return_inverse=True)
    return values, np.bincount(position, held).astype(int)


def without(column: pd.Categorical, dropped: np.ndarray) -> pd.Categorical:
    """The column with some of its distinct values made missing."""
    kept = np.append(np.where(dropped, -1, np.cumsum(~dropped) - 1), -1).astype(column.codes.dtype)
    return pd.Categorical.from_codes(kept[column.codes], column.categories[~dropped], validate=False)


def pruned(column: pd.Categorical) -> pd.Categorical:
    """The column without the values that no cell holds."""
    return without(column, counts(column)[:-1] == 0)


def spread(column: pd.Categorical, values: Any) -> Any:
    """One entry of `values` for each cell, missing where the cell is blank."""
    return pd.Index(values).array.take(column.codes, allow_fill=True)
