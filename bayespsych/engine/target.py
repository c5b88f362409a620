"""A model, seen as a density over flat points."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import bayespsych.engine.backend.preload  # noqa: F401

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.tensor import TensorVariable

from bayespsych.cores import cores as every_core
from bayespsych.draws import SAMPLE_DIMS, TOTAL_LOG_LIKELIHOOD, thin
from bayespsych.engine.backend.density import LogDensity
from bayespsych.engine.backend.points import evaluate_at, starting_point
from bayespsych.engine.graphs import graph_work
from bayespsych.engine.observed import Arrays, Likelihood, Sketch, Tensors, likelihood_of
from bayespsych.errors import ModelError

CHECKED_DRAWS = 12
# This many people give the curvature well enough to set coordinates, and to weigh evidence.
ENOUGH_FOR_CURVATURE = 2000


class Target:
    """The parts of a model's log density, as functions of its unconstrained free variables.

    Attributes
    ----------
    start : array
        The flat point at which to start.
    likelihood : Likelihood or None
        The factory's, if the model has one, with its `parameters`.
    """

    @graph_work()
    def __init__(self, model: pm.Model, start: Any, cores: int | None = None) -> None:
        self.cores = cores or every_core()
        self.model, self._inputs, self._parts = model, list(model.value_vars), starting_point(model, start)
        self.start = np.concatenate([part.ravel() for part in self._parts])
        self.size = len(self.start)
        self.likelihood: Likelihood | None
        own, self.likelihood, parameters = likelihood_of(model) or (None, None, {})
        self._variables = [*model.free_RVs, *model.deterministics]
        arguments = [x for rv in model.free_RVs for x in rv.owner.inputs if isinstance(x, TensorVariable)]
        wanted = list(dict.fromkeys([*self._variables, *parameters.values(), *arguments]))
        valued = dict(zip(wanted, model.replace_rvs_by_values(wanted), strict=True))
        self._named = [valued[each] for each in self._variables]
        self.parameters = {name: valued[each] for name, each in parameters.items()}
        self._priors, self._jacobians = zip(
            *(_prior(model, rv, valued) for rv in model.free_RVs), strict=True
        )
        others = [each for each in (*model.observed_RVs, *model.potentials) if each is not own]
        self._terms = [*self._priors, *self._jacobians, *([model.logp(others)] if others else [])]

    @graph_work()
    def free(self, name: str, make: Callable[[TensorVariable], TensorVariable], start: np.ndarray) -> None:
        """Make the likelihood's parameter `name` from a further variable with no prior, which ends the point."""
        self._inputs.append(pt.tensor(shape=start.shape))
        self._parts.append(start)
        self.parameters[name], self.start = make(self._inputs[-1]), np.append(self.start, start)

    @graph_work()
    def density(self, likelihood: TensorVariable | None = None) -> LogDensity:
        """The model's density, or that with another log `likelihood` in the place of the factory's."""
        if likelihood is None:
            likelihood = self.likelihood.total(self.parameters) if self.likelihood else pt.constant(0.0)
        return LogDensity(pt.add(*self._terms, likelihood), self._inputs, self._parts, self.cores)

    def exact(self) -> LogDensity:
        """The model's density, which must be finite at the start."""
        density = self.density()
        if not np.isfinite(density(self.start)[0]):
            raise ModelError(
                "The model's density is not finite where sampling starts. Check that each prior's numbers "
                "are valid (an SD must be positive); model.debug() shows the term."
            )
        return density

    @cached_property
    def sketch_sizes(self) -> list[int]:
        return self.likelihood.sketch_sizes() if self.likelihood else []

    @graph_work()
    def sketch(self, size: int, point: np.ndarray) -> Sketch:
        assert isinstance(self.likelihood, Likelihood)
        return self.likelihood.sketch(size, self.parameters, self.parameters_at(point[None])[0])

    def near(self, point: np.ndarray) -> LogDensity | None:
        """A much quicker density that is curved like the model's around a point, if there is one."""
        size = next((size for size in self.sketch_sizes if size >= ENOUGH_FOR_CURVATURE), None)
        return self.density(self.sketch(size, point).value) if size else None

    @graph_work()
    def at(self, points: np.ndarray, outputs: Sequence[TensorVariable]) -> list[np.ndarray]:
        return evaluate_at(self._inputs, self._parts, outputs, points)

    def parameters_at(self, points: np.ndarray) -> list[Arrays]:
        """The likelihood's parameters at each of some points."""
        found = self.at(points, list(self.parameters.values()))
        return [dict(zip(self.parameters, draw, strict=True)) for draw in zip(*found, strict=True)]

    def values_at(self, point: np.ndarray) -> dict[str, np.ndarray]:
        """The free variables at one point."""
        free = self.model.free_RVs
        return {rv.name: x for rv, x in zip(free, self.at(point, self._named[: len(free)]), strict=True)}

    @graph_work()
    def trace(self, points: np.ndarray, statistics: dict[str, np.ndarray]) -> xr.DataTree:
        """The draws of every named variable, from points ``(chain, draw, parameter)``."""
        free = self.model.free_RVs
        jacobian, *results = self.at(points, [pt.add(*self._jacobians), *self._priors, *self._named])
        log_prior = {rv.name: (SAMPLE_DIMS, values) for rv, values in zip(free, results, strict=False)}
        prior = sum(results[: len(free)])
        totals = {"log_prior": prior, TOTAL_LOG_LIKELIHOOD: statistics["lp"] - prior - jacobian}
        posterior = self._dataset(results[len(free) :])
        coords = {dim: posterior[dim] for dim in SAMPLE_DIMS}
        stats = {name: (SAMPLE_DIMS, values) for name, values in (statistics | totals).items()}
        groups = {"sample_stats": xr.Dataset(stats, coords), "log_prior": xr.Dataset(log_prior, coords)}
        return xr.DataTree.from_dict({"posterior": posterior, **groups})

    def _dataset(self, results: list[np.ndarray]) -> xr.Dataset:
        arrays = {}
        for variable, values in zip(self._variables, results, strict=True):
            given = self.model.named_vars_to_dims.get(variable.name) or [None] * variable.ndim
            dims = [dim or f"{variable.name}_dim_{k}" for k, dim in enumerate(given)]
            arrays[variable.name] = ((*SAMPLE_DIMS, *dims), values)
        dataset = xr.Dataset(arrays)
        labels = {dim: self.model.coords.get(dim) for dim in dataset.dims}
        return dataset.assign_coords(
            {
                dim: np.arange(dataset.sizes[dim]) if given is None else list(given)
                for dim, given in labels.items()
            }
        )


