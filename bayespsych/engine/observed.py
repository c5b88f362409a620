"""A construct's likelihood as an observed variable, on which PyMC's own functions work."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pytensor.graph import Apply, Constant, graph_replace, node_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import Assert
from pytensor.tensor import TensorVariable
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize

from bayespsych.draws import Arrays
from bayespsych.engine.backend.marks import replaced, watch, watch_in
from bayespsych.engine.backend.op import InPython
from bayespsych.engine.backend.variables import register_logp
from bayespsych.errors import ModelError, listing

type Tensors = Mapping[str, TensorVariable]


class Sketch(NamedTuple):
    """A few people's likelihood, with everyone's `value` and gradient at one point.

    What it lacks of everyone's is nearly a quadratic in the `coordinates`.
    """

    value: TensorVariable
    coordinates: TensorVariable


class Likelihood(ABC):
    """The likelihood of some `values`, NaN where missing, with people integrated out.

    Its methods take the parameters by name. Those that are not abstract serve numerical short cuts.
    """

    values: np.ndarray
    # Whether new values are among a few categories.
    discrete = False

    @abstractmethod
    def total(self, parameters: Tensors) -> TensorVariable:
        """The whole log-likelihood, as the sampler takes it."""

    @abstractmethod
    def pointwise(self, parameters: Arrays) -> np.ndarray:
        """The log-likelihood of each row of the values, given the others. It need not sum to the `total`."""

    @abstractmethod
    def simulate(self, parameters: Arrays, rng: np.random.Generator) -> np.ndarray:
        """New values, missing where these are."""

    @abstractmethod
    def of(self, values: np.ndarray) -> Self:
        """The same model of other values."""

    def general(self) -> Self:
        """The same for parameters that a user has set, which need not be tied as the factory ties them."""
        return self

    def weigh(self, weights: np.ndarray) -> None:
        """Multiply each row's log-likelihood by its weight in the `total`, also in densities made of that."""
        raise NotImplementedError

    def refine(self, draws: Sequence[Arrays]) -> bool:
        """Integrate more finely if that would move these draws, and say whether it did."""
        return False

    def problems(self, draws: Sequence[Arrays]) -> list[str]:
        """Why the integration is not good enough for these draws, in words."""
        return []

    def sketch_sizes(self) -> list[int]:
        """The numbers of people, rising, whose `sketch` would be much quicker than the `total`."""
        return []

    def sketch(self, size: int, parameters: Tensors, at: Arrays) -> Sketch:
        raise NotImplementedError


def observed(name: str, likelihood: Likelihood, parameters: Tensors, dims: Sequence[str]) -> TensorVariable:
    """Add the likelihood to the current model, as the observed variable `name`."""
    rng, tensors = pt.random.shared_rng(seed=None), [pt.as_tensor(value) for value in parameters.values()]
    # The last input will tell which names a user has set; see `carry`.
    tensors.append(pt.constant(np.zeros(1, int)))
    inner = [rng.type(), *(value.type() for value in tensors)]
    advanced, seed = pt.random.integers(0, 2**62, rng=inner[0], return_next_rng=True)
    drawn = Simulated(likelihood, tuple(parameters))(seed, *inner[1:-1])
    op = IntegratedRV(inputs=inner, outputs=[advanced, drawn], ndim_supp=likelihood.values.ndim - 1)
    op.likelihood, op.names = likelihood, tuple(parameters)
    # As a tensor, since PyMC would take NaN in an array for something to impute.
    values = pt.TensorConstant(drawn.type, likelihood.values)
    return pm.modelcontext(None).register_rv(op(rng, *tensors), name, observed=values, dims=tuple(dims))


def carry(model: pm.Model, specification: Any) -> None:
    """Put into a finished factory's graph what its copies need: the specification, and a watch on its names."""
    if (variable := _observed_in(model)) is not None:
        op = variable.owner.op
        if op.specification is None and model.deterministics:
            watch(variable.owner, model.deterministics)
        op.specification = specification


def specification_in(model: pm.Model) -> Any:
    """The specification of a factory's model or of a copy of it, changed or not; None for any other model."""
    variable = _observed_in(model)
    return getattr(model, "specification", None if variable is None else variable.owner.op.specification)


def interventions(model: pm.Model) -> list[str]:
    """The factory's variables that ``pm.do`` or ``pm.observe`` has set in a copy of its model."""
    names = sorted(specification_in(model).free - {rv.name for rv in model.free_RVs})
    if (variable := _observed_in(model)) is None:
        return names
    op = variable.owner.op
    names += replaced(variable.owner.inputs[-1], model.observed_RVs)
    return names + [variable.name] * (op.given(model.rvs_to_values[variable], False) is not op.likelihood)


def cut_off(model: pm.Model) -> set[str]:
    """The free variables that served only parameters which have since been set to numbers."""
    if (variable := _observed_in(model)) is None or not (node := watch_in(variable.owner.inputs[-1])):
        return set()
    found: set[str] = set()
    for name in replaced(variable.owner.inputs[-1], model.observed_RVs):
        if (value := model[name]) in model.observed_RVs:
            # What its prior depends on learns from it.
            found |= node.op.settable[name] - {each.name for each in ancestors(value.owner.inputs[1:])}
        elif value in model.data_vars:
            found |= node.op.settable[name]
    return found


