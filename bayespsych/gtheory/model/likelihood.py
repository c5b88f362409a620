"""A G study's scores as an observed variable, with a row for each target."""

from abc import abstractmethod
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
from bayespsych.gtheory.composites import ScoreVariables
from bayespsych.gtheory.model import kernels
from bayespsych.gtheory.model.multivariate import multivariate, reduce_variables
from bayespsych.gtheory.model.reduction import Balanced, reduce
from bayespsych.gtheory.model.stand_in import MeanSquares, WishartStrata, balanced_like, is_slow, useful_sizes
from bayespsych.gtheory.strata import stratify
from bayespsych.gtheory.targets import ByTarget


class ScoresLikelihood(Likelihood):
    """Its parameters are the components and ``mean``. Its kernel takes them for standardised scores.

    Targets share raters or items, so each one's `pointwise` density is given the others' scores, and the
    `total` is not their sum. `labels` has those of the rows and columns of the `values`.
    """

    def __init__(self, allocation: Allocation, target: str) -> None:
        self._allocation, self._target, variables = allocation, target, allocation.slots()
        self.centre, self.scale = np.array(
            [[p.scores.mean(), p.scores.std(ddof=1)] for p in allocation.parts]
        ).T
        self._scores = (allocation.scores - self.centre[variables]) / self.scale[variables]
        self._constant = -np.log(self.scale)[variables].sum()
        self._places, self.labels = _table(allocation, target)
        self.values = self._laid_out(allocation.scores)

    @abstractmethod
    def components(self, parameters: Any) -> Any:
        """As (effect, variable, variable)."""

    def pointwise(self, parameters: Arrays) -> np.ndarray:
        return self._by_target.given_the_others(self.components(parameters), parameters["mean"].ravel())

    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        allocation = self._allocation
        scores = parameters["mean"].ravel()[allocation.slots()]
        for term, matrix in zip(allocation.design.terms, self.components(parameters), strict=True):
            effects = rng.multivariate_normal(0 * self.centre, matrix, allocation.levels(term), method="eigh")
            scores += effects.ravel()[allocation.slots(term)]
        return self._laid_out(scores)

    def of(self, values: np.ndarray) -> Self:
        if (np.isnan(values) != np.isnan(self.values)).any():
            raise ModelError(
                "New scores must be NaN just where the data's are. For another design, build the model again."
            )
        ratings = self._allocation.ratings
        scores = pd.Series(values[self._places], ratings.scores.index, name=ratings.scores.name)
        return type(self)(replace(self._allocation, ratings=replace(ratings, scores=scores)), self._target)

    def _standard(self, parameters: Any) -> tuple[Any, Any]:
        components = self.components(parameters) / np.outer(self.scale, self.scale)
        return components.ravel(), (parameters["mean"] - self.centre) / self.scale

    def _by(self, kernel: Any, data: Any, parameters: Tensors) -> TensorVariable:
        return kernel_op(kernel, self._standard(parameters), data) + self._constant

    @cached_property
    def _by_target(self) -> ByTarget:
        return ByTarget(self._allocation, self._target)

    def _laid_out(self, scores: np.ndarray) -> np.ndarray:
        values = np.full([len(labels) for labels in self.labels], np.nan)
        values[self._places] = scores
        return values


class Univariate(ScoresLikelihood):
    """Its components are ``variance``."""

    def __init__(self, allocation: Allocation, target: str) -> None:
        super().__init__(allocation, target)
        self._kernel, self._data = reduce(stratify(allocation), self._scores)
        self.is_balanced, self.mean_squares = isinstance(self._data, Balanced), MeanSquares.of(allocation)

    def standardised(self, variance: np.ndarray, mean: np.ndarray) -> kernels.Result:
        """The log-likelihood of the standardised scores, with its gradients."""
        return self._kernel(variance, mean, *self._data)

    def total(self, parameters: Tensors) -> TensorVariable:
        return self._by(self._kernel, self._data, parameters)

    def sketch_sizes(self) -> list[int]:
        return [] if isinstance(self._data, Balanced) else useful_sizes(self._data)

    def sketch(self, size: int, parameters: Tensors, at: Arrays) -> Sketch:
        like = balanced_like(self.standardised, self.mean_squares, *self._standard(at), size)
        # Bounded coordinates keep the sampler's correction of the curvature out of the long tails.
        loadings = self.mean_squares.loadings
        here, there = ((each["variance"] * loadings).sum(axis=1) for each in (parameters, at))
        return Sketch(self._by(kernels.balanced, like, parameters), here / (here + there))

    def components(self, parameters: Any) -> Any:
        return parameters["variance"][:, None, None]


class Multivariate(ScoresLikelihood):
    """Its components are ``covariance``."""

    def __init__(self, allocation: Allocation, target: str) -> None:
        super().__init__(allocation, target)
        self.variables = ScoreVariables.of(allocation, target)
        self._data = reduce_variables(stratify(allocation), target, self._scores)
        self._constant -= len(self._scores) * kernels.LOG_2PI / 2

    def total(self, parameters: Tensors) -> TensorVariable:
        return self._by(multivariate, self._data, parameters)

    def sketch_sizes(self) -> list[int]:
        return [1] * is_slow(self._data)

    def sketch(self, size: int, parameters: Tensors, at: Arrays) -> Sketch:
        strata, point = WishartStrata.of(self._allocation), self._standard(at)
        like = strata.matching(*point, *multivariate(*point, *self._data)[1:])
        here, there = (strata.expected(self.components(each))[1:] for each in (parameters, at))
        sd = (here + there).diagonal(0, 1, 2) ** 0.5
        first, second = np.triu_indices(len(self.scale))
        bounded = here[:, first, second] / (sd[:, first] * sd[:, second])
        return Sketch(self._by(multivariate, like, parameters), bounded.ravel())

    def components(self, parameters: Any) -> Any:
        return parameters["covariance"] * self.variables.linked


def _table(allocation: Allocation, target: str) -> tuple[tuple[np.ndarray, np.ndarray], list[pd.Index]]:
    """Each score's row and column, and the labels of both.

    Columns are the combinations of the other facets. If most of those would be empty, they are slots,
    which each target's scores fill in the order of the data.
    """
    measured = allocation.design.measured(target)
    others, rows = allocation.design.terms[-1] - measured | allocation.by, allocation.codes(measured)
    targets, most = allocation.labels(measured).rename(target), np.bincount(rows).max()
    if allocation.levels(others) > 2 * most:
        slots = pd.Series(rows).groupby(rows).cumcount().to_numpy()
        return (rows, slots), [targets, pd.RangeIndex(most, name=f"{target}_slot")]
    columns = allocation.labels(others)
    return (rows, allocation.codes(others)), [targets, columns.rename(str(columns.name).replace(", ", "_"))]
