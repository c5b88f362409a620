"""A G study's scores as an observed variable, with a row for each target."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable

from bayespsych.engine.backend.op import kernel_op
from bayespsych.engine.observed import Arrays, Likelihood, Sketch, Tensors
from bayespsych.errors import ModelError
from bayespsych.gtheory.allocation import Allocation
from bayespsych.gtheory.model import kernels
from bayespsych.gtheory.model.conditional import GivenTheOthers
from bayespsych.gtheory.model.reduction import Balanced, reduce
from bayespsych.gtheory.model.stand_in import MeanSquares, balanced_like, useful_sizes
from bayespsych.gtheory.strata import stratify


class ScoresLikelihood(Likelihood):
    """Its parameters are ``variance`` and ``mean``.

    Targets share raters or items, so each one's `pointwise` density is given the others' scores, and the
    `total` is not their sum. `labels` has those of the rows and columns of the `values`.
    """

    def __init__(self, allocation: Allocation, target: str) -> None:
        self._allocation, self._target, scores = allocation, target, allocation.scores
        self._centre, self._scale = scores.mean(), scores.std(ddof=1)
        self._kernel, self._data = reduce(stratify(allocation), (scores - self._centre) / self._scale)
        self.is_balanced = isinstance(self._data, Balanced)
        self.mean_squares = MeanSquares.of(allocation)
        self._places, self.labels = _table(allocation, target)
        self.values = self._laid_out(scores)

    def standardised(self, variance: np.ndarray, mean: np.ndarray) -> kernels.Result:
        """The log-likelihood of the standardised scores, with its gradients."""
        return self._kernel(variance, mean, *self._data)

    def total(self, parameters: Tensors) -> TensorVariable:
        return self._by(self._kernel, self._data, parameters)

    def pointwise(self, parameters: Arrays) -> np.ndarray:
        return self._conditional(parameters["variance"], parameters["mean"])

    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        allocation, scores = self._allocation, parameters["mean"]
        for term, variance in zip(allocation.design.terms, parameters["variance"], strict=True):
            scores = scores + rng.normal(0, variance**0.5, allocation.levels(term))[allocation.codes(term)]
        return self._laid_out(scores)

    def of(self, values: np.ndarray) -> Self:
        if (np.isnan(values) != np.isnan(self.values)).any():
            raise ModelError(
                "New scores must be NaN just where the data's are. For another design, build the model again."
            )
        ratings = self._allocation.ratings
        ratings = replace(ratings, scores=pd.Series(values[self._places], name=ratings.scores.name))
        return type(self)(replace(self._allocation, ratings=ratings), self._target)

    def sketch_sizes(self) -> list[int]:
        return [] if isinstance(self._data, Balanced) else useful_sizes(self._data)

    def sketch(self, size: int, parameters: Tensors, at: Arrays) -> Sketch:
        like = balanced_like(self.standardised, self.mean_squares, *self._standard(at), size)
        # Bounded coordinates keep the sampler's correction of the curvature out of the long tails.
        here, there = (
            (each["variance"] * self.mean_squares.loadings).sum(axis=1) for each in (parameters, at)
        )
        return Sketch(self._by(kernels.balanced, like, parameters), here / (here + there))

    def _standard(self, parameters: Any) -> tuple[Any, Any]:
        return parameters["variance"] / self._scale**2, (
            parameters["mean"][None] - self._centre
        ) / self._scale

    def _by(self, kernel: Any, data: Any, parameters: Tensors) -> TensorVariable:
        value = kernel_op(kernel, self._standard(parameters), data)
        return value - len(self._allocation.scores) * np.log(self._scale)

    @cached_property
    def _conditional(self) -> GivenTheOthers:
        return GivenTheOthers(self._allocation, self._target)

    def _laid_out(self, scores: np.ndarray) -> np.ndarray:
        values = np.full([len(labels) for labels in self.labels], np.nan)
        values[self._places] = scores
        return values


def _table(allocation: Allocation, target: str) -> tuple[tuple[np.ndarray, np.ndarray], list[pd.Index]]:
    """Each score's row and column, and the labels of both.

    Columns are the combinations of the other facets. If most of those would be empty, they are slots,
    which each target's scores fill in the order of the data.
    """
    measured = allocation.design.measured(target)
    others, rows = allocation.design.terms[-1] - measured, allocation.codes(measured)
    targets, most = allocation.labels(measured).rename(target), np.bincount(rows).max()
    if allocation.levels(others) > 2 * most:
        slots = pd.Series(rows).groupby(rows).cumcount().to_numpy()
        return (rows, slots), [targets, pd.RangeIndex(most, name=f"{target}_slot")]
    columns = allocation.labels(others)
    return (rows, allocation.codes(others)), [targets, columns.rename(str(columns.name).replace(", ", "_"))]
