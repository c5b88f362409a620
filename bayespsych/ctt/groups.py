"""The groups across which invariance is judged."""

from typing import Any, NamedTuple

import pandas as pd

from bayespsych.data import Responses, cells
from bayespsych.data.grouping import ordered_labels
from bayespsych.data.responses import require_no_survey
from bayespsych.errors import DataError, listing, require_known
from bayespsych.fits.subgroups import levels_by

SMALLEST_GROUP = 20
# The total's name, in a table that has the subscales' too.
ALL_ITEMS = "all items"


class ComparedGroups(NamedTuple):
    """The `variable`, each person's level of it with the reference as the first category, and who has none."""

    variable: str
    levels: pd.Series
    left_out: list[str]


def compared(data: Responses, scores: pd.DataFrame, by: str | None, reference: Any = None) -> ComparedGroups:
    """The groups of the people who have these `scores`: the data's own, or those `by` another column."""
    require_no_survey(data, "The analysis of invariance")
    if by is None and data.group is None:
        raise DataError(
            "Invariance needs groups. Read the data with group=, or give a background= column in by=."
        )
    if not isinstance(by, str | None):
        raise DataError(f"by= is the name of one column, not {by!r}.")
    variable = str(data.group.name) if by is None and data.group is not None else str(by)
    levels = levels_by(data, variable)[scores.index]
    sizes = levels.value_counts()
    names = [name for name in ordered_labels(levels) if sizes[name] >= SMALLEST_GROUP]
    if len(names) < 2:
        raise DataError(f"Invariance needs two levels of {variable!r} with {SMALLEST_GROUP} people each.")
    if reference is not None:
        require_known(first := cells.written(reference), names, "reference group", DataError)
        names.sort(key=lambda name: name != first)
    levels, left_out = levels.where(levels.isin(names)).astype(pd.CategoricalDtype(names)), []
    for name, own in scores.groupby(levels):
        if len(flat := own.columns[own.nunique() < 2]):
            raise DataError(
                f"In the group {name!r}, scores on {listing(flat)} are missing or do not vary. Leave out the "
                "items with items=, or merge the groups."
            )
    if lacking := levels.isna().sum():
        left_out = [
            f"Invariance leaves out {lacking:,} people who have no {variable!r}, or whose level of it has fewer "
            f"than {SMALLEST_GROUP}."
        ]
    return ComparedGroups(variable, levels, left_out)
