"""The grid over theta. It follows the test, and is checked against a finer one after sampling."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bayespsych.engine.observed import Arrays
from bayespsych.irt.model.packing import Nodes, PackedPeople
from bayespsych.irt.nodes import fullest_forms, node_spacing
from bayespsych.irt.population import Population

# SDs covered on each side of every prior mean.
REACH = 5.5
MOST_NODES = 801
# An error in the log-likelihood that varies over the draws with this SD can move the posterior mean of
# any quantity by at most this many of its SDs. A constant error moves nothing.
TOLERANCE = 0.05


class Grid:
    """Equally spaced nodes for some people.

    Attributes
    ----------
    theta, spacings : arrays
        The nodes; and the spacings at which sum scores are tabulated and the population's rows are laid.
    """

    def __init__(self, people: PackedPeople, rough: Arrays) -> None:
        """`rough` has the item parameters, the cells' ``mean``, the groups' ``sd`` and any ``shape``."""
        self._layout, self._forms = people.layout, fullest_forms(people.people.codes)
        self._multiple, self._row_step, self._fineness = people.multiple, people.row_step, 1.0
        self._last: tuple[PackedPeople | None, bytes, float] = None, b"", 0.0
        self._follow(rough)

    @property
    def nodes(self) -> Nodes:
        return self.theta, self.spacings

    def _follow(self, values: Arrays) -> None:
        """Space the nodes below the smallest posterior SD of a person, and cover every group."""
        # The lowest and the highest cell, in each group.
        mean, sd = xr.DataArray([values["mean"].min(), values["mean"].max()], dims="end"), values["sd"]
        shape = xr.DataArray(values["shape"], dims=("group", "cosine")) if "shape" in values else None
        population = Population.of(
            mean, xr.DataArray(sd if len(sd) > 1 else sd[0], dims=["group"] * (len(sd) > 1)), shape
        )
        low, high = population.span(REACH + np.log2(self._fineness))
        low, high = min(low, -1e-3), max(high, 1e-3)
        parameters = {name: values[name] for name in self._layout.parameter_dims}
        spacing = node_spacing(self._layout, parameters, population, self._forms) / self._fineness
        size = int(min((high - low) / spacing + 2, MOST_NODES))
        size = -(-size // self._multiple) * self._multiple
        spacing = (high - low) / (size - 2)
        self.spacings = np.array([0.4 / sd.max(), self._row_step * population.narrowest()]) / self._fineness
        self.theta = spacing * (np.floor(low / spacing) + np.arange(size))

    def refine(self, people: PackedPeople, draws: Sequence[Arrays]) -> bool:
        """Make the grid finer if that would move these draws, and say whether it did."""
        if not self._error(people, draws) > TOLERANCE:
            return False
        size, typical = len(self.theta), _typical(people, draws)
        self._follow(typical)
        if len(self.theta) < 1.25 * size or self._error(people, draws) > TOLERANCE / 2:
            self._fineness *= 1.4
            self._follow(typical)
        return True

    def problems(self, people: PackedPeople, draws: Sequence[Arrays]) -> list[str]:
        """Why the grid is not good enough for these draws, in words."""
        if self._error(people, draws) <= TOLERANCE:
            return []
        slopes = _typical(people, draws)["a"]
        return [
            f"A finer grid over theta would move the posterior. The steepest item is "
            f"{self._layout.items[slopes.argmax()]!r}, with a slope of {slopes.max():.1f}: it may repeat or "
            "depend on another item. Leave it out or merge the two, or give `a` a tighter prior. "
            "bayespsych.sample refines the grid twice before it gives up; pm.sample does not."
        ]

    def _error(self, people: PackedPeople, draws: Sequence[Arrays]) -> float:
        """How much the log-likelihood's change, on a grid twice as fine and half again as wide, varies."""
        theta = self.theta
        key = b"".join(part.tobytes() for part in (theta, *draws[0].values(), *draws[-1].values()))
        if self._last[:2] != (people, key):
            half = (theta[1] - theta[0]) / 2
            finer = theta[0] + half * (np.arange(3 * len(theta)) - len(theta) // 2), self.spacings / 2
            with np.errstate(all="ignore"):
                now, then = (
                    np.array([people.evaluate(people.inputs(np, draw, nodes[0]), nodes)[0] for draw in draws])
                    for nodes in (self.nodes, finer)
                )
                self._last = people, key, float(np.std(then - now, ddof=1))
        return self._last[2]


def _typical(people: PackedPeople, draws: Sequence[Arrays]) -> Arrays:
    typical = {name: np.median([draw[name] for draw in draws], axis=0) for name in draws[0]}
    return typical | {"mean": people.people.design.means(typical["coefficients"])}
