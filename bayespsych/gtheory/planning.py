"""The cheapest design that is likely enough to reach a coefficient."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from inspect import signature
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayespsych.draws import point, sample_dims
from bayespsych.errors import ModelError, listing, require_known
from bayespsych.gtheory.decisions import MOST_DESIGNS, dstudy, grid, planned_design
from bayespsych.gtheory.design import Design
from bayespsych.gtheory.notation import parse

type Cost = Callable[..., float] | Mapping[str, float] | None

MOST_CANDIDATES = 20_000


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """The outcome of a search for the cheapest design. It is false when no design qualifies.

    Attributes
    ----------
    goal : mapping
        The value that each coefficient had to reach.
    assurance : float
        The probability with which it had to.
    sizes : DataFrame
        Every design that was tried, cheapest first, with a column for each facet.
    outcomes : DataFrame
        For the same rows: ``cost``, the ``probability`` of reaching the goal, the median ``margin`` by
        which it is passed, and ``qualifies``.
    """

    goal: Mapping[str, float]
    assurance: float
    sizes: pd.DataFrame
    outcomes: pd.DataFrame

    @property
    def found(self) -> bool:
        """Whether any design qualifies."""
        return bool(self.outcomes["qualifies"].any())

    @property
    def n(self) -> dict[str, float] | None:
        """The size of each facet in the cheapest design that qualifies, as ``dstudy`` takes it."""
        return self._sizes_at(self._row) if self.found else None

    @property
    def cost(self) -> float | None:
        """That design's cost."""
        return float(self.outcomes["cost"].iloc[self._row]) if self.found else None

    @property
    def probability(self) -> float | None:
        """That design's probability of reaching the goal."""
        return float(self.outcomes["probability"].iloc[self._row]) if self.found else None

    @property
    def table(self) -> pd.DataFrame:
        """`sizes` and `outcomes` side by side."""
        return pd.concat([self.sizes, self.outcomes], axis=1)

    @property
    def _row(self) -> int:
        """The cheapest design that qualifies, or else the one that comes closest."""
        if self.found:
            return int(self.outcomes["qualifies"].to_numpy().argmax())
        return int(np.lexsort([self.outcomes["margin"], self.outcomes["probability"]])[-1])

    def _sizes_at(self, row: int) -> dict[str, float]:
        return {str(facet): column.iloc[row].item() for facet, column in self.sizes.items()}

    def __bool__(self) -> bool:
        return self.found

    def __repr__(self) -> str:
        goal = " and ".join(f"{name} of {value:g}" for name, value in self.goal.items())
        sizes = ", ".join(f"{facet} = {size:.4g}" for facet, size in self._sizes_at(self._row).items())
        outcome = self.outcomes.iloc[self._row]
        details = f"{sizes} (cost {outcome['cost']:,.8g}, probability {outcome['probability']:.3f})"
        demand = f"reaches {goal} with probability at least {self.assurance:g}"
        if self.found:
            return f"The cheapest design that {demand} has {details}."
        return f"No design among the {len(self.sizes):,} tried {demand}. The closest has {details}."


def cheapest(
    components: xr.DataArray,
    study: Design,
    n: Mapping[str, Any],
    *,
    cost: Callable[[Mapping[str, float]], float],
    goal: Mapping[str, float],
    assurance: float,
    target: str,
    fixed: str | Sequence[str] = (),
    design: Design | str | None = None,
) -> Plan:
    """Try every design in `n`, and rank them by `cost`, a function of one design's sizes."""
    if not goal:
        raise ModelError("Say what the design must reach, such as phi=0.8 or g=0.8.")
    for name, value in {**goal, "assurance": assurance}.items():
        if not isinstance(value, Real) or not 0 < float(value) < 1:
            raise ModelError(f"{name} must lie between 0 and 1, such as 0.8; it is {value!r}.")
    sizes = grid(planned_design(study, design, target), target, n, MOST_CANDIDATES)
    axes = {facet: np.atleast_1d(size.to_numpy()) for facet, size in sizes.items()}
    candidates = pd.DataFrame(product(*axes.values()), columns=list(axes))
    costs = [_checked(cost, row) for row in candidates.to_dict("records")]

    def assess(part: dict[str, np.ndarray]) -> xr.Dataset:
        # Halving the grid keeps the draws of a large one out of memory.
        if math.prod(map(len, part.values())) > MOST_DESIGNS // 4:
            longest = max(part, key=lambda facet: len(part[facet]))
            halves = [assess(part | {longest: half}) for half in np.array_split(part[longest], 2)]
            return xr.concat(halves, longest, join="override")
        result = dstudy(components, study, part, target=target, fixed=fixed, design=design)
        margin = reduce(xr.ufuncs.minimum, (result[name] - value for name, value in goal.items()))
        return xr.Dataset({"probability": (margin >= 0).mean(sample_dims(margin)), "margin": point(margin)})

    assessed = {name: values.to_numpy().ravel() for name, values in assess(axes).items()}
    outcomes = pd.DataFrame({"cost": costs} | assessed)
    outcomes["qualifies"] = outcomes["probability"] >= assurance
    order = outcomes.sort_values(["cost", "probability"], ascending=[True, False], kind="stable").index
    ranked = (table.loc[order].reset_index(drop=True) for table in (candidates, outcomes))
    return Plan(goal, assurance, *ranked)


def usual_grid(sizes: Mapping[str, float], fixed: str | Sequence[str] = ()) -> dict[str, list[int]]:
    """Sizes from 1 to about twice the G study's, for the two random facets that had most levels."""
    held = [fixed] if isinstance(fixed, str) else fixed
    # One level for each target says nothing of what more would add.
    random = [facet for facet, size in sizes.items() if facet not in held and size > 1]
    grids = {}
    for facet, steps in zip(sorted(random, key=lambda facet: -sizes[facet]), (8, 3), strict=False):
        size = round(sizes[facet])
        spread = np.geomspace(1, max(2 * size, steps), steps).round().astype(int).tolist()
        grids[facet] = sorted({*spread, size})
    return grids


def pricing(
    cost: Cost, varied: Sequence[str], facets: Sequence[str]
) -> Callable[[Mapping[str, float]], float]:
    """A user's cost as a function of one design's sizes. `varied` are the facets that the user named."""
    if cost is None:
        return lambda sizes: math.prod(sizes.values())
    if isinstance(cost, Mapping):
        prices = [([unit] if unit in facets else list(parse(unit)), price) for unit, price in cost.items()]
        for unit, price in prices:
            for facet in unit:
                require_known(facet, facets, "facet in cost=")
            if not isinstance(price, Real):
                raise ModelError(f"Each price in cost= must be a number; one is {price!r}.")
        return lambda sizes: sum(price * math.prod(sizes[facet] for facet in unit) for unit, price in prices)
    if callable(cost):
        named = [facet for facet in facets if facet in signature(cost).parameters]
        for keywords in (named or varied, varied):
            try:
                signature(cost).bind(**dict.fromkeys(keywords))
            except TypeError:
                continue
            return lambda sizes: cost(**{facet: sizes[facet] for facet in keywords})
    raise ModelError(
        f"cost= must be a function whose arguments are named after the facets ({listing(facets)}), or prices "
        f"such as {{{' x '.join(facets)!r}: 5}}."
    )


def _checked(cost: Callable[[Any], float], sizes: Any) -> float:
    value = cost(sizes)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise ModelError(f"cost= must give a finite number, but gives {value!r} for {sizes}.")
    return float(value)
