"""The textbook likelihood, with one theta for each person."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.observed import Arrays, Likelihood, Tensors, observed
from bayespsych.engine.parameters import parameter
from bayespsych.irt import curves
from bayespsych.irt.layout import Layout
from bayespsych.irt.model.population import PopulationTensors
from bayespsych.irt.model.terms import ItemTensors
from bayespsych.irt.model.values import Values
from bayespsych.irt.shape import STEP, Z, knots


def person_thetas(population: PopulationTensors) -> TensorVariable:
    """Add ``theta`` over the dim ``person`` to the current model."""
    population = population.stratified()
    cell, group = population.cell, population.group[population.cell]
    mean, sd = population.design.means(population.coefficients)[cell], population.sd[group]
    if population.shape is None:
        return pm.Normal("theta", mean, sd, dims="person")
    x = knots(pt, population.shape).x
    place = (pm.Normal("theta_z", dims="person") - Z[0]) / STEP
    k = pt.clip(pt.floor(place), 0, len(Z) - 2).astype(int)
    standard = x[group, k] + (place - k) * (x[group, k + 1] - x[group, k])
    return parameter("theta", mean + sd * standard, "person")


def joint_likelihood(
    items: ItemTensors, codes: np.ndarray, theta: TensorVariable, source: np.ndarray
) -> None:
    """Add ``responses``, along ``person`` and ``item``, to the current model. `source` is each version's item."""
    likelihood = GivenTheta(items.layout, codes, Values(items.layout, source))
    observed("responses", likelihood, {**items.tensors, "theta": theta}, ("person", "item"))


class GivenTheta(Likelihood):
    discrete = True

    def __init__(self, layout: Layout, codes: np.ndarray, coding: Values) -> None:
        self._layout, self._codes, self._coding, self.values = layout, codes, coding, coding.of(codes)

    def total(self, parameters: Tensors) -> TensorVariable:
        return pt.add(*(chosen.sum() for _, chosen in self._by_block(pt, parameters)))

    def pointwise(self, parameters: Arrays) -> np.ndarray:
        parts = [np.bincount(*each, len(self._codes)) for each in self._by_block(np, parameters)]
        return np.sum(parts, axis=0)

    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        items = {name: parameters[name] for name in self._layout.parameter_dims}
        drawn = curves.draw_categories(curves.probabilities(self._layout, items, parameters["theta"]), rng)
        return self._coding.of(np.where(self._codes >= 0, drawn, -1))

    def of(self, values: np.ndarray) -> Self:
        return type(self)(self._layout, self._coding.codes(values, self._codes), self._coding)

    def _by_block(self, xp: Any, parameters: Any) -> Iterator[tuple[np.ndarray, Any]]:
        """Whose each response is, and its log-probability."""
        for block in self._layout.blocks():
            answers = self._codes[:, block.items].T.astype(int)
            item, person = np.nonzero(answers >= 0)
            place = (item * (block.steps.shape[1] + 1) + answers[item, person]) * len(self._codes) + person
            yield person, block.log_probs(xp, parameters["theta"], parameters).ravel()[place]