def _prior(
    model: pm.Model, variable: TensorVariable, valued: Mapping[Any, TensorVariable]
) -> tuple[TensorVariable, TensorVariable]:
    """A free variable's log density and its transform's log Jacobian, from graphs of the `valued` variables.

    ``model.logp`` gives the same, but rewrites the whole model first, which is a third of a small fit's set-up.
    """
    inputs = [valued.get(each, each) for each in variable.owner.inputs]
    given = variable.owner.clone_with_new_inputs(inputs, strict=False).outputs[variable.index]
    transform, point = model.rvs_to_transforms[variable], model.rvs_to_values[variable]
    jacobian = transform.log_jac_det(point, *inputs).sum() if transform else pt.constant(0.0)
    return pm.logp(given, valued[variable], warn_rvs=False).sum(), jacobian


@graph_work()
def checked_draws(model: pm.Model, posterior: xr.Dataset) -> list[Arrays]:
    """The likelihood's parameters under the few draws on which its integration is checked."""
    if not (found := likelihood_of(model)):
        return []
    few = thin(posterior[[rv.name for rv in model.free_RVs]], CHECKED_DRAWS)
    arrays = [few[rv.name].transpose(*SAMPLE_DIMS, ...).to_numpy() for rv in model.free_RVs]
    return parameters_under(model.free_RVs, arrays, found[2])


def parameters_under(
    variables: Sequence[TensorVariable], draws: Sequence[np.ndarray], parameters: Tensors
) -> list[Arrays]:
    """The `parameters` under each of the `draws` ``(chain, draw, ...)`` of the `variables` that make them."""
    points = np.hstack([array.reshape(array.shape[0] * array.shape[1], -1) for array in draws])
    values = evaluate_at(variables, [array[0, 0] for array in draws], list(parameters.values()), points)
    return [dict(zip(parameters, draw, strict=True)) for draw in zip(*values, strict=True)]


def integration_problems(model: pm.Model, posterior: xr.Dataset) -> list[str]:
    """Why people are not integrated out well enough for these draws, in words."""
    found = likelihood_of(model)
    return found[1].problems(checked_draws(model, posterior)) if found else []
