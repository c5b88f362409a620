"""The grid over theta, which follows the test."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayespsych.engine.observed import Arrays
from bayespsych.irt.model.packing import Nodes, PackedPeople, People
from bayespsych.irt.model.refining import finer
from bayespsych.irt.nodes import fullest_forms, node_spacing
from bayespsych.irt.population import Population
from bayespsych.irt.shape import LOG_NORMAL, STEP, Z, knots

# SDs covered on each side of every prior mean.
REACH = 5.5
MOST_NODES = 801
# The narrowest part of a shape that nodes resolve, as its SD over their spacing; and the margin that draws must keep.
RESOLVED, MARGIN = 0.4, 1.25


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
        widest = node_spacing(people.layout, parameters, population, fullest_forms(people.people.codes))
        size = int(min((high - low) / (widest / fineness) + 2, MOST_NODES))
        size = -(-size // people.multiple) * people.multiple
        spacing = (high - low) / (size - 2)
        rows = people.row_step * _smoothness(population, widest)
        self.spacings = np.array([0.4 / sd.max(), rows]) / fineness
        self.theta = spacing * (np.floor(low / spacing) + np.arange(size))

    @property
    def nodes(self) -> Nodes:
        return self.theta, self.spacings

    def barrier(self, xp: Any, people: People, parameters: Mapping[str, Any], margin: float = 1.0) -> Any:
        """A penalty on shapes with a spike that could fall between the nodes, and zero on all others.

        People whose means differ would see such a shape differently. That freedom fits the data better than any
        true shape, and chains that stray there in warm-up never leave. Draws near the barrier get a finer grid.
        """
        if "shape" not in parameters or len(people.group) == people.group[-1] + 1:
            return 0.0
        least = np.log(margin * RESOLVED * (self.theta[1] - self.theta[0]))
        log_sd = xp.log(parameters["sd"])[:, None] + LOG_NORMAL - knots(xp, parameters["shape"]).log_density
        return len(people.codes) * (xp.maximum(least - log_sd, 0.0) ** 2 @ (STEP * (abs(Z) < 3))).mean()

    def errors(self, people: PackedPeople, draws: Sequence[Arrays]) -> list[float]:
        """The log-likelihood's change under each draw, on a `finer` grid."""
        better = finer(self.theta), self.spacings / 2

        def value(draw: Arrays, nodes: Nodes) -> float:
            return people.evaluate(people.inputs(np, draw, nodes[0]), nodes)[0]

        return [
            value(draw, better) - value(draw, self.nodes) + self.barrier(np, people.people, draw, MARGIN)
            for draw in draws
        ]


def _smoothness(population: Population, posterior_sd: float) -> float:
    """How far a population's mean must move to bend a person's likelihood. Their error blurs its finest detail."""
    detail = population.narrowest()
    blurred = detail**2 / max(detail**2 - posterior_sd**2, 1e-12) ** 0.5
    return float(np.clip(0.75 * blurred, detail, max(detail, 0.75 * float(population.sd.min()))))