def likelihood_of(model: pm.Model) -> tuple[TensorVariable, Likelihood, dict[str, TensorVariable]] | None:
    """A factory's observed variable, its likelihood and its parameters, also in a changed copy of the model."""
    if (variable := _observed_in(model)) is None:
        return None
    op, parameters = variable.owner.op, variable.owner.inputs[1:-1]
    if others := {rv: model.rvs_to_values[rv] for rv in model.observed_RVs if rv is not variable}:
        parameters = graph_replace(parameters, others | {rv: rv for rv in model.free_RVs}, strict=False)
    changed = bool(replaced(variable.owner.inputs[-1], model.observed_RVs))
    likelihood = op.given(model.rvs_to_values[variable], changed)
    return variable, likelihood, dict(zip(op.names, parameters, strict=True))


def _observed_in(model: pm.Model) -> TensorVariable | None:
    return next((rv for rv in model.observed_RVs if isinstance(rv.owner.op, IntegratedRV)), None)


class IntegratedRV(SymbolicRandomVariable):
    name = "integrated"
    default_output = 1
    likelihood: Likelihood
    names: tuple[str, ...]
    specification: Any = None

    @property
    def _print_name(self) -> tuple[str, str]:  # type: ignore[override]
        return (name := type(self.likelihood).__name__), f"\\operatorname{{{name}}}"

    def update(self, node: Apply) -> dict[Any, Any]:
        # PyMC asks this before it simulates, which must not pass over a derived name that was set.
        replaced(node.inputs[-1], found=False)
        return {node.inputs[0]: node.outputs[0]}

    def given(self, value: TensorVariable, changed: bool) -> Likelihood:
        """The likelihood of whatever is observed, which ``pm.observe`` may have replaced."""
        own = self.likelihood.values
        values = value.data if isinstance(value, Constant) else pm.pytensorf.constant_fold([value], False)[0]
        if not isinstance(values, np.ndarray) or values.shape != own.shape:
            raise ModelError(
                f"The likelihood is packed for its data, so these must be a fixed array of shape {own.shape}. "
                "For other people, build the model again from their data."
            )
        same = values is own or np.array_equal(values, own, equal_nan=True)
        likelihood = self.likelihood if same else self.likelihood.of(values)
        likelihood = likelihood.general() if changed else likelihood
        if likelihood is not self.likelihood and hasattr(self.likelihood, "weighing"):
            raise ModelError(
                "A survey's design cannot be followed after pm.do or pm.observe. Read the data with survey=False."
            )
        return likelihood


@register_logp(IntegratedRV)
def _logp(op: IntegratedRV, values: Sequence[TensorVariable], _rng: Any, *inputs: Any, **_: Any) -> Any:
    *parameters, watcher = inputs
    return Pointwise(op.given(values[0], bool(replaced(watcher))), op.names)(*parameters)


class _OfLikelihood(InPython):
    def __init__(self, likelihood: Likelihood, names: tuple[str, ...]) -> None:
        self.likelihood, self.names = likelihood, names

    def named(self, parameters: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.names, parameters, strict=True))

    def do_constant_folding(self, *_: Any) -> bool:
        return False


class Simulated(_OfLikelihood):
    def make_node(self, *inputs: TensorVariable) -> Apply:
        values = self.likelihood.values
        return Apply(self, inputs, [pt.tensor(dtype=values.dtype.name, shape=values.shape)])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: Sequence[list[Any]]) -> None:
        parameters = self.named(inputs[1:])
        if unfit := [name for name, value in parameters.items() if not np.isfinite(value).all()]:
            raise ModelError(f"Nothing can be simulated, since {listing(unfit)} is not finite.")
        drawn = self.likelihood.simulate(parameters, np.random.default_rng(int(inputs[0])))
        outputs[0][0] = drawn.astype(self.likelihood.values.dtype)


class Pointwise(_OfLikelihood):
    def make_node(self, *inputs: TensorVariable) -> Apply:
        return Apply(self, inputs, [pt.tensor(shape=self.likelihood.values.shape[:1])])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: Sequence[list[Any]]) -> None:
        outputs[0][0] = self.likelihood.pointwise(self.named(inputs))

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        weights, apart = cotangents[0], [value.type() for value in inputs]
        weight = Assert("Only the sum over people has a gradient.")(
            weights[0], pt.eq(weights, weights[0]).all()
        )
        gradients = pt.grad(self.likelihood.total(self.named(apart)), apart, disconnected_inputs="ignore")
        return graph_replace(
            [weight * x for x in gradients], dict(zip(apart, inputs, strict=True)), strict=False
        )


@register_canonicalize("fast_compile")
@node_rewriter([Sum])
def _sum_by_kernel(_graph: Any, node: Apply) -> list[TensorVariable] | None:
    """So that PyMC's own samplers take the quick way too."""
    people = node.inputs[0].owner
    if people and isinstance(people.op, Pointwise) and not node.outputs[0].ndim:
        return [people.op.likelihood.total(people.op.named(people.inputs))]
    return None
