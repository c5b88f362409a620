"""The columns by which scores are divided, compared or predicted. Each is read and checked when it is first named."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayespsych.data import Sheet, background, cells
from bayespsych.data.grouping import ordered_labels
from bayespsych.errors import DataError, listing, require_known
from bayespsych.methods import remembered
from bayespsych.scale.samples import SET_NUMBER
from bayespsych.scale.study import require_conditioned

MOST_LEVELS = 2000
MOST_INDICATORS = 100


@dataclass(frozen=True, eq=False)
class Variables:
    """A table's other columns.

    Attributes
    ----------
    table : Sheet
    own, shared
        Missing codes by column, and those given for the whole file.
    trusted : collection of str
    made : mapping
        What is known of the fit behind any plausible values.
    """

    table: Sheet
    own: Mapping[str, Collection[str]]
    shared: Collection[str]
    trusted: Collection[str]
    made: Mapping[Any, Any]

    def _missing(self, name: str, *, measured: bool) -> list[str]:
        require_conditioned(self.made, name)
        own, trusted = self.own.get(name, ()), name in self.trusted
        found = background.missing_codes(
            self.table, name, own, self.shared, trusted=trusted, covariate=measured
        )
        return [*found[0], *(() if trusted else cells.NO_VALUE)]

    def _ordered(self, name: str, values: pd.Series) -> list[str]:
        """Labelled values keep the order of their codes."""
        labelled = [label for _, label in sorted(self.table.value_labels.get(name, {}).items())]
        return sorted(ordered_labels(values), key=lambda x: labelled.index(x) if x in labelled else 0)

    @remembered
    def levels(self, name: str) -> pd.Categorical:
        """A column as groups in sorted order: by their value labels, or as whole numbers if they all are."""
        name = self.table.spelling(name)
        text = background.levels(self.table, name, self._missing(name, measured=False))
        if len(labels := self._ordered(name, text)) > MOST_LEVELS:
            raise DataError(
                f"{name!r} has {len(labels):,} values, and the limit is {MOST_LEVELS:,}. Put them in bands."
            )
        whole = all(label.removeprefix("-").isdecimal() and str(int(label)) == label for label in labels)
        return pd.Categorical(text, labels).rename_categories([*map(int, labels)] if whole else labels)

    def level(self, name: str, value: Any) -> int:
        """The position among `levels` of one that is given by its value or its label."""
        known = [*map(cells.token, labels := self.levels(name).categories)]
        label = self.table.value_labels.get(self.table.spelling(name), {}).get(
            cells.number(cells.token(value))
        )
        written = [*map(str, labels)]
        for wanted, among in ((cells.written(value), written), (cells.token(value), known), (label, written)):
            if wanted in among:
                return among.index(wanted)
        require_known(cells.written(value), written, f"value of {name!r}:", DataError)
        raise AssertionError

    def terms(self, name: str) -> pd.DataFrame:
        """A predictor: a number as it is, and text or labelled values as indicators of all but the first level."""
        name = self.table.spelling(name)
        values = background.carried(self.table, name, self._missing(name, measured=True))
        if values.dtype == float:
            return values.to_frame()
        levels = self._ordered(name, values)
        if not 1 < len(levels) <= MOST_INDICATORS:
            raise DataError(
                f"A predictor of text has 2 to {MOST_INDICATORS} levels, and {name!r} has {len(levels):,}."
            )
        columns = {
            f"{name}={level}": np.where(values.isna(), np.nan, values == level) for level in levels[1:]
        }
        return pd.DataFrame(columns)


def by_set(terms: pd.DataFrame, scores: Sequence[str]) -> list[pd.DataFrame]:
    """The terms, or if some are plausible values one table for each set, in the order of the `scores`' sets.

    A set's values were drawn together. Across sets their errors are unrelated, which would flatten a slope.
    """
    scales: dict[str, dict[int, str]] = {}
    for name in terms:
        if "=" not in name and (number := SET_NUMBER.search(name)):
            scales.setdefault(SET_NUMBER.sub("*", name), {})[int(number[0])] = name
    if not scales:
        return [terms]
    sets = [int(n[0]) if (n := SET_NUMBER.search(name)) else k for k, name in enumerate(scores, 1)]
    sets = sets if len(sets) > 1 else sorted(next(iter(scales.values())))
    for pattern, names in scales.items():
        if sorted(names) != sorted(sets):
            raise DataError(
                f"Plausible values predict set by set, and {listing(names.values(), 3)} are not the {len(sets)} "
                f"sets of the rest. Name them all, as in {pattern!r}."
            )
    labels = list(dict.fromkeys(name if "=" in name else SET_NUMBER.sub("*", name) for name in terms))
    return [
        terms[[scales[x][k] if x in scales else x for x in labels]].set_axis(labels, axis=1) for k in sets
    ]
