"""The likelihood of a linear model's responses, with true scores integrated out."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.ctt.answers import Answers
from bayespsych.ctt.factor import FactorPattern, Factors
from bayespsych.ctt.likelihood import SufficientRows, factor_likelihood
from bayespsych.data import Responses
from bayespsych.engine.backend.op import kernel_op
from bayespsych.engine.design import Weighing
from bayespsych.engine.observed import Arrays, Likelihood, Tensors, observed
from bayespsych.errors import DataError


def add_responses(data: Responses, answers: Answers, pattern: FactorPattern, parameters: Tensors) -> None:
    """Add ``responses`` to the current model, for the people who answered anything."""
    pm.modelcontext(None).add_coord("person", data.people[answers.rows])
    values = data.scores.sel(item=list(answers.items)).to_numpy()[answers.rows]
    observed("responses", Gaussian(values, answers, pattern), parameters, ("person", "item"))
    if answers.survey:
        Weighing(answers.survey, ["omega_gaussian", "correlation"]).attach(pm.modelcontext(None))


class Gaussian(Likelihood):
    """Its values and its parameters are in the items' own units."""

    def __init__(self, values: np.ndarray, answers: Answers, pattern: FactorPattern) -> None:
        self.values, self._answers, self._pattern = values, answers, pattern
        self._rows = SufficientRows(*map(np.copy, answers.sufficient))

    def total(self, parameters: Tensors) -> TensorVariable:
        mean, loading, error = self._parts(pt, parameters)
        centre, spread = self._answers.centre, self._answers.spread
        standardised = [(mean - centre) / spread, loading / spread, error / spread**2]
        units = self._rows.counts @ self._rows.seen @ np.log(np.sqrt(2 * np.pi) * spread)
        return kernel_op(factor_likelihood, standardised, self._rows) - units

    def pointwise(self, parameters: Arrays) -> np.ndarray:
        factors = Factors(*(part[None] for part in self._parts(np, parameters)))
        return np.concatenate([values[0] for _, values in factors.log_likelihoods(self.values)])

    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        mean, loading, error = self._parts(np, parameters)
        true = mean + rng.standard_normal((len(self.values), len(loading))) @ loading
        return np.where(self._answers.seen, rng.normal(true, np.sqrt(error)), np.nan)

    def of(self, values: np.ndarray) -> Self:
        if np.isinf(values).any():
            raise DataError("Responses must be finite numbers. Give NaN for a missing one.")
        answers = self._answers
        return type(self)(
            values, replace(answers, z=(values - answers.centre) / answers.spread), self._pattern
        )

    def weigh(self, weights: np.ndarray) -> None:
        for old, new in zip(self._rows, self._weighed(weights), strict=True):
            old[...] = new

    @cached_property
    def _weighed(self) -> Callable[[np.ndarray], SufficientRows]:
        return SufficientRows.weighing(self._answers.z)

    def _parts(self, xp: Any, parameters: Mapping[str, Any]) -> tuple[Any, Any, Any]:
        return parameters["item_mean"], self._pattern.independent(xp, parameters), parameters["error_sd"] ** 2
