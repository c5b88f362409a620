"""Refusing answers that would give a plausible wrong number: unknown text, codes and misspelt labels."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from bayespsych.data import cells
from bayespsych.data.coding import Coding
from bayespsych.data.strays import stray_codes, strays_by_item
from bayespsych.errors import DataError, listing

type AnswerColumns = Mapping[str, pd.Categorical]


def given(item: str, column: pd.Categorical, coding: Coding) -> pd.Series:
    """How many people gave each answer that is neither missing nor a code scored wrong."""
    real = ~np.logical_or(*coding.kinds(item, column.categories))[:-1]
    return pd.Series(cells.counts(column)[:-1][real], column.categories[real])


def _place(item: str, column: pd.Categorical, answer: object, rows: pd.Index) -> str:
    """`rows` is named for what it counts: rows or people."""
    holding = column.codes == column.categories.get_loc(answer)
    first = f"{rows.name} {rows[holding.argmax()]}"
    return f"Item {item!r} holds {cells.written(answer)!r} in {holding.sum():,} cell(s), first at {first}"


def require_scorable(answers: AnswerColumns, coding: Coding, rows: pd.Index) -> None:
    """Refuse any answer to which the coding gives no score."""
    options = {option for each in coding.options.values() for option in each}
    for item, column in answers.items():
        if column.categories.dtype == float and item not in coding.key and item not in coding.categories:
            continue
        values = given(item, column, coding).index
        known = cells.among(values, options) if item in coding.key else ~np.isnan(coding.values(item, values))
        if len(unknown := values[~known]):
            raise DataError(
                f"{_place(item, column, unknown[0], rows)}, which {_unscorable(item, coding, unknown)} "
                "If it is a code, list it in missing= or wrong=."
            )


def _unscorable(item: str, coding: Coding, unknown: pd.Index) -> str:
    if item in coding.key:
        options = listing(coding.options.get(item, ()))
        return f"is none of its options ({options}). If it is an option, list the options in categories=."
    if item in coding.categories:
        categories = listing(coding.categories[item])
        return f"is none of its categories ({categories}). If it is an answer, add it to categories=."
    others = f" (nor {listing(unknown[1:], 6)})" if len(unknown) > 1 else ""
    return (
        f"is not a number{others}. Give text answers in order with categories=, or the right options with key=. "
        "If the column is no item, name it in id=, group= or covariates=, or choose the items with items=."
    )


def require_no_codes(
    answers: AnswerColumns, coding: Coding, trusted: Collection[str], rows: pd.Index
) -> None:
    """Refuse numbers that look like undeclared codes, slips of the finger, or answers run together."""
    tallies = {}
    for item, column in answers.items():
        if item not in trusted and item not in coding.categories:
            held = given(item, column, coding)
            if len(numbers := cells.numbers_in(held.index)) and not np.isnan(numbers).any():
                tallies[item] = cells.tally(numbers, held.to_numpy())
    if tallies and (strays := strays_by_item(tallies, few=len(rows) < 3)):
        item = next(iter(strays))
        spelled = answers[item].categories
        first = spelled[cells.numbers_in(spelled) == strays[item][0]][0]
        codes = ", ".join(map(cells.written, sorted({code for found in strays.values() for code in found})))
        raise DataError(
            f"{_place(item, answers[item], first, rows)}, cut off from "
            f"the other answers by values that nobody gave. Such values are in {listing(strays, 6)}. If they "
            f"are codes, add missing=[{codes}] or wrong=[{codes}]. If they are real answers, give "
            f"trust={list(strays) if len(strays) < 7 else True}."
        )


def require_no_strays(name: str, numbers: np.ndarray, rows: pd.Index, *, clearly: bool = False) -> None:
    """The same for a column that stands alone. `numbers` has one for each row, or NaN."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if strays := stray_codes(values, counts, clearly=clearly):
        holding, rest = np.isin(numbers, strays), np.setdiff1d(values, strays)
        codes = [*map(cells.written, strays)]
        raise DataError(
            f"Column {name!r} holds {listing(codes)} in {holding.sum():,} row(s), first in row "
            f"{rows[holding.argmax()]}, far from the others ({rest.min():g} to {rest.max():g}). If it is a "
            f"code, give missing=[{', '.join(codes)}]. If it is real, give trust=[{name!r}]."
        )


def require_single_answers(name: str, values: pd.Index) -> None:
    """Refuse answers run together, such as 0110: many numbers made of a few digits, all of which vary."""
    if len(values) < 4 or not (cells.numbers_in(values[:200]) >= 100).any():
        return
    texts = [text for text in map(cells.written, values[:200]) if text.isdigit()]
    width, digits = max(map(len, texts), default=0), len(set("".join(texts)))
    varying = sum(len(set(place)) > 1 for place in zip(*(text.zfill(width) for text in texts), strict=True))
    padded = digits == 2 and any(len(text) == width and text[0] == "0" for text in texts)
    if width > 2 and digits <= 7 and varying > 0.75 * width and (padded or len(texts) >= 3 * digits):
        raise DataError(
            f"Column {name!r} holds {listing(texts[:3])}, which look like {width} answers run together. Give "
            f"each item its own column, or give trust=[{name!r}] if each is one number."
        )


def require_labels(name: str, column: pd.Series, rows: pd.Index, *, trustable: bool = True) -> None:
    """Refuse a spreadsheet's error, and labels that differ only in case, spacing or a final stop."""
    codes, labels = pd.factorize(column)
    if labels.dtype != "str" or labels.str.isdecimal().all():
        return
    plain = labels if labels.str.isascii().all() else labels.str.normalize("NFKC")
    plain = plain.str.lower().str.replace("’", "'").str.replace(r"(\d) +(\d)", r"\1_\2", regex=True)
    plain = plain.str.replace("[\\s\u200b\ufeff]|\\.$", "", regex=True)
    if (errors := labels.str.fullmatch("#[A-Z/0]+[!?]") & ~labels.isin(cells.NO_VALUE)).any():
        doubted, problem = np.flatnonzero(errors)[:1], "a spreadsheet's error"
    elif (again := plain.duplicated()).any():
        doubted = np.flatnonzero(plain == plain[again][0])[:2]
        problem = "alike but for case or spacing or a full stop"
    else:
        return
    places = " and ".join(f"{labels[k]!r} in row {rows[(codes == k).argmax()]}" for k in doubted)
    advice = f", or give trust=[{name!r}] to take it as written" if trustable else ""
    raise DataError(f"Column {name!r} holds {places}, {problem}. Mend it{advice}.")
