"""The likelihood of item responses with people integrated out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

from bayespsych.engine.observed import Arrays, Sketch, Tensors, observed
from bayespsych.irt import curves
from bayespsych.irt.encoding import alike
from bayespsych.irt.layout import Layout
from bayespsych.irt.likelihood import indicators
from bayespsych.irt.model.grid import Grid
from bayespsych.irt.model.packing import PackedPeople, People, packed
from bayespsych.irt.model.population import PopulationTensors
from bayespsych.irt.model.refining import Refined, steepest_item
from bayespsych.irt.model.sketch import representatives, sketch
from bayespsych.irt.model.terms import ItemTensors
from bayespsych.irt.model.values import Values
from bayespsych.irt.population import Population

# With fewer responses to an item, c is so loosely held that the usual steps nearly always diverge.
RESPONSES_TO_SETTLE_C = 2000
# The smallest stand-in; and how many times more patterns than any stand-in, and than the smallest, repay the trouble.
FEWEST_STANDING_IN, WORTH_A_STAND_IN, WORTH_ANY = 500, 2.5, 8
PEOPLE_AT_ONCE = 1000


def marginal_likelihood(
    items: ItemTensors,
    codes: np.ndarray,
    population: PopulationTensors,
    *,
    source: np.ndarray,
    equal_slopes: bool = False,
    weights: np.ndarray | None = None,
) -> None:
    """Add ``responses``, along ``person`` and ``item``, to the current model.

    `codes` ``(person, version)`` are category numbers, -1 for missing, and `source` is each version's item. With
    `equal_slopes` every ``a`` is the same tensor. `weights` multiply people's log-likelihoods in the total.
    """
    population = population.stratified()
    weights = np.ones(len(codes)) if weights is None else weights
    people = People(codes, weights, population.cell, population.group, population.design)
    everyone = packed(items.layout, people, equal_slopes)
    grid = Grid(everyone, {"mean": np.zeros(1), "sd": np.ones(1), **items.rough, **population.rough})
    parameters = {**items.tensors, "coefficients": population.coefficients, "sd": population.sd}
    parameters |= dict.fromkeys(population.rough, population.shape)
    observed(
        "responses", Marginal(everyone, grid, Values(items.layout, source)), parameters, ("person", "item")
    )


def sampler_hints(layout: Layout, codes: np.ndarray) -> dict[str, Any]:
    """Guessing gives the posterior long, curved tails."""
    few = np.count_nonzero(codes >= 0) / codes.shape[1] < RESPONSES_TO_SETTLE_C
    return {"target_accept": 0.95} if few and "c" in layout.extras else {}


class Marginal(Refined):
    discrete = True

    def __init__(self, everyone: PackedPeople, grid: Grid, coding: Values) -> None:
        self.everyone, self.grid, self._coding = everyone, grid, coding
        self._few: dict[int, PackedPeople] = {}
        self.values = coding.of(everyone.people.codes)

    def total(self, parameters: Tensors) -> TensorVariable:
        value = self.everyone.value(self.everyone.inputs(pt, parameters, self.grid.theta), self.grid.nodes)
        return value - self.grid.barrier(pt, self.everyone.people, parameters)

    def pointwise(self, parameters: Arrays) -> np.ndarray:
        theta, (chunks, pattern) = self.grid.theta, self._patterns
        table = curves.log_probs(self.everyone.layout, self._items(parameters), theta)
        prior, found = np.log(self._cells(parameters).weights(theta).clip(1e-300)), []
        for answers, cell in chunks:
            joint = answers @ table + prior[cell]
            peak = joint.max(axis=1, keepdims=True)
            found.append(peak[:, 0] + np.log(np.exp(joint - peak).sum(axis=1)))
        return np.concatenate(found)[pattern]

    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        layout, people, items = self.everyone.layout, self.everyone.people, self._items(parameters)
        theta = self._cells(parameters, people.cell).draw(rng)
        drawn = [
            curves.draw_categories(curves.probabilities(layout, items, theta[who]), rng)
            for who in _chunks(len(theta))
        ]
        return self._coding.of(np.where(people.codes >= 0, np.concatenate(drawn), -1))

    def of(self, values: np.ndarray) -> Self:
        return self._packed(
            self._coding.codes(values, self.everyone.people.codes), self.everyone.equal_slopes
        )

    def general(self) -> Self:
        return self._packed(self.everyone.people.codes, equal_slopes=False)

    def weigh(self, weights: np.ndarray) -> None:
        self.everyone.weigh(weights)

    def lay(self, parameters: Arrays) -> None:
        mean = self.everyone.people.design.means(parameters["coefficients"])
        self.grid = Grid(self.everyone, {**parameters, "mean": mean}, self.fineness)

    def errors(self, draws: Sequence[Arrays]) -> list[float]:
        return self.grid.errors(self.everyone, draws)

    def advice(self, parameters: Arrays) -> str:
        return steepest_item(self.everyone.layout.items, parameters["a"])

    def sketch_sizes(self) -> list[int]:
        times = len(self.everyone.patterns.key) / FEWEST_STANDING_IN
        count = int(np.log2(times / WORTH_A_STAND_IN)) + 1 if times >= WORTH_ANY else 0
        return [FEWEST_STANDING_IN * 2**k for k in range(count)]

    def sketch(self, size: int, parameters: Tensors, at: Arrays) -> Sketch:
        everyone = self.everyone
        if size not in self._few:
            few = representatives(everyone.people, size)
            self._few[size] = type(everyone)(everyone.layout, few, everyone.equal_slopes)
        value, coordinates = sketch(everyone, self._few[size], self.grid.nodes, parameters, at)
        return Sketch(value - self.grid.barrier(pt, everyone.people, parameters), coordinates)

    def _packed(self, codes: np.ndarray, equal_slopes: bool) -> Self:
        old = self.everyone
        everyone = type(old)(old.layout, replace(old.people, codes=codes), equal_slopes)
        return type(self)(everyone, self.grid, self._coding)

    def _items(self, parameters: Arrays) -> Arrays:
        return {name: parameters[name] for name in self.everyone.layout.parameter_dims}

    def _cells(self, parameters: Arrays, cells: Any = slice(None)) -> Population:
        people = self.everyone.people
        mean, group = people.design.means(parameters["coefficients"])[cells], people.group[cells]
        parts: dict[str, Any] = {"mean": ("cell", mean), "sd": ("cell", parameters["sd"][group])}
        if "shape" not in parameters:
            return Population(xr.Dataset(parts))
        parts["shape"] = ("group", "cosine"), parameters["shape"]
        return Population(xr.Dataset(parts, {"member_of": ("cell", group)}))

    @cached_property
    def _patterns(self) -> tuple[list[tuple[Any, np.ndarray]], np.ndarray]:
        """The distinct answers with their cells, some at a time, and each person's number among them."""
        layout, people = self.everyone.layout, self.everyone.people
        first, pattern = alike(people.codes, people.cell)
        chunks = [first[some] for some in _chunks(len(first))]
        return [(indicators(layout, people.codes[who]), people.cell[who]) for who in chunks], pattern


def _chunks(people: int) -> list[slice]:
    return [slice(k, k + PEOPLE_AT_ONCE) for k in range(0, people, PEOPLE_AT_ONCE)]
