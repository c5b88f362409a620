"""Which items measure which trait: what ``traits=`` and ``structure=`` say."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayespsych.data.polarity import polarity
from bayespsych.data.responses import Responses
from bayespsych.data.table import matching
from bayespsych.errors import DataError, ModelError, listing, require_known, warn

STRUCTURES = ("correlated", "bifactor", "testlet")
# The trait that every item measures, in a bifactor or testlet model.
GENERAL = "general"
EXAMPLE = "traits={'A': 'A*', 'C': ['C1', 'C2', 'C3']}"


@dataclass(frozen=True)
class Traits:
    """Each trait's `items`, spelt out, and the `structure` that relates the traits."""

    items: Mapping[str, tuple[str, ...]]
    structure: str = "correlated"

    @classmethod
    def of(
        cls, data: Responses, traits: Any, structure: str, structures: Sequence[str] = STRUCTURES
    ) -> Self | None:
        """Check a user's keywords against the data. There is one trait, and no value, if `traits` is None."""
        require_known(structure, structures, "structure")
        if traits is None:
            if structure != "correlated":
                raise ModelError(f"structure={structure!r} needs to know the items' traits, as in {EXAMPLE}.")
            return None
        if not isinstance(traits, Mapping) or not traits:
            raise ModelError(f"traits= must map each trait's name to its items, as in {EXAMPLE}.")
        items = {
            str(name): tuple(matching(wanted, data.items, f"item of the trait {str(name)!r}"))
            for name, wanted in traits.items()
        }
        found = cls(items, structure)
        if len(items) < len(traits) or "" in items or (found.general and GENERAL in items):
            raise ModelError(f"Each trait needs a name of its own, which cannot be empty or {GENERAL!r}.")
        named = Counter(item for own in items.values() for item in own)
        if twice := [item for item, count in named.items() if count > 1]:
            raise ModelError(f"{listing(twice)} cannot belong to two traits. List each item once.")
        if short := [name for name, own in items.items() if len(own) < 2]:
            alone = " An item that is listed nowhere measures the general trait alone." * found.general
            raise ModelError(f"A trait needs at least 2 items, and {listing(short)} has fewer.{alone}")
        if len(items) == 1 and (not found.general or len(named) == len(data.items)):
            raise ModelError("traits= names only one trait. Name another, or choose the items with items=.")
        return found

    @property
    def names(self) -> list[str]:
        return list(self.items)

    @property
    def general(self) -> bool:
        """Whether every item also measures a general trait."""
        return self.structure != "correlated"

    def select(self, data: Responses) -> Responses:
        """The data to model. Without a general trait, an item that is listed nowhere is left out, and noted."""
        rest = [item for item, trait in zip(data.items, self.position(data.items), strict=True) if trait < 0]
        if self.general or not rest:
            return data
        warn(note := f"Left out, since they are in none of the traits: {listing(rest)}.")
        kept = data.select(items=[item for item in data.items if item not in rest])
        return replace(kept, notes=(*kept.notes, note))

    def concerns(self, data: Responses) -> list[str]:
        """The data's concerns, where an item need only run the same way as its own trait's others."""
        whole, each = polarity(data).sentences(), (data.select(items=own) for own in self.items.values())
        own = [sentence for part in each for sentence in polarity(part).sentences()]
        return [*own, *(concern for concern in data.concerns() if concern not in whole)]

    def members(self, items: Sequence[str]) -> np.ndarray:
        """Which of some modelled `items` each trait has, as (trait, item). Each must have two."""
        members = self.position(items) == np.arange(len(self.items))[:, None]
        if (few := members.sum(axis=1) < 2).any():
            raise DataError(
                f"The trait {listing(np.array(self.names)[few])} needs 2 items whose scores vary."
            )
        return members

    def position(self, items: Sequence[str]) -> np.ndarray:
        """Each item's trait, as its position in `names`, or -1 if it has none."""
        trait = {item: k for k, own in enumerate(self.items.values()) for item in own}
        return np.array([trait.get(item, -1) for item in items], dtype=int)


def require_one_trait(columns: Iterable[Any]) -> None:
    """Refuse a table that has the plausible values of several traits, as ``A_pv1`` and ``B_pv1``."""
    traits = dict.fromkeys(found[1] for name in columns if (found := re.fullmatch(r"(.+)_pv\d+", str(name))))
    if len(traits) > 1:
        raise DataError(
            f"These are plausible values of several traits ({listing(traits)}). Give the columns of one."
        )
