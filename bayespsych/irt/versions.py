"""Which groups saw which items, and which of those versions of an anchor may drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import xarray as xr

from bayespsych.data.grouping import response_counts
from bayespsych.errors import DataError, listing, require_known

if TYPE_CHECKING:
    from bayespsych.data import Responses

# A stored bank takes part in a link as a group of this name, whose items are known.
BANK = "bank"
# The median of the default prior for each scale of drift.
TYPICAL_DRIFT = 0.06


@dataclass(frozen=True, eq=False)
class Versions:
    """The design of a link. A version is an anchor as one group saw it.

    An anchor of two groups has its parameters at its home, the group nearest the reference, and drifts in the
    other. An anchor of more groups drifts in each around common parameters, so that none is taken as exact.

    Attributes
    ----------
    groups, items : tuple of str
    counts : int array (group, item)
        The number of responses. A bank counts 1 for each of its items.
    reference : str
    banked : bool
        Whether the reference is a stored bank.
    """

    groups: tuple[str, ...]
    items: tuple[str, ...]
    counts: np.ndarray
    reference: str
    banked: bool = False

    @classmethod
    def of(
        cls,
        data: "Responses",
        groups: Sequence[str],
        reference: str,
        items: Sequence[str] | None = None,
        stored: Sequence[str] | None = None,
    ) -> Self:
        """The design of grouped data, with a bank's `stored` items if any. Refuses unlinked groups."""
        from scipy.sparse.csgraph import connected_components

        items = tuple(data.items if items is None else items)
        counts = response_counts(data, groups, items)
        if stored is not None:
            counts, groups, reference = np.vstack([np.isin(items, stored), counts]), [BANK, *groups], BANK
        require_known(reference, groups, "reference group")
        found = cls(tuple(groups), items, counts, reference, stored is not None)
        count, island = connected_components(found.shared > 0)
        if count > 1:
            islands = "; ".join(listing(np.array(groups)[island == k]) for k in range(count))
            raise DataError(
                f"No chain of common items joins these {count} islands of groups: {islands}. Their scales "
                "cannot be linked. Give common items one name in every file, or fit each island alone."
            )
        return found

    @cached_property
    def seen(self) -> np.ndarray:
        return self.counts > 0

    @cached_property
    def shared(self) -> np.ndarray:
        """The number of items that each pair of groups has in common."""
        return self.seen.astype(int) @ self.seen.T

    @cached_property
    def is_anchor(self) -> np.ndarray:
        return self.seen.sum(axis=0) > 1

    @cached_property
    def distance(self) -> np.ndarray:
        """The number of links between each group and the reference."""
        from scipy.sparse.csgraph import shortest_path

        return shortest_path(self.shared > 0, unweighted=True, indices=self.groups.index(self.reference))

    def parent(self, group: str) -> str:
        """Of the groups nearer the reference, the one that shares most items with this one."""
        k = self.groups.index(group)
        return self.groups[np.where(self.distance < self.distance[k], self.shared[k], 0).argmax()]

    @cached_property
    def home(self) -> np.ndarray:
        """For each item, the group nearest the reference that saw it."""
        return np.where(self.seen, self.distance[:, None], np.inf).argmin(axis=0)

    @cached_property
    def away(self) -> np.ndarray:
        """The versions that are not at their item's home, ``(group, item)``."""
        return self.seen & (np.arange(len(self.groups))[:, None] != self.home)

    @cached_property
    def compared(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions of the group, the item and its home, for each version that is `away`."""
        group, item = np.nonzero(self.away)
        return group, item, self.home[item]

    @cached_property
    def spread(self) -> np.ndarray:
        """Each version's scale of drift, such that any two of one anchor differ on a scale of 1."""
        stored = self.seen[0] & self.banked
        return np.where((self.seen.sum(axis=0) > 2) & ~stored, self.seen * np.sqrt(0.5), self.away)

    @cached_property
    def drifting(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the group and the item along the posterior's ``version`` dim."""
        group, item = np.nonzero(self.spread)
        return group, item

    @property
    def labels(self) -> list[str]:
        return [f"{self.items[i]} in {self.groups[g]}" for g, i in zip(*self.drifting, strict=True)]

    def precision(self, information: np.ndarray) -> np.ndarray:
        """The precision of each version's place, from the information in one response. A bank's is known."""
        precision = self.counts * np.maximum(information, 1e-6)
        if self.banked:
            precision[0] = self.seen[0] * 1e6 * precision[1:].max()
        return precision

    def shifts(self, draws: xr.Dataset, name: str = "drift") -> xr.DataArray:
        """How much harder each item is in each group than its parameters say, or its ``slope_drift``."""
        coords = {"group": list(self.groups), "item": list(self.items)}
        position = np.full(self.counts.shape, -1)
        position[self.drifting] = np.arange(len(self.drifting[0]))
        index = xr.DataArray(position, coords, dims=("group", "item"))
        if name not in draws:
            return xr.zeros_like(index, dtype=float)
        return draws[name].drop_vars("version").isel(version=index).where(index >= 0, 0.0)

    def spread_codes(self, codes: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Responses by item and then by drifting version. `group` holds positions in `groups`."""
        owner, item = self.drifting
        versions = np.where(group[:, None] == owner, codes[:, item], -1)
        return np.hstack([np.where(self.spread[group] > 0, -1, codes), versions]).astype(np.int8)
