"""The subgroups of a table of scores or norms."""

from itertools import product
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
        for (variable, part), level in product(parts.items(), ordered_labels(labels)):
            if ((members := part & (labels == level).to_numpy()) & counted).sum() >= FEWEST:
                found[variable, level] = members
    return found
