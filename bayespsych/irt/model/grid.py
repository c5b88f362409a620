"""The grid over theta. It follows the test, and is checked against a finer one after sampling."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr
from pytensor.tensor import TensorVariable

from bayespsych.draws import SAMPLE_DIMS, thin
from bayespsych.engine.backend.points import PLAIN
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.priors import constant
from bayespsych.irt.layout import Layout
from bayespsych.irt.nodes import node_spacing
from bayespsych.irt.population import Population

# SDs covered on each side of every prior mean.
REACH = 5.5
MOST_NODES = 801
CHECKED_DRAWS = 12
# An error in the log-likelihood that varies over the draws with this SD can move the posterior mean of
# any quantity by at most this many of its SDs. A constant error moves nothing.
TOLERANCE = 0.05


class Grid:
    """Equally spaced nodes, held as data so that changing them compiles nothing.

    Attributes
    ----------
    theta, spacings : tensors
        The nodes; and the spacings at which sum scores are tabulated and the population's rows are laid.
    """

    def __init__(self, layout: Layout, forms: np.ndarray, multiple: int, row_step: float) -> None:
        """`forms` marks the items that some people saw. Nodes come in a `multiple`, and rows `row_step` SDs apart."""
        self.theta, self.spacings, self._row_step = (
            constant(np.zeros(multiple)),
            constant(np.ones(2)),
            row_step,
        )
        self._layout, self._forms, self._multiple = layout, forms, multiple
        self._model = pm.modelcontext(None)
        self._errors: dict[bytes, float] = {}
        self._fineness = 1.0

    def watch(self, likelihood: TensorVariable, tensors: Mapping[str, TensorVariable]) -> None:
        """Name the likelihood on this grid, and the item parameters, ``mean``, ``sd`` and any ``shape`` behind it."""
        self._likelihood, self._tensors, self._free = likelihood, dict(tensors), list(self._model.free_RVs)

    def follow(self, values: Mapping[str, np.ndarray]) -> None:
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
        spacings = np.array([0.4 / sd.max(), self._row_step * population.narrowest()]) / self._fineness
        self._set(spacing * (np.floor(low / spacing) + np.arange(size)), spacings)

    @graph_work()
    def refine(self, posterior: xr.Dataset) -> bool:
        """Make the grid finer if that would move these draws, and say whether it did."""
        if not self._error(posterior) > TOLERANCE:
            return False
        size = len(self.theta.get_value())
        self.follow(self._typical(posterior))
        if len(self.theta.get_value()) < 1.25 * size or self._error(posterior) > TOLERANCE / 2:
            self._fineness *= 1.4
            self.follow(self._typical(posterior))
        return True

    @graph_work()
    def problems(self, posterior: xr.Dataset) -> list[str]:
        """Why the grid is not good enough for these draws, in words."""
        if self._error(posterior) <= TOLERANCE:
            return []
        slopes = self._typical(posterior)["a"]
        return [
            f"A finer grid over theta would move the posterior. The steepest item is "
            f"{self._layout.items[slopes.argmax()]!r}, with a slope of {slopes.max():.1f}: it may repeat or "
            "depend on another item. Leave it out or merge the two, or give `a` a tighter prior. "
            "bayespsych.sample refines the grid twice before it gives up; pm.sample does not."
        ]

    def _set(self, theta: np.ndarray, spacings: np.ndarray) -> None:
        self.theta.set_value(theta)
        self.spacings.set_value(spacings)

    @cached_property
    def _evaluate(self) -> tuple[Any, Any]:
        graphs = (self._likelihood, list(self._tensors.values()))
        return tuple(pytensor.function(self._free, g, mode=PLAIN, on_unused_input="ignore") for g in graphs)

    def _points(self, posterior: xr.Dataset) -> list[tuple[np.ndarray, ...]]:
        few = thin(posterior[[rv.name for rv in self._free]], CHECKED_DRAWS)
        arrays = [few[rv.name].transpose(*SAMPLE_DIMS, ...).to_numpy() for rv in self._free]
        return list(zip(*(array.reshape(-1, *array.shape[2:]) for array in arrays), strict=True))

    def _typical(self, posterior: xr.Dataset) -> dict[str, np.ndarray]:
        values = zip(*(self._evaluate[1](*point) for point in self._points(posterior)), strict=True)
        return {name: np.median(draws, axis=0) for name, draws in zip(self._tensors, values, strict=True)}

    def _error(self, posterior: xr.Dataset) -> float:
        """How much the log-likelihood's change, on a grid twice as fine and half again as wide, varies."""
        points = self._points(posterior)
        theta, spacings = self.theta.get_value(), self.spacings.get_value()
        key = b"".join(np.asarray(part).tobytes() for part in (theta, *points[0], *points[-1]))
        if key not in self._errors:
            now = np.array([self._evaluate[0](*point) for point in points])
            half = (theta[1] - theta[0]) / 2
            self._set(theta[0] + half * (np.arange(3 * len(theta)) - len(theta) // 2), spacings / 2)
            try:
                finer = np.array([self._evaluate[0](*point) for point in points])
            finally:
                self._set(theta, spacings)
            self._errors[key] = float(np.std(finer - now, ddof=1))
        return self._errors[key]
