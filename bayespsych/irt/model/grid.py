"""The grid over theta, which follows the test."""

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


class Grid:
    """Equally spaced nodes for some people.

    Attributes
    ----------
    theta, spacings : arrays
        The nodes; and the spacings at which sum scores are tabulated and the population's rows are laid.
    """

    def __init__(self, people: PackedPeople, values: Arrays, fineness: float = 1.0) -> None:
        """Space the nodes below the smallest posterior SD of a person, and cover every group.

        `values` has the item parameters, the cells' ``mean``, the groups' ``sd`` and any ``shape``.
        """
        # The lowest and the highest cell, in each group.
        mean, sd = xr.DataArray([values["mean"].min(), values["mean"].max()], dims="end"), values["sd"]
        shape = xr.DataArray(values["shape"], dims=("group", "cosine")) if "shape" in values else None
        population = Population.of(
            mean, xr.DataArray(sd if len(sd) > 1 else sd[0], dims=["group"] * (len(sd) > 1)), shape
        )
        low, high = population.span(REACH + np.log2(fineness))
        low, high = min(low, -1e-3), max(high, 1e-3)
        parameters = {name: values[name] for name in people.layout.parameter_dims}
        spacing = (
            node_spacing(people.layout, parameters, population, fullest_forms(people.people.codes)) / fineness
        )
        size = int(min((high - low) / spacing + 2, MOST_NODES))
        size = -(-size // people.multiple) * people.multiple
        spacing = (high - low) / (size - 2)
        self.spacings = np.array([0.4 / sd.max(), people.row_step * population.narrowest()]) / fineness
        self.theta = spacing * (np.floor(low / spacing) + np.arange(size))

    @property
    def nodes(self) -> Nodes:
        return self.theta, self.spacings

    def errors(self, people: PackedPeople, draws: Sequence[Arrays]) -> list[float]:
        """The log-likelihood's change under each draw, on a grid twice as fine and half again as wide."""
        theta, half = self.theta, (self.theta[1] - self.theta[0]) / 2
        finer = theta[0] + half * (np.arange(3 * len(theta)) - len(theta) // 2), self.spacings / 2

        def value(draw: Arrays, nodes: Nodes) -> float:
            return people.evaluate(people.inputs(np, draw, nodes[0]), nodes)[0]

        return [value(draw, finer) - value(draw, self.nodes) for draw in draws]
