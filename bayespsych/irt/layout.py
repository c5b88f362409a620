"""Which family each item has, and where its steps lie in the flat ``step`` dim."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayespsych.errors import ModelError
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.family import Family, Parameter


class Block(NamedTuple):
    """Items of one family with one number of categories, which one call to the family serves."""

    family: Family
    items: np.ndarray  # (item,) positions in the layout
    steps: np.ndarray  # (item, step) positions in the flat step dim

    @property
    def parameter_dims(self) -> dict[str, str]:
        return {"a": "item", "intercept": "step"} | {name: p.per for name, p in self.family.extras.items()}

    def log_probs(self, xp: Any, theta: Any, parameters: Mapping[str, Any]) -> Any:
        """Log-probabilities ``(..., item, category, node)`` from parameters ``(..., item or step)``."""
        chosen = {
            name: parameters[name][..., self.items][..., None, None]
            if dim == "item"
            else parameters[name][..., self.steps][..., None]
            for name, dim in self.parameter_dims.items()
        }
        return self.family.log_probs(xp, theta, **chosen)


@dataclass(frozen=True)
class Layout:
    """The structure of a set of items, without their parameters.

    Attributes
    ----------
    items : tuple of str
    families : tuple of str
        Each item's key in `FAMILIES`.
    points : tuple of tuple of float
        What each category of each item adds to the sum score, in the data's own values.
    """

    items: tuple[str, ...]
    families: tuple[str, ...]
    points: tuple[tuple[float, ...], ...]

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process must be told of a user's own families.
        own = [FAMILIES[key] for key in set(self.families) - set(FAMILIES)]
        return _unpickled, (own, self.items, self.families, self.points)

    @cached_property
    def n_categories(self) -> np.ndarray:
        return np.array([len(points) for points in self.points])

    @cached_property
    def first_step(self) -> np.ndarray:
        """Where each item's steps start, and then the number of steps."""
        return np.concatenate([[0], np.cumsum(self.n_categories - 1)])

    @cached_property
    def step_item(self) -> np.ndarray:
        """The position of each step's item."""
        return np.repeat(np.arange(len(self.items)), self.n_categories - 1)

    @cached_property
    def step_number(self) -> np.ndarray:
        """Each step's number within its item, from 1."""
        return np.arange(len(self.step_item)) - self.first_step[self.step_item] + 1

    @property
    def step_coords(self) -> dict[str, Any]:
        """The coordinates of the ``step`` dim."""
        owners = [self.items[position] for position in self.step_item]
        return {
            "step": [f"{item}:{number}" for item, number in zip(owners, self.step_number, strict=True)],
            "step_item": ("step", owners),
            "step_number": ("step", self.step_number),
        }

    @property
    def extras(self) -> dict[str, Parameter]:
        """The parameters that these items' families add."""
        found: dict[str, Parameter] = {}
        for key in sorted(set(self.families)):
            for name, extra in FAMILIES[key].extras.items():
                if found.setdefault(name, extra) != extra:
                    raise ModelError(
                        f"Two of these items' families declare {name!r} differently. Rename one."
                    )
        return found

    @property
    def parameter_dims(self) -> dict[str, str]:
        """Each parameter of these items, and whether it runs along ``item`` or ``step``."""
        return {"a": "item", "intercept": "step"} | {name: extra.per for name, extra in self.extras.items()}

    @property
    def slopes(self) -> list[str]:
        """The parameters that multiply theta."""
        return ["a", *(name for name, extra in self.extras.items() if extra.slope)]

    @property
    def score_range(self) -> tuple[np.ndarray, np.ndarray]:
        """Each item's lowest and highest points."""
        return np.array([*map(min, self.points)]), np.array([*map(max, self.points)])

    def having(self, extra: str) -> np.ndarray:
        """Which items' families have this parameter."""
        return np.array([extra in FAMILIES[family].extras for family in self.families])

    def blocks(self) -> Iterator[Block]:
        kinds = list(zip(self.families, self.n_categories.tolist(), strict=True))
        for family, categories in sorted(set(kinds)):
            items = np.flatnonzero([kind == (family, categories) for kind in kinds])
            yield Block(FAMILIES[family], items, self.first_step[items, None] + np.arange(categories - 1))

    def take(self, positions: Sequence[int] | np.ndarray) -> tuple["Layout", np.ndarray]:
        """The layout of some items, which may repeat, and the positions of their steps."""
        fields = (self.items, self.families, self.points)
        taken: Any = [tuple(values[position] for position in positions) for values in fields]
        steps = [np.arange(self.first_step[p], self.first_step[p + 1]) for p in positions]
        return Layout(*taken), np.concatenate(steps)


def _unpickled(own: Sequence[Family], *fields: Any) -> Layout:
    FAMILIES.with_own(own)
    return Layout(*fields)
