"""The subgroups of a table of scores or norms."""

from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Responses, cells
from bayespsych.data.grouping import ordered_labels
from bayespsych.data.table import several
from bayespsych.errors import DataError, listing
from bayespsych.fits.small_groups import FEWEST

EVERYONE = ("", "Everyone")
MOST_LEVELS, MOST_UNASKED = 100, 12


def variables_of(data: Responses) -> dict[str, pd.Series]:
    """The group, the background and the covariates, by name."""
    columns = [
        data.group,
        *(column for table in (data.background, data.covariates) for _, column in table.items()),
    ]
    return {str(column.name): column for column in columns if column is not None}


def levels_by(data: Responses, name: str) -> pd.Series:
    """Each person's level of a variable, as text."""
    columns = variables_of(data)
    if name not in columns:
        known = f"These data have {listing(columns)}. " * bool(columns)
        raise DataError(f"There is no {name!r} to divide people by. {known}Read its column with background=.")
    if (count := columns[name].nunique()) > MOST_LEVELS:
        raise DataError(f"{name!r} has {count:,} values. Put them in bands, and read those with background=.")
    return columns[name].map(cells.written, na_action="ignore").astype("str")


def subgroups_of(
    data: Responses, by: Any, counted: np.ndarray, *, within_groups: bool = False
) -> dict[tuple[str, str], np.ndarray]:
    """The members of everyone, and of each variable's levels that have enough `counted` people to show."""
    if by is None:
        by = [name for name, column in variables_of(data).items() if 1 < column.nunique() <= MOST_UNASKED]
    found = {EVERYONE: np.ones(len(data.people), bool)}
    for name in several(by):
        labels, parts = levels_by(data, name), {name: found[EVERYONE]}
        if within_groups and data.group is not None and data.group.nunique() > 1 and name != data.group.name:
            parts = {f"{name} in {g}": (data.group == g).to_numpy() for g in ordered_labels(data.group)}
        for variable, part in parts.items():
            found |= {(variable, level): members for level, members in _shown(labels, part, counted).items()}
    return found


def _shown(labels: pd.Series, part: np.ndarray, counted: np.ndarray) -> dict[str, np.ndarray]:
    """The members of the levels that are large enough. A few who are left over join the smallest of those."""
    levels = {level: part & (labels == level).to_numpy() for level in ordered_labels(labels)}
    shown = {level: members for level, members in levels.items() if (members & counted).sum() >= FEWEST}
    rest = part & ~labels.isin(shown).to_numpy()
    # Otherwise their figures would be everyone's less those that are shown.
    if shown and 0 < (rest & counted).sum() < FEWEST:
        smallest = min(shown, key=lambda level: shown[level].sum())
        shown[f"{smallest} and others"] = shown.pop(smallest) | rest
    return shown
