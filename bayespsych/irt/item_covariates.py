"""What is known of items beforehand, as the terms of a regression of their difficulty."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayespsych.data.cells import written
from bayespsych.data.grouping import ordered_labels
from bayespsych.data.table import read_table
from bayespsych.errors import DataError, listing, require_known


@dataclass(frozen=True)
class ItemCovariates:
    """A table of items, which may include some that nobody has been given.

    Attributes
    ----------
    items : tuple of str
    columns : dict
        Each covariate's numbers or texts, by item.
    levels : dict
        Those of each text covariate. The first is its baseline, and each other has an indicator.
    """

    items: tuple[str, ...]
    columns: dict[str, list[float | str]]
    levels: dict[str, list[str]]

    @classmethod
    def read(cls, source: Any, wanted: Sequence[str] | None = None) -> Self:
        """From a table or file with the column ``item``: its other columns, or those `wanted`."""
        if isinstance(source, cls):
            return source
        if isinstance(source, pd.DataFrame) and "item" not in source and source.index.name == "item":
            source = source.reset_index()
        table = read_table(source, text=["item"]).rename(
            columns=lambda x: "item" if x.lower() == "item" else x
        )
        if "item" not in table or table.shape[1] < 2:
            raise DataError("A table of item covariates needs the column 'item', and at least one other.")
        items = pd.Index(table.pop("item"))
        if items.hasnans or items.has_duplicates:
            raise DataError(
                f"The item covariates must name each item once: {listing(items[items.duplicated() | items.isna()])}."
            )
        columns, levels = {}, {}
        for name in wanted or table:
            require_known(name, list(table), "item covariate", DataError)
            column = table[name]
            if (absent := column.isna() | column.isin([np.inf, -np.inf])).any():
                raise DataError(
                    f"The item covariate {name!r} is missing for {listing(items[absent])}. Fill it in."
                )
            columns[name] = column.tolist()
            if not pd.api.types.is_numeric_dtype(column):
                given = source.get(name) if isinstance(source, pd.DataFrame) else None
                order = [str(level) for level in getattr(getattr(given, "dtype", None), "categories", ())]
                found = ordered_labels(column)
                levels[name] = (
                    [level for level in order if level in found] if set(found) <= set(order) else found
                )
        return cls(tuple(items), columns, levels)

    @property
    def names(self) -> list[str]:
        return [
            term
            for name in self.columns
            for term in ([f"{name}={x}" for x in self.levels[name][1:]] if name in self.levels else [name])
        ]

    def matrix(self, items: Sequence[str]) -> np.ndarray:
        """The terms ``(item, item_covariate)``."""
        rows = pd.Index(self.items).get_indexer(pd.Index(items))
        if (rows < 0).any():
            raise DataError(f"The item covariates have no row for {listing(np.array(items)[rows < 0])}.")
        terms = [
            np.array(values)[:, None] == np.array(self.levels[name][1:], str)
            if name in self.levels
            else values
            for name, values in self.columns.items()
        ]
        return np.column_stack(terms).astype(float)[rows]

    def separable(self, items: Sequence[str], residual: bool) -> np.ndarray:
        """The `matrix` of the calibrated items. Refuses terms whose effects those cannot tell apart."""
        x, given = self.matrix(items), np.isin(self.items, items)
        for name, values in self.columns.items():
            seen = set(np.array(values)[given].tolist())
            if len(seen) < 2:
                raise DataError(f"The item covariate {name!r} does not vary among these items. Leave it out.")
            if unseen := [level for level in self.levels.get(name, ()) if level not in seen]:
                raise DataError(
                    f"No calibrated item has {name!r} of {listing(unseen)}. Leave out the rows that do."
                )
        if len(items) < x.shape[1] + 1 + residual:
            raise DataError(
                f"The item covariates make {x.shape[1]} terms, too many for {len(items)} items. Every column but "
                "'item' is a covariate: leave out labels, keys and the like."
            )
        spent = np.abs(np.linalg.qr((x - x.mean(axis=0)) / x.std(axis=0), "r").diagonal()) < 1e-7
        if spent.any():
            raise DataError(
                f"The item covariate {self.names[spent.argmax()]!r} follows from those before it, so it has no "
                "effect of its own. Leave it out."
            )
        return x

    def of_others(self, source: Any) -> Self:
        """Another table, in these terms."""
        other = self.read(source, list(self.columns))
        for name, values in other.columns.items():
            if name in self.levels:
                other.columns[name] = values = [x if isinstance(x, str) else written(x) for x in values]
                for level in set(values):
                    require_known(level, self.levels[name], f"level of {name!r}:", DataError)
            elif name in other.levels:
                raise DataError(f"The item covariate {name!r} was a number in the fit, but holds text here.")
        return replace(other, levels=self.levels)
