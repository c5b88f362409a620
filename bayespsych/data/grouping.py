"""Who belongs where: the groups and clusters of a population model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayespsych.data.coding import entries_of
from bayespsych.errors import DataError, listing, require_known

if TYPE_CHECKING:
    from bayespsych.data.responses import Responses

type Columns = Mapping[str, tuple[str, list[str]]]  # Each column's item, and the groups that answered it

UNGROUPED = "all"


def ordered_labels(labels: pd.Series) -> list[str]:
    """The distinct labels in an order that does not depend on the rows': by number if all are numbers."""
    names = sorted(map(str, labels.dropna().unique()))
    numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").to_numpy(dtype=float)
    return names if np.isnan(numbers).any() else [names[k] for k in np.argsort(numbers, kind="stable")]


def given(data: "Responses", item: str) -> np.ndarray:
    """Whether each person has a score on an item."""
    return ~np.isnan(data.answer_scores[item])[data.answers[item].codes]


def answered(data: "Responses") -> np.ndarray:
    """Whether each person gave any response."""
    return reduce(np.logical_or, (given(data, item) for item in data.items))


def group_positions(data: "Responses", groups: Sequence[str]) -> np.ndarray:
    """The position of each person's group among `groups`."""
    if list(groups) == [UNGROUPED]:
        return np.zeros(len(data.people), dtype=int)
    if data.group is None:
        raise DataError(f"This needs each person's group ({listing(groups)}). Read the data with group=.")
    _require_complete(data.group, data, "group")
    positions = pd.Index(groups).get_indexer(data.group)
    if (positions < 0).any():
        require_known(data.group.iloc[positions.argmin()], groups, "group", DataError)
    return positions


def response_counts(data: "Responses", groups: Sequence[str], items: Sequence[str]) -> np.ndarray:
    """The number of responses, ``(group, item)``."""
    group = group_positions(data, groups)
    return np.column_stack([np.bincount(group[given(data, item)], minlength=len(groups)) for item in items])


def with_items[R: Responses](data: R, items: Collection[str]) -> R:
    """Some items, under new names if given as ``{name: item}``."""
    parts: Any = {n: entries_of(getattr(data, n), items) for n in ("answers", "labels", "answer_labels")}
    return replace(data, coding=data.coding.select(items), **parts)


def apart(data: "Responses", columns: Columns) -> "Responses":
    """Grouped data with these columns, each holding one item's answers from some of the groups."""
    assert data.group is not None
    group, names = pd.factorize(data.group)
    named = with_items(data, {column: item for column, (item, _) in columns.items()})
    answers = {}
    for column, whole in named.answers.items():
        codes = np.where(names.isin(columns[column][1])[group], whole.codes, -1)
        answers[column] = pd.Categorical.from_codes(codes, dtype=whole.dtype).remove_unused_categories()
    return replace(named, answers=answers)


def counts_rows(ids: pd.Index) -> bool:
    """Whether IDs just run up from 0 or from 1."""
    return any(ids.equals(pd.RangeIndex(first, first + len(ids)).astype("str")) for first in (1, 0))


def cluster_units(data: "Responses") -> pd.Series:
    """Each person's cluster, told apart by group where there are groups."""
    assert data.cluster is not None
    _require_complete(data.cluster, data, "cluster")
    if data.group is None:
        return data.cluster
    # Doubling keeps "a: b" + "c" apart from "a" + "b: c".
    return data.group.str.replace(":", "::") + ": " + data.cluster


def _require_complete(column: pd.Series, data: "Responses", role: str) -> None:
    if (absent := column.isna().to_numpy()).any():
        raise DataError(
            f"The {role} {column.name!r} is missing for {absent.sum()} people "
            f"({listing(data.people[absent], 5)}). Fill it in, give them a level of their own, or leave them "
            "out with data.select(people=)."
        )
